#include "src/driver/flow.h"

static void share_memory(const tes_step_t* step, int* memory) {
  for (size_t i = 0; i < step->results.count; i++) {
    int operand = step->kind == TES_STEP_VIEW ? 0 : -1;
    if (step->kind == TES_STEP_LAUNCH) {
      operand = step->kernel->arguments[step->operands.count + i].alias;
    }
    if (operand >= 0) memory[step->results.items[i]] = memory[step->operands.items[operand]];
  }
}

tes_status_t tes_flow_create(const tes_unit_t* unit, tes_flow_t* out_flow) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_program_t* program = &unit->program;
  *out_flow = (tes_flow_t){unit, TES_NEW_ARRAY(arena, tes_code_t*, program->steps.count),
                           TES_NEW_ARRAY(arena, int, program->values.count)};
  for (size_t i = 0; i < program->values.count; i++) out_flow->memory[i] = (int)i;
  tes_map_t decoded = {0};
  for (size_t i = 0; i < program->steps.count; i++) {
    const tes_step_t* step = &program->steps.items[i];
    share_memory(step, out_flow->memory);
    if (step->kind != TES_STEP_LAUNCH) continue;
    tes_code_t** code = &out_flow->codes[i];
    *code = tes_map_get_by_address(&decoded, step->kernel);
    if (!*code) TES_TRY(tes_code_decode(unit->ir, step->kernel, code));
    tes_map_put_by_address(arena, &decoded, step->kernel, *code);
  }
  return TES_OK;
}

// Tells whether the step added to `needs`.
static bool propagate(const tes_flow_t* flow, size_t index, tes_machine_mode_t mode,
                      const tes_loc_t** needs) {
  const tes_step_t* step = &flow->unit->program.steps.items[index];
  size_t count = step->operands.count + step->results.count;
  const tes_loc_t** own = TES_NEW_ARRAY(flow->unit->diag->arena, const tes_loc_t*, count);
  const tes_loc_t* of_results = NULL;
  for (size_t i = 0; i < count; i++) {
    own[i] = needs[flow->memory[tes_step_value(step, i)]];
    if (i >= step->operands.count && own[i]) of_results = own[i];
  }
  if (step->kind == TES_STEP_LAUNCH) tes_code_needs(flow->codes[index], mode, own);
  bool added = false;
  for (size_t i = 0; i < count; i++) {
    const tes_loc_t* reason = step->kind == TES_STEP_HOST ? of_results : own[i];
    const tes_loc_t** need = &needs[flow->memory[tes_step_value(step, i)]];
    if (reason && !*need) *need = reason, added = true;
  }
  return added;
}

const tes_loc_t* const* tes_flow_needs(const tes_flow_t* flow, tes_machine_mode_t mode) {
  const tes_program_t* program = &flow->unit->program;
  const tes_loc_t** needs =
      TES_NEW_ARRAY(flow->unit->diag->arena, const tes_loc_t*, program->values.count);
  for (bool added = mode != TES_MACHINE_SIMULATE; added;) {
    added = false;
    for (size_t i = program->steps.count; i-- > 0;) added |= propagate(flow, i, mode, needs);
  }
  return needs;
}
