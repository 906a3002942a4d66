#include "src/driver/analysis/analysis.h"

#include <string.h>

typedef struct {
  bool is_refused;
  tes_code_t* code;  // NULL then, and for PTX
  unsigned doings;
} kernel_facts_t;

// A view, and a result that aliases an operand, are in that operand's memory.
static void share_memory(const tes_step_t* step, int* memory) {
  for (size_t i = 0; i < step->results.count; i++) {
    int operand = step->kind == TES_STEP_VIEW ? 0 : -1;
    if (step->kind == TES_STEP_LAUNCH) {
      operand = step->kernel->arguments[step->operands.count + i].alias;
    }
    if (operand >= 0) memory[step->results.items[i]] = memory[step->operands.items[operand]];
  }
}

static bool communicates(const tes_analysis_t* analysis, const tes_kernel_t* kernel) {
  bool sends = kernel->communicates || kernel->collective_id >= 0;
  for (const tes_kernel_t* part = kernel; part && !sends; part = part->next_part) {
    sends = !mlirOperationIsNull(part->function) &&
            tes_function_communicates(analysis->unit->ir, part->function);
  }
  return sends;
}

static const tes_refusal_t* find_refusal(const tes_unit_t* unit, const tes_kernel_t* kernel) {
  for (const tes_kernel_t* part = kernel; part; part = part->next_part) {
    for (size_t i = 0; i < unit->refusals.count; i++) {
      if (unit->refusals.items[i].kernel == part) return &unit->refusals.items[i];
    }
  }
  return NULL;
}

static tes_status_t decode(tes_analysis_t* analysis, const tes_step_t* step,
                           tes_code_t** out_code) {
  const tes_kernel_t* kernel = step->kernel;
  const tes_unit_t* unit = analysis->unit;
  const tes_refusal_t* refusal = find_refusal(unit, kernel);
  if (refusal) {
    TES_PUSH(unit->diag->arena, &analysis->refusals, *refusal);
    return TES_OK;
  }
  if (step->ptx) return TES_OK;
  size_t first = unit->diag->messages.count;
  tes_status_t status = tes_code_decode(unit->ir, kernel, out_code);
  if (status != TES_INCONCLUSIVE || unit->purpose != TES_LOAD_TO_VERIFY) return status;
  TES_PUSH(unit->diag->arena, &analysis->refusals, tes_refusal_since(unit->diag, first, kernel));
  tes_diag_rewind(unit->diag, first);
  *out_code = NULL;
  return TES_OK;
}

static tes_status_t add_kernel(tes_analysis_t* analysis, const tes_step_t* step) {
  const tes_kernel_t* kernel = step->kernel;
  if (tes_map_get_by_address(&analysis->kernels, kernel)) return TES_OK;
  tes_arena_t* arena = analysis->unit->diag->arena;
  kernel_facts_t* facts = TES_NEW(arena, kernel_facts_t);
  size_t refusals = analysis->refusals.count;
  TES_TRY(decode(analysis, step, &facts->code));
  facts->is_refused = analysis->refusals.count > refusals;
  facts->doings = TES_DOES_LAUNCH | (communicates(analysis, kernel) ? TES_DOES_COMMUNICATE : 0);
  for (int i = 0; i < kernel->input_count + kernel->output_count; i++) {
    if (kernel->arguments[i].space == TES_SPACE_SEMAPHORE) {
      facts->doings |= TES_DOES_KEEP_SEMAPHORES;
    }
  }
  tes_map_put_by_address(arena, &analysis->kernels, kernel, facts);
  return TES_OK;
}

static tes_status_t add_steps(tes_analysis_t* analysis, const tes_steps_t* steps) {
  for (size_t i = 0; i < steps->count; i++) {
    const tes_step_t* step = &steps->items[i];
    TES_PUSH(analysis->unit->diag->arena, &analysis->steps, step);
    share_memory(step, analysis->memory);
    if (step->kernel) TES_TRY(add_kernel(analysis, step));
    for (size_t k = 0; k < step->blocks.count; k++) {
      TES_TRY(add_steps(analysis, &step->blocks.items[k].steps));
    }
  }
  return TES_OK;
}

tes_status_t tes_analysis_create(const tes_unit_t* unit, tes_analysis_t* out_analysis) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_program_t* program = &unit->program;
  *out_analysis =
      (tes_analysis_t){.unit = unit, .memory = TES_NEW_ARRAY(arena, int, program->values.count)};
  for (size_t i = 0; i < program->values.count; i++) out_analysis->memory[i] = (int)i;
  return add_steps(out_analysis, &program->steps);
}

static const kernel_facts_t* facts_of(const tes_analysis_t* analysis, const tes_step_t* launch) {
  return tes_map_get_by_address(&analysis->kernels, launch->kernel);
}

tes_fate_t tes_analysis_fate(const tes_analysis_t* analysis, const tes_step_t* launch) {
  if (facts_of(analysis, launch)->is_refused) return TES_FATE_STOOD_IN_FOR;
  const tes_fate_t* fate = tes_map_get_by_address(&analysis->left_out, launch);
  return fate ? *fate : TES_FATE_RUNS;
}

void tes_analysis_leave_out(tes_analysis_t* analysis, const tes_step_t* launch, tes_fate_t fate) {
  tes_arena_t* arena = analysis->unit->diag->arena;
  tes_map_put_by_address(arena, &analysis->left_out, launch,
                         tes_arena_copy(arena, &fate, sizeof fate));
}

tes_code_t* tes_analysis_code(const tes_analysis_t* analysis, const tes_step_t* launch) {
  return facts_of(analysis, launch)->code;
}

// A segment's StableHLO is never parsed here. A collective is known by its attributes' names.
static bool mentions(tes_bytes_t text, const char* word) {
  return text.size && memmem(text.data, text.size, word, strlen(word));
}

unsigned tes_analysis_doings(const tes_analysis_t* analysis, const tes_step_t* steps,
                             size_t count) {
  unsigned doings = 0;
  for (size_t i = 0; i < count; i++) {
    const tes_step_t* step = &steps[i];
    if (step->kernel) doings |= facts_of(analysis, step)->doings;
    if (mentions(step->segment, "replica_groups") ||
        mentions(step->segment, "source_target_pairs")) {
      doings |= TES_DOES_EXCHANGE;
    }
    for (size_t k = 0; k < step->blocks.count; k++) {
      const tes_steps_t* inner = &step->blocks.items[k].steps;
      doings |= tes_analysis_doings(analysis, inner->items, inner->count);
    }
  }
  return doings;
}
