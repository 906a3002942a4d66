// The orders, besides that of its text, in which a Pallas program is proved.
//
// If dataflow orders every two steps that interact (interactions.h), there are none. Otherwise
// there can be too many to prove, and these are the extremes:
//
// - A launch that takes a semaphore of the program comes as early as it can, and as late. That puts
//   every access that can precede a wait before it, and frees every buffer that can be freed by
//   then.
// - Two launches that share a semaphore come back to back, in either order, with none of the
//   launches between them that might keep the devices in step. If they repeat, they also come as
//   far apart as they can, which brings the second up against the first one's next run.

#ifndef TESSERA_DRIVER_PROOF_ORDERS_H_
#define TESSERA_DRIVER_PROOF_ORDERS_H_

#include "src/driver/proof/interactions.h"

typedef struct {
  tes_steps_t* place;  // a list of steps in the program
  tes_steps_t steps;   // the same steps in another order, to put there
  const char* text;    // for a finding's note
} tes_order_t;

typedef struct {
  TES_VEC(tes_order_t) list;  // stops at one more than `most`
  size_t most;
  bool has_freedom;  // dataflow leaves two steps that interact unordered
  tes_loc_t loc;     // of one of those
} tes_orders_t;

// `repeats` says that the program runs several times in a row. Each order changes one list of
// steps, the program's or a block's. They live in the IR's arena, and the program is left as it is.
tes_orders_t tes_orders_find(tes_ir_t* ir, const tes_ties_t* ties, tes_program_t* program,
                             bool repeats, size_t most);

#endif  // TESSERA_DRIVER_PROOF_ORDERS_H_
