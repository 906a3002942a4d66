#include "tests/verify/brute_force.h"

#include <stdlib.h>
#include <string.h>

#include "tests/verify/bit_ranges.h"

// A state is an array of numbers. A lane's place is twice the events that it has done, plus one
// while it is inside an access or at a launch's gate. A transfer has two counts of pieces
// delivered.
typedef int16_t slot_t;

typedef struct {
  const tes_event_t* event;
  int index;     // in its lane
  int launch;    // that it is part of, or -1
  int slot;      // of a transfer's read; the next is its write's
  int pieces;    // of a transfer
  int previous;  // on its route, or -1
  int group;     // commits before it in its queue
} step_t;

typedef TES_VEC(int) numbers_t;

typedef struct {
  tes_arena_t* arena;
  const tes_trace_t* trace;
  step_t* steps;
  numbers_t* lanes;
  numbers_t transfers;
  int* barrier_slots;  // by semaphore: of an mbarrier's parity, arrivals and outstanding pieces
  int64_t piece;       // bytes
  int size;
  bit_ranges_t* ranges;
  tes_map_t seen;
  TES_VEC(slot_t*) stack;
  int64_t* levels;  // in the state being expanded
  int moves;
  brute_result_t result;
} search_t;

static bool is_transfer(const tes_event_t* event) {
  return event->kind == TES_EVENT_DMA || event->kind == TES_EVENT_ASYNC_READ ||
         event->kind == TES_EVENT_ASYNC_COPY;
}

static bool has_begun(const slot_t* state, const step_t* step) {
  return state[step->event->lane] > 2 * step->index;
}

static bool is_done(const slot_t* state, const step_t* step) {
  return state[step->event->lane] > 2 * step->index + 1;
}

// Side 0 is a transfer's read, and side 1 its write.
static bool has_ended(const slot_t* state, const step_t* step, int side) {
  return state[step->slot + side] == step->pieces;
}

static bool is_open(const search_t* search, const slot_t* state, const step_t* step, int side) {
  if (!has_begun(state, step)) return false;
  if (!is_transfer(step->event)) return !is_done(state, step);
  if (step->previous >= 0 && !has_ended(state, &search->steps[step->previous], side)) return false;
  return !has_ended(state, step, side);
}

static void visit(search_t* search, const slot_t* state) {
  size_t bytes = sizeof(slot_t) * (size_t)search->size;
  tes_map_value_t* seen = tes_map_insert(search->arena, &search->seen, state, bytes);
  search->moves++;
  if (seen->integer) return;
  seen->integer = 1;
  TES_PUSH(search->arena, &search->stack, (slot_t*)tes_arena_copy(search->arena, state, bytes));
}

static void count_levels(const search_t* search, const slot_t* state) {
  memset(search->levels, 0, sizeof(int64_t) * search->trace->semaphores.count);
  for (size_t i = 0; i < search->trace->events.count; i++) {
    const step_t* step = &search->steps[i];
    const tes_event_t* event = step->event;
    if (!is_done(state, step)) continue;
    if (event->kind == TES_EVENT_SIGNAL) search->levels[event->semaphore] += event->amount;
    if (event->kind == TES_EVENT_WAIT) search->levels[event->semaphore] -= event->amount;
    if (event->kind != TES_EVENT_DMA) continue;
    for (int side = 0; side < 2; side++) {
      tes_id_t id = side ? event->semaphore : event->send_semaphore;
      bool counts_dmas = search->trace->semaphores.items[id].kind == TES_SEMAPHORE_REGULAR;
      int delivered = state[step->slot + side];
      int64_t amount = delivered ? event->amount - search->piece * (step->pieces - delivered) : 0;
      search->levels[id] += counts_dmas ? has_ended(state, step, side) : amount;
    }
  }
}

static bool has_scope_ended(const search_t* search, const slot_t* state, tes_id_t scope) {
  int ends = 0;
  for (size_t i = 0; scope && i < search->trace->events.count; i++) {
    const tes_event_t* event = search->steps[i].event;
    bool is_end = event->kind == TES_EVENT_EXIT || event->kind == TES_EVENT_SCOPE_END;
    if (is_end && event->scope == scope) ends += is_done(state, &search->steps[i]);
  }
  return scope && ends == search->trace->scopes.items[scope].lane_count;
}

