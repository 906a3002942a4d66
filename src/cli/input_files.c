#include "src/cli/input_files.h"

#include "src/base/npy.h"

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
