// What a trace holds in place of a launch that the machine cannot run. machine.h has the contract.

#include "src/machine/core/record.h"

// Records a launch on one lane, which holds `wait` if that has an amount.
static void record_launch(tes_machine_t* machine, tes_event_t enter, tes_event_t wait) {
  tes_trace_t* trace = machine->trace;
  enter.kind = TES_EVENT_ENTER;
  enter.scope = tes_trace_scope(trace, (tes_scope_t){.lane = enter.lane});
  enter.amount = machine->launches;
  tes_trace_add(trace, enter);
  wait.kind = TES_EVENT_WAIT;
  wait.lane = enter.lane;
  wait.site = enter.site;
  tes_trace_add(trace, wait);
  enter.kind = TES_EVENT_EXIT;
  enter.device_barrier = false;
  tes_trace_add(trace, enter);
}

// A semaphore that is not zero has been in an event, so it has its id.
static void drain(tes_machine_t* machine, const tes_memory_t* memory, const tes_loc_t* loc) {
  if (!memory->counters || !tes_machine_is_present(machine, memory->device)) return;
  for (int64_t i = 0; i < memory->shadow.elements; i++) {
    tes_semaphore_state_t* counter = &memory->counters[i];
    if (counter->value <= 0) continue;
    tes_id_t id = counter->event_id.id;
    record_launch(machine,
                  (tes_event_t){.by_host = true,
                                .lane = machine->trace->semaphores.items[id].lane,
                                .site = tes_record_site(machine, loc)},
                  (tes_event_t){.semaphore = id, .amount = counter->value});
    machine->launches++;
    counter->value = 0;
  }
}

static int memory_count(const tes_machine_buffer_t* buffer) {
  return buffer->devices * TES_MAX(buffer->cores, 1);
}

void tes_machine_drain(tes_machine_t* machine, const tes_stand_in_t* stand_in) {
  for (size_t i = 0; i < stand_in->count; i++) {
    const tes_machine_buffer_t* buffer = stand_in->buffers[i];
    for (int k = 0; k < memory_count(buffer); k++) {
      drain(machine, buffer->memories[k], stand_in->loc);
    }
  }
  for (size_t i = 0; stand_in->collective_id >= 0 && i < machine->memories.count; i++) {
    const tes_memory_t* memory = machine->memories.items[i];
    if (memory->scope == TES_SCOPE_BARRIER &&
        memory->owner->team->code->kernel->collective_id == stand_in->collective_id) {
      drain(machine, memory, stand_in->loc);
    }
  }
}

// Gives `unknown` to all of a memory's elements, or to those that are unwritten.
static bool forget(tes_memory_t* memory, tes_poison_t unknown, bool is_all) {
  if (!memory->is_tracked) return true;
  if (is_all) {
    tes_memory_make_writable(memory);
    tes_shadow_reset(&memory->shadow, unknown);
    return true;
  }
  for (int64_t at = 0, end; at < memory->shadow.elements; at = end) {
    tes_poison_t poison;
    end = tes_shadow_stretch(&memory->shadow, at, &poison);
    if (poison == TES_UNWRITTEN && !tes_shadow_fill(&memory->shadow, at, end - at, unknown)) {
      return false;
    }
  }
  return true;
}

// Only a new buffer gets an event. A DMA may be using any other, which the kernel need not touch.
static tes_status_t leave(tes_machine_t* machine, const tes_stand_in_t* stand_in, size_t index) {
  tes_machine_buffer_t* buffer = stand_in->buffers[index];
  tes_stand_in_use_t use = stand_in->uses[index];
  if (use == TES_STAND_IN_CREATES) tes_machine_buffer_write(machine, buffer, *stand_in->loc);
  buffer->options.written = true;
  tes_poison_t unknown =
      (tes_poison_t)tes_machine_unknown_mark(machine, stand_in->loc, stand_in->unknown);
  for (int i = 0; i < memory_count(buffer); i++) {
    tes_memory_t* memory = buffer->memories[i];
    if (tes_machine_is_present(machine, memory->device) &&
        !forget(memory, unknown, use != TES_STAND_IN_TAKES)) {
      return tes_machine_out_of_memory(machine, *stand_in->loc, "following poison", 0);
    }
  }
  return TES_OK;
}

static void take_semaphores(const tes_machine_t* machine, tes_machine_buffer_t* buffer) {
  buffer->options.is_unsettled = true;
  for (int i = 0; i < memory_count(buffer); i++) {
    tes_memory_t* memory = buffer->memories[i];
    if (!memory->first_launch) memory->first_launch = (tes_id_t)machine->launches + 1;
  }
}

tes_status_t tes_machine_stand_in(tes_machine_t* machine, const tes_stand_in_t* stand_in) {
  tes_machine_drain(machine, stand_in);
  bool meets = stand_in->communicates;
  for (size_t i = 0; i < stand_in->count; i++) {
    if (!tes_machine_buffer_has_semaphores(stand_in->buffers[i])) continue;
    take_semaphores(machine, stand_in->buffers[i]);
    meets = true;
  }
  for (int device = 0; device < machine->options.devices; device++) {
    if (!tes_machine_is_present(machine, device)) continue;
    const char* name = tes_record_core_name(machine, device, 0);
    record_launch(machine,
                  (tes_event_t){.device_barrier = meets,
                                .lane = tes_record_lane(machine, device, TES_CORE_TENSOR, 0, name),
                                .site = tes_record_site(machine, stand_in->loc)},
                  (tes_event_t){0});
  }
  machine->launches++;
  for (size_t i = 0; i < stand_in->count; i++) {
    if (!tes_machine_buffer_has_semaphores(stand_in->buffers[i])) {
      TES_TRY(leave(machine, stand_in, i));
    }
  }
  return TES_OK;
}