static void check_scope(search_t* search, const slot_t* state, const step_t* step, tes_id_t id) {
  const tes_scope_t* scope = &search->trace->scopes.items[id];
  if (has_scope_ended(search, state, id)) search->result.finds[TES_VERDICT_LEFTOVER] = true;
  tes_id_t earlier[] = {scope->follows, scope->overlays};
  for (size_t i = 0; i < TES_COUNT(earlier) && step->event->lane != scope->lane; i++) {
    if (earlier[i] && !has_scope_ended(search, state, earlier[i])) {
      search->result.finds[TES_VERDICT_RACE] = true;
    }
  }
}

// A lane's own add may come after the memory's owner has left the launch.
static bool may_come_late(const search_t* search, const tes_event_t* event, tes_id_t scope) {
  if (event->kind != TES_EVENT_STORE || !event->adds) return false;
  for (size_t i = 0; i < search->trace->events.count; i++) {
    const tes_event_t* other = search->steps[i].event;
    if (other->kind == TES_EVENT_EXIT && other->scope == scope) return true;
  }
  return false;
}

static void check_open_accesses(search_t* search, const slot_t* state) {
  const tes_trace_t* trace = search->trace;
  tes_id_t regions[2 * trace->events.count + 1];
  enum { READS, WRITES, ADDS } uses[2 * trace->events.count + 1];
  int count = 0;
  for (size_t i = 0; i < 2 * trace->events.count; i++) {
    const step_t* step = &search->steps[i / 2];
    int side = (int)(i % 2);
    tes_id_t region = side ? step->event->target : step->event->source;
    if (!region || step->event->kind == TES_EVENT_DISCARD || !is_open(search, state, step, side)) {
      continue;
    }
    tes_id_t scope = trace->buffers.items[trace->regions.items[region].buffer].scope;
    if (!may_come_late(search, step->event, scope)) check_scope(search, state, step, scope);
    if (step->event->kind == TES_EVENT_DMA) {
      tes_id_t semaphore = side ? step->event->semaphore : step->event->send_semaphore;
      check_scope(search, state, step, trace->semaphores.items[semaphore].scope);
    }
    uses[count] = !side ? READS : tes_event_adds(step->event) ? ADDS : WRITES;
    for (int other = 0; other < count; other++) {
      bool commute = uses[other] == uses[count] && uses[count] != WRITES;
      if (!commute && bit_ranges_overlap(search->ranges, region, regions[other])) {
        search->result.finds[TES_VERDICT_RACE] = search->result.finds_overlap = true;
      }
    }
    regions[count++] = region;
  }
}

static bool has_landed(const slot_t* state, const step_t* step) {
  return is_transfer(step->event) ? has_ended(state, step, 1) : is_done(state, step);
}

// By the writes that `count_as_made`. A discard undoes those that came before it in its own lane.
static bool is_written(search_t* search, const slot_t* state, tes_id_t region,
                       bool (*count_as_made)(const slot_t*, const step_t*)) {
  const tes_trace_t* trace = search->trace;
  tes_id_t buffer = trace->regions.items[region].buffer;
  bit_change_t changes[trace->events.count + 1];
  size_t count = 0;
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = search->steps[i].event;
    if (trace->regions.items[event->target].buffer != buffer || tes_event_adds(event) ||
        !count_as_made(state, &search->steps[i])) {
      continue;
    }
    changes[count++] = (bit_change_t){event->target, event->kind != TES_EVENT_DISCARD};
  }
  bool at_first = trace->buffers.items[buffer].starts_written;
  return bit_ranges_all_set(search->ranges, region, at_first, changes, count);
}

static void check_written(search_t* search, const slot_t* state, tes_id_t region) {
  if (is_written(search, state, region, has_landed)) return;
  search->result.reads_before_landing = true;
  search->result.finds[TES_VERDICT_UNINIT] |= !is_written(search, state, region, has_begun);
}

