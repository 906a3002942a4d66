// One run of a program on the machine, to simulate it or to fill an trace.

#ifndef TESSERA_DRIVER_EXECUTION_EXECUTION_H_
#define TESSERA_DRIVER_EXECUTION_EXECUTION_H_

#include "src/driver/analysis/analysis.h"
#include "src/driver/worker.h"

typedef struct {
  const tes_analysis_t* analysis;
  tes_worker_t* worker;
  tes_machine_options_t options;  // its chip and devices are filled in
  const tes_array_t* inputs;      // global

  tes_machine_t* machine;
  struct tes_runner_t* state;
} tes_execution_t;

// Set the first four fields. A trace that returns TES_FINDING has its table ready for the verifier.
// A trace takes the flow's current course.
tes_status_t tes_execution_run(tes_execution_t* execution, int launches);
void tes_execution_destroy(tes_execution_t* execution);

// The global array of one of the program's outputs. It may point into the machine.
tes_status_t tes_execution_gather(const tes_execution_t* execution, const tes_port_t* port,
                                  tes_array_t* out_array);

#endif  // TESSERA_DRIVER_EXECUTION_EXECUTION_H_
