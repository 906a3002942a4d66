// Matrix products of dense rows of words.

#ifndef TESSERA_MACHINE_OPS_MATMUL_H_
#define TESSERA_MACHINE_OPS_MATMUL_H_

#include "src/machine/core/code.h"

#define TES_MULTIPLIES_PER_STEP 1024

// For each of `batches`: a is m x k, b is k x n, or each the other way round if it is transposed.
typedef struct {
  int64_t batches, m, n, k;
  bool transpose_a;
  bool transpose_b;
  tes_dtype_t dtype;  // of the result
} tes_product_t;

// From the attributes transpose_a and transpose_b, and the operands a, b and acc, of rank 2.
tes_status_t tes_product_decode(tes_decoder_t* d, tes_instr_t* in, tes_product_t* out_product);

// Pallas writes `acc + a @ b` as a product onto zeros and a sum. If the sum being decoded is such a
// one, it takes the product's place, with `acc` for the zeros: two passes over the tile fewer.
void tes_product_absorb_sum(tes_decoder_t* d, tes_instr_t* sum);

// Both work on `sum` in place: the first adds the product to it, the second the product's poison.
void tes_product_add(const tes_product_t* p, const tes_word_t* a, const tes_word_t* b,
                     tes_word_t* sum);
void tes_product_spread(const tes_product_t* p, const tes_word_t* a, const tes_word_t* b,
                        tes_word_t* sum);

#endif  // TESSERA_MACHINE_OPS_MATMUL_H_
