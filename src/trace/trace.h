// The event table: all that the verifier knows about a program. The machine fills it.
//
// A lane is one sequential thread. Its events are appended in its own order; how the lanes
// interleave in the table means nothing. Every launch of the program, repeated ones too, goes into
// one table. The table, and everything that it points to, lives in its arena or outlives it.
//
// Lanes are numbered from 0. Every other id starts at 1, so that a zeroed field means "none".

#ifndef TESSERA_TRACE_TRACE_H_
#define TESSERA_TRACE_TRACE_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/array.h"
#include "src/base/diag.h"

typedef uint32_t tes_id_t;

typedef enum {
  TES_VERDICT_OK,
  TES_VERDICT_RACE,
  TES_VERDICT_DEADLOCK,
  TES_VERDICT_LEFTOVER,
  TES_VERDICT_BOUNDS,
  TES_VERDICT_UNINIT,
  TES_VERDICT_INCONCLUSIVE,
  TES_VERDICT_COUNT,
} tes_verdict_t;

typedef enum {
  TES_LANE_FINISHED,
  TES_LANE_BLOCKED,  // its last event is a wait that did not pass in the machine's run
  TES_LANE_STOPPED,  // a fault ended it early
} tes_lane_end_t;

typedef struct {
  const char* name;  // "device 2", "core 1 of device 0", "warpgroup 1 of block 7"
  int device;        // from 0
  tes_lane_end_t end;
} tes_lane_t;

// A lifetime: one launch of a kernel on one core, or one execution of a region that allocates. Each
// execution has its own scope, buffers and semaphores. Another lane may use them before their owner
// has got that far.
typedef struct {
  tes_id_t lane;
  int lane_count;     // lanes from `lane` on that share it and each end it (a Hopper block); 0 is 1
  tes_id_t follows;   // the previous execution of the same region, whose memory this one takes over
  tes_id_t overlays;  // another region's scope since then, whose addresses it takes over
} tes_scope_t;

typedef struct {
  const char* name;
  const char* space;  // "VMEM"
  const char* owner;  // "device 2"
  tes_shape_t shape;
  tes_id_t scope;  // none if it outlives kernels
  bool starts_written;
} tes_trace_buffer_t;

typedef enum {
  TES_SEMAPHORE_REGULAR,
  TES_SEMAPHORE_DMA,       // counts bytes
  TES_SEMAPHORE_BARRIER,   // one for each core and collective id, for all launches
  TES_SEMAPHORE_MBARRIER,  // a block-wide sync is one too: every lane arrives, then waits
} tes_semaphore_kind_t;

typedef struct {
  const char* name;  // with its index: "recv[1]"
  tes_semaphore_kind_t kind;
  tes_id_t lane;   // its owner; for an mbarrier, the block's first lane
  tes_id_t scope;  // none if it outlives kernels
  int arrivals;    // that complete a phase of an mbarrier
  // Of a program's own semaphore: one more than the number of the launch from which it exists.
  tes_id_t first_launch;
} tes_semaphore_t;

#define TES_REGION_MAX_RANK (2 * TES_MAX_RANK)

// The bits `offset + i[0] * strides[0] + ... + [0, run)`, for all i below `counts`, of a buffer
// laid out densely in row-major order at tes_dtype_bits an element. Dimensions come in any order
// and need not be merged. Nothing is negative, and the region lies inside the buffer.
typedef struct {
  tes_id_t buffer;
  int rank;
  int64_t offset;
  int64_t run;
  int64_t counts[TES_REGION_MAX_RANK];
  int64_t strides[TES_REGION_MAX_RANK];
} tes_region_t;

// One iteration of one loop, inside the iteration `outer`.
typedef struct {
  const char* name;  // of the counter or the grid axis, or NULL
  int64_t index;
  tes_id_t outer;
} tes_loop_step_t;

// Hopper's queues of asynchronous work. Each lane has its own.
typedef enum { TES_QUEUE_WGMMA, TES_QUEUE_BULK, TES_QUEUE_COUNT } tes_queue_t;

