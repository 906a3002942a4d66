#include "tests/hardware/product.h"

#include <math.h>

#include "src/testing/arrays.h"

tes_status_t trial_check(const trial_t* trial, int result) {
  tessera_error_t error;
  if (!tessera_driver_check(trial->cu, result, trial->product->name, &error)) return TES_OK;
  return tes_error(trial->diag, TES_NOWHERE, "%s", error.message);
}

static void make_whole(tes_array_t* array) {
  tes_dtype_t dtype = array->shape.dtype;
  char* element = array->data;
  for (int64_t i = tes_shape_elements(&array->shape); i; i--, element += tes_dtype_bytes(dtype)) {
    tes_element_store(dtype, element, rint(3 * tes_element_load(dtype, element)));
  }
}

static tes_status_t upload(trial_t* trial, int which, tes_shape_t shape, bool is_whole) {
  size_t size = (size_t)tes_shape_bytes(&shape);
  tes_array_t* array = &trial->arrays[which];
  array->shape = shape;
  TES_TRY(trial_check(trial, trial->cu->allocate(&trial->addresses[which], size)));
  if (which == C) return trial_check(trial, trial->cu->fill(trial->addresses[C], 0xff, size));
  TES_TRY(tes_array_allocate(trial->diag, &shape, array));
  tes_test_randomize(array, (uint64_t)which);
  if (is_whole) make_whole(array);
  return trial_check(trial, trial->cu->copy_to_device(trial->addresses[which], array->data, size));
}

static tes_status_t prepare(trial_t* trial, bool is_whole) {
  const product_t* p = trial->product;
  tessera_error_t error;
  if (tessera_load(p->kernel(), trial->cu, &trial->module, &error)) {
    return tes_error(trial->diag, TES_NOWHERE, "%s", error.message);
  }
  TES_TRY(upload(trial, A, (tes_shape_t){p->source, 1, {(int64_t)p->m * p->k}}, is_whole));
  TES_TRY(upload(trial, B, (tes_shape_t){p->source, 1, {(int64_t)p->k * p->n}}, is_whole));
  return upload(trial, C, (tes_shape_t){p->result, 3, {p->width_count, p->m, p->n}}, is_whole);
}

tes_status_t trial_run(tes_diag_t* diag, const tessera_driver_t* cu, const product_t* product,
                       bool has_whole_inputs, tes_status_t (*body)(trial_t*, void*),
                       void* context) {
  trial_t trial = {.product = product, .cu = cu, .diag = diag};
  tes_status_t status = prepare(&trial, has_whole_inputs);
  if (status == TES_OK) status = body(&trial, context);
  for (int i = 0; i < ARRAYS && trial.addresses[i]; i++) cu->release(trial.addresses[i]);
  tessera_unload(trial.module);
  return status;
}

tes_status_t trial_launch(const trial_t* trial) {
  const uint64_t* at = trial->addresses;
  const void* buffers[] = {(void*)at[A], (void*)at[B], (void*)at[C]};
  tessera_error_t error;
  if (!tessera_launch(trial->module, buffers, NULL, &error)) return TES_OK;
  return tes_error(trial->diag, TES_NOWHERE, "%s", error.message);
}

tes_status_t trial_fetch(const trial_t* trial, tes_array_t* out_result) {
  const tes_shape_t* shape = &trial->arrays[C].shape;
  TES_TRY(trial_check(trial, trial->cu->stream_wait(NULL)));
  TES_TRY(tes_array_allocate(trial->diag, shape, out_result));
  return trial_check(trial, trial->cu->copy_to_host(out_result->data, trial->addresses[C],
                                                    (size_t)tes_shape_bytes(shape)));
}

static double element(const tes_array_t* array, int64_t index) {
  tes_dtype_t dtype = array->shape.dtype;
  return tes_element_load(dtype, (const char*)array->data + index * tes_dtype_bytes(dtype));
}

// An operand's values, as `count` rows of k.
static float* unpack(const trial_t* trial, int which, int count, bool is_k_major) {
  int k = trial->product->k;
  float* values = TES_NEW_ARRAY(trial->diag->arena, float, count* k);
  for (int i = 0; i < count * k; i++) {
    values[i] = (float)element(&trial->arrays[which], is_k_major ? i : i % k * count + i / k);
  }
  return values;
}

static void multiply(const trial_t* trial, tes_array_t* out_result) {
  const product_t* p = trial->product;
  const float* a = unpack(trial, A, p->m, !p->transpose_a);
  const float* b = unpack(trial, B, p->n, p->transpose_b);
  for (int i = 0; i < p->m * p->n; i++) {
    float sum = 0;
    for (int k = 0; k < p->k; k++) sum += a[i / p->n * p->k + k] * b[i % p->n * p->k + k];
    for (int w = 0; w < p->width_count; w++) {
      char* place = (char*)out_result->data + (w * p->m * p->n + i) * tes_dtype_bytes(p->result);
      tes_element_store(p->result, place, i % p->n < p->widths[w] ? sum : 0);
    }
  }
}

tes_status_t check_product(trial_t* trial, void* unused) {
  (void)unused;
  tes_array_t actual;
  tes_array_t expected;
  TES_TRY(trial_launch(trial));
  TES_TRY(trial_fetch(trial, &actual));
  TES_TRY(tes_array_allocate(trial->diag, &actual.shape, &expected));
  multiply(trial, &expected);
  return tes_test_compare(trial->diag, trial->product->name, &actual, &expected,
                          (tes_tolerance_t){0, 0});
}
