// An instruction's reads are followed as it runs. Its writes are put off until it has recorded its
// events, which say what it may have changed.

#include "src/machine/core/follower.h"

#include "src/machine/core/record.h"
#include "src/machine/core/terms.h"

// What a buffer's element may have in place of a symbol. No term starts this low.
enum { AS_AT_FIRST, UNWRITTEN };

typedef enum { FROM_KERNEL, FROM_CALLER, FROM_HOST } source_t;

typedef struct {
  tes_symbol_t first;      // of what it held after it was last written as a whole; or UNWRITTEN
  tes_symbol_t* elements;  // NULL while all are AS_AT_FIRST
  int64_t count;
  source_t source;  // of what `first` stands for
  bool is_racy;
} held_t;

// Elements on their way into a buffer.
typedef struct {
  tes_view_t target;
  tes_id_t buffer;
  tes_symbols_t symbols;
} move_t;

struct tes_follower_t {
  tes_machine_t* machine;
  tes_contents_t* contents;
  tes_terms_t terms;
  TES_VEC(held_t) buffers;     // as in the trace
  TES_VEC(tes_id_t) in_scope;  // those of scopes that have `elements`
  tes_map_t registers;         // by core, an array of tes_symbols_t
  size_t next_event;
  int64_t followed;  // elements
  int64_t element_bytes;

  // Of the running instruction. The items past those in use keep their room for the next.
  TES_VEC(move_t) moves;
  size_t move_count;
  TES_VEC(tes_symbols_t) operands;
  bool has_loaded;
};

tes_follower_t* tes_follower_create(tes_machine_t* machine) {
  if (!tes_mode_follows_symbols(machine->options.mode)) return NULL;
  tes_follower_t* follower = TES_NEW(machine->arena, tes_follower_t);
  *follower =
      (tes_follower_t){machine, machine->options.contents, .terms = {.arena = machine->arena}};
  follower->contents->pieces.count = follower->contents->ends.count = 0;
  return follower;
}

void tes_follower_destroy(tes_follower_t* follower) {
  for (size_t i = 0; follower && i < follower->buffers.count; i++) {
    tes_zeroed_destroy(follower->buffers.items[i].elements);
  }
}

static void refuse(tes_follower_t* follower, const char* reason) {
  if (!follower->contents->refusal) follower->contents->refusal = reason;
  follower->machine->is_spent = true;
}

// Counts work that is about to be done, and tells whether the budgets allow it.
static bool spend(tes_follower_t* follower, int64_t elements) {
  const tes_contents_t* contents = follower->contents;
  int64_t bytes = follower->terms.bytes + follower->element_bytes +
                  (int64_t)(2 * contents->pieces.capacity * sizeof(tes_piece_t));
  follower->followed += elements;
  if (follower->followed > contents->max_elements || bytes > contents->max_bytes ||
      tes_terms_are_spent(&follower->terms)) {
    refuse(follower, "following them takes more than --max-steps or --max-memory allows");
  }
  return !contents->refusal;
}

// --- Buffers -------------------------------------------------------------------------------------

// The result is valid until the next call.
static held_t* find_held(tes_follower_t* follower, tes_id_t id) {
  while (follower->buffers.count <= id) {
    const tes_trace_buffer_t* buffer =
        &follower->machine->trace->buffers.items[follower->buffers.count];
    held_t held = {.first = buffer->starts_written ? tes_terms_fresh(&follower->terms) : UNWRITTEN,
                   .count = tes_shape_elements(&buffer->shape),
                   .source = FROM_CALLER,
                   .is_racy = tes_map_get(follower->contents->racy, buffer->name) != NULL};
    if (held.count >> TES_POSITION_BITS) refuse(follower, "a buffer has too many elements");
    TES_PUSH(follower->machine->arena, &follower->buffers, held);
  }
  return &follower->buffers.items[id];
}

static void reset(tes_follower_t* follower, held_t* held, tes_symbol_t first) {
  if (held->elements) follower->element_bytes -= held->count * (int64_t)sizeof(tes_symbol_t);
  tes_zeroed_destroy(held->elements);
  held->elements = NULL;
  held->first = first;
  held->source = FROM_KERNEL;
}

