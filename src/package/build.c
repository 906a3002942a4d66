// Gathers the kernels' files and writes the manifest.

#include "src/base/json.h"
#include "src/base/sha256.h"
#include "src/package/archive.h"
#include "src/package/binding.h"
#include "src/package/package.h"
#include "src/package/runtime_files.h"
#include "src/target/chip.h"

typedef struct {
  tes_diag_t* diag;
  tes_files_t files;
  json_t* kernels;
  json_t* tools;
  bool has_gpu;
} builder_t;

// Moves the versions that `record` names into the package's one table.
static tes_status_t take_tools(builder_t* b, tes_loc_t loc, json_t* record) {
  const char* tool;
  json_t* version;
  json_object_foreach(json_object_get(record, "tools"), tool, version) {
    json_t* known = json_object_get(b->tools, tool);
    if (known && !json_equal(known, version)) {
      return tes_error(b->diag, loc, "this was made with %s %s, and an earlier kernel with %s",
                       tool, tes_json_string(json_object_get(record, "tools"), tool),
                       tes_json_string(b->tools, tool));
    }
    json_object_set(b->tools, tool, version);
  }
  json_object_del(record, "tools");
  return TES_OK;
}

// Reads a proof, a cost or a test record, which must have the name and target of `kernel`.
static tes_status_t read_record(builder_t* b, const char* path, const json_t* kernel,
                                json_t** out_record) {
  TES_TRY(tes_json_read(b->diag, path, out_record));
  static const char* const keys[] = {"name", "target"};
  for (size_t i = 0; i < TES_COUNT(keys); ++i) {
    const char* found = tes_json_string(*out_record, keys[i]);
    const char* wanted = tes_json_string(kernel, keys[i]);
    if (!tes_streq(found, wanted)) {
      return tes_error(b->diag, TES_IN_FILE(path),
                       "this is about '%s', but the kernel's %s is '%s'", found, keys[i], wanted);
    }
  }
  return take_tools(b, TES_IN_FILE(path), *out_record);
}

// Says in a record how it is tied to its kernel, in place of the keys that repeat the kernel's.
static tes_status_t bind_record(builder_t* b, const tes_built_kernel_t* built, const char* path,
                                tes_binding_t binding, json_t* record) {
  if (binding == TES_BOUND_ELSEWHERE) {
    return tes_error(b->diag, TES_IN_FILE(path),
                     "this is about other code than %s: their hashes differ, so a source changed "
                     "between the two; make both again",
                     built->description);
  }
  json_object_del(record, "name");
  json_object_del(record, "target");
  // A test that was skipped checked no code.
  if (!tes_streq(tes_json_string(record, "result"), "skipped")) {
    json_object_set_new(record, "binding", json_string(tes_binding_name(binding)));
  }
  return TES_OK;
}

static tes_status_t add_proof(builder_t* b, const tes_built_kernel_t* built, json_t* kernel) {
  const char* name = tes_json_string(kernel, "name");
  const char* target = tes_json_string(kernel, "target");
  if (!built->proof && !built->may_be_unproved) {
    return tes_fail(b->diag, TES_FINDING, TES_IN_FILE(built->description),
                    "%s for %s has no proof; give one with --proof, or opt out with --unproved",
                    name, target);
  }
  if (!built->proof) {
    json_object_set_new(kernel, "proof", json_pack("{ss}", "verdict", "unproved"));
    return TES_OK;
  }
  json_auto_t* proof = NULL;
  TES_TRY(read_record(b, built->proof, kernel, &proof));
  const char* verdict = tes_json_string(proof, "verdict");
  if (!tes_streq(verdict, "ok")) {
    return tes_fail(b->diag, TES_FINDING, TES_IN_FILE(built->proof),
                    "%s for %s is not proved: the verdict is '%s'", name, target, verdict);
  }
  json_t* devices = json_object_get(json_object_get(proof, "scope"), "devices");
  if (!json_equal(json_object_get(proof, "params"), json_object_get(kernel, "params")) ||
      !json_equal(devices, json_object_get(kernel, "devices"))) {
    return tes_error(b->diag, TES_IN_FILE(built->proof),
                     "this is about other parameters or devices than those in %s",
                     built->description);
  }
  TES_TRY(bind_record(b, built, built->proof, tes_binding_of_proof(proof, kernel), proof));
  json_object_del(proof, "params");
  // The precondition is no part of the code, so the proof may rest on another than NAME.json's.
  json_t* precondition = json_object_get(json_object_get(proof, "scope"), "requires");
  if (precondition) json_object_set(kernel, "requires", precondition);
  json_object_set(kernel, "proof", proof);
  return TES_OK;
}

