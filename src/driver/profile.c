#include "src/driver/profile.h"

#include "src/driver/execution/execution.h"

static tes_profiles_t start_profiles(const tes_analysis_t* analysis) {
  tes_arena_t* arena = analysis->unit->diag->arena;
  tes_profiles_t profiles = {0};
  tes_map_t seen = {0};
  for (size_t i = 0; i < analysis->steps.count; i++) {
    const tes_step_t* step = analysis->steps.items[i];
    if (step->kind != TES_STEP_LAUNCH || tes_map_get_by_address(&seen, step->kernel)) continue;
    tes_map_put_by_address(arena, &seen, step->kernel, step->kernel);
    TES_PUSH(arena, &profiles, tes_code_profile(arena, tes_analysis_code(analysis, step)));
  }
  return profiles;
}

// Counts mean nothing if the run gave up, stopped short or guessed its way.
static tes_status_t check_whole(const tes_execution_t* execution, tes_status_t status) {
  const tes_unit_t* unit = execution->analysis->unit;
  const tes_trace_t* trace = execution->options.trace;
  if (status != TES_OK && status != TES_FINDING) return status;
  for (size_t i = 0; i < trace->faults.count; i++) {
    const tes_fault_t* fault = &trace->faults.items[i];
    if (fault->kind != TES_VERDICT_INCONCLUSIVE) continue;
    return tes_fail(unit->diag, TES_INCONCLUSIVE, trace->sites.items[fault->site], "%s",
                    fault->text);
  }
  if (status == TES_OK && !tes_execution_stop(execution, status).has_guessed) return TES_OK;
  return tes_fail(unit->diag, TES_INCONCLUSIVE, TES_IN_FILE(unit->source->path), "%s",
                  status == TES_OK ? "how often the host launches each kernel is not known"
                                   : "the program does not run to its end; `verify` says why");
}

tes_status_t tes_unit_profile(const tes_unit_t* unit, tes_host_callback_t host, tes_arrays_t inputs,
                              tes_profiles_t* out_profiles) {
  *out_profiles = (tes_profiles_t){0};
  if (unit->only_ships) {
    return tes_fail(unit->diag, TES_INCONCLUSIVE, TES_IN_FILE(unit->source->path),
                    "Tessera does not model all of this program");
  }
  TES_TRY(tes_inputs_complete(unit, inputs, &inputs));
  tes_analysis_t analysis;
  TES_TRY(tes_analysis_create(unit, &analysis));
  *out_profiles = start_profiles(&analysis);
  tes_arena_t* scratch = tes_arena_create();
  tes_execution_t execution = {
      .analysis = &analysis,
      .inputs = inputs.items,
      .host = host,
      .course = &(tes_course_t){scratch, .most = 1},
      .options = {.mode = TES_MACHINE_TRACE, .trace = tes_trace_create(scratch)},
  };
  tes_status_t status = check_whole(&execution, tes_execution_run(&execution, 1));
  tes_execution_destroy(&execution);
  tes_arena_destroy(scratch);
  return status;
}
