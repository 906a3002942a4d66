// Which kind of core runs each function of a Mosaic module, and which owns each of its references.
//
// A type says so if the memory is another kind's, as in #tpu.memory_space<smem, sc_vector_subcore>.
// That is noted here and taken off, so that the rest of Tessera has one type for each space.

#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static const char* const spellings[TES_CORE_KIND_COUNT] = {
    [TES_CORE_TENSOR] = "tc",
    [TES_CORE_SPARSE_SCALAR] = "sc_scalar_subcore",
    [TES_CORE_SPARSE_VECTOR] = "sc_vector_subcore",
};

// The kind that an attribute's text ends with, after `lead`.
static bool read_kind(tes_ir_t* ir, const char* text, const char* lead, tes_core_kind_t* out_kind) {
  for (int kind = 0; kind < TES_CORE_KIND_COUNT; kind++) {
    if (!tes_ends_with(text, tes_format(ir->arena, "%s%s>", lead, spellings[kind]))) continue;
    *out_kind = (tes_core_kind_t)kind;
    return true;
  }
  return false;
}

// Gives the owner that a value's type names, or else `own`. A type that is not understood stays, to
// be refused by name.
static tes_core_kind_t take_owner(tes_ir_t* ir, MlirValue value, tes_core_kind_t own) {
  MlirType type = mlirValueGetType(value);
  if (!mlirTypeIsAMemRef(type)) return own;
  MlirAttribute tagged = mlirMemRefTypeGetMemorySpace(type);
  tes_space_t space = TES_SPACE_ANY;
  if (mlirAttributeIsNull(tagged) || tes_space_decode(tagged, &space)) return own;
  const char* text = tes_ir_print_attribute(ir, tagged);
  tes_core_kind_t owner = own;
  if (!read_kind(ir, text, ", ", &owner)) return own;
  const char* plain_text = tes_format(ir->arena, "%.*s>", (int)(strrchr(text, ',') - text), text);
  MlirAttribute plain = mlirAttributeParseGet(ir->context, tes_ref(plain_text));
  if (!tes_space_decode(plain, &space)) return own;
  intptr_t rank = mlirShapedTypeGetRank(type);
  int64_t* dims = TES_NEW_ARRAY(ir->arena, int64_t, rank);
  for (intptr_t i = 0; i < rank; i++) dims[i] = mlirShapedTypeGetDimSize(type, i);
  mlirValueSetType(value, mlirMemRefTypeGet(mlirShapedTypeGetElementType(type), rank, dims,
                                            mlirMemRefTypeGetLayout(type), plain));
  return tes_space_is_per_core(space) ? owner : own;
}

// Views and choices among references have the owner of what they refer to, so only an op that
// makes a new reference has anything to tell.
static tes_status_t take_owners_in(tes_ir_t* ir, MlirOperation op, tes_core_kind_t own) {
  for (int region = 0; region < mlirOperationGetNumRegions(op); region++) {
    MlirBlock block = tes_op_block(op, region);
    for (intptr_t i = 0; !mlirBlockIsNull(block) && i < mlirBlockGetNumArguments(block); i++) {
      take_owner(ir, mlirBlockGetArgument(block, i), own);
    }
  }
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    tes_core_kind_t owner = take_owner(ir, mlirOperationGetResult(op, i), own);
    if (tes_op_is(op, TES_OP_TPU_SEM_BARRIER)) {
      mlirOperationRemoveAttributeByName(op, tes_ref(TES_OWNER_ATTRIBUTE));
      if (owner == own) continue;
      mlirOperationSetAttributeByName(op, tes_ref(TES_OWNER_ATTRIBUTE),
                                      tes_i32_attribute(ir, owner));
    } else if (owner != own && tes_op_allocates(op)) {
      return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, op),
                      "a %s that allocates in the memory of a %s is not modelled",
                      tes_core_kind_noun(own), tes_core_kind_noun(owner));
    }
  }
  return TES_OK;
}

static tes_status_t read_part(tes_ir_t* ir, tes_loc_t loc, tes_mosaic_t* part) {
  MlirAttribute type = tes_op_attribute(part->function, "tpu.core_type");
  const char* text = mlirAttributeIsNull(type) ? NULL : tes_ir_print_attribute(ir, type);
  if (text && !read_kind(ir, text, "#tpu.core_type<", &part->core_kind)) {
    return tes_fail(ir->diag, TES_INCONCLUSIVE, loc, "a kernel on %s is not modelled", text);
  }
  tes_values_t parameters = tes_block_arguments(ir, tes_op_block(part->function, 0));
  tes_core_kind_t* owners = TES_NEW_ARRAY(ir->arena, tes_core_kind_t, parameters.count + 1);
  for (size_t i = 0; i < parameters.count; i++) {
    owners[i] = take_owner(ir, parameters.items[i], part->core_kind);
  }
  part->owners = owners;
  tes_ops_t ops = tes_op_collect_all(ir, part->function);
  for (size_t i = 0; i < ops.count; i++) TES_TRY(take_owners_in(ir, ops.items[i], part->core_kind));
  return TES_OK;
}

// The kernels are the functions that return nothing; the others are index maps.
tes_status_t tes_mosaic_find_parts(tes_ir_t* ir, tes_loc_t loc, tes_mosaic_t* mosaic) {
  tes_mosaic_t* last = NULL;
  bool is_taken[TES_CORE_KIND_COUNT] = {0};
  TES_FOR_EACH_OP(op, mlirModuleGetBody(mosaic->module)) {
    if (!tes_op_is(op, TES_OP_FUNC_FUNC) || mlirBlockIsNull(tes_op_block(op, 0))) {
      return tes_op_error(ir, op, "a Mosaic module holds only functions with bodies");
    }
    MlirType type = mlirTypeAttrGetValue(tes_op_attribute(op, "function_type"));
    if (mlirFunctionTypeGetNumResults(type) > 0) continue;
    last = last ? (last->next_part = TES_NEW(ir->arena, tes_mosaic_t)) : mosaic;
    *last = (tes_mosaic_t){.module = mosaic->module, .function = op};
    TES_TRY(read_part(ir, loc, last));
    if (is_taken[last->core_kind]) {
      return tes_fail(ir->diag, TES_INCONCLUSIVE, loc,
                      "the module holds several kernels for %ss; only one for each kind of core is "
                      "modelled",
                      tes_core_kind_noun(last->core_kind));
    }
    is_taken[last->core_kind] = true;
  }
  return last ? TES_OK : tes_error(ir->diag, loc, "the module holds no kernel");
}
