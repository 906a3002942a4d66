// The model that both engines search: threads of five kinds of action, over counters and regions.
//
// A trace speaks of the hardware: launches, DMAs, mbarriers, groups. Lowering says all of that with
// counters, so that neither engine knows of it, and a new rule of a chip is written only here.
// Whatever else must hold becomes an ordering: "this point is reached before that action begins".
// An engine has only to find a schedule that breaks one, or that ends badly. The files are:
//
//   lower*.c      trace to model, with the orderings of launches, scopes, phases and groups
//   cells.h       cuts buffers into pieces that each region covers wholly or not at all
//   run.h         one run of a model, as far as it goes
//   conflicts.h   the orderings between accesses, from the cells and that run
//   describe.h    words for what a trace holds
//
// LIFE CYCLE
//
// A model lives in the arena that it is lowered into, and points to its trace, which must outlive
// it. Only proof.c changes it afterwards, to mark accesses as waived and to take out or add
// orderings.
//
// INVARIANTS
//
// - A thread's actions are consecutive, and run in that order. Thread i is lane i. After the lanes
//   come helpers, which stand for hardware: two for each in-order route, one for each mbarrier.
// - Every action belongs to one event, and an event may have several.
// - Counters start at zero. Only a WAIT lowers one, unless `negative_event` says otherwise. Counter
//   i is semaphore i, counted in a unit that lets its total fit 32 bits.
// - If `refusal` is set, nothing else may be relied on.
//
// COSTS
//
// Lowering takes time and memory about linear in the events, most of which become one action.

#ifndef TESSERA_VERIFY_MODEL_MODEL_H_
#define TESSERA_VERIFY_MODEL_MODEL_H_

#include "src/trace/trace.h"

typedef enum {
  TES_ACTION_ACCESS,  // holds its regions for a while; without any, it just marks a place
  TES_ACTION_SIGNAL,  // adds `amount` to `counter`
  TES_ACTION_WAIT,    // takes `amount` from `counter`
  TES_ACTION_AWAIT,   // blocks until `counter` has reached `amount`, and takes nothing
  // Starts a transfer. Its read ends with the last of `send_amount` units on `send`, and then its
  // write with the last of `amount` units on `counter`. Without `send`, both end together.
  TES_ACTION_ASYNC,
} tes_action_kind_t;

typedef struct {
  uint8_t kind;          // a tes_action_kind_t
  bool discards : 1;     // `write` becomes unwritten, and is not accessed
  bool adds : 1;         // to `write`, which must have been written before
  bool read_waived : 1;  // the access conflicts with nothing
  bool write_waived : 1;
  bool may_read_unwritten : 1;  // the full engine does not stop at that
  bool may_add_to_unwritten : 1;
  uint32_t thread;
  uint32_t event;
  tes_id_t read;  // a region or none, as is `write`
  tes_id_t write;
  tes_id_t counter;
  tes_id_t send;
  int32_t amount;
  int32_t send_amount;
} tes_action_t;

// A moment that an ordering can speak of. Action i has two: point 2i + 1 is its end, and point 2i
// is the end of its read, if it is a transfer that has a `send` counter.
typedef uint32_t tes_point_t;

static inline tes_point_t tes_end_point(uint32_t action) { return 2 * action + 1; }
static inline uint32_t tes_point_action(tes_point_t point) { return point / 2; }

typedef struct {
  uint32_t first_action;
  uint32_t end_action;
  tes_id_t lane;  // the lane that it is, or that it works for
  bool is_lane;   // or else a helper
} tes_thread_t;

typedef struct {
  tes_id_t semaphore;  // or none, if the lowering made it up
  int64_t unit;        // how much of the semaphore one count stands for
  bool must_drain;     // it is a leftover unless this ends at zero
} tes_counter_t;

// Why an ordering must hold. Each comment names the earlier side, and then the later. A waiver can
// cover only the reasons before RIVAL_WAITS.
typedef enum {
  TES_REASON_CONFLICT,       // two accesses to one place, one of them a write
  TES_REASON_ABSENT,         // a device's entry, and a DMA or signal to it
  TES_REASON_REUSED,         // the end of a scope, and a use of the scope that follows it
  TES_REASON_OVERLAID,       // the same, for another region's scope at the same addresses
  TES_REASON_IN_FLIGHT,      // a transfer, and the end of a scope that it uses
  TES_REASON_LATE,           // another lane's signal or access, and the end of the scope
  TES_REASON_RIVAL_WAITS,    // two waits on one semaphore: no fault, but the reduction fails
  TES_REASON_SHIFTING_DATA,  // two accesses whose other order might change the events
  TES_REASON_EARLY_ARRIVAL,  // what completes a phase, and what counts towards the next
  TES_REASON_EARLY_WAIT,     // what completes a phase, and a wait for the next
  TES_REASON_LATE_EXPECT,    // bytes being expected, and what could complete their phase
  TES_REASON_OVERRUN,        // a wait for a phase, and the completion of the next
  TES_REASON_SURPLUS,        // an arrival that its phase has no room for, and itself
} tes_reason_t;