static tes_status_t add_cost(builder_t* b, const tes_built_kernel_t* built, json_t* kernel) {
  if (!built->cost) return TES_OK;
  json_auto_t* cost = NULL;
  TES_TRY(read_record(b, built->cost, kernel, &cost));
  const json_t* refusal = json_object_get(cost, "refusal");
  if (!refusal) {
    return tes_error(b->diag, TES_IN_FILE(built->cost),
                     "expected what 'tessera cost --record' writes");
  }
  if (!json_is_null(refusal)) {
    return tes_fail(b->diag, TES_FINDING, TES_IN_FILE(built->cost),
                    "the TPU compiler refuses %s for %s", tes_json_string(kernel, "name"),
                    tes_json_string(kernel, "target"));
  }
  TES_TRY(bind_record(b, built, built->cost, tes_binding_of_proof(cost, kernel), cost));
  static const char* const repeated[] = {"params", "devices", "refusal"};
  for (size_t i = 0; i < TES_COUNT(repeated); ++i) json_object_del(cost, repeated[i]);
  json_object_set(kernel, "cost", cost);
  return TES_OK;
}

static tes_status_t add_tests(builder_t* b, const tes_built_kernel_t* built, json_t* kernel) {
  json_auto_t* tests = json_array();
  for (size_t i = 0; i < built->tests.count; ++i) {
    const char* path = built->tests.items[i];
    json_auto_t* test = NULL;
    TES_TRY(read_record(b, path, kernel, &test));
    const char* result = tes_json_string(test, "result");
    if (!tes_streq(result, "passed") && !tes_streq(result, "skipped")) {
      return tes_fail(b->diag, TES_FINDING, TES_IN_FILE(path), "the required test %s failed:\n%s",
                      tes_json_string(test, "test"), tes_json_string(test, "reason"));
    }
    tes_binding_t binding = tes_binding_of_test(test, kernel, json_object_get(kernel, "proof"));
    TES_TRY(bind_record(b, built, path, binding, test));
    json_array_append(tests, test);
  }
  json_object_set(kernel, "tests", tests);
  return TES_OK;
}

static tes_status_t add_files(builder_t* b, const char* description, json_t* kernel) {
  const char* name = tes_json_string(kernel, "name");
  const char* target = tes_json_string(kernel, "target");
  const char* to = tes_format(b->diag->arena, "kernels/%s/%s", name, target);
  size_t i;
  json_t* item;
  json_array_foreach(b->kernels, i, item) {
    if (tes_streq(tes_json_string(item, "directory"), to)) {
      return tes_error(b->diag, TES_IN_FILE(description),
                       "the package already has a kernel named %s for %s; rename one", name,
                       target);
    }
  }
  json_object_set_new(kernel, "directory", json_string(to));
  json_object_set_new(kernel, "binding",
                      json_string(tes_binding_name(tes_binding_of_files(kernel))));

  size_t first = b->files.count;
  tes_file_t own = {.name = tes_path_base(description)};
  TES_TRY(tes_file_read(b->diag, description, TES_MAX_JSON_BYTES, &own.contents));
  TES_PUSH(b->diag->arena, &b->files, own);
  TES_TRY(tes_binding_read_files(b->diag, description, kernel, &b->files));
  for (tes_file_t* file = b->files.items + first; file < b->files.items + b->files.count; ++file) {
    file->name = tes_path_join(b->diag->arena, to, file->name);
  }
  json_object_del(kernel, TES_FILES_KEY);  // the manifest has one table for all
  return TES_OK;
}

