// Control flow, exchanges between the lanes of a warp, and setmaxnreg.

#include "src/emulator/core/state.h"
#include "src/emulator/ops/forms.h"

static tes_emu_outcome_t run_branch(tes_emu_step_t* step) {
  step->jumping = step->mask;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_exit(tes_emu_step_t* step) {
  step->exiting = step->mask;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_trap(tes_emu_step_t* step) {
  return TES_EMU_FAIL(step, "the kernel trapped");
}

enum { UP, DOWN, BUTTERFLY, INDEX };

// The lane that `lane` reads from; negative if that is outside its segment.
static int shuffle_source(const tes_emu_step_t* step, int lane) {
  int distance = (int)(tes_emu_in(step, 2)[lane] & 31);
  uint64_t control = tes_emu_in(step, 3)[lane];
  int segment_bits = (int)(control >> 8 & 31);
  int first = lane & segment_bits;
  int bound = first | ((int)(control & 31) & ~segment_bits);
  const int sources[] = {[UP] = lane - distance,
                         [DOWN] = lane + distance,
                         [BUTTERFLY] = lane ^ distance,
                         [INDEX] = first | (distance & ~segment_bits)};
  int source = sources[step->op->form->variant];
  return (step->op->form->variant == UP ? source >= bound : source <= bound) ? source : -1;
}

static tes_emu_outcome_t run_shuffle(tes_emu_step_t* step) {
  tes_emu_lanes_t values;
  tes_emu_lanes_t in_range;
  TES_EMU_EACH_LANE(lane) {
    int source = shuffle_source(step, (int)lane);
    values.lane[lane] = tes_emu_in(step, 1)[source < 0 ? (int)lane : source];
    in_range.lane[lane] = source >= 0;
  }
  if (step->op->operands[0].count > 1) tes_emu_out(step, 1, &in_range);
  return tes_emu_out(step, 0, &values);
}

static void broadcast(const tes_emu_step_t* step, uint64_t value) {
  TES_EMU_EACH_ACTIVE(step, lane) tes_emu_element(step, 0, 0)->lane[lane] = value;
}

enum { ALL, ANY, BALLOT };

static tes_emu_outcome_t run_vote(tes_emu_step_t* step) {
  uint32_t ayes = 0;
  TES_EMU_EACH_ACTIVE(step, lane) ayes |= (uint32_t)tes_emu_predicate(step, 1, lane) << lane;
  const uint32_t results[] = {[ALL] = ayes == step->mask, [ANY] = ayes != 0, [BALLOT] = ayes};
  broadcast(step, results[step->op->form->variant]);
  return TES_EMU_DONE;
}

static const char* check_elect(const tes_ptx_op_t* op) {
  return op->operands[0].count == 2 ? NULL : "the result is a pair, lane|predicate";
}

static tes_emu_outcome_t run_elect(tes_emu_step_t* step) {
  uint32_t leader = (uint32_t)__builtin_ctz(step->mask);
  broadcast(step, leader);
  TES_EMU_EACH_ACTIVE(step, lane) tes_emu_element(step, 0, 1)->lane[lane] = lane == leader;
  return TES_EMU_DONE;
}

static const char* check_register_count(const tes_ptx_op_t* op) {
  int64_t count = op->operands[0].number;
  bool is_valid = count >= 24 && count <= 256 && count % 8 == 0;
  return is_valid ? NULL : "the count must be a multiple of 8 from 24 to 256";
}

// A warp that asks for more registers waits until others have given that many up.
static tes_emu_outcome_t run_set_registers(tes_emu_step_t* step) {
  tes_emu_warp_t* warp = step->warp;
  if (!step->cluster->is_strict) return TES_EMU_DONE;
  if (!warp->now.registers) {
    return TES_EMU_FAIL(
        step, "ptxas drops setmaxnreg unless the entry has .maxntid, .reqntid or .maxnreg");
  }
  int32_t extra = (int32_t)step->op->operands[0].number - warp->now.registers;
  if (tes_ptx_has(&step->op->words, TES_PTX_DECREASE) ? extra > 0 : extra < 0) {
    return TES_EMU_FAIL(step, "this setmaxnreg goes the wrong way: a thread has %d registers",
                        warp->now.registers);
  }
  warp->now.awaited_registers = extra > warp->block->spare_registers ? extra : 0;
  if (warp->now.awaited_registers) return TES_EMU_BLOCKED;
  warp->block->spare_registers -= extra;
  warp->now.registers += extra;
  return TES_EMU_DONE;
}

#define B32 TES_PTX_TYPE_BIT(B32)
#define PRED TES_PTX_TYPE_BIT(PRED)
#define MEMBERS TES_PTX_MEMBERS

const tes_ptx_form_t tes_emu_warp_forms[] = {
    {"bra", 0, 0, "uni", "l", run_branch, TES_EMU_PLAIN},
    {"ret", 0, 0, "uni", "", run_exit, TES_EMU_PLAIN},
    {"exit", 0, 0, "", "", run_exit, TES_EMU_PLAIN},
    {"trap", 0, 0, "", "", run_trap, TES_EMU_PLAIN},
    {"nanosleep", 1, TES_PTX_TYPE_BIT(U32), "", "s", tes_emu_do_nothing, TES_EMU_PLAIN},
    {"bar.warp.sync", 0, 0, "", "s", tes_emu_do_nothing, 0, MEMBERS, NULL},
    {"shfl.sync.up", 1, B32, "", "Dssss", run_shuffle, UP, MEMBERS, NULL},
    {"shfl.sync.down", 1, B32, "", "Dssss", run_shuffle, DOWN, MEMBERS, NULL},
    {"shfl.sync.bfly", 1, B32, "", "Dssss", run_shuffle, BUTTERFLY, MEMBERS, NULL},
    {"shfl.sync.idx", 1, B32, "", "Dssss", run_shuffle, INDEX, MEMBERS, NULL},
    {"vote.sync.all", 1, PRED, "", "dss", run_vote, ALL, MEMBERS, NULL},
    {"vote.sync.any", 1, PRED, "", "dss", run_vote, ANY, MEMBERS, NULL},
    {"vote.sync.ballot", 1, B32, "", "dss", run_vote, BALLOT, MEMBERS, NULL},
    {"elect.sync", 0, 0, "", "Ds", run_elect, 0, MEMBERS, check_elect},
    {"setmaxnreg", 1, TES_PTX_TYPE_BIT(U32), "inc dec sync aligned", "i", run_set_registers, 0,
     TES_PTX_WHOLE_WARP, check_register_count},
    {0},
};
