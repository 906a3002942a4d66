// The wording that all faults share.

#include "src/emulator/core/state.h"

const char* tes_emu_warp_name(const tes_emu_cluster_t* cluster, const tes_emu_warp_t* warp) {
  const uint32_t* id = warp->block->id;
  return tes_format(cluster->diag->arena, "warp %u of block (%u, %u, %u)", warp->index, id[0],
                    id[1], id[2]);
}

void tes_emu_report(const tes_emu_step_t* step, const char* format, ...) {
  tes_diag_t* diag = step->cluster->diag;
  va_list arguments;
  va_start(arguments, format);
  const char* text = tes_vformat(diag->arena, format, arguments);
  va_end(arguments);
  tes_diag_printf(diag, TES_SEVERITY_ERROR, tes_emu_line(step->cluster, step->instruction->line),
                  "%s (in %s)", text, tes_emu_warp_name(step->cluster, step->warp));
}
