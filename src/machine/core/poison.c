#include "src/machine/core/poison.h"

#include "src/machine/core/fault.h"
#include "src/machine/core/nans.h"
#include "src/machine/core/record.h"

#define FIRST_UNKNOWN 2

tes_origin_t* tes_poison_origin(tes_machine_t* machine, tes_poison_t poison) {
  return poison < TES_FIRST_POISON ? &machine->origins[0].items[poison - FIRST_UNKNOWN]
                                   : &machine->origins[1].items[poison - TES_FIRST_POISON];
}

TES_VECTORIZED static uint32_t worst_of(const tes_word_t* poison, int count) {
  uint32_t worst = 0;
  for (int i = 0; i < count; i++) worst = TES_MAX(worst, poison[i].u);
  return worst;
}

static const char* describe(tes_arena_t* arena, tes_origin_kind_t kind, const tes_view_t* view) {
  if (kind == TES_ORIGIN_OUT_OF_RANGE) {
    return tes_format(arena, "this load is out of bounds: it takes %s",
                      tes_describe_overrun(arena, view));
  }
  if (kind == TES_ORIGIN_UNKNOWN) {
    return tes_format(arena, "the values of %s, which were not given", view->memory->name);
  }
  const char* why = view->memory->why_unwritten;
  return tes_format(arena, "this reads elements of %s that nothing has written%s%s",
                    view->memory->name, why ? ": " : "", why ? why : "");
}

static tes_verdict_t verdict_of(tes_origin_kind_t kind) {
  return kind == TES_ORIGIN_UNWRITTEN ? TES_VERDICT_UNINIT : TES_VERDICT_BOUNDS;
}

static bool is_set_aside(const tes_machine_t* machine, tes_origin_kind_t kind, const tes_loc_t* loc,
                         const tes_view_t* view) {
  const tes_trace_t* trace = machine->trace;
  const char* buffer = view ? view->memory->name : "";
  return trace && trace->is_set_aside &&
         trace->is_set_aside(trace->set_aside_context, verdict_of(kind), loc, buffer);
}

tes_poison_t tes_poison_create(tes_core_t* core, const tes_instr_t* in, tes_origin_kind_t kind,
                               const tes_view_t* view, const char* what) {
  tes_machine_t* machine = core->machine;
  if (machine->options.follows_nans) return tes_nans_for_poison(core, in, kind, view, what);
  bool is_poison = kind != TES_ORIGIN_UNKNOWN;
  int first = is_poison ? TES_FIRST_POISON : FIRST_UNKNOWN;
  size_t room = (size_t)((is_poison ? TES_UNWRITTEN : TES_FIRST_POISON) - first);
  size_t count = machine->origins[is_poison].count;
  tes_fault_t place = {.lane = core->lane};
  if (machine->trace && is_poison) place.step = tes_record_step(core, in->loop);

  // While there are numbers to spare, each step of each lane has its own origin.
  bool is_exact = is_poison && count < room / 2;
  uintptr_t key[] = {(uintptr_t)in->loc, kind, (uintptr_t)(view ? view->memory->name : NULL),
                     is_exact ? place.lane + 1 : 0, is_exact ? place.step : 0};
  tes_map_value_t* id = tes_map_insert(machine->arena, &machine->origin_ids, key, sizeof key);
  if (id->integer) return (tes_poison_t)id->integer;
  if (is_poison && is_set_aside(machine, kind, in->loc, view)) {
    id->integer = TES_POISON_REPORTED;
    return TES_POISON_REPORTED;
  }
  if (count == room) return (tes_poison_t)(first + count - 1);
  id->integer = first + (int64_t)count;
  if (machine->trace && view) place.buffer = tes_record_buffer(machine, core, view->memory);
  tes_origin_t origin = {.kind = kind, .loc = in->loc, .core_name = core->name, .place = place};
  origin.text = what ? what : describe(machine->arena, kind, view);
  TES_PUSH(machine->arena, &machine->origins[is_poison], origin);
  return (tes_poison_t)(first + count);
}

