#include "tests/hardware/trial.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

#include "src/emulator/driver.h"

// Drawing each element of a large input would take seconds, so it repeats after so many. It is a
// prime, so that no two rows are alike.
enum { PERIOD = 1000003 };

tes_status_t trial_check(const trial_t* trial, int result) {
  tessera_error_t error;
  if (!tessera_driver_check(trial->cu, result, trial->c->name, &error)) return TES_OK;
  return tes_error(trial->diag, TES_NOWHERE, "%s", error.message);
}

static void repeat(void* array, int64_t count, size_t element_bytes) {
  for (int64_t done = PERIOD; done < count; done += PERIOD) {
    memcpy((char*)array + ((size_t)done * element_bytes), array,
           (size_t)TES_MIN(PERIOD, count - done) * element_bytes);
  }
}

static tes_status_t draw(trial_t* trial, int which, const void** out_bytes) {
  const tes_shape_t* shape = &trial->c->shapes[which];
  int64_t count = tes_shape_elements(shape);
  size_t size = (size_t)tes_dtype_bytes(shape->dtype);
  tes_array_t array;
  TES_TRY(tes_array_allocate(trial->diag, shape, &array));
  array.shape = (tes_shape_t){shape->dtype, 1, {TES_MIN(count, PERIOD)}};
  tes_test_randomize(&array, (uint64_t)which);
  float* values = TES_NEW_ARRAY(trial->diag->arena, float, count);
  for (int64_t i = 0; i < array.shape.dims[0]; i++) {
    char* element = (char*)array.data + ((size_t)i * size);
    double value = tes_element_load(shape->dtype, element);
    if (trial->c->has_whole_inputs) tes_element_store(shape->dtype, element, rint(3 * value));
    values[i] = (float)tes_element_load(shape->dtype, element);
  }
  repeat(array.data, count, size);
  repeat(values, count, sizeof *values);
  trial->inputs[which] = values;
  *out_bytes = array.data;
  return TES_OK;
}

static size_t bytes_of(const trial_t* trial, int which) {
  return (size_t)tes_shape_bytes(&trial->c->shapes[which]);
}

static tes_status_t clear_output(const trial_t* trial) {
  int last = trial->count - 1;
  return trial_check(trial, trial->cu->fill(trial->addresses[last], 0xff, bytes_of(trial, last)));
}

static tes_status_t upload(trial_t* trial) {
  for (int i = 0; i < trial->count; i++) {
    TES_TRY(trial_check(trial, trial->cu->allocate(&trial->addresses[i], bytes_of(trial, i))));
    if (trial->c->reference && i == trial->count - 1) return clear_output(trial);
    const void* bytes = trial->c->contents[i];
    if (!bytes) TES_TRY(draw(trial, i, &bytes));
    TES_TRY(trial_check(trial,
                        trial->cu->copy_to_device(trial->addresses[i], bytes, bytes_of(trial, i))));
  }
  return TES_OK;
}

tes_status_t trial_run(tes_diag_t* diag, const tessera_driver_t* cu, const case_t* c,
                       trial_body_t* body, void* context) {
  trial_t trial = {.c = c, .cu = cu, .diag = diag, .count = (int)c->kernel()->buffer_count};
  tessera_error_t error;
  if (tessera_load(c->kernel(), cu, &trial.module, &error)) {
    return tes_error(diag, TES_NOWHERE, "%s", error.message);
  }
  void* cuda_context = tessera_context(trial.module);
  cu->context_push(cuda_context);
  tes_status_t status = upload(&trial);
  if (status == TES_OK) status = body(&trial, context);
  for (int i = 0; i < trial.count && trial.addresses[i]; i++) cu->release(trial.addresses[i]);
  cu->context_pop(&cuda_context);
  tessera_unload(trial.module);
  return status;
}

tes_status_t trial_launch(const trial_t* trial) {
  const void* buffers[MAX_ARRAYS];
  for (int i = 0; i < trial->count; i++) buffers[i] = (const void*)(uintptr_t)trial->addresses[i];
  tessera_error_t error;
  if (!tessera_launch(trial->module, buffers, NULL, &error)) return TES_OK;
  return tes_error(trial->diag, TES_NOWHERE, "%s", error.message);
}

