// What the passes over one kernel share, and the passes, in the order that expand.c runs them.

#ifndef TESSERA_TPU_UNIT_H_
#define TESSERA_TPU_UNIT_H_

#include "src/ir/kernel.h"
#include "src/ir/ops.h"
#include "src/target/chip.h"

typedef struct {
  tes_ir_t* ir;
  const tes_chip_t* chip;
  tes_kernel_t* kernel;
} tes_tpu_unit_t;

// Marks a tes.parallel or tes.pipeline that each core runs in full, as it lies in one's share.
#define TES_TPU_UNSHARED "unshared"

// Before v5, VMEM holds nothing between kernels: the compiler copies an argument in and out.
static inline bool tes_tpu_keeps_vmem(const tes_chip_t* chip) { return chip->generation >= 5; }

static inline MlirValue tes_tpu_argument(const tes_kernel_t* kernel, int index) {
  return mlirBlockGetArgument(tes_op_block(kernel->function, 0), index);
}

void tes_tpu_lower_views(const tes_tpu_unit_t* unit);              // lower.c
tes_status_t tes_tpu_check_arguments(const tes_tpu_unit_t* unit);  // check_features.c
void tes_tpu_stage_accesses(const tes_tpu_unit_t* unit);           // stage.c
tes_status_t tes_tpu_check_copies(const tes_tpu_unit_t* unit);     // check_alignment.c
tes_status_t tes_tpu_check_accesses(const tes_tpu_unit_t* unit);   // check_alignment.c
tes_status_t tes_tpu_check_ops(const tes_tpu_unit_t* unit);        // check_features.c
tes_status_t tes_tpu_expand_parallel(const tes_tpu_unit_t* unit, MlirOperation op);  // parallel.c
tes_status_t tes_tpu_expand_pipeline(const tes_tpu_unit_t* unit, MlirOperation op);  // stream.c
void tes_tpu_settle_barrier(const tes_tpu_unit_t* unit);                             // barrier.c
void tes_tpu_find_flights(const tes_tpu_unit_t* unit);                               // flight.c
void tes_tpu_lower_tiles(const tes_tpu_unit_t* unit);                                // lower.c
void tes_tpu_widen_arithmetic(const tes_tpu_unit_t* unit);                           // widen.c
tes_status_t tes_tpu_check_capacity(const tes_tpu_unit_t* unit);                     // capacity.c

// The most that the buffers of an expanded kernel take of `space` at one time.
int64_t tes_tpu_bytes_used(const tes_tpu_unit_t* unit, tes_space_t space);

#endif  // TESSERA_TPU_UNIT_H_
