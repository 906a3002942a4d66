// An execution: one run of a whole program on the machine, to simulate it or to record a trace.
//
// The machine runs one launch at a time. This folder plays the host around it: it walks the steps
// in order, makes and frees their buffers, has host ops computed, and takes branches and loops. All
// devices go through the steps together; where a condition parts them, each group runs in its turn.
//
//   execution.c      the program's inputs and outputs, and the walk over its steps
//   launch.c         a launch of a kernel
//   stand_ins.c      a launch that is left out of a trace
//   ptx_launch.h     a launch of PTX, on the emulator
//   host_ops.c       the ops between launches, through the host callback
//   control_flow.c   branches and loops
//   nans.c           the host's part in following NaNs from their origins
//   lifetimes.h      which buffer a value is in, and when that is freed
//   guesses.h        the choices made at conditions that cannot be computed
//   runner.h         what these files share
//
// To record a trace, only the values that analysis/needs.h finds are computed. If that proves too
// few to tell whether some poison is masked, the execution starts again with more.

#ifndef TESSERA_DRIVER_EXECUTION_EXECUTION_H_
#define TESSERA_DRIVER_EXECUTION_EXECUTION_H_

#include "src/driver/analysis/analysis.h"
#include "src/driver/execution/guesses.h"
#include "src/driver/simulate.h"

// A launch of PTX has traces of its own, which go to this as they are made.
typedef struct {
  tes_status_t (*check)(void* context, const tes_step_t* launch, const tes_trace_t* trace);
  bool (*has_findings)(void* context);
  // The launch is not checked, for a reason that no trace holds. The arguments last.
  void (*leave_out)(void* context, const tes_step_t* launch, tes_loc_t loc, const char* reason);
  void* context;
  tes_map_t* traced;  // starts empty; executions that share it trace no launch twice
} tes_launch_checker_t;

typedef struct tes_execution_t {
  // The caller sets these. What they point to must outlive the execution.
  const tes_analysis_t* analysis;
  const tes_array_t* inputs;  // a global array or a bare shape for each input
  tes_host_callback_t host;
  tes_launch_checker_t checker;   // to trace a program with PTX, which must follow poison
  tes_simulation_place_t place;   // where a simulation runs PTX
  const char* ptxas;              // for the card
  double* card_seconds;           // as in tes_simulation_options_t
  tes_course_t* course;           // the guesses to make; a simulation makes none
  tes_machine_options_t options;  // its chip and devices are filled in
  // Where the host is inconclusive, the trace just ends, so that what came before can be searched.
  bool ends_quietly;

  tes_machine_t* machine;
  struct tes_runner_t* runner;
} tes_execution_t;

// Runs the program `launches` times in a row. When it records a trace, TES_FINDING means that the
// program could not go on, and that the trace, which shows why, is ready for the verifier. Destroy
// the execution whatever this returns.
tes_status_t tes_execution_run(tes_execution_t* execution, int launches);
void tes_execution_destroy(tes_execution_t* execution);

// How a trace came to be inconclusive.
typedef struct {
  bool is_stopped;           // the run ended for that reason
  const tes_step_t* launch;  // in this launch; NULL if it was the host
  bool has_launched;         // some launch had ended before
  bool has_guessed;          // how the host goes on somewhere, be it stopped or not
  bool was_costly;           // much of a budget was gone
} tes_stop_t;

// `status` is what the run gave.
tes_stop_t tes_execution_stop(const tes_execution_t* execution, tes_status_t status);

// The global array of one of the program's outputs. It may point into the machine.
tes_status_t tes_execution_gather(const tes_execution_t* execution, const tes_port_t* port,
                                  tes_array_t* out_array);

// After a simulation that `follows_nans`: of an output's NaNs that no input held, the one that
// arose first. Its `element` is of the global array.
tes_nan_t tes_execution_oldest_nan(const tes_execution_t* execution, const tes_port_t* port);

#endif  // TESSERA_DRIVER_EXECUTION_EXECUTION_H_
