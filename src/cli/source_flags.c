#include "src/cli/source_flags.h"

#include <string.h>

#include "src/cli/combinations.h"
#include "src/cli/input_files.h"
#include "src/cli/print_ir.h"

static tes_status_t find_chip(tes_diag_t* diag, const char* name, const tes_chip_t** out_chip) {
  *out_chip = tes_chip_find(name);
  if (*out_chip) return TES_OK;
  tes_text_t names = {.arena = diag->arena};
  for (size_t i = 0; i < tes_chip_count(); i++) {
    tes_text_printf(&names, "%s%s", i ? ", " : "", tes_chip_at(i)->name);
  }
  return tes_error(diag, TES_NOWHERE, "unknown target '%s'; the targets are %s", name, names.data);
}

// A later -D of a name replaces an earlier one.
static tes_status_t add_define(tes_diag_t* diag, const char* text, tes_defines_t* defines) {
  size_t length = strcspn(text, "=");
  if (length == 0 || !text[length]) {
    return tes_error(diag, TES_NOWHERE, "-D takes NAME=VALUE, not '%s'", text);
  }
  tes_define_t define = {tes_arena_copy(diag->arena, text, length), text + length + 1};
  *defines = tes_defines_override(diag->arena, *defines, (tes_defines_t){&define, .count = 1});
  return TES_OK;
}

tes_status_t tes_source_flags_parse(tes_diag_t* diag, tes_syntax_t syntax, int argc, char** argv,
                                    tes_source_flags_t* out_flags, bool* out_helped) {
  *out_flags = (tes_source_flags_t){0};
  tes_source_t* source = &out_flags->source;
  const char* target = NULL;
  int64_t devices = 0;
  tes_words_t defines = {0};
  const tes_flag_t common[] = {
      {"--target", "T", "the chip; `tessera targets` lists them", .required = true,
       .string = &target},
      {"-D", "NAME=VALUE", "a parameter, or a keyword argument of build()", .list = &defines},
      {"--devices", "N", "how many devices there are", .min = 1, .max = TES_MAX_DEVICES,
       .integer = &devices},
      {"--in", "X.npy", "the next input, as a global array; or a folder of in0.npy, in1.npy...",
       .list = &out_flags->inputs},
      {"-I", "DIR", "where to look for imports", .list = &source->import_roots},
      {"--launch", "FILE", "how to launch a .ptx; by default NAME.launch.json beside it",
       .string = &source->launch_path},
      {"--name", "NAME", "the program's name; by default the file's", .string = &source->name},
  };
  TES_VEC(tes_flag_t) flags = {0};
  for (size_t i = 0; i < TES_COUNT(common); i++) TES_PUSH(diag->arena, &flags, common[i]);
  for (size_t i = 0; i < syntax.flag_count; i++) TES_PUSH(diag->arena, &flags, syntax.flags[i]);
  tes_words_t printed = {0};
  if (tes_print_ir_is_offered(argv[0])) TES_PUSH(diag->arena, &flags, tes_print_ir_flag(&printed));
  syntax.flags = flags.items;
  syntax.flag_count = flags.count;
  syntax.file = &source->path;
  TES_TRY(tes_flags_parse(diag, &syntax, argc, argv, out_helped));
  if (*out_helped) return TES_OK;
  source->devices = (int)devices;
  if (!tes_ends_with(source->path, ".ptx") && source->launch_path) {
    return tes_error(diag, TES_IN_FILE(source->path), "--launch is only for a .ptx file");
  }
  if (tes_ends_with(source->path, ".ptx") && !source->launch_path) {
    int stem = (int)(strlen(source->path) - strlen(".ptx"));
    source->launch_path = tes_format(diag->arena, "%.*s.launch.json", stem, source->path);
  }
  if (!source->name) source->name = tes_path_stem(diag->arena, source->path);
  if (!*source->name || strchr(source->name, '/')) {
    return tes_error(diag, TES_NOWHERE, "the name '%s' cannot name a file", source->name);
  }
  for (size_t i = 0; i < defines.count; i++) {
    TES_TRY(add_define(diag, defines.items[i], &source->defines));
  }
  TES_TRY(tes_cli_expand_input_folders(diag, &out_flags->inputs));
  TES_TRY(find_chip(diag, target, &source->chip));
  return tes_print_ir_watch(diag, argv[0], printed, source->chip,
                            tes_chip_passes(diag->arena, source->chip), &source->watch);
}

tes_status_t tes_parse_size(tes_diag_t* diag, const char* flag, const char* text,
                            int64_t* out_bytes) {
  static const char units[] = "KMG";
  *out_bytes = 0;
  if (!text) return TES_OK;
  size_t digits = strspn(text, "0123456789");
  const char* unit = text[digits] ? strchr(units, text[digits]) : NULL;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  if (text[digits + (unit != NULL)] ||
      !tes_parse_int(tes_arena_copy(diag->arena, text, digits), out_bytes) || *out_bytes < 1 ||
      *out_bytes > INT64_MAX >> shift) {
    return tes_error(diag, TES_NOWHERE, "%s takes a size such as 512M or 2G, not '%s'", flag, text);
  }
  *out_bytes <<= shift;
  return TES_OK;
}

tes_status_t tes_check_output_path(tes_diag_t* diag, const tes_source_t* source, const char* path) {
  if (!tes_file_is_same(source->path, path) && !tes_file_is_same(source->launch_path, path)) {
    return TES_OK;
  }
  return tes_error(diag, TES_IN_FILE(path), "this output would replace the source");
}

tes_status_t tes_discard_evidence(tes_diag_t* diag, const char* path) {
  static const char* const inputs[] = {".tes", ".py",          ".mlir", ".tsx",
                                       ".ptx", ".launch.json", ".npy"};
  if (!path) return TES_OK;
  for (size_t i = 0; i < TES_COUNT(inputs); i++) {
    if (tes_ends_with(path, inputs[i])) return TES_OK;
  }
  return tes_file_discard(diag, path);
}
