// A pipeline works out an index map several times, as it looks ahead. So a map that prints is also
// copied to the start of the body, and only that copy keeps its prints.

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static tes_ops_t collect_prints(tes_ir_t* ir, MlirOperation map) {
  tes_ops_t prints = tes_op_collect(ir, map, TES_OP_TPU_LOG);
  tes_ops_t of_arrays = tes_op_collect(ir, map, TES_OP_TPU_LOG_BUFFER);
  for (size_t i = 0; i < of_arrays.count; i++) TES_PUSH(ir->arena, &prints, of_arrays.items[i]);
  return prints;
}

// A map that does not take the body's first parameters is refused later.
static bool takes_first_of(tes_values_t parameters, tes_values_t given) {
  bool fits = parameters.count <= given.count;
  for (size_t i = 0; i < parameters.count && fits; i++) {
    fits = mlirTypeEqual(mlirValueGetType(parameters.items[i]), mlirValueGetType(given.items[i]));
  }
  return fits;
}

void tes_mosaic_move_prints(tes_ir_t* ir, const tes_mosaic_t* mosaic) {
  MlirBlock body = tes_op_block(mosaic->function, 0);
  MlirOperation first = mlirBlockGetFirstOperation(body);
  tes_values_t given = tes_block_arguments(ir, body);
  for (int operand = mosaic->prefetch_count; operand < mosaic->operand_count; operand++) {
    MlirOperation map = tes_mosaic_index_map(mosaic, operand);
    if (mlirOperationIsNull(map) || mlirOperationEqual(map, mosaic->function)) continue;
    tes_ops_t prints = collect_prints(ir, map);
    if (prints.count == 0) continue;
    tes_values_t parameters = tes_block_arguments(ir, tes_op_block(map, 0));
    if (!takes_first_of(parameters, given)) continue;
    tes_builder_t b = tes_builder_before(ir, first);
    tes_block_copy(&b, tes_op_block(map, 0), (tes_values_t){given.items, parameters.count});
    for (size_t i = 0; i < prints.count; i++) {
      if (mlirOperationGetNumResults(prints.items[i]) == 0) mlirOperationDestroy(prints.items[i]);
    }
  }
}