static tes_status_t add_kernel(builder_t* b, const tes_built_kernel_t* built) {
  tes_loc_t loc = TES_IN_FILE(built->description);
  json_auto_t* kernel = NULL;
  TES_TRY(tes_json_read(b->diag, built->description, &kernel));
  const tes_chip_t* chip = tes_chip_find(tes_json_string(kernel, "target"));
  const char* obstacle = tes_json_string(kernel, TES_NO_FILES_KEY);
  if (*obstacle) return tes_error(b->diag, loc, "this cannot be packaged: %s", obstacle);
  if (!chip || !*tes_json_string(kernel, "name") ||
      json_array_size(json_object_get(kernel, "files")) == 0) {
    return tes_error(b->diag, loc, "expected the NAME.json that 'tessera compile' writes");
  }
  b->has_gpu |= chip->family == TES_FAMILY_HOPPER;
  TES_TRY(take_tools(b, loc, kernel));
  TES_TRY(add_files(b, built->description, kernel));
  TES_TRY(add_proof(b, built, kernel));
  TES_TRY(add_cost(b, built, kernel));
  TES_TRY(add_tests(b, built, kernel));
  json_array_append(b->kernels, kernel);
  return TES_OK;
}

// JAX's loader serves both families, and all the rest only GPUs.
static void add_runtime(builder_t* b) {
  tes_arena_t* arena = b->diag->arena;
  for (int i = 0; i < tes_runtime_files_count; ++i) {
    const tes_embedded_file_t* file = &tes_runtime_files[i];
    if (b->has_gpu || tes_streq(file->name, "tessera_jax.py")) {
      const char* name = tes_path_join(arena, "runtime", file->name);
      TES_PUSH(arena, &b->files, (tes_file_t){name, {file->data, file->size}});
    }
  }
}

static tes_status_t add_manifest(builder_t* b, const char* name, tes_files_t* out_files) {
  tes_arena_t* arena = b->diag->arena;
  json_auto_t* hashes = json_object();
  for (size_t i = 0; i < b->files.count; ++i) {
    tes_file_t file = b->files.items[i];
    json_object_set_new(hashes, file.name,
                        json_pack("{sIss}", "size", (json_int_t)file.contents.size, "sha256",
                                  tes_sha256(arena, file.contents)));
  }
  json_auto_t* manifest = json_pack("{sisssOsOsO}", "format", TES_PACKAGE_FORMAT, "name", name,
                                    "tools", b->tools, "kernels", b->kernels, "files", hashes);
  if (!manifest) return tes_error(b->diag, TES_NOWHERE, "the package's name must be UTF-8");
  TES_PUSH(arena, out_files, (tes_file_t){TES_PACKAGE_MANIFEST, tes_json_format(arena, manifest)});
  return TES_OK;
}

tes_status_t tes_package_build(tes_diag_t* diag, const char* name,
                               const tes_built_kernels_t* kernels, tes_bytes_t* out_archive) {
  if (kernels->count == 0) return tes_error(diag, TES_NOWHERE, "a package needs a kernel");
  json_auto_t* entries = json_array();
  json_auto_t* tools = json_object();
  builder_t b = {.diag = diag, .kernels = entries, .tools = tools};
  for (size_t i = 0; i < kernels->count; ++i) TES_TRY(add_kernel(&b, &kernels->items[i]));
  add_runtime(&b);

  tes_files_t all = {0};
  TES_TRY(add_manifest(&b, name, &all));
  for (size_t i = 0; i < b.files.count; ++i) TES_PUSH(diag->arena, &all, b.files.items[i]);
  tes_text_t sums = {.arena = diag->arena};
  for (size_t i = 0; i < all.count; ++i) {
    tes_file_t file = all.items[i];
    tes_text_printf(&sums, "%s  %s\n", tes_sha256(diag->arena, file.contents), file.name);
  }
  TES_PUSH(diag->arena, &all, (tes_file_t){TES_PACKAGE_CHECKSUMS, {sums.data, sums.size}});
  return tes_archive_encode(diag, &all, out_archive);
}
