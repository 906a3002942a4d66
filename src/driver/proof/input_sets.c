#include "src/driver/proof/input_sets.h"

static bool is_the_examples(tes_words_t paths) {
  for (size_t i = 0; i < paths.count; i++) {
    if (*paths.items[i]) return false;
  }
  return true;
}

// An input whose values a run in `mode` needs, and which has an example or lacks one; or NULL.
static const tes_port_t* find_needed(const tes_analysis_t* analysis, tes_machine_mode_t mode,
                                     bool has_example) {
  const tes_ports_t* inputs = &analysis->unit->program.inputs;
  const tes_loc_t* const* needs = tes_needs_find_possible(analysis, mode);
  for (size_t i = 0; i < inputs->count; i++) {
    const tes_port_t* port = &inputs->items[i];
    if (needs[port->value] && (port->example.data != NULL) == has_example) return port;
  }
  return NULL;
}

tes_proof_options_t tes_input_sets_complete(const tes_analysis_t* analysis,
                                            tes_proof_options_t options,
                                            tes_verification_t* verification) {
  tes_arena_t* arena = analysis->unit->diag->arena;
  for (size_t i = 0; i < options.input_sets.count; i++) {
    options.adds_examples &= !is_the_examples(options.input_sets.items[i]);
  }
  if (!options.adds_examples || (!find_needed(analysis, TES_MACHINE_TRACE, true) &&
                                 !find_needed(analysis, TES_MACHINE_FOLLOW_POISON, true))) {
    return options;
  }
  const tes_port_t* bare = find_needed(analysis, TES_MACHINE_TRACE, false);
  if (bare) {
    tes_verify_remark(verification, TES_NOWHERE,
                      tes_format(arena,
                                 "the example arguments are no input set: control reads %s, which "
                                 "is only a shape there",
                                 analysis->unit->program.values.items[bare->value].name));
    return options;
  }
  tes_proof_options_t completed = options;
  completed.input_sets.count = completed.input_sets.capacity = 0;
  completed.input_sets.items = NULL;
  TES_PUSH(arena, &completed.input_sets, (tes_words_t){0});
  for (size_t i = 0; i < options.input_sets.count; i++) {
    TES_PUSH(arena, &completed.input_sets, options.input_sets.items[i]);
  }
  return completed;
}

// Its base name, unless that of a file in another folder is the same.
static const char* name_file(const tes_proof_options_t* options, const char* path) {
  const char* name = tes_path_base(path);
  for (size_t i = 0; i < options->input_sets.count; i++) {
    const char* tail = tes_path_tail(path, options->input_sets.items[i]);
    name = TES_MIN(name, tail);
  }
  return name;
}

const char* tes_input_set_name(tes_arena_t* arena, const tes_proof_options_t* options,
                               size_t index) {
  if (options->input_sets.count == 1) return NULL;
  tes_words_t paths = options->input_sets.items[index];
  tes_text_t name = {.arena = arena};
  for (size_t i = 0; i < paths.count; i++) {
    if (!*paths.items[i]) continue;
    tes_text_printf(&name, "%s%s", name.size ? ", " : "", name_file(options, paths.items[i]));
  }
  return name.size ? name.data : "the example arguments";
}
