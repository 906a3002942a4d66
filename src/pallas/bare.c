// A Mosaic module by itself does not say which operands are outputs, nor how large a windowed array
// is. The outputs are taken to be the last operands, as far back as each is written, and an array
// to be just as large as its windows reach.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"
#include "src/pallas/pallas.h"

enum { MAX_MEASURED_STEPS = 1 << 14 };

bool tes_pallas_needs_jaxlib(tes_bytes_t text) {
  if (tes_starts_with(text.data, TES_BYTECODE_MAGIC)) return true;
  for (const char* at = text.data; (at = strstr(at, " tpu.")); at++) {
    const char* after = at + 5 + strspn(at + 5, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (!tes_starts_with(after, " =")) return true;  // else it is an attribute's name
  }
  return false;
}

static int count_outputs(tes_ir_t* ir, const tes_mosaic_t* mosaic) {
  bool* is_written = TES_NEW_ARRAY(ir->arena, bool, mosaic->operand_count);
  for (const tes_mosaic_t* part = mosaic; part; part = part->next_part) {
    const uint8_t* writes = tes_mosaic_writes(ir, part);
    for (int i = 0; i < mosaic->operand_count; i++) is_written[i] |= writes[i] != 0;
  }
  int first = mosaic->operand_count;
  while (first > mosaic->prefetch_count && is_written[first - 1]) first--;
  return mosaic->operand_count - first;
}

// An op whose operands are the map's results at every step, folded to constants; else null.
static MlirOperation fold_index_map(tes_ir_t* ir, const tes_mosaic_t* mosaic, MlirOperation map) {
  int64_t steps = 1;
  for (int i = 0; i < mosaic->grid_rank; i++) {
    if (mosaic->extents[i] == TES_DYNAMIC || steps > MAX_MEASURED_STEPS) return (MlirOperation){0};
    steps *= mosaic->extents[i];
  }
  tes_values_t own = tes_block_arguments(ir, tes_op_block(map, 0));
  if (steps > MAX_MEASURED_STEPS || own.count < (size_t)mosaic->grid_rank) {
    return (MlirOperation){0};
  }
  MlirLocation loc = mlirOperationGetLocation(map);
  MlirModule module = tes_ir_module_create(ir, loc);
  tes_builder_t outer = tes_builder_at_end(ir, mlirModuleGetBody(module), loc);
  tes_builder_t b;
  tes_build_function(&outer, "indices", tes_values_types(ir, own), TES_NO_TYPES, &b);
  MlirValue* arguments = (MlirValue*)tes_block_arguments(ir, b.block).items;
  TES_VEC(MlirValue) all = {0};
  for (int64_t step = 0; step < steps; step++) {
    int64_t rest = step;
    for (int i = 0; i < mosaic->grid_rank; rest /= mosaic->extents[i++]) {
      arguments[i] = tes_build_i32(&b, rest % mosaic->extents[i]);
    }
    tes_values_t indices =
        tes_block_copy(&b, tes_op_block(map, 0), (tes_values_t){arguments, own.count});
    for (size_t i = 0; i < indices.count; i++) TES_PUSH(ir->arena, &all, indices.items[i]);
  }
  MlirOperation use =
      tes_build(&b, (tes_op_t){.kind = TES_OP_TES_INDICES, .operands = {all.items, all.count}});
  tes_build_effect(&b, TES_OP_FUNC_RETURN, TES_NO_VALUES);
  bool folded = tes_ir_verify(ir, mlirModuleGetOperation(module)) == TES_OK &&
                tes_ir_simplify(ir, module) == TES_OK;
  return folded ? use : (MlirOperation){0};
}

static bool measure_array(tes_ir_t* ir, const tes_mosaic_t* mosaic, int operand,
                          tes_shape_t* out_shape) {
  tes_shape_t block = *out_shape = tes_type_of(tes_mosaic_operand(mosaic, operand)).shape;
  MlirOperation map = tes_mosaic_index_map(mosaic, operand);
  if (mlirOperationIsNull(map) || block.rank == 0) return true;
  MlirOperation indices = fold_index_map(ir, mosaic, map);
  if (mlirOperationIsNull(indices)) return false;
  bool counts_elements =
      !mlirAttributeIsNull(tes_dictionary_get(tes_mosaic_window(mosaic, operand), "window_kind"));
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(indices); i++) {
    int64_t index = 0;
    int64_t size = block.dims[i % block.rank];
    if (!tes_value_as_int(mlirOperationGetOperand(indices, i), &index) || size > INT32_MAX) {
      return false;
    }
    int64_t* dim = &out_shape->dims[i % block.rank];
    *dim = TES_MAX(*dim, (int32_t)index * (counts_elements ? 1 : size) + size);
  }
  return tes_shape_is_valid(out_shape);
}