// Two adds can come in either order if one can begin while the other is open.
static void check_add(search_t* search, const slot_t* state, const step_t* step) {
  check_written(search, state, step->event->target);
  for (size_t i = 0; i < search->trace->events.count; i++) {
    const tes_event_t* other = search->steps[i].event;
    if (!tes_event_adds(other) ||
        !bit_ranges_overlap(search->ranges, step->event->target, other->target)) {
      continue;
    }
    tes_fetch_t fetches[] = {tes_event_fetch(step->event), tes_event_fetch(other)};
    bool both_only_fetch = fetches[0] == TES_FETCHES_ONLY && fetches[1] == TES_FETCHES_ONLY;
    if ((fetches[0] || fetches[1]) && !both_only_fetch &&
        is_open(search, state, &search->steps[i], 1)) {
      search->result.finds[TES_VERDICT_INCONCLUSIVE] = true;
    }
  }
}

// Whether every lane of `device`, or of all if it is negative, has reached the gate of `launch`.
static bool have_arrived(const search_t* search, const slot_t* state, int64_t launch, int device) {
  for (size_t i = 0; i < search->trace->events.count; i++) {
    const step_t* step = &search->steps[i];
    if (step->event->kind != TES_EVENT_ENTER || step->launch != launch || has_begun(state, step)) {
      continue;
    }
    if (device < 0 || search->trace->lanes.items[step->event->lane].device == device) return false;
  }
  return true;
}

static bool is_device_idle(const search_t* search, const slot_t* state, const step_t* enter) {
  const tes_lane_t* lanes = search->trace->lanes.items;
  for (size_t i = 0; i < search->trace->events.count; i++) {
    const step_t* step = &search->steps[i];
    if (lanes[step->event->lane].device != lanes[enter->event->lane].device) continue;
    if (step->launch >= enter->launch) continue;
    if (!is_done(state, step)) return false;
    if (step->event->kind == TES_EVENT_ASYNC_COPY && !has_ended(state, step, 1)) return false;
  }
  return true;
}

static void check_target(search_t* search, const slot_t* state, const step_t* step) {
  const tes_semaphore_t* semaphore = &search->trace->semaphores.items[step->event->semaphore];
  if (semaphore->kind == TES_SEMAPHORE_BARRIER) return;
  check_scope(search, state, step, semaphore->scope);
  bool needs_only_semaphore = semaphore->first_launch && step->event->kind != TES_EVENT_DMA;
  int64_t launch = needs_only_semaphore ? (int64_t)semaphore->first_launch - 1 : step->launch;
  if (!have_arrived(search, state, launch, search->trace->lanes.items[semaphore->lane].device)) {
    search->result.finds[TES_VERDICT_RACE] = true;
  }
}

// Whether the lane's earlier work in the groups before `groups` of `queue` has ended `side`.
static bool have_retired(const search_t* search, const slot_t* state, const step_t* wait, int queue,
                         int groups, int side) {
  for (size_t i = 0; i < search->transfers.count; i++) {
    const step_t* step = &search->steps[search->transfers.items[i]];
    if (step->event->kind == TES_EVENT_DMA || step->event->lane != wait->event->lane) continue;
    bool is_awaited =
        step->index < wait->index && step->event->queue == queue && step->group < groups;
    if (is_awaited && !has_ended(state, step, side)) return false;
  }
  return true;
}

static void update_barrier(search_t* search, slot_t* state, tes_id_t semaphore, int arrivals,
                           int64_t pieces) {
  slot_t* barrier = &state[search->barrier_slots[semaphore]];
  int needed = search->trace->semaphores.items[semaphore].arrivals;
  barrier[1] = (slot_t)(barrier[1] + arrivals);
  barrier[2] = (slot_t)(barrier[2] + pieces);
  if (barrier[1] > needed) search->result.finds[TES_VERDICT_RACE] = true;
  if (barrier[1] != needed || barrier[2] != 0) return;
  barrier[0] = (slot_t)!barrier[0];
  barrier[1] = 0;
}

static void check_drained(search_t* search, tes_id_t scope) {
  for (tes_id_t id = 1; id < search->trace->semaphores.count; id++) {
    const tes_semaphore_t* semaphore = &search->trace->semaphores.items[id];
    if (semaphore->kind == TES_SEMAPHORE_MBARRIER || (scope && semaphore->scope != scope)) continue;
    if (search->levels[id]) search->result.finds[TES_VERDICT_LEFTOVER] = true;
  }
}

