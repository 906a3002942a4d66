// Splits a model into parts that share nothing, and numbers its threads, counters and points so
// that each part's are consecutive. Regions do not go in: the orderings say all that matters about
// them.

#include "src/verify/engines/tables.h"

#include <string.h>

#include "src/verify/model/buckets.h"

// These mirror the types of sweep.pml.
typedef struct {
  int32_t counter, need, amount, send, send_amount, read_point, end_point, first_check;
} action_t;
typedef struct {
  int32_t point, topic;
} check_t;
typedef struct {
  int32_t first_action, end_action, next_action, next_in_list;
} thread_t;
typedef struct {
  int32_t must_drain, level, first_sleeper, least_need;
} counter_t;
typedef struct {
  int32_t reached_in, is_covered;
} point_t;
typedef struct {
  int32_t first_thread, first_counter, first_point;
} part_t;

enum { KILOSTEPS_AFTER_FINDING = 100000 };

typedef struct {
  tes_arena_t* arena;
  const tes_problem_t* problem;
  const tes_model_t* model;
  tes_ordering_list_t orderings;
  tes_buckets_t orderings_of_action;

  uint32_t part_count;
  uint32_t* part_of;  // by thread, and then by counter
  tes_buckets_t threads;
  tes_buckets_t counters;
  tes_buckets_t points;
  int32_t* counter_ids;
  int32_t* point_ids;
  tes_map_t topics;

  tes_tables_t tables;
} builder_t;

static void sort_orderings(builder_t* builder) {
  size_t count = builder->orderings.count;
  uint32_t* later = TES_NEW_ARRAY(builder->arena, uint32_t, count + 1);
  for (size_t i = 0; i < count; i++) later[i] = builder->orderings.items[i]->later;
  builder->orderings_of_action =
      tes_buckets_sort(builder->arena, later, sizeof *later, count, builder->model->actions.count);
}

static uint32_t find_root(uint32_t* parent, uint32_t node) {
  while (parent[node] != node) node = parent[node] = parent[parent[node]];
  return node;
}

// The smaller root wins, so a root comes before its members.
static void unite(uint32_t* parent, uint32_t a, uint32_t b) {
  a = find_root(parent, a);
  b = find_root(parent, b);
  parent[TES_MAX(a, b)] = TES_MIN(a, b);
}

// A union-find over the threads and then the counters. An action joins its thread to its counters,
// and an ordering joins two threads. A counter that nothing uses is in no part.
static void find_parts(builder_t* builder) {
  const tes_model_t* model = builder->model;
  const tes_action_t* actions = model->actions.items;
  uint32_t thread_count = (uint32_t)model->threads.count;
  uint32_t node_count = thread_count + (uint32_t)model->counters.count;
  uint32_t* parent = TES_NEW_ARRAY(builder->arena, uint32_t, node_count);
  for (uint32_t node = 0; node < node_count; node++) parent[node] = node;
  for (size_t i = 0; i < model->actions.count; i++) {
    if (actions[i].counter) unite(parent, actions[i].thread, thread_count + actions[i].counter);
    if (actions[i].send) unite(parent, actions[i].thread, thread_count + actions[i].send);
  }
  for (size_t i = 0; i < builder->orderings.count; i++) {
    const tes_ordering_t* ordering = builder->orderings.items[i];
    unite(parent, actions[tes_point_action(ordering->earlier)].thread,
          actions[ordering->later].thread);
  }
  builder->part_of = TES_NEW_ARRAY(builder->arena, uint32_t, node_count);
  for (uint32_t node = 0; node < node_count; node++) {
    uint32_t root = find_root(parent, node);
    if (root != node) {
      builder->part_of[node] = builder->part_of[root];
    } else {
      builder->part_of[node] = node < thread_count ? builder->part_count++ : UINT32_MAX;
    }
  }
}

static tes_buckets_t sort_by_part(const builder_t* builder, const uint32_t* parts, size_t count) {
  return tes_buckets_sort(builder->arena, parts, sizeof *parts, count, builder->part_count);
}

