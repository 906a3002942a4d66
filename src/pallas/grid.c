// Mosaic leaves a grid and its windows to the TPU compiler. Here they become a tes.pipeline, so
// that the copies which that compiler would add are checked with the rest.

#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

typedef TES_VEC(MlirValue) value_list_t;

typedef struct {
  tes_ir_t* ir;
  const tes_mosaic_t* mosaic;
  tes_kernel_t* kernel;
  TES_VEC(int) windowed;  // operands
  TES_VEC(int) private_inputs;
  // By dimension of the grid: the op that gives its index if it counts cores, else TES_OP_UNKNOWN.
  tes_op_kind_t core_indices[TES_MAX_RANK];
  tes_values_t arguments;  // of the new function, after those for dynamic extents
} import_t;

static tes_status_t unmodelled(const import_t* import, const char* what, const char* name) {
  return tes_fail(import->ir->diag, TES_INCONCLUSIVE, import->kernel->loc, "%s %s is not modelled",
                  what, name);
}

static const char* spelling(tes_ir_t* ir, MlirAttribute attribute) {
  return mlirAttributeIsNull(attribute) ? "" : tes_ir_print_attribute(ir, attribute);
}

static bool is_among(const char* name, const char* const* names) {
  while (*names && !tes_streq(name, *names)) names++;
  return *names != NULL;
}

static tes_status_t check_function_attributes(const import_t* import) {
  static const char* const known[] = {"dimension_semantics", "function_type",    "iteration_bounds",
                                      "scalar_prefetch",     "scratch_operands", "sym_name",
                                      "tpu.core_type",       "window_params",    NULL};
  MlirOperation function = import->mosaic->function;
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(function); i++) {
    const char* name = mlirIdentifierStr(mlirOperationGetAttribute(function, i).name).data;
    if (!is_among(name, known)) return unmodelled(import, "the kernel attribute", name);
  }
  return TES_OK;
}

static tes_status_t check_window(const import_t* import, MlirAttribute window) {
  static const char* const known[] = {"pipeline_mode", "revisit_mode", "transform_indices",
                                      "window_bounds", "window_kind",  NULL};
  if (mlirAttributeIsNull(window)) return TES_OK;
  if (!mlirAttributeIsADictionary(window)) {
    return unmodelled(import, "the window", spelling(import->ir, window));
  }
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(window); i++) {
    const char* name = mlirIdentifierStr(mlirDictionaryAttrGetElement(window, i).name).data;
    if (!is_among(name, known)) return unmodelled(import, "the window attribute", name);
  }
  // #tpu.element_window<[padding before], [padding after]>; padding after is like an edge block.
  const char* kind = spelling(import->ir, tes_dictionary_get(window, "window_kind"));
  const char* before = strchr(kind, '[');
  if (*kind && (!before || before[1 + strspn(before + 1, "0, ")] != ']')) {
    return unmodelled(import, "the window", kind);
  }
  return TES_OK;
}

static tes_status_t check_index_map(const import_t* import, MlirOperation map, int rank) {
  const tes_mosaic_t* mosaic = import->mosaic;
  MlirBlock block = tes_op_block(map, 0);
  tes_values_t parameters = tes_block_arguments(import->ir, block);
  tes_values_t indices = tes_op_operands(import->ir, tes_block_last_op(block));
  bool fits = (int)parameters.count == mosaic->grid_rank + mosaic->prefetch_count &&
              (int)indices.count == rank;
  for (size_t i = 0; i < parameters.count && fits; i++) {
    MlirValue own = mlirBlockGetArgument(tes_op_block(mosaic->function, 0), (intptr_t)i);
    fits = mlirTypeEqual(mlirValueGetType(parameters.items[i]), mlirValueGetType(own));
  }
  for (size_t i = 0; i < indices.count && fits; i++) {
    fits = mlirTypeEqual(mlirValueGetType(indices.items[i]), tes_scalar_type(import->ir, TES_I32));
  }
  if (fits) return TES_OK;
  return tes_op_error(import->ir, map, "an index map does not fit the grid and its window");
}