// Does the event to `next`, and returns how far that moves its lane: 0 if it must wait.
static int perform(search_t* search, const slot_t* state, const step_t* step, slot_t* next) {
  const tes_event_t* event = step->event;
  bool is_inside = has_begun(state, step);
  if (event->source && !is_inside) check_written(search, state, event->source);
  if (tes_event_adds(event) && !is_inside) check_add(search, state, step);
  switch (event->kind) {
    case TES_EVENT_LOAD:
    case TES_EVENT_STORE:
      return 1;
    case TES_EVENT_ENTER:
      if (!is_inside) return is_device_idle(search, state, step);
      return have_arrived(
          search, state, step->launch,
          event->device_barrier ? -1 : search->trace->lanes.items[event->lane].device);
    case TES_EVENT_WAIT:
      if (search->levels[event->semaphore] < event->amount) return 0;
      check_target(search, state, step);
      return 2;
    case TES_EVENT_DMA:
    case TES_EVENT_SIGNAL:
      check_target(search, state, step);
      return 2;
    case TES_EVENT_EXIT:
    case TES_EVENT_SCOPE_END:
      if (event->scope) check_drained(search, event->scope);
      for (int queue = 0; event->kind == TES_EVENT_EXIT && queue < TES_QUEUE_COUNT; queue++) {
        if (have_retired(search, state, step, queue, INT32_MAX, 0)) continue;
        search->result.finds[TES_VERDICT_LEFTOVER] = true;
      }
      return 2;
    case TES_EVENT_ARRIVE:
      update_barrier(search, next, event->semaphore, 1, event->amount / search->piece);
      return 2;
    case TES_EVENT_PHASE_WAIT:
      return state[search->barrier_slots[event->semaphore]] == event->amount ? 0 : 2;
    case TES_EVENT_GROUP_WAIT:
      return 2 * have_retired(search, state, step, event->queue, step->group - (int)event->amount,
                              !event->reads_only);
    default:
      return 2;
  }
}

static void deliver(search_t* search, const slot_t* state, const step_t* step, int side,
                    slot_t* next) {
  const tes_event_t* event = step->event;
  bool has_own_read = event->send_semaphore || event->kind == TES_EVENT_ASYNC_COPY;
  if (!is_open(search, state, step, side) || (side == 0 && !has_own_read)) return;
  bool is_last = state[step->slot + side] + 1 == step->pieces;
  if (side == 1 && is_last && has_own_read && !has_ended(state, step, 0)) return;
  memcpy(next, state, sizeof(slot_t) * (size_t)search->size);
  next[step->slot + side]++;
  if (!has_own_read) next[step->slot]++;
  if (event->kind == TES_EVENT_DMA && search->barrier_slots[event->semaphore]) {
    update_barrier(search, next, event->semaphore, 0, -1);
  }
  visit(search, next);
}

static void expand(search_t* search, const slot_t* state) {
  slot_t next[search->size];
  bool is_over = true;
  search->moves = 0;
  count_levels(search, state);
  check_open_accesses(search, state);
  for (size_t lane = 0; lane < search->trace->lanes.count; lane++) {
    if ((size_t)state[lane] == 2 * search->lanes[lane].count) continue;
    is_over = false;
    memcpy(next, state, sizeof next);
    const step_t* step = &search->steps[search->lanes[lane].items[state[lane] / 2]];
    int distance = perform(search, state, step, next);
    next[lane] = (slot_t)(next[lane] + distance);
    if (distance) visit(search, next);
  }
  for (size_t i = 0; i < 2 * search->transfers.count; i++) {
    deliver(search, state, &search->steps[search->transfers.items[i / 2]], (int)(i % 2), next);
  }
  if (search->moves) return;
  if (is_over) check_drained(search, 0);
  search->result.finds[TES_VERDICT_DEADLOCK] |= !is_over;
}