// NULL after a refusal.
static tes_symbol_t* open_elements(tes_follower_t* follower, tes_id_t id) {
  held_t* held = find_held(follower, id);
  if (held->elements) return held->elements;
  follower->element_bytes += held->count * (int64_t)sizeof(tes_symbol_t);
  if (!spend(follower, 0)) return NULL;
  held->elements = tes_zeroed_create((size_t)held->count * sizeof(tes_symbol_t));
  if (!held->elements) refuse(follower, "this host has too little memory to follow them");
  if (follower->machine->trace->buffers.items[id].scope) {
    TES_PUSH(follower->machine->arena, &follower->in_scope, id);
  }
  return held->elements;
}

static void end_scope(tes_follower_t* follower, tes_id_t scope) {
  const tes_trace_t* trace = follower->machine->trace;
  if (trace->scopes.items[scope].lane_count > 1) return;
  for (size_t i = follower->in_scope.count; i-- > 0;) {
    tes_id_t id = follower->in_scope.items[i];
    if (trace->buffers.items[id].scope != scope) continue;
    reset(follower, find_held(follower, id), UNWRITTEN);
    follower->in_scope.items[i] = follower->in_scope.items[--follower->in_scope.count];
  }
}

static tes_symbol_t symbol_at(const held_t* held, int64_t at) {
  if (held->elements && held->elements[at] != AS_AT_FIRST) return held->elements[at];
  return held->first == UNWRITTEN ? UNWRITTEN : held->first + (uint64_t)at;
}

// --- Reads ---------------------------------------------------------------------------------------

// The host's floats are rounded as on a CPU. A further core's memory may be a copy of such floats.
static bool has_given_values(const tes_follower_t* follower, const held_t* held,
                             const tes_memory_t* memory) {
  if (!follower->contents->uses_inputs || held->source == FROM_KERNEL) return false;
  bool may_be_from_host = held->source == FROM_HOST || (memory->owner && memory->owner->index > 0);
  return memory->data && memory->bytes <= 4 &&
         !(may_be_from_host && tes_dtype_is_float(memory->shape.dtype));
}

static tes_symbol_t given_or(const tes_memory_t* memory, int64_t at, tes_symbol_t otherwise) {
  tes_word_t poison = {0};
  if (!tes_shadow_is_clean(&memory->shadow) && tes_shadow_merge(&memory->shadow, at, 1, &poison)) {
    return otherwise;
  }
  uint32_t raw = 0;
  memcpy(&raw, memory->data + at * memory->bytes, (size_t)memory->bytes);
  return tes_symbol_literal(raw & tes_low_bits(memory->bits));
}

// Gives the symbols of the memory's own elements, part by part. Each read of what is unwritten, or
// raced on, finds something new. False if the view holds only parts of elements.
static bool read_view(tes_follower_t* follower, const tes_core_t* core, const tes_view_t* view,
                      tes_symbols_t* out) {
  int64_t count = tes_view_elements(view) * view->parts;
  if (view->split > 1 || count == 0 || !spend(follower, count)) return false;
  const held_t* held =
      find_held(follower, tes_record_buffer(follower->machine, core, view->memory));
  bool is_given = has_given_values(follower, held, view->memory);
  tes_symbol_t anything = tes_terms_fresh(&follower->terms);
  out->stretches.count = 0;
  out->dtype = view->dtype;
  for (int part = 0; part < view->parts; part++) {
    for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
      if (!spend(follower, 0)) return false;
      for (int64_t i = 0; i < r.length; i++) {
        int64_t at = r.at + i * r.stride + part * view->pitch;
        tes_symbol_t symbol = symbol_at(held, at);
        if (held->is_racy || symbol == UNWRITTEN) {
          symbol = anything + (uint64_t)at;
        } else if (is_given && symbol == held->first + (uint64_t)at) {
          symbol = given_or(view->memory, at, symbol);
        }
        tes_symbols_append(&follower->terms, out, symbol, 1);
      }
    }
  }
  return true;
}

// --- Registers -----------------------------------------------------------------------------------

// Only these controls leave the kernel's values and addresses as they ship.
static void check_controls(tes_follower_t* follower, const tes_code_t* code) {
  for (size_t i = 0; i < code->controls.count; i++) {
    const char* name = code->controls.items[i].name;
    if (tes_streq(name, "pretend") || tes_streq(name, "no_hazard_no_deps")) continue;
    refuse(follower, tes_format(follower->machine->trace->arena,
                                "under %s, the verifier does not see those that ship", name));
  }
}

