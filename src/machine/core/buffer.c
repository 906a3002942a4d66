// A program's buffers, and what the host does to them between launches.

#include "src/machine/core/follower.h"
#include "src/machine/core/marks.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"

static int memory_count(const tes_machine_buffer_t* buffer) {
  return buffer->devices * TES_MAX(buffer->cores, 1);
}

static tes_status_t add_memory(tes_machine_t* machine, const tes_buffer_options_t* options,
                               int device, tes_memory_t** out_memory) {
  tes_memory_t* memory =
      tes_memory_create(machine, options->name, &options->shape, options->space, device);
  TES_TRY(tes_memory_provide(machine, memory, options->has_values, options->loc));
  memory->starts_written = options->written;
  if (!options->written) tes_memory_mark_unwritten(machine, memory);
  *out_memory = memory;
  return TES_OK;
}

tes_status_t tes_machine_buffer_create(tes_machine_t* machine, const tes_buffer_options_t* options,
                                       tes_machine_buffer_t** out_buffer) {
  if (!tes_shape_is_valid(&options->shape)) {
    return tes_error(machine->diag, options->loc, "a buffer cannot have the shape %s",
                     tes_shape_format(machine->arena, &options->shape));
  }
  tes_machine_buffer_t* buffer = TES_NEW(machine->arena, tes_machine_buffer_t);
  buffer->options = *options;
  buffer->devices = machine->options.devices;
  buffer->memories = TES_NEW_ARRAY(machine->arena, tes_memory_t*, machine->options.devices);
  for (int device = 0; device < machine->options.devices; device++) {
    TES_TRY(add_memory(machine, options, device, &buffer->memories[device]));
  }
  TES_PUSH(machine->arena, &machine->buffers, buffer);
  *out_buffer = buffer;
  return TES_OK;
}

void* tes_machine_buffer_data(tes_machine_buffer_t* buffer, int device) {
  return buffer->memories[device]->data;
}

bool tes_machine_buffer_has_values(const tes_machine_buffer_t* buffer) {
  return buffer->options.has_values;
}

bool tes_machine_buffer_has_semaphores(const tes_machine_buffer_t* buffer) {
  return buffer->memories[0]->counters != NULL;
}

void tes_machine_buffer_lend(tes_machine_buffer_t* buffer, int device, const void* elements) {
  for (int i = device; i < memory_count(buffer); i += buffer->devices) {
    buffer->memories[i]->data = (uint8_t*)elements;
  }
}

static bool is_on_chip(const tes_machine_buffer_t* buffer) {
  tes_space_t space = buffer->options.space;
  return space == TES_SPACE_VMEM || space == TES_SPACE_SMEM || buffer->memories[0]->counters;
}

// Each further core starts with a copy of what the first has.
static tes_status_t add_cores(tes_machine_t* machine, tes_machine_buffer_t* buffer, int cores) {
  int devices = machine->options.devices;
  tes_memory_t** memories = TES_NEW_ARRAY(machine->arena, tes_memory_t*, devices * cores);
  int have = devices * TES_MAX(buffer->cores, 1);
  memcpy((void*)memories, (void*)buffer->memories, sizeof *memories * (size_t)have);
  for (int i = have; i < devices * cores; i++) {
    const tes_memory_t* first = memories[i % devices];
    TES_TRY(add_memory(machine, &buffer->options, i % devices, &memories[i]));
    if (buffer->options.is_unsettled) memories[i]->first_launch = first->first_launch;
    if (buffer->options.written) {
      TES_TRY(tes_marks_copy_memory(machine, memories[i], first, &buffer->options.loc));
    }
  }
  buffer->memories = memories;
  buffer->cores = cores;
  return TES_OK;
}

// On-chip memory belongs to a core. But what a kernel only reads, and no launch before it has split
// over the cores, is handed to all of them alike, so they can share one memory.
static int cores_with_own_memory(const tes_machine_buffer_t* buffer, const tes_core_t* core,
                                 const tes_root_t* root) {
  if (!is_on_chip(buffer)) return 1;
  bool is_shared = buffer->cores <= 1 && !root->is_written && !buffer->memories[0]->counters;
  return is_shared ? 1 : core->team->cores[core->team->cores_per_device - 1].seat + 1;
}

static bool can_be_read_as(const tes_memory_t* memory, const tes_shape_t* shape) {
  bool wants_semaphores = tes_dtype_info(shape->dtype)->kind == TES_KIND_SYNC;
  if (tes_shape_elements(shape) != memory->shadow.elements) return false;
  if (wants_semaphores || memory->counters) return wants_semaphores && memory->counters;
  return tes_dtype_bits(shape->dtype) == memory->bits;
}

