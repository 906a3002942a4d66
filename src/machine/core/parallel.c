// Checks one run of a parallel loop: first its accesses, by a sweep over their addresses, and then
// its synchronisation.

#include "src/machine/core/parallel.h"

#include <stdlib.h>

#include "src/machine/core/carries.h"

typedef enum { ENTRY_EVENT, ENTRY_ITERATION, ENTRY_END } entry_kind_t;

typedef struct tes_parallel_entry_t {
  const tes_instr_t* in;  // that made the event; or the loop's test
  entry_kind_t kind;
  int iteration;  // of the loop being checked, counting only those that have events
  tes_event_t event;
  tes_bit_span_t span;
} entry_t;

// One run of a loop.
typedef struct {
  tes_core_t* core;
  const tes_instr_t* test;
  tes_trace_t* trace;
  tes_arena_t* arena;  // lasts for the check
  const entry_t* first;
  const entry_t* end;
} run_t;

#define FOR_EACH_EVENT(entry, run)                                           \
  for (const entry_t* entry = (run)->first; (entry) < (run)->end; (entry)++) \
    if ((entry)->kind == ENTRY_EVENT)

// --- Spans ---------------------------------------------------------------------------------------

typedef enum { USE_READS, USE_WRITES, USE_ADDS } use_t;

// Bits next to each other that one event touches.
typedef struct {
  tes_id_t buffer;
  use_t use;
  int64_t start;
  int64_t end;
  const entry_t* entry;
} span_t;

typedef TES_VEC(span_t) spans_t;

// An add whose result is used finds what other iterations have added.
static use_t use_of_target(const run_t* run, const entry_t* entry) {
  int result = entry->in->out.reg;
  bool fetches = result != TES_NONE && run->core->team->plan->slice.used[result];
  return entry->event.adds && !fetches ? USE_ADDS : USE_WRITES;
}

static tes_id_t region_of(const entry_t* entry, use_t use) {
  return use == USE_READS ? entry->event.source : entry->event.target;
}

// None if the event has no access of that use.
static tes_id_t buffer_of(const run_t* run, const entry_t* entry, use_t use) {
  if (!entry->span.buffer) return run->trace->regions.items[region_of(entry, use)].buffer;
  return (use == USE_READS) == (entry->event.kind == TES_EVENT_LOAD) ? entry->span.buffer : 0;
}

static void add_span(const run_t* run, const entry_t* entry, use_t use, tes_bit_span_t bits,
                     spans_t* spans) {
  TES_PUSH(run->arena, spans, (span_t){bits.buffer, use, bits.start, bits.end, entry});
}

// False if the spans do not fit the budget of memory, which the sweep needs a few times over.
static bool add_spans(const run_t* run, const entry_t* entry, use_t use, spans_t* spans) {
  if (entry->span.buffer) {
    add_span(run, entry, use, entry->span, spans);
    return true;
  }
  tes_region_t region = tes_trace_get_region(run->trace, region_of(entry, use));
  int64_t count = tes_record_span_count(&region);
  int64_t room = run->core->machine->options.max_memory_bytes / (8 * (int64_t)sizeof(span_t));
  if ((int64_t)spans->count + count > room) return false;
  for (int64_t i = 0; i < count; i++) add_span(run, entry, use, tes_record_span(&region, i), spans);
  return true;
}

// Leaves out the reads of buffers that the run does not write.
static bool find_spans(const run_t* run, spans_t* out_spans) {
  tes_map_t written = {0};
  FOR_EACH_EVENT(entry, run) {
    tes_id_t buffer = buffer_of(run, entry, USE_WRITES);
    if (!buffer) continue;
    tes_map_insert(run->arena, &written, &buffer, sizeof buffer);
    if (!add_spans(run, entry, use_of_target(run, entry), out_spans)) return false;
  }
  FOR_EACH_EVENT(entry, run) {
    tes_id_t buffer = buffer_of(run, entry, USE_READS);
    if (!buffer || !tes_map_find(&written, &buffer, sizeof buffer)) continue;
    if (!add_spans(run, entry, USE_READS, out_spans)) return false;
  }
  return true;
}