static tes_status_t fetch(const trial_t* trial, int which, tes_array_t* out_array) {
  TES_TRY(trial_check(trial, trial->cu->stream_wait(NULL)));
  TES_TRY(tes_array_allocate(trial->diag, &trial->c->shapes[which], out_array));
  return trial_check(trial, trial->cu->copy_to_host(out_array->data, trial->addresses[which],
                                                    bytes_of(trial, which)));
}

tes_status_t trial_judge(const trial_t* trial, const char* whose, int64_t most_rows) {
  tes_array_t actual;
  tes_array_t expected;
  TES_TRY(fetch(trial, trial->count - 1, &actual));
  int64_t columns = actual.shape.dims[actual.shape.rank - 1];
  int64_t rows = tes_shape_elements(&actual.shape) / columns;
  int64_t taken = TES_MIN(rows, most_rows);
  size_t size = (size_t)tes_dtype_bytes(actual.shape.dtype);
  actual.shape = (tes_shape_t){actual.shape.dtype, 2, {taken, columns}};
  TES_TRY(tes_array_allocate(trial->diag, &actual.shape, &expected));
  double* row = TES_NEW_ARRAY(trial->diag->arena, double, columns);
  size_t row_bytes = (size_t)columns * size;
  for (int64_t i = 0; i < taken; i++) {
    int64_t index = i * (rows - 1) / TES_MAX(taken - 1, 1);
    memmove((char*)actual.data + (i * row_bytes), (char*)actual.data + (index * row_bytes),
            row_bytes);
    memset(row, 0, (size_t)columns * sizeof *row);
    trial->c->reference(trial->c, trial->inputs, index, row);
    for (int64_t j = 0; j < columns; j++) {
      tes_element_store(actual.shape.dtype, (char*)expected.data + (i * row_bytes) + (j * size),
                        row[j]);
    }
  }
  TES_TRY(tes_test_compare(trial->diag, whose, &actual, &expected, trial->c->tolerance));
  return clear_output(trial);
}

static tes_status_t launch_and_fetch(const trial_t* trial, void* out_arrays) {
  TES_TRY(trial_launch(trial));
  for (int i = 0; i < trial->c->compared; i++) {
    TES_TRY(fetch(trial, i, (tes_array_t*)out_arrays + i));
  }
  return TES_OK;
}

// Other compilers lean on ptxas in ways that the strict emulator reports. The card may be an
// emulator too, in a library of its own.
static void make_emulators_lenient(void) {
  tes_emu_configure(/*is_lenient=*/true, 0);
  void* card = dlopen("libcuda.so.1", RTLD_NOW);
  __typeof__(tes_emu_configure)* configure = dlsym(card, "tes_emu_configure");
  if (configure) configure(/*is_lenient=*/true, 0);
  dlclose(card);
}

static tes_status_t compare_with_emulator(const trial_t* trial) {
  tes_array_t on_card[MAX_ARRAYS];
  tes_array_t emulated[MAX_ARRAYS];
  make_emulators_lenient();
  TES_TRY(launch_and_fetch(trial, on_card));
  TES_TRY(trial_run(trial->diag, tes_emu_driver(), trial->c, launch_and_fetch, emulated));
  for (int i = 0; i < trial->c->compared; i++) {
    bool is_float = tes_dtype_is_float(on_card[i].shape.dtype);
    TES_TRY(tes_test_compare(trial->diag, trial->c->kernel()->buffers[i].name, &on_card[i],
                             &emulated[i],
                             is_float ? trial->c->tolerance : (tes_tolerance_t){0, 0}));
  }
  return TES_OK;
}

tes_status_t check_case(const trial_t* trial, void* context) {
  (void)context;
  if (!trial->c->reference) return compare_with_emulator(trial);
  TES_TRY(trial_launch(trial));
  return trial_judge(trial, "the result", INT64_MAX);
}
