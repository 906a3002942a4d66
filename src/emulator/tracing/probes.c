// A try_wait may give false at any time, so it is a wait only if the kernel then tries again. To
// learn that, the tracer refuses each one twice, and watches what its threads do next.
//
// - If they come back with nothing changed, the loop does nothing but wait. Whatever its first
// round
//   has changed is unknown afterwards, since the first try might have succeeded.
// - If they come back and the loop counts, it is taken to go on until it succeeds.
// - If they do anything else, this was a *peek*, and orders nothing. The launch is then traced a
//   second time, with each peek succeeding whenever it can.

#include <string.h>

#include "src/emulator/core/scheduler.h"
#include "src/emulator/tracing/tracer.h"

enum { REFUSALS = 2, MAX_IDLE_REFUSALS = 1 << 12, MAX_CHANGES = 256 };

static void end_probing(tes_emu_lane_t* lane, uint32_t threads) {
  lane->probing &= ~threads;
  size_t kept = 0;
  for (size_t i = 0; i < lane->changes.count; i++) {
    lane->changes.items[i].threads &= ~threads;
    if (lane->changes.items[i].threads) lane->changes.items[kept++] = lane->changes.items[i];
  }
  lane->changes.count = kept;
}

static void note_peeks(const tes_emu_step_t* step, uint32_t threads) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_lane_t* lane = tes_emu_lane(step);
  end_probing(lane, threads);
  for (; threads; threads &= threads - 1) {
    uint32_t index = lane->probes[__builtin_ctz(threads)].instruction;
    tes_emu_step_t peek = {step->cluster, step->warp,
                           .instruction = &tracer->kernel->instructions.items[index]};
    tracer->has_peeks = tracer->records[index].is_peek = true;
    tes_emu_trace_assume(&peek,
                         "a try_wait that is not simply tried again behaves no worse than if all "
                         "such always failed, or all succeeded whenever they could");
  }
}

void tes_emu_end_probes(const tes_emu_step_t* step) {
  tes_emu_lane_t* lane = tes_emu_lane(step);
  lane->idle_refusals = 0;
  if (lane->probing & step->mask) note_peeks(step, lane->probing & step->mask);
}

static bool is_retry(const tes_emu_step_t* step, uint32_t thread) {
  const tes_emu_probe_t* probe = &tes_emu_lane(step)->probes[thread];
  return probe->instruction == tes_emu_index(step) &&
         probe->operands[0] == tes_emu_in(step, 1)[thread] &&
         probe->operands[1] == tes_emu_in(step, 2)[thread];
}

bool tes_emu_trace_refuses_wait(const tes_emu_step_t* step) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_lane_t* lane = tes_emu_lane(step);
  uint32_t index = tes_emu_index(step);
  uint32_t strays = 0;
  TES_EMU_EACH_ACTIVE(step, t)
  strays |= (uint32_t)((lane->probing >> t & 1) && !is_retry(step, t)) << t;
  if (strays) note_peeks(step, strays);
  if (tracer->peeks_succeed && tracer->records[index].is_peek) return false;
  bool is_due = true;
  bool counts = false;
  TES_EMU_EACH_ACTIVE(step, t) {
    tes_emu_probe_t* probe = &lane->probes[t];
    if (!(lane->probing >> t & 1)) {
      *probe =
          (tes_emu_probe_t){index, .operands = {tes_emu_in(step, 1)[t], tes_emu_in(step, 2)[t]}};
    }
    is_due &= probe->refusals == REFUSALS;
    counts |= probe->counts;
    probe->refusals = TES_MIN(probe->refusals + 1, REFUSALS);
  }
  lane->probing |= step->mask;
  if (counts) {
    tes_emu_trace_assume(step, "the loop around this wait counts its tries, and does not give up");
  }
  if (!is_due && ++lane->idle_refusals > MAX_IDLE_REFUSALS) {
    tes_emu_report_as(step, TES_VERDICT_INCONCLUSIVE,
                      "a loop that polls several mbarriers in turn is not modelled");
  }
  return !is_due;
}

void tes_emu_pass_probes(const tes_emu_step_t* step) {
  tes_emu_lane_t* lane = tes_emu_lane(step);
  for (size_t i = 0; i < lane->changes.count; i++) {
    const tes_emu_change_t* change = &lane->changes.items[i];
    tes_emu_step_t changed = *step;
    changed.mask &= change->threads;
    TES_EMU_EACH_THREAD(t) {
      bool is_same = step->warp->slots[change->slot].thread[t] == change->before.thread[t];
      changed.mask &= ~((uint32_t)is_same << t);
    }
    if (changed.mask) tes_emu_forget(&changed, change->slot, "how often this try_wait has failed");
  }
  end_probing(lane, step->mask);
  lane->idle_refusals = 0;
}

static void remember_value(const tes_emu_step_t* step, uint32_t slot) {
  tes_emu_lane_t* lane = tes_emu_lane(step);
  uint32_t threads = step->mask & lane->probing;
  for (size_t i = 0; i < lane->changes.count; i++) {
    if (lane->changes.items[i].slot == slot) threads &= ~lane->changes.items[i].threads;
  }
  if (!threads) return;
  TES_PUSH(tes_emu_tracer(step)->trace->arena, &lane->changes,
           (tes_emu_change_t){slot, threads, step->warp->slots[slot]});
}

// The first round may set registers that the second leaves as they are.
tes_emu_outcome_t tes_emu_run_probed(tes_emu_step_t* step) {
  tes_emu_lane_t* lane = tes_emu_lane(step);
  const tes_ptx_operand_t* results = &step->instruction->operands[0];
  for (uint32_t k = 0; k < results->count; k++) remember_value(step, results->slots[k]);
  const tes_emu_values_t* result = tes_emu_element(step, 0, results->count - 1);
  tes_emu_values_t before = *result;
  TES_EMU_TRY(tes_emu_run(step));
  TES_EMU_EACH_ACTIVE(step, t) {
    lane->probes[t].counts |=
        lane->probes[t].refusals == REFUSALS && before.thread[t] != result->thread[t];
  }
  // Whatever follows a peek may go on for long without an access.
  if (lane->changes.count > MAX_CHANGES) note_peeks(step, step->mask & lane->probing);
  return TES_EMU_DONE;
}
