// Each builder writes the operand segments and the attributes that Mosaic's version 11 expects.

#include "src/tpu/ops.h"

#include "src/expand/scalar.h"
#include "src/ir/ops.h"

static MlirValue build_result(tes_builder_t* b, tes_op_t op) {
  return mlirOperationGetResult(tes_build(b, op), 0);
}

MlirValue tes_tpu_slice(tes_builder_t* b, MlirValue ref, const MlirValue* offsets,
                        const MlirValue* sizes, const int64_t* edge_tiles) {
  tes_type_t type = tes_type_of(ref);
  int rank = type.shape.rank;
  if (rank == 0) return ref;
  MlirValue operands[1 + 2 * TES_MAX_RANK] = {ref};
  int dynamic = 0;
  for (int i = 0; i < rank; i++) {
    operands[1 + i] = offsets[i];
    bool at_edge = edge_tiles && edge_tiles[i] > 0;
    if (!at_edge && tes_value_as_int(sizes[i], &type.shape.dims[i])) continue;
    type.shape.dims[i] = TES_DYNAMIC;
    operands[1 + rank + dynamic++] = sizes[i];
  }
  MlirAttribute tiles = edge_tiles && dynamic > 0
                            ? tes_i64_array_attribute(b->ir, edge_tiles, (size_t)rank)
                            : (MlirAttribute){NULL};
  return build_result(
      b, (tes_op_t){.kind = TES_OP_TPU_MEMREF_SLICE,
                    .operands = {operands, (size_t)(1 + rank + dynamic)},
                    .results = TES_TYPES(tes_memref_type(b->ir, &type.shape, type.space)),
                    .attributes = TES_ATTRIBUTES(TES_TPU_SEGMENTS(b->ir, 1, rank, dynamic),
                                                 {TES_TPU_EDGE_TILES, tiles})});
}

MlirValue tes_tpu_index(tes_builder_t* b, MlirValue ref, MlirValue index) {
  tes_type_t type = tes_type_of(ref);
  tes_shape_t inner = {.dtype = type.shape.dtype, .rank = type.shape.rank - 1};
  MlirValue offsets[TES_MAX_RANK] = {index};
  MlirValue sizes[TES_MAX_RANK] = {tes_build_i32(b, 1)};
  for (int i = 0; i < inner.rank; i++) {
    inner.dims[i] = type.shape.dims[i + 1];
    offsets[i + 1] = tes_build_i32(b, 0);
    sizes[i + 1] = tes_build_i32(b, inner.dims[i]);
  }
  MlirValue slice = tes_tpu_slice(b, ref, offsets, sizes, NULL);
  return tes_build_value(b, TES_OP_TPU_MEMREF_SQUEEZE, tes_memref_type(b->ir, &inner, type.space),
                         TES_VALUES(slice));
}

void tes_tpu_start(tes_builder_t* b, tes_tpu_copy_t copy) {
  tes_build(b, (tes_op_t){.kind = TES_OP_TPU_ENQUEUE_DMA,
                          .operands = TES_VALUES(copy.source, copy.target, copy.semaphore),
                          .attributes = TES_ATTRIBUTES(
                              TES_TPU_SEGMENTS(b->ir, 1, 0, 1, 1, 0, 0),
                              {"priority", tes_i32_attribute(b->ir, 0)},
                              {"strict_ordering", tes_bool_attribute(b->ir, false)},
                              {"tes.purpose", tes_string_attribute(b->ir, copy.purpose)})});
}

void tes_tpu_wait(tes_builder_t* b, tes_tpu_copy_t copy) {
  tes_build(b, (tes_op_t){.kind = TES_OP_TPU_WAIT_DMA2,
                          .operands = TES_VALUES(copy.semaphore, copy.source, copy.target),
                          .attributes = TES_ATTRIBUTES(
                              TES_TPU_SEGMENTS(b->ir, 1, 1, 1, 0, 0),
                              {"strict_ordering", tes_bool_attribute(b->ir, false)},
                              {"tes.purpose", tes_string_attribute(b->ir, copy.purpose)})});
}

MlirValue tes_tpu_allocate(tes_builder_t* b, const tes_shape_t* shape, tes_space_t space,
                           const char* name) {
  bool is_semaphore = space == TES_SPACE_SEMAPHORE;
  tes_attribute_t attributes[] = {{"tes.name", tes_string_attribute(b->ir, name)},
                                  TES_TPU_SEGMENTS(b->ir, 0, 0)};
  return build_result(b,
                      (tes_op_t){.kind = is_semaphore ? TES_OP_TPU_SEM_ALLOC : TES_OP_MEMREF_ALLOCA,
                                 .results = TES_TYPES(tes_memref_type(b->ir, shape, space)),
                                 .attributes = {attributes, is_semaphore ? 1 : 2}});
}

void tes_tpu_store(tes_builder_t* b, tes_values_t operands) {
  tes_build(b, (tes_op_t){.kind = TES_OP_TPU_VECTOR_STORE,
                          .operands = operands,
                          .attributes = TES_ATTRIBUTES(
                              TES_TPU_SEGMENTS(b->ir, 1, 1, (int32_t)operands.count - 2, 0),
                              {"add", tes_bool_attribute(b->ir, false)},
                              {"strides", tes_i32_array_attribute(b->ir, NULL, 0)})});
}

MlirOperation tes_tpu_region(tes_builder_t* b, tes_types_t results, tes_builder_t* out_body) {
  MlirOperation op =
      tes_build(b, (tes_op_t){.kind = TES_OP_TPU_REGION, .results = results, .regions = 1});
  *out_body = tes_builder_enter(b, op, 0, TES_NO_TYPES);
  return op;
}

MlirValue tes_tpu_assume_multiple(tes_builder_t* b, MlirValue value, int64_t multiple) {
  return build_result(
      b, (tes_op_t){.kind = TES_OP_TPU_ASSUME_MULTIPLE,
                    .operands = TES_VALUES(value),
                    .results = TES_TYPES(mlirValueGetType(value)),
                    .attributes =
                        TES_ATTRIBUTES({"multiple", tes_i32_attribute(b->ir, (int32_t)multiple)})});
}

MlirValue tes_tpu_core_id(tes_builder_t* b) {
  return tes_build_value(b, TES_OP_TES_CORE_ID, tes_scalar_type(b->ir, TES_I32), TES_NO_VALUES);
}

// Mosaic numbers SparseCores and their subcores apart, so there it is made of the two.
MlirValue tes_tpu_worker_id(tes_builder_t* b, const tes_kernel_t* kernel) {
  if (kernel->subcores <= 1) return tes_tpu_core_id(b);
  MlirType i32 = tes_scalar_type(b->ir, TES_I32);
  MlirValue core = tes_build_value(b, TES_OP_TPU_CORE_ID, i32, TES_NO_VALUES);
  MlirValue first = tes_scalar_mul(b, core, tes_build_i32(b, kernel->subcores));
  return tes_scalar_add(b, first, tes_build_value(b, TES_OP_TPU_SUBCORE_ID, i32, TES_NO_VALUES));
}
