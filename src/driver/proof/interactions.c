#include "src/driver/proof/interactions.h"

struct tes_ties_t {
  tes_arena_t* arena;
  const tes_analysis_t* analysis;
  int* links;          // by value: another that may be the same memory, or itself
  bool* is_steady;     // by memory: an input that nothing overwrites, and that is never freed
  tes_map_t barriers;  // by collective id: its number
  tes_map_t takers;    // by semaphore: how many launches take it; 2 if one does so repeatedly
  tes_map_t riders;    // the pairs of a memory and a semaphore whose DMAs may use that
};

// `links` is a union-find forest, and a memory is the value at a root.
static int memory_of(const tes_ties_t* ties, int value) {
  while (ties->links[value] != value) value = ties->links[value] = ties->links[ties->links[value]];
  return value;
}

static void link_all(const tes_ties_t* ties, tes_value_ids_t values, const int* others) {
  for (size_t i = 0; i < values.count; i++) {
    ties->links[memory_of(ties, values.items[i])] = memory_of(ties, others[i]);
  }
}

// Branches and loops hand memory on without copying.
static void link_through(const tes_ties_t* ties, const tes_step_t* step) {
  if (step->kind == TES_STEP_LOOP) {
    link_all(ties, step->carried, step->operands.items);
    link_all(ties, step->carried, step->results.items);
    link_all(ties, step->carried, step->blocks.items[TES_LOOP_BODY].yields.items);
  }
  for (size_t i = 0; step->kind == TES_STEP_BRANCH && i < step->blocks.count; i++) {
    link_all(ties, step->results, step->blocks.items[i].yields.items);
  }
}

static bool contains(tes_value_ids_t list, int wanted) {
  for (size_t i = 0; i < list.count; i++) {
    if (list.items[i] == wanted) return true;
  }
  return false;
}

static void add_once(tes_arena_t* arena, tes_value_ids_t* list, int id) {
  if (!contains(*list, id)) TES_PUSH(arena, list, id);
}

// Those that can outlive the launch: its semaphore arguments, and its barrier semaphore.
static tes_value_ids_t semaphores_of(const tes_ties_t* ties, const tes_step_t* launch) {
  const tes_kernel_t* kernel = launch->kernel;
  tes_value_ids_t semaphores = {0};
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
    if (kernel->arguments[i].space != TES_SPACE_SEMAPHORE) continue;
    add_once(ties->arena, &semaphores, memory_of(ties, tes_step_value(launch, (size_t)i)));
  }
  const tes_map_value_t* barrier =
      tes_map_find(&ties->barriers, &kernel->collective_id, sizeof(int));
  if (barrier) TES_PUSH(ties->arena, &semaphores, (int)barrier->integer);
  return semaphores;
}

static bool is_barrier(const tes_ties_t* ties, int semaphore) {
  return (size_t)semaphore >= ties->analysis->unit->program.values.count;
}

static bool is_shared(const tes_ties_t* ties, int semaphore) {
  return tes_map_find(&ties->takers, &semaphore, sizeof semaphore)->integer > 1;
}

static void add_launch(tes_ties_t* ties, const tes_step_t* launch, bool repeats) {
  const tes_kernel_t* kernel = launch->kernel;
  if (kernel->collective_id >= 0) {
    size_t next = ties->analysis->unit->program.values.count + ties->barriers.count + 1;
    tes_map_value_t* number =
        tes_map_insert(ties->arena, &ties->barriers, &kernel->collective_id, sizeof(int));
    if (!number->integer) number->integer = (int64_t)next;
  }
  tes_value_ids_t semaphores = semaphores_of(ties, launch);
  for (size_t s = 0; s < semaphores.count; s++) {
    int semaphore = semaphores.items[s];
    tes_map_insert(ties->arena, &ties->takers, &semaphore, sizeof semaphore)->integer +=
        1 + repeats;
    for (int i = 0; i < tes_kernel_buffer_count(kernel) && !is_barrier(ties, semaphore); i++) {
      if (!tes_argument_is_in_flight(&kernel->arguments[i])) continue;
      int pair[] = {memory_of(ties, tes_step_value(launch, (size_t)i)), semaphore};
      tes_map_insert(ties->arena, &ties->riders, pair, sizeof pair);
    }
  }
}