static tes_argument_t* argument_of(const import_t* import, int operand) {
  return &import->kernel->arguments[import->mosaic->dynamic_extents + operand];
}

// A windowed operand is its whole array, in HBM. Any other is what the body takes it for.
static tes_status_t place_operand(import_t* import, int operand) {
  tes_ir_t* ir = import->ir;
  tes_argument_t* argument = argument_of(import, operand);
  tes_type_t seen = tes_type_of(tes_mosaic_operand(import->mosaic, operand));
  MlirOperation map = tes_mosaic_index_map(import->mosaic, operand);
  TES_TRY(check_window(import, tes_mosaic_window(import->mosaic, operand)));
  bool has_window = !mlirOperationIsNull(map) && seen.space != TES_SPACE_HOST;
  bool fits =
      tes_dtype_bits(seen.shape.dtype) == tes_dtype_bits(argument->shape.dtype) &&
      (has_window ? seen.shape.rank == argument->shape.rank
                  : tes_shape_elements(&seen.shape) == tes_shape_elements(&argument->shape));
  if (!fits) {
    return tes_error(ir->diag, import->kernel->loc, "the kernel takes %s for %s, but is given %s",
                     tes_shape_format(ir->arena, &seen.shape), argument->name,
                     tes_shape_format(ir->arena, &argument->shape));
  }
  if (!mlirTypeEqual(tes_scalar_type(ir, seen.shape.dtype),
                     tes_scalar_type(ir, argument->shape.dtype))) {
    argument->shape.dtype = seen.shape.dtype;  // semaphores travel as i32
  }
  argument->space = has_window ? TES_SPACE_ANY : seen.space;
  if (!has_window) {
    seen.shape.dtype = argument->shape.dtype;
    argument->shape = seen.shape;
    return TES_OK;
  }
  TES_PUSH(ir->arena, &import->windowed, operand);
  return check_index_map(import, map, seen.shape.rank);
}

static bool is_aliased(const tes_kernel_t* kernel, int input) {
  for (int i = 0; i < kernel->output_count; i++) {
    if (kernel->arguments[kernel->input_count + i].alias == input) return true;
  }
  return false;
}

// An input in SMEM or VMEM is a copy that each core gets for one launch. That shows only if the
// kernel stores to it, so only such an input gets a copy here.
static void find_private_inputs(import_t* import) {
  const tes_mosaic_t* mosaic = import->mosaic;
  const uint8_t* writes = tes_mosaic_writes(import->ir, mosaic);
  for (int i = 0; mosaic->dynamic_extents + i < import->kernel->input_count; i++) {
    tes_argument_t* argument = argument_of(import, i);
    bool is_on_core = argument->space == TES_SPACE_SMEM || argument->space == TES_SPACE_VMEM;
    if (is_on_core && !argument->is_foreign && writes[i] == TES_WRITTEN_BY_STORE &&
        !is_aliased(import->kernel, mosaic->dynamic_extents + i)) {
      argument->space = TES_SPACE_ANY;
      TES_PUSH(import->ir->arena, &import->private_inputs, i);
    }
  }
}

