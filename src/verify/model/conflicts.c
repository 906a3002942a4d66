// Walks a run, and keeps for each cell its last writer and the readers since.

#include "src/verify/model/conflicts.h"

#include <string.h>

static const int64_t max_touches = INT64_C(1) << 30;
enum { MAX_ORDERINGS = 32 << 20, BYTES_PER_ORDERING = 128 };

// Points are stored as one more than themselves, so that 0 is none.
typedef struct {
  uint32_t writer;
  uint32_t readers;     // since that write: a list in `links`
  uint32_t last_write;  // its rank in the run; reads after it need not be remembered
  bool is_written;
} cell_t;

typedef struct {
  tes_point_t point;
  uint32_t next;
} link_t;

// With an equality, a cell has this in place of its `writer`. Both are lists in `links`.
typedef struct {
  uint32_t writers;
  uint32_t before;  // what each of them must follow
} group_t;

typedef struct {
  tes_arena_t* arena;
  tes_arena_t* scratch;
  const tes_model_t* model;
  const tes_cells_t* cells;
  const tes_run_t* run;
  tes_conflicts_t* found;
  cell_t* states;
  const tes_equality_t* equality;
  group_t* groups;  // by cell; NULL without an equality
  int64_t touches;
  TES_VEC(link_t) links;
  uint32_t free_link;
  uint32_t* ordered_for;  // by point: one more than the last thread that was ordered after it
  uint32_t* last_wait;    // by counter
} tracker_t;

bool* tes_conflicts_suspects(tes_arena_t* arena, const tes_model_t* model) {
  typedef struct {
    uint32_t thread;  // one more than the first to use it
    bool is_shared, is_read, is_written, is_discarded;
  } use_t;
  const tes_trace_t* trace = model->trace;
  use_t* uses = TES_NEW_ARRAY(arena, use_t, trace->buffers.count);
  for (size_t i = 0; i < model->actions.count; i++) {
    const tes_action_t* action = &model->actions.items[i];
    use_t* both[] = {&uses[tes_region_buffer(trace, action->read)],
                     &uses[tes_region_buffer(trace, action->write)]};
    both[0]->is_read = both[1]->is_written = true;
    both[1]->is_discarded |= action->discards;
    for (int side = 0; side < 2; side++) {
      if (!both[side]->thread) both[side]->thread = action->thread + 1;
      both[side]->is_shared |=
          action->kind == TES_ACTION_ASYNC || both[side]->thread != action->thread + 1;
    }
  }
  bool* is_suspect = TES_NEW_ARRAY(arena, bool, trace->buffers.count);
  for (size_t b = 1; b < trace->buffers.count; b++) {
    bool may_be_unwritten = !trace->buffers.items[b].starts_written || uses[b].is_discarded;
    is_suspect[b] =
        (uses[b].is_shared && uses[b].is_written) || (uses[b].is_read && may_be_unwritten);
  }
  return is_suspect;
}

// Whether `thread` itself reached `point`, so that its later actions come after it anyway. The end
// of a transfer is not such a point, even for the thread that started it.
static bool is_own_past(const tracker_t* tracker, tes_point_t point, uint32_t thread) {
  const tes_action_t* action = &tracker->model->actions.items[tes_point_action(point)];
  return action->kind != TES_ACTION_ASYNC && action->thread == thread;
}

// Adds an ordering, unless an earlier action of the same thread was just ordered after that point.
static void order(tracker_t* tracker, tes_ordering_t ordering) {
  uint32_t thread = tracker->model->actions.items[ordering.later].thread;
  if (tracker->ordered_for[ordering.earlier] == thread + 1) return;
  tracker->ordered_for[ordering.earlier] = thread + 1;
  if (is_own_past(tracker, ordering.earlier, thread)) return;
  TES_PUSH(tracker->arena, &tracker->found->orderings, ordering);
}

static void order_access(tracker_t* tracker, tes_point_t earlier, uint32_t action,
                         tes_id_t region) {
  tes_id_t buffer = tes_region_buffer(tracker->model->trace, region);
  order(tracker, (tes_ordering_t){earlier, action, TES_REASON_CONFLICT, buffer, 0});
}