static void launch_once(tes_ir_t* ir, tes_kernel_t* kernel, tes_program_t* program) {
  tes_step_t step = {.kind = TES_STEP_LAUNCH, .loc = kernel->loc, .kernel = kernel};
  for (int i = 0; i < kernel->input_count + kernel->output_count; i++) {
    const tes_argument_t* argument = &kernel->arguments[i];
    int value = tes_program_add_value(
        ir->arena, program, (tes_value_t){.name = argument->name, .shape = argument->shape});
    bool is_input = i < kernel->input_count;
    TES_PUSH(ir->arena, is_input ? &step.operands : &step.results, value);
    TES_PUSH(ir->arena, is_input ? &program->inputs : &program->outputs,
             tes_program_port(program, value, false));
  }
  TES_PUSH(ir->arena, &program->steps, step);
  for (; kernel; kernel = kernel->next_part) TES_PUSH(ir->arena, &program->kernels, kernel);
}

tes_status_t tes_pallas_read_mosaic(tes_ir_t* ir, const char* path, tes_bytes_t source,
                                    const tes_chip_t* chip, int devices, bool for_verifier,
                                    tes_program_t* out_program) {
  tes_loc_t loc = TES_IN_FILE(path);
  tes_mosaic_t mosaic;
  TES_TRY(tes_mosaic_parse(ir, loc, source, &mosaic));
  int outputs = count_outputs(ir, &mosaic);
  tes_kernel_t* kernel = TES_NEW(ir->arena, tes_kernel_t);
  *kernel = (tes_kernel_t){
      .name = tes_attribute_string(ir, tes_op_attribute(mosaic.function, "sym_name"), "kernel"),
      .loc = *tes_op_loc(ir, mosaic.function),
      .input_count = mosaic.dynamic_extents + mosaic.operand_count - outputs,
      .output_count = outputs,
      .scratch_count = mosaic.scratch_count,
      .split_is_open = for_verifier,
      .collective_id = -1,
  };
  for (const tes_mosaic_t* part = &mosaic; part; part = part->next_part) {
    kernel->communicates |= tes_function_communicates(ir, part->function);
    if (tes_op_collect(ir, part->function, TES_OP_TPU_SEM_BARRIER).count) kernel->collective_id = 0;
  }
  kernel->arguments = TES_NEW_ARRAY(ir->arena, tes_argument_t, tes_kernel_argument_count(kernel));
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    int operand = i - mosaic.dynamic_extents;
    kernel->arguments[i] = (tes_argument_t){.shape = {.dtype = TES_I32}, .alias = -1};
    if (operand < 0 || operand >= mosaic.operand_count ||
        measure_array(ir, &mosaic, operand, &kernel->arguments[i].shape)) {
      continue;
    }
    return tes_fail(ir->diag, TES_INCONCLUSIVE, loc,
                    "the module does not tell how large operand %d is; give the StableHLO that "
                    "launches it, or the Pallas source",
                    operand);
  }
  tes_mosaic_name(ir, &mosaic, NULL, kernel);
  TES_TRY(tes_mosaic_build_launch(ir, chip, &mosaic, kernel));
  *out_program = (tes_program_t){.name = kernel->name, .mesh = {devices > 1, {devices}}};
  launch_once(ir, kernel, out_program);
  return TES_OK;
}
