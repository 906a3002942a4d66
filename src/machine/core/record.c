// Ids and events. Whatever goes into the trace is allocated in the trace's arena.

#include "src/machine/core/record.h"

#include "src/machine/core/join.h"
#include "src/machine/core/parallel.h"

enum { EVENTS_PER_CHECK = 64 };  // of the budget of memory

const char* tes_record_core_name(const tes_machine_t* machine, int device, int index) {
  tes_arena_t* arena = tes_record_arena(machine);
  if (machine->options.chip->cores == 1 && index == 0) {
    return tes_format(arena, "device %d", device);
  }
  return tes_format(arena, "core %d of device %d", index, device);
}

tes_id_t tes_record_lane(tes_machine_t* machine, int device, int64_t group, int index,
                         const char* name) {
  int64_t key[] = {device, group, index};
  tes_map_value_t* id = tes_map_insert(machine->arena, &machine->lanes, key, sizeof key);
  if (!id->integer) id->integer = 1 + tes_trace_lane(machine->trace, name, device);
  return (tes_id_t)id->integer - 1;
}

tes_id_t tes_record_site(tes_machine_t* machine, const tes_loc_t* loc) {
  tes_map_value_t* id = tes_map_insert(machine->arena, &machine->sites, (void*)&loc, sizeof loc);
  if (!id->integer) id->integer = tes_trace_site(machine->trace, *loc);
  return (tes_id_t)id->integer;
}

tes_id_t tes_record_step(tes_core_t* core, int loop) {
  if (loop == TES_NONE) return 0;
  tes_iteration_t* iteration = &core->iterations[loop];
  if (!iteration->step) {
    const tes_loop_t* info = &core->team->code->loops.items[loop];
    tes_loop_step_t step = {.index = iteration->index,
                            .variable = info->name,
                            .value = iteration->index,
                            .outer = tes_record_step(core, info->outer)};
    iteration->step = tes_trace_step_with_variable(core->machine->trace, step);
  }
  return iteration->step;
}

tes_id_t tes_record_scope(const tes_core_t* core, const tes_core_t* owner, int scope) {
  if (scope < TES_SCOPE_KERNEL) return 0;
  tes_machine_t* machine = core->machine;
  tes_executions_t* executions = &owner->leader->executions[scope];
  size_t wanted = (size_t)core->executions[scope].current;
  while (executions->ids.count <= wanted) {
    tes_scope_t next = {.lane = owner->leader->lane,
                        .lane_count = owner->team->lanes_per_scope,
                        .follows = executions->last};
    executions->last = tes_trace_scope(machine->trace, next);
    TES_PUSH(machine->arena, &executions->ids, executions->last);
  }
  return executions->ids.items[wanted];
}

static tes_id_t record_scope_of(const tes_core_t* core, const tes_memory_t* memory) {
  if (memory->scope > TES_SCOPE_KERNEL && memory->owner != core) {
    memory->owner->executions[memory->scope].visited_spaces |= 1U << memory->space;
  }
  return tes_record_scope(core, memory->owner, memory->scope);
}

// The last scope that `core` ended before it began `scope`, among those that could have had the
// same addresses where other cores use `scope`. None if that is `scope` itself.
static tes_id_t find_overlaid_scope(const tes_core_t* core, int scope) {
  const tes_code_t* code = core->team->code;
  const tes_executions_t* executions = core->executions;
  if (!executions[scope].visited_spaces) return 0;
  int latest = scope;
  for (int other = TES_SCOPE_KERNEL + 1; other < (int)code->scopes.count; other++) {
    bool is_nested = TES_MAX(scope, other) <= code->scopes.items[TES_MIN(scope, other)].last_inner;
    bool shares_space = code->scopes.items[other].spaces & executions[scope].visited_spaces;
    if (!is_nested && shares_space && executions[other].ended_at > executions[latest].ended_at) {
      latest = other;
    }
  }
  return latest == scope ? 0 : executions[latest].ids.items[executions[latest].current - 1];
}

void tes_record_scope_end(tes_core_t* core, const tes_instr_t* in, int scope) {
  tes_trace_t* trace = core->machine->trace;
  tes_id_t id = tes_record_scope(core, core, scope);
  trace->scopes.items[id].overlays = find_overlaid_scope(core, scope);
  tes_record_event(core, in, (tes_event_t){.kind = TES_EVENT_SCOPE_END, .scope = id});
  core->executions[scope].ended_at = trace->events.count;
}

void tes_record_unopened_scopes(const tes_team_t* team) {
  for (const tes_core_t* core = team->cores; core < team->cores + team->core_count; core++) {
    if (core->state != TES_PROGRESS_END) continue;
    for (int scope = TES_SCOPE_KERNEL + 1; scope < (int)team->code->scopes.count; scope++) {
      const tes_executions_t* executions = &core->executions[scope];
      for (size_t i = (size_t)executions->current; i < executions->ids.count; i++) {
        core->machine->trace->scopes.items[executions->ids.items[i]].overlays =
            find_overlaid_scope(core, scope);
      }
    }
  }
}

