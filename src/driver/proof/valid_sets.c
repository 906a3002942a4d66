#include "src/driver/proof/valid_sets.h"

#include "src/driver/analysis/needs.h"
#include "src/driver/inputs.h"
#include "src/symbolic/inputs/formula_values.h"
#include "src/verify/input_scope.h"

enum {
  MAX_MASK_ELEMENTS = 1 << 16,  // a larger input that only masks read is data, such as weights
  CONFLICTS_FOR_A_FIRST_INPUT = 1000000,
};

static tes_arena_t* arena_of(const tes_valid_sets_t* valid) { return valid->unit->diag->arena; }

tes_valid_sets_t tes_valid_sets_create(const tes_prover_t* prover, tes_unit_t* unit) {
  const tes_ports_t* inputs = &unit->program.inputs;
  tes_valid_sets_t valid = {prover, unit, unit->program.precondition,
                            TES_NEW_ARRAY(unit->diag->arena, bool, inputs->count),
                            .is_varied = TES_NEW_ARRAY(unit->diag->arena, bool, inputs->count)};
  tes_formula_find_reads(&valid.precondition->formula, valid.is_read);
  const tes_loc_t* const* steers = tes_needs_find_possible(&prover->analysis, TES_MACHINE_TRACE);
  const tes_loc_t* const* masks =
      tes_needs_find_possible(&prover->analysis, TES_MACHINE_FOLLOW_POISON);
  for (size_t i = 0; i < inputs->count; i++) {
    const tes_port_t* port = &inputs->items[i];
    bool is_mask = masks[port->value] && tes_shape_elements(&port->global) <= MAX_MASK_ELEMENTS;
    valid.is_varied[i] = tes_dtype_info(port->global.dtype)->kind <= TES_KIND_UNSIGNED &&
                         (valid.is_read[i] || steers[port->value] || is_mask);
  }
  return valid;
}

tes_validity_t tes_valid_sets_judge(const tes_valid_sets_t* valid, tes_arrays_t inputs) {
  const void** operands = TES_NEW_ARRAY(arena_of(valid), const void*, inputs.count);
  for (size_t i = 0; i < inputs.count; i++) {
    operands[i] = inputs.items[i].data;
    if (valid->is_read[i] && !operands[i] && tes_shape_elements(&inputs.items[i].shape)) {
      return TES_LACKS_VALUES;
    }
  }
  uint8_t is_met = 0;
  if (!tes_formula_compute(&valid->precondition->formula, operands, (void*[]){&is_met})) {
    return TES_CANNOT_TELL;
  }
  return is_met ? TES_MEETS_IT : TES_BREAKS_IT;
}

static tes_arrays_t copy_of(tes_arena_t* arena, tes_arrays_t arrays) {
  arrays.items = tes_arena_copy(arena, arrays.items, arrays.count * sizeof *arrays.items);
  arrays.capacity = arrays.count;
  return arrays;
}

bool tes_valid_sets_apply(const tes_valid_sets_t* valid, tes_settings_t settings,
                          tes_arrays_t* out_inputs) {
  tes_arena_t* arena = arena_of(valid);
  tes_arrays_t zeros = copy_of(arena, valid->base);
  for (size_t i = 0; i < zeros.count; i++) {
    tes_array_t* array = &zeros.items[i];
    if (!valid->is_varied[i]) continue;
    array->data = tes_arena_alloc(arena, (size_t)tes_shape_bytes(&array->shape) + 1);
  }
  tes_arrays_t chosen = *out_inputs = tes_settings_apply(arena, settings, zeros);
  for (size_t i = 0; tes_valid_sets_judge(valid, *out_inputs) != TES_MEETS_IT; i++) {
    if (i == chosen.count) return false;
    *out_inputs = copy_of(arena, chosen);
    out_inputs->items[i] = valid->base.items[i];
  }
  return true;
}

