// Mosaic's stable form is the same IR with a prefix on every op, which keeps a reader from checking
// the ops before it has upgraded them from the stated version.

#include "mlir-c/AffineExpr.h"
#include "mlir-c/AffineMap.h"
#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/expand/recipe.h"
#include "src/tpu/passes.h"

// The oldest that JAX itself writes. Later ones only add operands that no op here needs.
enum { MOSAIC_VERSION = 11 };

typedef struct {
  tes_ir_t* ir;
  const tes_chip_t* chip;
  const tes_kernel_t* kernel;
  tes_map_t values;
  MlirValue core;
  MlirValue subcore;
} writer_t;

// Without the directory, so that the bytes do not depend on where the source was.
static MlirLocation shipped_location(tes_ir_t* ir, tes_loc_t loc) {
  if (!loc.file) return mlirLocationUnknownGet(ir->context);
  return mlirLocationFileLineColGet(ir->context, tes_ref(tes_path_base(loc.file)),
                                    (unsigned)loc.line, (unsigned)loc.column);
}

// A SparseCore has no ANY.
static MlirType shipped_type(const writer_t* writer, MlirValue value) {
  MlirType type = mlirValueGetType(value);
  if (writer->kernel->core_kind == TES_CORE_TENSOR || !mlirTypeIsAMemRef(type)) return type;
  tes_type_t ref = tes_type_of(value);
  return ref.space == TES_SPACE_ANY ? tes_memref_type(writer->ir, &ref.shape, TES_SPACE_HBM) : type;
}

// The types of `values`, after `skip` that the caller fills in.
static MlirType* shipped_types(const writer_t* writer, tes_values_t values, size_t skip) {
  MlirType* types = TES_NEW_ARRAY(writer->ir->arena, MlirType, skip + values.count);
  for (size_t i = 0; i < values.count; i++) types[skip + i] = shipped_type(writer, values.items[i]);
  return types;
}

static void map_values(writer_t* writer, tes_values_t from, const MlirValue* to) {
  for (size_t i = 0; i < from.count; i++) {
    tes_mapping_put(writer->ir, &writer->values, from.items[i], to[i]);
  }
}

static tes_attributes_t shipped_attributes(tes_ir_t* ir, MlirOperation op) {
  TES_VEC(tes_attribute_t) kept = {0};
  intptr_t count = mlirOperationGetNumAttributes(op);
  for (intptr_t i = 0; i < count; i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    const char* name = tes_ir_string(ir, mlirIdentifierStr(attribute.name));
    if (tes_starts_with(name, "tes.")) continue;
    TES_PUSH(ir->arena, &kept, (tes_attribute_t){name, attribute.attribute});
  }
  return (tes_attributes_t){kept.items, kept.count};
}

static void write_block(writer_t* writer, tes_builder_t* b, MlirBlock block);

static void write_op(writer_t* writer, tes_builder_t* b, MlirOperation op) {
  tes_ir_t* ir = writer->ir;
  tes_values_t results = tes_op_results(ir, op);
  bool is_core = tes_op_is(op, TES_OP_TES_CORE_ID) || tes_op_is(op, TES_OP_TPU_CORE_ID);
  if (is_core || tes_op_is(op, TES_OP_TPU_SUBCORE_ID)) {
    map_values(writer, results, is_core ? &writer->core : &writer->subcore);
    return;
  }
  if (tes_op_is(op, TES_OP_TES_CONFINE)) {
    MlirValue buffer = tes_mapping_get(&writer->values, mlirOperationGetOperand(op, 0));
    map_values(writer, results, &buffer);
  }
  if (tes_op_in_dialect(op, TES_DIALECT_TES)) return;
  size_t count = (size_t)mlirOperationGetNumOperands(op);
  MlirValue* operands = TES_NEW_ARRAY(ir->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) {
    operands[i] = tes_mapping_get(&writer->values, mlirOperationGetOperand(op, (intptr_t)i));
  }
  b->loc = shipped_location(ir, *tes_op_loc(ir, op));
  int regions = (int)mlirOperationGetNumRegions(op);
  const char* name = tes_format(ir->arena, "stable_mosaic.%s", tes_op_name(op));
  MlirOperation written =
      tes_build_named(b, name,
                      (tes_op_t){.operands = {operands, count},
                                 .results = {shipped_types(writer, results, 0), results.count},
                                 .attributes = shipped_attributes(ir, op),
                                 .regions = regions});
  map_values(writer, results, tes_op_results(ir, written).items);
  for (int i = 0; i < regions; i++) {
    MlirBlock block = tes_op_block(op, i);
    if (mlirBlockIsNull(block)) continue;
    tes_values_t arguments = tes_block_arguments(ir, block);
    tes_builder_t inside = tes_builder_enter(
        b, written, i, (tes_types_t){shipped_types(writer, arguments, 0), arguments.count});
    map_values(writer, arguments, tes_block_arguments(ir, inside.block).items);
    write_block(writer, &inside, block);
  }
}

static void write_block(writer_t* writer, tes_builder_t* b, MlirBlock block) {
  TES_FOR_EACH_OP(op, block) write_op(writer, b, op);
}

// The kernel's cores are a grid, and its vector subcores that grid's second dimension. The indices
// are the function's first arguments.
static int grid_rank(const tes_kernel_t* kernel) {
  return kernel->core_kind == TES_CORE_SPARSE_VECTOR ? 2 : 1;
}