tes_status_t tes_machine_buffer_bind(tes_machine_buffer_t* buffer, tes_core_t* core, int root) {
  tes_machine_t* machine = core->machine;
  const tes_code_t* code = core->team->code;
  const tes_root_t* argument = &code->roots.items[root];
  if (!can_be_read_as(buffer->memories[0], &argument->shape)) {
    return tes_error(machine->diag, code->kernel->loc, "%s takes %s as %s, but it is %s",
                     code->kernel->name, argument->name,
                     tes_shape_format(machine->arena, &argument->shape),
                     tes_shape_format(machine->arena, &buffer->options.shape));
  }
  int cores = cores_with_own_memory(buffer, core, argument);
  if (cores > buffer->cores) TES_TRY(add_cores(machine, buffer, cores));
  int own = cores > 1 ? core->seat : 0;
  tes_memory_t* memory = buffer->memories[own * machine->options.devices + core->device];
  if (is_on_chip(buffer) && !memory->owner) memory->owner = core;
  if (argument->is_written) tes_memory_make_writable(memory);
  core->memories[root] = memory;
  return TES_OK;
}

static tes_id_t whole_region(tes_machine_t* machine, tes_memory_t* memory) {
  tes_region_t whole = {.buffer = tes_record_buffer(machine, NULL, memory),
                        .run = memory->shadow.elements * memory->bits};
  return tes_trace_region(machine->trace, &whole);
}

void tes_machine_buffer_make_result(tes_machine_buffer_t* buffer) {
  buffer->options.is_result = true;
}

void tes_machine_buffer_deliver(tes_machine_t* machine, const tes_machine_buffer_t* buffer) {
  const tes_buffer_options_t* options = &buffer->options;
  if (!options->is_result || buffer->memories[0]->counters) return;
  for (int device = 0; device < buffer->devices; device++) {
    tes_memory_t* memory = buffer->memories[device];
    tes_view_t view;
    tes_view_whole(&view, memory, TES_NONE, &options->shape);
    if (tes_view_elements(&view) == 0) continue;
    tes_poison_check_result(machine, &view, options->loc);
    if (!machine->trace) continue;
    tes_delivery_t delivery = {
        .site = tes_record_site(machine, &options->loc),
        .has_gap = options->written && !memory->starts_written && tes_marks_have_gap(memory)};
    tes_record_region(machine, NULL, &view, &delivery.region);
    TES_PUSH(machine->trace->arena, &machine->trace->deliveries, delivery);
  }
}

// To the verifier, the host's work is a launch on each device's first core. This records its start,
// and gives the event that ends it.
static tes_event_t enter_host(tes_machine_t* machine, int device, tes_id_t site) {
  const char* name = tes_record_core_name(machine, device, 0);
  tes_id_t lane = tes_record_lane(machine, device, TES_CORE_TENSOR, 0, name);
  tes_event_t edge = {.kind = TES_EVENT_ENTER,
                      .by_host = true,
                      .lane = lane,
                      .site = site,
                      .scope = tes_trace_scope(machine->trace, (tes_scope_t){.lane = lane}),
                      .amount = machine->launches};
  tes_trace_add(machine->trace, edge);
  edge.kind = TES_EVENT_EXIT;
  return edge;
}

static void record_whole(tes_machine_t* machine, const tes_event_t* exit, tes_event_t access,
                         tes_memory_t* memory) {
  access.lane = exit->lane;
  access.site = exit->site;
  *(access.kind == TES_EVENT_LOAD ? &access.source : &access.target) =
      whole_region(machine, memory);
  tes_trace_add(machine->trace, access);
}

static void record_host_access(tes_machine_t* machine, const tes_machine_buffer_t* buffer,
                               tes_event_t access, tes_loc_t loc) {
  if (!machine->trace || buffer->memories[0]->counters) return;
  tes_id_t site = tes_trace_site(machine->trace, loc);
  int devices = machine->options.devices;
  int cores = access.kind == TES_EVENT_LOAD ? 1 : TES_MAX(buffer->cores, 1);
  for (int device = 0; device < devices; device++) {
    if (!tes_machine_is_present(machine, device)) continue;
    tes_event_t exit = enter_host(machine, device, site);
    for (int core = 0; core < cores; core++) {
      record_whole(machine, &exit, access, buffer->memories[core * devices + device]);
    }
    tes_trace_add(machine->trace, exit);
  }
  machine->launches++;
}