tes_status_t tes_valid_sets_sampler(const tes_valid_sets_t* valid, tes_arrays_t base,
                                    tes_sampler_t** out_sampler) {
  const tes_analysis_t* analysis = &valid->prover->analysis;
  tes_constants_t constants = {0};
  for (size_t i = 0; i < analysis->steps.count; i++) {
    const tes_step_t* step = analysis->steps.items[i];
    const tes_code_t* code = step->kernel ? tes_analysis_code(analysis, step) : NULL;
    if (code) tes_code_list_constants(code, arena_of(valid), &constants);
  }
  tes_sampler_options_t* options = TES_NEW(arena_of(valid), tes_sampler_options_t);
  *options = (tes_sampler_options_t){.precondition = valid->precondition,
                                     .base = base,
                                     .is_wanted = valid->is_varied,
                                     .constants = constants.items,
                                     .constant_count = constants.count,
                                     .seed = valid->prover->options->seed,
                                     .max_conflicts = CONFLICTS_FOR_A_FIRST_INPUT};
  return tes_sampler_create(valid->unit->diag, options, out_sampler);
}

tes_input_set_t tes_valid_sets_make(const tes_valid_sets_t* valid, const char* name,
                                    tes_arrays_t inputs, tes_input_origin_t origin) {
  tes_arena_t* arena = arena_of(valid);
  tes_verify_arrays_t* shown = TES_NEW(arena, tes_verify_arrays_t);
  *shown = (tes_verify_arrays_t){inputs, TES_NEW_ARRAY(arena, const char*, inputs.count)};
  for (size_t i = 0; i < inputs.count; i++) {
    if (valid->is_varied[i] && inputs.items[i].data) {
      shown->names[i] = tes_inputs_distinct_name(valid->unit, i, arena);
    }
  }
  return (tes_input_set_t){name, inputs, shown, origin};
}

tes_status_t tes_valid_sets_check_first(const tes_valid_sets_t* valid, tes_input_set_t set) {
  tes_prover_t prover = *valid->prover;
  prover.sets = (tes_input_sets_t){&set, 1, 1};
  return tes_prover_check_sets(&prover);
}

tes_status_t tes_valid_sets_check(const tes_valid_sets_t* valid, tes_input_sets_t sets) {
  tes_prover_t prover = *valid->prover;
  prover.sets = sets;
  TES_TRY(tes_prover_check_sets(&prover));
  return tes_prover_check_variants(&prover, valid->unit);
}

typedef struct {
  const tes_analysis_t* analysis;
  const tes_loc_t* const* needs;
  const tes_verification_t* verification;
} facts_t;

static const tes_code_t* code_of(const void* facts, const tes_step_t* launch) {
  return tes_analysis_code(((const facts_t*)facts)->analysis, launch);
}

static bool is_needed(const void* context, int value) {
  const facts_t* facts = context;
  return facts->needs[facts->analysis->memory[value]] != NULL;
}

static bool is_waived(const void* facts, tes_verdict_t kind, const tes_loc_t* loc,
                      const char* buffer) {
  return tes_verify_is_waived(((const facts_t*)facts)->verification, kind, loc, buffer);
}

tes_symbolic_problem_t tes_valid_sets_problem(const tes_prover_t* prover) {
  const tes_unit_t* unit = prover->analysis.unit;
  const tes_verify_options_t* verifier = &prover->options->verifier;
  facts_t facts = {&prover->analysis,
                   tes_needs_find_possible(&prover->analysis, TES_MACHINE_FOLLOW_POISON),
                   prover->verification};
  return (tes_symbolic_problem_t){
      .program = &unit->program,
      .chip = unit->source->chip,
      .launches = verifier->launches,
      .code_of = code_of,
      .is_needed = is_needed,
      .is_waived = is_waived,
      .context = tes_arena_copy(unit->diag->arena, &facts, sizeof facts),
      .on_progress = verifier->on_progress,
      .progress_context = verifier->progress_context};
}