// Where the id of `thing` in one of its lives, such as an execution of its scope, is kept. A
// launch's scope never comes back, so then `fresh` will do.
static tes_map_value_t* find_id(tes_machine_t* machine, const tes_memory_t* memory,
                                const void* thing, tes_id_t life, tes_map_value_t* fresh) {
  if (memory->scope == TES_SCOPE_KERNEL && life) return fresh;
  uintptr_t key[] = {(uintptr_t)thing, life};
  return tes_map_insert(machine->arena, &machine->event_ids, key, sizeof key);
}

tes_id_t tes_record_buffer(tes_machine_t* machine, const tes_core_t* core, tes_memory_t* memory) {
  tes_id_t scope = core ? record_scope_of(core, memory) : 0;
  if (memory->event_id.id && memory->event_id.scope == scope) return memory->event_id.id;
  tes_map_value_t* id = find_id(machine, memory, memory, scope, &(tes_map_value_t){0});
  if (!id->integer) {
    const char* owner = !memory->owner
                            ? tes_format(machine->trace->arena, "device %d", memory->device)
                        : memory->scope == TES_SCOPE_LAUNCH ? memory->owner->group_name
                                                            : memory->owner->home_name;
    tes_space_t space = memory->space == TES_SPACE_ANY ? TES_SPACE_HBM : memory->space;
    tes_trace_buffer_t buffer = {
        .name = memory->name,
        .space = tes_space_name(space),
        .owner = owner,
        .shape = memory->shape,
        .scope = scope,
        .starts_written = memory->starts_written,
        .ends_with_launch = memory->scope == TES_SCOPE_LAUNCH,
        .sums_may_shift = memory->data && tes_dtype_is_float(memory->shape.dtype)};
    id->integer = tes_trace_buffer(machine->trace, buffer);
  }
  memory->event_id = (tes_scoped_id_t){scope, (tes_id_t)id->integer};
  return memory->event_id.id;
}

static tes_semaphore_kind_t semaphore_kind(const tes_view_t* view) {
  if (view->memory->scope == TES_SCOPE_BARRIER) return TES_SEMAPHORE_BARRIER;
  if (view->dtype == TES_BARRIER) return TES_SEMAPHORE_MBARRIER;
  return view->dtype == TES_DMA_SEMAPHORE ? TES_SEMAPHORE_DMA : TES_SEMAPHORE_REGULAR;
}

// To the verifier a semaphore is a new one in each of its lives: each execution of its scope or,
// for a program's own, each run. The last id is kept beside the count, since it is nearly always
// the next too.
tes_id_t tes_record_semaphore(const tes_core_t* core, const tes_view_t* view) {
  tes_machine_t* machine = core->machine;
  const tes_memory_t* memory = view->memory;
  tes_semaphore_state_t* counter = &memory->counters[view->offset];
  tes_id_t scope = record_scope_of(core, memory);
  tes_id_t life = scope ? scope : memory->first_launch;
  if (counter->event_id.id && counter->event_id.scope == life) return counter->event_id.id;
  tes_map_value_t* id = find_id(machine, memory, counter, life, &(tes_map_value_t){0});
  if (!id->integer) {
    tes_id_t before = counter->event_id.id;
    tes_semaphore_t semaphore = {
        .name = before ? machine->trace->semaphores.items[before].name
                       : tes_memory_element_name(machine->trace->arena, memory, view->offset),
        .kind = semaphore_kind(view),
        .lane = memory->owner->lane,
        .scope = scope,
        .first_launch = memory->first_launch,
        .arrivals = view->dtype == TES_BARRIER ? memory->arrivals : 0};
    id->integer = tes_trace_semaphore(machine->trace, semaphore);
  }
  counter->event_id = (tes_scoped_id_t){life, (tes_id_t)id->integer};
  return counter->event_id.id;
}

static void add_dimension(tes_region_t* region, int64_t count, int64_t stride) {
  if (count == 1 || stride == 0) return;
  if (stride == region->run) {
    region->run *= count;
  } else {
    region->counts[region->rank] = count;
    region->strides[region->rank++] = stride;
  }
}

// For a view that has elements. False if it holds parts of them.
static bool find_region(tes_machine_t* machine, const tes_core_t* core, const tes_view_t* view,
                        tes_region_t* out_region) {
  if (view->split > 1) {
    tes_view_t joined = *view;
    return tes_view_join(&joined) && find_region(machine, core, &joined, out_region);
  }
  int bits = view->memory->bits;
  tes_region_t region = {.buffer = tes_record_buffer(machine, core, view->memory),
                         .offset = view->offset * bits,
                         .run = bits};
  // Adds of different types do not commute either.
  if (view->memory->data && view->dtype != view->memory->shape.dtype) {
    machine->trace->buffers.items[region.buffer].sums_may_shift = true;
  }
  for (int d = view->rank - 1; d >= 0; d--) {
    add_dimension(&region, view->dims[d].size, view->dims[d].stride * bits);
  }
  add_dimension(&region, view->parts, view->pitch * bits);
  *out_region = region;
  return true;
}