// No argument is windowed: those that the core addresses have the whole array at every step.
static MlirAttribute window_params(tes_ir_t* ir, const tes_kernel_t* kernel) {
  int count = tes_kernel_buffer_count(kernel);
  MlirAttribute* windows = TES_NEW_ARRAY(ir->arena, MlirAttribute, count);
  for (int i = 0; i < count; i++) {
    const tes_argument_t* argument = &kernel->arguments[i];
    MlirAffineExpr origin[TES_MAX_RANK];
    for (int j = 0; j < argument->shape.rank; j++) {
      origin[j] = mlirAffineConstantExprGet(ir->context, 0);
    }
    MlirAttribute map = mlirAffineMapAttrGet(
        mlirAffineMapGet(ir->context, grid_rank(kernel), 0, argument->shape.rank, origin));
    bool is_hbm = argument->space == TES_SPACE_ANY || argument->space == TES_SPACE_HBM;
    windows[i] =
        (is_hbm && kernel->core_kind == TES_CORE_TENSOR) || argument->space == TES_SPACE_SEMAPHORE
            ? mlirDictionaryAttrGet(ir->context, 0, NULL)
            : tes_dictionary_attribute(ir, TES_ATTRIBUTES({"transform_indices", map}));
  }
  return mlirArrayAttrGet(ir->context, count, windows);
}

static const char* grid_semantics(const writer_t* writer) {
  const tes_kernel_t* kernel = writer->kernel;
  if (kernel->core_kind == TES_CORE_SPARSE_VECTOR) {
    return "[#tpu.dimension_semantics<core_parallel>, #tpu.dimension_semantics<subcore_parallel>]";
  }
  if (kernel->core_kind != TES_CORE_TENSOR) return "[#tpu.dimension_semantics<core_parallel>]";
  // Two cores repeat a step of an odd parallel grid, so a kernel for one of them declares none.
  return kernel->cores < writer->chip->cores ? "[#tpu.dimension_semantics<arbitrary>]"
                                             : "[#tpu.dimension_semantics<parallel>]";
}

static MlirOperation write_function(writer_t* writer, tes_builder_t* b, tes_types_t arguments) {
  tes_ir_t* ir = writer->ir;
  const tes_kernel_t* kernel = writer->kernel;
  static const char* const core_types[TES_CORE_KIND_COUNT] = {
      [TES_CORE_TENSOR] = "#tpu.core_type<tc>",
      [TES_CORE_SPARSE_SCALAR] = "#tpu.core_type<sc_scalar_subcore>",
      [TES_CORE_SPARSE_VECTOR] = "#tpu.core_type<sc_vector_subcore>",
  };
  MlirType type =
      mlirFunctionTypeGet(ir->context, (intptr_t)arguments.count, arguments.items, 0, NULL);
  int64_t bounds[] = {kernel->cores, kernel->subcores};
  return tes_build_named(
      b, "stable_mosaic.func.func",
      (tes_op_t){
          .attributes = TES_ATTRIBUTES(
              {"sym_name", tes_string_attribute(ir, kernel->name)},
              {"function_type", mlirTypeAttrGet(type)},
              {"dimension_semantics", tes_attribute_parse(ir, grid_semantics(writer))},
              {"iteration_bounds", tes_i64_array_attribute(ir, bounds, (size_t)grid_rank(kernel))},
              {"scalar_prefetch", tes_i64_attribute(ir, 0)},
              {"scratch_operands", tes_i64_attribute(ir, kernel->scratch_count)},
              {"tpu.core_type", tes_attribute_parse(ir, core_types[kernel->core_kind])},
              {"window_params", window_params(ir, kernel)}),
          .regions = 1});
}

tes_status_t tes_tpu_serialise(tes_job_t* job) {
  tes_ir_t* ir = job->ir;
  MlirOperation function = job->kernel->function;
  MlirLocation loc = shipped_location(ir, job->kernel->loc);
  MlirModule module = tes_ir_module_create(ir, loc);
  mlirOperationSetAttributeByName(mlirModuleGetOperation(module), tes_ref("stable_mosaic.version"),
                                  tes_i64_attribute(ir, MOSAIC_VERSION));
  writer_t writer = {.ir = ir, .chip = job->chip, .kernel = job->kernel};
  tes_values_t arguments = tes_block_arguments(ir, tes_op_block(function, 0));
  size_t rank = (size_t)grid_rank(job->kernel);
  MlirType* types = shipped_types(&writer, arguments, rank);
  for (size_t i = 0; i < rank; i++) types[i] = tes_scalar_type(ir, TES_I32);
  tes_types_t signature = {types, rank + arguments.count};
  tes_builder_t b = tes_builder_at_end(ir, mlirModuleGetBody(module), loc);
  tes_builder_t body = tes_builder_enter(&b, write_function(&writer, &b, signature), 0, signature);
  const MlirValue* shipped = tes_block_arguments(ir, body.block).items;
  writer.core = shipped[0];
  if (rank > 1) writer.subcore = shipped[1];
  map_values(&writer, arguments, shipped + rank);
  write_block(&writer, &body, tes_op_block(function, 0));
  job->module = module;
  return TES_OK;
}
