// Whether the steps of `parallel` plainly keep apart. A proof runs one grid, in which the steps
// that share a block are in order. On a card with other multiprocessors they may not be, so a
// kernel of which this cannot be seen here gets a second trace, with a block for each step.

#include "src/hopper/expand/expansion.h"

enum { MAX_DEPTH = 8 };

// `scale * index + constant`
typedef struct {
  int64_t scale;
  int64_t constant;
} line_t;

static bool fits_i32(int64_t value) { return value >= INT32_MIN && value <= INT32_MAX; }

static bool read_line(MlirValue value, MlirValue index, int depth, line_t* out_line) {
  *out_line = (line_t){mlirValueEqual(value, index), 0};
  if (out_line->scale || tes_value_as_int(value, &out_line->constant)) return true;
  MlirOperation op = tes_value_definition(value);
  bool is_sum = tes_op_is(op, TES_OP_ARITH_ADDI);
  line_t x;
  line_t y;
  if (depth == MAX_DEPTH || (!is_sum && !tes_op_is(op, TES_OP_ARITH_MULI)) ||
      !read_line(tes_hopper_operand(op, 0), index, depth + 1, &x) ||
      !read_line(tes_hopper_operand(op, 1), index, depth + 1, &y) ||
      (!is_sum && x.scale && y.scale)) {
    return false;
  }
  *out_line =
      is_sum ? (line_t){x.scale + y.scale, x.constant + y.constant}
             : (line_t){(x.scale * y.constant) + (y.scale * x.constant), x.constant * y.constant};
  return fits_i32(out_line->scale) && fits_i32(out_line->constant);
}

// An offset that wrapped could meet an earlier one. On its way it would leave the array, which a
// proof finds unless a branch hides it.
static bool cannot_wrap(MlirOperation parallel, int axis, MlirOperation access, int64_t scale) {
  int64_t extent;
  return mlirOperationEqual(mlirOperationGetParentOperation(access), parallel) ||
         (tes_value_as_int(tes_hopper_operand(parallel, axis), &extent) &&
          fits_i32(extent * scale));
}

// Whether each value of one index has a stretch of the array's dimension `dim` to itself.
static bool separates(MlirOperation parallel, int axis, MlirValue array, int dim) {
  MlirValue index = mlirBlockGetArgument(tes_op_block(parallel, 0), axis);
  int rank = tes_type_of(array).shape.rank;
  int64_t scale = 0;
  int64_t low = INT64_MAX;
  int64_t high = INT64_MIN;
  for (MlirOpOperand use = mlirValueGetFirstUse(array); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    int64_t box[TES_MAX_RANK];
    line_t line;
    if (tes_hopper_ints(op, "box", box) != rank ||
        !read_line(tes_hopper_operand(op, (int)mlirOperationGetNumOperands(op) - rank + dim), index,
                   0, &line) ||
        line.scale <= 0 || (scale && line.scale != scale) ||
        !cannot_wrap(parallel, axis, op, line.scale)) {
      return false;
    }
    scale = line.scale;
    low = TES_MIN(low, line.constant);
    high = TES_MAX(high, line.constant + box[dim]);
  }
  return high <= low + scale;
}

static bool keeps_apart_in(MlirOperation parallel, MlirValue array) {
  for (int axis = 0; axis < mlirOperationGetNumOperands(parallel); axis++) {
    int64_t extent;
    bool is_separated =
        tes_value_as_int(tes_hopper_operand(parallel, axis), &extent) && extent <= 1;
    for (int d = 0; d < tes_type_of(array).shape.rank && !is_separated; d++) {
      is_separated = separates(parallel, axis, array, d);
    }
    if (!is_separated) return false;
  }
  return true;
}

// Scratch may hand something from one of a block's steps to its next.
bool tes_hopper_steps_keep_apart(const tes_hopper_expansion_t* expansion) {
  MlirBlock body = tes_op_block(expansion->kernel->function, 0);
  if (expansion->kernel->scratch_count > 0) return false;
  for (int i = 0; i < tes_kernel_buffer_count(expansion->kernel); i++) {
    MlirValue array = mlirBlockGetArgument(body, i);
    if (!expansion->written[i] || !tes_value_is_used(array)) continue;
    MlirOperation top = tes_hopper_ancestor_in(body, tes_hopper_first_user(array));
    if (!tes_op_is(top, TES_OP_TES_PARALLEL) || !keeps_apart_in(top, array)) return false;
  }
  return true;
}
