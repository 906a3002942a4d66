// A branch is listed if loaded data decides it. That is found by passing a mark from each load
// through the code's registers until nothing changes.

#include "src/machine/core/coverage.h"

// Instructions of the code, from `first` up to `end`.
typedef struct {
  int first;
  int end;
} stretch_t;

static const char* const* arms_of(const tes_instr_t* in) {
  return in->target == TES_NONE ? NULL : (const char* const*)in->detail;
}

// A test falls into its first arm. If there is a second, the first ends with a jump over it.
static stretch_t find_arm(const tes_code_t* code, const tes_instr_t* test, int arm) {
  if (arm == 0) return (stretch_t){test->index + 1, test->target};
  return (stretch_t){test->target, code->instrs.items[test->target - 1].target};
}

// Whatever has an effect counts, unless it is known to touch no memory and no other core. The
// copies that expansion adds for a window do not: some of their branches no input can reach.
static bool is_access(const tes_instr_t* in) {
  if (in->loc->purpose || in->opcode->is_private) return false;
  return in->has_effect || tes_instr_has_role(in, TES_ROLE_READ);
}

static bool holds_access(const tes_code_t* code, stretch_t arm) {
  for (int i = arm.first; i < arm.end; i++) {
    if (is_access(&code->instrs.items[i])) return true;
  }
  return false;
}

typedef struct {
  const tes_code_t* code;
  bool* on_data;       // by register
  stretch_t* setters;  // by register: from the first instruction that sets it to the last
  bool has_grown;
} dependence_t;

static bool reads_data(const dependence_t* dependence, const tes_instr_t* in) {
  for (int i = 0; i < in->arg_count; i++) {
    const tes_operand_t* operand = &in->args[i];
    if (operand->reg == TES_NONE) continue;
    if (operand->role == TES_ROLE_READ || dependence->on_data[operand->reg]) return true;
  }
  return false;
}

static void mark(dependence_t* dependence, int reg) {
  dependence->has_grown |= !dependence->on_data[reg];
  dependence->on_data[reg] = true;
}

// What is set both inside an arm and outside it, such as a branch's result or a loop's counter,
// depends on whatever the test does.
static void mark_steered(dependence_t* dependence, stretch_t arm) {
  for (int i = arm.first; i < arm.end; i++) {
    int reg = dependence->code->instrs.items[i].out.reg;
    if (reg == TES_NONE) continue;
    stretch_t setters = dependence->setters[reg];
    if (setters.first < arm.first || setters.end > arm.end) mark(dependence, reg);
  }
}

// Which registers depend on loaded data, directly or through a branch that such data steers.
static dependence_t find_dependence(tes_arena_t* arena, const tes_code_t* code) {
  dependence_t dependence = {code, TES_NEW_ARRAY(arena, bool, code->registers.count),
                             TES_NEW_ARRAY(arena, stretch_t, code->registers.count), true};
  for (size_t reg = 0; reg < code->registers.count; reg++) {
    dependence.on_data[reg] = code->registers.items[reg].from_memory;
  }
  for (int i = 0; i < (int)code->instrs.count; i++) {
    int reg = code->instrs.items[i].out.reg;
    if (reg == TES_NONE) continue;
    if (dependence.setters[reg].end == 0) dependence.setters[reg].first = i;
    dependence.setters[reg].end = i + 1;
  }
  while (dependence.has_grown) {
    dependence.has_grown = false;
    for (size_t i = 0; i < code->instrs.count; i++) {
      const tes_instr_t* in = &code->instrs.items[i];
      if (!reads_data(&dependence, in)) continue;
      if (in->out.reg != TES_NONE) mark(&dependence, in->out.reg);
      if (arms_of(in)) mark_steered(&dependence, find_arm(code, in, 0));
    }
  }
  return dependence;
}

// By instruction, for a test: how many before it come from the same place in the source.
static int64_t* number_copies(tes_arena_t* arena, const tes_code_t* code) {
  int64_t* copies = TES_NEW_ARRAY(arena, int64_t, code->instrs.count);
  tes_map_t seen = {0};
  for (size_t i = 0; i < code->instrs.count; i++) {
    const tes_instr_t* in = &code->instrs.items[i];
    if (!arms_of(in)) continue;
    uintptr_t place = (uintptr_t)in->loc;
    copies[i] = tes_map_insert(arena, &seen, &place, sizeof place)->integer++;
  }
  return copies;
}

// Only branches that loaded data decides are listed: no other input could reach the rest. Where it
// does so at one remove, only those that hold an access are worth a word.
static bool is_listed(const dependence_t* dependence, const tes_instr_t* test) {
  const tes_code_t* code = dependence->code;
  const char* const* arms = arms_of(test);
  if (!arms || !reads_data(dependence, test)) return false;
  for (int i = 0; i < test->arg_count; i++) {
    if (code->registers.items[test->args[i].reg].from_memory) return true;
  }
  return holds_access(code, find_arm(code, test, 0)) ||
         (arms[1] && holds_access(code, find_arm(code, test, 1)));
}

void tes_coverage_list_branches(tes_machine_t* machine, tes_team_t* team) {
  const tes_code_t* code = team->code;
  tes_trace_t* trace = machine->trace;
  tes_arena_t* arena = tes_arena_create();
  dependence_t dependence = find_dependence(arena, code);
  const int64_t* copies = number_copies(arena, code);
  for (int i = 0; i < team->plan->instr_count; i++) {
    const tes_instr_t* test = &code->instrs.items[team->plan->instrs[i].index];
    if (team->branches[test->index] || !is_listed(&dependence, test)) continue;
    const char* const* arms = arms_of(test);
    team->branches[test->index] = (int)trace->branches.count + 1;
    for (int arm = 0; arms[arm]; arm++) {
      tes_branch_t branch = {.site = tes_record_site(machine, test->loc),
                             .arm = arms[arm],
                             .only_computes = !holds_access(code, find_arm(code, test, arm)),
                             .copy = copies[test->index]};
      TES_PUSH(trace->arena, &trace->branches, branch);
    }
  }
  tes_arena_destroy(arena);
}

static bool has_edge(tes_op_kind_t kind) {
  return kind == TES_OP_ARITH_CMPI || kind == TES_OP_ARITH_DIVSI || kind == TES_OP_ARITH_REMSI ||
         kind == TES_OP_ARITH_FLOORDIVSI || kind == TES_OP_ARITH_CEILDIVSI ||
         kind == TES_OP_ARITH_MINSI || kind == TES_OP_ARITH_MAXSI;
}

void tes_code_list_constants(const tes_code_t* code, tes_arena_t* arena,
                             tes_constants_t* constants) {
  const tes_code_t* part = code;
  do {
    for (size_t i = 0; i < part->instrs.count; i++) {
      const tes_instr_t* in = &part->instrs.items[i];
      for (int a = 0; a < in->arg_count && has_edge(in->opcode->kind); a++) {
        const tes_register_t* reg = &part->registers.items[in->args[a].reg];
        size_t known = 0;
        while (known < constants->count && constants->items[known] != reg->constant.i) known++;
        if (reg->is_constant && known == constants->count) {
          TES_PUSH(arena, constants, reg->constant.i);
        }
      }
    }
  } while ((part = part->next_part) != code);
}
