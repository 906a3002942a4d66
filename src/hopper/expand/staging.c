// Tiles that pass through a consumer's own shared buffer: a B operand that was not fetched on its
// way in, and a product on its way out.

#include "mlir-c/BuiltinAttributes.h"
#include "src/base/integers.h"
#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/registers.h"
#include "src/hopper/layout/tma.h"

enum {
  ROWS_PER_COPY = 8,
  RESULT_SLOTS = 2,
  BARRIER_ALLOWANCE = 1024,  // bytes kept free for the rings' barriers
};

static MlirValue own_part(tes_builder_t* b, MlirValue buffer) {
  return tes_hopper_build_index(b, buffer, tes_hopper_build_warpgroup_id(b));
}

static void store_tile(tes_builder_t* b, MlirValue tile, MlirValue view, bool transposed) {
  if (transposed) {
    tes_shape_t shape = tes_type_of(view).shape;
    MlirAttribute order = tes_i64_array_attribute(b->ir, (int64_t[]){1, 0}, 2);
    tile = tes_hopper_result(tes_build(b, (tes_op_t){TES_OP_VECTOR_TRANSPOSE, TES_VALUES(tile),
                                                     TES_TYPES(tes_vector_type(b->ir, &shape)),
                                                     TES_ATTRIBUTES({"permutation", order}), 0}));
  }
  tes_build_effect(b, TES_OP_TES_STORE, TES_VALUES(tile, view));
}

// A few rows at a time, as the accumulators leave few registers.
static void copy_in_rows(tes_builder_t* b, MlirOperation load, MlirValue view, bool transposed) {
  tes_hopper_view_t box = tes_hopper_view_of_box(b->ir, load);
  tes_shape_t shape = tes_type_of(tes_hopper_result(load)).shape;
  int dims[TES_MAX_RANK];
  tes_hopper_match_dims(&shape, box.box, box.rank, dims);
  tes_builder_t body;
  MlirValue zero = tes_build_i32(b, 0);
  tes_build_for(b, zero, tes_build_i32(b, shape.dims[0] / ROWS_PER_COPY), TES_NO_VALUES, &body);
  MlirValue row = tes_scalar_mul(&body, mlirBlockGetArgument(body.block, 0),
                                 tes_build_i32(&body, ROWS_PER_COPY));
  TES_PUSH(b->ir->arena, &box.offsets[dims[0]].terms, row);
  box.box[dims[0]] = shape.dims[0] = ROWS_PER_COPY;
  MlirOperation rows = tes_hopper_build_box(&body, TES_OP_HOPPER_LOAD_BOX, &box, TES_NO_VALUES,
                                            TES_TYPES(tes_vector_type(b->ir, &shape)));
  store_tile(&body, tes_hopper_result(rows),
             tes_hopper_build_slice(&body, view, transposed, row, ROWS_PER_COPY), transposed);
  tes_build_effect(&body, TES_OP_SCF_YIELD, TES_NO_VALUES);
}

static void stage_operand(tes_hopper_expansion_t* expansion, MlirOperation wgmma) {
  MlirValue tile = tes_hopper_operand(wgmma, 1);
  tes_shape_t shape = tes_type_of(tile).shape;
  bool transposed = tes_dtype_bytes(shape.dtype) != 2 && !tes_hopper_is_k_major(wgmma, 1);
  if (transposed) tes_hopper_set_flag(expansion->ir, wgmma, "transpose_b", true);
  tes_shape_t all = {
      shape.dtype, 3, {expansion->consumers, shape.dims[transposed], shape.dims[!transposed]}};
  MlirValue buffer =
      tes_hopper_add_scratch(expansion, wgmma, "dot.operand", all, (tes_attribute_t){0});

  MlirOperation load = tes_value_definition(tile);
  bool copies = tes_op_is(load, TES_OP_HOPPER_LOAD_BOX) && tes_hopper_has_one_use(tile);
  tes_builder_t b = tes_builder_before(expansion->ir, copies ? load : wgmma);
  MlirValue view = own_part(&b, buffer);
  mlirOperationSetOperand(wgmma, 1, view);
  if (copies) {
    copy_in_rows(&b, load, view, transposed);
    mlirOperationDestroy(load);
  } else {
    store_tile(&b, tile, view, transposed);
  }
}

