// What wgmma can multiply, and the descriptors of its operands in shared memory.

#ifndef TESSERA_HOPPER_LAYOUT_WGMMA_H_
#define TESSERA_HOPPER_LAYOUT_WGMMA_H_

#include "src/hopper/layout/shared.h"

// One instruction takes 64 rows, 32 bytes of K, and 8 to 256 columns in steps of 8.
enum {
  TES_HOPPER_WGMMA_M = 64,
  TES_HOPPER_WGMMA_K_BYTES = 32,
  TES_HOPPER_WGMMA_N_STEP = 8,
  TES_HOPPER_WGMMA_MAX_N = 256,
  TES_HOPPER_WGMMA_MAX_PENDING = 7,
};

typedef struct {
  int64_t m;
  int64_t n;
  int64_t k;
  tes_dtype_t input;
  tes_dtype_t accumulator;
} tes_hopper_product_t;

// Checks the types and shapes of a hopper.wgmma or a tes.dot.
tes_status_t tes_hopper_product_check(tes_ir_t* ir, MlirOperation op,
                                      tes_hopper_product_t* out_product);

// Checks that a descriptor can name operand 0 or 1, which is not a vector.
tes_status_t tes_hopper_operand_check(tes_ir_t* ir, const tes_hopper_shared_t* shared,
                                      MlirOperation wgmma, int operand,
                                      tes_hopper_view_t* out_view);

// All of a descriptor but its start address, which is added in units of 16 bytes.
uint64_t tes_hopper_descriptor(const tes_hopper_buffer_t* buffer, bool k_major);

#endif  // TESSERA_HOPPER_LAYOUT_WGMMA_H_
