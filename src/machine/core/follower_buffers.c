// The stamps in buffers. A buffer takes room for them only once a part of it is written, and gives
// that back when it is written as a whole or its scope ends.

#include "src/machine/core/following.h"
#include "src/machine/core/record.h"

// What a buffer's element may have in place of a stamp. No term starts this low.
enum { AS_AT_FIRST, UNWRITTEN };

// --- Buffers -------------------------------------------------------------------------------------

// The result is valid until the next call.
static tes_held_stamps_t* find_held(tes_follower_t* follower, tes_id_t id) {
  while (follower->buffers.count <= id) {
    const tes_trace_buffer_t* buffer =
        &follower->machine->trace->buffers.items[follower->buffers.count];
    tes_held_stamps_t held = {
        .first = buffer->starts_written ? tes_terms_fresh(&follower->terms) : UNWRITTEN,
        .count = tes_shape_elements(&buffer->shape),
        .maker = TES_MADE_BY_CALLER,
        .is_racy = tes_map_get(follower->contents->racy, buffer->name) != NULL};
    if (held.count >> TES_POSITION_BITS) {
      tes_following_refuse(follower, "a buffer has too many elements");
    }
    TES_PUSH(follower->machine->arena, &follower->buffers, held);
  }
  return &follower->buffers.items[id];
}

static void reset(tes_follower_t* follower, tes_held_stamps_t* held, tes_stamp_t first) {
  if (held->elements) follower->element_bytes -= held->count * (int64_t)sizeof(tes_stamp_t);
  tes_zeroed_destroy(held->elements);
  held->elements = NULL;
  held->first = first;
  held->maker = TES_MADE_BY_KERNEL;
}

// NULL after a refusal.
static tes_stamp_t* open_elements(tes_follower_t* follower, tes_id_t id) {
  tes_held_stamps_t* held = find_held(follower, id);
  if (held->elements) return held->elements;
  follower->element_bytes += held->count * (int64_t)sizeof(tes_stamp_t);
  if (!tes_following_spend(follower, 0)) return NULL;
  held->elements = tes_zeroed_create((size_t)held->count * sizeof(tes_stamp_t));
  if (!held->elements) {
    tes_following_refuse(follower, "this host has too little memory to follow them");
  }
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

static tes_stamp_t stamp_at(const tes_held_stamps_t* held, int64_t at) {
  if (held->elements && held->elements[at] != AS_AT_FIRST) return held->elements[at];
  return held->first == UNWRITTEN ? UNWRITTEN : held->first + (uint64_t)at;
}

// --- Reads ---------------------------------------------------------------------------------------

// The host's floats are rounded as on a CPU. A further core's memory may be a copy of such floats.
static bool has_given_values(const tes_follower_t* follower, const tes_held_stamps_t* held,
                             const tes_memory_t* memory) {
  if (!follower->contents->uses_inputs || held->maker == TES_MADE_BY_KERNEL) return false;
  bool may_be_from_host =
      held->maker == TES_MADE_BY_HOST || (memory->owner && memory->owner->index > 0);
  return memory->data && memory->bytes <= 4 &&
         !(may_be_from_host && tes_dtype_is_float(memory->shape.dtype));
}

static tes_stamp_t given_or(const tes_memory_t* memory, int64_t at, tes_stamp_t otherwise) {
  tes_word_t poison = {0};
  if (!tes_shadow_is_clean(&memory->shadow) && tes_shadow_merge(&memory->shadow, at, 1, &poison)) {
    return otherwise;
  }
  uint32_t raw = 0;
  memcpy(&raw, memory->data + at * memory->bytes, (size_t)memory->bytes);
  return tes_stamp_literal(raw & tes_low_bits(memory->bits));
}

// Where one part of a view's element lies in its memory; and for a split view, which piece it is.
static int64_t locate(const tes_view_t* view, int64_t at, int part, int* out_piece) {
  *out_piece = 0;
  if (view->split == 1) return at + part * view->pitch;
  int64_t row = at / view->pitch;
  *out_piece = (int)(row % view->split);
  return row / view->split * view->pitch + at % view->pitch;
}

bool tes_following_read(tes_follower_t* follower, const tes_core_t* core, const tes_view_t* view,
                        tes_stamps_t* out) {
  int64_t count = tes_view_elements(view) * view->parts;
  if (count == 0 || !tes_following_spend(follower, count)) return false;
  const tes_held_stamps_t* held =
      find_held(follower, tes_record_buffer(follower->machine, core, view->memory));
  bool is_given = has_given_values(follower, held, view->memory);
  tes_stamp_t anything = tes_terms_fresh(&follower->terms);
  out->stretches.count = 0;
  out->dtype = view->dtype;
  for (int part = 0; part < view->parts; part++) {
    for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
      if (!tes_following_spend(follower, 0)) return false;
      for (int64_t i = 0; i < r.length; i++) {
        int piece;
        int64_t at = locate(view, r.at + i * r.stride, part, &piece);
        tes_stamp_t stamp = stamp_at(held, at);
        if (held->is_racy || stamp == UNWRITTEN) {
          stamp = anything + (uint64_t)at;
        } else if (is_given && stamp == held->first + (uint64_t)at) {
          stamp = given_or(view->memory, at, stamp);
        }
        if (view->split > 1) {
          stamp = tes_terms_take_piece(&follower->terms, stamp, view->split, piece);
        }
        tes_stamps_append(&follower->terms, out, stamp, 1);
      }
    }
  }
  return true;
}

