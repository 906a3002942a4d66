// Walks a run, and keeps for each cell its last writer and the readers since.

#include "src/verify/model/conflicts.h"

#include <string.h>

enum {
  MAX_ORDERINGS = 1 << 30,  // and links, so that 32 bits number them
  STEPS_PER_TOUCH = 16,     // of a cell
};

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

typedef enum { OF_ONE, OF_EQUAL_WRITES, OF_ADDS } group_kind_t;

// With an equality or with adds, a cell has this in place of its `writer`.
typedef struct {
  uint32_t writers;      // a list in `links`, as is `before`
  uint32_t before;       // what each of them must follow
  uint32_t last_writer;  // one more than the last thread that was ordered after `before`
  uint32_t last_reader;  // the same for `writers`, which no write joins after a read
  group_kind_t kind;
} group_t;

typedef struct {
  tes_arena_t* arena;
  tes_arena_t* scratch;
  const tes_model_t* model;
  const tes_cells_t* cells;
  const tes_run_t* run;
  tes_conflicts_t* found;
  tes_reason_t reason;  // of the orderings between accesses
  cell_t* states;
  const tes_equality_t* equality;
  group_t* groups;  // by cell; or NULL
  int64_t touches;
  int64_t max_touches;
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
    both[1]->is_read |= action->adds;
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
  TES_PUSH_LARGE(tracker->arena, &tracker->found->orderings, ordering);
}

