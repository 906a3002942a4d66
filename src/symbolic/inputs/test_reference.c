// A formula's meaning, an element at a time, with nothing shared with the code under test. The
// marks follow "Unwritten elements on the host" in docs/pallas.md.

#include <math.h>

#include "src/symbolic/inputs/test_formulas.h"

typedef __int128 wide_t;

static wide_t wrapped(tes_dtype_t dtype, wide_t x) {
  wide_t size = (wide_t)1 << tes_dtype_bits(dtype);
  x = (x % size + size) % size;
  return tes_dtype_info(dtype)->kind == TES_KIND_SIGNED && x >= size / 2 ? x - size : x;
}

static plain_t loaded(tes_dtype_t dtype, const void* elements, int64_t i) {
  const char* at = (const char*)elements + i * tes_dtype_bytes(dtype);
  if (dtype == TES_F32) return (plain_t){.real = (float)tes_element_load(dtype, at)};
  uint64_t bits = 0;
  memcpy(&bits, at, (size_t)tes_dtype_bytes(dtype));
  return (plain_t){.integer = wrapped(dtype, bits)};
}

static mark_t used(plain_t x) { return x.mark == SOUND ? SOUND : POISON; }

static wide_t on_integers(tes_formula_op_t op, int bits, wide_t a, wide_t b) {
  bool is_shifted_out = b < 0 || b >= bits;
  switch (op) {
    case TES_FORMULA_ADD:
      return a + b;
    case TES_FORMULA_SUBTRACT:
      return a - b;
    case TES_FORMULA_MULTIPLY:
      return (uint64_t)a * (uint64_t)b;
    case TES_FORMULA_DIVIDE:
      return b == 0 ? -1 : a / b;
    case TES_FORMULA_REMAINDER:
      return b == 0 ? a : a % b;
    case TES_FORMULA_MINIMUM:
      return a < b ? a : b;
    case TES_FORMULA_MAXIMUM:
      return a < b ? b : a;
    case TES_FORMULA_AND:
      return a & b;
    case TES_FORMULA_OR:
      return a | b;
    case TES_FORMULA_XOR:
      return a ^ b;
    case TES_FORMULA_SHIFT_LEFT:
      return is_shifted_out ? 0 : a * ((wide_t)1 << b);
    default:
      return a >> (is_shifted_out ? 100 : b);
  }
}

static float on_floats(tes_formula_op_t op, float a, float b) {
  switch (op) {
    case TES_FORMULA_ADD:
      return a + b;
    case TES_FORMULA_SUBTRACT:
      return a - b;
    case TES_FORMULA_MULTIPLY:
      return a * b;
    case TES_FORMULA_DIVIDE:
      return a / b;
    case TES_FORMULA_MINIMUM:
      return isnan(a + b) ? NAN : fminf(a, b);
    case TES_FORMULA_MAXIMUM:
      return isnan(a + b) ? NAN : fmaxf(a, b);
    case TES_FORMULA_FLOOR:
      return floorf(a);
    default:
      return ceilf(a);
  }
}

static bool is_less(plain_t a, plain_t b) { return a.integer < b.integer || a.real < b.real; }
static bool is_equal(plain_t a, plain_t b) { return a.integer == b.integer && a.real == b.real; }

static plain_t combined(tes_formula_op_t op, tes_dtype_t dtype, plain_t a, plain_t b) {
  plain_t result = {.mark = TES_MAX(used(a), used(b))};
  if (tes_formula_is_comparison(op)) {
    result.integer =
        (op != TES_FORMULA_EQUAL && is_less(a, b)) || (op != TES_FORMULA_LESS && is_equal(a, b));
  } else if (dtype == TES_F32) {
    result.real = on_floats(op, a.real, b.real);
  } else {
    result.integer = wrapped(dtype, on_integers(op, tes_dtype_bits(dtype), a.integer, b.integer));
  }
  return result;
}

static plain_t converted(tes_dtype_t from, tes_dtype_t to, plain_t a) {
  plain_t result = {.mark = a.mark};
  if (to == TES_F32) {
    result.real = from == TES_F32 ? a.real : (float)a.integer;
  } else if (to == TES_BOOL) {
    result.integer = !is_equal(a, result);
  } else {
    wide_t whole = fabsf(a.real) < 0x1p100F ? (wide_t)a.real : 0;
    result.integer = wrapped(to, from == TES_F32 ? whole : a.integer);
  }
  return result;
}

static plain_t elementwise(const draft_t* d, const tes_formula_node_t* node, const plain_t* x) {
  if (node->op == TES_FORMULA_CONVERT) {
    return converted(node_of(d, node->arguments.items[0])->dtype, node->dtype, x[0]);
  }
  if (node->op == TES_FORMULA_SELECT) {
    plain_t result = x[x[0].integer ? 1 : 2];
    result.mark = TES_MAX(used(x[0]), used(result));
    return result;
  }
  plain_t result = combined(node->op, node->dtype, x[0], x[node->arguments.count - 1]);
  for (int i = 0; i < 2 && (node->op == TES_FORMULA_AND || node->op == TES_FORMULA_OR); i++) {
    wide_t deciding = node->op == TES_FORMULA_AND ? 0 : wrapped(node->dtype, -1);
    if (x[i].mark == SOUND && x[i].integer == deciding) result.mark = SOUND;
  }
  return result;
}

