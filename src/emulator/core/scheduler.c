// Gives the warps turns in order. When none can move it completes the oldest TMA load, or else lets
// the mbarrier waits time out, and if that keeps changing nothing it reports a deadlock.

#include "src/emulator/core/scheduler.h"

#include <inttypes.h>

#include "src/emulator/core/observer.h"
#include "src/emulator/core/registers.h"
#include "src/emulator/core/transfer.h"

enum {
  TIME_SLICE = 1 << 14,
  // A failed mbarrier wait may be a mere peek, so waits time out this often before a deadlock.
  MAX_STALLS = 64,
};

uint32_t tes_emu_guard_mask(const tes_emu_warp_t* warp, const tes_ptx_instruction_t* instruction) {
  if (!instruction->guard) return UINT32_MAX;
  uint32_t mask = 0;
  TES_EMU_EACH_THREAD(thread)
  mask |= (uint32_t)(warp->slots[instruction->guard].thread[thread] & 1) << thread;
  return instruction->guard_is_negated ? ~mask : mask;
}

tes_emu_outcome_t tes_emu_converge(const tes_emu_step_t* step, uint32_t present) {
  unsigned traits = step->instruction->form->traits;
  uint32_t needed = traits & (TES_PTX_WHOLE_WARP | TES_PTX_MEMBERS) ? step->warp->now.live : 0;
  if (traits & TES_PTX_MEMBERS) {
    uint32_t members = 0;
    const uint64_t* masks = tes_emu_in(step, (int)step->instruction->operand_count - 1);
    TES_EMU_EACH_ACTIVE(step, thread) members |= (uint32_t)masks[thread];
    needed &= members;
  }
  if (needed & ~present) return TES_EMU_BLOCKED;
  if (!(needed & ~step->mask)) return TES_EMU_DONE;
  return TES_EMU_FAIL_AS(step, DEADLOCK, "lanes 0x%08x must all run this, but only 0x%08x do",
                         needed, step->mask);
}

tes_emu_outcome_t tes_emu_run(tes_emu_step_t* step) {
  if (!(step->instruction->form->traits & TES_PTX_OWNS_REGISTERS)) {
    TES_EMU_TRY(tes_emu_use_registers(step));
  }
  return step->instruction->form->run(step);
}

static tes_emu_outcome_t execute(tes_emu_step_t* step, uint32_t present) {
  step->mask = present & tes_emu_guard_mask(step->warp, step->instruction);
  if (!step->mask) return TES_EMU_DONE;
  TES_EMU_TRY(tes_emu_converge(step, present));
  return tes_emu_run(step);
}

static void add_strand(tes_emu_progress_t* now, uint32_t pc, uint32_t mask) {
  if (!mask) return;
  uint32_t at = 0;
  while (at < now->strand_count && now->strands[at].pc < pc) at++;
  if (at < now->strand_count && now->strands[at].pc == pc) {
    now->strands[at].mask |= mask;
    return;
  }
  for (uint32_t i = now->strand_count++; i > at; i--) now->strands[i] = now->strands[i - 1];
  now->strands[at] = (tes_emu_strand_t){pc, mask};
}

static tes_emu_outcome_t exit_warp(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp) {
  warp->block->live_warps--;
  cluster->stalls = 0;
  if (cluster->observer) cluster->observer->exit(cluster, warp);
  const tes_emu_copies_t* stores = &warp->bulk_stores.pending;
  for (size_t i = 0; i < stores->count; i++) {
    if (cluster->is_strict) {
      tes_emu_step_t step = {
          .cluster = cluster, .warp = warp, .instruction = stores->items[i].instruction};
      return TES_EMU_FAIL(&step,
                          "this TMA store may still be reading when its thread exits; commit it "
                          "and wait with cp.async.bulk.wait_group");
    }
    TES_EMU_TRY(tes_emu_move(cluster, &stores->items[i]));
  }
  return TES_EMU_DONE;
}

// Runs the next instruction of a strand. Threads that pass the last instruction exit.
static tes_emu_outcome_t advance(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp, uint32_t index) {
  tes_emu_progress_t* now = &warp->now;
  const tes_ptx_kernel_t* kernel = cluster->launch.kernel;
  tes_emu_strand_t strand = now->strands[index];
  tes_emu_step_t step = {
      .cluster = cluster, .warp = warp, .exiting = strand.mask, .next = strand.pc + 1};
  if (strand.pc < kernel->instructions.count) {
    step.instruction = &kernel->instructions.items[strand.pc];
    step.exiting = 0;
    TES_EMU_TRY((cluster->observer ? cluster->observer->execute : execute)(&step, strand.mask));
  }
  uint32_t limit = index + 1 < now->strand_count ? now->strands[index + 1].pc : UINT32_MAX;
  if (!step.jumping && !step.exiting && strand.pc < step.next && step.next < limit) {
    now->strands[index].pc = step.next;
    return TES_EMU_DONE;
  }
  now->strand_count--;
  for (uint32_t i = index; i < now->strand_count; i++) now->strands[i] = now->strands[i + 1];
  add_strand(now, step.next, strand.mask & ~step.jumping & ~step.exiting);
  if (step.jumping) add_strand(now, (uint32_t)step.instruction->operands[0].number, step.jumping);
  now->live &= ~step.exiting;
  return now->live ? TES_EMU_DONE : exit_warp(cluster, warp);
}