static int by_address(const void* left, const void* right) {
  const span_t* a = left;
  const span_t* b = right;
  if (a->buffer != b->buffer) return a->buffer < b->buffer ? -1 : 1;
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  if (a->entry != b->entry) return a->entry < b->entry ? -1 : 1;
  return (int)a->use - (int)b->use;
}

// --- A heap of spans, by iteration ---------------------------------------------------------------

typedef struct {
  TES_VEC(const span_t*) spans;
  int sign;  // 1 keeps the earliest iteration on top, and -1 the latest
} heap_t;

static bool is_above(const heap_t* heap, const span_t* a, const span_t* b) {
  return heap->sign * a->entry->iteration < heap->sign * b->entry->iteration;
}

static void heap_push(tes_arena_t* arena, heap_t* heap, const span_t* span) {
  TES_PUSH(arena, &heap->spans, span);
  const span_t** items = heap->spans.items;
  size_t at = heap->spans.count - 1;
  for (; at && is_above(heap, span, items[(at - 1) / 2]); at = (at - 1) / 2) {
    items[at] = items[(at - 1) / 2];
  }
  items[at] = span;
}

static void heap_pop(heap_t* heap) {
  const span_t** items = heap->spans.items;
  size_t count = --heap->spans.count;
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && is_above(heap, items[child + 1], items[child]);
    if (!is_above(heap, items[child], items[count])) break;
    items[at] = items[child];
  }
  items[at] = items[count];
}

// The top span among those that reach past `bit`, of which there must be one.
static const span_t* heap_top(heap_t* heap, int64_t bit) {
  while (heap->spans.items[0]->end <= bit) heap_pop(heap);
  return heap->spans.items[0];
}

// --- Races ---------------------------------------------------------------------------------------

static tes_loop_access_t access_of(const run_t* run, const span_t* span) {
  tes_event_t event = span->entry->event;
  if (span->entry->span.buffer) event = tes_record_over_span(run->trace, event, span->entry->span);
  return (tes_loop_access_t){event, span->use != USE_READS};
}

// Judges each pair of instructions once for a buffer's name, since a waiver may name either line.
static void judge(const run_t* run, const span_t* earlier, const span_t* later) {
  tes_machine_t* machine = run->core->machine;
  const tes_instr_t* first = earlier->entry->in;
  const tes_instr_t* second = later->entry->in;
  uintptr_t key[] = {
      (uintptr_t)run->test, (uintptr_t)first,
      earlier->use,         (uintptr_t)second,
      later->use,           (uintptr_t)run->trace->buffers.items[later->buffer].name};
  if (tes_map_insert(machine->arena, &machine->faulted, key, sizeof key)->integer++) return;
  if (earlier->entry->event.kind == TES_EVENT_LOAD &&
      tes_carries_reach(run->core->team->code, run->test->loop, first, second)) {
    return;
  }
  tes_bit_span_t common = {later->buffer, TES_MAX(earlier->start, later->start),
                           TES_MIN(earlier->end, later->end)};
  tes_loop_race_t* race = TES_NEW(run->trace->arena, tes_loop_race_t);
  *race = (tes_loop_race_t){.earlier = access_of(run, earlier),
                            .later = access_of(run, later),
                            .region = tes_record_span_region(run->trace, common),
                            .loop_site = tes_record_site(machine, run->test->loc)};
  tes_trace_fault(run->trace, (tes_fault_t){.kind = TES_VERDICT_RACE,
                                            .text = "two iterations of a parallel loop race",
                                            .lane = run->core->lane,
                                            .site = later->entry->event.site,
                                            .step = later->entry->event.step,
                                            .buffer = later->buffer,
                                            .loop_race = race});
}

// The spans that one instruction uses in one way, and that the sweep has reached.
typedef struct {
  const span_t* furthest;  // the one that ends last
  heap_t earliest;
  heap_t latest;
} user_t;

// The first `open` users have a span at the sweep's address. The others keep their heaps' memory.
typedef struct {
  TES_VEC(user_t) users;
  size_t open;
} sweep_t;

