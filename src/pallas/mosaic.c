// Mosaic is serialised with `stable_mosaic.` before every op's name, so that no version of MLIR
// takes the ops for its own. A name cannot change, so the module is built again.

#include "src/pallas/mosaic.h"

#include <inttypes.h>
#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/ir/ops.h"

#define PREFIX "stable_mosaic."

enum { MAX_NESTING = 200 };

typedef struct {
  tes_ir_t* ir;
  tes_map_t values;
  int nesting;
} rebuild_t;

static void map_values(rebuild_t* rebuild, tes_values_t from, tes_values_t to) {
  for (size_t i = 0; i < from.count; i++) {
    tes_map_put_by_address(rebuild->ir->arena, &rebuild->values, from.items[i].ptr,
                           (void*)to.items[i].ptr);
  }
}

static tes_attributes_t attributes_of(tes_ir_t* ir, MlirOperation op) {
  intptr_t count = mlirOperationGetNumAttributes(op);
  tes_attribute_t* attributes = TES_NEW_ARRAY(ir->arena, tes_attribute_t, count);
  for (intptr_t i = 0; i < count; i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    attributes[i] = (tes_attribute_t){mlirIdentifierStr(attribute.name).data, attribute.attribute};
  }
  return (tes_attributes_t){attributes, (size_t)count};
}

static const tes_loc_t* outermost(const tes_loc_t* loc) {
  return loc->caller ? outermost(loc->caller) : loc;
}

static tes_loc_t called_from(tes_arena_t* arena, tes_loc_t loc, const tes_loc_t* caller) {
  if (loc.caller) {
    tes_loc_t rest = called_from(arena, *loc.caller, caller);
    loc.caller = tes_arena_copy(arena, &rest, sizeof rest);
  } else if (tes_streq(tes_loc_function(&loc), "_") ||
             tes_streq(tes_loc_function(&loc), "<lambda>")) {
    loc.function = caller->function;  // a nameless body counts as part of the function around it
    loc.caller = caller->caller;
  } else {
    loc.caller = caller;
  }
  return loc;
}

// JAX's call stacks end at the body of a loop, branch or scope. This continues them from there.
static MlirLocation whole_stack(tes_ir_t* ir, MlirOperation op, MlirOperation parent) {
  const tes_loc_t* own = tes_ir_loc(ir, mlirOperationGetLocation(op));
  const tes_loc_t* around = tes_op_loc(ir, parent);
  const char* function = outermost(own)->function;
  const char* outer_function = outermost(around)->function;
  if (!function || !outer_function || tes_streq(function, outer_function) ||
      tes_op_is(parent, TES_OP_FUNC_FUNC)) {
    return mlirOperationGetLocation(op);
  }
  return tes_ir_location(ir, called_from(ir->arena, *own, around));
}

static tes_status_t rebuild_op(rebuild_t* rebuild, tes_builder_t* b, MlirOperation op);

static tes_status_t rebuild_region(rebuild_t* rebuild, const tes_builder_t* b, MlirOperation op,
                                   MlirOperation copy, int region) {
  tes_ir_t* ir = rebuild->ir;
  MlirBlock block = tes_op_block(op, region);
  if (mlirBlockIsNull(block)) return TES_OK;
  if (!mlirBlockIsNull(mlirBlockGetNextInRegion(block)) ||
      mlirOperationIsNull(mlirBlockGetFirstOperation(block))) {
    return tes_op_error(ir, op, "a region of %s is not one block of ops", tes_op_name(op));
  }
  if (++rebuild->nesting > MAX_NESTING) {
    return tes_op_error(ir, op, "regions are nested beyond the nesting limit of %d", MAX_NESTING);
  }
  tes_values_t arguments = tes_block_arguments(ir, block);
  tes_builder_t inner = tes_builder_enter(b, copy, region, tes_values_types(ir, arguments));
  map_values(rebuild, arguments, tes_block_arguments(ir, inner.block));
  TES_FOR_EACH_OP(nested, block) TES_TRY(rebuild_op(rebuild, &inner, nested));
  rebuild->nesting--;
  return TES_OK;
}

