// What the files that run a program share: execution.c runs launches, host.c the ops between them,
// and control.c branches and loops.

#ifndef TESSERA_DRIVER_RUN_H_
#define TESSERA_DRIVER_RUN_H_

#include "src/driver/execution.h"
#include "src/driver/holdings.h"

// Where in the program's control flow the run is.
typedef struct {
  const tes_step_t* control;  // the innermost branch or loop, or NULL
  const bool* is_present;     // by device; NULL if all are here
  bool others_may_talk;       // a device that is not here may yet launch a kernel that communicates
  bool talk_follows;          // so may those that are here, after the current step
} tes_position_t;

typedef struct tes_run_state_t {
  const tes_execution_t* execution;
  const tes_flow_t* flow;
  const tes_program_t* program;
  tes_diag_t* diag;
  tes_arena_t* arena;
  tes_machine_t* machine;
  tes_trace_t* trace;  // NULL in a simulation
  int devices;

  const tes_loc_t* const* needs;  // from tes_flow_needs
  const tes_loc_t** wishes;       // by value: a host op that lacked it, and so had to keep poison
  bool has_new_wish;

  tes_holdings_t holdings;
  tes_machine_buffer_t** lasting;  // by value: its buffer, unless it is made in a block
  tes_position_t position;
  int64_t iterations;  // of the outermost loop and of those in it
  int loop_depth;
  size_t guesses;
  tes_map_t arms;  // by step: one more than the index of its first arm in the event table
} tes_run_state_t;

static inline tes_machine_buffer_t* tes_run_buffer(const tes_run_state_t* run, int value) {
  return run->holdings.held[value]->buffer;
}

static inline bool tes_run_is_present(const tes_run_state_t* run, int device) {
  return !run->position.is_present || run->position.is_present[device];
}

// A new, unwritten buffer like `value`, which the caller holds. It has values if they are needed
// and `is_computable`.
tes_status_t tes_run_allocate(tes_run_state_t* run, int value, tes_loc_t loc, bool is_computable,
                              tes_holding_t** out_holding);

// The same for a step's result number `index`.
tes_status_t tes_run_allocate_result(tes_run_state_t* run, const tes_step_t* step, size_t index,
                                     bool is_computable, tes_holding_t** out_holding);

// Announce the steps' uses, then bind what they take from outside, then run them.
void tes_run_expect(const tes_run_state_t* run, const tes_steps_t* steps);
tes_status_t tes_run_steps(tes_run_state_t* run, const tes_steps_t* steps);

// Gives a hold on each result. The operands' uses are the caller's to end.
tes_status_t tes_run_host(tes_run_state_t* run, const tes_step_t* step,
                          tes_holding_t** out_results);

// These also end the operands' uses, as early as they can.
tes_status_t tes_run_branch(tes_run_state_t* run, const tes_step_t* step,
                            tes_holding_t** out_results);
tes_status_t tes_run_loop(tes_run_state_t* run, const tes_step_t* step,
                          tes_holding_t** out_results);

// The global array of a port whose value is bound. It is in `arena` or in the machine.
tes_status_t tes_run_gather(const tes_run_state_t* run, const tes_port_t* port, tes_arena_t* arena,
                            tes_array_t* out_array);

#endif  // TESSERA_DRIVER_RUN_H_
