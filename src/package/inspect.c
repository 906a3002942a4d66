// Checks a package against its manifest, and describes it.

#include <string.h>

#include "src/base/json.h"
#include "src/base/sha256.h"
#include "src/package/archive.h"
#include "src/package/binding.h"
#include "src/package/package.h"

typedef struct {
  tes_diag_t* diag;
  tes_loc_t loc;
  tes_files_t files;
  tes_map_t by_name;
  json_t* manifest;
} package_t;

#define DAMAGED(p, ...) tes_error((p)->diag, (p)->loc, "the package is damaged: " __VA_ARGS__)

static const tes_file_t* find(const package_t* p, const char* name) {
  return tes_map_get(&p->by_name, name);
}

static tes_status_t check_format(const package_t* p) {
  json_int_t format = json_integer_value(json_object_get(p->manifest, "format"));
  if (format < 1) return DAMAGED(p, "its manifest names no format");
  if (format > TES_PACKAGE_FORMAT) {
    return tes_error(p->diag, p->loc,
                     "the package has format %lld, and this Tessera reads up to format %d; "
                     "use a newer Tessera",
                     format, TES_PACKAGE_FORMAT);
  }
  return TES_OK;
}

static tes_status_t check_files(const package_t* p) {
  json_t* listed = json_object_get(p->manifest, "files");
  const char* name;
  json_t* entry;
  json_object_foreach(listed, name, entry) {
    const tes_file_t* file = find(p, name);
    if (!file) return DAMAGED(p, "%s is missing", name);
    const char* sha256 = tes_sha256(p->diag->arena, file->contents);
    if (!tes_streq(sha256, tes_json_string(entry, "sha256"))) {
      return DAMAGED(p, "%s has sha256 %s, and the manifest says %s", name, sha256,
                     tes_json_string(entry, "sha256"));
    }
  }
  for (size_t i = 0; i < p->files.count; ++i) {
    name = p->files.items[i].name;
    if (!json_object_get(listed, name) && !tes_streq(name, TES_PACKAGE_MANIFEST) &&
        !tes_streq(name, TES_PACKAGE_CHECKSUMS)) {
      return DAMAGED(p, "%s is not in the manifest", name);
    }
  }
  return TES_OK;
}

// The manifest cannot hold its own hash.
static tes_status_t check_manifest_hash(const package_t* p) {
  const tes_file_t* sums = find(p, TES_PACKAGE_CHECKSUMS);
  if (!sums) return DAMAGED(p, TES_PACKAGE_CHECKSUMS " is missing");
  const char* sha256 = tes_sha256(p->diag->arena, find(p, TES_PACKAGE_MANIFEST)->contents);
  if (!strstr(sums->contents.data,
              tes_format(p->diag->arena, "%s  " TES_PACKAGE_MANIFEST "\n", sha256))) {
    return DAMAGED(p, TES_PACKAGE_MANIFEST " does not have the sha256 in " TES_PACKAGE_CHECKSUMS);
  }
  return TES_OK;
}

static tes_status_t check_kernels(const package_t* p) {
  json_t* kernels = json_object_get(p->manifest, "kernels");
  if (json_array_size(kernels) == 0) return DAMAGED(p, "its manifest lists no kernel");
  size_t i, j;
  json_t *kernel, *file;
  json_array_foreach(kernels, i, kernel) {
    const char* verdict = tes_json_string(json_object_get(kernel, "proof"), "verdict");
    if (!tes_streq(verdict, "ok") && !tes_streq(verdict, "unproved")) {
      return DAMAGED(p, "kernel '%s' has the verdict '%s'", tes_json_string(kernel, "name"),
                     verdict);
    }
    json_array_foreach(json_object_get(kernel, "files"), j, file) {
      const char* path = tes_format(p->diag->arena, "%s/%s", tes_json_string(kernel, "directory"),
                                    json_is_string(file) ? json_string_value(file) : "");
      if (!find(p, path)) return DAMAGED(p, "%s is missing", path);
    }
  }
  return TES_OK;
}

static int append(const char* bytes, size_t size, void* text) {
  tes_text_append(text, bytes, size);
  return 0;
}

static void print_value(tes_text_t* out, const json_t* value) {
  if (json_is_string(value)) {
    tes_text_puts(out, json_string_value(value));
  } else if (value) {
    json_dump_callback(value, append, out, JSON_ENCODE_ANY);
  }
}

// One line, "TITLE a=1, b=2"; or nothing, for an empty object.
static void print_pairs(tes_text_t* out, const char* title, json_t* object) {
  const char* key;
  json_t* value;
  const char* separator = title;
  json_object_foreach(object, key, value) {
    if (json_is_array(value) && json_array_size(value) == 0) continue;
    tes_text_printf(out, "%s%s=", separator, key);
    print_value(out, value);
    separator = ", ";
  }
  if (separator != title) tes_text_puts(out, "\n");
}

// The first after `title`, and the others below it.
static void print_lines(tes_text_t* out, const char* title, const char* text) {
  for (const char* lead = title; *text; lead = "") {
    size_t length = strcspn(text, "\n");
    tes_text_printf(out, "%*s%.*s\n", (int)strlen(title), lead, (int)length, text);
    text += length + (text[length] == '\n');
  }
}