// Returns a builder inside the copies' scope.
static tes_builder_t copy_private_inputs(import_t* import, tes_builder_t* outer) {
  tes_ir_t* ir = import->ir;
  if (import->private_inputs.count == 0) return *outer;
  MlirOperation scope = tes_build(outer, (tes_op_t){.kind = TES_OP_TPU_REGION, .regions = 1});
  tes_builder_t b = tes_builder_enter(outer, scope, 0, TES_NO_TYPES);
  b.before = tes_build(&b, (tes_op_t){.kind = TES_OP_TPU_YIELD});
  MlirType type =
      tes_memref_type(ir, &(tes_shape_t){.dtype = TES_DMA_SEMAPHORE}, TES_SPACE_SEMAPHORE);
  MlirValue semaphore = tes_build_value(&b, TES_OP_TPU_SEM_ALLOC, type, TES_NO_VALUES);
  MlirAttribute start = tes_i32_array_attribute(ir, (int32_t[]){1, 0, 1, 1, 0, 0}, 6);
  MlirAttribute wait = tes_i32_array_attribute(ir, (int32_t[]){1, 1, 1, 0, 0}, 5);
  for (size_t i = 0; i < import->private_inputs.count; i++) {
    int operand = import->private_inputs.items[i];
    MlirValue* input = (MlirValue*)&import->arguments.items[operand];
    MlirAttribute name = tes_string_attribute(ir, argument_of(import, operand)->name);
    MlirValue copy = mlirOperationGetResult(
        tes_build(&b, (tes_op_t){.kind = TES_OP_MEMREF_ALLOCA,
                                 .results = TES_TYPES(
                                     mlirValueGetType(tes_mosaic_operand(import->mosaic, operand))),
                                 .attributes = TES_ATTRIBUTES({"tes.name", name})}),
        0);
    tes_build(&b, (tes_op_t){.kind = TES_OP_TPU_ENQUEUE_DMA,
                             .operands = TES_VALUES(*input, copy, semaphore),
                             .attributes = TES_ATTRIBUTES({"operandSegmentSizes", start})});
    tes_build(&b, (tes_op_t){.kind = TES_OP_TPU_WAIT_DMA2,
                             .operands = TES_VALUES(semaphore, *input, copy),
                             .attributes = TES_ATTRIBUTES({"operandSegmentSizes", wait})});
    *input = copy;
  }
  return b;
}

static tes_status_t place_arguments(import_t* import) {
  const tes_mosaic_t* mosaic = import->mosaic;
  for (int i = 0; i < mosaic->dynamic_extents; i++) {
    tes_argument_t* extent = &import->kernel->arguments[i];
    if (extent->shape.dtype != TES_I32 || tes_shape_elements(&extent->shape) != 1) {
      return tes_error(import->ir->diag, import->kernel->loc, "a grid's extent is not one i32");
    }
    extent->shape = (tes_shape_t){TES_I32, 1, {1}};
    extent->space = TES_SPACE_SMEM;
  }
  for (int i = 0; i < mosaic->operand_count; i++) TES_TRY(place_operand(import, i));
  for (int i = mosaic->operand_count; i < mosaic->operand_count + mosaic->scratch_count; i++) {
    tes_type_t type = tes_type_of(tes_mosaic_operand(mosaic, i));
    argument_of(import, i)->shape = type.shape;
    argument_of(import, i)->space = type.space;
  }
  for (int i = 0; i < mosaic->operand_count + mosaic->scratch_count; i++) {
    argument_of(import, i)->owner = mosaic->owners[i];
    argument_of(import, i)->is_foreign = mosaic->owners[i] != mosaic->core_kind;
  }
  return TES_OK;
}

static const char* semantics_of(const import_t* import, int dimension) {
  MlirAttribute list = tes_op_attribute(import->mosaic->function, "dimension_semantics");
  bool is_given = !mlirAttributeIsNull(list) && mlirAttributeIsAArray(list) &&
                  dimension < mlirArrayAttrGetNumElements(list);
  return is_given ? spelling(import->ir, mlirArrayAttrGetElement(list, dimension)) : "<arbitrary>";
}

// Sets the kernel's cores, and gives the dimensions that may be split over them.
static tes_status_t choose_tensor_cores(const import_t* import, const tes_chip_t* chip,
                                        int32_t* out_parallel, size_t* out_count) {
  const tes_mosaic_t* mosaic = import->mosaic;
  for (int i = 0; i < mosaic->grid_rank; i++) {
    const char* kind = semantics_of(import, i);
    if (tes_ends_with(kind, "<arbitrary>")) continue;
    bool names_cores = tes_ends_with(kind, "<core_parallel>") && mosaic->extents[i] > 0;
    if (!names_cores && !tes_ends_with(kind, "<parallel>")) {
      return unmodelled(import, "the grid's", kind);
    }
    if (mosaic->extents[i] == 1) continue;
    out_parallel[(*out_count)++] = i;
    import->kernel->cores = chip->cores;
  }
  return TES_OK;
}

