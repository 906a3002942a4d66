// From a trace to the problem that an engine searches.

#include "src/verify/engines/engine.h"
#include "src/verify/model/forced.h"

const char* tes_problem_lower(tes_problem_t* problem, const tes_trace_t* trace,
                              const bool* may_remain) {
  bool keeps_routes = problem->options->dma_order == TES_DMA_ORDER_ROUTE;
  problem->model = tes_model_lower(problem->arena, trace,
                                   keeps_routes ? TES_ORDER_REMOTE : TES_ORDER_NONE, may_remain);
  return problem->model->refusal;
}

const char* tes_problem_analyze(tes_problem_t* problem) {
  tes_arena_t* arena = problem->arena;
  const tes_model_t* model = problem->model;
  int64_t max_steps = problem->options->max_steps;
  tes_id_t buffer = tes_cells_cut(arena, model->trace, tes_conflicts_suspects(arena, model),
                                  max_steps, &problem->cells);
  if (buffer) {
    return tes_format(arena, "the accesses to %s cut it into too many pieces; raise --max-steps",
                      model->trace->buffers.items[buffer].name);
  }
  problem->reference = tes_run_longest(arena, model, TES_NO_POINT);
  if (!tes_conflicts_find(arena, model, &problem->cells, &problem->reference, problem->equality,
                          max_steps, &problem->conflicts)) {
    return "the accesses overlap one another too often; raise --max-steps";
  }
  return NULL;
}

// What has ended before an action has ended before the later ones of its thread, to which the path
// is longer. `shown_before` has, by action, one more than the last such action; or 0.
static bool is_shown(const tes_model_t* model, tes_forced_t* forced, uint32_t* shown_before,
                     const tes_ordering_t* ordering) {
  const tes_action_t* actions = model->actions.items;
  uint32_t action = tes_point_action(ordering->earlier);
  uint32_t known = shown_before[action];
  if (known && known - 1 <= ordering->later &&
      actions[known - 1].thread == actions[ordering->later].thread) {
    return true;
  }
  if (!tes_forced_orders(forced, ordering->earlier, ordering->later)) return false;
  if (ordering->earlier == tes_end_point(action)) shown_before[action] = ordering->later + 1;
  return true;
}

tes_ordering_list_t tes_problem_spare(const tes_problem_t* problem, tes_effort_t* out_effort) {
  const tes_orderings_t* lists[] = {&problem->conflicts.orderings, &problem->model->orderings};
  int64_t total = (int64_t)(lists[0]->count + lists[1]->count);
  tes_arena_t* scratch = tes_arena_create_beside(problem->arena);
  tes_forced_t* forced = problem->options->sweeps_all || total == 0
                             ? NULL
                             : tes_forced_find(scratch, problem->model, &problem->reference);
  uint32_t* shown_before = TES_NEW_ARRAY(scratch, uint32_t, problem->model->actions.count + 1);
  tes_ordering_list_t left = {0};
  for (size_t k = 0; k < TES_COUNT(lists); k++) {
    for (size_t i = 0; i < lists[k]->count; i++) {
      const tes_ordering_t* ordering = &lists[k]->items[i];
      if (forced && is_shown(problem->model, forced, shown_before, ordering)) continue;
      TES_PUSH_LARGE(problem->arena, &left, ordering);
    }
  }
  tes_arena_destroy(scratch);
  *out_effort = (tes_effort_t){.forced = total - (int64_t)left.count, .swept = (int64_t)left.count};
  return left;
}
