// Control flow, exchanges between the threads of a warp, and setmaxnreg.

#include "src/emulator/core/state.h"
#include "src/emulator/instructions/atomic.h"
#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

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

// The threads that run this together with `thread`. Groups with different masks may run it at once.
static uint32_t members_with(const tes_emu_step_t* step, uint32_t thread) {
  return step->mask & (uint32_t)tes_emu_in(step, (int)step->instruction->operand_count - 1)[thread];
}

enum { ALL, ANY, UNIFORM, BALLOT };

static tes_emu_outcome_t run_vote(tes_emu_step_t* step) {
  uint32_t votes = 0;
  TES_EMU_EACH_ACTIVE(step, thread) votes |= (uint32_t)tes_emu_predicate(step, 1, thread) << thread;
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(thread) {
    uint32_t members = members_with(step, thread);
    uint32_t ayes = votes & members;
    const uint32_t results[] = {[ALL] = ayes == members,
                                [ANY] = ayes != 0,
                                [UNIFORM] = !ayes || ayes == members,
                                [BALLOT] = ayes};
    result.thread[thread] = results[step->instruction->form->variant];
  }
  return tes_emu_out(step, 0, &result);
}

static const char* check_match(const tes_ptx_instruction_t* instruction) {
  return instruction->operands[0].count <= 2 ? NULL : "the result is a mask, or mask|predicate";
}

static tes_emu_outcome_t run_match(tes_emu_step_t* step) {
  tes_emu_values_t values;
  tes_emu_values_t masks;
  tes_emu_values_t all_agree;
  tes_emu_read_integers(step, 1, step->instruction->words.types[0], &values);
  TES_EMU_EACH_THREAD(thread) {
    uint32_t members = members_with(step, thread);
    uint32_t equal = 0;
    TES_EMU_EACH_THREAD(other)
    equal |= (uint32_t)(values.thread[other] == values.thread[thread]) << other;
    all_agree.thread[thread] = (equal & members) == members;
    bool counts = step->instruction->form->variant == ANY || all_agree.thread[thread];
    masks.thread[thread] = counts ? equal & members : 0;
  }
  if (step->instruction->operands[0].count > 1) tes_emu_out(step, 1, &all_agree);
  return tes_emu_out(step, 0, &masks);
}

static const char* check_reduce(const tes_ptx_instruction_t* instruction) {
  return instruction->words.operation ? NULL : "an operation such as .add is missing";
}

static tes_emu_outcome_t run_reduce(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  const uint64_t* in = tes_emu_in(step, 1);
  tes_emu_values_t result = {0};
  TES_EMU_EACH_ACTIVE(step, thread) {
    uint64_t total = in[thread];
    for (uint32_t others = members_with(step, thread) & ~(1U << thread); others;
         others &= others - 1) {
      total = tes_emu_combine(words->operation, words->types[0], total, in[__builtin_ctz(others)]);
    }
    result.thread[thread] = total;
  }
  return tes_emu_out(step, 0, &result);
}

// Threads that can run together do so here. A card is free to keep them apart.
static tes_emu_outcome_t run_active_mask(tes_emu_step_t* step) {
  broadcast(step, step->mask);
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
    {"pmevent", 0, 0, "", OPERANDS(SRC), .run = tes_emu_do_nothing},
    {"nanosleep", 1, TES_PTX_TYPE_BIT(U32), "", OPERANDS(SRC), .run = tes_emu_do_nothing},
    // Launches run one after another.
    {"griddepcontrol", 0, 0, "wait launch_dependents", NO_OPERANDS, .run = tes_emu_do_nothing},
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
    {"vote.sync.uni", 1, PRED, "", OPERANDS(DST, SRC, SRC), .run = run_vote, .variant = UNIFORM,
     .traits = MEMBERS},
    {"match.any.sync", 1, TES_PTX_TYPE_RANGE(B32, B64), "", OPERANDS(DST, SRC, SRC),
     .run = run_match, .variant = ANY, .traits = MEMBERS},
    {"match.all.sync", 1, TES_PTX_TYPE_RANGE(B32, B64), "", OPERANDS(DST_LIST, SRC, SRC),
     .run = run_match, .variant = ALL, .traits = MEMBERS, .check = check_match},
    {"redux.sync", 1, B32 | TES_PTX_TYPE_BIT(U32) | TES_PTX_TYPE_BIT(S32), "add min max and or xor",
     OPERANDS(DST, SRC, SRC), .run = run_reduce, .traits = MEMBERS, .check = check_reduce},
    {"activemask", 1, B32, "", OPERANDS(DST), .run = run_active_mask},
    {"elect.sync", 0, 0, "", OPERANDS(DST_LIST, SRC), .run = run_elect, .traits = MEMBERS,
     .check = check_elect},
    {"setmaxnreg", 1, TES_PTX_TYPE_BIT(U32), "inc dec sync aligned", OPERANDS(LITERAL),
     .run = run_set_registers, .traits = TES_PTX_WHOLE_WARP, .check = check_register_count},
    {0},
};
