// Events: the things that a lane does which another lane, or a transfer, could notice.
//
// Each kind names the fields that it uses, beside `lane`, `site` and `step`. The others stay zero.

#ifndef TESSERA_TRACE_EVENT_H_
#define TESSERA_TRACE_EVENT_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/trace/id.h"

// Hopper's queues of asynchronous work. Each lane has its own. Work in the BULK queue finishes
// reading before it finishes writing, and the two can be awaited apart. COPY is for cp.async.
typedef enum { TES_QUEUE_WGMMA, TES_QUEUE_BULK, TES_QUEUE_COPY, TES_QUEUE_COUNT } tes_queue_t;

typedef enum {
  // Plain accesses. Each is over before its lane's next event begins.

  TES_EVENT_LOAD,  // reads `source`
  // Writes `target`. Stores and ASYNC_COPYs that have the same `amount`, other than 0, write the
  // same
  // bits wherever they overlap, and so need no order among themselves.
  TES_EVENT_STORE,
  // `target` counts as unwritten again. This is no access, and races with nothing. See `frees`.
  TES_EVENT_DISCARD,

  // Counting semaphores.

  // Starts a copy from `source` to `target`, and the lane goes on. The copy ends at any later time.
  // `amount` bytes arrive piecemeal on `semaphore`, the last of them once `target` is written; and
  // on `send_semaphore`, if there is one, the last of them once `source` is read. See also
  // tes_trace_amount. A region may be left out, as when it was out of bounds.
  //
  // It is remote if it has a `send_semaphore`, or if `semaphore` is another lane's. A TMA load is a
  // DMA whose semaphore is an mbarrier.
  TES_EVENT_DMA,
  // Adds `amount` to `semaphore`. Only the full engine can search a trace with a negative amount.
  TES_EVENT_SIGNAL,
  // Blocks until `semaphore` holds `amount`, and takes that from it. A wait names no signal or DMA:
  // which of them can let it pass is for the verifier to find out.
  TES_EVENT_WAIT,

  // Launches and scopes.

  // Begins launch number `amount`, whose scope on this lane is `scope`. Launches are numbered in
  // program order, alike on all devices. The lane blocks until every lane of its device has left
  // that device's previous launch. See also `device_barrier` and `by_host`.
  TES_EVENT_ENTER,
  // Ends the launch and its `scope`. What is in the lane's queues must be known to have finished
  // reading by now; its writes are awaited here.
  TES_EVENT_EXIT,
  TES_EVENT_SCOPE_END,  // ends a `scope` inside a launch

  // mbarriers. One starts in phase 0. A phase is complete when all its arrivals have come and DMAs
  // have delivered just the bytes that those expect. The writer does not say which phase an event
  // belongs to. The verifier works that out, and it is a race if that depends on the schedule.

  // Expects `amount` more bytes on `semaphore`, and then arrives once, and `more_arrivals` times.
  TES_EVENT_ARRIVE,
  TES_EVENT_EXPECT,      // the same with no arrival; a negative `amount` delivers bytes instead
  TES_EVENT_PHASE_WAIT,  // blocks while the number of the open phase, modulo 2, is `amount`

  // Queues. Work joins the open group of its lane's `queue`, and runs until that group is awaited.
  //
  // Where a queue is not one lane's, as the four warps of a wgmma share theirs and each thread of a
  // warp has its own for copies, the writer forms the groups itself. Work then names its group as
  // its
  // `semaphore`, and so does a GROUP_WAIT, which blocks until all the work of all lanes that names
  // that group has finished. There is no COMMIT.

  TES_EVENT_ASYNC_READ,  // starts to read `source`; reports call it a wgmma
  TES_EVENT_ASYNC_COPY,  // starts to copy `source` to `target`; reports call it a TMA store
  TES_EVENT_COMMIT,      // closes the open group, which may be empty
  TES_EVENT_GROUP_WAIT,  // blocks until all but the newest `amount` closed groups have finished

  TES_EVENT_KIND_COUNT,
} tes_event_kind_t;