static void close_users_before(sweep_t* sweep, const span_t* span) {
  for (size_t i = sweep->open; i-- > 0;) {
    user_t user = sweep->users.items[i];
    if (user.furthest->buffer == span->buffer && user.furthest->end > span->start) continue;
    user.earliest.spans.count = user.latest.spans.count = 0;
    sweep->users.items[i] = sweep->users.items[--sweep->open];
    sweep->users.items[sweep->open] = user;
  }
}

static user_t* open_user(tes_arena_t* arena, sweep_t* sweep, const span_t* span) {
  for (size_t i = 0; i < sweep->open; i++) {
    const span_t* other = sweep->users.items[i].furthest;
    if (other->entry->in == span->entry->in && other->use == span->use) {
      return &sweep->users.items[i];
    }
  }
  if (sweep->open == sweep->users.count) {
    TES_PUSH(arena, &sweep->users, (user_t){.earliest.sign = 1, .latest.sign = -1});
  }
  sweep->users.items[sweep->open].furthest = span;
  return &sweep->users.items[sweep->open++];
}

static void meet_open_users(const run_t* run, sweep_t* sweep, const span_t* span) {
  for (size_t i = 0; i < sweep->open; i++) {
    user_t* user = &sweep->users.items[i];
    if (user->furthest->use == span->use && span->use != USE_WRITES) continue;
    const span_t* earliest = heap_top(&user->earliest, span->start);
    const span_t* latest = heap_top(&user->latest, span->start);
    if (earliest->entry->iteration < span->entry->iteration) judge(run, earliest, span);
    if (latest->entry->iteration > span->entry->iteration) judge(run, span, latest);
  }
}

static void check_accesses(const run_t* run) {
  spans_t spans = {0};
  if (!find_spans(run, &spans)) {
    tes_fault(run->core, run->test, TES_VERDICT_INCONCLUSIVE, NULL,
              "to compare the iterations of this parallel loop takes more than the budget of %s; "
              "raise --max-memory",
              tes_format_bytes(run->arena, run->core->machine->options.max_memory_bytes));
    return;
  }
  if (spans.count < 2) return;
  qsort(spans.items, spans.count, sizeof(span_t), by_address);
  sweep_t sweep = {0};
  for (const span_t* span = spans.items; span < spans.items + spans.count; span++) {
    close_users_before(&sweep, span);
    meet_open_users(run, &sweep, span);
    user_t* own = open_user(run->arena, &sweep, span);
    if (span->end > own->furthest->end) own->furthest = span;
    heap_push(run->arena, &own->earliest, span);
    heap_push(run->arena, &own->latest, span);
  }
}

// --- Synchronisation -----------------------------------------------------------------------------

// What the run has done with a semaphore so far.
typedef struct {
  int iteration;  // the first to use it
  int64_t given;  // by that one's DMAs, less what its waits have taken
  bool is_shared;
  const entry_t* wait;  // or NULL
} account_t;

static account_t* find_account(const run_t* run, tes_map_t* accounts, const entry_t* entry,
                               tes_id_t semaphore) {
  tes_map_value_t* found = tes_map_insert(run->arena, accounts, &semaphore, sizeof semaphore);
  account_t* account = found->pointer;
  if (!account) {
    found->pointer = account = TES_NEW(run->arena, account_t);
    account->iteration = entry->iteration;
  }
  account->is_shared |= account->iteration != entry->iteration;
  return account;
}

static void refuse(const run_t* run, const entry_t* entry, const char* what) {
  tes_fault(run->core, entry->in, TES_VERDICT_INCONCLUSIVE, NULL,
            "cannot check %s in a parallel loop, whose iterations may come in any order; use an "
            "ordinary loop",
            what);
}

// Books one end of a DMA, or a wait. False after a fault.
static bool book(const run_t* run, tes_map_t* accounts, const entry_t* entry, tes_id_t semaphore) {
  if (!semaphore) return true;
  account_t* account = find_account(run, accounts, entry, semaphore);
  int64_t amount = tes_trace_amount(run->trace, &entry->event, semaphore);
  bool waits = entry->event.kind == TES_EVENT_WAIT;
  account->given += waits ? -amount : amount;
  if (waits) account->wait = entry;
  if (!account->wait || (!account->is_shared && account->given >= 0)) return true;
  refuse(run, account->wait,
         tes_format(run->arena, "a wait on %s, which %s,",
                    run->trace->semaphores.items[semaphore].name,
                    account->is_shared ? "another iteration uses too"
                                       : "is not for a DMA of its own iteration"));
  return false;
}