// In every schedule, `earlier` must be reached before `later` begins.
typedef struct {
  tes_point_t earlier;
  uint32_t later;  // an action
  tes_reason_t reason;
  tes_id_t buffer;  // one of these two says what is at stake
  tes_id_t semaphore;
} tes_ordering_t;

typedef TES_VEC(tes_ordering_t) tes_orderings_t;

// An action that reads unwritten memory, or adds to it.
typedef struct {
  uint32_t action;
  bool is_add;
} tes_unwritten_read_t;

// One phase of an mbarrier, as far as it gets.
typedef struct {
  tes_id_t semaphore;
  int number;
  int arrivals;
  int contributors;  // arrivals and transfers
  int64_t expected_bytes;
  int64_t delivered_bytes;
  bool completes;
  uint32_t previous;  // of the same mbarrier, as an index into the model's phases; or 0
  uint32_t next;
} tes_phase_t;

// Stands for no action, or no event.
#define TES_UNREACHED UINT32_MAX

typedef struct {
  tes_arena_t* arena;
  const tes_trace_t* trace;
  TES_VEC(tes_thread_t) threads;
  TES_VEC(tes_action_t) actions;  // thread by thread
  // From 1. Semaphore i is counter i, and phase i is counter `first_phase_counter + i`.
  TES_VEC(tes_counter_t) counters;
  TES_VEC(tes_phase_t) phases;
  tes_id_t first_phase_counter;
  tes_orderings_t orderings;

  // By event: the action that its lane performs, and those that read and write for it. They differ
  // only for a DMA on an in-order route. An event that comes after a wait for a phase which never
  // completes has no action.
  uint32_t* main_action;  // or TES_UNREACHED
  uint32_t* read_action;
  uint32_t* write_action;

  uint32_t negative_event;  // a signal or wait of a negative amount, or TES_UNREACHED
  const char* refusal;      // why there is no model, or NULL
  tes_id_t refusal_site;
} tes_model_t;

// Which DMAs finish in the order that they started, among those from one lane to one lane.
typedef enum { TES_ORDER_NONE, TES_ORDER_REMOTE, TES_ORDER_ALL } tes_in_order_t;

// `may_remain` says by semaphore whether it need not end at zero; it may be NULL.
tes_model_t* tes_model_lower(tes_arena_t* arena, const tes_trace_t* trace, tes_in_order_t in_order,
                             const bool* may_remain);

static inline tes_point_t tes_read_point(const tes_model_t* model, uint32_t action) {
  return model->actions.items[action].send ? 2 * action : tes_end_point(action);
}

static inline const tes_event_t* tes_action_event(const tes_model_t* model, uint32_t action) {
  return &model->trace->events.items[model->actions.items[action].event];
}

static inline tes_id_t tes_unwritten_region(const tes_model_t* model, tes_unwritten_read_t read) {
  const tes_action_t* action = &model->actions.items[read.action];
  return read.is_add ? action->write : action->read;
}

static inline bool tes_action_blocks(const tes_action_t* action) {
  return action->kind == TES_ACTION_WAIT || action->kind == TES_ACTION_AWAIT;
}

// How many units an action adds to `counter`, and how many it takes from it.
static inline int64_t tes_action_gives(const tes_action_t* action, tes_id_t counter) {
  if (tes_action_blocks(action)) return 0;
  return (action->counter == counter ? (int64_t)action->amount : 0) +
         (action->send == counter ? action->send_amount : 0);
}

static inline int64_t tes_action_takes(const tes_action_t* action, tes_id_t counter) {
  return action->kind == TES_ACTION_WAIT && action->counter == counter ? action->amount : 0;
}

static inline tes_id_t tes_region_buffer(const tes_trace_t* trace, tes_id_t region) {
  return trace->regions.items[region].buffer;
}

#endif  // TESSERA_VERIFY_MODEL_MODEL_H_
