// One array at one place: a program's buffer on a device, or a core's scratch or semaphores.

#ifndef TESSERA_MACHINE_CORE_MEMORY_H_
#define TESSERA_MACHINE_CORE_MEMORY_H_

#include "src/machine/core/code.h"
#include "src/machine/core/shadow.h"

// The id that something has in the trace during one execution of its scope.
typedef struct {
  tes_id_t scope;
  tes_id_t id;
} tes_scoped_id_t;

// A semaphore, or an mbarrier.
typedef struct {
  int64_t value;  // of an mbarrier, the bytes delivered less those expected
  int arrived;
  int phase;
  tes_scoped_id_t event_id;
} tes_semaphore_state_t;

typedef struct {
  const char* name;
  const char* why_unwritten;  // or NULL
  tes_shape_t shape;
  tes_space_t space;
  int bits;   // of an element, as packed on the chip
  int bytes;  // of an element in `data`
  int device;
  const tes_core_t* owner;  // NULL if it belongs to the device
  int scope;                // of the owner's code, if that is TES_SCOPE_KERNEL or above
  tes_id_t first_launch;    // of a program's buffer: one more than the first that took it
  bool starts_written;
  bool is_tracked;    // its shadow is kept up to date
  uint8_t* data;      // NULL if it has no values
  uint8_t* own_data;  // the same, unless `data` is lent and must not be written
  tes_shadow_t shadow;
  tes_semaphore_state_t* counters;  // NULL unless it is made of semaphores
  int arrivals;                     // that end a phase of an mbarrier
  tes_scoped_id_t event_id;
} tes_memory_t;

// Lives as long as the machine. It has no values, and is unwritten.
tes_memory_t* tes_memory_create(tes_machine_t* machine, const char* name, const tes_shape_t* shape,
                                tes_space_t space, int device);

// Gives it room for values, or takes that away; semaphores get their counters in either case.
tes_status_t tes_memory_provide(tes_machine_t* machine, tes_memory_t* memory, bool has_values,
                                tes_loc_t loc);

// Replaces values that were lent by a copy.
void tes_memory_make_writable(tes_memory_t* memory);

void tes_memory_mark_written(tes_memory_t* memory);
void tes_memory_mark_unwritten(tes_machine_t* machine, tes_memory_t* memory);
void tes_memory_release(tes_machine_t* machine, tes_memory_t* memory);

// What an unwritten element's shadow holds. A simulation leaves it to NaN where it can.
tes_poison_t tes_memory_unwritten_poison(const tes_machine_t* machine, const tes_memory_t* memory);

// "recv[1, 0]"
const char* tes_memory_element_name(tes_arena_t* arena, const tes_memory_t* memory, int64_t index);

#endif  // TESSERA_MACHINE_CORE_MEMORY_H_
