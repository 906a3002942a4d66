// Running a program for its outputs.

#ifndef TESSERA_DRIVER_SIMULATE_H_
#define TESSERA_DRIVER_SIMULATE_H_

#include "src/driver/host.h"
#include "src/driver/inputs.h"

typedef enum {
  TES_SIMULATE_ON_MACHINE,
  TES_SIMULATE_ON_EMULATOR,  // Hopper: the final PTX, under the real launcher
  TES_SIMULATE_ON_CARD,      // Hopper: the cubin, on this machine's GPU
} tes_simulation_place_t;

typedef struct {
  tes_simulation_place_t place;
  const char* ptxas;     // its path; only the card needs it
  double* card_seconds;  // if given, each launch on the card is also timed, and added to this
  // If an output holds a NaN, the program runs once more, on the machine and without the printer.
  // A warning then says where the NaN arose, unless an input held it. Not for PTX.
  bool explains_nans;

  // Only the machine uses these.
  tes_host_callback_t host;
  tes_print_callback_t printer;
  int64_t max_steps;   // 0 for the machine's default
  int64_t max_memory;  // in bytes; 0 for the machine's default
} tes_simulation_options_t;

// To spare a copy, an output may lie in the machine's memory or be an input. So the outputs are
// there to be read, until the simulation is destroyed.
typedef struct {
  tes_arrays_t outputs;               // global
  struct tes_execution_t* execution;  // private
} tes_simulation_t;

// The unit was loaded to run, and every input needs values. A deadlock or another fault is
// TES_FINDING, with a located error. Destroy the simulation whatever this returns, before the unit.
tes_status_t tes_unit_simulate(const tes_unit_t* unit, const tes_simulation_options_t* options,
                               tes_arrays_t inputs, tes_simulation_t* out_simulation);

// Refuses a machine whose CUDA driver is missing, or is the emulator.
tes_status_t tes_require_card(tes_diag_t* diag);

void tes_simulation_destroy(tes_simulation_t* simulation);  // accepts a zeroed one

#endif  // TESSERA_DRIVER_SIMULATE_H_
