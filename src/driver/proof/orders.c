#include "src/driver/proof/orders.h"

#include <string.h>

enum { MAX_LAUNCHES_NAMED = 12 };

// An order is given by a phase for each step. Steps run phase by phase, and within one in the order
// of the text. No step's phase is below that of an ancestor.
enum { BEFORE, FIRST, SECOND, AFTER, PHASES };

typedef struct {
  size_t first;
  size_t second;
} pair_t;

typedef struct {
  tes_ir_t* ir;
  tes_orders_t* orders;
  tes_steps_t* place;
  tes_dataflow_t dataflow;
  TES_VEC(pair_t) free_pairs;  // that interact, and that dataflow does not order
  bool* is_free;               // by step: it is in one of those
  uint8_t* phases;             // by step
  int64_t* kinds;              // by step: alike for launches that can stand in for each other
  tes_map_t kinds_by_code;
  tes_map_t meetings;  // the sequences of kinds that have been tried
  tes_map_t outcomes;  // the choices of free pairs to swap that have been tried
} finder_t;

static bool precedes(const finder_t* finder, size_t earlier, size_t later) {
  return tes_dataflow_precedes(&finder->dataflow, earlier, later);
}

// Whether `step` is `end`, or must precede it.
static bool is_up_to(const finder_t* finder, size_t step, size_t end) {
  return step == end || precedes(finder, step, end);
}

static bool is_new(tes_arena_t* arena, tes_map_t* seen, const void* key, size_t size) {
  return tes_map_insert(arena, seen, key, size)->integer++ == 0;
}

static void find_free_pairs(finder_t* finder) {
  for (size_t second = 0; second < finder->place->count; second++) {
    for (size_t first = 0; first < second; first++) {
      if (precedes(finder, first, second)) continue;
      if (!tes_dataflow_interact(&finder->dataflow, first, second)) continue;
      TES_PUSH(finder->ir->arena, &finder->free_pairs, (pair_t){first, second});
      finder->is_free[first] = finder->is_free[second] = true;
    }
  }
}

static const char* describe(tes_arena_t* arena, const tes_steps_t* steps) {
  tes_text_t text = {.arena = arena};
  tes_text_puts(&text, "found in another order that dataflow allows, and that XLA may choose");
  int named = 0;
  for (size_t i = 0; i < steps->count && named <= MAX_LAUNCHES_NAMED; i++) {
    const tes_kernel_t* kernel = steps->items[i].kernel;
    if (!kernel) continue;
    tes_text_printf(&text, "%s%s", named ? ", " : ": ",
                    named < MAX_LAUNCHES_NAMED ? kernel->name : "...");
    named++;
  }
  return tes_format(arena, "%s. Hand a result on, or use lax.optimization_barrier", text.data);
}

// Adds the order that the phases give, unless its free pairs come as in an earlier one.
static void add_order(finder_t* finder) {
  tes_arena_t* arena = finder->ir->arena;
  if (finder->orders->list.count > finder->orders->most) return;
  bool* is_swapped = TES_NEW_ARRAY(arena, bool, finder->free_pairs.count);
  bool swaps_any = false;
  for (size_t i = 0; i < finder->free_pairs.count; i++) {
    pair_t pair = finder->free_pairs.items[i];
    swaps_any |= is_swapped[i] = finder->phases[pair.first] > finder->phases[pair.second];
  }
  if (!swaps_any || !is_new(arena, &finder->outcomes, is_swapped, finder->free_pairs.count)) return;
  tes_order_t order = {.place = finder->place};
  for (int phase = BEFORE; phase < PHASES; phase++) {
    for (size_t i = 0; i < finder->place->count; i++) {
      if (finder->phases[i] == phase) TES_PUSH(arena, &order.steps, finder->place->items[i]);
    }
  }
  order.text = describe(arena, &order.steps);
  TES_PUSH(arena, &finder->orders->list, order);
}

// First only what must precede `step` comes before it; then only what must follow comes after.
static void add_earliest_and_latest(finder_t* finder, size_t step) {
  for (size_t i = 0; i < finder->place->count; i++) {
    finder->phases[i] = is_up_to(finder, i, step) ? BEFORE : AFTER;
  }
  add_order(finder);
  for (size_t i = 0; i < finder->place->count; i++) {
    finder->phases[i] = is_up_to(finder, step, i) ? AFTER : BEFORE;
  }
  add_order(finder);
}

// Launches of one kernel that share only barrier semaphores meet their neighbours in the same way.
static int64_t kind_of(finder_t* finder, size_t step) {
  const tes_kernel_t* kernel = finder->place->items[step].kernel;
  int64_t* kind = &finder->kinds[step];
  if (*kind) return *kind;
  *kind = (int64_t)step + 1;
  if (!kernel || finder->dataflow.nodes[step].has_own_semaphore) return *kind;
  const char* code = "";
  for (const tes_kernel_t* part = kernel; part; part = part->next_part) {
    code = tes_format(finder->ir->arena, "%s %d %d %d %d %d %s", code, part->collective_id,
                      (int)part->core_kind, part->cores, part->subcores,
                      tes_kernel_has_device_barrier(part),
                      tes_ir_print(finder->ir, part->function, 0));
  }
  tes_map_value_t* first =
      tes_map_insert(finder->ir->arena, &finder->kinds_by_code, code, strlen(code));
  if (!first->integer) first->integer = *kind;
  return *kind = first->integer;
}