static bool does_only(const run_t* run, tes_event_kind_t kind) {
  FOR_EACH_EVENT(entry, run) {
    if (entry->event.kind != kind || entry->event.amount < 0) return false;
  }
  return true;
}

static void check_synchronisation(const run_t* run) {
  if (does_only(run, TES_EVENT_WAIT) || does_only(run, TES_EVENT_SIGNAL)) return;
  tes_map_t accounts = {0};
  FOR_EACH_EVENT(entry, run) {
    const tes_event_t* event = &entry->event;
    if (event->kind == TES_EVENT_LOAD || event->kind == TES_EVENT_STORE) continue;
    if (event->kind != TES_EVENT_DMA && event->kind != TES_EVENT_WAIT) {
      refuse(run, entry, event->kind == TES_EVENT_SIGNAL ? "a signal" : "a barrier");
      return;
    }
    if (!book(run, &accounts, entry, event->semaphore) ||
        !book(run, &accounts, entry, event->send_semaphore)) {
      return;
    }
  }
}

// --- The log -------------------------------------------------------------------------------------

static bool is_inside_parallel(const tes_code_t* code, int loop) {
  return loop != TES_NONE && code->loops.items[loop].is_inside_parallel;
}

void tes_parallel_note(tes_core_t* core, const tes_instr_t* in, const tes_event_t* event,
                       tes_bit_span_t span) {
  if (!is_inside_parallel(core->team->code, in->loop)) return;
  if (event->kind == TES_EVENT_DISCARD || event->kind == TES_EVENT_SCOPE_END) return;
  TES_PUSH(core->machine->arena, &core->parallel_log, (entry_t){in, .event = *event, .span = span});
}

// Iterations that have no events leave nothing, so the budget of memory bounds the log.
void tes_parallel_begin_iteration(tes_core_t* core, const tes_instr_t* test) {
  size_t count = core->parallel_log.count;
  const entry_t* last = count ? &core->parallel_log.items[count - 1] : NULL;
  if (last && last->in == test && last->kind == ENTRY_ITERATION) return;
  TES_PUSH(core->machine->arena, &core->parallel_log, (entry_t){test, .kind = ENTRY_ITERATION});
}

// Where the run that has just ended starts in the log: after whatever is no part of the loop, and
// after the end of its previous run.
static size_t find_start(const tes_core_t* core, const tes_instr_t* test) {
  const tes_loop_t* loop = &core->team->code->loops.items[test->loop];
  size_t start = core->parallel_log.count;
  for (; start > 0; start--) {
    const entry_t* entry = &core->parallel_log.items[start - 1];
    if (entry->in->index < loop->first || entry->in->index > loop->last) break;
    if (entry->in == test && entry->kind == ENTRY_END) break;
  }
  return start;
}

// Gives how many iterations have events.
static int number_iterations(tes_core_t* core, const tes_instr_t* test, size_t start) {
  int count = 0;
  bool is_new = false;
  for (size_t i = start; i < core->parallel_log.count; i++) {
    entry_t* entry = &core->parallel_log.items[i];
    is_new |= entry->in == test;
    if (entry->kind != ENTRY_EVENT) continue;
    entry->iteration = count += is_new;
    is_new = false;
  }
  return count;
}

void tes_parallel_end(tes_core_t* core, const tes_instr_t* test) {
  size_t start = find_start(core, test);
  int iterations = number_iterations(core, test, start);
  if (iterations > 1) {
    const entry_t* log = core->parallel_log.items;
    run_t run = {core,
                 test,
                 core->machine->trace,
                 tes_arena_create(),
                 log + start,
                 log + core->parallel_log.count};
    check_accesses(&run);
    check_synchronisation(&run);
    tes_arena_destroy(run.arena);
  }
  const tes_code_t* code = core->team->code;
  if (iterations && is_inside_parallel(code, code->loops.items[test->loop].outer)) {
    TES_PUSH(core->machine->arena, &core->parallel_log, (entry_t){test, .kind = ENTRY_END});
  } else {
    core->parallel_log.count = start;
  }
}