// Copies an op under its plain name. Tessera's own ops are refused, so that a module cannot bring a
// verifier control that its source does not have.
static tes_status_t rebuild_op(rebuild_t* rebuild, tes_builder_t* b, MlirOperation op) {
  tes_ir_t* ir = rebuild->ir;
  const char* name = tes_op_name(op);
  if (tes_starts_with(name, PREFIX)) name += strlen(PREFIX);
  if (!strchr(name, '.') || tes_starts_with(name, "tes.") || tes_starts_with(name, "hopper.")) {
    return tes_op_error(ir, op, "'%s' is no op of Mosaic's", name);
  }
  tes_values_t operands = tes_op_operands(ir, op);
  MlirValue* copies = TES_NEW_ARRAY(ir->arena, MlirValue, operands.count);
  for (size_t i = 0; i < operands.count; i++) {
    copies[i].ptr = tes_map_get_by_address(&rebuild->values, operands.items[i].ptr);
    if (!copies[i].ptr) return tes_op_error(ir, op, "%s uses a value before it is defined", name);
  }
  tes_values_t results = tes_op_results(ir, op);
  int regions = (int)mlirOperationGetNumRegions(op);
  b->loc = whole_stack(ir, op, mlirBlockGetParentOperation(b->block));
  MlirOperation copy = tes_build_named(b, name,
                                       (tes_op_t){TES_OP_UNKNOWN,
                                                  {copies, operands.count},
                                                  tes_values_types(ir, results),
                                                  attributes_of(ir, op),
                                                  regions});
  for (int i = 0; i < regions; i++) TES_TRY(rebuild_region(rebuild, b, op, copy, i));
  map_values(rebuild, results, tes_op_results(ir, copy));
  return TES_OK;
}

static tes_status_t check_types(tes_ir_t* ir, MlirOperation op, tes_values_t values) {
  for (size_t i = 0; i < values.count; i++) {
    tes_type_t type;
    if (tes_type_decode(mlirValueGetType(values.items[i]), &type)) continue;
    return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, op), "the type %s is not modelled",
                    tes_ir_print_type(ir, mlirValueGetType(values.items[i])));
  }
  return TES_OK;
}

// From here on, tes_type_of serves for every value.
static tes_status_t check_ops(tes_ir_t* ir, MlirModule module) {
  tes_ops_t ops = tes_op_collect_all(ir, mlirModuleGetOperation(module));
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    TES_TRY(check_types(ir, op, tes_op_results(ir, op)));
    TES_TRY(tes_mosaic_check_form(ir, op));
    for (int region = 0; region < mlirOperationGetNumRegions(op); region++) {
      MlirBlock block = tes_op_block(op, region);
      if (!mlirBlockIsNull(block)) TES_TRY(check_types(ir, op, tes_block_arguments(ir, block)));
    }
  }
  return TES_OK;
}

static tes_status_t read_grid(tes_ir_t* ir, tes_loc_t loc, tes_mosaic_t* mosaic) {
  MlirAttribute bounds = tes_op_attribute(mosaic->function, "iteration_bounds");
  if (mlirAttributeIsNull(bounds)) return TES_OK;
  if (!mlirAttributeIsADenseI64Array(bounds)) {
    return tes_error(ir->diag, loc, "iteration_bounds is not an array<i64>");
  }
  if (mlirDenseArrayGetNumElements(bounds) > TES_MAX_RANK) {
    return tes_fail(ir->diag, TES_INCONCLUSIVE, loc, "grids of a rank over %d are not modelled",
                    TES_MAX_RANK);
  }
  mosaic->grid_rank = (int)mlirDenseArrayGetNumElements(bounds);
  for (int i = 0; i < mosaic->grid_rank; i++) {
    int64_t extent = mosaic->extents[i] = mlirDenseI64ArrayGetElement(bounds, i);
    mosaic->dynamic_extents += extent == TES_DYNAMIC;
    if (extent != TES_DYNAMIC && (extent < 0 || extent > INT32_MAX)) {
      return tes_error(ir->diag, loc, "dimension %d of the grid is %" PRId64, i, extent);
    }
  }
  return TES_OK;
}

// The parameters must be the grid's indices and then references of static shapes, as many as the
// attributes say.
static tes_status_t read_layout(tes_ir_t* ir, tes_loc_t loc, tes_mosaic_t* mosaic) {
  MlirOperation function = mosaic->function;
  TES_TRY(read_grid(ir, loc, mosaic));
  tes_values_t parameters = tes_block_arguments(ir, tes_op_block(function, 0));
  int64_t references = (int64_t)parameters.count - mosaic->grid_rank;
  int64_t prefetch = tes_attribute_int(tes_op_attribute(function, "scalar_prefetch"), 0);
  int64_t scratch = tes_attribute_int(tes_op_attribute(function, "scratch_operands"), 0);
  bool fits = prefetch >= 0 && scratch >= 0 && scratch <= references &&
              prefetch <= references - scratch &&
              mlirOperationGetNumOperands(tes_block_last_op(tes_op_block(function, 0))) == 0;
  for (size_t i = 0; i < parameters.count && fits; i++) {
    tes_type_t type = tes_type_of(parameters.items[i]);
    fits = (int)i < mosaic->grid_rank
               ? type.kind == TES_TYPE_SCALAR && type.shape.dtype == TES_I32
               : type.kind == TES_TYPE_MEMREF && tes_shape_is_valid(&type.shape);
  }
  if (!fits) {
    return tes_error(ir->diag, loc,
                     "the kernel's parameters do not fit its grid, scalar_prefetch and "
                     "scratch_operands");
  }
  mosaic->owners += mosaic->grid_rank;
  mosaic->prefetch_count = (int)prefetch;
  mosaic->scratch_count = (int)scratch;
  mosaic->operand_count = (int)(references - scratch);
  return TES_OK;
}