// A TPU's second core may run a grid's first step again. Both runs do the same, so the writes of
// the second (AGAIN) stand for both, and those of the FIRST conflict with nothing. Then the two
// race exactly if the step reads what it writes.
typedef enum { TES_RUNS_ONCE, TES_RUNS_FIRST, TES_RUNS_AGAIN } tes_repeat_t;

// Adds need no order among themselves, unless the writer's run relies on what one of them found in
// its target. The verifier must then show that it finds the same in every schedule.
typedef enum {
  TES_FETCHES_NOTHING,
  TES_FETCHES_ONLY,  // it adds zero, so it needs no order with another that does
  TES_FETCHES_AND_ADDS,
} tes_fetch_t;

// A gather or a scatter is several DMA events in a row, which share its amount. Each but the last
// moves some of its ROWS, and the last reads its indices. So they end in no order, and only a wait
// for the whole amount tells that any has ended. Rows that are added to, but not atomically, have a
// LOAD before their DMA.
typedef enum {
  TES_INDIRECT_GATHER = 1 << 0,
  TES_INDIRECT_SCATTER = 1 << 1,
  TES_INDIRECT_ROWS = 1 << 2,
  TES_INDIRECT_SUMS = 1 << 3,  // it adds to its target; `adds` says whether that is atomic
} tes_indirect_t;

// A trace may hold millions of these, so fields that no one kind uses together share their bytes.
// Read such a field only after looking at `kind`.
typedef struct {
  uint8_t kind;  // a tes_event_kind_t
  union {
    uint8_t queue;     // a tes_queue_t
    uint8_t indirect;  // DMA and LOAD: a set of tes_indirect_t
  };
  union {
    // ENTER: once its device's lanes have all entered, this one waits for those lanes of all
    // devices that set this too. A lane that does not must learn from a semaphore that another
    // device has entered, before it sends that one a DMA or a signal.
    bool device_barrier;
    uint8_t repeat;  // DMA: a tes_repeat_t
    uint8_t fetch;   // STORE that `adds`: a tes_fetch_t
  };
  union {
    bool reads_only;  // GROUP_WAIT: the groups' writes may still be in flight afterwards
    // DISCARD: the buffer is freed. Every DMA on it that was added to the trace before this event,
    // for any lane, must have ended.
    bool frees;
    // STORE, DMA and ASYNC_COPY: it adds to `target`, atomically for each element. It needs
    // `target` to have been written, and conflicts with every access but another that adds.
    bool adds;
    bool by_host;  // ENTER: the host's work between kernels, which reports count as no launch
  };
  tes_id_t lane;
  tes_id_t site;    // where in the source; or none
  tes_id_t step;    // in which iteration of the loops around that; or none
  tes_id_t source;  // a region, as is `target`
  tes_id_t target;
  union {
    tes_id_t semaphore;
    tes_id_t scope;
  };
  union {
    tes_id_t send_semaphore;
    uint32_t more_arrivals;
  };
  int64_t amount;
} tes_event_t;

static inline unsigned tes_event_indirect(const tes_event_t* event) {
  return event->kind == TES_EVENT_DMA || event->kind == TES_EVENT_LOAD ? event->indirect : 0;
}

static inline bool tes_event_frees(const tes_event_t* event) {
  return event->kind == TES_EVENT_DISCARD && event->frees;
}

static inline bool tes_event_adds(const tes_event_t* event) {
  return (event->kind == TES_EVENT_STORE || event->kind == TES_EVENT_DMA ||
          event->kind == TES_EVENT_ASYNC_COPY) &&
         event->adds;
}

// What a write holds, as a number that equal writes share; or 0.
static inline int64_t tes_event_contents(const tes_event_t* event) {
  return event->kind == TES_EVENT_STORE || event->kind == TES_EVENT_ASYNC_COPY ? event->amount : 0;
}

static inline tes_fetch_t tes_event_fetch(const tes_event_t* event) {
  return event->kind == TES_EVENT_STORE ? (tes_fetch_t)event->fetch : TES_FETCHES_NOTHING;
}

#endif  // TESSERA_TRACE_EVENT_H_