tes_status_t tes_hopper_stage_operands(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_ops_t wgmmas =
      tes_op_collect(expansion->ir, expansion->kernel->function, TES_OP_HOPPER_WGMMA);
  for (size_t i = 0; i < wgmmas.count; i++) {
    if (tes_hopper_is_vector(tes_hopper_operand(wgmmas.items[i], 1))) {
      stage_operand(expansion, wgmmas.items[i]);
    }
  }
  return TES_OK;
}

// [consumers, slots, rows, columns], with as many columns as the widest swizzle that fits.
static tes_shape_t result_buffer(const tes_hopper_expansion_t* expansion, MlirOperation store) {
  tes_shape_t tile = tes_type_of(tes_hopper_operand(store, 1)).shape;
  int64_t columns = tes_gcd(tile.dims[1], TES_HOPPER_WIDEST_SWIZZLE / tes_dtype_bytes(tile.dtype));
  int64_t slots = TES_MIN(tile.dims[1] / columns, RESULT_SLOTS);
  return (tes_shape_t){tile.dtype, 4, {expansion->consumers, slots, tile.dims[0], columns}};
}

static bool can_stage(tes_ir_t* ir, const tes_hopper_registers_t* registers, MlirOperation op) {
  if (!tes_op_is(op, TES_OP_HOPPER_STORE_BOX)) return false;
  tes_hopper_layout_t layout = tes_hopper_layout(registers, tes_hopper_operand(op, 1));
  tes_hopper_view_t box = tes_hopper_view_of_box(ir, op);
  return layout.is_fragment && layout.shape.rank == 2 && layout.dims[0].kind == TES_HOPPER_ROW &&
         layout.dims[1].kind == TES_HOPPER_COLUMN &&
         layout.shape.dims[0] % layout.dims[0].period == 0 &&
         layout.shape.dims[1] % layout.dims[1].period == 0 &&
         !tes_hopper_tma_obstacle(ir->arena, &box);
}

static MlirValue build_columns(tes_builder_t* b, MlirValue tile, int64_t first, int64_t count) {
  tes_ir_t* ir = b->ir;
  tes_shape_t shape = tes_type_of(tile).shape;
  shape.dims[1] = count;
  const int64_t lists[3][2] = {{0, first}, {shape.dims[0], count}, {1, 1}};
  MlirAttribute arrays[3];
  for (int i = 0; i < 3; i++) {
    MlirAttribute pair[] = {tes_i64_attribute(ir, lists[i][0]), tes_i64_attribute(ir, lists[i][1])};
    arrays[i] = mlirArrayAttrGet(ir->context, 2, pair);
  }
  return tes_hopper_result(tes_build(
      b, (tes_op_t){
             TES_OP_VECTOR_EXTRACT_STRIDED_SLICE, TES_VALUES(tile),
             TES_TYPES(tes_vector_type(ir, &shape)),
             TES_ATTRIBUTES({"offsets", arrays[0]}, {"sizes", arrays[1]}, {"strides", arrays[2]}),
             0}));
}