typedef enum {
  TES_EVENT_LOAD,     // `source`; also `pretend`
  TES_EVENT_STORE,    // `target`
  TES_EVENT_DISCARD,  // `target` counts as unwritten again; this is no access
  // Reads `source` and writes `target`. `amount` bytes arrive on `semaphore` and, if there is one,
  // on `send_semaphore`; see tes_trace_amount. It is remote if `semaphore` belongs to another
  // lane. A TMA load is a DMA whose semaphore is an mbarrier. A region that was out of bounds may
  // be left out.
  TES_EVENT_DMA,
  TES_EVENT_SIGNAL,  // adds `amount` to `semaphore`
  TES_EVENT_WAIT,    // takes `amount` from `semaphore`
  // Begins launch number `amount`, whose scope on this lane is `scope`. Launches are numbered in
  // program order, alike on all devices. A device's lanes always enter together.
  TES_EVENT_ENTER,
  TES_EVENT_EXIT,       // ends the launch and its `scope`
  TES_EVENT_SCOPE_END,  // ends a region's `scope`

  TES_EVENT_ARRIVE,      // expects `amount` bytes on the mbarrier `semaphore`, then arrives once
  TES_EVENT_PHASE_WAIT,  // until the phase of `semaphore` has a parity other than `amount`
  TES_EVENT_ASYNC_READ,  // reads `source` until its group in `queue` retires: a wgmma's operand
  TES_EVENT_ASYNC_COPY,  // the same, and writes `target`: a TMA store
  TES_EVENT_COMMIT,      // closes a group in `queue`
  TES_EVENT_GROUP_WAIT,  // until all but the newest `amount` groups of `queue` have retired
  TES_EVENT_KIND_COUNT,
} tes_event_kind_t;

// A chip's second core may run a grid's first step again. Both runs do the same, so the second
// one's writes stand for both, and the first one's conflict with nothing. Then the two race exactly
// if the step reads what it writes.
typedef enum { TES_RUNS_ONCE, TES_RUNS_FIRST, TES_RUNS_AGAIN } tes_repeat_t;

typedef struct {
  uint8_t kind;   // a tes_event_kind_t
  uint8_t queue;  // a tes_queue_t
  union {
    bool device_barrier;  // ENTER: once its device's lanes have met, this one waits for all devices
    uint8_t repeat;       // DMA: a tes_repeat_t
  };
  union {
    bool reads_only;  // GROUP_WAIT: the groups' writes may still be in flight
    bool frees;       // DISCARD: the host frees the buffer, so every DMA on it must have ended
    bool by_host;     // ENTER: this is the host's work between kernels
  };
  tes_id_t lane;
  tes_id_t site;
  tes_id_t step;
  tes_id_t source;  // from tes_trace_region, as is `target`
  tes_id_t target;
  union {
    tes_id_t semaphore;
    tes_id_t scope;
  };
  tes_id_t send_semaphore;
  int64_t amount;
} tes_event_t;

static inline bool tes_event_frees(const tes_event_t* event) {
  return event->kind == TES_EVENT_DISCARD && event->frees;
}

// What the machine finds by itself: BOUNDS, UNINIT, RACE, or INCONCLUSIVE for what it cannot model.
// After a fault, it best goes on without the access, so that one run finds the rest too.
typedef struct {
  tes_verdict_t kind;
  const char* text;  // whole, with the numbers; the report adds the lane and the step
  tes_id_t lane;
  tes_id_t site;
  tes_id_t step;
  tes_id_t buffer;       // or none
  tes_id_t use_site;     // where poison reached an output, an address or a branch; or none
  const char* use_text;  // "it reaches the output o_ref here"
} tes_fault_t;

typedef struct {
  tes_id_t site;
  const char* name;  // "assume", "pretend", "skip", "define_model"; or any other assumption
} tes_assumption_t;

// One arm of a branch, or a loop's body. Tables of several input sets are matched by place and arm.
typedef struct {
  tes_id_t site;
  const char* arm;  // "then", "else", "body"
  bool reached;
  bool only_computes;  // it holds no access, wait, DMA, signal or launch
  int64_t copy;        // tells apart the branches that unrolling made of one in the source
} tes_branch_t;

// A result of the program.
typedef struct {
  tes_id_t region;
  tes_id_t site;
  bool has_gap;  // whatever the events say: the host has moved unwritten elements into it
} tes_delivery_t;

// How a region is kept: `pattern` indexes `patterns`, whose buffer and offset are zero.
typedef struct {
  tes_id_t buffer;
  tes_id_t pattern;
  int64_t offset;
} tes_placed_region_t;

