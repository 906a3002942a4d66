// Reads the operands and attributes of a tes.pipeline, and fills in the defaults.

#include "src/expand/pipeline.h"

#include "mlir-c/BuiltinAttributes.h"
#include "src/ir/ops.h"

static int list_size(MlirAttribute list) {
  return mlirAttributeIsNull(list) ? 0 : (int)mlirArrayAttrGetNumElements(list);
}

static int int_key(MlirAttribute keys, const char* name, int fallback) {
  int64_t value = tes_attribute_int(tes_dictionary_get(keys, name), fallback);
  return (int)TES_MAX(TES_MIN(value, INT32_MAX), -INT32_MAX);
}

static bool flag(MlirOperation op, const char* name) {
  return tes_attribute_int(tes_op_attribute(op, name), 0) != 0;
}

static tes_window_t read_window(tes_ir_t* ir, MlirAttribute keys, MlirValue reference,
                                MlirValue buffer) {
  const char* direction = tes_attribute_string(ir, tes_dictionary_get(keys, "direction"), "in");
  return (tes_window_t){
      .name = tes_attribute_string(ir, tes_dictionary_get(keys, "name"), "window"),
      .reference = reference,
      .buffer = buffer,
      .type = tes_type_of(buffer),
      .is_input = !tes_streq(direction, "out"),
      .is_output = !tes_streq(direction, "in"),
      .clip = int_key(keys, "clip", 0) != 0,
      .buffers = int_key(keys, "buffers", 2),
      .prefetched = int_key(keys, "prefetched", 0),
      .slots_argument = int_key(keys, "slots", -1),
      .semaphores_argument = int_key(keys, "semaphores", -1),
  };
}

tes_status_t tes_pipeline_read(tes_ir_t* ir, MlirOperation op, tes_pipeline_t* out_pipeline) {
  MlirAttribute windows = tes_op_attribute(op, "windows");
  tes_values_t operands = tes_op_operands(ir, op);
  int rank = list_size(tes_op_attribute(op, "names"));
  int count = list_size(windows);
  *out_pipeline = (tes_pipeline_t){
      .op = op,
      .extents = {operands.items, (size_t)rank},
      .carried = {operands.items + rank + count, operands.count - (size_t)(rank + count)},
      .windows = TES_NEW_ARRAY(ir->arena, tes_window_t, count),
      .window_count = count,
      .offsets = tes_op_block(op, 0),
      .body = tes_op_block(op, 1),
      .synchronous = flag(op, "synchronous"),
      .trace = flag(op, "trace"),
      .prefetch_only = flag(op, "prefetch_only"),
  };
  int offset_count = 0;
  for (int i = 0; i < count; i++) {
    tes_window_t* window = &out_pipeline->windows[i];
    *window = read_window(ir, mlirArrayAttrGetElement(windows, i), operands.items[rank + i],
                          mlirBlockGetArgument(out_pipeline->body, rank + i));
    window->first_offset = offset_count;
    offset_count += window->type.shape.rank;
    if (window->buffers < 1 || window->buffers > TES_MAX_BUFFERS) {
      return tes_op_error(ir, op, "window %s has %d buffers; it can have 1 to %d", window->name,
                          window->buffers, TES_MAX_BUFFERS);
    }
  }
  return TES_OK;
}

MlirValue tes_pipeline_offset(const tes_pipeline_t* pipeline, const tes_window_t* window,
                              int dimension) {
  return mlirOperationGetOperand(tes_block_last_op(pipeline->offsets),
                                 window->first_offset + dimension);
}
