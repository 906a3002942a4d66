#include <string.h>

#include "src/driver/execution/ptx_launch.h"
#include "src/driver/gpu_run.h"
#include "src/hopper/ptxas.h"
#include "src/ptx/packing.h"

static tes_array_t elements_of(tes_machine_buffer_t* buffer, const tes_ptx_array_t* array) {
  return (tes_array_t){array->shape, buffer ? tes_machine_buffer_data(buffer, 0) : NULL};
}

static tes_status_t allocate(tes_ptx_task_t* task, const tes_ptx_array_t* array,
                             uint8_t** out_bytes) {
  *out_bytes = tes_arena_try_alloc(task->diag.arena, (size_t)tes_packed_bytes(&array->shape) + 1);
  if (*out_bytes) return TES_OK;
  return tes_fail(&task->diag, TES_INCONCLUSIVE, TES_NOWHERE, "not enough memory for %s, %s",
                  array->name, tes_shape_format(task->diag.arena, &array->shape));
}

// The array as the device has it before the launch. NULL if it has no values, unless `needs_room`.
static tes_status_t copy_in(tes_ptx_task_t* task, const tes_ptx_array_t* array, bool needs_room,
                            uint8_t** out_bytes) {
  tes_array_t values = elements_of(tes_ptx_operand(task, array), array);
  *out_bytes = NULL;
  if (!values.data && !needs_room) return TES_OK;
  TES_TRY(allocate(task, array, out_bytes));
  if (values.data) {
    tes_pack(&values, *out_bytes);
  } else {
    memset(*out_bytes, TES_EMU_POISON, (size_t)tes_packed_bytes(&array->shape));
  }
  return TES_OK;
}

tes_status_t tes_ptx_task_prepare(tes_ptx_task_t* task, bool has_outputs, uint64_t** out_addresses,
                                  tes_emu_launch_t* out_launch) {
  const tes_ptx_launch_t* launch = task->step->ptx;
  tes_emu_heap_t* heap = TES_NEW(task->diag.arena, tes_emu_heap_t);
  uint64_t* addresses = *out_addresses =
      TES_NEW_ARRAY(task->diag.arena, uint64_t, launch->arrays.count);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    const tes_ptx_array_t* array = &launch->arrays.items[i];
    uint8_t* bytes = NULL;
    TES_TRY(copy_in(task, array, has_outputs, &bytes));
    addresses[i] = tes_emu_heap_lend(heap, bytes, (uint64_t)tes_packed_bytes(&array->shape));
  }
  TES_TRY(tes_ptx_launch_bind(&task->diag, launch, addresses, out_launch));
  out_launch->heap = heap;
  out_launch->options.step_limit = (uint64_t)task->run->execution->options.max_steps;
  return TES_OK;
}

const char* tes_ptx_describe_written_input(tes_arena_t* arena, const tes_step_t* step,
                                           const tes_ptx_array_t* array) {
  return tes_format(arena, "%s writes to %s, whose use is \"in\"; if it should, that is \"inout\"",
                    step->kernel->name, array->name);
}

static tes_status_t check_unchanged(tes_ptx_task_t* task, const tes_ptx_array_t* array,
                                    const uint8_t* after) {
  tes_array_t values = elements_of(tes_ptx_operand(task, array), array);
  uint8_t* before = values.data;
  if (before && tes_packed_bits(array->shape.dtype) < 8) {
    TES_TRY(allocate(task, array, &before));
    tes_pack(&values, before);
  }
  if (!before || memcmp(before, after, (size_t)tes_packed_bytes(&array->shape)) == 0) return TES_OK;
  return tes_fail(&task->diag, TES_FINDING, TES_NOWHERE, "%s",
                  tes_ptx_describe_written_input(task->diag.arena, task->step, array));
}

static tes_status_t copy_out(tes_ptx_task_t* task, const tes_ptx_array_t* array,
                             const uint8_t* bytes) {
  if (tes_shape_elements(&array->shape) == 0) return TES_OK;
  if (array->result < 0) return check_unchanged(task, array, bytes);
  tes_array_t result = elements_of(tes_ptx_result(task, array), array);
  if (result.data) tes_unpack(bytes, &result);
  return TES_OK;
}

// Like the machine's own simulation, this leaves races and fences to the proof.
tes_status_t tes_ptx_task_compute(tes_ptx_task_t* task) {
  const tes_ptx_launch_t* launch = task->step->ptx;
  uint64_t* addresses = NULL;
  tes_emu_launch_t emulated;
  TES_TRY(tes_ptx_task_prepare(task, true, &addresses, &emulated));
  emulated.options.is_lenient = true;
  TES_TRY(tes_emu_launch(&task->diag, &emulated));
  for (size_t i = 0; i < launch->arrays.count; i++) {
    TES_TRY(copy_out(task, &launch->arrays.items[i],
                     tes_emu_heap_find(emulated.heap, addresses[i], 1)));
  }
  return TES_OK;
}

