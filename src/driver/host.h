// The host callback, by which the driver has its caller compute the ops between launches.
//
// A Pallas program holds such ops as *segments* of StableHLO, which the driver cannot interpret. It
// asks about a segment for one or both of two reasons:
//
// - It needs the results' values. A simulation needs all, and a proof those that control reads.
// - An operand has elements that are not sound, and it must know which results they reach. That is
//   told in marks, which src/machine/machine.h defines.
//
// A program without segments, such as any .tes program, never calls back. The command line's
// callback, src/cli/worker.h, passes each request on to JAX in another process.

#ifndef TESSERA_DRIVER_HOST_H_
#define TESSERA_DRIVER_HOST_H_

#include "src/ir/program.h"
#include "src/machine/machine.h"

typedef int64_t tes_host_offsets_t[TES_MAX_RANK];

// An operand or a result.
typedef struct {
  tes_shape_t shape;  // as the segment sees it
  void** values;      // by replica, in row-major order; NULL if there are none

  // Marks are kept for each device's part of the array. With several replicas, a part is the whole.
  tes_shape_t part;
  tes_host_offsets_t* offsets;  // by device: where its part starts
  tes_marks_t* marks;           // by device

  // The callback sets this on an operand without values if they might have cleared some poison, as
  // those of a mask would. The driver may then run the program again and compute them.
  bool was_missed;
} tes_host_array_t;

typedef struct {
  tes_loc_t loc;
  tes_bytes_t stablehlo;  // empty if the one operand is only reshaped and cut anew
  int devices;
  int replicas;     // 1 to compute once on global arrays, or `devices` to compute on each one's own
  bool evaluates;   // values are wanted: every operand has them, and every result has room for them
  int64_t unknown;  // in a proof, the mark for an element that a TPU would compute differently
  // Marks stand for the origins of NaNs, so only a result's NaNs have any. One that the segment's
  // op number `i` makes, counted as in `segment_places`, gets the mark TES_MARK_UNWRITTEN - 1 - i.
  bool follows_nans;

  tes_host_array_t* inputs;
  size_t input_count;
  tes_host_array_t* outputs;
  size_t output_count;

  tes_arena_t* arena;  // for the results' marks; like the request, it lasts for the call
} tes_host_request_t;

// `answer` fills in the results' values if the request `evaluates`, and always their marks. Those
// start empty, which says that every element is sound: a callback that leaves them so while an
// operand has marks hides poison from the proof. One that cannot answer gives TES_INCONCLUSIVE,
// with an error in `diag`. It must not change an operand's values.
//
// Without `answer`, a program that needs it is TES_INCONCLUSIVE.
typedef struct {
  tes_status_t (*answer)(void* context, tes_diag_t* diag, const tes_host_request_t* request);
  void* context;
} tes_host_callback_t;

#endif  // TESSERA_DRIVER_HOST_H_
