// Decides which parts of a trace are dropped. They gather until they are many events, and are then
// copied, searched unless their signature is known, and dropped together.
//
// One that has a fault, or reads what is unwritten, stays for the search of the whole trace, which
// explains it and settles its waivers. Of several that would fare alike there, only the first
// stays.

#include <string.h>

#include "src/verify/parts/screen.h"
#include "src/verify/parts/summary.h"
#include "src/verify/verification.h"

enum {
  MOST_EVENTS_GATHERED = 1 << 17,
  // These are shares of the memory budget.
  BYTES_PER_EVENT_GATHERED = 4096,
  BYTES_PER_EVENT_KEPT_WHOLE = 500,
  BYTES_PER_EVENT_PAIRED =
      2048,  // a larger part does not wait for another to be searched beside it
  BYTES_PER_BYTE_OF_SIGNATURES = 16,
};

// What is known of the parts with one signature. Traces count from 1.
typedef struct {
  tes_part_verdict_t verdict;
  bool has_fault;
  tes_effort_t effort;
  int counted_in;  // the last trace that counts `effort` as its own
  int* stays_in;   // the last trace in which a part stays that stands for these; NULL if none need
} kind_t;

struct tes_part_checker_t {
  const tes_verification_t* verification;
  tes_arena_t* arena;
  tes_map_t kinds;      // by signature
  tes_map_t unwritten;  // by the sites that read what is unwritten: an int for `stays_in`
  int traces;
  tes_noted_reads_t noted;  // in this launch

  // The parts that have gathered.
  tes_arena_t* scratch;
  TES_VEC(tes_ended_part_t) parts;
  TES_VEC(kind_t*) kinds_of_parts;  // of those that have been copied; NULL for one that must stay
  tes_screening_t screenings[TES_MAX_SCREENINGS];
  kind_t* screened[TES_MAX_SCREENINGS];
  tes_arena_t* copies[TES_MAX_SCREENINGS];
  size_t screening_count;
};

static int64_t max_memory(const tes_part_checker_t* c) {
  return c->verification->options.max_memory;
}

static void forget_screenings(tes_part_checker_t* c) {
  while (c->screening_count) tes_arena_destroy(c->copies[--c->screening_count]);
}

static void start_gathering(tes_part_checker_t* c) {
  forget_screenings(c);
  tes_arena_destroy(c->scratch);
  c->scratch = tes_arena_create();
  memset(&c->parts, 0, sizeof c->parts);
  memset(&c->kinds_of_parts, 0, sizeof c->kinds_of_parts);
}

// --- Searching -----------------------------------------------------------------------------------

static int* find_stand_in(tes_part_checker_t* c, const tes_screening_t* screening, size_t sites) {
  if (screening->has_fault) return TES_NEW(c->arena, int);
  while (sites > 0 && !screening->reads_unwritten[sites - 1]) sites--;
  if (sites == 0) return NULL;
  tes_map_value_t* known =
      tes_map_insert(c->arena, &c->unwritten, screening->reads_unwritten, sites);
  if (!known->pointer) known->pointer = TES_NEW(c->arena, int);
  return known->pointer;
}

static void screen(tes_part_checker_t* c, const tes_trace_t* trace, const tes_part_t* newest) {
  int64_t left = max_memory(c) - newest->writer_bytes - tes_arena_bytes(trace->arena) -
                 tes_arena_bytes(c->arena) - tes_arena_bytes(c->noted.arena);
  for (size_t i = 0; i < c->screening_count; i++) left -= tes_arena_bytes(c->copies[i]);
  tes_parts_screen(&c->verification->options, left, c->screenings, c->screening_count);
  for (size_t i = 0; i < c->screening_count; i++) {
    const tes_screening_t* done = &c->screenings[i];
    *c->screened[i] = (kind_t){done->verdict, done->has_fault, done->effort,
                               .stays_in = find_stand_in(c, done, done->copy->trace->sites.count)};
  }
  forget_screenings(c);
}

// A new kind must stay until it has been screened. One whose signature finds no room is screened
// each time.
static kind_t* classify(tes_part_checker_t* c, const tes_trace_t* trace, tes_ended_part_t* ended,
                        const tes_part_t* newest) {
  ended->part.written = newest->written;
  ended->part.written_count = newest->written_count;
  tes_arena_t* arena = tes_arena_create();
  const tes_part_copy_t* copy = tes_part_copy(arena, trace, &ended->part, ended->end);
  const tes_map_value_t* known =
      copy ? tes_map_find(&c->kinds, copy->signature.data, copy->signature.size) : NULL;
  if (!copy || known) {
    tes_arena_destroy(arena);
    return known ? known->pointer : NULL;
  }
  bool has_room = tes_arena_bytes(c->arena) + (int64_t)copy->signature.size <
                  max_memory(c) / BYTES_PER_BYTE_OF_SIGNATURES;
  kind_t* kind = TES_NEW(has_room ? c->arena : c->scratch, kind_t);
  if (has_room) {
    tes_map_insert(c->arena, &c->kinds, copy->signature.data, copy->signature.size)->pointer = kind;
  }
  c->copies[c->screening_count] = arena;
  c->screened[c->screening_count] = kind;
  c->screenings[c->screening_count++] =
      (tes_screening_t){copy, .reads_unwritten = TES_NEW_ARRAY(arena, bool, trace->sites.count)};
  if (c->screening_count == TES_MAX_SCREENINGS) screen(c, trace, newest);
  return kind;
}

