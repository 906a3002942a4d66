#include "src/package/binding.h"

#include <string.h>

#include "src/base/json.h"
#include "src/base/sha256.h"
#include "src/package/archive.h"

static bool agree(const json_t* record, const json_t* kernel, const char* key) {
  return json_equal(json_object_get(record, key), json_object_get(kernel, key));
}

// A hash that is absent is from the first release. One that is null is of a program that did not
// compile, which therefore is not this one.
tes_binding_t tes_binding_of_proof(const json_t* proof, const json_t* kernel) {
  const json_t* code = json_object_get(proof, TES_CODE_KEY);
  if (code && !json_is_string(code)) return TES_BOUND_ELSEWHERE;
  if (!code || !json_object_get(kernel, TES_CODE_KEY)) return TES_UNBOUND;
  return agree(proof, kernel, TES_CODE_KEY) ? TES_BOUND : TES_BOUND_ELSEWHERE;
}

// Which modules Python imports may depend on the parameters, so only files in both are compared.
static tes_binding_t compare_sources(json_t* tested, const json_t* proved) {
  if (json_object_size(tested) == 0 || json_object_size(proved) == 0) return TES_NOT_COMPARED;
  if (!agree(tested, proved, TES_MAIN_SOURCE)) return TES_BOUND_ELSEWHERE;
  const char* name;
  json_t* hash;
  json_object_foreach(tested, name, hash) {
    const json_t* other = json_object_get(proved, name);
    if (other && !json_equal(hash, other)) return TES_BOUND_ELSEWHERE;
  }
  return TES_BOUND_TO_SOURCES;
}

// A test's hash may differ only because its parameters or devices do. Its sources decide then.
tes_binding_t tes_binding_of_test(const json_t* test, const json_t* kernel, const json_t* proof) {
  tes_binding_t binding = tes_binding_of_proof(test, kernel);
  if (binding != TES_BOUND_ELSEWHERE || !agree(test, kernel, "target") ||
      (agree(test, kernel, "params") && agree(test, kernel, "devices"))) {
    return binding;
  }
  return compare_sources(json_object_get(test, TES_SOURCES_KEY),
                         json_object_get(proof, TES_SOURCES_KEY));
}

tes_binding_t tes_binding_of_files(const json_t* kernel) {
  bool has_hash = json_object_get(kernel, TES_CODE_KEY) || json_object_get(kernel, TES_FILES_KEY);
  return has_hash ? TES_BOUND : TES_UNBOUND;
}

const char* tes_binding_name(tes_binding_t binding) {
  static const char* const names[] = {[TES_BOUND] = "bound",
                                      [TES_BOUND_TO_SOURCES] = "same_sources",
                                      [TES_NOT_COMPARED] = "not_compared",
                                      [TES_UNBOUND] = "unbound",
                                      [TES_BOUND_ELSEWHERE] = "other_code"};
  return names[binding];
}

static tes_status_t read_file(tes_diag_t* diag, const char* description, const json_t* kernel,
                              tes_file_t* file) {
  const char* path =
      tes_path_join(diag->arena, tes_path_directory(diag->arena, description), file->name);
  TES_TRY(tes_file_read(diag, path, TES_MAX_ARCHIVE_BYTES, &file->contents));
  const char* listed = tes_json_string(json_object_get(kernel, TES_FILES_KEY), file->name);
  if (tes_binding_of_files(kernel) == TES_UNBOUND ||
      tes_streq(listed, tes_sha256(diag->arena, file->contents))) {
    return TES_OK;
  }
  return tes_error(diag, TES_IN_FILE(path),
                   "this does not have the sha256 in %s: the folder mixes two compiles, or the "
                   "file was changed; compile again",
                   description);
}

tes_status_t tes_binding_read_files(tes_diag_t* diag, const char* description, const json_t* kernel,
                                    tes_files_t* out_files) {
  size_t i;
  json_t* item;
  json_array_foreach(json_object_get(kernel, "files"), i, item) {
    const char* name = json_string_value(item);
    if (!name || strchr(name, '/')) {
      return tes_error(diag, TES_IN_FILE(description), "'files' must list base names");
    }
    if (tes_streq(name, tes_path_base(description))) continue;
    tes_file_t file = {.name = tes_arena_strdup(diag->arena, name)};
    TES_TRY(read_file(diag, description, kernel, &file));
    TES_PUSH(diag->arena, out_files, file);
  }
  return TES_OK;
}
