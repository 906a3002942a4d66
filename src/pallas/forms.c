// MLIR does not verify Mosaic's ops. These are the ones that expansion looks inside; the machine
// checks the rest as it decodes them.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

// Each letter is a value: a memref, a vector or a scalar. A final '+' allows any number more.
static bool fits(tes_values_t values, const char* pattern) {
  size_t count = strcspn(pattern, "+");
  if (values.count < count || (values.count > count && !pattern[count])) return false;
  for (size_t i = 0; i < count; i++) {
    static const char letters[] = {
        [TES_TYPE_SCALAR] = 's', [TES_TYPE_VECTOR] = 'v', [TES_TYPE_MEMREF] = 'm'};
    if (letters[tes_type_of(values.items[i]).kind] != pattern[i]) return false;
  }
  return true;
}

static bool has_its_indices(tes_ir_t* ir, MlirOperation slice) {
  tes_values_t operands = tes_op_operands(ir, slice);
  tes_shape_t shape = tes_type_of(mlirOperationGetResult(slice, 0)).shape;
  size_t count = 1 + (size_t)shape.rank;
  for (int i = 0; i < shape.rank; i++) count += shape.dims[i] == TES_DYNAMIC;
  return operands.count == count && tes_type_of(operands.items[0]).shape.rank == shape.rank;
}

static bool has_its_references(tes_ir_t* ir, MlirOperation dma) {
  return fits(tes_op_segment(ir, dma, 0), "m") && fits(tes_op_segment(ir, dma, 2), "m") &&
         fits(tes_op_segment(ir, dma, 3), "m");
}

static bool has_its_body(tes_ir_t* ir, MlirOperation region) {
  MlirBlock body = tes_op_block(region, 0);
  return !mlirBlockIsNull(body) && tes_op_is(tes_block_last_op(body), "tpu.yield") &&
         tes_op_operands(ir, tes_block_last_op(body)).count == tes_op_results(ir, region).count;
}

static const struct form_t {
  const char* name;
  const char* operands;
  const char* results;
  bool (*is_whole)(tes_ir_t* ir, MlirOperation op);
} forms[] = {
    {"tpu.annotate", "m", "m", NULL},
    {"tpu.assume_multiple", "s", "s", NULL},
    {"tpu.enqueue_dma", "mmm+", "", has_its_references},
    {"tpu.matmul", "vv+", "v", NULL},
    {"tpu.memref_bitcast", "m", "m", NULL},
    {"tpu.memref_reshape", "m", "m", NULL},
    {"tpu.memref_slice", "m+", "m", has_its_indices},
    {"tpu.memref_squeeze", "m", "m", NULL},
    {"tpu.region", "", "+", has_its_body},
    {"tpu.sem_alloc", "", "m", NULL},
    {"tpu.sem_barrier", "", "m", NULL},
    {"tpu.sem_signal", "ms+", "", NULL},
    {"tpu.sem_wait", "ms", "", NULL},
    {"tpu.vector_store", "vm+", "", NULL},
    {"tpu.wait_dma2", "mmm+", "", NULL},
};

tes_status_t tes_mosaic_check_form(tes_ir_t* ir, MlirOperation op) {
  for (size_t i = 0; i < TES_COUNT(forms); i++) {
    const struct form_t* form = &forms[i];
    if (!tes_op_is(op, form->name)) continue;
    if (fits(tes_op_operands(ir, op), form->operands) &&
        fits(tes_op_results(ir, op), form->results) &&
        (!form->is_whole || form->is_whole(ir, op))) {
      return TES_OK;
    }
    return tes_op_error(ir, op, "%s lacks the operands, results or body that it must have",
                        form->name);
  }
  if (!tes_starts_with(tes_op_name(op), "tpu.memref_")) return TES_OK;
  return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, op), "the view %s is not modelled",
                  tes_op_name(op));
}