// A thread's access replaces its own before, if that is the newest: to follow one is to follow
// both.
static void remember(tracker_t* tracker, uint32_t* list, tes_point_t point) {
  link_t link = {point, *list};
  link_t* newest = &tracker->links.items[*list];
  uint32_t thread = tracker->model->actions.items[tes_point_action(point)].thread;
  if (*list && is_own_past(tracker, newest->point, thread)) {
    newest->point = point;
  } else if (tracker->free_link) {
    *list = tracker->free_link;
    tracker->free_link = tracker->links.items[*list].next;
    tracker->links.items[*list] = link;
  } else {
    *list = (uint32_t)tracker->links.count;
    TES_PUSH(tracker->scratch, &tracker->links, link);
  }
}

static void forget(tracker_t* tracker, uint32_t* list) {
  while (*list) {
    uint32_t at = *list;
    *list = tracker->links.items[at].next;
    tracker->links.items[at].next = tracker->free_link;
    tracker->free_link = at;
  }
}

static void order_after_all(tracker_t* tracker, uint32_t list, uint32_t action, tes_id_t region) {
  for (; list; list = tracker->links.items[list].next) {
    order_access(tracker, tracker->links.items[list].point, action, region);
    tracker->touches += tracker->groups != NULL;
  }
}

static void read_cells(tracker_t* tracker, uint32_t index) {
  const tes_action_t* action = &tracker->model->actions.items[index];
  tes_span_t spans = tracker->cells->of_region[action->read];
  bool is_written = true;
  for (uint32_t s = spans.first; s < spans.end; s++) {
    for (uint32_t c = tracker->cells->spans[s].first; c < tracker->cells->spans[s].end; c++) {
      cell_t* cell = &tracker->states[c];
      is_written &= cell->is_written;
      if (action->read_waived) continue;
      if (cell->writer) order_access(tracker, cell->writer - 1, index, action->read);
      if (tracker->groups) {
        order_after_all(tracker, tracker->groups[c].writers, index, action->read);
      }
      if (cell->last_write >= tracker->run->rank[index]) {
        remember(tracker, &cell->readers, tes_read_point(tracker->model, index));
      }
    }
  }
  if (!is_written) TES_PUSH(tracker->arena, &tracker->found->unwritten_reads, index);
}

static void overwrite(tracker_t* tracker, cell_t* cell, uint32_t index) {
  tes_id_t region = tracker->model->actions.items[index].write;
  if (cell->writer && !cell->readers) order_access(tracker, cell->writer - 1, index, region);
  order_after_all(tracker, cell->readers, index, region);
  forget(tracker, &cell->readers);
  cell->writer = tes_end_point(index) + 1;
}

// A group's writes all hold the same on its cell, so to be equal to one is to be equal to all
// there.
static bool may_join(const tracker_t* tracker, const group_t* group, uint32_t index) {
  for (uint32_t at = group->writers; at; at = tracker->links.items[at].next) {
    uint32_t other = tes_point_action(tracker->links.items[at].point);
    if (tracker->equality->may_race(tracker->equality->context, index, other)) return true;
  }
  return false;
}

static void overwrite_group(tracker_t* tracker, cell_t* cell, group_t* group, uint32_t index) {
  if (!cell->readers && may_join(tracker, group, index)) {
    size_t count = tracker->found->equal_writes.count;
    if (!count || tracker->found->equal_writes.items[count - 1] != index) {
      TES_PUSH(tracker->arena, &tracker->found->equal_writes, index);
    }
  } else {
    forget(tracker, &group->before);
    if (cell->readers) forget(tracker, &group->writers);
    *group = (group_t){.before = cell->readers ? cell->readers : group->writers};
    cell->readers = 0;
  }
  order_after_all(tracker, group->before, index, tracker->model->actions.items[index].write);
  remember(tracker, &group->writers, tes_end_point(index));
}