// The largest piece that divides every number of bytes; half that if a DMA has one semaphore for
// both ends. Random programs have odd sizes, so theirs is nearly always one byte.
static int64_t find_piece(const tes_trace_t* trace) {
  int64_t piece = 0;
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    bool is_counted = event->kind == TES_EVENT_WAIT || event->kind == TES_EVENT_SIGNAL;
    bool is_bytes =
        event->kind == TES_EVENT_DMA || event->kind == TES_EVENT_ARRIVE ||
        (is_counted && trace->semaphores.items[event->semaphore].kind == TES_SEMAPHORE_DMA);
    for (int64_t amount = is_bytes ? llabs(event->amount) : 0; amount;) {
      int64_t rest = piece % amount;
      piece = amount;
      amount = rest;
    }
  }
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (event->kind != TES_EVENT_DMA || event->send_semaphore != event->semaphore) continue;
    return piece % 2 ? 1 : piece / 2;
  }
  return TES_MAX(piece, 1);
}

static int previous_on_route(const search_t* search, const tes_event_t* event) {
  const tes_semaphore_t* semaphores = search->trace->semaphores.items;
  for (size_t i = search->transfers.count; event->send_semaphore && i-- > 0;) {
    const tes_event_t* other = search->steps[search->transfers.items[i]].event;
    if (other->send_semaphore && other->lane == event->lane &&
        semaphores[other->semaphore].lane == semaphores[event->semaphore].lane) {
      return search->transfers.items[i];
    }
  }
  return -1;
}

// A DMA of many pieces delivers all but the last at once. A wait that fewer would let pass also
// passes then, with the DMA as unfinished. An mbarrier counts every piece.
static int count_pieces(const search_t* search, const tes_event_t* dma) {
  enum { MANY = 16 };
  int64_t pieces = dma->amount / search->piece;
  bool is_on_mbarrier = search->trace->semaphores.items[dma->semaphore].arrivals > 0;
  return pieces > MANY && !is_on_mbarrier ? 2 : (int)pieces;
}

static void add_step(search_t* search, int number, bool keeps_routes) {
  const tes_event_t* event = &search->trace->events.items[number];
  numbers_t* lane = &search->lanes[event->lane];
  step_t step = {event, (int)lane->count, .launch = -1, .previous = -1};
  for (size_t i = 0; i < lane->count; i++) {
    const step_t* earlier = &search->steps[lane->items[i]];
    step.group += earlier->event->kind == TES_EVENT_COMMIT && earlier->event->queue == event->queue;
    step.launch = earlier->launch;
  }
  if (event->kind == TES_EVENT_ENTER) step.launch = (int)event->amount;
  if (is_transfer(event)) {
    step.slot = search->size;
    step.pieces = event->kind == TES_EVENT_DMA ? count_pieces(search, event) : 1;
    if (keeps_routes) step.previous = previous_on_route(search, event);
    search->size += 2;
    TES_PUSH(search->arena, &search->transfers, number);
  }
  search->steps[number] = step;
  TES_PUSH(search->arena, lane, number);
}

brute_result_t brute_force(const tes_trace_t* trace, bool keeps_routes, int64_t max_states) {
  tes_arena_t* arena = tes_arena_create();
  search_t search = {.arena = arena,
                     .trace = trace,
                     .steps = TES_NEW_ARRAY(arena, step_t, trace->events.count + 1),
                     .lanes = TES_NEW_ARRAY(arena, numbers_t, trace->lanes.count),
                     .barrier_slots = TES_NEW_ARRAY(arena, int, trace->semaphores.count),
                     .piece = find_piece(trace),
                     .size = (int)trace->lanes.count,
                     .ranges = bit_ranges_create(arena, trace),
                     .levels = TES_NEW_ARRAY(arena, int64_t, trace->semaphores.count)};
  for (size_t i = 0; i < trace->events.count; i++) add_step(&search, (int)i, keeps_routes);
  for (tes_id_t id = 1; id < trace->semaphores.count; id++) {
    if (trace->semaphores.items[id].kind != TES_SEMAPHORE_MBARRIER) continue;
    search.barrier_slots[id] = search.size;
    search.size += 3;
  }
  visit(&search, TES_NEW_ARRAY(arena, slot_t, search.size));
  for (; search.stack.count && search.result.states < max_states; search.result.states++) {
    expand(&search, search.stack.items[--search.stack.count]);
  }
  search.result.is_finished = search.stack.count == 0;
  tes_arena_destroy(arena);
  return search.result;
}

bool brute_is_clean(const brute_result_t* result) {
  for (int kind = 0; kind < TES_VERDICT_COUNT; kind++) {
    if (result->finds[kind]) return false;
  }
  return true;
}
