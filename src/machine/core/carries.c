// Follows a load's result forwards: to the end of its iteration, and then round the loop until the
// registers that still hold something of it stay the same.

#include "src/machine/core/carries.h"

#include <string.h>

typedef struct {
  const tes_code_t* code;
  int loop;
  bool* depends;  // by register
  bool* is_set;   // by register: in this pass over the body
} flow_t;

static bool has_dependent_operand(const flow_t* flow, const tes_instr_t* in) {
  for (int i = 0; i < in->arg_count; i++) {
    if (in->args[i].reg != TES_NONE && flow->depends[in->args[i].reg]) return true;
  }
  return false;
}

// The arms of a branch each set its results, which depend on the load only if they do in all.
static void follow(const flow_t* flow, int first, int end) {
  const tes_loop_t* loop = &flow->code->loops.items[flow->loop];
  memset(flow->is_set, 0, flow->code->registers.count);
  for (int i = first; i < end; i++) {
    const tes_instr_t* in = &flow->code->instrs.items[i];
    int reg = in->out.reg;
    if (reg == TES_NONE) continue;
    bool is_other_arm = flow->is_set[reg] && in->guard != loop->first;
    flow->depends[reg] = in->loop == flow->loop && has_dependent_operand(flow, in) &&
                         (!is_other_arm || flow->depends[reg]);
    flow->is_set[reg] = true;
  }
}

bool tes_carries_reach(const tes_code_t* code, int loop, const tes_instr_t* load,
                       const tes_instr_t* user) {
  const tes_loop_t* body = &code->loops.items[loop];
  if (load->guard != body->first || load->out.reg == TES_NONE) return false;
  size_t count = code->registers.count;
  tes_arena_t* arena = tes_arena_create();
  flow_t flow = {code, loop, TES_NEW_ARRAY(arena, bool, count), TES_NEW_ARRAY(arena, bool, count)};
  bool* before = TES_NEW_ARRAY(arena, bool, count);
  flow.depends[load->out.reg] = true;
  follow(&flow, load->index + 1, body->last);
  do {
    memcpy(before, flow.depends, count);
    follow(&flow, body->first, body->last);
    for (size_t reg = 0; reg < count; reg++) flow.depends[reg] &= before[reg];
  } while (memcmp(before, flow.depends, count) != 0);
  follow(&flow, body->first, user->index);
  bool reaches = has_dependent_operand(&flow, user);
  tes_arena_destroy(arena);
  return reaches;
}