void tes_ptx_task_pass_on_messages(const tes_ptx_task_t* task) {
  tes_diag_t* diag = task->run->diag;
  for (size_t i = 0; i < task->diag.messages.count; i++) {
    tes_message_t message = task->diag.messages.items[i];
    bool needs_place = !message.loc.file && message.severity != TES_SEVERITY_NOTE;
    message.loc = needs_place ? task->step->loc : *tes_ptx_loc_copy(diag->arena, &message.loc);
    message.text = tes_arena_strdup(diag->arena, message.text);
    if (message.label) message.label = tes_arena_strdup(diag->arena, message.label);
    tes_diag_add(diag, message);
  }
}

// Each array goes in as bytes, and is listed again as an output in the same memory.
static tes_status_t describe_buffers(tes_ptx_task_t* task, tes_gpu_launch_t* launch,
                                     tes_arrays_t* out_inputs) {
  const tes_ptx_launch_t* ptx = task->step->ptx;
  tes_arena_t* arena = task->diag.arena;
  size_t count = ptx->arrays.count;
  tes_gpu_buffer_t* buffers = TES_NEW_ARRAY(arena, tes_gpu_buffer_t, 2 * count);
  tessera_buffer_t* names = TES_NEW_ARRAY(arena, tessera_buffer_t, 2 * count);
  for (size_t i = 0; i < count; i++) {
    const tes_ptx_array_t* array = &ptx->arrays.items[i];
    uint8_t* bytes = NULL;
    TES_TRY(copy_in(task, array, true, &bytes));
    tes_shape_t shape = {TES_U8, 1, {tes_packed_bytes(&array->shape)}};
    buffers[i] = (tes_gpu_buffer_t){true, shape, -1};
    buffers[count + i] = (tes_gpu_buffer_t){false, shape, (int)i};
    names[i] = names[count + i] = launch->kernel.buffers[i];
    TES_PUSH(arena, out_inputs, (tes_array_t){shape, bytes});
  }
  launch->buffers = buffers;
  launch->kernel.buffers = names;
  launch->kernel.buffer_count = (uint32_t)(2 * count);
  return TES_OK;
}

static tes_status_t compute_through_launcher(tes_ptx_task_t* task) {
  const tes_ptx_launch_t* ptx = task->step->ptx;
  const tes_execution_t* execution = task->run->execution;
  tes_gpu_launch_t launch = {.kernel = tes_ptx_launch_describe(task->diag.arena, ptx),
                             .on_card = execution->place == TES_SIMULATE_ON_CARD};
  tes_bytes_t cubin = {0};
  if (launch.on_card) {
    TES_TRY(tes_hopper_assemble_foreign(&task->diag, task->step->loc, execution->ptxas, ptx->text,
                                        &cubin));
  }
  launch.kernel.cubin = cubin.data;
  launch.seconds = execution->card_seconds;
  tes_arrays_t inputs = {0};
  tes_arrays_t outputs = {0};
  TES_TRY(describe_buffers(task, &launch, &inputs));
  TES_TRY(tes_gpu_run(&task->diag, &launch, inputs, &outputs));
  for (size_t i = 0; i < outputs.count; i++) {
    TES_TRY(copy_out(task, &ptx->arrays.items[i], outputs.items[i].data));
  }
  return TES_OK;
}

static tes_status_t simulate(tes_ptx_task_t* task) {
  const tes_step_t* step = task->step;
  for (size_t i = 0; i < step->results.count; i++) {
    tes_machine_buffer_write(task->run->machine, task->buffers[step->operands.count + i],
                             step->loc);
  }
  bool is_on_machine = task->run->execution->place == TES_SIMULATE_ON_MACHINE;
  tes_status_t status = (is_on_machine ? tes_ptx_task_compute : compute_through_launcher)(task);
  tes_ptx_task_pass_on_messages(task);
  return status;
}

tes_status_t tes_runner_run_ptx(tes_runner_t* run, const tes_step_t* step,
                                tes_machine_buffer_t* const* buffers) {
  tes_ptx_task_t task = {run, step, buffers, .diag = {.arena = tes_arena_create()}};
  tes_status_t status = run->trace ? tes_ptx_task_prove(&task) : simulate(&task);
  tes_arena_destroy(task.diag.arena);
  return status;
}
