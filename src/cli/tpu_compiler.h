// The real TPU compiler, as a child process that needs no chip and asks no server.

#ifndef TESSERA_CLI_TPU_COMPILER_H_
#define TESSERA_CLI_TPU_COMPILER_H_

#include "src/cost/schedule.h"
#include "src/target/chip.h"

typedef struct {
  const char* version;  // of libtpu
  const char* refusal;  // its message; NULL if it built the program
  tes_schedules_t schedules;
} tes_tpu_build_t;

// A refusal is no failure here. A Python that lacks libtpu or cannot load it is TES_INVALID, and a
// compiler that dies is TES_INCONCLUSIVE.
tes_status_t tes_tpu_compiler_run(tes_diag_t* diag, const tes_chip_t* chip, int devices,
                                  tes_bytes_t stablehlo, tes_tpu_build_t* out_build);

#endif  // TESSERA_CLI_TPU_COMPILER_H_
