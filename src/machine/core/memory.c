// A memory takes room for values only while the plan needs them, and for poison only where its
// elements differ.

#include "src/machine/core/memory.h"

#include <inttypes.h>
#include <string.h>

#include "src/machine/core/state.h"

static bool holds_semaphores(const tes_memory_t* memory) {
  return memory->space == TES_SPACE_SEMAPHORE ||
         tes_dtype_info(memory->shape.dtype)->kind == TES_KIND_SYNC;
}

static int64_t data_bytes(const tes_memory_t* memory) {
  return memory->shadow.elements * memory->bytes;
}

static int64_t counter_bytes(const tes_memory_t* memory) {
  return memory->shadow.elements * (int64_t)sizeof(tes_semaphore_state_t);
}

tes_memory_t* tes_memory_create(tes_machine_t* machine, const char* name, const tes_shape_t* shape,
                                tes_space_t space, int device) {
  tes_memory_t* memory = TES_NEW(machine->arena, tes_memory_t);
  *memory = (tes_memory_t){
      .name = name ? name : "an unnamed buffer",
      .shape = *shape,
      .space = space,
      .bits = tes_dtype_bits(shape->dtype),
      .bytes = tes_dtype_bytes(shape->dtype),
      .device = device,
      .scope = TES_SCOPE_PROGRAM,
      .shadow = {.elements = tes_shape_elements(shape), .allocated = &machine->allocated}};
  TES_PUSH(machine->arena, &machine->memories, memory);
  return memory;
}

tes_status_t tes_memory_provide(tes_machine_t* machine, tes_memory_t* memory, bool has_values,
                                tes_loc_t loc) {
  if (holds_semaphores(memory)) {
    if (!memory->counters) memory->counters = tes_machine_allocate(machine, counter_bytes(memory));
    if (memory->counters) return TES_OK;
    return tes_machine_out_of_memory(machine, loc, memory->name, counter_bytes(memory));
  }
  memory->is_tracked = has_values || machine->options.mode == TES_MACHINE_FOLLOW_POISON;
  if (!has_values) {
    tes_machine_free(machine, memory->own_data, data_bytes(memory));
    memory->data = memory->own_data = NULL;
  } else if (!memory->data) {
    memory->data = memory->own_data = tes_machine_allocate(machine, data_bytes(memory));
    if (!memory->data) {
      return tes_machine_out_of_memory(machine, loc, memory->name, data_bytes(memory));
    }
  }
  return TES_OK;
}

tes_poison_t tes_memory_unwritten_poison(const tes_machine_t* machine, const tes_memory_t* memory) {
  bool has_nan = tes_dtype_is_float(memory->shape.dtype) && memory->shape.dtype != TES_F4E2M1FN;
  if (machine->options.follows_nans) return has_nan ? TES_UNWRITTEN : 0;
  return machine->options.mode == TES_MACHINE_SIMULATE && has_nan ? 0 : TES_UNWRITTEN;
}

void tes_memory_make_writable(tes_memory_t* memory) {
  if (memory->data == memory->own_data) return;
  memory->data = memcpy(memory->own_data, memory->data, (size_t)data_bytes(memory));
}

void tes_memory_mark_written(tes_memory_t* memory) { tes_shadow_reset(&memory->shadow, 0); }

void tes_memory_mark_unwritten(tes_machine_t* machine, tes_memory_t* memory) {
  if (!memory->is_tracked) return;
  tes_shadow_reset(&memory->shadow, tes_memory_unwritten_poison(machine, memory));
  if (!memory->data || memory->bytes > 4) return;
  memory->data = memory->own_data;
  machine->steps += memory->shadow.elements / TES_ELEMENTS_PER_STEP;
  uint32_t pattern = tes_number_unwritten(memory->shape.dtype);
  for (int bytes = memory->bytes; bytes < 4; bytes *= 2) pattern |= pattern << (8 * bytes);
  // Allocations are padded to whole words.
  tes_numbers_fill((tes_word_t*)memory->data, (data_bytes(memory) + 3) / 4, pattern);
}

void tes_memory_release(tes_machine_t* machine, tes_memory_t* memory) {
  tes_shadow_reset(&memory->shadow, 0);
  tes_machine_free(machine, memory->own_data, data_bytes(memory));
  tes_machine_free(machine, memory->counters, counter_bytes(memory));
  memory->data = memory->own_data = NULL;
  memory->counters = NULL;
}

const char* tes_memory_element_name(tes_arena_t* arena, const tes_memory_t* memory, int64_t index) {
  tes_text_t text = {.arena = arena};
  tes_text_puts(&text, memory->name);
  int64_t stride = memory->shadow.elements;
  for (int d = 0; d < memory->shape.rank; d++) {
    stride /= memory->shape.dims[d];
    tes_text_printf(&text, "%s%" PRId64, d ? ", " : "[", index / stride % memory->shape.dims[d]);
  }
  if (memory->shape.rank) tes_text_puts(&text, "]");
  return tes_text_string(&text);
}
