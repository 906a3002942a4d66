#include "src/ir/formula.h"

// No count is larger than a valid shape's, so a sum of a few of them cannot overflow.
#define MAX_COUNT (INT64_C(1) << 48)

enum { BOOLEANS = 1, INTEGERS = 2, FLOATS = 4, ANY_TYPE = BOOLEANS | INTEGERS | FLOATS };
enum { ANY_NUMBER = -1 };

typedef struct {
  const tes_formula_t* formula;
  const tes_shape_t* operands;
  size_t operand_count;
  const tes_formula_node_t* node;
} subject_t;

static const tes_formula_node_t* argument(const subject_t* subject, size_t index) {
  return &subject->formula->nodes.items[subject->node->arguments.items[index]];
}

// 0 for a type that holds no number.
static int class_of(tes_dtype_t dtype) {
  if ((unsigned)dtype >= TES_INDEX) return 0;
  return dtype == TES_BOOL ? BOOLEANS : tes_dtype_is_float(dtype) ? FLOATS : INTEGERS;
}

static bool is_like(const tes_formula_node_t* node, tes_dtype_t dtype, int64_t count) {
  return node->dtype == dtype && node->count == count;
}

static bool has_rows(const tes_formula_node_t* node, int64_t rows) {
  return rows > 0 && node->count % rows == 0;
}

static bool can_combine(const tes_formula_node_t* node);

static const char* check_operand(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  if ((size_t)node->operand >= subject->operand_count) return "there is no such operand";
  const tes_shape_t* shape = &subject->operands[node->operand];
  return is_like(node, shape->dtype, tes_shape_elements(shape))
             ? NULL
             : "an operand has another type or size";
}

static const char* check_constant(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  const uint8_t* bytes = node->elements;
  if (node->count && !bytes) return "a constant has no elements";
  for (int64_t i = 0; node->dtype == TES_BOOL && i < node->count; i++) {
    if (bytes[i] > 1) return "a boolean is neither 0 nor 1";
  }
  return NULL;
}

static const char* check_strided(const subject_t* subject) {
  const tes_formula_view_t* view = subject->node->view;
  const tes_formula_node_t* source = argument(subject, 0);
  if (source->dtype != subject->node->dtype) return "a view changes the type";
  if (!view || view->rank < 0 || view->rank > TES_MAX_RANK) return "a view has no valid rank";
  int64_t count = 1;
  int64_t first = view->offset;
  int64_t last = view->offset;
  for (int i = 0; i < view->rank; i++) {
    int64_t reach = 0;
    int64_t* end = view->strides[i] < 0 ? &first : &last;
    if (view->sizes[i] < 0 || view->strides[i] < -MAX_COUNT || view->strides[i] > MAX_COUNT ||
        __builtin_mul_overflow(count, view->sizes[i], &count) ||
        __builtin_mul_overflow(view->sizes[i] - 1, view->strides[i], &reach) ||
        __builtin_add_overflow(*end, reach, end)) {
      return "a view's size or stride is out of range";
    }
  }
  if (count != subject->node->count) return "a view's sizes do not give its count";
  return count && (first < 0 || last >= source->count) ? "a view reads outside its argument" : NULL;
}

static const char* check_join(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  int64_t left = node->count;
  for (size_t i = 0; i < node->arguments.count && left >= 0; i++) {
    const tes_formula_node_t* part = argument(subject, i);
    if (part->dtype != node->dtype || !has_rows(part, node->rows)) {
      return "a part of a join has another type, or no whole rows";
    }
    left -= part->count;
  }
  return left || !node->arguments.count ? "a join's parts do not give its count" : NULL;
}

static const char* check_take(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  const tes_formula_node_t* source = argument(subject, 0);
  const tes_formula_node_t* indices = argument(subject, 1);
  bool fits = source->dtype == node->dtype && (source->count || !node->count) &&
              class_of(indices->dtype) == INTEGERS && indices->count == node->count;
  return fits ? NULL : "a take's source or indices do not fit it";
}

