// Does what a deployed program would: load, allocate, copy in, launch, wait and copy out. The
// emulator and a card differ only in the table of CUDA functions, `cu`.

#include "src/driver/gpu_run.h"

#include <time.h>

#include "src/emulator/driver.h"

enum { TIMED_BATCHES = 5, MAX_BATCH = 2000 };
#define BATCH_SECONDS 0.02

typedef struct {
  tes_diag_t* diag;
  tes_gpu_launch_t launch;
  tessera_driver_t cu;
  tessera_module_t* module;
  uint64_t* addresses;  // of each buffer on the device; 0 until it is allocated
  const tes_array_t* inputs;
  tes_arrays_t outputs;
} run_t;

static tes_status_t check_inputs(const run_t* run, size_t input_count) {
  tes_diag_t* diag = run->diag;
  const tessera_kernel_t* kernel = &run->launch.kernel;
  size_t count = 0;
  for (uint32_t i = 0; i < kernel->buffer_count; i++) {
    const tes_gpu_buffer_t* buffer = &run->launch.buffers[i];
    if (!buffer->is_input || count++ >= input_count) continue;
    const tes_array_t* input = &run->inputs[count - 1];
    if (!tes_shape_equal(&input->shape, &buffer->shape) || !input->data) {
      return tes_error(diag, TES_NOWHERE, "'%s' needs values of %s, but is given %s%s",
                       kernel->buffers[i].name, tes_shape_format(diag->arena, &buffer->shape),
                       input->data ? "" : "only the shape ",
                       tes_shape_format(diag->arena, &input->shape));
    }
  }
  if (count == input_count) return TES_OK;
  return tes_error(diag, TES_NOWHERE, "%s takes %zu inputs, but is given %zu", kernel->entry, count,
                   input_count);
}

static tes_status_t check(const run_t* run, int result, const char* doing) {
  tessera_error_t error;
  if (tessera_driver_check(&run->cu, result, doing, &error) == TESSERA_OK) return TES_OK;
  return tes_error(run->diag, TES_NOWHERE, "%s", error.message);
}

static tes_status_t upload(run_t* run) {
  const tes_array_t* input = run->inputs;
  for (uint32_t i = 0; i < run->launch.kernel.buffer_count; i++) {
    const tes_gpu_buffer_t* buffer = &run->launch.buffers[i];
    if (buffer->alias >= 0) {
      run->addresses[i] = run->addresses[buffer->alias];
      continue;
    }
    size_t size = (size_t)tes_shape_bytes(&buffer->shape);
    int result = run->cu.allocate(&run->addresses[i], TES_MAX(size, 1));
    if (!result) {
      result = buffer->is_input ? run->cu.copy_to_device(run->addresses[i], (input++)->data, size)
                                : run->cu.fill(run->addresses[i], 0xff, size);
    }
    TES_TRY(check(run, result, run->launch.kernel.buffers[i].name));
  }
  return TES_OK;
}

static tes_status_t launch_and_wait(const run_t* run, int times) {
  static const tes_status_t statuses[] = {[TESSERA_BAD_ARGUMENT] = TES_INVALID,
                                          [TESSERA_DRIVER_ERROR] = TES_INVALID,
                                          [TESSERA_KERNEL_FAULT] = TES_FINDING,
                                          [TESSERA_TIMEOUT] = TES_INCONCLUSIVE,
                                          [TESSERA_OUT_OF_MEMORY] = TES_INVALID};
  const tessera_kernel_t* kernel = &run->launch.kernel;
  const void** buffers = TES_NEW_ARRAY(run->diag->arena, const void*, kernel->buffer_count);
  for (uint32_t i = 0; i < kernel->buffer_count; i++) {
    buffers[i] = (const void*)(uintptr_t)run->addresses[i];
  }
  tessera_error_t error;
  tessera_status_t status = TESSERA_OK;
  for (int i = 0; i < times && !status; i++) {
    status = tessera_launch(run->module, buffers, NULL, &error);
  }
  if (!status) {
    status = tessera_driver_check(&run->cu, run->cu.stream_wait(NULL), kernel->entry, &error);
  }
  return status ? tes_fail(run->diag, statuses[status], TES_NOWHERE, "%s", error.message) : TES_OK;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

// The best of several batches, since whatever else the machine does only ever adds time. The first
// is of one launch, and tells how many fill a batch.
static tes_status_t add_time(const run_t* run) {
  double best = 0;
  for (int batch = 0, count = 1; batch <= TIMED_BATCHES; batch++) {
    double start = now();
    TES_TRY(launch_and_wait(run, count));
    double each = (now() - start) / count;
    best = batch == 0 ? each : TES_MIN(best, each);
    count = (int)TES_MIN(1 + (BATCH_SECONDS / best), MAX_BATCH);
  }
  *run->launch.seconds += best;
  return TES_OK;
}

static tes_status_t download(run_t* run) {
  for (uint32_t i = 0; i < run->launch.kernel.buffer_count; i++) {
    const tes_gpu_buffer_t* buffer = &run->launch.buffers[i];
    if (buffer->is_input) continue;
    tes_array_t output;
    TES_TRY(tes_array_allocate(run->diag, &buffer->shape, &output));
    size_t size = (size_t)tes_shape_bytes(&buffer->shape);
    TES_TRY(check(run, run->cu.copy_to_host(output.data, run->addresses[i], size),
                  run->launch.kernel.buffers[i].name));
    TES_PUSH(run->diag->arena, &run->outputs, output);
  }
  return TES_OK;
}

static tes_status_t run_loaded(run_t* run) {
  uint32_t count = run->launch.kernel.buffer_count;
  void* context = tessera_context(run->module);
  TES_TRY(check(run, run->cu.context_push(context), "cannot enter the CUDA context"));
  run->addresses = TES_NEW_ARRAY(run->diag->arena, uint64_t, count);
  tes_status_t status = upload(run);
  if (status == TES_OK) status = launch_and_wait(run, 1);
  if (status == TES_OK) status = download(run);
  if (status == TES_OK && run->launch.seconds) status = add_time(run);
  for (uint32_t i = 0; i < count && run->addresses[i]; i++) {
    if (run->launch.buffers[i].alias < 0) run->cu.release(run->addresses[i]);
  }
  run->cu.context_pop(&context);
  return status;
}

tes_status_t tes_gpu_open_card(tes_diag_t* diag, tessera_driver_t* out_driver) {
  tessera_error_t error;
  if (tessera_driver_open(NULL, out_driver, &error)) {
    return tes_error(diag, TES_NOWHERE, "this needs an H100 or H200: %s", error.message);
  }
  if (!tes_emu_is_emulator(out_driver)) return TES_OK;
  return tes_error(diag, TES_NOWHERE,
                   "this needs an H100 or H200, but libcuda.so.1 is the emulator");
}

tes_status_t tes_gpu_run(tes_diag_t* diag, const tes_gpu_launch_t* launch, tes_arrays_t inputs,
                         tes_arrays_t* out_outputs) {
  run_t run = {.diag = diag, .launch = *launch, .cu = *tes_emu_driver(), .inputs = inputs.items};
  TES_TRY(check_inputs(&run, inputs.count));
  if (launch->on_card) TES_TRY(tes_gpu_open_card(diag, &run.cu));
  tessera_error_t error;
  if (tessera_load(&run.launch.kernel, &run.cu, &run.module, &error)) {
    return tes_error(diag, TES_NOWHERE, "%s", error.message);
  }
  tes_status_t status = run_loaded(&run);
  tessera_unload(run.module);
  *out_outputs = run.outputs;
  return status;
}
