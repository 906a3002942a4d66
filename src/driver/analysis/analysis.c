#include "src/driver/analysis/analysis.h"

#include <string.h>

typedef struct {
  tes_code_t* code;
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
    sends = tes_function_communicates(analysis->unit->ir, part->function);
  }
  return sends;
}

static tes_status_t add_kernel(tes_analysis_t* analysis, const tes_kernel_t* kernel) {
  if (tes_map_get_by_address(&analysis->kernels, kernel)) return TES_OK;
  tes_arena_t* arena = analysis->unit->diag->arena;
  kernel_facts_t* facts = TES_NEW(arena, kernel_facts_t);
  TES_TRY(tes_code_decode(analysis->unit->ir, kernel, &facts->code));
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
    if (step->kind == TES_STEP_LAUNCH) TES_TRY(add_kernel(analysis, step->kernel));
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
    if (step->kind == TES_STEP_LAUNCH) doings |= facts_of(analysis, step)->doings;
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
