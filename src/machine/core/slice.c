// Two backward sweeps, each repeated until nothing changes. The first finds what is used at all.
// The second finds which of that must be computed, and which memories must therefore have values.

#include "src/machine/core/slice.h"

#include "src/machine/core/chip_rules.h"
#include "src/machine/core/follower.h"

typedef struct {
  const tes_code_t* code;
  tes_machine_mode_t mode;
  tes_slice_t slice;
  bool changed;
} slicer_t;

static void mark(slicer_t* s, bool* flags, int index) {
  if (index == TES_NONE || flags[index]) return;
  flags[index] = true;
  s->changed = true;
}

static bool result_is(const bool* flags, const tes_instr_t* in) {
  return in->out.reg != TES_NONE && flags[in->out.reg];
}

static const tes_loc_t** need_of(slicer_t* s, const tes_operand_t* view) {
  int root = s->code->registers.items[view->reg].root;
  return &s->slice.needs[s->code->roots.items[root].group];
}

static bool has_effect(const slicer_t* s, const tes_instr_t* in) {
  return in->has_effect && (s->mode == TES_MACHINE_SIMULATE || !in->opcode->only_simulated);
}

// The first pass keeps in `live` whatever has, or leads to, an effect.
static void visit_for_use(slicer_t* s, const tes_instr_t* in) {
  if (has_effect(s, in) || result_is(s->slice.used, in)) mark(s, s->slice.live, in->index);
  if (!s->slice.live[in->index]) return;
  mark(s, s->slice.live, in->guard);
  for (int i = 0; i < in->arg_count; i++) mark(s, s->slice.used, in->args[i].reg);
}

// Why the data that the instruction takes in is needed, or NULL. A copy passes on its target's
// reason, so that the reason is a line where the kernel looks at the data.
static const tes_loc_t* why_data_is_needed(slicer_t* s, const tes_instr_t* in) {
  if (result_is(s->slice.computed, in)) return in->loc;
  for (int i = 0; i < in->arg_count; i++) {
    if (in->args[i].reg == TES_NONE || in->args[i].role != TES_ROLE_WRITE) continue;
    if (*need_of(s, &in->args[i])) return *need_of(s, &in->args[i]);
  }
  return NULL;
}

static bool must_run(const slicer_t* s, const tes_instr_t* in) {
  if (has_effect(s, in) || result_is(s->slice.computed, in)) return true;
  if (!result_is(s->slice.used, in)) return false;
  // Where work in flight may own registers, any op may be one that touches them.
  return s->mode != TES_MACHINE_TRACE || s->code->rules->watch ||
         tes_instr_has_role(in, TES_ROLE_READ);
}

static bool is_always_needed(const slicer_t* s, const tes_operand_t* arg) {
  if (s->mode == TES_MACHINE_SIMULATE) return true;
  // What is made of constants and places alone may be the same on two cores in different ways.
  if (tes_mode_follows_stamps(s->mode) && !s->code->registers.items[arg->reg].from_memory) {
    return true;
  }
  if (arg->role != TES_ROLE_STEERS) return arg->role != TES_ROLE_DATA;
  return s->mode == TES_MACHINE_FOLLOW_POISON && !s->code->registers.items[arg->reg].from_floats;
}

static bool is_index_list(const tes_instr_t* in, int operand) {
  return operand < TES_MAX_OP_PARAMETERS && (in->opcode->index_lists >> operand & 1);
}

static void visit_for_need(slicer_t* s, const tes_instr_t* in) {
  if (must_run(s, in)) mark(s, s->slice.live, in->index);
  if (!s->slice.live[in->index]) return;
  mark(s, s->slice.live, in->guard);
  const tes_loc_t* why = why_data_is_needed(s, in);
  for (int i = 0; i < in->arg_count; i++) {
    const tes_operand_t* arg = &in->args[i];
    if (arg->reg == TES_NONE) continue;
    if (why || is_always_needed(s, arg)) mark(s, s->slice.computed, arg->reg);
    if (arg->role != TES_ROLE_READ || *need_of(s, arg)) continue;
    *need_of(s, arg) = is_index_list(in, i) ? in->loc : why;
    s->changed |= *need_of(s, arg) != NULL;
  }
}

static void sweep(slicer_t* s, tes_arena_t* arena, void (*visit)(slicer_t*, const tes_instr_t*)) {
  s->slice.live = TES_NEW_ARRAY(arena, bool, s->code->instrs.count);
  do {
    s->changed = false;
    for (size_t i = s->code->instrs.count; i-- > 0;) visit(s, &s->code->instrs.items[i]);
  } while (s->changed);
}

// `wanted` has an entry for each argument, scratch too.
static tes_slice_t slice_part(tes_arena_t* arena, const tes_code_t* code, tes_machine_mode_t mode,
                              const tes_loc_t* const* wanted) {
  slicer_t s = {.code = code, .mode = mode};
  s.slice.used = TES_NEW_ARRAY(arena, bool, code->registers.count);
  s.slice.computed = TES_NEW_ARRAY(arena, bool, code->registers.count);
  s.slice.needs = TES_NEW_ARRAY(arena, const tes_loc_t*, code->roots.count);
  for (int i = 0; i < (int)code->roots.count; i++) {
    const tes_loc_t** need = &s.slice.needs[code->roots.items[i].group];
    bool is_compared = mode == TES_MACHINE_FOLLOW_VALUES && code->roots.items[i].is_written;
    if (mode == TES_MACHINE_SIMULATE || is_compared) *need = &code->kernel->loc;
    if (i < tes_kernel_argument_count(code->kernel) && wanted[i]) *need = wanted[i];
  }
  sweep(&s, arena, visit_for_use);
  sweep(&s, arena, visit_for_need);
  return s.slice;
}

// Adds to the first `count` entries of `needs` what the slice needs, and tells whether it added
// any.
static bool add_needs(const tes_slice_t* slice, const tes_code_t* code, const tes_loc_t** needs,
                      int count) {
  bool added = false;
  for (int i = 0; i < count; i++) {
    if (needs[i]) continue;
    needs[i] = tes_slice_need(slice, code, i);
    added |= needs[i] != NULL;
  }
  return added;
}

tes_slice_t tes_slice_compute(tes_arena_t* arena, const tes_code_t* code, tes_machine_mode_t mode,
                              const tes_loc_t* const* wanted) {
  int count = tes_kernel_argument_count(code->kernel);
  const tes_loc_t** needs = TES_NEW_ARRAY(arena, const tes_loc_t*, count);
  for (int i = 0; i < tes_code_buffer_count(code); i++) needs[i] = wanted[i];
  for (bool added = code->next_part != code; added;) {
    added = false;
    const tes_code_t* part = code;
    do {
      tes_slice_t slice = slice_part(arena, part, mode, needs);
      added |= add_needs(&slice, part, needs, count);
    } while ((part = part->next_part) != code);
  }
  return slice_part(arena, code, mode, needs);
}

bool tes_code_needs(tes_code_t* code, tes_machine_mode_t mode, const tes_loc_t** needs) {
  tes_arena_t* arena = tes_arena_create();
  tes_slice_t slice = tes_slice_compute(arena, code, mode, needs);
  bool added = add_needs(&slice, code, needs, tes_code_buffer_count(code));
  tes_arena_destroy(arena);
  return added;
}
