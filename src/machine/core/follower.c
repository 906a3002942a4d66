// An instruction's reads are followed as it runs. Its writes are put off until it has recorded its
// events, which say what it may have changed.

#include "src/machine/core/following.h"
#include "src/machine/core/record.h"

tes_follower_t* tes_follower_create(tes_machine_t* machine) {
  if (!tes_mode_follows_stamps(machine->options.mode)) return NULL;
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

void tes_following_refuse(tes_follower_t* follower, const char* reason) {
  if (!follower->contents->refusal) follower->contents->refusal = reason;
  follower->machine->is_spent = true;
}

bool tes_following_spend(tes_follower_t* follower, int64_t elements) {
  const tes_contents_t* contents = follower->contents;
  int64_t bytes = follower->terms.bytes + follower->element_bytes +
                  (int64_t)(2 * contents->pieces.capacity * sizeof(tes_piece_t));
  follower->followed += elements;
  if (follower->followed > contents->max_elements || bytes > contents->max_bytes ||
      tes_terms_are_spent(&follower->terms)) {
    tes_following_refuse(follower,
                         "following them takes more than --max-steps or --max-memory allows");
  }
  return !contents->refusal;
}

// --- Registers -----------------------------------------------------------------------------------

// Only these controls leave the kernel's values and addresses as they ship.
static void check_controls(tes_follower_t* follower, const tes_code_t* code) {
  for (size_t i = 0; i < code->controls.count; i++) {
    const char* name = code->controls.items[i].name;
    if (tes_streq(name, "pretend") || tes_streq(name, "no_hazard_no_deps")) continue;
    tes_following_refuse(follower,
                         tes_format(follower->machine->trace->arena,
                                    "under %s, the verifier does not see those that ship", name));
  }
}

static tes_stamps_t* find_registers(tes_follower_t* follower, const tes_core_t* core) {
  tes_arena_t* arena = follower->machine->arena;
  tes_stamps_t* registers = tes_map_get_by_address(&follower->registers, core);
  if (registers) return registers;
  size_t count = core->team->code->registers.count + 1;
  registers = TES_NEW_ARRAY(arena, tes_stamps_t, count);
  follower->terms.bytes += (int64_t)(count * sizeof *registers);
  tes_map_put_by_address(arena, &follower->registers, core, registers);
  check_controls(follower, core->team->code);
  return registers;
}

static void read_operand(tes_follower_t* follower, const tes_core_t* core,
                         const tes_operand_t* operand, tes_stamps_t* out) {
  tes_terms_t* terms = &follower->terms;
  const tes_register_t* info = &core->team->code->registers.items[operand->reg];
  const tes_stamps_t* stamps = &find_registers(follower, core)[operand->reg];
  tes_dtype_t dtype = tes_operand_dtype(operand);
  if (info->is_constant) {
    tes_stamps_set(terms, out, tes_terms_constant(terms, info->constant, dtype), 1, dtype);
  } else if (stamps->stretches.count) {
    tes_terms_convert(terms, stamps, dtype, out);
  } else {
    tes_stamps_set(terms, out, tes_terms_fresh(terms), operand->count, dtype);
  }
  follower->followed += (int64_t)out->stretches.count;
}

static tes_stamps_t* room_for_operands(tes_follower_t* follower, int count) {
  while (follower->operands.count <= (size_t)count) {
    TES_PUSH(follower->machine->arena, &follower->operands, (tes_stamps_t){0});
  }
  return follower->operands.items;
}

static void follow_result(tes_follower_t* follower, const tes_core_t* core, const tes_instr_t* in) {
  tes_terms_t* terms = &follower->terms;
  tes_stamps_t* result = &find_registers(follower, core)[in->out.reg];
  if (!tes_terms_understand(in)) {
    tes_stamps_set(terms, result, tes_terms_fresh(terms), in->out.count,
                   tes_operand_dtype(&in->out));
    return;
  }
  tes_stamps_t* operands = room_for_operands(follower, in->arg_count);
  for (int a = 0; a < in->arg_count; a++) read_operand(follower, core, &in->args[a], &operands[a]);
  tes_terms_apply(terms, core, in, operands, result);
  follower->followed += in->out.computed ? in->out.count : 1;
}

// Between the stamps of a view's parts, and those of the elements that they make.
static void repack(tes_follower_t* follower, const tes_view_t* view, bool joins,
                   tes_stamps_t* stamps) {
  if (view->parts == 1) return;
  tes_stamp_t term = tes_terms_repack(&follower->terms, stamps, view->parts, joins);
  int64_t count = tes_view_elements(view) * (joins ? 1 : view->parts);
  tes_stamps_set(&follower->terms, stamps, term, count, view->dtype);
}

void tes_follower_load(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_follower_t* follower = core->machine->follower;
  if (!follower || tes_view_elements(view) != in->out.count) return;
  tes_stamps_t* result = &find_registers(follower, core)[in->out.reg];
  follower->has_loaded = tes_following_read(follower, core, view, result);
  if (follower->has_loaded) repack(follower, view, true, result);
}

// --- Writes --------------------------------------------------------------------------------------

// The move counts only once `move_count` is raised. NULL if the view is not of whole elements, each
// of which it has once.
static tes_move_t* prepare_move(tes_follower_t* follower, const tes_core_t* core,
                                const tes_view_t* target) {
  tes_view_t joined;
  tes_view_assign(&joined, target);
  if (tes_view_elements(target) == 0 || !tes_view_join(&joined)) return NULL;
  for (int d = 0; d < target->rank; d++) {
    if (target->dims[d].stride == 0 && target->dims[d].size > 1) return NULL;
  }
  if (follower->moves.count == follower->move_count) {
    TES_PUSH(follower->machine->arena, &follower->moves, (tes_move_t){0});
  }
  tes_move_t* move = &follower->moves.items[follower->move_count];
  tes_view_assign(&move->target, target);
  move->buffer = tes_record_buffer(follower->machine, core, target->memory);
  return move;
}

void tes_follower_copy(tes_core_t* core, const tes_view_t* source, const tes_view_t* target) {
  tes_follower_t* follower = core->machine->follower;
  if (!follower || tes_view_elements(source) != tes_view_elements(target)) return;
  tes_move_t* move = prepare_move(follower, core, target);
  if (!move || !tes_following_read(follower, core, source, &move->stamps)) return;
  if (source->parts != target->parts) {
    repack(follower, source, true, &move->stamps);
    repack(follower, target, false, &move->stamps);
  }
  follower->move_count++;
}

static void append_part(tes_terms_t* terms, const tes_stamps_t* whole, int64_t first, int64_t count,
                        tes_stamps_t* out) {
  out->dtype = whole->dtype;
  for (const tes_stretch_t* stretch = whole->stretches.items; count > 0; stretch++) {
    int64_t length = TES_MIN(stretch->count - first, count);
    if (length > 0) {
      tes_stamps_append(terms, out, tes_stamp_after(stretch->stamp, first), length);
      count -= length;
    }
    first = TES_MAX(first - stretch->count, 0);
  }
}

void tes_follower_store(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                        const tes_word_t* values) {
  tes_follower_t* follower = core->machine->follower;
  if (!follower || !tes_following_spend(follower, 0)) return;
  const tes_operand_t* value = in->args;
  while (value < in->args + in->arg_count && value->role != TES_ROLE_DATA) value++;
  if (value == in->args + in->arg_count || value->reg == TES_NONE) return;
  int64_t count = tes_view_elements(view);
  uintptr_t first = ((uintptr_t)values - (uintptr_t)tes_words(core, value)) / sizeof *values;
  bool is_of_operand = count <= value->count && first <= (uintptr_t)(value->count - count) &&
                       tes_operand_dtype(value) == view->dtype;
  tes_move_t* move = is_of_operand ? prepare_move(follower, core, view) : NULL;
  if (!move) return;
  tes_stamps_t* whole = room_for_operands(follower, 1);
  if (follower->move_count == 0) read_operand(follower, core, value, whole);
  move->stamps.stretches.count = 0;
  append_part(&follower->terms, whole, (int64_t)first, count, &move->stamps);
  repack(follower, view, false, &move->stamps);
  follower->move_count++;
}

// --- Lane by lane --------------------------------------------------------------------------------

static void take_element(const tes_lane_elements_t* elements, int i, tes_view_t* out) {
  tes_view_assign(out, elements->view);
  out->offset = elements->places[i];
  out->rank = 0;
}

static bool append_element(tes_follower_t* follower, const tes_core_t* core,
                           const tes_lane_elements_t* elements, int i, tes_stamps_t* out) {
  tes_view_t element;
  take_element(elements, i, &element);
  tes_stamps_t* read = room_for_operands(follower, 0);
  if (!tes_following_read(follower, core, &element, read)) return false;
  repack(follower, &element, true, read);
  append_part(&follower->terms, read, 0, 1, out);
  return true;
}

static void skip_lanes(tes_follower_t* follower, tes_stamps_t* result, int end) {
  if (end == follower->loaded_lanes) return;
  tes_stamps_append(&follower->terms, result, tes_terms_fresh(&follower->terms),
                    end - follower->loaded_lanes);
  follower->loaded_lanes = end;
}

void tes_follower_load_lanes(tes_core_t* core, const tes_instr_t* in,
                             tes_lane_elements_t elements) {
  tes_follower_t* follower = core->machine->follower;
  if (!follower) return;
  tes_stamps_t* result = &find_registers(follower, core)[in->out.reg];
  for (int i = 0; i < elements.count; i++) {
    if (follower->loaded_lanes == 0) result->stretches.count = 0;
    skip_lanes(follower, result, elements.lanes[i]);
    if (!append_element(follower, core, &elements, i, result)) return;
    follower->loaded_lanes++;
  }
}

void tes_follower_add_lanes(tes_core_t* core, const tes_operand_t* tile,
                            tes_lane_elements_t elements) {
  enum { SCRATCH, TILE, BEFORE, ADDENDS };
  tes_follower_t* follower = core->machine->follower;
  if (!follower || tes_view_is_packed(elements.view) || elements.count == 0) return;
  tes_stamps_t* room = room_for_operands(follower, ADDENDS);
  read_operand(follower, core, tile, &room[TILE]);
  room[BEFORE].stretches.count = room[ADDENDS].stretches.count = 0;
  for (int i = 0; i < elements.count; i++) {
    if (!append_element(follower, core, &elements, i, &room[BEFORE])) return;
    append_part(&follower->terms, &room[TILE], elements.lanes[i], 1, &room[ADDENDS]);
  }
  tes_stamp_t sums = tes_terms_accumulate(&follower->terms, &room[BEFORE], &room[ADDENDS],
                                          elements.places, elements.count);
  for (int i = 0; i < elements.count; i++) {
    tes_view_t element;
    take_element(&elements, i, &element);
    tes_move_t* move = prepare_move(follower, core, &element);
    tes_stamps_set(&follower->terms, &move->stamps, tes_stamp_after(sums, i), 1, element.dtype);
    follower->move_count++;
  }
}

// --- Instructions --------------------------------------------------------------------------------

void tes_follower_end_write(tes_core_t* core) {
  tes_machine_t* machine = core->machine;
  if (machine->follower) {
    tes_following_apply_events(machine->follower, machine->trace->events.count);
  }
}

tes_progress_t tes_follower_run(tes_core_t* core, const tes_instr_t* in) {
  tes_run_t run = core->team->code->instrs.items[in->index].run;
  if (core->frame != core->values) return run(core, in);  // it is only moving poison
  tes_follower_t* follower = core->machine->follower;
  tes_following_catch_up(follower);
  find_registers(follower, core);
  follower->has_loaded = false;
  follower->loaded_lanes = 0;
  tes_progress_t progress = tes_plan_executes(in) ? run(core, in) : TES_PROGRESS_GO;
  if (follower->loaded_lanes > 0) {
    skip_lanes(follower, &find_registers(follower, core)[in->out.reg], in->out.count);
  } else if (progress == TES_PROGRESS_GO && in->out.count > 0 && !follower->has_loaded) {
    follow_result(follower, core, in);
  }
  tes_following_apply_events(follower, core->machine->trace->events.count);
  return tes_following_spend(follower, 0) ? progress : TES_PROGRESS_STOP;
}
