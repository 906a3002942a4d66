// A need starts where a kernel's control reads a buffer, and spreads backwards: from a step's
// results to its operands, until nothing changes. The machine knows how it spreads through a
// kernel. A host op is opaque, so a need for one result is a need for all its operands and results.
// So is a launch of PTX, whose own control makes wishes as it is traced.

#include "src/driver/analysis/needs.h"

#include <string.h>

typedef struct {
  const tes_analysis_t* analysis;
  tes_machine_mode_t mode;
  tes_arena_t* scratch;
  const tes_loc_t** needs;
  const tes_loc_t* const* settled;  // needs that have been propagated before, or NULL
  bool added;
} slicer_t;

static const tes_loc_t* need_of(const slicer_t* slicer, int value) {
  return slicer->needs[slicer->analysis->memory[value]];
}

static void add_need(slicer_t* slicer, int value, const tes_loc_t* reason) {
  if (!reason || need_of(slicer, value)) return;
  slicer->needs[slicer->analysis->memory[value]] = reason;
  slicer->added = true;
}

static void pass_back(slicer_t* slicer, tes_value_ids_t targets, const int* sources) {
  for (size_t i = 0; i < targets.count; i++) {
    add_need(slicer, sources[i], need_of(slicer, targets.items[i]));
  }
}

// Slicing a kernel is the costly part, so it is skipped if its needs are as they were when settled.
static void propagate_launch(slicer_t* slicer, const tes_step_t* step) {
  if (tes_analysis_fate(slicer->analysis, step) != TES_FATE_RUNS) return;
  size_t count = step->operands.count + step->results.count;
  const tes_loc_t** own = TES_NEW_ARRAY(slicer->scratch, const tes_loc_t*, count);
  bool is_news = !slicer->settled;
  for (size_t i = 0; i < count; i++) {
    own[i] = need_of(slicer, tes_step_value(step, i));
    is_news =
        is_news || own[i] != slicer->settled[slicer->analysis->memory[tes_step_value(step, i)]];
  }
  if (is_news) tes_code_needs(tes_analysis_code(slicer->analysis, step), slicer->mode, own);
  for (size_t i = 0; i < count; i++) add_need(slicer, tes_step_value(step, i), own[i]);
}

static void propagate_host(slicer_t* slicer, const tes_step_t* step) {
  const tes_loc_t* reason = NULL;
  for (size_t i = 0; i < step->results.count && !reason; i++) {
    reason = need_of(slicer, step->results.items[i]);
  }
  for (size_t i = 0; i < step->operands.count + step->results.count; i++) {
    add_need(slicer, tes_step_value(step, i), reason);
  }
}

static void propagate(slicer_t* slicer, const tes_step_t* step) {
  if (step->kind == TES_STEP_LAUNCH) propagate_launch(slicer, step);
  if (step->kind == TES_STEP_HOST ||
      (step->ptx && tes_analysis_fate(slicer->analysis, step) == TES_FATE_RUNS)) {
    propagate_host(slicer, step);
  }
  for (size_t i = 0; i < step->blocks.count && step->kind == TES_STEP_BRANCH; i++) {
    pass_back(slicer, step->results, step->blocks.items[i].yields.items);
  }
  if (step->kind != TES_STEP_LOOP) return;
  pass_back(slicer, step->results, step->carried.items);
  pass_back(slicer, step->carried, step->blocks.items[TES_LOOP_BODY].yields.items);
  pass_back(slicer, step->carried, step->operands.items);
}

static void settle(slicer_t* slicer) {
  do {
    slicer->added = false;
    for (size_t i = slicer->analysis->steps.count; i-- > 0;) {
      propagate(slicer, slicer->analysis->steps.items[i]);
    }
  } while (slicer->added);
}

typedef struct {
  int value;
  const tes_loc_t* reason;
} wish_t;

// Adds the needs of as many wishes as `inputs` can fulfil, which is all of them if it is NULL. It
// tries them all at once. If that needs an input without values, it goes back and tries each half.
static void grant(slicer_t* slicer, const tes_array_t* inputs, const wish_t* wishes, size_t count) {
  if (count == 0) return;
  const tes_program_t* program = &slicer->analysis->unit->program;
  size_t bytes = program->values.count * sizeof(const tes_loc_t*);
  const tes_loc_t** before =
      (const tes_loc_t**)tes_arena_copy(slicer->scratch, (void*)slicer->needs, bytes);
  for (size_t i = 0; i < count; i++) add_need(slicer, wishes[i].value, wishes[i].reason);
  slicer->settled = before;
  settle(slicer);
  bool lacks_input = false;
  for (size_t i = 0; inputs && i < program->inputs.count; i++) {
    const tes_port_t* port = &program->inputs.items[i];
    bool is_given = inputs[i].data || tes_shape_elements(&port->global) == 0;
    lacks_input |= !is_given && slicer->needs[port->value] && !before[port->value];
  }
  if (!lacks_input) return;
  memcpy((void*)slicer->needs, (void*)before, bytes);
  if (count == 1) return;
  grant(slicer, inputs, wishes, count / 2);
  grant(slicer, inputs, wishes + count / 2, count - count / 2);
}

const tes_loc_t* const* tes_needs_find(const tes_analysis_t* analysis, tes_machine_mode_t mode,
                                       const tes_array_t* inputs, const tes_loc_t* const* wishes) {
  size_t values = analysis->unit->program.values.count;
  slicer_t slicer = {.analysis = analysis,
                     .mode = mode,
                     .needs = TES_NEW_ARRAY(analysis->unit->diag->arena, const tes_loc_t*, values)};
  if (mode == TES_MACHINE_SIMULATE) return slicer.needs;
  slicer.scratch = tes_arena_create();
  settle(&slicer);
  TES_VEC(wish_t) list = {0};
  for (size_t i = 0; i < analysis->steps.count; i++) {
    const tes_step_t* step = analysis->steps.items[i];
    if (!step->blocks.count) continue;
    TES_PUSH(slicer.scratch, &list, (wish_t){tes_step_condition(step), &step->loc});
  }
  for (size_t i = 0; i < values; i++) {
    if (wishes[i]) TES_PUSH(slicer.scratch, &list, (wish_t){(int)i, wishes[i]});
  }
  grant(&slicer, inputs, list.items, list.count);
  tes_arena_destroy(slicer.scratch);
  return slicer.needs;
}

const tes_loc_t* const* tes_needs_find_possible(const tes_analysis_t* analysis,
                                                tes_machine_mode_t mode) {
  const tes_program_t* program = &analysis->unit->program;
  const tes_loc_t** wishes =
      TES_NEW_ARRAY(analysis->unit->diag->arena, const tes_loc_t*, program->values.count);
  for (size_t i = 0; i < analysis->steps.count && mode == TES_MACHINE_FOLLOW_POISON; i++) {
    const tes_step_t* step = analysis->steps.items[i];
    for (size_t k = 0; k < step->operands.count && (step->segment.size || step->ptx); k++) {
      int value = step->operands.items[k];
      if (!tes_dtype_is_float(program->values.items[value].shape.dtype)) wishes[value] = &step->loc;
    }
  }
  return tes_needs_find(analysis, mode, NULL, wishes);
}