// Returns false after a fault.
static bool run_warp(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp) {
  uint64_t slice_end = cluster->steps + TES_MIN(TIME_SLICE, cluster->launch.options.step_limit);
  for (uint32_t index = 0; index < warp->now.strand_count && cluster->steps < slice_end;) {
    tes_emu_outcome_t outcome = advance(cluster, warp, index);
    if (outcome == TES_EMU_FAULT) return false;
    cluster->steps += outcome == TES_EMU_DONE;
    index = outcome == TES_EMU_DONE ? 0 : index + 1;
  }
  return true;
}

tes_emu_step_t tes_emu_waiting_step(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp,
                                    uint32_t strand) {
  const tes_ptx_kernel_t* kernel = cluster->launch.kernel;
  size_t pc = TES_MIN(warp->now.strands[strand].pc, kernel->instructions.count - 1);
  return (tes_emu_step_t){cluster, warp, &kernel->instructions.items[pc],
                          .mask = warp->now.strands[strand].mask};
}

const char* tes_emu_describe_wait(const tes_emu_cluster_t* cluster, const tes_emu_warp_t* warp) {
  const tes_emu_mbarrier_t* mbarrier = warp->now.awaited;
  if (warp->now.awaited_registers) {
    return tes_format(cluster->records,
                      "waits for %d more registers a thread, which no warp gives up",
                      warp->now.awaited_registers);
  }
  if (!mbarrier) return "waits here for ever";
  return tes_format(cluster->records,
                    "waits for the mbarrier at shared byte %u, which in phase %u has %u of %u "
                    "arrivals and expects %" PRId64 " more bytes",
                    mbarrier->address, mbarrier->barrier.phase, mbarrier->barrier.arrived,
                    mbarrier->count, mbarrier->bytes_expected);
}

// Names one warp for each place where some are stuck.
static tes_status_t report_deadlock(tes_emu_cluster_t* cluster) {
  tes_map_t seen = {0};
  for (uint32_t id = 0; id < cluster->warp_count && !cluster->observer; id++) {
    tes_emu_warp_t* warp = &cluster->warps[id];
    for (uint32_t i = 0; i < warp->now.strand_count; i++) {
      uint32_t pc = warp->now.strands[i].pc;
      if (tes_map_insert(cluster->records, &seen, &pc, sizeof pc)->integer++) continue;
      bool is_first = seen.count == 1;
      tes_diag_printf(cluster->diag, is_first ? TES_SEVERITY_ERROR : TES_SEVERITY_NOTE,
                      tes_emu_place(cluster, tes_emu_waiting_step(cluster, warp, i).instruction),
                      "%s%s %s", is_first ? "deadlock: " : "", tes_emu_warp_name(cluster, warp),
                      tes_emu_describe_wait(cluster, warp));
    }
  }
  return TES_FINDING;
}

static bool is_within_budget(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp) {
  uint64_t limit = cluster->launch.options.step_limit;
  if (cluster->steps <= limit || !warp->now.live) return true;
  tes_emu_step_t step = tes_emu_waiting_step(cluster, warp, 0);
  tes_emu_report_as(
      &step, TES_VERDICT_INCONCLUSIVE,
      "the emulator's limit of %" PRIu64
      " steps for a cluster ran out here; does this loop end? If so, raise --max-steps",
      limit);
  return false;
}

static tes_status_t status_of_fault(const tes_emu_cluster_t* cluster) {
  return cluster->is_inconclusive ? TES_INCONCLUSIVE : TES_FINDING;
}

tes_status_t tes_emu_run_cluster(tes_emu_cluster_t* cluster) {
  for (;;) {
    uint64_t steps_before = cluster->steps;
    bool any_live = false;
    for (uint32_t id = 0; id < cluster->warp_count; id++) {
      tes_emu_warp_t* warp = &cluster->warps[id];
      if (!run_warp(cluster, warp) || !is_within_budget(cluster, warp)) {
        return status_of_fault(cluster);
      }
      any_live |= warp->now.live != 0;
    }
    if (cluster->steps != steps_before) continue;
    if (cluster->loads.count) {
      if (tes_emu_finish_load(cluster) != TES_EMU_DONE) return status_of_fault(cluster);
    } else if (!any_live) {
      return TES_OK;
    } else if (cluster->stalls++ < MAX_STALLS) {
      cluster->time_outs++;
    } else {
      return report_deadlock(cluster);
    }
  }
}
