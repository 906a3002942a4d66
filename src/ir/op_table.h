// What Tessera knows of each op, from the one table in op_rows.inc.
//
// Passes ask here whether an op is pure, is a view, or writes an operand. They keep no lists of
// their own for that, since an op that a list missed would be a wrong schedule or a wrong proof.
//
// Invariants
// - An op that has no row is TES_OP_UNKNOWN. It has no trait and every effect, so no pass removes
//   or moves it, and the machine refuses it. Its operands are TES_USE_UNKNOWN, not TES_USE_WRITTEN.
// - Purity is not stated but follows from the row: no effect, and no operand read or written.
// - The machine must give a meaning to each TES_OP row, or the program does not link.
//
// Costs: tes_op_is compares one name. The other questions about an MlirOperation scan the table,
// comparing the lengths of names first.

#ifndef TESSERA_IR_OP_TABLE_H_
#define TESSERA_IR_OP_TABLE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "mlir-c/IR.h"

typedef enum {
  TES_OP_UNKNOWN,
#define TES_OP(kind, ...) TES_OP_##kind,
#define TES_COMPILER_OP TES_OP
#include "src/ir/op_rows.inc"
  TES_OP_KIND_COUNT,
} tes_op_kind_t;

// What an operand is, and what the op does with it. A result is described the same way.
typedef enum {
  TES_USE_NONE,  // ends a list of operands; as a result, there is none

  // Scalars and tiles. Data flows into the result, or into the memory that is written.
  TES_USE_DATA,
  TES_USE_TILE,              // data that must be a vector
  TES_USE_EACH,              // data with one element for each of the result's
  TES_USE_STEERS,            // the same, and it decides which other data gets through
  TES_USE_STEERS_OR_SCALAR,  // the same, or one scalar that steers all elements
  TES_USE_INDEX,             // an integer scalar that control reads: an offset, a size, a condition
  TES_USE_MASK,              // says which elements of an access take place

  // References.
  TES_USE_VIEW,        // its contents are not touched
  TES_USE_SEMAPHORES,  // or barriers
  TES_USE_READ,
  TES_USE_WRITTEN,

  TES_USE_UNKNOWN,  // an operand that the table does not describe
} tes_use_t;

typedef enum { TES_EXACTLY_ONE, TES_AT_MOST_ONE, TES_ANY_NUMBER } tes_arity_t;

// One group of operands. If an op has `operandSegmentSizes`, each segment is one group.
typedef struct {
  tes_use_t use;
  tes_arity_t arity;
} tes_parameter_t;

enum { TES_MAX_OP_PARAMETERS = 7 };

typedef struct {
  tes_parameter_t parameters[TES_MAX_OP_PARAMETERS + 1];  // up to the first TES_USE_NONE
  tes_use_t result;
} tes_op_signature_t;

// What an op does besides giving its result and accessing its operands.
typedef enum {
  TES_EFFECT_SIGNALS = 1 << 0,     // may let another core go on
  TES_EFFECT_WAITS = 1 << 1,       // may block
  TES_EFFECT_STARTS = 1 << 2,      // starts work that goes on after it
  TES_EFFECT_CHECKS = 1 << 3,      // may raise a finding
  TES_EFFECT_INFORMS = 1 << 4,     // tells the verifier, a report or a profiler something
  TES_EFFECT_SEEDS = 1 << 5,       // sets the core's random generator
  TES_EFFECT_OBSERVES = 1 << 6,    // its result depends on when it runs
  TES_EFFECT_PROMISES = 1 << 7,    // gives its operand back, with a claim that its users rely on
  TES_EFFECT_ALLOCATES = 1 << 8,   // gives new memory each time
  TES_EFFECT_OF_REGIONS = 1 << 9,  // runs its regions, whose ops may have any effect
  TES_EFFECT_ENDS_BLOCK = 1 << 10,
  TES_EFFECT_DRIVES_MXU = 1 << 11,  // changes what an MXU holds
} tes_effect_t;

