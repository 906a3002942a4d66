// Three steps: find the instructions between which each register lives; give registers places in
// the frame, reusing those of dead ones of the same size; copy out the instructions of the slice.

#include "src/machine/core/plan.h"

#include "src/machine/core/follower.h"
#include "src/machine/ops/ops.h"

#define TILE_ALIGNMENT 16  // words

// The instructions between which a register holds something, and its link in a list.
typedef struct {
  int first;
  int last;
  int next;
  bool has_heir;  // its last instruction's result takes its words
} life_t;

typedef struct {
  tes_arena_t* arena;
  const tes_code_t* code;
  tes_code_plan_t* plan;
  bool overwrites;  // an operand may be lost once its last instruction has run
  life_t* lives;
  tes_word_t*** loans;  // by register
  tes_map_t vacant;     // by size: one more than the first of a list of registers that have died
} placer_t;

static bool is_kept(const tes_slice_t* slice, const tes_instr_t* in) {
  return slice->live[in->opcode == &tes_opcode_jump ? in->guard : in->index];
}

// A register that was set before a loop must last until the loop's end.
static void touch(placer_t* p, int reg, const tes_instr_t* in) {
  if (reg == TES_NONE) return;
  life_t* life = &p->lives[reg];
  life->first = TES_MIN(life->first, in->index);
  life->last = TES_MAX(life->last, in->index);
  for (int i = in->loop; i != TES_NONE; i = p->code->loops.items[i].outer) {
    const tes_loop_t* loop = &p->code->loops.items[i];
    if (loop->first <= life->first) break;
    life->last = TES_MAX(life->last, loop->last);
  }
}

static tes_map_value_t* vacancies(placer_t* p, int reg) {
  int words = p->code->registers.items[reg].words;
  return tes_map_insert(p->arena, &p->vacant, &words, sizeof words);
}

static void place(placer_t* p, int reg) {
  tes_code_plan_t* plan = p->plan;
  if (reg == TES_NONE || plan->places[reg] != TES_NONE) return;
  tes_map_value_t* head = vacancies(p, reg);
  if (head->integer) {
    plan->places[reg] = plan->places[head->integer - 1];
    head->integer = p->lives[head->integer - 1].next + 1;
    return;
  }
  int words = p->code->registers.items[reg].words;
  int alignment = words < TILE_ALIGNMENT ? 1 : TILE_ALIGNMENT;
  plan->places[reg] = (plan->frame_words + alignment - 1) / alignment * alignment;
  plan->frame_words = plan->places[reg] + words;
}

// A tile that is worked on in place stays in the cache.
static void inherit_place(placer_t* p, const tes_instr_t* in) {
  if (!p->overwrites || !in->opcode->can_overwrite || p->plan->places[in->out.reg] != TES_NONE) {
    return;
  }
  const tes_register_t* registers = p->code->registers.items;
  for (const tes_operand_t* arg = in->args; arg < in->args + in->arg_count; arg++) {
    life_t* life = &p->lives[arg->reg];
    if (life->first == TES_NONE || life->last != in->index ||
        registers[arg->reg].words != registers[in->out.reg].words) {
      continue;
    }
    p->plan->places[in->out.reg] = p->plan->places[arg->reg];
    life->has_heir = true;
    return;
  }
}

static void vacate(placer_t* p, int reg) {
  tes_map_value_t* head = vacancies(p, reg);
  p->lives[reg].next = (int)head->integer - 1;
  head->integer = reg + 1;
}

static void find_lives(placer_t* p) {
  const tes_code_t* code = p->code;
  for (size_t reg = 0; reg < code->registers.count; reg++) {
    int first = code->registers.items[reg].is_constant ? TES_NONE : INT32_MAX;
    p->lives[reg] = (life_t){.first = first, .last = TES_NONE};
    p->plan->places[reg] = TES_NONE;
  }
  for (size_t i = 0; i < code->roots.count; i++) {
    if (code->roots.items[i].reg != TES_NONE) p->lives[code->roots.items[i].reg].first = TES_NONE;
  }
  for (size_t i = 0; i < code->instrs.count; i++) {
    const tes_instr_t* in = &code->instrs.items[i];
    if (!p->plan->slice.live[i]) continue;
    touch(p, in->out.reg, in);
    for (int a = 0; a < in->arg_count; a++) touch(p, in->args[a].reg, in);
  }
}

// Constants and arguments are set before the first instruction, and never give up their words.
static void place_registers(placer_t* p) {
  const tes_code_t* code = p->code;
  int* dying = TES_NEW_ARRAY(p->arena, int, code->instrs.count);  // one more than a list's first
  for (int reg = 0; reg < (int)code->registers.count; reg++) {
    life_t* life = &p->lives[reg];
    if (life->last == TES_NONE) continue;
    if (life->first == TES_NONE) {
      place(p, reg);
    } else {
      life->next = dying[life->last] - 1;
      dying[life->last] = reg + 1;
    }
  }
  for (size_t i = 0; i < code->instrs.count; i++) {
    const tes_instr_t* in = &code->instrs.items[i];
    if (p->plan->slice.live[i]) {
      inherit_place(p, in);
      place(p, in->out.reg);
      for (int a = 0; a < in->arg_count; a++) place(p, in->args[a].reg);
    }
    for (int reg = dying[i] - 1, next; reg != TES_NONE; reg = next) {
      next = p->lives[reg].next;
      if (!p->lives[reg].has_heir) vacate(p, reg);
    }
  }
}