// A waiver may name the place of use, so a trace reports each use of a read. A simulation has no
// waivers, and reports the first.
static bool is_first_use(tes_machine_t* machine, tes_origin_t* origin, const tes_loc_t* use) {
  bool is_first = !origin->reported;
  origin->reported = true;
  if (!machine->trace) return is_first;
  const char* buffer = machine->trace->buffers.items[origin->place.buffer].name;
  uintptr_t key[] = {(uintptr_t)origin->loc, origin->kind,         (uintptr_t)buffer,
                     (uintptr_t)use->file,   (uintptr_t)use->line, (uintptr_t)use->caller};
  return tes_map_insert(machine->arena, &machine->faulted, key, sizeof key)->integer++ == 0;
}

static void report(tes_machine_t* machine, const tes_origin_t* origin, const tes_loc_t* use,
                   const char* use_text) {
  tes_fault_t fault = origin->place;
  fault.kind = verdict_of(origin->kind);
  fault.text = origin->text;
  fault.use_text = use_text;
  tes_fault_add(machine, fault, origin->core_name, origin->loc, use);
}

void tes_poison_report(tes_core_t* core, const tes_instr_t* in, tes_poison_t poison,
                       const char* what) {
  tes_machine_t* machine = core->machine;
  if (!tes_poison_is_fault(poison)) return;
  tes_origin_t* origin = tes_poison_origin(machine, poison);
  if (!is_first_use(machine, origin, in->loc)) return;
  report(machine, origin, in->loc, tes_format(machine->arena, "the value decides %s here", what));
}

void tes_poison_decides(tes_core_t* core, const tes_instr_t* in, tes_poison_t poison,
                        const char* what) {
  tes_fault_omit(core, in);
  if (poison == TES_POISON_REPORTED || tes_poison_is_fault(poison)) {
    tes_poison_report(core, in, poison, what);
  } else {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL, "%s depends on %s", what,
              tes_poison_origin(core->machine, poison)->text);
  }
}

tes_poison_t tes_poison_of_role(const tes_core_t* core, const tes_instr_t* in, tes_role_t role) {
  uint32_t worst = 0;
  for (int a = 0; a < in->arg_count; a++) {
    const tes_operand_t* arg = &in->args[a];
    if (arg->reg == TES_NONE || arg->role != role || !tes_poison_has(core, arg)) continue;
    uint32_t own = worst_of(core->poison + arg->at, arg->count);
    worst = TES_MAX(worst, own);
  }
  return (tes_poison_t)worst;
}

bool tes_poison_check_control(tes_core_t* core, const tes_instr_t* in, const char* what) {
  if (!core->tainted) return true;
  tes_poison_t worst = tes_poison_of_role(core, in, TES_ROLE_CONTROL);
  if (worst) tes_poison_decides(core, in, worst, what);
  return !worst;
}

static void check_stretch(tes_machine_t* machine, const tes_memory_t* memory, int64_t at,
                          int64_t end, tes_loc_t loc) {
  tes_poison_t poison = 0;
  while ((at = tes_shadow_find(&memory->shadow, at, end, poison, &poison)) >= 0) {
    if (!tes_poison_is_fault(poison)) continue;
    tes_origin_t* origin = tes_poison_origin(machine, poison);
    if (!is_first_use(machine, origin, &loc)) continue;
    const char* text = tes_format(machine->arena, "the value reaches the output %s",
                                  tes_memory_element_name(machine->arena, memory, at));
    if (!machine->trace && origin->kind == TES_ORIGIN_UNWRITTEN) {
      tes_diag_printf(machine->diag, TES_SEVERITY_WARNING, *origin->loc, "%s, and %s", origin->text,
                      text);
    } else {
      const tes_loc_t* use =
          loc.file ? tes_arena_copy(machine->arena, &loc, sizeof loc) : origin->loc;
      report(machine, origin, use, text);
    }
  }
}

void tes_poison_check_result(tes_machine_t* machine, const tes_view_t* view, tes_loc_t loc) {
  const tes_memory_t* memory = view->memory;
  if (machine->options.mode == TES_MACHINE_TRACE || tes_shadow_is_clean(&memory->shadow)) return;
  for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
    int64_t stretch = r.stride == 1 ? r.length : 1;
    for (int64_t i = 0; i < r.length; i += stretch) {
      check_stretch(machine, memory, r.at + i * r.stride, r.at + i * r.stride + stretch, loc);
    }
  }
}

