// A formula: a function of arrays, in a few ops that a proof can follow on unknown values. A
// program's precondition is one, and so is what it knows of the host's ops between kernels.
//
// Each node is an array of `count` elements in row-major order. It has no other shape: what depends
// on one is spelt out in strides or in a width. Arithmetic is XLA's. Integers wrap in their own
// type, which also says whether they are signed, and a boolean is 0 or 1.
//
// Invariants, which tes_formula_check tests: a node's arguments come before it, and their counts
// and types fit its op. So no op reads outside an argument.

#ifndef TESSERA_IR_FORMULA_H_
#define TESSERA_IR_FORMULA_H_

#include "src/base/array.h"
#include "src/base/diag.h"
#include "src/base/vec.h"

typedef enum {
  // From no other node.
  TES_FORMULA_OPERAND,   // the formula's operand number `operand`
  TES_FORMULA_CONSTANT,  // `elements`, as a tes_array_t holds them
  TES_FORMULA_IOTA,      // element i is i

  // Ops that only move elements.
  TES_FORMULA_STRIDED,  // reads its argument as `view` says: a slice, broadcast or transpose
  TES_FORMULA_JOIN,     // cuts each argument into `rows` rows, and sets those side by side
  TES_FORMULA_TAKE,     // (source, indices): source[indices[i]], with each index clamped
  // (target, indices, updates): for each i in turn, target[indices[i]] becomes `combiner` of itself
  // and updates[i]; or updates[i], if the combiner is TES_FORMULA_PUT. Indices out of range do
  // nothing.
  TES_FORMULA_PUT,

  // Along each of `rows` rows.
  TES_FORMULA_FOLD,   // one element: `combiner` of all the row's, of which there is at least one
  TES_FORMULA_SCAN,   // each element combined with those before it
  TES_FORMULA_ORDER,  // i32: the places in the row, as a stable sort in rising order has them

  // Element by element, on arguments of one type and of the node's own count.
  TES_FORMULA_ADD,
  TES_FORMULA_SUBTRACT,
  TES_FORMULA_MULTIPLY,
  TES_FORMULA_DIVIDE,     // integers round towards zero; by zero it gives all ones
  TES_FORMULA_REMAINDER,  // has the dividend's sign; by zero it gives the dividend
  TES_FORMULA_MINIMUM,
  TES_FORMULA_MAXIMUM,
  TES_FORMULA_AND,
  TES_FORMULA_OR,
  TES_FORMULA_XOR,
  TES_FORMULA_SHIFT_LEFT,   // by the width or more, or by less than 0, every bit is shifted out
  TES_FORMULA_SHIFT_RIGHT,  // the same; a signed type keeps its sign
  TES_FORMULA_FLOOR,
  TES_FORMULA_CEILING,
  TES_FORMULA_EQUAL,  // these three give booleans, and are false for a NaN
  TES_FORMULA_LESS,
  TES_FORMULA_AT_MOST,
  TES_FORMULA_SELECT,   // (condition, if true, if false)
  TES_FORMULA_CONVERT,  // to the node's type

  // Values that are not known. Their arguments may have any types.
  TES_FORMULA_EACH,   // each element depends on the same one of each argument
  TES_FORMULA_ROWS,   // each of its `rows` rows depends on the same row of each argument
  TES_FORMULA_MIXED,  // each element depends on all of every argument

  TES_FORMULA_OP_COUNT,
} tes_formula_op_t;

// Element (i0, i1, ...) of an array of `sizes` is the argument's offset + i0 * strides[0] + ...
typedef struct {
  int64_t offset;
  int rank;
  int64_t sizes[TES_MAX_RANK];
  int64_t strides[TES_MAX_RANK];  // may be 0 or negative
} tes_formula_view_t;

typedef struct {
  tes_formula_op_t op;
  tes_dtype_t dtype;
  int64_t count;
  TES_VEC(int) arguments;  // indices of nodes

  // Each op's comment says which of these it has.
  int operand;
  const void* elements;
  const tes_formula_view_t* view;
  int64_t rows;
  tes_formula_op_t combiner;  // ADD, MULTIPLY, MINIMUM, MAXIMUM, AND, OR or XOR
  const char* name;           // of the op that an unknown value comes from, for reports
} tes_formula_node_t;

typedef struct {
  TES_VEC(tes_formula_node_t) nodes;
  TES_VEC(int) results;  // indices of nodes
} tes_formula_t;

// Which inputs a program may be given.
typedef struct {
  // Its operands are the program's inputs, as global arrays. Its one result is one boolean.
  tes_formula_t formula;
  const char* text;  // as its author wrote it
  tes_loc_t loc;
} tes_precondition_t;

// NULL if the formula keeps its invariants, for operands of these shapes; else what is wrong.
const char* tes_formula_check(const tes_formula_t* formula, const tes_shape_t* operands,
                              size_t operand_count);

#endif  // TESSERA_IR_FORMULA_H_