// Points are numbered in the order of the reference run, which lets one sweep cover many.
static void number_points(builder_t* builder) {
  const tes_model_t* model = builder->model;
  const tes_run_t* run = &builder->problem->reference;
  int32_t* ids = TES_NEW_ARRAY(builder->arena, int32_t, 2 * model->actions.count + 1);
  for (size_t i = 0; i < builder->orderings.count; i++) {
    ids[builder->orderings.items[i]->earlier] = 1;
  }
  TES_VEC(tes_point_t) points = {0};
  for (uint32_t i = 0; i < run->count; i++) {
    for (tes_point_t point = 2 * run->order[i]; point <= tes_end_point(run->order[i]); point++) {
      if (ids[point]) TES_PUSH_LARGE(builder->arena, &points, point);
    }
  }
  for (tes_point_t point = 0; point < 2 * model->actions.count; point++) {
    if (!ids[point] || run->rank[tes_point_action(point)]) continue;
    TES_PUSH_LARGE(builder->arena, &points, point);
  }
  uint32_t* parts = TES_NEW_ARRAY(builder->arena, uint32_t, points.count + 1);
  for (size_t i = 0; i < points.count; i++) {
    parts[i] = builder->part_of[model->actions.items[tes_point_action(points.items[i])].thread];
  }
  builder->points = sort_by_part(builder, parts, points.count);
  for (size_t i = 0; i < points.count; i++) {
    ids[points.items[builder->points.items[i]]] = (int32_t)i + 1;
  }
  builder->point_ids = ids;
  builder->tables.point_count = (uint32_t)points.count;
}

static void number_threads_and_counters(builder_t* builder) {
  const tes_model_t* model = builder->model;
  builder->threads = sort_by_part(builder, builder->part_of, model->threads.count);
  builder->counters =
      sort_by_part(builder, builder->part_of + model->threads.count, model->counters.count);
  builder->counter_ids = TES_NEW_ARRAY(builder->arena, int32_t, model->counters.count);
  for (uint32_t i = 0; i < builder->counters.starts[builder->part_count]; i++) {
    builder->counter_ids[builder->counters.items[i]] = (int32_t)i + 1;
  }
}

// Orderings between the same two places are one topic, and are reported once.
static int32_t topic_of(builder_t* builder, const tes_ordering_t* ordering) {
  uint32_t key[] = {ordering->reason, tes_action_event(builder->model, ordering->later)->site,
                    tes_action_event(builder->model, tes_point_action(ordering->earlier))->site};
  tes_map_value_t* topic = tes_map_insert(builder->arena, &builder->topics, key, sizeof key);
  if (!topic->integer) topic->integer = (int64_t)builder->topics.count;
  return (int32_t)topic->integer - 1;
}

static action_t encode_action(const builder_t* builder, uint32_t index) {
  const tes_action_t* action = &builder->model->actions.items[index];
  action_t encoded = {.counter = builder->counter_ids[action->counter],
                      .need = tes_action_blocks(action) ? action->amount : 0,
                      .amount = action->amount,
                      .send = builder->counter_ids[action->send],
                      .send_amount = action->send_amount,
                      .read_point = builder->point_ids[tes_end_point(index) - 1],
                      .end_point = builder->point_ids[tes_end_point(index)],
                      .first_check = (int32_t)builder->tables.check_count};
  if (action->kind == TES_ACTION_ASYNC) encoded.need = -1;
  if (action->kind == TES_ACTION_WAIT) encoded.amount = -action->amount;
  if (action->kind == TES_ACTION_AWAIT) encoded.amount = 0;
  return encoded;
}

static void encode_checks(builder_t* builder, uint32_t action, check_t* checks) {
  const tes_buckets_t* of_action = &builder->orderings_of_action;
  for (uint32_t i = of_action->starts[action]; i < of_action->starts[action + 1]; i++) {
    const tes_ordering_t* ordering = builder->orderings.items[of_action->items[i]];
    builder->tables.orderings[builder->tables.check_count] = ordering;
    checks[builder->tables.check_count++] =
        (check_t){builder->point_ids[ordering->earlier], topic_of(builder, ordering)};
  }
}

// An access that is in no ordering is left out.
static bool is_kept(const builder_t* builder, uint32_t index) {
  const uint32_t* checks = &builder->orderings_of_action.starts[index];
  return builder->model->actions.items[index].counter || checks[0] < checks[1] ||
         builder->point_ids[tes_end_point(index)];
}

