#include "src/testing/arrays.h"

#include <inttypes.h>
#include <math.h>

// SplitMix64.
static uint64_t next_random(uint64_t* state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// Takes the high bits: 53 for a float, 4 for an integer and 1 for a boolean.
static double random_value(tes_dtype_t dtype, uint64_t bits) {
  if (dtype == TES_BOOL) return (double)(bits >> 63);
  if (tes_dtype_is_float(dtype)) return (double)(bits >> 11) * 0x1p-52 - 1;
  return (double)(bits >> 60) - (tes_dtype_info(dtype)->kind == TES_KIND_SIGNED ? 8 : 0);
}

static char* element(const tes_array_t* array, int64_t index) {
  return (char*)array->data + index * tes_dtype_bytes(array->shape.dtype);
}

static double load(const tes_array_t* array, int64_t index) {
  return tes_element_load(array->shape.dtype, element(array, index));
}

void tes_test_randomize(tes_array_t* array, uint64_t seed) {
  tes_dtype_t dtype = array->shape.dtype;
  uint64_t state = next_random(&seed);
  for (int64_t i = 0, count = tes_shape_elements(&array->shape); i < count; ++i) {
    tes_element_store(dtype, element(array, i), random_value(dtype, next_random(&state)));
  }
}

// About two roundings of a narrow type; for f32, the rounding of a long sum.
static double default_tolerance(tes_dtype_t dtype) {
  static const double tolerances[TES_DTYPE_COUNT] = {
      [TES_F64] = 1e-12, [TES_F32] = 1e-5,       [TES_TF32] = 2e-3,   [TES_F16] = 2e-3,
      [TES_BF16] = 1e-2, [TES_F8E4M3FN] = 0.125, [TES_F8E5M2] = 0.25, [TES_F8E4M3B11FNUZ] = 0.125,
  };
  return tolerances[dtype];
}

// By how much an element is off, or zero if it matches.
static double error_at(const tes_array_t* actual, const tes_array_t* expected, int64_t index,
                       tes_tolerance_t tolerance) {
  double got = load(actual, index);
  double wanted = load(expected, index);
  tes_dtype_t dtype = actual->shape.dtype;
  if (got == wanted) {
    // A double cannot tell large 64-bit integers apart.
    bool wide = dtype == expected->shape.dtype && (dtype == TES_I64 || dtype == TES_U64);
    return wide && memcmp(element(actual, index), element(expected, index), sizeof(int64_t)) != 0;
  }
  if (!isfinite(got) || !isfinite(wanted)) return isnan(got) && isnan(wanted) ? 0 : INFINITY;
  double error = fabs(got - wanted);
  return error <= tolerance.absolute + tolerance.relative * fabs(wanted) ? 0 : error;
}

typedef struct {
  int64_t count;
  int64_t worst;
  double worst_error;
  int64_t begin[TES_MAX_RANK];  // the box that holds every mismatch
  int64_t end[TES_MAX_RANK];
} mismatches_t;

static void unravel(const tes_shape_t* shape, int64_t index, int64_t out_position[TES_MAX_RANK]) {
  for (int d = shape->rank - 1; d >= 0; --d) {
    out_position[d] = index % shape->dims[d];
    index /= shape->dims[d];
  }
}

static void add_mismatch(mismatches_t* m, const tes_shape_t* shape, int64_t index, double error) {
  int64_t position[TES_MAX_RANK];
  unravel(shape, index, position);
  for (int d = 0; d < shape->rank; ++d) {
    m->begin[d] = m->count ? TES_MIN(m->begin[d], position[d]) : position[d];
    m->end[d] = TES_MAX(m->end[d], position[d] + 1);
  }
  ++m->count;
  if (error > m->worst_error) {
    m->worst = index;
    m->worst_error = error;
  }
}

static void report(tes_diag_t* diag, const char* name, const tes_array_t* actual,
                   const tes_array_t* expected, const mismatches_t* m) {
  int64_t position[TES_MAX_RANK];
  unravel(&actual->shape, m->worst, position);
  tes_text_t worst = {.arena = diag->arena};
  tes_text_t box = {.arena = diag->arena};
  for (int d = 0; d < actual->shape.rank; ++d) {
    tes_text_printf(&worst, "%s%" PRId64, d ? ", " : "", position[d]);
    tes_text_printf(&box, "%s%" PRId64 ":%" PRId64, d ? ", " : "", m->begin[d], m->end[d]);
  }
  tes_note(diag, TES_NOWHERE, "the worst is %s[%s]: got %.9g, expected %.9g", name,
           tes_text_string(&worst), load(actual, m->worst), load(expected, m->worst));
  tes_note(diag, TES_NOWHERE, "all of them lie in %s[%s]", name, tes_text_string(&box));
}

tes_status_t tes_test_compare(tes_diag_t* diag, const char* name, const tes_array_t* actual,
                              const tes_array_t* expected, tes_tolerance_t tolerance) {
  const tes_shape_t* shape = &actual->shape;
  tes_shape_t retyped = expected->shape;
  retyped.dtype = shape->dtype;
  if (!tes_shape_equal(shape, &retyped)) {
    return tes_fail(diag, TES_FINDING, TES_NOWHERE, "%s is %s, but its reference is %s", name,
                    tes_shape_format(diag->arena, shape),
                    tes_shape_format(diag->arena, &expected->shape));
  }
  if (tolerance.relative < 0) tolerance.relative = default_tolerance(shape->dtype);
  if (tolerance.absolute < 0) tolerance.absolute = default_tolerance(shape->dtype);

  mismatches_t mismatches = {0};
  int64_t count = tes_shape_elements(shape);
  for (int64_t i = 0; i < count; ++i) {
    double error = error_at(actual, expected, i, tolerance);
    if (error > 0) add_mismatch(&mismatches, shape, i, error);
  }
  if (mismatches.count == 0) return TES_OK;
  tes_status_t status = tes_fail(
      diag, TES_FINDING, TES_NOWHERE,
      "%" PRId64 " of %" PRId64 " elements of %s differ from the reference (rtol %g, atol %g)",
      mismatches.count, count, name, tolerance.relative, tolerance.absolute);
  report(diag, name, actual, expected, &mismatches);
  return status;
}
