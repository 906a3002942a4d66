// setmaxnreg. The core grants requests in one order. This notes which must have been granted before
// each change can be reached, by the vector clocks, and has all other orders searched.

#include "src/emulator/tracing/tracer.h"

enum { GROUP = 4 };

// The four warps of a warpgroup make one change, which is reached once all of them have.
static tes_emu_setting_t* find_setting(const tes_emu_step_t* step, int change) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  uint32_t member = step->warp->index % GROUP;
  for (size_t i = 0; i < tracer->settings.count; i++) {
    tes_emu_setting_t* setting = &tracer->settings.items[i];
    if (setting->first_warp == step->warp->id - member && !setting->times[member]) return setting;
  }
  if (tracer->settings.count == TES_MAX_REGISTER_CHANGES) return NULL;
  TES_PUSH(tracer->trace->arena, &tracer->settings,
           (tes_emu_setting_t){{(int)step->warp->block->rank, change, 0},
                               step->instruction,
                               .first_warp = step->warp->id - member});
  return &tracer->settings.items[tracer->settings.count - 1];
}

tes_emu_outcome_t tes_emu_note_setting(const tes_emu_step_t* step, int change) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_setting_t* own = find_setting(step, change);
  if (!own) {
    return TES_EMU_FAIL_AS(step, INCONCLUSIVE,
                           "more than %d setmaxnreg in a cluster are not modelled",
                           TES_MAX_REGISTER_CHANGES);
  }
  uint32_t* clock = step->warp->clock;
  for (size_t i = 0; i < tracer->settings.count; i++) {
    const tes_emu_setting_t* other = &tracer->settings.items[i];
    for (uint32_t member = 0; other != own && other->change.change > 0 && member < GROUP;
         member++) {
      uint32_t time = other->times[member];
      size_t agent = (size_t)TES_EMU_AGENTS_PER_WARP * (other->first_warp + member);
      if (time && clock[agent] >= time) own->change.before |= (uint64_t)1 << i;
    }
  }
  own->times[step->warp->index % GROUP] = ++clock[tes_emu_agent(step->warp, TES_EMU_THREADS)];
  return TES_EMU_DONE;
}

void tes_emu_check_pool(tes_emu_tracer_t* tracer) {
  if (!tracer->settings.count) return;
  const tes_emu_setting_t* settings = tracer->settings.items;
  tes_register_change_t changes[TES_MAX_REGISTER_CHANGES];
  for (size_t i = 0; i < tracer->settings.count; i++) changes[i] = settings[i].change;
  tes_starvation_t found = tes_register_pool_search(changes, (int)tracer->settings.count);
  const tes_emu_setting_t* culprit = &settings[TES_MAX(found.starved, 0)];
  tes_emu_step_t step = {tracer->cluster, &tracer->cluster->warps[culprit->first_warp],
                         .instruction = culprit->instruction};
  if (found.is_unfinished) {
    tes_emu_report_as(&step, TES_VERDICT_INCONCLUSIVE,
                      "the warpgroups may get their registers in too many orders to search");
  }
  if (found.starved < 0) return;
  const char* text =
      tes_format(tracer->trace->arena,
                 "this may wait for ever for %d more registers a thread: the block has "
                 "%d to spare, and its waiting warpgroups ask for %d",
                 culprit->change.change, found.spare, found.asked);
  tes_emu_trace_fault(
      &step, (tes_emu_fault_t){TES_VERDICT_DEADLOCK, text,
                               found.giver < 0 ? NULL : settings[found.giver].instruction,
                               "these registers are given up only after a warpgroup that waits has "
                               "gone on",
                               false});
}