// While TMA drains one slot, the warpgroup fills the other. The first wait is for whole stores, so
// that two writes of one element stay in order.
static void stage_result(tes_hopper_expansion_t* expansion, MlirOperation store) {
  tes_ir_t* ir = expansion->ir;
  tes_hopper_view_t box = tes_hopper_view_of_box(ir, store);
  tes_shape_t shape = result_buffer(expansion, store);
  int64_t columns = shape.dims[3];
  int bytes = (int)columns * tes_dtype_bytes(shape.dtype);
  MlirValue buffer = tes_hopper_add_scratch(
      expansion, store,
      tes_format(ir->arena, "%s.tiles", expansion->kernel->arguments[box.argument].name), shape,
      (tes_attribute_t){"hopper.swizzle",
                        tes_i32_attribute(ir, bytes > TES_HOPPER_CHUNK_BYTES ? bytes : 0)});
  tes_builder_t b = tes_builder_before(ir, store);
  MlirValue slots = own_part(&b, buffer);
  int last = box.rank - 1;
  int64_t pieces = box.box[last] / columns;
  box.box[last] = columns;
  tes_hopper_build_with(&b, TES_OP_HOPPER_TMA_STORE_WAIT, TES_NO_VALUES, "pending", 0);
  for (int64_t i = 0; i < pieces; i++) {
    if (i >= RESULT_SLOTS) {
      MlirOperation wait = tes_hopper_build_with(&b, TES_OP_HOPPER_TMA_STORE_WAIT, TES_NO_VALUES,
                                                 "pending", RESULT_SLOTS - 1);
      tes_hopper_set_flag(ir, wait, "read_only", true);
    }
    MlirValue slot = tes_hopper_build_index(&b, slots, tes_build_i32(&b, i % RESULT_SLOTS));
    store_tile(&b, build_columns(&b, tes_hopper_operand(store, 1), i * columns, columns), slot,
               false);
    tes_hopper_build_box(&b, TES_OP_HOPPER_TMA_STORE, &box, TES_VALUES(slot), TES_NO_TYPES);
    box.offsets[last].constant += columns;
  }
  mlirOperationDestroy(store);
}

// TMA's writes are not ordered with the threads' own accesses, so it takes all of an array's or
// none. It also leaves an array alone if there is no room for the buffers.
static tes_ops_t stores_to_stage(tes_hopper_expansion_t* expansion,
                                 const tes_hopper_registers_t* registers, MlirValue array,
                                 int64_t* room) {
  tes_ops_t stores = {0};
  int64_t bytes = 0;
  for (MlirOpOperand use = mlirValueGetFirstUse(array); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    if (!can_stage(expansion->ir, registers, op)) return (tes_ops_t){0};
    tes_shape_t shape = result_buffer(expansion, op);
    bytes += tes_shape_bytes(&shape);
    TES_PUSH(expansion->ir->arena, &stores, op);
  }
  if (bytes > *room) return (tes_ops_t){0};
  *room -= bytes;
  return stores;
}

tes_status_t tes_hopper_stage_results(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  if (expansion->is_explicit) return TES_OK;
  const tes_kernel_t* kernel = expansion->kernel;
  tes_hopper_registers_t registers;
  TES_TRY(tes_hopper_registers_infer(expansion->ir, kernel->function, &registers));
  int arrays = tes_kernel_buffer_count(kernel);
  int before = tes_kernel_argument_count(kernel);
  int64_t room = expansion->chip->shared_bytes - BARRIER_ALLOWANCE;
  for (int i = arrays; i < before; i++) room -= tes_shape_bytes(&kernel->arguments[i].shape);
  MlirBlock body = tes_op_block(kernel->function, 0);
  for (int i = 0; i < arrays; i++) {
    tes_ops_t stores = stores_to_stage(expansion, &registers, mlirBlockGetArgument(body, i), &room);
    for (size_t s = 0; s < stores.count; s++) stage_result(expansion, stores.items[s]);
  }
  if (tes_kernel_argument_count(kernel) == before) return TES_OK;
  tes_builder_t b = tes_builder_before(expansion->ir, tes_block_last_op(body));
  MlirOperation wait =
      tes_hopper_build_with(&b, TES_OP_HOPPER_TMA_STORE_WAIT, TES_NO_VALUES, "pending", 0);
  tes_hopper_set_flag(expansion->ir, wait, "read_only", true);
  return TES_OK;
}
