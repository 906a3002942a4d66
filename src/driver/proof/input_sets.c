#include "src/driver/proof/input_sets.h"

#include "src/driver/analysis/needs.h"

static bool is_the_examples(tes_arrays_t arrays) {
  for (size_t i = 0; i < arrays.count; i++) {
    if (arrays.items[i].data) return false;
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

static bool should_add_examples(const tes_analysis_t* analysis, tes_input_sets_t given,
                                const tes_proof_options_t* options,
                                tes_verification_t* verification) {
  if (!options->adds_examples) return false;
  for (size_t i = 0; i < given.count; i++) {
    if (is_the_examples(given.items[i].arrays)) return false;
  }
  // Whether writes are equal may depend on any value that is written.
  if (options->verifier.allows_equal_writes &&
      find_needed(analysis, TES_MACHINE_FOLLOW_VALUES, true) &&
      !find_needed(analysis, TES_MACHINE_FOLLOW_VALUES, false)) {
    return true;
  }
  if (!find_needed(analysis, TES_MACHINE_TRACE, true) &&
      !find_needed(analysis, TES_MACHINE_FOLLOW_POISON, true)) {
    return false;
  }
  const tes_port_t* bare = find_needed(analysis, TES_MACHINE_TRACE, false);
  if (!bare) return true;
  tes_verify_remark(verification, TES_NOWHERE,
                    tes_format(analysis->unit->diag->arena,
                               "the example arguments are no input set: control reads %s, which "
                               "is only a shape there",
                               analysis->unit->program.values.items[bare->value].name));
  return false;
}

tes_status_t tes_input_sets_choose(const tes_analysis_t* analysis, tes_input_sets_t given,
                                   const tes_proof_options_t* options,
                                   tes_verification_t* verification, tes_input_sets_t* out_sets) {
  tes_arena_t* arena = analysis->unit->diag->arena;
  *out_sets = (tes_input_sets_t){0};
  if (given.count == 0 || should_add_examples(analysis, given, options, verification)) {
    TES_PUSH(arena, out_sets, (tes_input_set_t){0});
  }
  for (size_t i = 0; i < given.count; i++) TES_PUSH(arena, out_sets, given.items[i]);
  for (size_t i = 0; i < out_sets->count; i++) {
    tes_input_set_t* set = &out_sets->items[i];
    TES_TRY(tes_inputs_complete(analysis->unit, set->arrays, &set->arrays));
    if (!set->name) set->name = "the example arguments";
    if (out_sets->count == 1) set->name = NULL;
  }
  return TES_OK;
}
