#include "src/cli/counterexample.h"

#include <ctype.h>
#include <string.h>

#include "src/base/npy.h"

static bool is_among(const char* path, tes_cli_path_sets_t sets) {
  for (size_t i = 0; i < sets.count; i++) {
    for (size_t j = 0; j < sets.items[i].count; j++) {
      if (tes_file_is_same(path, sets.items[i].items[j])) return true;
    }
  }
  return false;
}

tes_status_t tes_counterexample_discard(tes_diag_t* diag, const char* directory,
                                        tes_cli_path_sets_t inputs) {
  if (!directory) return TES_OK;
  if (!*directory) return tes_error(diag, TES_NOWHERE, "--counterexample needs a folder's name");
  if (!tes_file_exists(directory)) return TES_OK;
  tes_words_t saved;
  TES_TRY(tes_cli_list_input_files(diag, directory, &saved));
  for (size_t i = 0; i < saved.count; i++) {
    if (!is_among(saved.items[i], inputs)) continue;
    return tes_error(diag, TES_IN_FILE(saved.items[i]),
                     "--counterexample would replace this input; give it another folder");
  }
  for (size_t i = 0; i < saved.count; i++) TES_TRY(tes_file_discard(diag, saved.items[i]));
  return TES_OK;
}

const char* tes_shell_word(tes_arena_t* arena, const char* word) {
  bool is_plain = *word != '\0';
  tes_text_t quoted = {.arena = arena};
  for (const char* c = word; *c; c++) {
    is_plain &= isalnum((unsigned char)*c) || strchr("+,-./:=@_", *c);
    if (*c == '\'') tes_text_puts(&quoted, "'\\'");
    tes_text_append(&quoted, c, 1);
  }
  return is_plain ? word : tes_format(arena, "'%s'", tes_text_string(&quoted));
}

// A bare shape's file is a hole, so its size costs nothing; but --in could not read every size.
static bool is_too_large(const tes_array_t* input) {
  return !input->data && (size_t)tes_shape_bytes(&input->shape) >= TES_NPY_MAX_BYTES / 2;
}

tes_status_t tes_counterexample_save(tes_diag_t* diag, const char* directory, tes_arrays_t inputs,
                                     const char* other_flags) {
  tes_arena_t* arena = diag->arena;
  tes_files_t headers = {0};
  tes_bytes_t* elements = TES_NEW_ARRAY(arena, tes_bytes_t, inputs.count);
  tes_text_t each = {.arena = arena};
  for (size_t i = 0; i < inputs.count; i++) {
    const tes_array_t* input = &inputs.items[i];
    const char* name = tes_format(arena, "in%zu.npy", i);
    const char* path = is_too_large(input) ? "" : tes_path_join(arena, directory, name);
    tes_text_printf(&each, "%s--in %s", i ? " " : "", tes_shell_word(arena, path));
    if (!*path) continue;
    elements[headers.count] = (tes_bytes_t){input->data, (size_t)tes_shape_bytes(&input->shape)};
    TES_PUSH(arena, &headers, (tes_file_t){name, tes_npy_header(arena, &input->shape)});
  }
  TES_TRY(tes_file_write_all_with_tails(diag, directory, &headers, elements));
  const char* flags = headers.count < inputs.count
                          ? each.data
                          : tes_format(arena, "--in %s", tes_shell_word(arena, directory));
  tes_note(diag, TES_NOWHERE, "the failing inputs are saved; replay them with %s%s", other_flags,
           flags);
  return TES_OK;
}