static tes_symbols_t* find_registers(tes_follower_t* follower, const tes_core_t* core) {
  tes_arena_t* arena = follower->machine->arena;
  tes_symbols_t* registers = tes_map_get_by_address(&follower->registers, core);
  if (registers) return registers;
  size_t count = core->team->code->registers.count + 1;
  registers = TES_NEW_ARRAY(arena, tes_symbols_t, count);
  follower->terms.bytes += (int64_t)(count * sizeof *registers);
  tes_map_put_by_address(arena, &follower->registers, core, registers);
  check_controls(follower, core->team->code);
  return registers;
}

static void read_operand(tes_follower_t* follower, const tes_core_t* core,
                         const tes_operand_t* operand, tes_symbols_t* out) {
  tes_terms_t* terms = &follower->terms;
  const tes_register_t* info = &core->team->code->registers.items[operand->reg];
  const tes_symbols_t* symbols = &find_registers(follower, core)[operand->reg];
  tes_dtype_t dtype = tes_operand_dtype(operand);
  if (info->is_constant) {
    tes_symbols_set(terms, out, tes_terms_constant(terms, info->constant, dtype), 1, dtype);
  } else if (symbols->stretches.count) {
    tes_terms_convert(terms, symbols, dtype, out);
  } else {
    tes_symbols_set(terms, out, tes_terms_fresh(terms), operand->count, dtype);
  }
  follower->followed += (int64_t)out->stretches.count;
}

static tes_symbols_t* room_for_operands(tes_follower_t* follower, int count) {
  while (follower->operands.count <= (size_t)count) {
    TES_PUSH(follower->machine->arena, &follower->operands, (tes_symbols_t){0});
  }
  return follower->operands.items;
}

static void follow_result(tes_follower_t* follower, const tes_core_t* core, const tes_instr_t* in) {
  tes_terms_t* terms = &follower->terms;
  tes_symbols_t* result = &find_registers(follower, core)[in->out.reg];
  if (!tes_terms_understand(in)) {
    tes_symbols_set(terms, result, tes_terms_fresh(terms), in->out.count,
                    tes_operand_dtype(&in->out));
    return;
  }
  tes_symbols_t* operands = room_for_operands(follower, in->arg_count);
  for (int a = 0; a < in->arg_count; a++) read_operand(follower, core, &in->args[a], &operands[a]);
  tes_terms_apply(terms, core, in, operands, result);
  follower->followed += in->out.computed ? in->out.count : 1;
}

void tes_follower_load(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_follower_t* follower = core->machine->follower;
  if (!follower || tes_view_elements(view) != in->out.count) return;
  tes_symbols_t* result = &find_registers(follower, core)[in->out.reg];
  follower->has_loaded = read_view(follower, core, view, result);
  if (!follower->has_loaded || view->parts == 1) return;
  tes_symbol_t joined = tes_terms_repack(&follower->terms, result, view->parts, true);
  tes_symbols_set(&follower->terms, result, joined, in->out.count, view->dtype);
}

// --- Writes --------------------------------------------------------------------------------------

// The move counts only once `move_count` is raised. NULL if the view is not of whole elements, each
// of which it has once.
static move_t* prepare_move(tes_follower_t* follower, const tes_core_t* core,
                            const tes_view_t* target) {
  if (target->split > 1 || tes_view_elements(target) == 0) return NULL;
  for (int d = 0; d < target->rank; d++) {
    if (target->dims[d].stride == 0 && target->dims[d].size > 1) return NULL;
  }
  if (follower->moves.count == follower->move_count) {
    TES_PUSH(follower->machine->arena, &follower->moves, (move_t){0});
  }
  move_t* move = &follower->moves.items[follower->move_count];
  tes_view_assign(&move->target, target);
  move->buffer = tes_record_buffer(follower->machine, core, target->memory);
  return move;
}

void tes_follower_copy(tes_core_t* core, const tes_view_t* source, const tes_view_t* target) {
  tes_follower_t* follower = core->machine->follower;
  if (!follower || source->parts != target->parts || source->split != target->split) return;
  tes_view_t from = *source;
  tes_view_t to = *target;
  if (from.split > 1 && !(tes_view_join(&from) && tes_view_join(&to))) return;
  if (tes_view_elements(&from) != tes_view_elements(&to)) return;
  move_t* move = prepare_move(follower, core, &to);
  if (move && read_view(follower, core, &from, &move->symbols)) follower->move_count++;
}