static void write_cells(tracker_t* tracker, uint32_t index) {
  const tes_action_t* action = &tracker->model->actions.items[index];
  tes_span_t spans = tracker->cells->of_region[action->write];
  for (uint32_t s = spans.first; s < spans.end; s++) {
    for (uint32_t c = tracker->cells->spans[s].first; c < tracker->cells->spans[s].end; c++) {
      tracker->states[c].is_written = !action->discards;
      if (action->discards || action->write_waived) continue;
      if (tracker->groups) {
        overwrite_group(tracker, &tracker->states[c], &tracker->groups[c], index);
      } else {
        overwrite(tracker, &tracker->states[c], index);
      }
    }
  }
}

// The reduction needs the waits on a semaphore to come in one order, so each is ordered after the
// last.
static void order_wait(tracker_t* tracker, uint32_t index) {
  tes_id_t counter = tracker->model->actions.items[index].counter;
  uint32_t* last = &tracker->last_wait[counter];
  if (*last) order(tracker, (tes_ordering_t){*last - 1, index, TES_REASON_RIVAL_WAITS, 0, counter});
  *last = tes_end_point(index) + 1;
}

static int64_t count_cells(const tes_cells_t* cells, tes_id_t region) {
  int64_t count = 0;
  for (uint32_t s = cells->of_region[region].first; s < cells->of_region[region].end; s++) {
    count += cells->spans[s].end - cells->spans[s].first;
  }
  return count;
}

static bool prepare_cells(tracker_t* tracker) {
  const tes_cells_t* cells = tracker->cells;
  const tes_trace_t* trace = tracker->model->trace;
  for (size_t b = 1; b < trace->buffers.count; b++) {
    for (uint32_t c = cells->of_buffer[b].first; c < cells->of_buffer[b].end; c++) {
      tracker->states[c].is_written = trace->buffers.items[b].starts_written;
    }
  }
  for (uint32_t i = 0; i < tracker->run->count; i++) {
    const tes_action_t* action = &tracker->model->actions.items[tracker->run->order[i]];
    tracker->touches += count_cells(cells, action->read) + count_cells(cells, action->write);
    if (tracker->touches > max_touches) return false;
    for (uint32_t s = cells->of_region[action->write].first;
         s < cells->of_region[action->write].end; s++) {
      for (uint32_t c = cells->spans[s].first; c < cells->spans[s].end; c++) {
        tracker->states[c].last_write = i + 1;
      }
    }
  }
  return true;
}

bool tes_conflicts_find(tes_arena_t* arena, const tes_model_t* model, const tes_cells_t* cells,
                        const tes_run_t* run, const tes_equality_t* equality, int64_t max_bytes,
                        tes_conflicts_t* out_conflicts) {
  tes_arena_t* scratch = tes_arena_create();
  memset(out_conflicts, 0, sizeof *out_conflicts);
  tracker_t tracker = {
      .arena = arena,
      .scratch = scratch,
      .model = model,
      .cells = cells,
      .run = run,
      .found = out_conflicts,
      .states = TES_NEW_ARRAY(scratch, cell_t, cells->count + 1),
      .equality = equality,
      .groups = equality ? TES_NEW_ARRAY(scratch, group_t, cells->count + 1) : NULL,
      .ordered_for = TES_NEW_ARRAY(scratch, uint32_t, 2 * model->actions.count + 1),
      .last_wait = TES_NEW_ARRAY(scratch, uint32_t, model->counters.count),
  };
  TES_PUSH(scratch, &tracker.links, (link_t){0});
  size_t most = (size_t)TES_MIN(max_bytes / BYTES_PER_ORDERING, MAX_ORDERINGS);
  bool fits = prepare_cells(&tracker);
  for (uint32_t i = 0; fits && i < run->count; i++) {
    read_cells(&tracker, run->order[i]);
    write_cells(&tracker, run->order[i]);
    if (model->actions.items[run->order[i]].kind == TES_ACTION_WAIT) {
      order_wait(&tracker, run->order[i]);
    }
    fits = tracker.links.count <= most && out_conflicts->orderings.count <= most &&
           tracker.touches <= max_touches;
  }
  tes_arena_destroy(scratch);
  return fits;
}
