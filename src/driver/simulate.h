// Running a program for its outputs.

#ifndef TESSERA_DRIVER_SIMULATE_H_
#define TESSERA_DRIVER_SIMULATE_H_

#include "src/driver/unit.h"

typedef enum {
  TES_RUN_ON_MACHINE,
  TES_RUN_ON_EMULATOR,  // Hopper: the final PTX, under the real launcher
  TES_RUN_ON_CARD,      // Hopper: the cubin, on this machine's GPU
} tes_run_place_t;

typedef struct {
  tes_run_place_t place;
  tes_words_t input_paths;
  const char* directory;  // for the outputs
  int64_t max_steps;      // 0 for the machine's defaults
  int64_t max_memory;
} tes_run_options_t;

// Writes out0.npy, out1.npy and so on.
tes_status_t tes_unit_run(const tes_unit_t* unit, const tes_run_options_t* options);

#endif  // TESSERA_DRIVER_SIMULATE_H_
