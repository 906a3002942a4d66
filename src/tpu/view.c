// Folds a chain of slices and squeezes into one range for each dimension of the buffer under it.

#include "src/tpu/view.h"

#include "mlir-c/BuiltinAttributes.h"
#include "src/base/integers.h"
#include "src/ir/factor.h"

MlirValue tes_tpu_view_parent(MlirValue ref) {
  bool narrows = tes_value_is_from(ref, TES_OP_TPU_MEMREF_SLICE) ||
                 tes_value_is_from(ref, TES_OP_TPU_MEMREF_SQUEEZE);
  return narrows ? mlirOperationGetOperand(tes_value_definition(ref), 0) : (MlirValue){NULL};
}

void tes_tpu_view_narrow(tes_ir_t* ir, tes_tpu_view_t* view, int dimension, MlirValue offset,
                         int64_t size) {
  tes_tpu_range_t* range = &view->ranges[view->root_dimensions[dimension]];
  int64_t constant;
  bool is_constant = range->offset != TES_DYNAMIC && tes_value_as_int(offset, &constant);
  range->offset = is_constant ? range->offset + constant : TES_DYNAMIC;
  range->offset_factor = tes_gcd(range->offset_factor, tes_value_factor(offset));
  range->size = size;
  range->size_factor = size;
  TES_PUSH(ir->arena, &range->terms, offset);
}

static void apply_slice(tes_ir_t* ir, tes_tpu_view_t* view, MlirValue slice) {
  MlirOperation op = tes_value_definition(slice);
  tes_shape_t shape = tes_type_of(slice).shape;
  int next_size = 1 + view->rank;
  for (int i = 0; i < view->rank; i++) {
    tes_tpu_view_narrow(ir, view, i, mlirOperationGetOperand(op, 1 + i), shape.dims[i]);
    if (shape.dims[i] != TES_DYNAMIC) continue;
    view->ranges[view->root_dimensions[i]].size_factor =
        tes_value_factor(mlirOperationGetOperand(op, next_size++));
  }
}

// Of several dimensions of size 1, the last ones stay.
static void apply_squeeze(tes_tpu_view_t* view, MlirValue squeeze) {
  tes_shape_t shape = tes_type_of(squeeze).shape;
  int kept[TES_MAX_RANK] = {0};
  int to = shape.rank - 1;
  for (int from = view->rank - 1; from >= 0 && to >= 0; from--) {
    int dimension = view->root_dimensions[from];
    if (view->ranges[dimension].size == shape.dims[to]) kept[to--] = dimension;
  }
  view->rank = shape.rank;
  memcpy(view->root_dimensions, kept, sizeof kept);
}

tes_tpu_view_t tes_tpu_view_of(tes_ir_t* ir, MlirValue ref) {
  TES_VEC(MlirValue) chain = {0};
  for (; !mlirValueIsNull(tes_tpu_view_parent(ref)); ref = tes_tpu_view_parent(ref)) {
    TES_PUSH(ir->arena, &chain, ref);
  }
  tes_tpu_view_t view = {.root = ref, .type = tes_type_of(ref)};
  view.rank = view.type.shape.rank;
  for (int i = 0; i < view.rank; i++) {
    int64_t size = view.type.shape.dims[i];
    view.ranges[i] = (tes_tpu_range_t){.size = size, .size_factor = size == TES_DYNAMIC ? 1 : size};
    view.root_dimensions[i] = i;
  }
  for (size_t i = chain.count; i-- > 0;) {
    if (tes_value_is_from(chain.items[i], TES_OP_TPU_MEMREF_SLICE)) {
      apply_slice(ir, &view, chain.items[i]);
    } else {
      apply_squeeze(&view, chain.items[i]);
    }
  }
  return view;
}

static MlirOperation owner_of_argument(MlirValue argument) {
  return mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(argument));
}

MlirValue tes_tpu_storage(const tes_job_t* job, MlirValue ref) {
  ref = tes_reference_root(ref);
  if (!mlirValueIsABlockArgument(ref)) {
    bool allocates = tes_op_allocates(tes_value_definition(ref));
    return allocates ? ref : (MlirValue){NULL};
  }
  if (tes_op_is(owner_of_argument(ref), TES_OP_TES_PIPELINE)) return ref;
  if (!tes_op_is(owner_of_argument(ref), TES_OP_FUNC_FUNC)) return (MlirValue){NULL};
  const tes_kernel_t* kernel = job->kernel;
  int index = (int)mlirBlockArgumentGetArgNumber(ref);
  bool is_output = index >= kernel->input_count && index < tes_kernel_buffer_count(kernel);
  int alias = is_output ? kernel->arguments[index].alias : -1;
  return alias < 0 ? ref : tes_tpu_argument(kernel, alias);
}

const char* tes_tpu_name(const tes_job_t* job, MlirValue ref) {
  static const char fallback[] = "a buffer";
  ref = tes_reference_root(ref);
  if (!mlirValueIsABlockArgument(ref)) {
    MlirAttribute name = tes_op_attribute(tes_value_definition(ref), "tes.name");
    return tes_attribute_string(job->ir, name, fallback);
  }
  MlirOperation owner = owner_of_argument(ref);
  intptr_t index = mlirBlockArgumentGetArgNumber(ref);
  if (tes_op_is(owner, TES_OP_FUNC_FUNC)) return job->kernel->arguments[index].name;
  if (!tes_op_is(owner, TES_OP_TES_PIPELINE)) return fallback;
  index -= mlirArrayAttrGetNumElements(tes_op_attribute(owner, "names"));
  MlirAttribute keys = mlirArrayAttrGetElement(tes_op_attribute(owner, "windows"), index);
  return tes_attribute_string(job->ir, tes_dictionary_get(keys, "name"), fallback);
}

int64_t tes_tpu_tile(const tes_type_t* type, int dimension) {
  bool is_tiled = type->space != TES_SPACE_SEMAPHORE && type->space != TES_SPACE_SMEM;
  return is_tiled ? tes_tile_extent(&type->shape, dimension) : 1;
}

int64_t tes_tpu_copy_tile(const tes_job_t* job, const tes_type_t* type, int dimension) {
  enum { GRANULE_WORDS = 8 };
  int64_t tile = tes_tpu_tile(type, dimension);
  if (tile == 1 || type->shape.rank > 1 || !tes_tpu_targets_subcores(job)) return tile;
  return (int64_t)GRANULE_WORDS * tes_tile_packing(type->shape.dtype);
}
