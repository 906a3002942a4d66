// Control flow, exchanges between the threads of a warp, and setmaxnreg.

#include "src/emulator/core/state.h"
#include "src/emulator/instructions/forms.h"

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

// The thread that `thread` reads from; negative if that is outside its segment.
static int shuffle_source(const tes_emu_step_t* step, int thread) {
  int distance = (int)(tes_emu_in(step, 2)[thread] & 31);
  uint64_t control = tes_emu_in(step, 3)[thread];
  int segment_bits = (int)(control >> 8 & 31);
  int first = thread & segment_bits;
  int bound = first | ((int)(control & 31) & ~segment_bits);
  const int sources[] = {[UP] = thread - distance,
                         [DOWN] = thread + distance,
                         [BUTTERFLY] = thread ^ distance,
                         [INDEX] = first | (distance & ~segment_bits)};
  int source = sources[step->instruction->form->variant];
  return (step->instruction->form->variant == UP ? source >= bound : source <= bound) ? source : -1;
}

static tes_emu_outcome_t run_shuffle(tes_emu_step_t* step) {
  tes_emu_values_t values;
  tes_emu_values_t in_range;
  TES_EMU_EACH_THREAD(thread) {
    int source = shuffle_source(step, (int)thread);
    values.thread[thread] = tes_emu_in(step, 1)[source < 0 ? (int)thread : source];
    in_range.thread[thread] = source >= 0;
  }
  if (step->instruction->operands[0].count > 1) tes_emu_out(step, 1, &in_range);
  return tes_emu_out(step, 0, &values);
}

static void broadcast(const tes_emu_step_t* step, uint64_t value) {
  TES_EMU_EACH_ACTIVE(step, thread) tes_emu_element(step, 0, 0)->thread[thread] = value;
}

enum { ALL, ANY, BALLOT };

static tes_emu_outcome_t run_vote(tes_emu_step_t* step) {
  uint32_t ayes = 0;
  TES_EMU_EACH_ACTIVE(step, thread) ayes |= (uint32_t)tes_emu_predicate(step, 1, thread) << thread;
  const uint32_t results[] = {[ALL] = ayes == step->mask, [ANY] = ayes != 0, [BALLOT] = ayes};
  broadcast(step, results[step->instruction->form->variant]);
  return TES_EMU_DONE;
}

static const char* check_elect(const tes_ptx_instruction_t* instruction) {
  return instruction->operands[0].count == 2 ? NULL : "the result is a pair, lane|predicate";
}

static tes_emu_outcome_t run_elect(tes_emu_step_t* step) {
  uint32_t leader = (uint32_t)__builtin_ctz(step->mask);
  broadcast(step, leader);
  TES_EMU_EACH_ACTIVE(step, thread) tes_emu_element(step, 0, 1)->thread[thread] = thread == leader;
  return TES_EMU_DONE;
}

static const char* check_register_count(const tes_ptx_instruction_t* instruction) {
  int64_t count = instruction->operands[0].number;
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
  int32_t extra = (int32_t)step->instruction->operands[0].number - warp->now.registers;
  if (tes_ptx_has(&step->instruction->words, TES_PTX_DECREASE) ? extra > 0 : extra < 0) {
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
    {"bra", 0, 0, "uni", OPERANDS(LABEL), .run = run_branch},
    {"ret", 0, 0, "uni", NO_OPERANDS, .run = run_exit},
    {"exit", 0, 0, "", NO_OPERANDS, .run = run_exit},
    {"trap", 0, 0, "", NO_OPERANDS, .run = run_trap},
    {"nanosleep", 1, TES_PTX_TYPE_BIT(U32), "", OPERANDS(SRC), .run = tes_emu_do_nothing},
    {"shfl.sync.up", 1, B32, "", OPERANDS(DST_LIST, SRC, SRC, SRC, SRC), .run = run_shuffle,
     .variant = UP, .traits = MEMBERS},
    {"shfl.sync.down", 1, B32, "", OPERANDS(DST_LIST, SRC, SRC, SRC, SRC), .run = run_shuffle,
     .variant = DOWN, .traits = MEMBERS},
    {"shfl.sync.bfly", 1, B32, "", OPERANDS(DST_LIST, SRC, SRC, SRC, SRC), .run = run_shuffle,
     .variant = BUTTERFLY, .traits = MEMBERS},
    {"shfl.sync.idx", 1, B32, "", OPERANDS(DST_LIST, SRC, SRC, SRC, SRC), .run = run_shuffle,
     .variant = INDEX, .traits = MEMBERS},
    {"vote.sync.all", 1, PRED, "", OPERANDS(DST, SRC, SRC), .run = run_vote, .variant = ALL,
     .traits = MEMBERS},
    {"vote.sync.any", 1, PRED, "", OPERANDS(DST, SRC, SRC), .run = run_vote, .variant = ANY,
     .traits = MEMBERS},
    {"vote.sync.ballot", 1, B32, "", OPERANDS(DST, SRC, SRC), .run = run_vote, .variant = BALLOT,
     .traits = MEMBERS},
    {"elect.sync", 0, 0, "", OPERANDS(DST_LIST, SRC), .run = run_elect, .traits = MEMBERS,
     .check = check_elect},
    {"setmaxnreg", 1, TES_PTX_TYPE_BIT(U32), "inc dec sync aligned", OPERANDS(LITERAL),
     .run = run_set_registers, .traits = TES_PTX_WHOLE_WARP, .check = check_register_count},
    {0},
};