static plain_t put(const draft_t* d, const tes_formula_node_t* node, plain_t* const* a, int64_t i) {
  plain_t result = a[0][i];
  mark_t of_updates = SOUND;
  mark_t of_indices = SOUND;
  for (int64_t u = 0; u < node_of(d, node->arguments.items[1])->count; u++) {
    of_indices = TES_MAX(of_indices, used(a[1][u]));
    if (a[1][u].integer != i) continue;
    of_updates = TES_MAX(of_updates, a[2][u].mark);
    result = node->combiner == TES_FORMULA_PUT
                 ? a[2][u]
                 : combined(node->combiner, node->dtype, result, a[2][u]);
  }
  result.mark = TES_MAX(result.mark, TES_MAX(of_updates, of_indices));
  return result;
}

// Also for a value that is not known, which is 0 here.
static plain_t of_row(const draft_t* d, const tes_formula_node_t* node, const plain_t* a,
                      int64_t i) {
  int64_t rows = node->op == TES_FORMULA_EACH    ? node->count
                 : node->op == TES_FORMULA_MIXED ? 1
                                                 : node->rows;
  int64_t width = node_of(d, node->arguments.items[0])->count / rows;
  const plain_t* row = a + i / (node->count / rows) * width;
  bool combines = node->op == TES_FORMULA_FOLD || node->op == TES_FORMULA_SCAN;
  plain_t result = combines ? row[0] : (plain_t){0};
  for (int64_t j = 0; j < (node->op == TES_FORMULA_SCAN ? i % width + 1 : width); j++) {
    if (combines && j > 0) result = combined(node->combiner, node->dtype, result, row[j]);
    result.mark = TES_MAX(result.mark, used(row[j]));
    if (node->op != TES_FORMULA_ORDER) continue;
    int64_t rank = 0;
    for (int64_t k = 0; k < width; k++) {
      rank += is_less(row[k], row[j]) || (k < j && is_equal(row[k], row[j]));
    }
    if (rank == i % width) result.integer = j;
  }
  return result;
}

static plain_t element(const draft_t* d, const tes_formula_node_t* node, plain_t* const* a,
                       int64_t i) {
  switch (node->op) {
    case TES_FORMULA_CONSTANT:
      return loaded(node->dtype, node->elements, i);
    case TES_FORMULA_IOTA:
      return (plain_t){.integer = wrapped(node->dtype, i)};
    case TES_FORMULA_STRIDED: {
      int64_t at = node->view->offset;
      for (int k = node->view->rank - 1; k >= 0; i /= node->view->sizes[k--]) {
        at += i % node->view->sizes[k] * node->view->strides[k];
      }
      return a[0][at];
    }
    case TES_FORMULA_JOIN: {
      int64_t column = i % (node->count / node->rows);
      for (int k = 0;; k++) {
        int64_t width = node_of(d, node->arguments.items[k])->count / node->rows;
        if (column < width) return a[k][i / (node->count / node->rows) * width + column];
        column -= width;
      }
    }
    case TES_FORMULA_TAKE: {
      wide_t last = node_of(d, node->arguments.items[0])->count - 1;
      plain_t result = a[0][TES_MIN(TES_MAX(a[1][i].integer, 0), last)];
      result.mark = TES_MAX(result.mark, used(a[1][i]));
      return result;
    }
    case TES_FORMULA_PUT:
      return put(d, node, a, i);
    default:
      break;
  }
  if (!tes_formula_is_elementwise(node->op)) return of_row(d, node, a[0], i);
  plain_t x[3] = {0};
  for (size_t k = 0; k < node->arguments.count; k++) x[k] = a[k][i];
  return elementwise(d, node, x);
}

plain_t** evaluate_plainly(const draft_t* d, plain_t* const* inputs, tes_arena_t* arena) {
  plain_t** values = TES_NEW_ARRAY(arena, plain_t*, d->precondition.formula.nodes.count);
  for (int n = 0; n < (int)d->precondition.formula.nodes.count; n++) {
    const tes_formula_node_t* node = node_of(d, n);
    plain_t* arguments[3] = {0};
    for (size_t k = 0; k < node->arguments.count; k++) {
      arguments[k] = values[node->arguments.items[k]];
    }
    values[n] = TES_NEW_ARRAY(arena, plain_t, node->count);
    for (int64_t i = 0; i < node->count; i++) {
      values[n][i] = node->op == TES_FORMULA_OPERAND ? inputs[node->operand][i]
                                                     : element(d, node, arguments, i);
    }
  }
  return values;
}

bool meets_plainly(const draft_t* d, tes_arrays_t inputs) {
  tes_arena_t* arena = d->arena;
  plain_t** plain = TES_NEW_ARRAY(arena, plain_t*, inputs.count);
  for (size_t k = 0; k < inputs.count; k++) {
    const tes_array_t* array = &inputs.items[k];
    int64_t count = tes_shape_elements(&array->shape);
    plain[k] = TES_NEW_ARRAY(arena, plain_t, count);
    for (int64_t i = 0; array->data && i < count; i++) {
      plain[k][i] = loaded(array->shape.dtype, array->data, i);
    }
  }
  return evaluate_plainly(d, plain, arena)[d->precondition.formula.results.items[0]]->integer;
}
