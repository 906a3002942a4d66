// A machine's life, and its budget of memory.

#include <inttypes.h>

#include "src/machine/core/follower.h"
#include "src/machine/core/nans.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"

tes_machine_t* tes_machine_create(tes_diag_t* diag, const tes_machine_options_t* options) {
  tes_arena_t* arena = tes_arena_create();
  tes_machine_t* machine = TES_NEW(arena, tes_machine_t);
  *machine = (tes_machine_t){.arena = arena, .diag = diag, .options = *options};
  machine->allocated = options->taken_bytes;
  if (options->mode != TES_MACHINE_SIMULATE) machine->trace = options->trace;
  if (!options->max_steps) machine->options.max_steps = TES_MACHINE_DEFAULT_STEPS;
  if (!options->max_memory_bytes) machine->options.max_memory_bytes = TES_MACHINE_DEFAULT_MEMORY;
  if (options->follows_nans) tes_nans_begin(machine);
  machine->follower = tes_follower_create(machine);
  return machine;
}

void tes_machine_destroy(tes_machine_t* machine) {
  if (!machine) return;
  for (size_t i = 0; i < machine->memories.count; i++) {
    tes_memory_release(machine, machine->memories.items[i]);
  }
  tes_machine_free(machine, machine->workspace, 0);
  tes_follower_destroy(machine->follower);
  tes_arena_destroy(machine->arena);
}

void tes_machine_select(tes_machine_t* machine, const bool* is_present) {
  machine->options.is_present = is_present;
}

bool tes_machine_is_present(const tes_machine_t* machine, int device) {
  return !machine->options.is_present || machine->options.is_present[device];
}

int64_t tes_machine_steps(const tes_machine_t* machine) { return machine->steps; }

bool tes_machine_spend(tes_machine_t* machine, int64_t steps) {
  machine->steps += steps;
  return machine->steps <= machine->options.max_steps;
}

bool tes_machine_is_strained(const tes_machine_t* machine) {
  enum { SHARE = 4, BYTES_PER_EVENT = 500 };
  const tes_trace_t* trace = machine->trace;
  return machine->steps > machine->options.max_steps / SHARE ||
         (trace && BYTES_PER_EVENT * (int64_t)trace->events.count >
                       machine->options.max_memory_bytes / SHARE);
}

void* tes_machine_allocate(tes_machine_t* machine, int64_t bytes) {
  if (bytes > machine->options.max_memory_bytes - machine->allocated) return NULL;
  void* block = tes_zeroed_create((size_t)bytes + sizeof(tes_word_t));
  if (block) machine->allocated += bytes;
  return block;
}

void tes_machine_free(tes_machine_t* machine, void* memory, int64_t bytes) {
  if (!memory) return;
  machine->allocated -= bytes;
  tes_zeroed_destroy(memory);
}

tes_status_t tes_machine_out_of_memory(tes_machine_t* machine, tes_loc_t loc, const char* what,
                                       int64_t bytes) {
  if (machine->failure != TES_OK) return machine->failure;
  tes_arena_t* arena = machine->arena;
  int64_t total = machine->allocated + bytes;
  int64_t limit = machine->options.max_memory_bytes;
  machine->failure = TES_INCONCLUSIVE;
  return tes_fail(machine->diag, TES_INCONCLUSIVE, loc,
                  "%s brings the simulated memory to %s, %s %s%s", what,
                  tes_format_bytes(arena, total),
                  total > limit ? "over the limit of" : "more than this host has; the limit is",
                  tes_format_bytes(arena, limit), total > limit ? "; raise --max-memory" : "");
}

tes_word_t* tes_machine_workspace(tes_machine_t* machine, const tes_instr_t* in, int64_t words) {
  const int64_t word_bytes = sizeof(tes_word_t);
  if (machine->workspace && words <= machine->workspace_words) return machine->workspace;
  tes_machine_free(machine, machine->workspace, machine->workspace_words * word_bytes);
  machine->workspace = tes_machine_allocate(machine, words * word_bytes);
  machine->workspace_words = words;
  if (!machine->workspace) {
    tes_machine_out_of_memory(machine, *in->loc, tes_opcode_name(in->opcode), words * word_bytes);
  }
  return machine->workspace;
}

static void check_semaphores(tes_machine_t* machine, const tes_memory_t* memory) {
  if (!memory->counters || !memory->owner || memory->shape.dtype == TES_BARRIER) return;
  for (int64_t i = 0; i < memory->shadow.elements && machine->failure == TES_OK; i++) {
    if (memory->counters[i].value == 0) continue;
    machine->failure =
        tes_fail(machine->diag, TES_FINDING, memory->owner->team->code->kernel->loc,
                 "the semaphore %s of %s ends at %" PRId64
                 ", not 0; `tessera verify` tells which signal or DMA is not awaited",
                 tes_memory_element_name(machine->arena, memory, i), memory->owner->name,
                 memory->counters[i].value);
  }
}

tes_status_t tes_machine_finish(tes_machine_t* machine) {
  for (size_t i = 0; i < machine->buffers.count; i++) {
    tes_machine_buffer_deliver(machine, machine->buffers.items[i]);
  }
  for (size_t i = 0; !machine->trace && i < machine->memories.count; i++) {
    check_semaphores(machine, machine->memories.items[i]);
  }
  if (machine->rules && machine->rules->finish) machine->rules->finish(machine);
  return machine->failure;
}

bool tes_machine_saw_poison(const tes_machine_t* machine) { return machine->saw_poison; }