static void add_launches(tes_ties_t* ties, const tes_steps_t* steps, bool repeats) {
  for (size_t i = 0; i < steps->count; i++) {
    const tes_step_t* step = &steps->items[i];
    if (step->kernel) add_launch(ties, step, repeats);
    for (size_t k = 0; k < step->blocks.count; k++) {
      add_launches(ties, &step->blocks.items[k].steps, repeats || step->kind == TES_STEP_LOOP);
    }
  }
}

static void find_steady(tes_ties_t* ties) {
  const tes_program_t* program = &ties->analysis->unit->program;
  ties->is_steady = TES_NEW_ARRAY(ties->arena, bool, program->values.count);
  for (size_t i = 0; i < program->inputs.count; i++) {
    ties->is_steady[memory_of(ties, program->inputs.items[i].value)] = true;
  }
  for (size_t i = 0; i < ties->analysis->steps.count; i++) {
    const tes_step_t* step = ties->analysis->steps.items[i];
    for (size_t k = 0; k < step->results.count && step->kind != TES_STEP_VIEW; k++) {
      ties->is_steady[memory_of(ties, step->results.items[k])] = false;
    }
    for (int k = 0; step->kernel && k < step->kernel->input_count; k++) {
      if (!step->kernel->arguments[k].is_written_in_flight) continue;
      ties->is_steady[memory_of(ties, step->operands.items[k])] = false;
    }
  }
}

tes_ties_t* tes_ties_find(tes_arena_t* arena, const tes_analysis_t* analysis, bool repeats) {
  const tes_program_t* program = &analysis->unit->program;
  tes_ties_t* ties = TES_NEW(arena, tes_ties_t);
  *ties = (tes_ties_t){arena, analysis, .links = TES_NEW_ARRAY(arena, int, program->values.count)};
  for (size_t i = 0; i < program->values.count; i++) ties->links[i] = analysis->memory[i];
  for (size_t i = 0; i < analysis->steps.count; i++) link_through(ties, analysis->steps.items[i]);
  find_steady(ties);
  add_launches(ties, &program->steps, repeats);
  return ties;
}

// An operand and the result that aliases it are one buffer. SMEM takes no color, and is never
// moved.
static bool is_pinned(const tes_kernel_t* kernel, int index) {
  const tes_argument_t* argument = &kernel->arguments[index];
  bool is_pinned = argument->is_pinned || argument->space == TES_SPACE_SMEM;
  for (int i = kernel->input_count; i < tes_kernel_buffer_count(kernel); i++) {
    is_pinned |= kernel->arguments[i].alias == index && kernel->arguments[i].is_pinned;
  }
  return is_pinned || (argument->alias >= 0 && kernel->arguments[argument->alias].is_pinned);
}

bool tes_ties_may_move(const tes_ties_t* ties, const tes_step_t* launch, int argument) {
  if (is_pinned(launch->kernel, argument)) return false;
  tes_value_ids_t semaphores = semaphores_of(ties, launch);
  for (size_t i = 0; i < semaphores.count; i++) {
    int pair[] = {memory_of(ties, tes_step_value(launch, (size_t)argument)), semaphores.items[i]};
    if (is_shared(ties, pair[1]) && tes_map_find(&ties->riders, pair, sizeof pair)) return true;
  }
  return false;
}

// --- One list of steps ---------------------------------------------------------------------------

static void describe(const tes_ties_t* ties, const tes_step_t* step, tes_dataflow_node_t* node) {
  for (size_t i = 0; i < step->operands.count + step->results.count; i++) {
    TES_PUSH(ties->arena, &node->memories, memory_of(ties, tes_step_value(step, i)));
  }
  tes_value_ids_t semaphores = step->kernel ? semaphores_of(ties, step) : (tes_value_ids_t){0};
  for (size_t i = 0; i < semaphores.count; i++) {
    if (!is_shared(ties, semaphores.items[i])) continue;
    add_once(ties->arena, &node->semaphores, semaphores.items[i]);
    node->has_own_semaphore |= !is_barrier(ties, semaphores.items[i]);
  }
  node->communicates |=
      step->kernel && (tes_analysis_doings(ties->analysis, step, 1) & TES_DOES_COMMUNICATE);
  for (size_t k = 0; k < step->blocks.count; k++) {
    const tes_steps_t* inner = &step->blocks.items[k].steps;
    for (size_t i = 0; i < inner->count; i++) describe(ties, &inner->items[i], node);
  }
}