// On a SparseCore one dimension may count the cores, and one their vector subcores. How its
// compiler would share out any other is not known.
static tes_status_t choose_sparse_cores(import_t* import) {
  const tes_mosaic_t* mosaic = import->mosaic;
  tes_kernel_t* kernel = import->kernel;
  kernel->subcores = kernel->core_kind == TES_CORE_SPARSE_VECTOR;
  for (int i = 0; i < mosaic->grid_rank; i++) {
    const char* kind = semantics_of(import, i);
    int64_t extent = mosaic->extents[i];
    if (tes_ends_with(kind, "<core_parallel>") && extent > 0 && kernel->cores == 1) {
      kernel->cores = (int)extent;
      if (extent > 1) import->core_indices[i] = TES_OP_TPU_CORE_ID;
    } else if (tes_ends_with(kind, "<subcore_parallel>") && extent > 0 && kernel->subcores == 1) {
      kernel->subcores = (int)extent;
      if (extent > 1) import->core_indices[i] = TES_OP_TPU_SUBCORE_ID;
    } else if (!tes_ends_with(kind, "<arbitrary>") &&
               !(tes_ends_with(kind, "<parallel>") && extent == 1)) {
      return unmodelled(import, "on a SparseCore, the grid's", kind);
    }
  }
  return TES_OK;
}

static tes_status_t choose_cores(import_t* import, const tes_chip_t* chip,
                                 MlirAttribute* out_parallel) {
  int32_t parallel[TES_MAX_RANK];
  size_t count = 0;
  import->kernel->core_kind = import->mosaic->core_kind;
  import->kernel->cores = 1;
  TES_TRY(import->kernel->core_kind == TES_CORE_TENSOR
              ? choose_tensor_cores(import, chip, parallel, &count)
              : choose_sparse_cores(import));
  *out_parallel = tes_i32_array_attribute(import->ir, parallel, count);
  return TES_OK;
}

// In a region of the pipeline: the grid's index in one dimension.
static MlirValue grid_index(const import_t* import, tes_builder_t* b, int dimension) {
  tes_op_kind_t op = import->core_indices[dimension];
  if (op == TES_OP_UNKNOWN) return mlirBlockGetArgument(b->block, dimension);
  return tes_build_value(b, op, tes_scalar_type(import->ir, TES_I32), TES_NO_VALUES);
}

static MlirAttribute describe_window(const import_t* import, int operand) {
  tes_ir_t* ir = import->ir;
  MlirAttribute window = tes_mosaic_window(import->mosaic, operand);
  bool is_output = import->mosaic->dynamic_extents + operand >= import->kernel->input_count;
  bool is_revisited =
      tes_ends_with(spelling(ir, tes_dictionary_get(window, "revisit_mode")), "<any>");
  bool is_single =
      tes_ends_with(spelling(ir, tes_dictionary_get(window, "pipeline_mode")), "<synchronous>");
  const char* direction = !is_output ? "in" : is_revisited ? "inout" : "out";
  return tes_dictionary_attribute(
      ir, TES_ATTRIBUTES({"name", tes_string_attribute(ir, argument_of(import, operand)->name)},
                         {"direction", tes_string_attribute(ir, direction)},
                         {"buffers", tes_i32_attribute(ir, is_single ? 1 : 2)},
                         {"clip", tes_bool_attribute(ir, true)}));
}

