// The queue of wgmmas. Each warp computes its 16 rows (product.h) as it issues the instruction; the
// checks in order.h and registers.h then treat the work as running until it is waited for.

#include <string.h>

#include "src/emulator/core/observer.h"
#include "src/emulator/core/registers.h"
#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/product.h"

enum { GROUP = 4, D = TES_EMU_WGMMA_D, A = TES_EMU_WGMMA_A, B = TES_EMU_WGMMA_B };

// Waits until all four warps have issued as many wgmmas as this one.
static tes_emu_outcome_t catch_up(const tes_emu_step_t* step) {
  const tes_emu_warp_t* warp = step->warp;
  uint32_t first = warp->index / GROUP * GROUP;
  if (first + GROUP > step->cluster->warps_per_block || step->mask != UINT32_MAX) {
    return TES_EMU_FAIL_AS(step, DEADLOCK, "wgmma needs all 128 threads of a warpgroup");
  }
  for (uint32_t i = first; i < first + GROUP; i++) {
    if (warp->block->warps[i].now.wgmma.issued < warp->now.wgmma.issued) return TES_EMU_BLOCKED;
  }
  return TES_EMU_DONE;
}

// Counts the instruction, and compares it with that of any warp of the group that is level.
static tes_emu_outcome_t issue(const tes_emu_step_t* step) {
  tes_emu_warp_t* warp = step->warp;
  tes_emu_wgmma_queue_t* queue = &warp->now.wgmma;
  queue->issued++;
  queue->last_instruction = step->instruction;
  queue->last_descriptors[0] =
      tes_emu_a_in_registers(step->instruction) ? 0 : tes_emu_uniform(step, A);
  queue->last_descriptors[1] = tes_emu_uniform(step, B);
  queue->last_group = queue->commits;
  if (!step->cluster->is_strict) return TES_EMU_DONE;
  if (!queue->fences) {
    TES_EMU_TRY(
        tes_emu_hazard(step, NULL, NULL, "missing fence: no wgmma.fence has come before this"));
  }
  for (uint32_t i = 0; i < GROUP; i++) {
    const tes_emu_warp_t* peer = warp - warp->index % GROUP + i;
    const tes_emu_wgmma_queue_t* other = &peer->now.wgmma;
    if (other->issued == queue->issued &&
        (other->last_instruction != step->instruction || other->last_group != queue->last_group ||
         memcmp(other->last_descriptors, queue->last_descriptors, sizeof queue->last_descriptors) !=
             0)) {
      return TES_EMU_FAIL_AS(step, RACE,
                             "a warpgroup must run one wgmma with equal descriptors, but warp %u "
                             "differs, at line %d",
                             peer->index,
                             tes_emu_place(step->cluster, other->last_instruction).line);
    }
  }
  TES_EMU_TRY(tes_emu_claim_registers(step, D));
  return tes_emu_a_in_registers(step->instruction) ? tes_emu_claim_registers(step, A)
                                                   : TES_EMU_DONE;
}

static tes_emu_outcome_t track_reads(const tes_emu_step_t* step, int operand) {
  const tes_emu_warp_t* warp = step->warp;
  if (!step->cluster->is_strict) return TES_EMU_DONE;
  tes_emu_pieces_t pieces;
  TES_EMU_TRY(tes_emu_wgmma_pieces(step, operand, &pieces));
  tes_emu_access_t access = tes_emu_access(
      step, TES_EMU_WGMMA_READ, tes_emu_agent(warp, TES_EMU_WGMMAS), warp->now.wgmma.issued);
  for (uint32_t i = 0; i < pieces.count; i++) {
    TES_EMU_TRY(tes_emu_track(step, warp->block, pieces.items[i].address, 16, access));
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_mma(tes_emu_step_t* step) {
  TES_EMU_TRY(catch_up(step));
  TES_EMU_TRY(issue(step));
  if (step->cluster->observer) return step->cluster->observer->multiply(step);
  TES_EMU_TRY(track_reads(step, A));
  TES_EMU_TRY(track_reads(step, B));
  TES_EMU_TRY(tes_emu_multiply(step));
  step->cluster->steps += step->instruction->words.n;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_fence(tes_emu_step_t* step) {
  step->warp->now.wgmma.fences++;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_commit(tes_emu_step_t* step) {
  tes_emu_wgmma_queue_t* queue = &step->warp->now.wgmma;
  queue->issued_at_commit[queue->commits++ % TES_EMU_MAX_WGMMA_GROUPS] = queue->issued;
  return TES_EMU_DONE;
}

static const char* check_wait(const tes_ptx_instruction_t* instruction) {
  bool fits = (uint64_t)instruction->operands[0].number < TES_EMU_MAX_WGMMA_GROUPS;
  return fits ? NULL : "from 0 to 63 groups can be left pending";
}

// A group is the whole warpgroup's work, so one warp's wait tells it that all four have finished.
static tes_emu_outcome_t run_wait(tes_emu_step_t* step) {
  tes_emu_wgmma_queue_t* queue = &step->warp->now.wgmma;
  uint32_t left = (uint32_t)step->instruction->operands[0].number;
  TES_EMU_TRY(catch_up(step));
  if (queue->commits <= left) return TES_EMU_DONE;
  TES_EMU_OBSERVE(step, await_products, queue->commits - left);
  uint32_t finished =
      queue->issued_at_commit[(queue->commits - left - 1) % TES_EMU_MAX_WGMMA_GROUPS];
  uint32_t* known = &step->warp->clock[tes_emu_agent(step->warp, TES_EMU_WGMMAS)];
  queue->retired = TES_MAX(queue->retired, finished);
  *known = TES_MAX(*known, finished);
  return TES_EMU_DONE;
}

#define TYPES                                                                               \
  (TES_PTX_TYPE_RANGE(F16, BF16) | TES_PTX_TYPE_BIT(F32) | TES_PTX_TYPE_RANGE(TF32, E5M2) | \
   TES_PTX_TYPE_BIT(U8) | TES_PTX_TYPE_BIT(S8) | TES_PTX_TYPE_BIT(S32))
#define WARP TES_PTX_WHOLE_WARP

const tes_ptx_form_t tes_emu_wgmma_forms[] = {
    {"wgmma.mma_async.sync.aligned", 3, TYPES, "shape satfinite",
     OPERANDS(DST_LIST, SRC_LIST, SRC, SRC, MAYBE(LITERAL), MAYBE(LITERAL), MAYBE(LITERAL),
              MAYBE(LITERAL)),
     .run = run_mma, .traits = WARP | TES_PTX_OWNS_REGISTERS, .check = tes_emu_check_wgmma},
    {"wgmma.fence.sync.aligned", 0, 0, "", NO_OPERANDS, .run = run_fence, .traits = WARP},
    {"wgmma.commit_group.sync.aligned", 0, 0, "", NO_OPERANDS, .run = run_commit, .traits = WARP},
    {"wgmma.wait_group.sync.aligned", 0, 0, "", OPERANDS(LITERAL), .run = run_wait, .traits = WARP,
     .check = check_wait},
    {0},
};