// Makes `earlier`, and all its ancestors, ancestors of `later`.
static void follow(const tes_dataflow_t* dataflow, size_t earlier, size_t later) {
  uint64_t* ancestors = dataflow->nodes[later].ancestors;
  for (size_t i = 0; i <= earlier / 64; i++) ancestors[i] |= dataflow->nodes[earlier].ancestors[i];
  ancestors[earlier / 64] |= UINT64_C(1) << (earlier % 64);
}

// A launch also follows the earlier readers of what it overwrites; else XLA would give it a copy.
static void find_ancestors(const tes_dataflow_t* dataflow) {
  tes_arena_t* arena = dataflow->ties->arena;
  const tes_analysis_t* analysis = dataflow->ties->analysis;
  size_t values = analysis->unit->program.values.count;
  size_t* makers = TES_NEW_ARRAY(arena, size_t, values);  // one more than the step
  tes_value_ids_t* readers = TES_NEW_ARRAY(arena, tes_value_ids_t, values);
  for (size_t i = 0; i < dataflow->steps->count; i++) {
    const tes_step_t* step = &dataflow->steps->items[i];
    dataflow->nodes[i].ancestors = TES_NEW_ARRAY(arena, uint64_t, dataflow->steps->count / 64 + 1);
    for (size_t k = 0; k < step->results.count; k++) {
      int result = step->results.items[k];
      makers[result] = i + 1;
      tes_value_ids_t* earlier = &readers[analysis->memory[result]];
      while (step->kernel && earlier->count) {
        follow(dataflow, (size_t)earlier->items[--earlier->count], i);
      }
    }
    for (size_t k = 0; k < step->operands.count; k++) {
      int operand = step->operands.items[k];
      if (makers[operand]) follow(dataflow, makers[operand] - 1, i);
      TES_PUSH(arena, &readers[analysis->memory[operand]], (int)i);
    }
  }
}

bool tes_dataflow_create(const tes_ties_t* ties, const tes_steps_t* steps,
                         tes_dataflow_t* out_dataflow) {
  *out_dataflow =
      (tes_dataflow_t){ties, steps, TES_NEW_ARRAY(ties->arena, tes_dataflow_node_t, steps->count)};
  bool has_semaphores = false;
  for (size_t i = 0; i < steps->count; i++) {
    describe(ties, &steps->items[i], &out_dataflow->nodes[i]);
    has_semaphores |= out_dataflow->nodes[i].semaphores.count > 0;
  }
  if (has_semaphores) find_ancestors(out_dataflow);
  return has_semaphores;
}

bool tes_dataflow_share_semaphore(const tes_dataflow_t* dataflow, size_t first, size_t second) {
  tes_value_ids_t semaphores = dataflow->nodes[first].semaphores;
  for (size_t i = 0; i < semaphores.count; i++) {
    if (contains(dataflow->nodes[second].semaphores, semaphores.items[i])) return true;
  }
  return false;
}

// Whether `other` touches a semaphore that `taker` shares, or memory that a DMA on it may be using.
// Also, any launch that communicates may be what keeps the devices in step between two others.
static bool affects(const tes_ties_t* ties, const tes_dataflow_node_t* taker,
                    const tes_dataflow_node_t* other) {
  for (size_t s = 0; s < taker->semaphores.count; s++) {
    if (taker->communicates && other->communicates) return true;
    for (size_t m = 0; m < other->memories.count; m++) {
      int pair[] = {other->memories.items[m], taker->semaphores.items[s]};
      bool rides = !ties->is_steady[pair[0]] && tes_map_find(&ties->riders, pair, sizeof pair);
      if (rides || pair[0] == pair[1]) return true;
    }
  }
  return false;
}

bool tes_dataflow_interact(const tes_dataflow_t* dataflow, size_t first, size_t second) {
  const tes_dataflow_node_t* nodes = dataflow->nodes;
  return affects(dataflow->ties, &nodes[first], &nodes[second]) ||
         affects(dataflow->ties, &nodes[second], &nodes[first]);
}
