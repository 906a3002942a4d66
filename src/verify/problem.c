// From a trace to the problem that an engine searches, within the budget of memory.

#include "src/verify/verification.h"

const char* tes_problem_lower(tes_problem_t* problem, const tes_trace_t* trace,
                              const bool* may_remain) {
  int64_t needed = tes_trace_cost(trace);
  if (needed > problem->options->max_memory) {
    return tes_format(problem->arena,
                      "%zu events need about %s, over the budget of %s; raise --max-memory",
                      trace->events.count, tes_format_bytes(problem->arena, needed),
                      tes_format_bytes(problem->arena, problem->options->max_memory));
  }
  bool keeps_routes = problem->options->dma_order == TES_DMA_ORDER_ROUTE;
  problem->model = tes_model_lower(problem->arena, trace,
                                   keeps_routes ? TES_ORDER_REMOTE : TES_ORDER_NONE, may_remain);
  return problem->model->refusal;
}

const char* tes_problem_analyze(tes_problem_t* problem) {
  tes_arena_t* arena = problem->arena;
  const tes_model_t* model = problem->model;
  tes_id_t buffer = tes_cells_cut(arena, model->trace, tes_conflicts_suspects(arena, model),
                                  problem->options->max_memory, &problem->cells);
  if (buffer) {
    return tes_format(arena,
                      "the accesses to %s cut it into more pieces than --max-memory, or the "
                      "verifier's limit, allows",
                      model->trace->buffers.items[buffer].name);
  }
  problem->reference = tes_run_longest(arena, model, TES_NO_POINT);
  if (!tes_conflicts_find(arena, model, &problem->cells, &problem->reference, problem->equality,
                          problem->options->max_memory, &problem->conflicts)) {
    return "the accesses overlap one another more often than --max-memory, or the verifier's "
           "limit, allows";
  }
  return NULL;
}