static void take_part(tes_terms_t* terms, const tes_symbols_t* whole, int64_t first, int64_t count,
                      tes_symbols_t* out) {
  out->stretches.count = 0;
  out->dtype = whole->dtype;
  for (const tes_stretch_t* stretch = whole->stretches.items; count > 0; stretch++) {
    int64_t length = TES_MIN(stretch->count - first, count);
    if (length > 0) {
      tes_symbols_append(terms, out, tes_symbol_after(stretch->symbol, first), length);
      count -= length;
    }
    first = TES_MAX(first - stretch->count, 0);
  }
}

void tes_follower_store(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                        const tes_word_t* values) {
  tes_follower_t* follower = core->machine->follower;
  if (!follower || !spend(follower, 0)) return;
  const tes_operand_t* value = in->args;
  while (value < in->args + in->arg_count && value->role != TES_ROLE_DATA) value++;
  if (value == in->args + in->arg_count || value->reg == TES_NONE) return;
  int64_t count = tes_view_elements(view);
  uintptr_t first = ((uintptr_t)values - (uintptr_t)tes_words(core, value)) / sizeof *values;
  bool is_of_operand = count <= value->count && first <= (uintptr_t)(value->count - count) &&
                       tes_operand_dtype(value) == view->dtype;
  move_t* move = is_of_operand ? prepare_move(follower, core, view) : NULL;
  if (!move) return;
  tes_symbols_t* whole = room_for_operands(follower, 1);
  if (follower->move_count == 0) read_operand(follower, core, value, whole);
  take_part(&follower->terms, whole, (int64_t)first, count, &move->symbols);
  if (view->parts > 1) {
    tes_symbol_t cut = tes_terms_repack(&follower->terms, &move->symbols, view->parts, false);
    tes_symbols_set(&follower->terms, &move->symbols, cut, count * view->parts, view->dtype);
  }
  follower->move_count++;
}

static void finish_move(tes_follower_t* follower, const move_t* move) {
  const tes_view_t* view = &move->target;
  tes_symbol_t* elements = open_elements(follower, move->buffer);
  if (!elements) return;
  const tes_stretch_t* stretch = move->symbols.stretches.items;
  int64_t done = 0;
  for (int part = 0; part < view->parts; part++) {
    for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
      for (int64_t i = 0; i < r.length; i++) {
        if (done == stretch->count) stretch++, done = 0;
        elements[r.at + i * r.stride + part * view->pitch] =
            tes_symbol_after(stretch->symbol, done++);
      }
    }
  }
}

// --- Events --------------------------------------------------------------------------------------

typedef void (*visit_t)(tes_follower_t* follower, const tes_event_t* event, tes_id_t buffer,
                        int64_t first, int64_t end);

// Visits each run of elements of which the event's target has any bit.
static void visit_target(tes_follower_t* follower, const tes_event_t* event, visit_t visit) {
  const tes_trace_t* trace = follower->machine->trace;
  tes_region_t region = tes_trace_get_region(trace, event->target);
  int bits = tes_dtype_bits(trace->buffers.items[region.buffer].shape.dtype);
  int64_t indices[TES_REGION_MAX_RANK] = {0};
  for (int d = 0; d >= 0 && !follower->contents->refusal;) {
    int64_t offset = region.offset;
    for (d = 0; d < region.rank; d++) offset += indices[d] * region.strides[d];
    visit(follower, event, region.buffer, offset / bits, (offset + region.run + bits - 1) / bits);
    for (d = region.rank - 1; d >= 0 && ++indices[d] == region.counts[d]; d--) indices[d] = 0;
  }
}

static void forget(tes_follower_t* follower, const tes_event_t* event, tes_id_t buffer,
                   int64_t first, int64_t end) {
  tes_symbol_t anything = tes_event_writes(event) ? tes_terms_fresh(&follower->terms) : UNWRITTEN;
  held_t* held = find_held(follower, buffer);
  if (end - first == held->count) {
    reset(follower, held, anything);
    return;
  }
  tes_symbol_t* elements = spend(follower, end - first) ? open_elements(follower, buffer) : NULL;
  for (int64_t at = first; elements && at < end; at++) {
    elements[at] = anything == UNWRITTEN ? anything : anything + (uint64_t)at;
  }
}

