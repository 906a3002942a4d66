#include "src/ir/op_table.h"

#include <limits.h>
#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/ir/ops.h"

// The words of op_rows.inc.
#define ONE(use) {TES_USE_##use, TES_EXACTLY_ONE}
#define MAYBE(use) {TES_USE_##use, TES_AT_MOST_ONE}
#define MANY(use) {TES_USE_##use, TES_ANY_NUMBER}
#define TAKES(...) .signature.parameters = {__VA_ARGS__}
#define GIVES(use) .signature.result = TES_USE_##use
#define ON_VIEWS(result, ...) .on_views = {{__VA_ARGS__}, TES_USE_##result}
#define DOES(effect) .effects = TES_EFFECT_##effect
#define DOES_BOTH(first, second) .effects = (TES_EFFECT_##first | TES_EFFECT_##second)
#define TRAITS(set) .traits = (set)
#define ATTRIBUTES(names) .attributes = (names)

// Its shorthands, for whole families of ops.
#define ELEMENTWISE TRAITS(TES_TRAIT_ELEMENTWISE)
#define ARITHMETIC TRAITS(TES_TRAIT_ELEMENTWISE | TES_TRAIT_ARITHMETIC)
#define CONVERSION TAKES(ONE(EACH)), GIVES(DATA), ELEMENTWISE
#define UNARY TAKES(ONE(EACH)), GIVES(DATA), ARITHMETIC
#define BINARY TAKES(ONE(EACH), ONE(EACH)), GIVES(DATA), ARITHMETIC
#define UNSIGNED_BINARY                     \
  TAKES(ONE(EACH), ONE(EACH)), GIVES(DATA), \
      TRAITS(TES_TRAIT_ELEMENTWISE | TES_TRAIT_ARITHMETIC | TES_TRAIT_UNSIGNED)
#define WIDE_PRODUCT TAKES(ONE(EACH), ONE(EACH)), GIVES(DATA), TRAITS(TES_TRAIT_TWO_RESULTS)
#define PLACE GIVES(INDEX), TRAITS(TES_TRAIT_PLACE)
#define IS_VIEW GIVES(VIEW), TRAITS(TES_TRAIT_VIEW)
#define LOOP DOES(OF_REGIONS), TRAITS(TES_TRAIT_LOOP)
#define OPAQUE .effects = UINT_MAX

static const tes_op_info_t table[TES_OP_KIND_COUNT] = {
    [TES_OP_UNKNOWN] = {"", OPAQUE},
#define TES_OP(kind, name, ...) [TES_OP_##kind] = {name, sizeof(name) - 1, __VA_ARGS__},
#define TES_COMPILER_OP TES_OP
#include "src/ir/op_rows.inc"
};

const tes_op_info_t* tes_op_info(tes_op_kind_t kind) { return &table[kind]; }

static MlirStringRef name_of(MlirOperation op) {
  return mlirOperationIsNull(op) ? tes_ref("") : mlirIdentifierStr(mlirOperationGetName(op));
}

// Names of one length mostly differ in their last letter, which spares a call.
static bool is_named(tes_op_kind_t kind, MlirStringRef name) {
  return table[kind].name_length == name.length &&
         (!name.length || table[kind].name[name.length - 1] == name.data[name.length - 1]) &&
         memcmp(table[kind].name, name.data, name.length) == 0;
}

tes_op_kind_t tes_op_kind_named(MlirStringRef name) {
  for (tes_op_kind_t kind = 0; kind < TES_OP_KIND_COUNT; kind++) {
    if (is_named(kind, name)) return kind;
  }
  return TES_OP_UNKNOWN;
}

tes_op_kind_t tes_op_kind(MlirOperation op) { return tes_op_kind_named(name_of(op)); }

bool tes_op_is(MlirOperation op, tes_op_kind_t kind) {
  return kind == TES_OP_UNKNOWN ? tes_op_kind(op) == kind : is_named(kind, name_of(op));
}

bool tes_op_has_trait(MlirOperation op, tes_trait_t trait) {
  return table[tes_op_kind(op)].traits & trait;
}

bool tes_op_has_effect(MlirOperation op, unsigned effects) {
  return table[tes_op_kind(op)].effects & effects;
}

bool tes_op_allocates(MlirOperation op) {
  return table[tes_op_kind(op)].effects == TES_EFFECT_ALLOCATES;
}

