// Which buffer each value of a running program is in, and when that buffer is freed.
//
// A step in a block makes new buffers each time that it runs, and branches and loops hand buffers
// on without copying, so several values may be in one. There are therefore two counts. A value
// counts the *uses* that are still to come, and lets go of its buffer after the last. A buffer
// counts its *holders*, and is freed when the last lets go. That is as early as XLA could free it,
// so a DMA that is still in flight on it then is found.

#ifndef TESSERA_DRIVER_EXECUTION_LIFETIMES_H_
#define TESSERA_DRIVER_EXECUTION_LIFETIMES_H_

#include "src/ir/program.h"
#include "src/machine/machine.h"

typedef struct {
  tes_machine_buffer_t* buffer;
  int holders;
  bool lasts;             // it serves the next run of the program too, so it is never released
  bool met_control;       // it has passed through a branch or a loop, so other values may be in it
  int guessed_of;         // as a condition: among how many blocks it was guessed to pick, or 0
  int guess;              // the block that was guessed
  bool is_permanent;      // an input, an output or a constant: XLA never frees it
  bool may_be_in_flight;  // an imported kernel may have left a DMA on it
  const tes_loc_t* last_use;  // where a report says that it was freed
} tes_held_buffer_t;

typedef struct {
  tes_machine_t* machine;
  tes_held_buffer_t** held;  // by value; NULL unless it is still to be used
  int* uses;                 // by value: how many are to come in the blocks that are running
} tes_lifetimes_t;

tes_held_buffer_t* tes_held_buffer_retain(tes_held_buffer_t* held);
void tes_held_buffer_release(const tes_lifetimes_t* lifetimes, tes_held_buffer_t* held);

// Counts one more use of each value, before it is bound.
void tes_lifetimes_expect(const tes_lifetimes_t* lifetimes, tes_value_ids_t values);

// Puts the value in this buffer, and takes over the caller's hold.
void tes_lifetimes_bind(const tes_lifetimes_t* lifetimes, int value, tes_held_buffer_t* held);

// One use of each of these values is over.
void tes_lifetimes_use(const tes_lifetimes_t* lifetimes, const int* values, size_t count);

// Whether overwriting the value, in its current use, would change what something else still reads.
bool tes_lifetimes_is_shared(const tes_lifetimes_t* lifetimes, int value);

#endif  // TESSERA_DRIVER_EXECUTION_LIFETIMES_H_