// Adds the order if it is the first to run these kinds in a row: `earlier`, the steps that
// communicate and are `between`, and `later`. Another that shares a semaphore with the two would
// stand closer to each, and has its own turn.
static void add_meeting(finder_t* finder, size_t earlier, size_t later, const bool* is_between,
                        bool wraps) {
  tes_arena_t* arena = tes_arena_create();
  TES_VEC(int64_t) key = {0};
  TES_PUSH(arena, &key, wraps);
  TES_PUSH(arena, &key, kind_of(finder, earlier));
  bool is_closest = true;
  for (size_t i = 0; i < finder->place->count && is_closest; i++) {
    if (!is_between[i] || i == earlier || i == later) continue;
    is_closest = !tes_dataflow_share_semaphore(&finder->dataflow, earlier, i) ||
                 !tes_dataflow_share_semaphore(&finder->dataflow, later, i);
    if (finder->dataflow.nodes[i].communicates) TES_PUSH(arena, &key, kind_of(finder, i));
  }
  TES_PUSH(arena, &key, kind_of(finder, later));
  if (is_closest &&
      is_new(finder->ir->arena, &finder->meetings, key.items, key.count * sizeof *key.items)) {
    add_order(finder);
  }
  tes_arena_destroy(arena);
}

// Runs `second` as soon after `first` as dataflow allows and, if the list repeats, as late.
// `is_between` is room for a flag for each step.
static void add_pair(finder_t* finder, size_t first, size_t second, bool repeats,
                     bool* is_between) {
  for (size_t i = 0; i < finder->place->count; i++) {
    bool is_later = is_up_to(finder, first, i) || is_up_to(finder, second, i);
    is_between[i] = is_up_to(finder, first, i) && (i == first || precedes(finder, i, second));
    finder->phases[i] = !is_later ? BEFORE : is_between[i] ? FIRST : i == second ? SECOND : AFTER;
  }
  add_meeting(finder, first, second, is_between, false);
  if (!repeats) return;
  for (size_t i = 0; i < finder->place->count; i++) {
    finder->phases[i] = is_up_to(finder, i, first)    ? BEFORE
                        : is_up_to(finder, second, i) ? AFTER
                                                      : FIRST;
    is_between[i] = finder->phases[i] != FIRST;
  }
  add_meeting(finder, second, first, is_between, true);
}

static void add_extremes(finder_t* finder, bool repeats) {
  size_t count = finder->place->count;
  bool* is_between = TES_NEW_ARRAY(finder->ir->arena, bool, count);
  for (size_t first = 0; first < count; first++) {
    if (finder->is_free[first] && finder->dataflow.nodes[first].has_own_semaphore) {
      add_earliest_and_latest(finder, first);
    }
    for (size_t second = 0; second < count; second++) {
      if (is_up_to(finder, second, first) || !(finder->is_free[first] || finder->is_free[second]) ||
          !tes_dataflow_share_semaphore(&finder->dataflow, first, second)) {
        continue;
      }
      add_pair(finder, first, second, repeats, is_between);
    }
  }
}

static void search(tes_ir_t* ir, const tes_ties_t* ties, tes_steps_t* steps, bool repeats,
                   tes_orders_t* orders) {
  finder_t finder = {ir, orders, .place = steps};
  if (!tes_dataflow_create(ties, steps, &finder.dataflow)) return;
  finder.is_free = TES_NEW_ARRAY(ir->arena, bool, steps->count);
  finder.phases = TES_NEW_ARRAY(ir->arena, uint8_t, steps->count);
  finder.kinds = TES_NEW_ARRAY(ir->arena, int64_t, steps->count);
  find_free_pairs(&finder);
  if (finder.free_pairs.count && !orders->has_freedom) {
    orders->has_freedom = true;
    orders->loc = steps->items[finder.free_pairs.items[0].second].loc;
  }
  add_extremes(&finder, repeats);
  for (size_t i = 0; i < steps->count; i++) {
    const tes_step_t* step = &steps->items[i];
    for (size_t k = 0; k < step->blocks.count; k++) {
      search(ir, ties, &step->blocks.items[k].steps, repeats || step->kind == TES_STEP_LOOP,
             orders);
    }
  }
}

tes_orders_t tes_orders_find(tes_ir_t* ir, const tes_ties_t* ties, tes_program_t* program,
                             bool repeats, size_t most) {
  tes_orders_t orders = {.most = most};
  search(ir, ties, &program->steps, repeats, &orders);
  return orders;
}
