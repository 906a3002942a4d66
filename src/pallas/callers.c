// JAX's call stacks end at the function that it was tracing. The parser continues them from the
// loop or branch around an op, but a loop that is wholly unrolled and a jitted helper leave no such
// op. What is known of their callers is added here, without lines, so that a waiver can name them.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/names.h"

#define LOCALS ".<locals>."

// The function in whose body `function` is defined, or NULL.
static const char* defined_in(tes_arena_t* arena, const char* function) {
  const char* last = NULL;
  for (const char* at = function; (at = strstr(at, LOCALS)); at++) last = at;
  return last ? tes_arena_copy(arena, function, (size_t)(last - function)) : NULL;
}

// The functions around `frame` in its source, up to those that hold the kernel; then the kernel.
static const tes_loc_t* callers_of(tes_arena_t* arena, const tes_loc_t* frame,
                                   const tes_loc_t* kernel) {
  const char* outer = defined_in(arena, frame->function);
  if (!outer || tes_streq(outer, kernel->function) ||
      tes_starts_with(kernel->function, tes_format(arena, "%s" LOCALS, outer))) {
    return kernel;
  }
  tes_loc_t* caller = TES_NEW(arena, tes_loc_t);
  *caller = (tes_loc_t){.file = frame->file, .function = outer};
  caller->caller = callers_of(arena, caller, kernel);
  return caller;
}

static tes_loc_t continued(tes_arena_t* arena, tes_loc_t loc, const tes_loc_t* kernel) {
  if (loc.caller) {
    tes_loc_t rest = continued(arena, *loc.caller, kernel);
    loc.caller = tes_arena_copy(arena, &rest, sizeof rest);
  } else {
    loc.caller = callers_of(arena, &loc, kernel);
  }
  return loc;
}

static bool is_cut(const tes_loc_t* loc, const char* kernel) {
  for (; loc; loc = loc->caller) {
    if (!loc->function || tes_streq(loc->function, kernel)) return false;
  }
  return true;
}

static bool takes_reference(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    if (tes_use_is_reference(tes_op_use(op, i))) return true;
  }
  return false;
}

// MLIR's C API cannot change an op's location, so the op is built again.
static void move_to(tes_ir_t* ir, MlirOperation op, tes_loc_t loc) {
  intptr_t count = mlirOperationGetNumAttributes(op);
  tes_attribute_t* attributes = TES_NEW_ARRAY(ir->arena, tes_attribute_t, count);
  for (intptr_t i = 0; i < count; i++) {
    MlirNamedAttribute named = mlirOperationGetAttribute(op, i);
    attributes[i] = (tes_attribute_t){mlirIdentifierStr(named.name).data, named.attribute};
  }
  tes_builder_t b = tes_builder_before(ir, op);
  b.loc = tes_ir_location(ir, loc);
  tes_op_t same = {.kind = tes_op_kind(op),
                   .operands = tes_op_operands(ir, op),
                   .results = tes_values_types(ir, tes_op_results(ir, op)),
                   .attributes = {attributes, (size_t)count}};
  tes_op_replace(op, tes_op_results(ir, tes_build(&b, same)));
}

void tes_mosaic_continue_stacks(tes_ir_t* ir, const tes_mosaic_t* mosaic, tes_loc_t kernel) {
  tes_ops_t ops = tes_op_collect_all(ir, mosaic->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (tes_op_is(op, TES_OP_UNKNOWN) || mlirOperationGetNumRegions(op) || !takes_reference(op)) {
      continue;
    }
    const tes_loc_t* loc = tes_ir_loc(ir, mlirOperationGetLocation(op));
    if (is_cut(loc, kernel.function)) move_to(ir, op, continued(ir->arena, *loc, &kernel));
  }
}
