// What a trace's events act on: lanes, scopes, buffers and semaphores; and the loop steps by which
// a report tells one run of a line from another.
//
// Names are for reports and waivers, and need not be unique. Only ids say what is the same thing.

#ifndef TESSERA_TRACE_OBJECTS_H_
#define TESSERA_TRACE_OBJECTS_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/array.h"
#include "src/trace/id.h"

// How far the writer followed a lane. A trace can be `ok` only if every lane is FINISHED.
typedef enum {
  TES_LANE_FINISHED,
  // Its last event is a wait that never passed in the writer's run. The verifier finds the deadlock
  // from the events, so the writer adds no fault for it.
  TES_LANE_BLOCKED,
  // A fault ended it early. Others may then wait for it in vain, so the verifier reports no
  // deadlock and no raised semaphore in such a trace.
  TES_LANE_STOPPED,
} tes_lane_end_t;

// One sequential thread: a TPU core, a Hopper warpgroup or warp, or whatever else the writer takes
// to do one thing at a time. Its loads and stores never race with each other.
typedef struct {
  const char* name;  // "device 2", "core 1 of device 0", "warpgroup 1 of block 7"
  int device;        // from 0
  tes_lane_end_t end;
  // For advice: the SparseCore at whose barrier this vector subcore can meet others; or NULL.
  const char* group;
  bool is_warp;  // for reports
} tes_lane_t;

// A lifetime of buffers and semaphores: one launch on one core or block, or one run of a piece of
// code that allocates. Each run is a new scope, with new buffers and semaphores, even if it gets
// the same addresses; `follows` and `overlays` tell the verifier that it does.
//
// A scope has no event for its beginning, and ends with an EXIT or a SCOPE_END. Every DMA, and
// every other lane, must be done with its buffers and semaphores by then. Another lane may use them
// before their owner has got that far, but not before the owner has ended `follows` and `overlays`.
typedef struct {
  tes_id_t lane;  // its owner
  // How many lanes, from `lane` on, own it together, as those of a GPU block do. Each of them ends
  // it with an event of its own, and it is over when all have. 0 stands for 1.
  int lane_count;
  tes_id_t follows;   // the previous run of the same code, which has a lower id; or none
  tes_id_t overlays;  // a scope of other code since then that may have had its addresses; or none
} tes_scope_t;

// A piece of memory. Two buffers never overlap, so arrays that alias must be regions of one buffer.
typedef struct {
  const char* name;
  const char* space;    // "VMEM"
  const char* owner;    // "device 2", or NULL
  tes_shape_t shape;    // by which a report turns a region back into indices
  tes_id_t scope;       // none if it outlives kernels
  bool starts_written;  // if not, to read a part before writing it is an unwritten read
  // Control may depend on what it holds, and a sum in it on the order of its terms, as one of
  // floats does. The verifier must then show that the adds to it come in one order only.
  bool sums_may_shift;
  bool ends_with_launch;  // for reports: what frees it is the end of a launch, and not the host
  bool is_discarded;      // in part or at some time; the trace sets this
} tes_trace_buffer_t;

// The first three kinds count: they start at zero, signals and DMAs add to them, waits take from
// them, and they must end at zero. An mbarrier has phases instead; see TES_EVENT_ARRIVE.
typedef enum {
  TES_SEMAPHORE_REGULAR,
  TES_SEMAPHORE_DMA,  // counts bytes
  // May be signalled before its device has entered the kernel. A TPU has one for each core and
  // collective id, which serves all launches.
  TES_SEMAPHORE_BARRIER,
  // Also stands for a plain barrier among lanes: each arrives, and then waits for the phase.
  TES_SEMAPHORE_MBARRIER,
  TES_SEMAPHORE_GROUP,  // of asynchronous work; see TES_EVENT_ASYNC_READ
} tes_semaphore_kind_t;

typedef struct {
  const char* name;  // with its index: "recv[1]"
  tes_semaphore_kind_t kind;
  tes_id_t lane;   // its owner; for an mbarrier, the block's first lane
  tes_id_t scope;  // none if it outlives kernels
  int arrivals;    // how many complete a phase of an mbarrier
  // For reports, if the mbarrier stands for a barrier of subcores: the `arrivals` lanes that meet
  // there. Else NULL.
  const tes_id_t* members;
  // For one that outlives kernels: one more than the number of the launch from which it exists.
  // Another device may signal it once its own has entered that launch. With 0, its own device must
  // have entered the launch that the signal comes from.
  tes_id_t first_launch;
  // An mbarrier that stands for one meeting at a plain barrier, and so has only its first phase.
  // Nobody may arrive before the meeting that it `follows`, if there is one, is complete.
  bool is_meeting;
  tes_id_t follows;
} tes_semaphore_t;

// One iteration of one loop, inside the iteration `outer`. It changes no verdict.
typedef struct {
  const char* name;  // of the counter or the grid axis, or NULL
  int64_t index;
  // What the source calls the index, or NULL; and what it holds there. That is not the counter if
  // the loop was made to count from 0 by ones, or runs over a flattened grid.
  const char* variable;
  int64_t value;
  tes_id_t outer;
  bool has_no_counter;  // it only adds a variable to the next step inside it
} tes_loop_step_t;

#endif  // TESSERA_TRACE_OBJECTS_H_
