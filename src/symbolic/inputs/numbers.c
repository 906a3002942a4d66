// Each op is a loop over many elements, so that choosing it costs nothing.

#include "src/symbolic/inputs/numbers.h"

#include <math.h>

#define EACH(expression) \
  for (int64_t i = 0; i < count; i++) out[i] = (int64_t)(expression)

static bool is_signed(tes_dtype_t dtype) { return tes_dtype_info(dtype)->kind == TES_KIND_SIGNED; }

bool tes_dtype_is_word(tes_dtype_t dtype) {
  const tes_dtype_info_t* info = tes_dtype_info(dtype);
  return (info->kind == TES_KIND_SIGNED || info->kind == TES_KIND_UNSIGNED) && info->bits <= 32;
}

tes_limits_t tes_word_limits(tes_dtype_t dtype) {
  int64_t size = (int64_t)1 << tes_dtype_bits(dtype);
  int64_t low = is_signed(dtype) ? -size / 2 : 0;
  return (tes_limits_t){low, low + size - 1};
}

int64_t tes_float_whole_limit(tes_dtype_t dtype) {
  static const int64_t limits[TES_DTYPE_COUNT] = {
      [TES_F16] = 1 << 11, [TES_BF16] = 1 << 8, [TES_F32] = 1 << 24, [TES_F64] = 1 << 24};
  return limits[dtype];
}

static void wrap(tes_dtype_t dtype, int64_t* out, int64_t count) {
  int bits = tes_dtype_bits(dtype);
  if (bits == 64) return;
  int64_t mask = ((int64_t)1 << bits) - 1;
  int64_t sign = is_signed(dtype) ? mask / 2 + 1 : 0;
  EACH(((out[i] & mask) ^ sign) - sign);
}

void tes_numbers_load(tes_dtype_t dtype, const void* array, int64_t first, int64_t count,
                      int64_t* out) {
  int bytes = tes_dtype_bytes(dtype);
  const uint8_t* at = (const uint8_t*)array + first * bytes;
  if (tes_dtype_is_float(dtype)) {
    EACH(tes_number_from_double(tes_element_load(dtype, at + i * bytes)));
  } else if (dtype == TES_BOOL) {
    EACH(at[i] & 1);
  } else {
    for (int64_t i = 0; i < count; i++) {
      out[i] = 0;
      if (bytes == 4) {
        memcpy(&out[i], at + i * 4, 4);
      } else {
        memcpy(&out[i], at + i * bytes, (size_t)bytes);
      }
    }
    wrap(dtype, out, count);
  }
}

void tes_numbers_store(tes_dtype_t dtype, void* array, int64_t first, int64_t count,
                       const int64_t* numbers) {
  const tes_dtype_info_t* info = tes_dtype_info(dtype);
  uint8_t* at = (uint8_t*)array + first * info->bytes;
  for (int64_t i = 0; i < count; i++, at += info->bytes) {
    if (info->kind == TES_KIND_FLOAT) {
      tes_element_store(dtype, at, tes_number_to_double(numbers[i]));
    } else if (info->bits < 8) {
      *at = (uint8_t)(numbers[i] & ((1 << info->bits) - 1));
    } else {
      memcpy(at, &numbers[i], (size_t)info->bytes);
    }
  }
}

// --- Integers ------------------------------------------------------------------------------------

static uint64_t divide(int64_t a, int64_t b, bool has_sign) {
  if (b == 0) return UINT64_MAX;
  if (!has_sign) return (uint64_t)a / (uint64_t)b;
  return b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
}

static int64_t shift_right(int64_t a, uint64_t distance, int bits, bool has_sign) {
  if (distance >= (uint64_t)bits) return has_sign && a < 0 ? -1 : 0;
  return has_sign ? a >> distance : (int64_t)((uint64_t)a >> distance);
}

static void apply_to_integers(tes_formula_op_t op, tes_dtype_t dtype, const int64_t* a,
                              const int64_t* b, int64_t count, int64_t* out) {
  const uint64_t* x = (const uint64_t*)a;
  const uint64_t* y = (const uint64_t*)b;
  int bits = tes_dtype_bits(dtype);
  bool has_sign = is_signed(dtype);
  int64_t flip = dtype == TES_U64 ? INT64_MIN : 0;  // puts its bits in signed order
  switch (op == TES_FORMULA_ADD && dtype == TES_BOOL ? TES_FORMULA_OR : op) {
    case TES_FORMULA_ADD:
      EACH(x[i] + y[i]);
      break;
    case TES_FORMULA_SUBTRACT:
      EACH(x[i] - y[i]);
      break;
    case TES_FORMULA_MULTIPLY:
      EACH(x[i] * y[i]);
      break;
    case TES_FORMULA_DIVIDE:
      EACH(divide(a[i], b[i], has_sign));
      break;
    case TES_FORMULA_REMAINDER:
      EACH(x[i] - divide(a[i], b[i], has_sign) * y[i]);
      break;
    case TES_FORMULA_SHIFT_LEFT:
      EACH(y[i] < (uint64_t)bits ? x[i] << y[i] : 0);
      break;
    // The rest cannot leave the type.
    case TES_FORMULA_SHIFT_RIGHT:
      EACH(shift_right(a[i], y[i], bits, has_sign));
      return;
    case TES_FORMULA_MINIMUM:
      EACH((a[i] ^ flip) < (b[i] ^ flip) ? a[i] : b[i]);
      return;
    case TES_FORMULA_MAXIMUM:
      EACH((a[i] ^ flip) < (b[i] ^ flip) ? b[i] : a[i]);
      return;
    case TES_FORMULA_AND:
      EACH(a[i] & b[i]);
      return;
    case TES_FORMULA_OR:
      EACH(a[i] | b[i]);
      return;
    case TES_FORMULA_XOR:
      EACH(a[i] ^ b[i]);
      return;
    case TES_FORMULA_EQUAL:
      EACH(a[i] == b[i]);
      return;
    case TES_FORMULA_LESS:
      EACH((a[i] ^ flip) < (b[i] ^ flip));
      return;
    case TES_FORMULA_AT_MOST:
      EACH((a[i] ^ flip) <= (b[i] ^ flip));
      return;
    default:
      EACH(a[i]);
      return;  // a floor or a ceiling
  }
  wrap(dtype, out, count);
}