static const char* check_put(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  const tes_formula_node_t* indices = argument(subject, 1);
  bool fits = is_like(argument(subject, 0), node->dtype, node->count) &&
              class_of(indices->dtype) == INTEGERS &&
              is_like(argument(subject, 2), node->dtype, indices->count) &&
              (node->combiner == TES_FORMULA_PUT || can_combine(node));
  return fits ? NULL : "a put's arguments or combiner do not fit it";
}

static const char* check_fold(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  const tes_formula_node_t* source = argument(subject, 0);
  bool fits = source->dtype == node->dtype && source->count && has_rows(source, node->rows) &&
              node->count == node->rows && can_combine(node);
  return fits ? NULL : "a fold's argument, rows or combiner do not fit it";
}

static const char* check_scan(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  bool fits = is_like(argument(subject, 0), node->dtype, node->count) &&
              has_rows(node, node->rows) && can_combine(node);
  return fits ? NULL : "a scan's argument, rows or combiner do not fit it";
}

static const char* check_order(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  bool fits = is_like(node, TES_I32, argument(subject, 0)->count) && has_rows(node, node->rows) &&
              node->count / node->rows <= INT32_MAX;
  return fits ? NULL : "an order's argument or rows do not fit it";
}

// Of the arguments from `first` on.
static const char* check_all_like(const subject_t* subject, size_t first, tes_dtype_t dtype) {
  for (size_t i = first; i < subject->node->arguments.count; i++) {
    if (!is_like(argument(subject, i), dtype, subject->node->count)) {
      return "an argument has another type or count than its op needs";
    }
  }
  return NULL;
}

static const char* check_arithmetic(const subject_t* subject) {
  return check_all_like(subject, 0, subject->node->dtype);
}

static const char* check_comparison(const subject_t* subject) {
  return check_all_like(subject, 0, argument(subject, 0)->dtype);
}

static const char* check_select(const subject_t* subject) {
  return is_like(argument(subject, 0), TES_BOOL, subject->node->count)
             ? check_all_like(subject, 1, subject->node->dtype)
             : "a select's condition does not fit it";
}

static const char* check_unknown(const subject_t* subject) {
  const tes_formula_node_t* node = subject->node;
  bool is_by_rows = node->op == TES_FORMULA_ROWS;
  bool fits = node->name && (!is_by_rows || has_rows(node, node->rows));
  for (size_t i = 0; i < node->arguments.count && fits; i++) {
    if (node->op == TES_FORMULA_EACH) fits = argument(subject, i)->count == node->count;
    if (is_by_rows) fits = has_rows(argument(subject, i), node->rows);
  }
  return fits ? NULL : "an unknown value has no name, or its arguments do not fit it";
}

