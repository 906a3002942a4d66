// A launch of PTX, which the emulator runs. To the machine it is like a host op: it takes buffers
// with their marks, and gives buffers with theirs.
//
//   ptx_values.c   computes the results
//   ptx_proof.c    has the launch traced, and hands its traces over
//   ptx_flaws.c    between the machine's marks, by element, and the tracer's flaws, by byte
//
// Launches on a GPU run one after another and keep nothing in flight, so each is searched by
// itself. The program's own trace has only what passes between them.

#ifndef TESSERA_DRIVER_EXECUTION_PTX_LAUNCH_H_
#define TESSERA_DRIVER_EXECUTION_PTX_LAUNCH_H_

#include "src/driver/execution/runner.h"
#include "src/ptx/launch.h"

// One execution of a step.
typedef struct {
  tes_runner_t* run;
  const tes_step_t* step;
  tes_machine_buffer_t* const* buffers;  // the operands, then the results
  tes_diag_t diag;                       // the emulator's, with an arena that lasts for the step
  TES_VEC(int64_t) marks;                // of the operands; a flaw's tag is one more than an index
} tes_ptx_task_t;

// NULL if the array is not one.
static inline tes_machine_buffer_t* tes_ptx_operand(const tes_ptx_task_t* task,
                                                    const tes_ptx_array_t* array) {
  return array->operand < 0 ? NULL : task->buffers[array->operand];
}

static inline tes_machine_buffer_t* tes_ptx_result(const tes_ptx_task_t* task,
                                                   const tes_ptx_array_t* array) {
  return array->result < 0 ? NULL : task->buffers[task->step->operands.count + array->result];
}

// --- ptx_values.c --------------------------------------------------------------------------------

// A launch with a heap of its own, in which array i is allocation i. The operands that have values
// are copied in. `out` arrays get room only if `has_outputs`.
tes_status_t tes_ptx_task_prepare(tes_ptx_task_t* task, bool has_outputs, uint64_t** out_addresses,
                                  tes_emu_launch_t* out_launch);

// Fills the results that have values. Every operand must have its own. Errors stay in the task.
tes_status_t tes_ptx_task_compute(tes_ptx_task_t* task);

// What is wrong with a launch that writes an `in` array.
const char* tes_ptx_describe_written_input(tes_arena_t* arena, const tes_step_t* step,
                                           const tes_ptx_array_t* array);

// Moves the task's messages to the run. Those with no place get the step's.
void tes_ptx_task_pass_on_messages(const tes_ptx_task_t* task);

// --- ptx_proof.c ---------------------------------------------------------------------------------

tes_status_t tes_ptx_task_prove(tes_ptx_task_t* task);

// --- ptx_flaws.c ---------------------------------------------------------------------------------

// The array's flaws before the launch. Equal buffers give equal runs and tags on any machine.
tes_emu_flaws_t tes_ptx_flaws_before(tes_ptx_task_t* task, const tes_ptx_array_t* array);

// A copy that points into no other arena but those of the unit.
tes_emu_flaws_t tes_ptx_flaws_copy(tes_arena_t* arena, tes_emu_flaws_t flaws);
tes_loc_t* tes_ptx_loc_copy(tes_arena_t* arena, const tes_loc_t* loc);

// Marks the array's result, which has just been written. `sound` is the mark of what is not at
// fault. The flaws must outlive the machine.
tes_status_t tes_ptx_flaws_apply(tes_ptx_task_t* task, const tes_ptx_array_t* array,
                                 tes_emu_flaws_t flaws, int64_t sound);

#endif  // TESSERA_DRIVER_EXECUTION_PTX_LAUNCH_H_
