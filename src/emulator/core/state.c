// The wording that all faults share.

#include "src/emulator/core/state.h"

#include "src/emulator/core/observer.h"

const char* tes_emu_block_name(tes_arena_t* arena, const uint32_t id[3]) {
  return tes_format(arena, "block (%u, %u, %u)", id[0], id[1], id[2]);
}

const char* tes_emu_warp_name(const tes_emu_cluster_t* cluster, const tes_emu_warp_t* warp) {
  return tes_format(cluster->records, "warp %u of %s", warp->index,
                    tes_emu_block_name(cluster->records, warp->block->id));
}

tes_loc_t tes_emu_place(const tes_emu_cluster_t* cluster,
                        const tes_ptx_instruction_t* instruction) {
  return instruction->source ? *instruction->source : tes_emu_line(cluster, instruction->line);
}

static void report(const tes_emu_step_t* step, tes_emu_fault_t fault) {
  tes_emu_cluster_t* cluster = step->cluster;
  if (cluster->observer) {
    cluster->observer->fault(step, fault);
    return;
  }
  cluster->is_inconclusive = fault.kind == TES_VERDICT_INCONCLUSIVE;
  tes_diag_printf(cluster->diag, TES_SEVERITY_ERROR, tes_emu_place(cluster, step->instruction),
                  "%s (in %s)", fault.text, tes_emu_warp_name(cluster, step->warp));
  if (fault.other) {
    tes_note(cluster->diag, tes_emu_place(cluster, fault.other), "%s", fault.remedy);
  }
}

void tes_emu_report_as(const tes_emu_step_t* step, tes_verdict_t kind, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char* text = tes_vformat(step->cluster->records, format, arguments);
  va_end(arguments);
  report(step, (tes_emu_fault_t){kind, text, .ends_launch = true});
}

tes_emu_outcome_t tes_emu_hazard(const tes_emu_step_t* step, const tes_ptx_instruction_t* other,
                                 const char* remedy, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char* text = tes_vformat(step->cluster->records, format, arguments);
  va_end(arguments);
  report(step, (tes_emu_fault_t){TES_VERDICT_RACE, text, other, remedy, false});
  return step->cluster->observer ? TES_EMU_DONE : TES_EMU_FAULT;
}