// What sort of op it is.
typedef enum {
  TES_TRAIT_ELEMENTWISE = 1 << 0,    // each element of the result comes from those in its place
  TES_TRAIT_ARITHMETIC = 1 << 1,     // computes on its elements, and does not just convert or pick
  TES_TRAIT_UNSIGNED = 1 << 2,       // arithmetic that takes its integers as unsigned
  TES_TRAIT_PLACE = 1 << 3,          // gives the number of the device, core or block that runs it
  TES_TRAIT_VIEW = 1 << 4,           // its result refers to the memory of its first operand
  TES_TRAIT_LOOP = 1 << 5,           // may run its regions many times
  TES_TRAIT_TWO_RESULTS = 1 << 6,    // both of the sort that its signature gives
  TES_TRAIT_THREE_RESULTS = 1 << 7,  // likewise
} tes_trait_t;

typedef struct {
  const char* name;
  size_t name_length;
  unsigned traits;         // a set of tes_trait_t
  unsigned effects;        // a set of tes_effect_t
  const char* attributes;  // those that are understood, separated by spaces; or NULL
  tes_op_signature_t signature;
  tes_op_signature_t on_views;  // a second form, if it can take a reference in place of a tile
} tes_op_info_t;

const tes_op_info_t* tes_op_info(tes_op_kind_t kind);
tes_op_kind_t tes_op_kind_named(MlirStringRef name);

// Whether ops of this kind may be removed if unused, merged if equal, and run again or elsewhere.
bool tes_op_kind_is_pure(tes_op_kind_t kind);

// These take a null op too, such as the definition of a block's argument. It is TES_OP_UNKNOWN.
tes_op_kind_t tes_op_kind(MlirOperation op);
bool tes_op_is(MlirOperation op, tes_op_kind_t kind);
bool tes_op_has_trait(MlirOperation op, tes_trait_t trait);
bool tes_op_has_effect(MlirOperation op, unsigned effects);  // any of them; true if it is unknown
bool tes_op_allocates(MlirOperation op);                     // false if it is unknown

// Pure, or pure but for a promise: evaluating it early or twice gives the same result.
bool tes_op_only_computes(MlirOperation op);

// The same, and of the sorts that offsets are made with: elementwise ops, places, promises and
// views.
bool tes_op_computes_position(MlirOperation op);

// By the op's name, so that it holds for unknown ops too.
typedef enum {
  TES_DIALECT_HOPPER,
  TES_DIALECT_MATH,
  TES_DIALECT_SCF,
  TES_DIALECT_TES,
  TES_DIALECT_TPU,
  TES_DIALECT_VECTOR,
} tes_dialect_t;
bool tes_op_in_dialect(MlirOperation op, tes_dialect_t dialect);

// The form of its row that `op` has.
const tes_op_signature_t* tes_op_signature(MlirOperation op);

// How many operands the `group`th parameter takes, when `left` have not been taken yet. MLIR does
// not verify unregistered ops, so this may be negative or more than there are.
int64_t tes_op_group_size(MlirOperation op, const tes_op_signature_t* signature, int group,
                          int64_t left);

// Whether a group may have `size` operands, when `left` have not been taken yet.
static inline bool tes_parameter_admits(tes_parameter_t parameter, int64_t size, int64_t left) {
  int64_t least = parameter.arity == TES_EXACTLY_ONE ? 1 : 0;
  return size >= least && size <= left && (size <= 1 || parameter.arity == TES_ANY_NUMBER);
}

tes_use_t tes_op_use(MlirOperation op, intptr_t operand);

static inline bool tes_use_is_reference(tes_use_t use) {
  return use == TES_USE_VIEW || use == TES_USE_SEMAPHORES || use == TES_USE_READ ||
         use == TES_USE_WRITTEN;
}

// The first parameter with this use, or -1.
int tes_op_signature_find(const tes_op_signature_t* signature, tes_use_t use);

// What is left of a reference when every view is taken off: an argument, an allocation, or the
// result of an op that chooses among references.
MlirValue tes_reference_root(MlirValue reference);

#endif  // TESSERA_IR_OP_TABLE_H_