// The same for what a move is about to fill, which therefore needs no term of its own.
static void clear(tes_follower_t* follower, const tes_event_t* event, tes_id_t buffer,
                  int64_t first, int64_t end) {
  (void)event;
  tes_symbol_t* elements = spend(follower, end - first) ? open_elements(follower, buffer) : NULL;
  for (int64_t at = first; elements && at < end; at++) elements[at] = UNWRITTEN;
}

static void tell(tes_follower_t* follower, const tes_event_t* event, tes_id_t buffer, int64_t first,
                 int64_t end) {
  (void)event;
  const held_t* held = find_held(follower, buffer);
  tes_symbol_t anything = 0;
  for (int64_t at = first, next; at < end && spend(follower, 0); at = next) {
    tes_symbol_t symbol = symbol_at(held, at);
    next = held->elements ? at + 1 : end;
    while (next < end && symbol_at(held, next) == tes_symbol_after(symbol, next - at)) next++;
    if (symbol == UNWRITTEN && !anything) anything = tes_terms_fresh(&follower->terms);
    if (symbol == UNWRITTEN) symbol = anything + (uint64_t)at;
    tes_contents_add(follower->machine->trace->arena, follower->contents,
                     (tes_piece_t){at, next - at, symbol});
  }
}

// Follows the events up to `end`, which the moves belong to if there are any.
static void follow_events(tes_follower_t* follower, size_t end) {
  tes_trace_t* trace = follower->machine->trace;
  const tes_event_t* events = trace->events.items;
  for (size_t i = follower->next_event; i < end; i++) {
    if (events[i].target) visit_target(follower, &events[i], follower->move_count ? clear : forget);
    if (events[i].kind == TES_EVENT_SCOPE_END || events[i].kind == TES_EVENT_EXIT) {
      end_scope(follower, events[i].scope);
    }
  }
  for (size_t i = 0; i < follower->move_count && !follower->contents->refusal; i++) {
    finish_move(follower, &follower->moves.items[i]);
  }
  for (size_t i = follower->next_event; i < end; i++) {
    if (!tes_event_writes(&events[i])) continue;
    visit_target(follower, &events[i], tell);
    tes_contents_end_write(trace->arena, follower->contents);
  }
  follower->next_event = end;
  follower->move_count = 0;
}

// What has happened since the last instruction is the host's doing.
static void follow_host(tes_follower_t* follower) {
  const tes_trace_t* trace = follower->machine->trace;
  while (follower->next_event < trace->events.count) {
    const tes_event_t* event = &trace->events.items[follower->next_event];
    follow_events(follower, follower->next_event + 1);
    if (tes_event_writes(event)) {
      find_held(follower, trace->regions.items[event->target].buffer)->source = FROM_HOST;
    }
  }
}

void tes_follower_host_copy(tes_machine_t* machine, const tes_memory_t* target,
                            const tes_memory_t* source) {
  tes_follower_t* follower = machine->follower;
  if (!follower || !source->event_id.id || !target->event_id.id) return;
  follow_host(follower);
  const held_t* from = find_held(follower, source->event_id.id);
  source_t kind = from->elements || from->is_racy ? FROM_KERNEL : from->source;
  find_held(follower, target->event_id.id)->source = kind;
}

tes_progress_t tes_follower_run(tes_core_t* core, const tes_instr_t* in) {
  tes_run_t run = core->team->code->instrs.items[in->index].run;
  if (core->frame != core->values) return run(core, in);  // it is only moving poison
  tes_follower_t* follower = core->machine->follower;
  follow_host(follower);
  find_registers(follower, core);
  follower->has_loaded = false;
  tes_progress_t progress = tes_plan_executes(in) ? run(core, in) : TES_PROGRESS_GO;
  if (progress == TES_PROGRESS_GO && in->out.count > 0 && !follower->has_loaded) {
    follow_result(follower, core, in);
  }
  follow_events(follower, core->machine->trace->events.count);
  return spend(follower, 0) ? progress : TES_PROGRESS_STOP;
}