tes_word_t* tes_poison_begin(tes_core_t* core, const tes_instr_t* in) {
  if (!core->tainted) {
    int64_t bytes = core->team->plan->frame_words * (int64_t)sizeof(tes_word_t);
    if (!core->poison) core->poison = tes_machine_allocate(core->machine, bytes);
    if (core->poison) {
      core->tainted = tes_machine_allocate(core->machine, core->team->code->registers.count);
    }
    if (!core->tainted) {
      tes_machine_out_of_memory(core->machine, *in->loc, "following poison", bytes);
      return NULL;
    }
  }
  return core->poison + in->out.at;
}

// Poison is most often padding, so the search for some starts at the end.
void tes_poison_end(tes_core_t* core, const tes_instr_t* in) {
  const tes_word_t* poison = core->poison + in->out.at;
  core->tainted[in->out.reg] = poison[in->out.count - 1].u || worst_of(poison, in->out.count);
}

void tes_poison_set(tes_core_t* core, const tes_instr_t* in, tes_poison_t poison) {
  if (!in->tracked) return;
  if (poison && tes_poison_begin(core, in)) {
    tes_numbers_fill(core->poison + in->out.at, in->out.count, poison);
  }
  if (core->tainted) core->tainted[in->out.reg] = poison != 0;
}

void tes_poison_spread(tes_core_t* core, const tes_instr_t* in) {
  bool any = false;
  for (int a = 0; a < in->arg_count; a++) any |= core->tainted[in->args[a].reg];
  if (!any) {
    core->tainted[in->out.reg] = false;
    return;
  }
  for (int a = 0; a < in->arg_count; a++) {
    const tes_operand_t* arg = &in->args[a];
    if (core->tainted[arg->reg] || in->opcode->spread == tes_spread_elementwise) continue;
    tes_numbers_fill(core->poison + arg->at, arg->count, 0);
  }
  in->opcode->spread(core, in);
  tes_poison_end(core, in);
}

TES_VECTORIZED static void keep_greater(tes_word_t* restrict to, const tes_word_t* from,
                                        int count) {
  for (int i = 0; i < count; i++) to[i].u = TES_MAX(to[i].u, from[i].u);
}

void tes_spread_elementwise(tes_core_t* core, const tes_instr_t* in) {
  tes_word_t* out = core->poison + in->out.at;
  const tes_operand_t* end = in->args + in->arg_count;
  bool is_first = true;
  for (const tes_operand_t* arg = in->args; arg < end; arg++) {
    is_first &= !core->tainted[arg->reg] || arg->at != in->out.at;  // the result may overwrite it
  }
  for (const tes_operand_t* arg = in->args; arg < end; arg++) {
    if (!core->tainted[arg->reg] || arg->at == in->out.at) continue;
    if (is_first) {
      memcpy(out, core->poison + arg->at, sizeof *out * (size_t)in->out.count);
    } else {
      keep_greater(out, core->poison + arg->at, in->out.count);
    }
    is_first = false;
  }
}

void tes_spread_everywhere(tes_core_t* core, const tes_instr_t* in) {
  uint32_t worst = 0;
  for (int a = 0; a < in->arg_count; a++) {
    uint32_t own = worst_of(core->poison + in->args[a].at, in->args[a].count);
    worst = TES_MAX(worst, own);
  }
  tes_numbers_fill(core->poison + in->out.at, in->out.count, worst);
}

void tes_spread_with_data(tes_core_t* core, const tes_instr_t* in) {
  for (int a = 0; a < in->arg_count; a++) {
    const tes_operand_t* arg = &in->args[a];
    if (arg->role == TES_ROLE_STEERS && (!arg->computed || core->tainted[arg->reg])) {
      tes_spread_everywhere(core, in);
      return;
    }
  }
  core->frame = core->poison;
  in->run(core, in);
  core->frame = core->values;
}