// Index the vectors by id; item 0 of those with ids from 1 is a blank.
typedef struct {
  tes_arena_t* arena;
  TES_VEC(tes_lane_t) lanes;
  TES_VEC(tes_scope_t) scopes;
  TES_VEC(tes_trace_buffer_t) buffers;
  TES_VEC(tes_semaphore_t) semaphores;
  TES_VEC(tes_loc_t) sites;
  TES_VEC(tes_loop_step_t) steps;
  TES_VEC(tes_placed_region_t) regions;
  TES_VEC(tes_region_t) patterns;
  TES_VEC(tes_event_t) events;
  TES_VEC(tes_fault_t) faults;

  // What the verdict covers. The machine pushes to and sets these directly.
  bool depends_on_inputs;
  tes_id_t dependence_site;     // a load of an input that control depends on
  bool control_reads_writable;  // memory that some lane or DMA also writes
  TES_VEC(tes_assumption_t) assumptions;
  TES_VEC(tes_branch_t) branches;
  TES_VEC(tes_delivery_t) deliveries;
  // The first place where a fault kept the machine from telling what happens. If that fault is
  // waived, the table proves nothing.
  tes_id_t omission_site;

  // Set before the machine runs, or NULL. Whether the poison of a read is not to be followed, so
  // that it cannot hide other poison. `kind` is UNINIT or BOUNDS.
  bool (*is_set_aside)(void* context, tes_verdict_t kind, const tes_loc_t* read,
                       const char* buffer);
  void* set_aside_context;

  tes_map_t region_ids;
  tes_map_t pattern_ids;
  tes_map_t step_ids;
  tes_map_t fault_names;
  tes_map_t fault_keys;
} tes_trace_t;

// The most events that a table may hold. The machine stops there, with an INCONCLUSIVE fault.
#define TES_MAX_EVENTS (32 << 20)

tes_trace_t* tes_trace_create(tes_arena_t* arena);

// A bound on the bytes that the table, its model and the search will take, measured on rings,
// pipelines and Hopper's matmul. It is a count, so a budget ends alike on every machine.
static inline int64_t tes_trace_cost(const tes_trace_t* trace) {
  size_t interned =
      trace->regions.count + trace->steps.count + trace->buffers.count + trace->semaphores.count;
  return (int64_t)(500 * trace->events.count + 300 * interned);
}

// What an event adds to one of its semaphores, or takes from it. A DMA adds just 1 to one that does
// not count bytes.
static inline int64_t tes_trace_amount(const tes_trace_t* trace, const tes_event_t* event,
                                       tes_id_t semaphore) {
  tes_semaphore_kind_t kind = trace->semaphores.items[semaphore].kind;
  bool counts_bytes = kind == TES_SEMAPHORE_DMA || kind == TES_SEMAPHORE_MBARRIER;
  return event->kind == TES_EVENT_DMA && !counts_bytes ? 1 : event->amount;
}

tes_id_t tes_trace_lane(tes_trace_t* trace, const char* name, int device);
tes_id_t tes_trace_scope(tes_trace_t* trace, tes_scope_t scope);
tes_id_t tes_trace_buffer(tes_trace_t* trace, tes_trace_buffer_t buffer);
tes_id_t tes_trace_semaphore(tes_trace_t* trace, tes_semaphore_t semaphore);
tes_id_t tes_trace_site(tes_trace_t* trace, tes_loc_t loc);  // a new id at every call

// Equal arguments give equal ids. An empty region gives none.
tes_id_t tes_trace_step(tes_trace_t* trace, tes_id_t outer, const char* name, int64_t index);
tes_id_t tes_trace_region(tes_trace_t* trace, const tes_region_t* region);

// Drops loads and stores of no region, and DMAs, signals and waits of amount zero.
void tes_trace_add(tes_trace_t* trace, tes_event_t event);

// Keeps the first fault of each kind, site, buffer name and site of use.
void tes_trace_fault(tes_trace_t* trace, tes_fault_t fault);

// The region of `id`, with strides in falling order and no two dimensions that could be merged.
tes_region_t tes_trace_get_region(const tes_trace_t* trace, tes_id_t id);

// The offset just past its last bit.
int64_t tes_trace_region_end(const tes_trace_t* trace, tes_id_t id);

#endif  // TESSERA_TRACE_TRACE_H_