// The pipeline's first region: each operand's index map, inlined. A map gives indices of blocks,
// which are scaled to offsets in elements, unless the window counts in elements itself.
static void build_offsets(const import_t* import, tes_builder_t* b) {
  tes_arena_t* arena = import->ir->arena;
  const tes_mosaic_t* mosaic = import->mosaic;
  value_list_t parameters = {0};
  for (int i = 0; i < mosaic->grid_rank; i++) {
    TES_PUSH(arena, &parameters, grid_index(import, b, i));
  }
  for (int i = 0; i < mosaic->prefetch_count; i++) {
    TES_PUSH(arena, &parameters, import->arguments.items[i]);
  }
  value_list_t offsets = {0};
  for (size_t i = 0; i < import->windowed.count; i++) {
    int operand = import->windowed.items[i];
    tes_values_t indices = tes_block_copy(b, tes_op_block(tes_mosaic_index_map(mosaic, operand), 0),
                                          (tes_values_t){parameters.items, parameters.count});
    bool counts_elements =
        !mlirAttributeIsNull(tes_dictionary_get(tes_mosaic_window(mosaic, operand), "window_kind"));
    tes_shape_t block = tes_type_of(tes_mosaic_operand(mosaic, operand)).shape;
    for (size_t dim = 0; dim < indices.count; dim++) {
      MlirValue size = tes_build_i32(b, counts_elements ? 1 : block.dims[dim]);
      TES_PUSH(arena, &offsets, tes_build_binary(b, TES_OP_ARITH_MULI, indices.items[dim], size));
    }
  }
  tes_build_effect(b, TES_OP_TES_YIELD, (tes_values_t){offsets.items, offsets.count});
}

static void build_body(const import_t* import, tes_builder_t* b) {
  const tes_mosaic_t* mosaic = import->mosaic;
  size_t rank = (size_t)mosaic->grid_rank;
  MlirValue* parameters =
      TES_NEW_ARRAY(import->ir->arena, MlirValue, rank + import->arguments.count);
  for (size_t i = 0; i < rank; i++) parameters[i] = grid_index(import, b, (int)i);
  for (size_t i = 0; i < import->arguments.count; i++) {
    parameters[rank + i] = import->arguments.items[i];
  }
  for (size_t i = 0; i < import->windowed.count; i++) {
    int operand = import->windowed.items[i];
    MlirType type = mlirValueGetType(tes_mosaic_operand(mosaic, operand));
    MlirLocation loc = tes_ir_location(import->ir, argument_of(import, operand)->loc);
    parameters[rank + (size_t)operand] = mlirBlockAddArgument(b->block, type, loc);
  }
  tes_block_move(b, tes_op_block(mosaic->function, 0),
                 (tes_values_t){parameters, rank + import->arguments.count});
  tes_build_effect(b, TES_OP_TES_YIELD, TES_NO_VALUES);
}

static void resolve_bounds(const import_t* import, const MlirValue* extents) {
  tes_ops_t ops = tes_op_collect(import->ir, mlirModuleGetOperation(import->mosaic->module),
                                 TES_OP_TPU_ITERATION_BOUND);
  for (size_t i = 0; i < ops.count; i++) {
    int64_t dim = tes_attribute_int(tes_op_attribute(ops.items[i], "dim"), -1);
    if (dim >= 0 && dim < import->mosaic->grid_rank &&
        mlirOperationGetNumResults(ops.items[i]) == 1) {
      tes_op_replace(ops.items[i], TES_VALUES(extents[dim]));
    }
  }
}

static MlirAttribute name_axis(tes_ir_t* ir, int axis, const char* variable) {
  MlirAttribute name = tes_string_attribute(ir, tes_format(ir->arena, "program_id(%d)", axis));
  if (!variable) return name;
  return tes_dictionary_attribute(
      ir, TES_ATTRIBUTES({"name", name}, {"variable", tes_string_attribute(ir, variable)}));
}

