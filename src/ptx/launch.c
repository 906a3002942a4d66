#include <stdlib.h>
#include <string.h>

#include "src/base/sha256.h"
#include "src/emulator/instructions/forms.h"
#include "src/ptx/description.h"

enum { MAX_SOURCE_BYTES = 16 << 20 };

static const char* hash_text(tes_arena_t* arena, const char* text) {
  return tes_sha256(arena, (tes_bytes_t){text, strlen(text)});
}

// --- The sources that the PTX names --------------------------------------------------------------

// A source that cannot be read is only not quoted.
static void read_source(tes_diag_t* diag, const char* name, tes_words_t roots) {
  for (size_t i = 0; i < roots.count && !tes_map_get(&diag->sources, name); i++) {
    tes_diag_t trial = {.arena = diag->arena};
    const char* path = *name == '/' ? name : tes_path_join(diag->arena, roots.items[i], name);
    tes_bytes_t text;
    if (tes_file_read(&trial, path, MAX_SOURCE_BYTES, &text) != TES_OK) continue;
    tes_diag_add_source(diag, name, text.data);
  }
}

// The span of NAME in a line `.file 1 "NAME"`, or none.
static tes_bytes_t find_file_name(const char* line) {
  line += strspn(line, " \t");
  if (strncmp(line, ".file", strlen(".file")) != 0) return (tes_bytes_t){0};
  const char* quote = line + strcspn(line, "\"\n");
  size_t size = *quote == '"' ? strcspn(quote + 1, "\"\n") : 0;
  return size ? (tes_bytes_t){quote + 1, size} : (tes_bytes_t){0};
}

// The PTX with its sources called as reports should call them. Its lines stay where they are.
static const char* name_sources(tes_diag_t* diag, const char* text, const json_t* new_names,
                                tes_words_t roots) {
  tes_text_t renamed = {.arena = diag->arena};
  const char* rest = text;
  for (const char* line = text; line; line = strchr(line, '\n'), line += line != NULL) {
    tes_bytes_t span = find_file_name(line);
    if (!span.data) continue;
    const char* name = tes_arena_copy(diag->arena, span.data, span.size);
    const char* new_name = json_string_value(json_object_get(new_names, name));
    if (new_name) {
      name = tes_arena_strdup(diag->arena, new_name);
      tes_text_append(&renamed, rest, (size_t)(span.data - rest));
      tes_text_puts(&renamed, name);
      rest = span.data + span.size;
    }
    read_source(diag, name, roots);
  }
  if (rest == text) return text;
  tes_text_puts(&renamed, rest);
  return renamed.data;
}

// --- The entry -----------------------------------------------------------------------------------

// Messages quote by the file's name, so different texts need different names.
static const char* register_text(tes_diag_t* diag, const char* wanted, const char* text) {
  const char* name = wanted;
  for (int number = 2;; number++) {
    const char* known = tes_map_get(&diag->sources, name);
    if (!known) tes_diag_add_source(diag, name, text);
    if (!known || tes_streq(known, text)) return name;
    name = tes_format(diag->arena, "%s (%d)", wanted, number);
  }
}

static tes_status_t parse(tes_diag_t* diag, const char* name, const char* text, const char* entry,
                          tes_ptx_modules_t* modules, const tes_ptx_module_t** out_module) {
  const char* hash =
      tes_format(diag->arena, "%s %s", hash_text(diag->arena, text), entry ? entry : "");
  *out_module = tes_map_get(&modules->by_hash, hash);
  if (*out_module) return TES_OK;
  tes_ptx_module_t* module = TES_NEW(diag->arena, tes_ptx_module_t);
  TES_TRY(tes_ptx_parse_entry(diag, register_text(diag, name, text), text, tes_emu_forms, entry,
                              module));
  tes_map_put(diag->arena, &modules->by_hash, hash, module);
  *out_module = module;
  return TES_OK;
}

static tes_status_t find_entry(tes_field_t field, const tes_ptx_module_t* module,
                               const tes_ptx_kernel_t** out_entry) {
  tes_words_t names = {0};
  if (module->kernels.count == 0) {
    return tes_field_error(field, "cannot be found: the PTX has none");
  }
  for (size_t i = 0; i < module->kernels.count; i++) {
    TES_PUSH(field.diag->arena, &names, module->kernels.items[i]->name);
  }
  TES_PUSH(field.diag->arena, &names, NULL);
  int index = 0;
  if (field.json || module->kernels.count > 1) {
    TES_TRY(tes_field_choice(field, names.items, &index));
  }
  *out_entry = module->kernels.items[index];
  return TES_OK;
}

static const char* lay_out(tes_arena_t* arena, const json_t* description) {
  char* text = json_dumps(description, JSON_INDENT(2) | JSON_SORT_KEYS);
  const char* copy = tes_format(arena, "%s\n", text);
  free(text);
  return copy;
}

static tes_status_t read_launch(tes_field_t description, const tes_ptx_source_t* source,
                                tes_ptx_modules_t* modules, tes_ptx_launch_t* launch) {
  tes_diag_t* diag = description.diag;
  tes_arena_t* arena = diag->arena;
  TES_TRY(tes_ptx_read_description(description, launch));
  launch->text = tes_arena_copy(arena, source->text.data, source->text.size);
  // CuTe writes the NUL that ends its C string into the file.
  if (strlen(launch->text) + 1 < source->text.size) {
    return tes_error(diag, TES_IN_FILE(source->name), "this is not PTX: it holds a NUL byte");
  }
  launch->description = lay_out(arena, description.json);
  launch->hash = hash_text(
      arena, tes_format(arena, "%s%s", launch->description, hash_text(arena, launch->text)));
  const char* text = name_sources(diag, launch->text, json_object_get(description.json, "files"),
                                  source->source_roots);
  const tes_ptx_module_t* module = NULL;
  const char* entry = json_string_value(json_object_get(description.json, "entry"));
  tes_status_t status = parse(diag, source->name, text, entry, modules, &module);
  if (status == TES_INVALID) return status;
  if (status == TES_OK) {
    TES_TRY(find_entry(tes_field_member(description, "entry"), module, &launch->entry));
    TES_TRY(tes_ptx_fit_to_entry(description, launch));
  }
  TES_TRY(tes_ptx_read_params(description, launch));
  return status;
}

tes_status_t tes_ptx_launch_read(tes_diag_t* diag, const tes_ptx_source_t* source,
                                 tes_ptx_modules_t* modules, tes_ptx_launch_t** out_launch) {
  tes_field_t description = {diag, source->description_path, "", source->description};
  json_auto_t* converted = NULL;
  if (json_object_get(description.json, "buffers")) {
    TES_TRY(tes_ptx_convert_compiled(description, &converted));
    description.json = converted;
  }
  *out_launch = TES_NEW(diag->arena, tes_ptx_launch_t);
  return read_launch(description, source, modules, *out_launch);
}