static const struct {
  int arguments;
  int types;                                       // that the node itself may have
  const char* (*check)(const subject_t* subject);  // or NULL
  bool is_combiner;
} forms[TES_FORMULA_OP_COUNT] = {
    [TES_FORMULA_OPERAND] = {0, ANY_TYPE, check_operand, false},
    [TES_FORMULA_CONSTANT] = {0, ANY_TYPE, check_constant, false},
    [TES_FORMULA_IOTA] = {0, INTEGERS, NULL, false},
    [TES_FORMULA_STRIDED] = {1, ANY_TYPE, check_strided, false},
    [TES_FORMULA_JOIN] = {ANY_NUMBER, ANY_TYPE, check_join, false},
    [TES_FORMULA_TAKE] = {2, ANY_TYPE, check_take, false},
    [TES_FORMULA_PUT] = {3, ANY_TYPE, check_put, false},
    [TES_FORMULA_FOLD] = {1, ANY_TYPE, check_fold, false},
    [TES_FORMULA_SCAN] = {1, ANY_TYPE, check_scan, false},
    [TES_FORMULA_ORDER] = {1, INTEGERS, check_order, false},
    [TES_FORMULA_ADD] = {2, INTEGERS | FLOATS, check_arithmetic, true},
    [TES_FORMULA_SUBTRACT] = {2, INTEGERS | FLOATS, check_arithmetic, false},
    [TES_FORMULA_MULTIPLY] = {2, INTEGERS | FLOATS, check_arithmetic, true},
    [TES_FORMULA_DIVIDE] = {2, INTEGERS | FLOATS, check_arithmetic, false},
    [TES_FORMULA_REMAINDER] = {2, INTEGERS | FLOATS, check_arithmetic, false},
    [TES_FORMULA_MINIMUM] = {2, ANY_TYPE, check_arithmetic, true},
    [TES_FORMULA_MAXIMUM] = {2, ANY_TYPE, check_arithmetic, true},
    [TES_FORMULA_AND] = {2, BOOLEANS | INTEGERS, check_arithmetic, true},
    [TES_FORMULA_OR] = {2, BOOLEANS | INTEGERS, check_arithmetic, true},
    [TES_FORMULA_XOR] = {2, BOOLEANS | INTEGERS, check_arithmetic, true},
    [TES_FORMULA_SHIFT_LEFT] = {2, INTEGERS, check_arithmetic, false},
    [TES_FORMULA_SHIFT_RIGHT] = {2, INTEGERS, check_arithmetic, false},
    [TES_FORMULA_FLOOR] = {1, FLOATS, check_arithmetic, false},
    [TES_FORMULA_CEILING] = {1, FLOATS, check_arithmetic, false},
    [TES_FORMULA_EQUAL] = {2, BOOLEANS, check_comparison, false},
    [TES_FORMULA_LESS] = {2, BOOLEANS, check_comparison, false},
    [TES_FORMULA_AT_MOST] = {2, BOOLEANS, check_comparison, false},
    [TES_FORMULA_SELECT] = {3, ANY_TYPE, check_select, false},
    [TES_FORMULA_CONVERT] = {1, ANY_TYPE, check_comparison, false},
    [TES_FORMULA_EACH] = {ANY_NUMBER, ANY_TYPE, check_unknown, false},
    [TES_FORMULA_ROWS] = {ANY_NUMBER, ANY_TYPE, check_unknown, false},
    [TES_FORMULA_MIXED] = {ANY_NUMBER, ANY_TYPE, check_unknown, false},
};

static bool can_combine(const tes_formula_node_t* node) {
  return (unsigned)node->combiner < TES_FORMULA_OP_COUNT && forms[node->combiner].is_combiner &&
         (forms[node->combiner].types & class_of(node->dtype));
}

static const char* check_node(const subject_t* subject, size_t position) {
  const tes_formula_node_t* node = subject->node;
  if ((unsigned)node->op >= TES_FORMULA_OP_COUNT) return "there is no such op";
  if (!(forms[node->op].types & class_of(node->dtype))) return "an op cannot give its type";
  if (node->count < 0 || node->count >= MAX_COUNT) return "a count is out of range";
  int arguments = forms[node->op].arguments;
  if (arguments != ANY_NUMBER && node->arguments.count != (size_t)arguments) {
    return "an op has the wrong number of arguments";
  }
  for (size_t i = 0; i < node->arguments.count; i++) {
    if ((size_t)node->arguments.items[i] >= position) return "an argument does not come first";
  }
  return forms[node->op].check ? forms[node->op].check(subject) : NULL;
}

const char* tes_formula_check(const tes_formula_t* formula, const tes_shape_t* operands,
                              size_t operand_count) {
  for (size_t i = 0; i < formula->nodes.count; i++) {
    subject_t subject = {formula, operands, operand_count, &formula->nodes.items[i]};
    const char* fault = check_node(&subject, i);
    if (fault) return fault;
  }
  for (size_t i = 0; i < formula->results.count; i++) {
    if ((size_t)formula->results.items[i] >= formula->nodes.count) return "a result is no node";
  }
  return NULL;
}