bool tes_record_region(tes_machine_t* machine, const tes_core_t* core, const tes_view_t* view,
                       tes_id_t* out_region) {
  *out_region = 0;
  if (tes_view_elements(view) == 0) return true;
  tes_region_t region;
  if (!find_region(machine, core, view, &region)) return false;
  *out_region = tes_trace_region(machine->trace, &region);
  return true;
}

int64_t tes_record_span_count(const tes_region_t* region) {
  int64_t count = 1;
  for (int d = 0; d < region->rank; d++) count *= region->counts[d];
  return count;
}

tes_bit_span_t tes_record_span(const tes_region_t* region, int64_t index) {
  int64_t start = region->offset;
  for (int d = region->rank - 1; d >= 0; index /= region->counts[d--]) {
    start += index % region->counts[d] * region->strides[d];
  }
  return (tes_bit_span_t){region->buffer, start, start + region->run};
}

tes_id_t tes_record_span_region(tes_trace_t* trace, tes_bit_span_t span) {
  tes_region_t region = {.buffer = span.buffer, .offset = span.start, .run = span.end - span.start};
  return tes_trace_region(trace, &region);
}

tes_event_t tes_record_over_span(tes_trace_t* trace, tes_event_t access, tes_bit_span_t span) {
  tes_id_t region = tes_record_span_region(trace, span);
  *(access.kind == TES_EVENT_LOAD ? &access.source : &access.target) = region;
  return access;
}

static void check_room(tes_core_t* core, const tes_instr_t* in) {
  tes_machine_t* machine = core->machine;
  size_t events = machine->trace->events.count;
  int64_t logged = (int64_t)core->parallel_log.count * TES_PARALLEL_ENTRY_COST;
  machine->events_to_go = EVENTS_PER_CHECK;
  if (tes_trace_cost(machine->trace) + logged + tes_machine_bytes(machine) >
      machine->options.max_memory_bytes) {
    const char* what =
        tes_format(machine->arena, "the first %zu events already use up the budget of %s",
                   events + (size_t)machine->trace->dropped_events,
                   tes_format_bytes(machine->arena, machine->options.max_memory_bytes));
    tes_core_pass_limit(core, in, what, "--max-memory");
  } else if (events >= TES_MAX_EVENTS) {
    tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
              "the program unrolls into more than the %d events that a trace can number",
              TES_MAX_EVENTS);
    machine->is_spent = true;
  }
}

bool tes_record_place(tes_core_t* core, const tes_instr_t* in, tes_event_t* event) {
  tes_machine_t* machine = core->machine;
  if (!machine->is_spent && --machine->events_to_go < 0) check_room(core, in);
  if (machine->is_spent) return false;
  tes_id_t* site = &core->team->sites[in->index];
  if (!*site) *site = tes_record_site(machine, in->loc);
  event->lane = core->lane;
  event->site = *site;
  event->step = tes_record_step(core, in->loop);
  return true;
}

void tes_record_event(tes_core_t* core, const tes_instr_t* in, tes_event_t event) {
  tes_join_release(core);
  if (!tes_record_place(core, in, &event)) return;
  tes_trace_add(core->machine->trace, event);
  tes_parallel_note(core, in, &event, (tes_bit_span_t){0});
}

static void record_region_access(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                                 tes_id_t region) {
  bool reads = kind == TES_EVENT_LOAD || kind == TES_EVENT_ASYNC_READ;
  tes_event_t event = {.kind = kind, .queue = TES_QUEUE_WGMMA};
  *(reads ? &event.source : &event.target) = region;
  if (region) tes_record_event(core, in, event);
}

// A split view that holds parts of elements is recorded row by row, each at its own bits.
static void record_split_access(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                                const tes_view_t* view) {
  int bits = view->memory->bits;
  int64_t pitch = view->pitch;
  tes_id_t buffer = tes_record_buffer(core->machine, core, view->memory);
  for (tes_runs_t r = tes_runs_begin(view, 1); r.left; tes_runs_next(&r)) {
    for (int64_t i = 0, count; i < r.length; i += count) {
      int64_t at = r.at + i * r.stride;
      int64_t row = at / pitch;
      count = r.stride ? TES_MIN(r.length - i, (pitch - 1 - at % pitch) / r.stride + 1) : r.length;
      tes_region_t region = {.buffer = buffer, .run = bits / view->split};
      region.offset = (row / view->split * pitch + at % pitch) * bits;
      region.offset += row % view->split * region.run;
      add_dimension(&region, count, r.stride * bits);
      record_region_access(core, in, kind, tes_trace_region(core->machine->trace, &region));
    }
  }
}

void tes_record_access(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                       const tes_view_t* view) {
  if (!core->machine->trace || tes_view_elements(view) == 0) return;
  tes_region_t region;
  if (!find_region(core->machine, core, view, &region)) {
    record_split_access(core, in, kind, view);
  } else if (!tes_join_hold(core, in, kind, &region)) {
    record_region_access(core, in, kind, tes_trace_region(core->machine->trace, &region));
  }
}