static bool free_shared_on(tes_machine_t* machine, tes_teams_t teams, int device) {
  tes_event_t exit = {0};
  for (size_t t = 0; t < teams.count; t++) {
    const tes_team_t* team = teams.items[t];
    const tes_core_t* first = team->cores + (ptrdiff_t)device * team->cores_per_device;
    for (const tes_core_t* core = first; core < first + team->cores_per_device; core++) {
      for (size_t i = 0; i < team->code->roots.count; i++) {
        tes_memory_t* memory = core->memories[i];
        if (memory->scope != TES_SCOPE_LAUNCH || memory->owner != core || memory->counters) {
          continue;
        }
        if (!exit.site) {
          exit = enter_host(machine, device, tes_record_site(machine, &team->code->kernel->loc));
        }
        record_whole(machine, &exit, (tes_event_t){TES_EVENT_DISCARD, .frees = true}, memory);
      }
    }
  }
  if (exit.site) tes_trace_add(machine->trace, exit);
  return exit.site != 0;
}

void tes_teams_free_shared(tes_machine_t* machine, tes_teams_t teams) {
  bool has_freed = false;
  for (int device = 0; machine->trace && device < machine->options.devices; device++) {
    if (!tes_machine_is_present(machine, device)) continue;
    has_freed |= free_shared_on(machine, teams, device);
  }
  machine->launches += has_freed;
}

void tes_machine_buffer_read(tes_machine_t* machine, tes_machine_buffer_t* buffer, tes_loc_t loc) {
  record_host_access(machine, buffer, (tes_event_t){.kind = TES_EVENT_LOAD}, loc);
}

static void make_written(tes_memory_t* memory) {
  tes_memory_make_writable(memory);
  tes_memory_mark_written(memory);
}

void tes_machine_buffer_write(tes_machine_t* machine, tes_machine_buffer_t* buffer, tes_loc_t loc) {
  record_host_access(machine, buffer, (tes_event_t){.kind = TES_EVENT_STORE}, loc);
  buffer->options.written = true;
  for (int i = 0; i < memory_count(buffer); i++) {
    if (tes_machine_is_present(machine, i % buffer->devices)) make_written(buffer->memories[i]);
  }
}

void tes_machine_buffer_reset(tes_machine_buffer_t* buffer) {
  for (int i = 0; i < memory_count(buffer); i++) make_written(buffer->memories[i]);
}

tes_status_t tes_machine_buffer_copy(tes_machine_t* machine, tes_machine_buffer_t* target,
                                     tes_machine_buffer_t* source, const tes_loc_t* loc) {
  int cores = TES_MAX(source->cores, 1);
  if (cores > 1 && cores > target->cores) TES_TRY(add_cores(machine, target, cores));
  tes_machine_buffer_read(machine, source, *loc);
  tes_machine_buffer_write(machine, target, *loc);
  for (int i = 0; i < memory_count(target); i++) {
    if (!tes_machine_is_present(machine, i % target->devices)) continue;
    const tes_memory_t* from = source->memories[i % memory_count(source)];
    TES_TRY(tes_marks_copy_memory(machine, target->memories[i], from, loc));
    tes_follower_host_copy(machine, target->memories[i], from);
  }
  return TES_OK;
}

tes_status_t tes_machine_buffer_join(tes_machine_t* machine, tes_machine_buffer_t* target,
                                     tes_machine_buffer_t* first, tes_machine_buffer_t* second,
                                     const tes_loc_t* loc, bool* out_grew) {
  if (second->cores > 1) TES_TRY(add_cores(machine, target, second->cores));
  TES_TRY(tes_machine_buffer_copy(machine, target, first, loc));
  tes_machine_buffer_read(machine, second, *loc);
  *out_grew = false;
  for (int i = 0; i < memory_count(target); i++) {
    if (!tes_machine_is_present(machine, i % target->devices)) continue;
    const tes_memory_t* from = second->memories[i % memory_count(second)];
    TES_TRY(tes_marks_raise(machine, target->memories[i], from, loc, out_grew));
  }
  return TES_OK;
}

tes_status_t tes_machine_buffer_end(tes_machine_t* machine, tes_machine_buffer_t* buffer) {
  record_host_access(machine, buffer, (tes_event_t){.kind = TES_EVENT_DISCARD},
                     buffer->options.loc);
  tes_machine_buffer_deliver(machine, buffer);
  buffer->options.is_result = false;
  for (int i = 0; i < memory_count(buffer); i++) {
    tes_memory_mark_unwritten(machine, buffer->memories[i]);
    buffer->memories[i]->first_launch = 0;
  }
  return machine->failure;
}

void tes_machine_buffer_free(tes_machine_t* machine, tes_machine_buffer_t* buffer, tes_loc_t loc) {
  record_host_access(machine, buffer, (tes_event_t){TES_EVENT_DISCARD, .frees = true}, loc);
}

// Semaphores stay, since they must end at zero.
void tes_machine_buffer_release(tes_machine_t* machine, tes_machine_buffer_t* buffer) {
  tes_machine_buffer_deliver(machine, buffer);
  buffer->options.is_result = false;
  for (int i = 0; i < memory_count(buffer) && !buffer->memories[i]->counters; i++) {
    tes_memory_release(machine, buffer->memories[i]);
  }
}