// --- Events --------------------------------------------------------------------------------------

// A split view's pieces come in their order, as its rows do.
static void finish_move(tes_follower_t* follower, const tes_move_t* move) {
  const tes_view_t* view = &move->target;
  tes_stamp_t* elements = open_elements(follower, move->buffer);
  if (!elements) return;
  const tes_stretch_t* stretch = move->stamps.stretches.items;
  int64_t done = 0;
  for (int part = 0; part < view->parts; part++) {
    for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r)) {
      for (int64_t i = 0; i < r.length; i++) {
        if (done == stretch->count) stretch++, done = 0;
        int piece;
        tes_stamp_t* element = &elements[locate(view, r.at + i * r.stride, part, &piece)];
        tes_stamp_t stamp = tes_stamp_after(stretch->stamp, done++);
        *element = view->split == 1
                       ? stamp
                       : tes_terms_put_piece(&follower->terms, *element, stamp, view->split, piece);
      }
    }
  }
}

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
  tes_stamp_t anything = tes_event_writes(event) ? tes_terms_fresh(&follower->terms) : UNWRITTEN;
  tes_held_stamps_t* held = find_held(follower, buffer);
  if (end - first == held->count) {
    reset(follower, held, anything);
    return;
  }
  tes_stamp_t* elements =
      tes_following_spend(follower, end - first) ? open_elements(follower, buffer) : NULL;
  for (int64_t at = first; elements && at < end; at++) {
    elements[at] = anything == UNWRITTEN ? anything : anything + (uint64_t)at;
  }
}

// The same for what a move is about to fill, which therefore needs no term of its own.
static void clear(tes_follower_t* follower, const tes_event_t* event, tes_id_t buffer,
                  int64_t first, int64_t end) {
  (void)event;
  tes_stamp_t* elements =
      tes_following_spend(follower, end - first) ? open_elements(follower, buffer) : NULL;
  for (int64_t at = first; elements && at < end; at++) elements[at] = UNWRITTEN;
}

static void tell(tes_follower_t* follower, const tes_event_t* event, tes_id_t buffer, int64_t first,
                 int64_t end) {
  (void)event;
  const tes_held_stamps_t* held = find_held(follower, buffer);
  tes_stamp_t anything = 0;
  for (int64_t at = first, next; at < end && tes_following_spend(follower, 0); at = next) {
    tes_stamp_t stamp = stamp_at(held, at);
    next = held->elements ? at + 1 : end;
    while (next < end && stamp_at(held, next) == tes_stamp_after(stamp, next - at)) next++;
    if (stamp == UNWRITTEN && !anything) anything = tes_terms_fresh(&follower->terms);
    if (stamp == UNWRITTEN) stamp = anything + (uint64_t)at;
    tes_contents_add(follower->machine->trace->arena, follower->contents,
                     (tes_piece_t){at, next - at, stamp});
  }
}

void tes_following_apply_events(tes_follower_t* follower, size_t end) {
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

void tes_follower_hold_store(tes_follower_t* follower, const tes_event_t* store) {
  visit_target(follower, store, forget);
}

void tes_follower_pass_held(tes_follower_t* follower) {
  tes_trace_t* trace = follower->machine->trace;
  size_t last = trace->events.count - 1;
  if (follower->next_event < last) tes_following_apply_events(follower, last);
  if (tes_event_writes(&trace->events.items[last])) {
    tes_contents_end_write(trace->arena, follower->contents);
  }
  follower->next_event = last + 1;
}

void tes_following_catch_up(tes_follower_t* follower) {
  const tes_trace_t* trace = follower->machine->trace;
  while (follower->next_event < trace->events.count) {
    const tes_event_t* event = &trace->events.items[follower->next_event];
    tes_following_apply_events(follower, follower->next_event + 1);
    if (tes_event_writes(event)) {
      find_held(follower, trace->regions.items[event->target].buffer)->maker = TES_MADE_BY_HOST;
    }
  }
}

void tes_follower_host_copy(tes_machine_t* machine, const tes_memory_t* target,
                            const tes_memory_t* source) {
  tes_follower_t* follower = machine->follower;
  if (!follower || !source->event_id.id || !target->event_id.id) return;
  tes_following_catch_up(follower);
  const tes_held_stamps_t* from = find_held(follower, source->event_id.id);
  tes_maker_t kind = from->elements || from->is_racy ? TES_MADE_BY_KERNEL : from->maker;
  find_held(follower, target->event_id.id)->maker = kind;
}