static void encode_threads(builder_t* builder, action_t* actions, check_t* checks,
                           thread_t* threads) {
  int32_t count = 0;
  for (size_t t = 0; t < builder->model->threads.count; t++) {
    const tes_thread_t* thread = &builder->model->threads.items[builder->threads.items[t]];
    threads[t + 1].first_action = count;
    for (uint32_t index = thread->first_action; index < thread->end_action; index++) {
      if (!is_kept(builder, index)) continue;
      actions[count++] = encode_action(builder, index);
      encode_checks(builder, index, checks);
    }
    threads[t + 1].end_action = count;
  }
  actions[count].first_check = (int32_t)builder->tables.check_count;
}

enum { SETTINGS, ACTIONS, CHECKS, THREADS, COUNTERS, POINTS, PARTS, TOPICS, UNCOVERED, OPEN };
enum { SECTION_COUNT = OPEN + 1 };

static void lay_out_sections(builder_t* builder, void** out_sections) {
  size_t points = builder->tables.point_count + 1;
  size_t actions = 1;
  for (uint32_t i = 0; i < builder->model->actions.count; i++) actions += is_kept(builder, i);
  uint64_t sizes[SECTION_COUNT] = {
      [SETTINGS] = 3 * sizeof(int32_t),
      [ACTIONS] = actions * sizeof(action_t),
      [CHECKS] = builder->orderings.count * sizeof(check_t),
      [THREADS] = (builder->model->threads.count + 1) * sizeof(thread_t),
      [COUNTERS] = (builder->model->counters.count + 1) * sizeof(counter_t),
      [POINTS] = points * sizeof(point_t),
      [PARTS] = (builder->part_count + 1) * sizeof(part_t),
      [TOPICS] = builder->orderings.count * sizeof(int32_t),
      [UNCOVERED] = points * sizeof(int32_t),
      [OPEN] = points * sizeof(int32_t),
  };
  for (int s = 0; s < SECTION_COUNT; s++) builder->tables.size += sizeof sizes[s] + sizes[s];
  char* at = builder->tables.file = tes_arena_alloc(builder->arena, builder->tables.size);
  for (int s = 0; s < SECTION_COUNT; s++) {
    memcpy(at, &sizes[s], sizeof sizes[s]);
    out_sections[s] = at + sizeof sizes[s];
    at += sizeof sizes[s] + sizes[s];
  }
}

static void fill_sections(builder_t* builder, void** sections) {
  int32_t* settings = sections[SETTINGS];
  settings[0] = (int32_t)builder->part_count;
  settings[1] = (int32_t)TES_MIN(builder->problem->options->max_steps / 1000, INT32_MAX / 2);
  settings[2] = KILOSTEPS_AFTER_FINDING;
  encode_threads(builder, sections[ACTIONS], sections[CHECKS], sections[THREADS]);
  counter_t* counters = sections[COUNTERS];
  for (size_t i = 0; i < builder->model->counters.count; i++) {
    counters[builder->counter_ids[i]].must_drain = builder->model->counters.items[i].must_drain;
  }
  ((point_t*)sections[POINTS])[0].is_covered = true;  // stands for every point that needs no cover
  part_t* parts = sections[PARTS];
  for (uint32_t p = 0; p <= builder->part_count; p++) {
    parts[p] =
        (part_t){(int32_t)builder->threads.starts[p] + 1, (int32_t)builder->counters.starts[p] + 1,
                 (int32_t)builder->points.starts[p] + 1};
  }
}

tes_tables_t tes_tables_build(tes_arena_t* arena, const tes_problem_t* problem,
                              tes_ordering_list_t orderings) {
  builder_t builder = {arena, problem, problem->model, .orderings = orderings};
  sort_orderings(&builder);
  builder.tables.orderings =
      TES_NEW_ARRAY(problem->arena, const tes_ordering_t*, orderings.count + 1);
  find_parts(&builder);
  number_threads_and_counters(&builder);
  number_points(&builder);
  void* sections[SECTION_COUNT];
  lay_out_sections(&builder, sections);
  fill_sections(&builder, sections);
  return builder.tables;
}