static void print_arrays(tes_text_t* out, const json_t* arrays) {
  size_t i;
  json_t* array;
  json_array_foreach(arrays, i, array) {
    tes_text_printf(out, "%s%s: %s", i ? ", " : "", tes_json_string(array, "name"),
                    tes_json_string(array, "dtype"));
    print_value(out, json_object_get(array, "shape"));
  }
}

// A manifest of the first release does not say, and is unbound throughout.
static const char* describe_binding(const json_t* evidence) {
  const char* binding = tes_json_string(evidence, "binding");
  if (tes_streq(binding, tes_binding_name(TES_BOUND)) ||
      tes_streq(tes_json_string(evidence, "verdict"), "unproved") ||
      tes_streq(tes_json_string(evidence, "result"), "skipped")) {
    return "";
  }
  if (tes_streq(binding, tes_binding_name(TES_BOUND_TO_SOURCES))) {
    return " (the same sources, with other parameters or devices)";
  }
  return tes_streq(binding, tes_binding_name(TES_NOT_COMPARED))
             ? " (with other parameters or devices; its sources were not compared)"
             : " (unbound)";
}

static void print_cost(tes_text_t* out, const json_t* cost) {
  size_t i;
  json_t* kernel;
  json_array_foreach(json_object_get(cost, "kernels"), i, kernel) {
    tes_text_printf(out, "  cost       libtpu %s builds %s", tes_json_string(cost, "libtpu"),
                    tes_json_string(kernel, "name"));
    const json_t* vmem = json_object_get(kernel, "vmem_bytes");
    if (json_is_integer(vmem)) {
      tes_text_printf(out, " in %s of VMEM",
                      tes_format_bytes(out->arena, json_integer_value(vmem)));
    }
    const json_t* seconds = json_object_get(kernel, "estimated_seconds");
    if (json_is_number(seconds)) {
      tes_text_printf(out, "; an estimated %s, bound by %s",
                      tes_format_seconds(out->arena, json_number_value(seconds)),
                      tes_json_string(kernel, "bound"));
    }
    tes_text_puts(out, "\n");
  }
}

static void print_kernel(tes_text_t* out, const json_t* kernel) {
  tes_text_printf(out, "\n%s for %s\n  signature  (", tes_json_string(kernel, "name"),
                  tes_json_string(kernel, "target"));
  print_arrays(out, json_object_get(kernel, "inputs"));
  tes_text_puts(out, ") -> (");
  print_arrays(out, json_object_get(kernel, "outputs"));
  tes_text_printf(out, ")\n  devices    %lld\n",
                  json_integer_value(json_object_get(kernel, "devices")));
  print_pairs(out, "  params     ", json_object_get(kernel, "params"));
  print_lines(out, "  requires   ", tes_json_string(kernel, "requires"));

  json_t* proof = json_object_get(kernel, "proof");
  tes_text_printf(out, "  proof      %s%s\n", tes_json_string(proof, "verdict"),
                  describe_binding(proof));
  json_auto_t* scope = json_copy(json_object_get(proof, "scope"));
  json_object_del(scope, "requires");
  print_pairs(out, "  scope      ", scope);
  size_t i;
  json_t* warning;
  json_array_foreach(json_object_get(proof, "warnings"), i, warning) {
    tes_text_printf(out, "  warning    %s\n", tes_json_string(warning, "text"));
  }
  print_cost(out, json_object_get(kernel, "cost"));
  json_t* test;
  json_array_foreach(json_object_get(kernel, "tests"), i, test) {
    tes_text_printf(out, "  test       %s %s%s\n", tes_json_string(test, "test"),
                    tes_json_string(test, "result"), describe_binding(test));
  }
}

static const char* summarize(const package_t* p) {
  tes_text_t out = {.arena = p->diag->arena};
  tes_text_printf(&out, "package %s: format %lld, %zu files, all intact\n",
                  tes_json_string(p->manifest, "name"),
                  json_integer_value(json_object_get(p->manifest, "format")), p->files.count);
  print_pairs(&out, "tools: ", json_object_get(p->manifest, "tools"));
  size_t i;
  json_t* kernel;
  json_array_foreach(json_object_get(p->manifest, "kernels"), i, kernel) print_kernel(&out, kernel);
  return out.data;
}

tes_status_t tes_package_inspect(tes_diag_t* diag, const char* path, tes_bytes_t archive,
                                 tes_package_info_t* out_info) {
  package_t p = {.diag = diag, .loc = TES_IN_FILE(path)};
  TES_TRY(tes_archive_decode(diag, path, archive, &p.files));
  for (size_t i = 0; i < p.files.count; ++i) {
    tes_map_put(diag->arena, &p.by_name, p.files.items[i].name, &p.files.items[i]);
  }
  const tes_file_t* file = find(&p, TES_PACKAGE_MANIFEST);
  if (!file) return tes_error(diag, p.loc, "not a package: it has no " TES_PACKAGE_MANIFEST);
  json_auto_t* manifest = NULL;
  TES_TRY(tes_json_parse(diag, tes_format(diag->arena, "%s: " TES_PACKAGE_MANIFEST, path),
                         file->contents, &manifest));
  p.manifest = manifest;

  TES_TRY(check_format(&p));
  TES_TRY(check_files(&p));
  TES_TRY(check_manifest_hash(&p));
  TES_TRY(check_kernels(&p));
  *out_info = (tes_package_info_t){.manifest = file->contents.data, .summary = summarize(&p)};
  return TES_OK;
}