// --- Floats --------------------------------------------------------------------------------------

// Whether every chip holds `value` in this type as it is. A double must also be one that a float
// holds, so that a double has room for the exact product of two.
static bool is_held(tes_dtype_t dtype, double value) {
  static const double least_normal[TES_DTYPE_COUNT] = {
      [TES_F16] = 0x1p-14, [TES_BF16] = 0x1p-126, [TES_F32] = 0x1p-126, [TES_F64] = 0x1p-126};
  if (least_normal[dtype] == 0) return false;
  if (!isfinite(value) || value == 0) return true;
  tes_dtype_t narrow = dtype == TES_F64 ? TES_F32 : dtype;
  return fabs(value) >= least_normal[dtype] &&
         tes_float_decode(narrow, tes_float_encode(narrow, value)) == value;
}

static bool add_exactly(double a, double b, double* out) {
  *out = a + b;
  return !isfinite(*out) || (*out - a == b && *out - b == a);
}

static bool apply_to_float(tes_formula_op_t op, tes_dtype_t dtype, double a, double b,
                           int64_t* out) {
  if (!is_held(dtype, a) || !is_held(dtype, b)) return false;
  if (tes_formula_is_comparison(op)) {
    *out = op == TES_FORMULA_EQUAL ? a == b : op == TES_FORMULA_LESS ? a < b : a <= b;
    return true;
  }
  double result;
  int exponent;
  bool is_exact = true;
  switch (op) {
    case TES_FORMULA_ADD:
      is_exact = add_exactly(a, b, &result);
      break;
    case TES_FORMULA_SUBTRACT:
      is_exact = add_exactly(a, -b, &result);
      break;
    case TES_FORMULA_MULTIPLY:
      result = a * b;
      break;
    case TES_FORMULA_DIVIDE:  // a chip may multiply by the reciprocal
      is_exact = fabs(frexp(b, &exponent)) == 0.5 && is_held(dtype, 1 / b);
      result = a / b;
      break;
    case TES_FORMULA_MINIMUM:
      result = isnan(a) || a < b ? a : b;
      break;
    case TES_FORMULA_MAXIMUM:
      result = isnan(a) || a > b ? a : b;
      break;
    case TES_FORMULA_FLOOR:
      result = floor(a);
      break;
    case TES_FORMULA_CEILING:
      result = ceil(a);
      break;
    default:
      return false;
  }
  *out = tes_number_from_double(result);
  return is_exact && is_held(dtype, result);
}

static bool convert_with_float(tes_dtype_t from, tes_dtype_t to, int64_t number, int64_t* out) {
  double value = tes_number_to_double(number);
  if (!tes_dtype_is_float(from)) {
    if (number > (int64_t)1 << 53 || number < (is_signed(from) ? -((int64_t)1 << 53) : 0)) {
      return false;
    }
    value = (double)number;
  } else if (!is_held(from, value)) {
    return false;
  }
  if (tes_dtype_is_float(to)) {
    *out = tes_number_from_double(value);
    return is_held(to, value);
  }
  if (to == TES_BOOL) {
    *out = value != 0;
    return true;
  }
  // What becomes of a value that does not fit is the chip's own choice.
  double end = ldexp(1, TES_MIN(tes_dtype_bits(to) - is_signed(to), 62));
  value = trunc(value);
  if (!(value < end && value >= (is_signed(to) ? -end : 0))) return false;
  *out = (int64_t)value;
  return true;
}

// --- Any type ------------------------------------------------------------------------------------

int tes_operation_arity(tes_operation_t operation) {
  switch (operation.op) {
    case TES_FORMULA_FLOOR:
    case TES_FORMULA_CEILING:
    case TES_FORMULA_CONVERT:
      return 1;
    case TES_FORMULA_SELECT:
      return 3;
    default:
      return 2;
  }
}

bool tes_numbers_apply(tes_operation_t operation, const int64_t* const* arguments, int64_t count,
                       int64_t* out) {
  const int64_t* a = arguments[0];
  const int64_t* b = arguments[tes_operation_arity(operation) > 1];
  bool converts = operation.op == TES_FORMULA_CONVERT;
  if (operation.op == TES_FORMULA_SELECT) {
    EACH(a[i] ? b[i] : arguments[2][i]);
  } else if (tes_dtype_is_float(operation.from) || tes_dtype_is_float(operation.to)) {
    for (int64_t i = 0; i < count; i++) {
      bool is_known = converts
                          ? convert_with_float(operation.from, operation.to, a[i], &out[i])
                          : apply_to_float(operation.op, operation.from, tes_number_to_double(a[i]),
                                           tes_number_to_double(b[i]), &out[i]);
      if (!is_known) return false;
    }
  } else if (converts) {
    EACH(operation.to == TES_BOOL ? a[i] != 0 : a[i]);
    wrap(operation.to, out, count);
  } else {
    apply_to_integers(operation.op, operation.from, a, b, count, out);
  }
  return true;
}