// --- Dropping ------------------------------------------------------------------------------------

static bool may_drop(const tes_part_checker_t* c, kind_t* kind) {
  if (!kind || kind->verdict == TES_PART_MUST_STAY) return false;
  if (!kind->stays_in || *kind->stays_in == c->traces) return true;
  *kind->stays_in = c->traces;
  return false;
}

static void count_effort(const tes_part_checker_t* c, tes_trace_t* trace, kind_t* kind) {
  tes_effort_t again = {.repeated = kind->effort.forced + kind->effort.swept};
  tes_effort_add(&trace->dropped_effort, kind->counted_in == c->traces ? again : kind->effort);
  kind->counted_in = c->traces;
}

// Tells whether one of them has a fault.
static bool settle(tes_part_checker_t* c, tes_trace_t* trace) {
  bool has_fault = false;
  for (size_t i = 0; i < c->parts.count; i++) {
    kind_t* kind = c->kinds_of_parts.items[i];
    has_fault |= kind && kind->has_fault;
    c->parts.items[i].is_dropped = may_drop(c, kind);
    if (c->parts.items[i].is_dropped) count_effort(c, trace, kind);
  }
  tes_parts_drop(trace, c->parts.items, c->parts.count, &c->noted);
  start_gathering(c);
  return has_fault;
}

static bool has_ended(const tes_trace_t* trace, const tes_part_t* part) {
  for (int i = 0; i < part->lane_count; i++) {
    if (trace->lanes.items[part->first_lane + (tes_id_t)i].end != TES_LANE_FINISHED) return false;
  }
  return true;
}

static void begin_launch(tes_part_checker_t* c, tes_trace_t* trace) {
  c->traces += !trace->has_parts;
  trace->has_parts = true;
  start_gathering(c);
  tes_arena_destroy(c->noted.arena);
  c->noted = (tes_noted_reads_t){.arena = tes_arena_create()};
}

// Writes can be shown equal only in a whole trace, so then it stays whole for as long as it can.
static int64_t events_to_gather(const tes_part_checker_t* c) {
  if (c->verification->options.allows_equal_writes) {
    return max_memory(c) / BYTES_PER_EVENT_KEPT_WHOLE;
  }
  return TES_MIN(MOST_EVENTS_GATHERED, max_memory(c) / BYTES_PER_EVENT_GATHERED);
}

static bool end_part(void* context, tes_trace_t* trace, const tes_part_t* part) {
  tes_part_checker_t* c = context;
  if (part->is_first) begin_launch(c, trace);
  TES_PUSH(c->scratch, &c->parts, (tes_ended_part_t){*part, .end = trace->events.count});
  int64_t enough = events_to_gather(c);
  int64_t gathered = (int64_t)(trace->events.count - c->parts.items[0].part.start.events);
  int64_t in_all = (int64_t)trace->events.count + trace->dropped_events;
  if ((part->is_last ? in_all : gathered) < enough) return true;

  bool is_stuck = false;
  size_t first_new = c->kinds_of_parts.count;
  for (size_t i = first_new; i < c->parts.count; i++) {
    tes_ended_part_t* ended = &c->parts.items[i];
    is_stuck |= !has_ended(trace, &ended->part);
    kind_t* kind = has_ended(trace, &ended->part) ? classify(c, trace, ended, part) : NULL;
    TES_PUSH(c->scratch, &c->kinds_of_parts, kind);
  }
  bool may_wait = first_new == 0 && gathered < max_memory(c) / BYTES_PER_EVENT_PAIRED;
  if (c->screening_count && may_wait && !part->is_last && !is_stuck) return true;
  if (c->screening_count) screen(c, trace, part);
  bool has_fault = settle(c, trace);
  // A lane that has not ended is never `ok`. A fault may be accepted, and is then no reason to
  // stop.
  const tes_verification_t* verification = c->verification;
  bool may_be_accepted = verification->waivers.count || verification->options.allows_equal_writes;
  return verification->is_checking || !(is_stuck || (has_fault && !may_be_accepted));
}

tes_part_checker_t* tes_part_checker_create(const tes_verification_t* verification) {
  tes_arena_t* arena = tes_arena_create();
  tes_part_checker_t* checker = TES_NEW(arena, tes_part_checker_t);
  *checker = (tes_part_checker_t){verification, .arena = arena};
  return checker;
}

void tes_part_checker_destroy(tes_part_checker_t* checker) {
  if (!checker) return;
  forget_screenings(checker);
  tes_arena_destroy(checker->scratch);
  tes_arena_destroy(checker->noted.arena);
  tes_arena_destroy(checker->arena);
}

void tes_part_checker_attach(tes_part_checker_t* checker, tes_trace_t* trace) {
  if (checker->verification->options.engine == TES_ENGINE_FULL) return;
  trace->end_part = end_part;
  trace->part_context = checker;
}
