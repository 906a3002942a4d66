// What decoding leaves in the `detail` of those instructions that src/symbolic interprets too.

#ifndef TESSERA_MACHINE_OPS_DETAILS_H_
#define TESSERA_MACHINE_OPS_DETAILS_H_

#include "src/machine/ops/gather.h"
#include "src/machine/ops/matmul.h"
#include "src/machine/ops/undefined.h"

// A load or a store: the box that it covers, from its indices on.
typedef struct {
  int64_t sizes[TES_MAX_RANK];
  int64_t steps[TES_MAX_RANK];
  bool is_indexed;
  bool is_masked;
} tes_access_detail_t;

// A rotation: the shift grows by `step` with each index along a second dimension.
typedef struct {
  int64_t step;
  int64_t stride;
  int64_t size;
} tes_skew_detail_t;

// A bitcast: the operand and the result, as rows of `columns` elements. A wide row is several
// narrow ones.
typedef struct {
  int from_bits;
  int to_bits;
  int columns;
} tes_packing_detail_t;

// Combines `count` elements into as many of `out` or, if `into_one`, all into the first.
typedef void (*tes_combine_t)(tes_word_t* restrict out, const tes_word_t* from, int64_t count,
                              bool into_one);

typedef struct {
  tes_gather_t targets;  // where each element of the source goes in the result
  tes_combine_t combine;
  tes_op_kind_t integer_op;  // that combines two elements, if they are integers
} tes_reduction_detail_t;

// A product. An operand whose dimensions are in no order that BLAS takes is gathered into one
// first.
typedef struct {
  tes_product_t product;
  tes_gather_t arrangements[2];
} tes_matmul_detail_t;

// The screen of an op that has no result for some operands; see undefined.h.
typedef struct {
  tes_partial_op_t kind;
  int bits;
} tes_screen_detail_t;

// A screen's operands: the op's right one; the same again, or the scalar that it is a broadcast of;
// and for a signed division the op's left one.
enum { TES_SCREEN_RIGHT, TES_SCREEN_JUDGED, TES_SCREEN_LEFT };

// The operands of a TPU's DMAs, signals and waits, by position.
enum {
  TES_DMA_SOURCE,
  TES_DMA_SEND_SEMAPHORE,
  TES_DMA_TARGET,
  TES_DMA_OWN_SEMAPHORE,
  TES_DMA_PEER
};
enum { TES_SIGNAL_SEMAPHORE, TES_SIGNAL_AMOUNT, TES_SIGNAL_PEER };
enum { TES_WAIT_SEMAPHORE, TES_WAIT_AMOUNT, TES_WAIT_TARGET };

#endif  // TESSERA_MACHINE_OPS_DETAILS_H_