static void order_access(tracker_t* tracker, tes_point_t earlier, uint32_t action,
                         tes_id_t region) {
  tes_id_t buffer = tes_region_buffer(tracker->model->trace, region);
  order(tracker, (tes_ordering_t){earlier, action, tracker->reason, buffer, 0});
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
    TES_PUSH_LARGE(tracker->scratch, &tracker->links, link);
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

// Once an action has followed a list, so have all the later ones of its thread.
static void order_after_once(tracker_t* tracker, uint32_t list, uint32_t* follower, uint32_t action,
                             tes_id_t region) {
  uint32_t thread = tracker->model->actions.items[action].thread;
  if (*follower != thread + 1) order_after_all(tracker, list, action, region);
  *follower = thread + 1;
}

static void read_cell(tracker_t* tracker, uint32_t c, uint32_t index, tes_id_t region) {
  cell_t* cell = &tracker->states[c];
  if (cell->writer) order_access(tracker, cell->writer - 1, index, region);
  if (tracker->groups) {
    group_t* group = &tracker->groups[c];
    order_after_once(tracker, group->writers, &group->last_reader, index, region);
  }
  if (cell->last_write >= tracker->run->rank[index]) {
    remember(tracker, &cell->readers, tes_read_point(tracker->model, index));
  }
}

static void read_cells(tracker_t* tracker, uint32_t index) {
  const tes_action_t* action = &tracker->model->actions.items[index];
  tes_span_t spans = tracker->cells->of_region[action->read];
  bool is_written = true;
  for (uint32_t s = spans.first; s < spans.end; s++) {
    for (uint32_t c = tracker->cells->spans[s].first; c < tracker->cells->spans[s].end; c++) {
      is_written &= tracker->states[c].is_written;
      if (!action->read_waived) read_cell(tracker, c, index, action->read);
    }
  }
  if (is_written) return;
  TES_PUSH_LARGE(tracker->arena, &tracker->found->unwritten_reads,
                 (tes_unwritten_read_t){index, false});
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

static void begin_group(tracker_t* tracker, cell_t* cell, group_t* group, group_kind_t kind) {
  forget(tracker, &group->before);
  if (cell->readers) forget(tracker, &group->writers);
  *group = (group_t){.before = cell->readers ? cell->readers : group->writers, .kind = kind};
  cell->readers = 0;
}

static void overwrite_group(tracker_t* tracker, uint32_t c, uint32_t index, group_kind_t kind) {
  cell_t* cell = &tracker->states[c];
  group_t* group = &tracker->groups[c];
  bool joins = !cell->readers && group->kind == kind &&
               (kind == OF_ADDS || (kind == OF_EQUAL_WRITES && may_join(tracker, group, index)));
  size_t count = tracker->found->equal_writes.count;
  if (!joins) {
    begin_group(tracker, cell, group, kind);
  } else if (kind == OF_EQUAL_WRITES &&
             (!count || tracker->found->equal_writes.items[count - 1] != index)) {
    TES_PUSH_LARGE(tracker->arena, &tracker->found->equal_writes, index);
  }
  order_after_once(tracker, group->before, &group->last_writer, index,
                   tracker->model->actions.items[index].write);
  remember(tracker, &group->writers, tes_end_point(index));
}

// An add leaves unwritten what was so, whichever of several adds comes first.
static void write_cells(tracker_t* tracker, uint32_t index) {
  const tes_action_t* action = &tracker->model->actions.items[index];
  tes_span_t spans = tracker->cells->of_region[action->write];
  group_kind_t kind = action->adds ? OF_ADDS : tracker->equality ? OF_EQUAL_WRITES : OF_ONE;
  bool was_written = true;
  for (uint32_t s = spans.first; s < spans.end; s++) {
    for (uint32_t c = tracker->cells->spans[s].first; c < tracker->cells->spans[s].end; c++) {
      was_written &= tracker->states[c].is_written;
      if (!action->adds) tracker->states[c].is_written = !action->discards;
      if (action->discards || action->write_waived) continue;
      if (tracker->groups) {
        overwrite_group(tracker, c, index, kind);
      } else {
        overwrite(tracker, &tracker->states[c], index);
      }
    }
  }
  if (was_written || !action->adds) return;
  TES_PUSH_LARGE(tracker->arena, &tracker->found->unwritten_reads,
                 (tes_unwritten_read_t){index, true});
}

static bool is_order_seen(const tes_model_t* model, uint32_t add) {
  const tes_trace_t* trace = model->trace;
  const tes_event_t* event = tes_action_event(model, add);
  const tes_trace_buffer_t* buffer = &trace->buffers.items[tes_region_buffer(trace, event->target)];
  return tes_event_fetch(event) || buffer->sums_may_shift;
}

// A step of the second walk. A waiver of a race does not take an add out of it.
static void order_add(tracker_t* tracker, uint32_t index) {
  const tes_action_t* action = &tracker->model->actions.items[index];
  if (!action->adds) return;
  bool only_reads = tes_event_fetch(tes_action_event(tracker->model, index)) == TES_FETCHES_ONLY;
  group_kind_t kind = is_order_seen(tracker->model, index) ? OF_ONE : OF_ADDS;
  tes_span_t spans = tracker->cells->of_region[action->write];
  for (uint32_t s = spans.first; s < spans.end; s++) {
    for (uint32_t c = tracker->cells->spans[s].first; c < tracker->cells->spans[s].end; c++) {
      if (only_reads) {
        read_cell(tracker, c, index, action->write);
      } else {
        overwrite_group(tracker, c, index, kind);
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
    if (tracker->touches > tracker->max_touches) return false;
    for (uint32_t s = cells->of_region[action->write].first;
         s < cells->of_region[action->write].end; s++) {
      for (uint32_t c = cells->spans[s].first; c < cells->spans[s].end; c++) {
        tracker->states[c].last_write = i + 1;
      }
    }
  }
  return true;
}

static void order_action(tracker_t* tracker, uint32_t index) {
  read_cells(tracker, index);
  write_cells(tracker, index);
  if (tracker->model->actions.items[index].kind == TES_ACTION_WAIT) order_wait(tracker, index);
}

// Gives each action of the run to `visit`, with a tracker that starts afresh. False past a limit.
static bool walk(tracker_t tracker, bool has_groups,
                 void (*visit)(tracker_t* tracker, uint32_t index)) {
  const tes_model_t* model = tracker.model;
  tes_arena_t* scratch = tracker.scratch = tes_arena_create_beside(tracker.arena);
  tracker.states = TES_NEW_ARRAY(scratch, cell_t, tracker.cells->count + 1);
  if (has_groups) tracker.groups = TES_NEW_ARRAY(scratch, group_t, tracker.cells->count + 1);
  tracker.ordered_for = TES_NEW_ARRAY(scratch, uint32_t, 2 * model->actions.count + 1);
  tracker.last_wait = TES_NEW_ARRAY(scratch, uint32_t, model->counters.count);
  TES_PUSH_LARGE(scratch, &tracker.links, (link_t){0});
  bool fits = prepare_cells(&tracker);
  for (uint32_t i = 0; fits && i < tracker.run->count; i++) {
    visit(&tracker, tracker.run->order[i]);
    fits = tracker.links.count <= MAX_ORDERINGS &&
           tracker.found->orderings.count <= MAX_ORDERINGS &&
           tracker.touches <= tracker.max_touches;
  }
  tes_arena_destroy(scratch);
  return fits;
}

bool tes_conflicts_find(tes_arena_t* arena, const tes_model_t* model, const tes_cells_t* cells,
                        const tes_run_t* run, const tes_equality_t* equality, int64_t max_steps,
                        tes_conflicts_t* out_conflicts) {
  memset(out_conflicts, 0, sizeof *out_conflicts);
  bool has_adds = false;
  bool has_seen_order = false;
  for (uint32_t i = 0; i < model->actions.count; i++) {
    has_adds |= model->actions.items[i].adds;
    has_seen_order |= model->actions.items[i].adds && is_order_seen(model, i);
  }
  tracker_t tracker = {.arena = arena,
                       .model = model,
                       .cells = cells,
                       .run = run,
                       .found = out_conflicts,
                       .reason = TES_REASON_CONFLICT,
                       .equality = equality};
  tracker.max_touches = TES_MAX(max_steps, TES_LEAST_MODEL_STEPS) / STEPS_PER_TOUCH;
  if (!walk(tracker, equality || has_adds, order_action)) return false;
  tracker.reason = TES_REASON_SHIFTING_DATA;
  return !has_seen_order || walk(tracker, true, order_add);
}
