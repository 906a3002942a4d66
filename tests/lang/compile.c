#include "tests/lang/compile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void apply_flag(tes_arena_t* arena, char* flag, tes_lang_options_t* options) {
  char* equals = strchr(flag, '=');
  int64_t devices = 0;
  if (tes_streq(flag, "--verifier")) {
    options->for_verifier = true;
  } else if (tes_starts_with(flag, "-I")) {
    const char** root = TES_NEW(arena, const char*);
    *root = flag + 2;
    options->import_roots = root;
    options->import_root_count = 1;
  } else if (!equals) {
    options->chip = tes_chip_find(flag);
  } else if (tes_starts_with(flag, "--devices") && tes_parse_int(equals + 1, &devices)) {
    options->devices = (int)devices;
  } else {
    *equals = '\0';
    TES_PUSH(arena, &options->defines, {flag, equals + 1});
  }
}

compilation_t* compile_bytes(const char* path, tes_bytes_t text, const char* flags) {
  tes_arena_t* arena = tes_arena_create();
  compilation_t* c = TES_NEW(arena, compilation_t);
  c->diag.arena = arena;
  c->ir = tes_ir_create(&c->diag);
  tes_lang_options_t options = {path, text, .chip = tes_chip_find("tpu_v5e")};
  char* rest = tes_arena_strdup(arena, flags);
  for (char* flag = strsep(&rest, " "); flag; flag = strsep(&rest, " ")) {
    if (*flag) apply_flag(arena, flag, &options);
  }
  c->status = tes_lang_compile(c->ir, &options, &c->program);
  c->messages = tes_diag_render(&c->diag);
  return c;
}

compilation_t* compile_text(const char* text, const char* flags) {
  return compile_bytes("case.tes", (tes_bytes_t){text, strlen(text)}, flags);
}

void compilation_destroy(compilation_t* c) {
  tes_ir_destroy(c->ir);
  tes_arena_destroy(c->diag.arena);
}

const char* compilation_ir(compilation_t* c) {
  tes_text_t text = {.arena = c->diag.arena};
  for (size_t i = 0; c->status == TES_OK && i < c->program.kernels.count; i++) {
    tes_text_puts(&text,
                  tes_ir_print(c->ir, c->program.kernels.items[i]->function, TES_PRINT_GENERIC));
  }
  return tes_text_string(&text);
}

char* read_data(tes_arena_t* arena, const char* path) {
  tes_diag_t diag = {.arena = arena};
  tes_bytes_t contents;
  if (tes_file_read(&diag, path, 1 << 20, &contents) != TES_OK) {
    (void)fputs(tes_diag_render(&diag), stderr);
    abort();
  }
  return tes_arena_copy(arena, contents.data, contents.size);
}

const char* precondition_fault(compilation_t* c) {
  const tes_ports_t* inputs = &c->program.inputs;
  tes_shape_t* shapes = TES_NEW_ARRAY(c->diag.arena, tes_shape_t, inputs->count);
  for (size_t i = 0; i < inputs->count; i++) shapes[i] = inputs->items[i].global;
  return tes_formula_check(&c->program.precondition->formula, shapes, inputs->count);
}