int tes_op_signature_find(const tes_op_signature_t* signature, tes_use_t use) {
  for (int i = 0; signature->parameters[i].use != TES_USE_NONE; i++) {
    if (signature->parameters[i].use == use) return i;
  }
  return -1;
}

static bool accesses_memory(const tes_op_signature_t* signature) {
  return tes_op_signature_find(signature, TES_USE_READ) >= 0 ||
         tes_op_signature_find(signature, TES_USE_WRITTEN) >= 0;
}

static bool is_pure_but_for(tes_op_kind_t kind, unsigned effects) {
  return !(table[kind].effects & ~effects) && !accesses_memory(&table[kind].signature) &&
         !accesses_memory(&table[kind].on_views);
}

bool tes_op_kind_is_pure(tes_op_kind_t kind) { return is_pure_but_for(kind, 0); }

bool tes_op_only_computes(MlirOperation op) {
  return is_pure_but_for(tes_op_kind(op), TES_EFFECT_PROMISES);
}

bool tes_op_computes_position(MlirOperation op) {
  const tes_op_info_t* info = &table[tes_op_kind(op)];
  bool is_of_the_sort =
      (info->traits & (TES_TRAIT_ELEMENTWISE | TES_TRAIT_PLACE | TES_TRAIT_VIEW)) ||
      (info->effects & TES_EFFECT_PROMISES);
  return is_of_the_sort && tes_op_only_computes(op);
}

bool tes_op_in_dialect(MlirOperation op, tes_dialect_t dialect) {
  static const char* const prefixes[] = {
      [TES_DIALECT_HOPPER] = "hopper.", [TES_DIALECT_MATH] = "math.",
      [TES_DIALECT_SCF] = "scf.",       [TES_DIALECT_TES] = "tes.",
      [TES_DIALECT_TPU] = "tpu.",       [TES_DIALECT_VECTOR] = "vector.",
  };
  return tes_starts_with(name_of(op).data, prefixes[dialect]);
}

// The two forms differ first at an operand that is a reference in one and not in the other.
const tes_op_signature_t* tes_op_signature(MlirOperation op) {
  const tes_op_info_t* info = &table[tes_op_kind(op)];
  for (int i = 0; info->on_views.parameters[i].use != TES_USE_NONE; i++) {
    if (i == mlirOperationGetNumOperands(op)) break;
    if (tes_use_is_reference(info->on_views.parameters[i].use) &&
        !tes_use_is_reference(info->signature.parameters[i].use)) {
      bool is_reference = mlirTypeIsAMemRef(mlirValueGetType(mlirOperationGetOperand(op, i)));
      return is_reference ? &info->on_views : &info->signature;
    }
  }
  return &info->signature;
}

int64_t tes_op_group_size(MlirOperation op, const tes_op_signature_t* signature, int group,
                          int64_t left) {
  MlirAttribute sizes = tes_op_attribute(op, "operandSegmentSizes");
  if (!mlirAttributeIsNull(sizes) && mlirAttributeIsADenseI32Array(sizes)) {
    return group < mlirDenseArrayGetNumElements(sizes) ? mlirDenseI32ArrayGetElement(sizes, group)
                                                       : 0;
  }
  tes_arity_t arity = signature->parameters[group].arity;
  if (arity != TES_ANY_NUMBER) return arity == TES_AT_MOST_ONE ? TES_MIN(left, 1) : 1;
  while (signature->parameters[++group].use != TES_USE_NONE) {
    left -= signature->parameters[group].arity == TES_EXACTLY_ONE;
  }
  return left;
}

tes_use_t tes_op_use(MlirOperation op, intptr_t operand) {
  const tes_op_signature_t* signature = tes_op_signature(op);
  int64_t count = mlirOperationGetNumOperands(op);
  int64_t end = 0;
  for (int group = 0; signature->parameters[group].use != TES_USE_NONE; group++) {
    int64_t size = tes_op_group_size(op, signature, group, count - end);
    if (size < 0) break;
    end += size;
    if (operand < end) return signature->parameters[group].use;
  }
  return TES_USE_UNKNOWN;
}

MlirValue tes_reference_root(MlirValue reference) {
  while (tes_op_has_trait(tes_value_definition(reference), TES_TRAIT_VIEW)) {
    reference = mlirOperationGetOperand(tes_value_definition(reference), 0);
  }
  return reference;
}