// `ref[...] += a @ b` adds to the tile where it lies, if the load and the product serve only that.
static void find_sum_in_place(placer_t* p, const tes_instr_t* load) {
  const tes_instr_t* product = &p->code->instrs.items[p->lives[load->out.reg].last];
  if (!product->opcode->can_sum_in_place || product->args[2].reg != load->out.reg ||
      !p->plan->slice.computed[product->out.reg]) {
    return;
  }
  const tes_instr_t* store = product + 1;
  while (!is_kept(&p->plan->slice, store)) store++;
  if (tes_access_stores_back(load, store) && store->args[0].reg == product->out.reg &&
      p->lives[product->out.reg].last == store->index) {
    p->loans[product->out.reg] = TES_NEW(p->arena, tes_word_t*);
  }
}

// A tile of f32 need not be copied out of memory if nothing can write there, and no other core can
// run, between the load and the tile's last use. So all cores can also share one pointer for it.
static void find_loans(placer_t* p) {
  int next_change = (int)p->code->instrs.count;
  for (int i = next_change - 1; i >= 0; i--) {
    const tes_instr_t* in = &p->code->instrs.items[i];
    if (!is_kept(&p->plan->slice, in)) continue;
    if (!in->opcode->spread && !in->opcode->can_lend && in->out.count > 0) next_change = i;
    if (in->has_effect || in->target != TES_NONE) next_change = i;
    if (in->opcode->can_lend && in->out.count >= TILE_ALIGNMENT &&
        tes_operand_dtype(&in->out) == TES_F32 && p->lives[in->out.reg].last < next_change) {
      p->loans[in->out.reg] = TES_NEW(p->arena, tes_word_t*);
      find_sum_in_place(p, in);
    }
  }
}

// Gives the number of elements that the operand brings to the instruction's work.
static int resolve(const placer_t* p, tes_operand_t* operand) {
  const tes_code_plan_t* plan = p->plan;
  if (operand->reg == TES_NONE) return 0;
  operand->at = plan->places[operand->reg];
  operand->computed = plan->slice.computed[operand->reg];
  operand->loan = p->loans[operand->reg];
  return operand->count;
}

static tes_instr_t specialize(const placer_t* p, tes_machine_mode_t mode, tes_instr_t in) {
  bool follows = mode == TES_MACHINE_FOLLOW_POISON;
  if (in.arg_count) in.args = tes_arena_copy(p->arena, in.args, sizeof *in.args * in.arg_count);
  int elements = resolve(p, &in.out);
  bool computes = in.out.computed;
  for (int a = 0; a < in.arg_count; a++) {
    int count = resolve(p, &in.args[a]);
    elements = TES_MAX(elements, count);
    computes |= in.args[a].computed && count > 1;
  }
  in.tracked = in.out.count > 0 && (in.out.computed || follows);
  in.executes = tes_plan_executes(&in) || tes_mode_follows_stamps(mode);
  if (tes_mode_follows_stamps(mode)) in.run = tes_follower_run;
  in.cost = 1 + (in.out.computed ? in.cost : 0);
  if (computes || follows) in.cost += elements / TES_ELEMENTS_PER_STEP;
  return in;
}

tes_code_plan_t* tes_code_plan(tes_arena_t* arena, const tes_code_t* code,
                               const tes_machine_options_t* options,
                               const tes_loc_t* const* wanted) {
  tes_machine_mode_t mode = options->mode;
  tes_code_plan_t* plan = TES_NEW(arena, tes_code_plan_t);
  plan->slice = tes_slice_compute(arena, code, mode, wanted);
  plan->places = TES_NEW_ARRAY(arena, int64_t, code->registers.count);
  placer_t placer = {.arena = arena, .code = code, .plan = plan};
  placer.overwrites = mode == TES_MACHINE_SIMULATE && !options->follows_nans;
  placer.lives = TES_NEW_ARRAY(arena, life_t, code->registers.count);
  find_lives(&placer);
  place_registers(&placer);
  placer.loans = TES_NEW_ARRAY(arena, tes_word_t**, code->registers.count);
  find_loans(&placer);

  int* new_index = TES_NEW_ARRAY(arena, int, code->instrs.count);
  plan->instrs = TES_NEW_ARRAY(arena, tes_instr_t, code->instrs.count);
  for (size_t i = 0; i < code->instrs.count; i++) {
    const tes_instr_t* in = &code->instrs.items[i];
    new_index[i] = plan->instr_count;
    if (is_kept(&plan->slice, in)) {
      plan->instrs[plan->instr_count++] = specialize(&placer, mode, *in);
    }
  }
  for (int i = 0; i < plan->instr_count; i++) {
    tes_instr_t* in = &plan->instrs[i];
    if (in->target != TES_NONE) in->target = new_index[in->target];
  }
  return plan;
}
