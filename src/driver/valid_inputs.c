#include "src/driver/valid_inputs.h"

#include <string.h>

#include "src/driver/inputs.h"
#include "src/symbolic/inputs/formula_values.h"
#include "src/symbolic/inputs/sampler.h"

enum {
  MAX_CONFLICTS = 1000000,
  DRAWS = 8,  // each starts from an earlier one, so the first few are still alike
};

// The precondition, with constants in the place of the inputs that are not drawn.
static tes_precondition_t fix_others(tes_arena_t* arena, tes_precondition_t precondition,
                                     const bool* is_drawn, tes_arrays_t inputs) {
  tes_formula_t* formula = &precondition.formula;
  formula->nodes.items = tes_arena_copy(arena, formula->nodes.items,
                                        formula->nodes.count * sizeof(tes_formula_node_t));
  for (size_t i = 0; i < formula->nodes.count; i++) {
    tes_formula_node_t* node = &formula->nodes.items[i];
    if (node->op != TES_FORMULA_OPERAND || is_drawn[node->operand]) continue;
    node->op = TES_FORMULA_CONSTANT;
    node->elements = inputs.items[node->operand].data;
  }
  return precondition;
}

static tes_status_t draw(tes_diag_t* diag, const tes_sampler_options_t* options,
                         tes_arrays_t* out_inputs) {
  tes_sampler_t* sampler = NULL;
  tes_status_t status = tes_sampler_create(diag, options, &sampler);
  if (status == TES_OK) {
    *out_inputs = tes_sampler_first(sampler, diag->arena);
    tes_arrays_t next;
    for (int i = 0; i < DRAWS && tes_sampler_draw(sampler, diag->arena, &next); i++) {
      *out_inputs = next;
    }
  }
  tes_sampler_destroy(sampler);
  return status;
}

tes_status_t tes_inputs_make_valid(const tes_unit_t* unit, uint64_t seed, const bool* is_free,
                                   tes_arrays_t inputs) {
  const tes_precondition_t* whole = unit->program.precondition;
  if (!whole || inputs.count == 0) return TES_OK;
  tes_arena_t* arena = unit->diag->arena;
  tes_arrays_t base;
  TES_TRY(tes_inputs_complete(unit, inputs, &base));
  bool* is_drawn = TES_NEW_ARRAY(arena, bool, inputs.count);
  tes_formula_find_reads(&whole->formula, is_drawn);
  bool draws_any = false;
  bool keeps_any = false;
  for (size_t i = 0; i < inputs.count; i++) {
    keeps_any |= is_drawn[i] && !is_free[i];
    is_drawn[i] &= is_free[i] && !tes_dtype_is_float(inputs.items[i].shape.dtype);
    draws_any |= is_drawn[i];
    if (is_drawn[i]) base.items[i].data = NULL;
  }
  if (!draws_any) return TES_OK;
  tes_precondition_t precondition = fix_others(arena, *whole, is_drawn, inputs);
  tes_sampler_options_t options = {&precondition, base, is_drawn, .seed = seed + 1,
                                   .max_conflicts = MAX_CONFLICTS};
  tes_arrays_t drawn;
  tes_status_t status = draw(unit->diag, &options, &drawn);
  if (status != TES_OK && keeps_any) {
    tes_note(unit->diag, TES_NOWHERE, "that is, together with the inputs that the generator made");
  }
  TES_TRY(status);
  for (size_t i = 0; i < inputs.count; i++) {
    if (!is_drawn[i]) continue;
    memcpy(inputs.items[i].data, drawn.items[i].data,
           (size_t)tes_shape_bytes(&base.items[i].shape));
  }
  return TES_OK;
}
