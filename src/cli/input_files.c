#include "src/cli/input_files.h"

#include <string.h>

#include "src/base/npy.h"

static bool names_an_input(const char* name) {
  if (!tes_starts_with(name, "in")) return false;
  size_t digits = strspn(name + 2, "0123456789");
  return (digits == 1 || (digits > 1 && name[2] != '0')) && tes_streq(name + 2 + digits, ".npy");
}

tes_status_t tes_cli_list_input_files(tes_diag_t* diag, const char* directory,
                                      tes_words_t* out_paths) {
  *out_paths = (tes_words_t){0};
  tes_words_t names;
  TES_TRY(tes_directory_list(diag, directory, &names));
  for (size_t i = 0; i < names.count; i++) {
    if (!names_an_input(names.items[i])) continue;
    TES_PUSH(diag->arena, out_paths, tes_path_join(diag->arena, directory, names.items[i]));
  }
  return TES_OK;
}

static tes_status_t append_folder(tes_diag_t* diag, const char* directory, tes_words_t* paths) {
  tes_words_t present;
  TES_TRY(tes_cli_list_input_files(diag, directory, &present));
  for (size_t i = 0; i < TES_MAX(present.count, 1); i++) {
    const char* name = tes_format(diag->arena, "in%zu.npy", i);
    const char* path = tes_path_join(diag->arena, directory, name);
    if (!tes_file_exists(path)) {
      return tes_error(diag, TES_IN_FILE(directory),
                       "a folder of inputs holds in0.npy, in1.npy and so on, but this has no %s",
                       name);
    }
    TES_PUSH(diag->arena, paths, path);
  }
  return TES_OK;
}

tes_status_t tes_cli_expand_input_folders(tes_diag_t* diag, tes_words_t* paths) {
  tes_words_t files = {0};
  for (size_t i = 0; i < paths->count; i++) {
    if (tes_is_directory(paths->items[i])) {
      TES_TRY(append_folder(diag, paths->items[i], &files));
    } else {
      TES_PUSH(diag->arena, &files, paths->items[i]);
    }
  }
  *paths = files;
  return TES_OK;
}

tes_status_t tes_cli_read_inputs(const tes_unit_t* unit, tes_words_t paths,
                                 tes_arrays_t* out_inputs) {
  tes_arena_t* arena = unit->diag->arena;
  TES_TRY(tes_inputs_check_count(unit, paths.count));
  *out_inputs = (tes_arrays_t){0};
  for (size_t i = 0; i < paths.count; i++) {
    tes_array_t input = {0};
    if (*paths.items[i]) {
      const char* role = tes_format(arena, "input %zu (%s)", i, tes_inputs_name(unit, i));
      const tes_shape_t* shape = &unit->program.inputs.items[i].global;
      TES_TRY(tes_npy_read_as(unit->diag, paths.items[i], role, shape, &input));
    }
    TES_PUSH(arena, out_inputs, input);
  }
  return TES_OK;
}

// Its base name, with as many folders as tell it from the files of every set.
static const char* name_file(tes_cli_path_sets_t all, const char* path) {
  const char* name = tes_path_base(path);
  for (size_t i = 0; i < all.count; i++) {
    const char* tail = tes_path_tail(path, all.items[i]);
    name = TES_MIN(name, tail);  // both point into `path`, so this is the longer
  }
  return name;
}

// NULL if it has no files.
static const char* name_set(tes_arena_t* arena, tes_cli_path_sets_t all, tes_words_t paths) {
  tes_text_t name = {.arena = arena};
  for (size_t i = 0; i < paths.count; i++) {
    if (!*paths.items[i]) continue;
    tes_text_printf(&name, "%s%s", name.size ? ", " : "", name_file(all, paths.items[i]));
  }
  return name.data;
}

tes_status_t tes_cli_read_input_sets(const tes_unit_t* unit, tes_cli_path_sets_t paths,
                                     tes_input_sets_t* out_sets) {
  tes_arena_t* arena = unit->diag->arena;
  *out_sets = (tes_input_sets_t){0};
  for (size_t i = 0; i < paths.count; i++) {
    tes_input_set_t set = {.name = name_set(arena, paths, paths.items[i])};
    TES_TRY(tes_cli_read_inputs(unit, paths.items[i], &set.arrays));
    TES_PUSH(arena, out_sets, set);
  }
  return TES_OK;
}