// The whole grid as one tes.pipeline. An extent that is dynamic is loaded from one of the launch's
// first operands.
static void build_pipeline(const import_t* import, tes_builder_t* b, MlirAttribute parallel) {
  tes_ir_t* ir = import->ir;
  const tes_mosaic_t* mosaic = import->mosaic;
  MlirType i32 = tes_scalar_type(ir, TES_I32);
  value_list_t operands = {0};
  MlirAttribute names[TES_MAX_RANK];
  for (int i = 0, dynamic = 0; i < mosaic->grid_rank; i++) {
    names[i] = name_axis(ir, i, mosaic->grid_variables[i]);
    if (mosaic->extents[i] != TES_DYNAMIC) {
      TES_PUSH(ir->arena, &operands, tes_build_i32(b, mosaic->extents[i]));
      continue;
    }
    MlirValue extent = mlirBlockGetArgument(tes_op_block(import->kernel->function, 0), dynamic++);
    MlirValue zero = tes_build_int(b, tes_scalar_type(ir, TES_INDEX), 0);
    TES_PUSH(ir->arena, &operands,
             tes_build_value(b, TES_OP_MEMREF_LOAD, i32, TES_VALUES(extent, zero)));
  }
  resolve_bounds(import, operands.items);
  for (int i = 0; i < mosaic->grid_rank; i++) {
    if (import->core_indices[i] != TES_OP_UNKNOWN) operands.items[i] = tes_build_i32(b, 1);
  }
  tes_types_t indices = tes_values_types(ir, (tes_values_t){operands.items, operands.count});
  MlirAttribute* windows = TES_NEW_ARRAY(ir->arena, MlirAttribute, import->windowed.count);
  for (size_t i = 0; i < import->windowed.count; i++) {
    TES_PUSH(ir->arena, &operands, import->arguments.items[import->windowed.items[i]]);
    windows[i] = describe_window(import, import->windowed.items[i]);
  }
  tes_attributes_t attributes = TES_ATTRIBUTES(
      {"names", mlirArrayAttrGet(ir->context, mosaic->grid_rank, names)},
      {"windows", mlirArrayAttrGet(ir->context, (intptr_t)import->windowed.count, windows)},
      {"parallel", parallel});
  MlirOperation pipeline = tes_build(b, (tes_op_t){.kind = TES_OP_TES_PIPELINE,
                                                   .operands = {operands.items, operands.count},
                                                   .attributes = attributes,
                                                   .regions = 2});
  tes_builder_t offsets = tes_builder_enter(b, pipeline, 0, indices);
  build_offsets(import, &offsets);
  tes_builder_t body = tes_builder_enter(b, pipeline, 1, indices);
  build_body(import, &body);
}

tes_status_t tes_mosaic_build_kernel(tes_ir_t* ir, const tes_chip_t* chip,
                                     const tes_mosaic_t* mosaic, tes_kernel_t* kernel) {
  import_t import = {.ir = ir, .mosaic = mosaic, .kernel = kernel};
  MlirAttribute parallel = {0};
  TES_TRY(check_function_attributes(&import));
  TES_TRY(choose_cores(&import, chip, &parallel));
  TES_TRY(place_arguments(&import));
  if (import.windowed.count > 0 && mosaic->grid_rank == 0) {
    return tes_error(ir->diag, kernel->loc, "the kernel has windows but no grid");
  }
  find_private_inputs(&import);
  size_t count = (size_t)tes_kernel_argument_count(kernel);
  MlirType* types = TES_NEW_ARRAY(ir->arena, MlirType, count);
  for (size_t i = 0; i < count; i++) {
    types[i] = tes_memref_type(ir, &kernel->arguments[i].shape, kernel->arguments[i].space);
  }
  MlirLocation loc = tes_ir_location(ir, kernel->loc);
  kernel->module = tes_ir_module_create(ir, loc);
  tes_builder_t outer = tes_builder_at_end(ir, mlirModuleGetBody(kernel->module), loc);
  tes_builder_t b;
  kernel->function =
      tes_build_function(&outer, kernel->name, (tes_types_t){types, count}, TES_NO_TYPES, &b);
  import.arguments =
      (tes_values_t){tes_block_arguments(ir, b.block).items + mosaic->dynamic_extents,
                     count - (size_t)mosaic->dynamic_extents};
  tes_builder_t inner = copy_private_inputs(&import, &b);
  if (mosaic->grid_rank == 0) {
    tes_block_move(&inner, tes_op_block(mosaic->function, 0), import.arguments);
  } else {
    build_pipeline(&import, &inner, parallel);
  }
  tes_build_effect(&b, TES_OP_FUNC_RETURN, TES_NO_VALUES);
  return tes_ir_verify(ir, mlirModuleGetOperation(kernel->module));
}
