#include "src/emulator/tracing/tracing.h"

tes_status_t tes_emu_trace(tes_diag_t* diag, const tes_emu_launch_t* launch,
                           tes_emu_tracing_t* tracing) {
  (void)tracing;
  return tes_fail(diag, TES_INCONCLUSIVE, TES_IN_FILE(launch->kernel->file),
                  "PTX cannot be traced yet");
}
