// What the files of this folder share. execution.h says which does what.

#ifndef TESSERA_DRIVER_EXECUTION_RUNNER_H_
#define TESSERA_DRIVER_EXECUTION_RUNNER_H_

#include "src/driver/execution/execution.h"
#include "src/driver/execution/lifetimes.h"

// Where in the program's control flow the run is.
typedef struct {
  const tes_step_t* control;  // the innermost branch or loop, or NULL
  const bool* is_present;     // by device; NULL if all are here
  bool others_may_talk;       // a device that is not here may yet launch a kernel that communicates
  bool talk_follows;          // so may those that are here, after the current step
} tes_position_t;

typedef struct {
  const tes_step_t* step;
  tes_stand_in_t stand_in;
} tes_stood_in_t;

// The state of one attempt at an execution. It lives in its own `arena`.
typedef struct tes_runner_t {
  const tes_execution_t* execution;
  const tes_analysis_t* analysis;
  const tes_program_t* program;
  tes_diag_t* diag;
  tes_arena_t* arena;
  tes_machine_t* machine;
  tes_trace_t* trace;  // NULL in a simulation
  int devices;

  const tes_loc_t* const* needs;  // from tes_needs_find
  const tes_loc_t** wishes;       // by value: a host op that had to keep poison for lack of it
  bool has_new_wish;              // so another attempt would compute more
  bool must_start_again;          // a launch of PTX cannot go on without that attempt

  tes_lifetimes_t lifetimes;
  tes_machine_buffer_t** lasting;  // by value: its buffer in every run, unless a block makes it
  tes_position_t position;
  int64_t iterations;  // of the outermost loop and of those in it
  int loop_depth;
  size_t guesses;  // how many have been made
  tes_map_t arms;  // by block: one more than the index of its entry in the trace's branches

  const tes_step_t* launch;  // that has begun and not ended, or NULL
  bool has_launched;
  bool has_guessed;
  TES_VEC(tes_stood_in_t) stood_in;
  size_t certain_faults;  // how many the trace had before the first stand-in
} tes_runner_t;

static inline tes_machine_buffer_t* tes_runner_buffer(const tes_runner_t* run, int value) {
  return run->lifetimes.held[value]->buffer;
}

static inline bool tes_runner_is_present(const tes_runner_t* run, int device) {
  return !run->position.is_present || run->position.is_present[device];
}

// A new, unwritten buffer like `value`, which the caller holds. It has values if they are needed
// and `is_computable`.
tes_status_t tes_runner_allocate(tes_runner_t* run, int value, tes_loc_t loc, bool is_computable,
                                 tes_held_buffer_t** out_held);

// The same for a step's result number `index`.
tes_status_t tes_runner_allocate_result(tes_runner_t* run, const tes_step_t* step, size_t index,
                                        bool is_computable, tes_held_buffer_t** out_held);

// To run a list of steps, call the first, which counts their uses of values. Then bind the values
// that they take from outside, and call the second.
void tes_runner_expect(const tes_runner_t* run, const tes_steps_t* steps);
tes_status_t tes_runner_run_steps(tes_runner_t* run, const tes_steps_t* steps);

// These give a hold on each result. The operands' uses are the caller's to end.
tes_status_t tes_runner_run_launch(tes_runner_t* run, const tes_step_t* step,
                                   tes_held_buffer_t** out_results);
tes_status_t tes_runner_run_host(tes_runner_t* run, const tes_step_t* step,
                                 tes_held_buffer_t** out_results);

// `buffers` are the operands and the new results, and must last as long as the run.
tes_status_t tes_runner_run_ptx(tes_runner_t* run, const tes_step_t* step,
                                tes_machine_buffer_t* const* buffers);

// Whether the trace has an inconclusive fault after its first `first`.
bool tes_runner_has_given_up(const tes_runner_t* run, size_t first);

// Takes the place of a launch. `buffers` must last as long as the run.
tes_status_t tes_runner_stand_in(tes_runner_t* run, const tes_step_t* step,
                                 tes_machine_buffer_t* const* buffers);

// For a launch that has not ended, and whose events start at `first_event`: adds an inconclusive
// fault if a launch that was left out might have let it end.
void tes_runner_doubt_deadlock(const tes_runner_t* run, const tes_step_t* step,
                               tes_machine_buffer_t* const* buffers, size_t first_event);

// At the program's end. A device may be in such a launch while another is far ahead, so even what
// later launches add to its semaphores is no certain leftover.
void tes_runner_drain_stand_ins(const tes_runner_t* run);

// After a run: if a stand-in's result may be a mask, later poison is not known to reach anything.
void tes_runner_drop_maskable_poison(const tes_runner_t* run);

// These also end the operands' uses, as early as they can.
tes_status_t tes_runner_run_branch(tes_runner_t* run, const tes_step_t* step,
                                   tes_held_buffer_t** out_results);
tes_status_t tes_runner_run_loop(tes_runner_t* run, const tes_step_t* step,
                                 tes_held_buffer_t** out_results);

// If NaNs are followed, gives those of a buffer that have no origin this one. `text` is as for
// tes_machine_buffer_claim_nans.
tes_status_t tes_runner_claim_nans(const tes_runner_t* run, tes_machine_buffer_t* buffer,
                                   const tes_loc_t* loc, const char* text);

// Turns the marks of an answer to a request that `follows_nans` into the machine's own.
void tes_runner_name_nans(const tes_runner_t* run, const tes_step_t* step,
                          const tes_host_request_t* request);

// The global array of a port whose value is bound. It is in `arena` or in the machine.
tes_status_t tes_runner_gather(const tes_runner_t* run, const tes_port_t* port, tes_arena_t* arena,
                               tes_array_t* out_array);

#endif  // TESSERA_DRIVER_EXECUTION_RUNNER_H_
