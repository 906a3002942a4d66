// Builders for Mosaic's ops.

#ifndef TESSERA_TPU_OPS_H_
#define TESSERA_TPU_OPS_H_

#include "src/ir/builder.h"
#include "src/ir/kernel.h"

// On a slice: its dynamic sizes stop at an array's edge. Shipping rounds them up to these tiles,
// which a DMA needs, and which moves only padding besides.
#define TES_TPU_EDGE_TILES "tes.edge_tiles"

// One offset and size a dimension; constant sizes become static unless `edge_tiles` is given, which
// is null or holds, for each dimension, its tile or 0 for a size that stays as it is.
MlirValue tes_tpu_slice(tes_builder_t* b, MlirValue ref, const MlirValue* offsets,
                        const MlirValue* sizes, const int64_t* edge_tiles);

// `ref[index]`, without its first dimension.
MlirValue tes_tpu_index(tes_builder_t* b, MlirValue ref, MlirValue index);

typedef struct {
  MlirValue source;
  MlirValue target;
  MlirValue semaphore;
  const char* purpose;  // for reports
} tes_tpu_copy_t;

void tes_tpu_start(tes_builder_t* b, tes_tpu_copy_t copy);
void tes_tpu_wait(tes_builder_t* b, tes_tpu_copy_t copy);

// A buffer, or semaphores, until the end of the enclosing tpu.region.
MlirValue tes_tpu_allocate(tes_builder_t* b, const tes_shape_t* shape, tes_space_t space,
                           const char* name);

// The operands are a tile, a whole buffer, and an index for each of its dimensions.
void tes_tpu_store(tes_builder_t* b, tes_values_t operands);

// The caller ends the block with tpu.yield.
MlirOperation tes_tpu_region(tes_builder_t* b, tes_types_t results, tes_builder_t* out_body);

MlirValue tes_tpu_assume_multiple(tes_builder_t* b, MlirValue value, int64_t multiple);
MlirValue tes_tpu_core_id(tes_builder_t* b);

// The place of this core or vector subcore among the tes_kernel_core_count that share a grid.
MlirValue tes_tpu_worker_id(tes_builder_t* b, const tes_kernel_t* kernel);

// `operandSegmentSizes`.
#define TES_TPU_SEGMENTS(ir, ...)                                \
  {"operandSegmentSizes",                                        \
   tes_i32_array_attribute((ir), (const int32_t[]){__VA_ARGS__}, \
                           sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t))}

#endif  // TESSERA_TPU_OPS_H_