tes_status_t tes_mosaic_parse(tes_ir_t* ir, tes_loc_t loc, tes_bytes_t source,
                              tes_mosaic_t* out_mosaic) {
  if (source.size >= 4 && memcmp(source.data, TES_BYTECODE_MAGIC, 4) == 0) {
    return tes_error(ir->diag, loc, "a kernel's body is bytecode, where text belongs");
  }
  // MLIR takes a layout of a dialect that it lacks for a second memory space, and fails.
  static const char layout[] = ", #tpu.tiled<";
  if (source.size && memmem(source.data, source.size, layout, sizeof layout - 1)) {
    return tes_fail(ir->diag, TES_INCONCLUSIVE, loc,
                    "references with a layout of their own, #tpu.tiled, are not modelled");
  }
  // The lines of a launch's module are not those of the file that launches it.
  const char* name =
      loc.line ? tes_format(ir->arena, "<the Mosaic of %s:%d>", loc.file, loc.line) : loc.file;
  MlirModule parsed;
  TES_TRY(tes_ir_parse(ir, name, source, &parsed));
  MlirOperation root = mlirModuleGetOperation(parsed);
  TES_TRY(tes_mosaic_check_version(ir, loc, root));
  if (mlirBlockIsNull(tes_op_block(root, 0))) return tes_error(ir->diag, loc, "an empty module");
  MlirLocation location = tes_ir_location(ir, loc);
  *out_mosaic = (tes_mosaic_t){.module = tes_ir_module_create(ir, location)};
  rebuild_t rebuild = {.ir = ir};
  tes_builder_t b = tes_builder_at_end(ir, mlirModuleGetBody(out_mosaic->module), location);
  TES_FOR_EACH_OP(op, tes_op_block(root, 0)) TES_TRY(rebuild_op(&rebuild, &b, op));
  TES_TRY(tes_ir_verify(ir, mlirModuleGetOperation(out_mosaic->module)));
  TES_TRY(tes_mosaic_find_parts(ir, loc, out_mosaic));
  TES_TRY(tes_mosaic_respell(ir, out_mosaic));
  TES_TRY(check_ops(ir, out_mosaic->module));
  for (tes_mosaic_t* part = out_mosaic; part; part = part->next_part) {
    TES_TRY(read_layout(ir, loc, part));
    if (part->operand_count != out_mosaic->operand_count ||
        part->scratch_count != out_mosaic->scratch_count ||
        part->dynamic_extents != out_mosaic->dynamic_extents) {
      return tes_error(ir->diag, loc, "the module's kernels take different numbers of operands");
    }
  }
  return TES_OK;
}

MlirValue tes_mosaic_operand(const tes_mosaic_t* mosaic, int operand) {
  return mlirBlockGetArgument(tes_op_block(mosaic->function, 0), mosaic->grid_rank + operand);
}

MlirAttribute tes_mosaic_window(const tes_mosaic_t* mosaic, int operand) {
  MlirAttribute windows = tes_op_attribute(mosaic->function, "window_params");
  int index = operand - mosaic->prefetch_count;
  if (mlirAttributeIsNull(windows) || !mlirAttributeIsAArray(windows) || index < 0 ||
      index >= mlirArrayAttrGetNumElements(windows)) {
    return mlirAttributeGetNull();
  }
  return mlirArrayAttrGetElement(windows, index);
}

MlirOperation tes_mosaic_index_map(const tes_mosaic_t* mosaic, int operand) {
  MlirAttribute map = tes_dictionary_get(tes_mosaic_window(mosaic, operand), "transform_indices");
  if (mlirAttributeIsNull(map) || !mlirAttributeIsAFlatSymbolRef(map)) return (MlirOperation){0};
  TES_FOR_EACH_OP(op, mlirModuleGetBody(mosaic->module)) {
    MlirStringRef name = mlirStringAttrGetValue(tes_op_attribute(op, "sym_name"));
    if (mlirStringRefEqual(name, mlirFlatSymbolRefAttrGetValue(map))) return op;
  }
  return (MlirOperation){0};
}
