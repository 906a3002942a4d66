// A buffer, or an array of semaphores, in a merged run.
//
// No pairs of accesses are ever formed. Each buffer has one *watched* element, whose index the
// solver chooses, and the state says what is true of that one: whether it is unwritten, and on
// which semaphores a DMA that covers it is open. Two regions overlap exactly if some element is in
// both, so a race on any element is one on the watched element for some choice.

#ifndef TESSERA_SYMBOLIC_RUN_MEMORY_H_
#define TESSERA_SYMBOLIC_RUN_MEMORY_H_

#include "src/symbolic/run/views.h"

// The DMAs on one semaphore that read, or write, a buffer.
typedef struct {
  tes_state_slot_t is_open;  // one that covers the watched element may not have ended
  bool writes;
  bool is_waived;  // it races with nothing, but must still end before the buffer does
} tes_sym_flight_t;

typedef TES_VEC(tes_sym_flight_t*) tes_sym_flights_t;

typedef struct {
  tes_state_slot_t count;  // once every DMA that has started has ended
  tes_sym_flights_t flights;
} tes_sym_semaphore_t;

struct tes_sym_memory_t {
  const char* name;
  tes_shape_t shape;
  tes_space_t space;
  bool is_programs;  // it outlives kernels
  bool is_hosts;     // the host has filled it, for every core alike

  // For XLA's frees.
  int uses;           // by the steps that are still to come
  bool is_permanent;  // an input or a constant
  bool is_xlas;       // a Pallas kernel has taken it

  tes_sym_t watched;
  tes_state_slot_t contents;      // a token, and the elements if they are integers
  tes_state_slot_t is_unwritten;  // the watched element
  tes_sym_flights_t flights;

  // In the launch that is running.
  bool is_written;
  bool is_shared;  // by two cores
  tes_state_slot_t first_core_reads;
  tes_state_slot_t first_core_writes;

  tes_sym_memory_t* second_cores;  // its own copy of what is on the chip; or NULL

  tes_map_t semaphores_by_index;
  TES_VEC(tes_sym_semaphore_t*) semaphores;  // those that have been used
};

// It is unwritten; semaphores are zero.
tes_sym_memory_t* tes_sym_memory_create(tes_merged_t* run, const char* name,
                                        const tes_shape_t* shape, tes_space_t space);

static inline bool tes_sym_memory_has_semaphores(const tes_sym_memory_t* memory) {
  return tes_dtype_info(memory->shape.dtype)->kind == TES_KIND_SYNC;
}

static inline bool tes_dtype_is_followed(tes_dtype_t dtype) {
  return tes_dtype_info(dtype)->kind <= TES_KIND_UNSIGNED && tes_number_bits(dtype) <= 32;
}

// An index of the solver's choice. It is a variable for each dimension, so that a view's bounds
// meet no division.
tes_sym_t tes_sym_memory_any_element(tes_merged_t* run, const tes_shape_t* shape);

// Replaces all that it holds.
void tes_sym_memory_fill(tes_merged_t* run, tes_sym_memory_t* memory, const tes_lazy_t* elements,
                         tes_poison_token_t token, tes_sym_t is_unwritten);
void tes_sym_memory_clear(tes_merged_t* run, tes_sym_memory_t* memory);
void tes_sym_memory_copy(tes_merged_t* run, tes_sym_memory_t* target,
                         const tes_sym_memory_t* source);

// Whether a DMA may be using the watched element in a way that this access would race with.
tes_sym_t tes_sym_memory_is_busy(tes_merged_t* run, const tes_sym_memory_t* memory, bool writes);

// Whether the current instruction's faults of this kind through `view` are set aside. They never
// are if anything computes with the buffer's values, which would then be anything.
bool tes_sym_view_is_waived(const tes_merged_t* run, const tes_sym_view_t* view,
                            tes_verdict_t kind);

// Its life ends: no DMA may still use it, and semaphores must be zero.
void tes_sym_memory_check_end(tes_merged_t* run, const tes_sym_memory_t* memory);

tes_sym_semaphore_t* tes_sym_memory_semaphore(tes_merged_t* run, tes_sym_memory_t* memory,
                                              int64_t index);

// --- Accesses ------------------------------------------------------------------------------------

// The part of a view that a tile is loaded from or stored to. For a DMA the tile is imagined, and
// is as large as the view can be.
typedef struct {
  const tes_sym_view_t* view;
  int64_t dims[TES_MAX_RANK];  // the tile's, in the view's rank
  const tes_datum_t* mask;     // or NULL
} tes_sym_access_t;

// For a view of any sizes. A negative one counts as 0.
tes_sym_access_t tes_sym_access_of(const tes_sym_view_t* view);

// Whether the access takes the memory's element `at`, and which of the tile's that is.
tes_sym_t tes_sym_access_covers(tes_merged_t* run, const tes_sym_access_t* access, tes_sym_t at,
                                tes_sym_t* out_index);

// Checks for races, given whether an access through `view` `covers` the watched element.
void tes_sym_memory_touch(tes_merged_t* run, const tes_sym_view_t* view, tes_sym_t covers,
                          bool writes);

// Notes that a DMA which covers the watched element, if `covers`, is open on `semaphore`.
void tes_sym_memory_open(tes_merged_t* run, const tes_sym_view_t* view,
                         tes_sym_semaphore_t* semaphore, tes_sym_t covers, bool writes);

// What the access reads, with a token for what is unwritten or poison; and one for what is out of
// range, which only the elements know of otherwise.
tes_datum_t tes_sym_access_read(tes_merged_t* run, const tes_sym_access_t* access);
tes_poison_token_t tes_sym_access_overrun(tes_merged_t* run, const tes_sym_access_t* access);

// Neither checks anything. The second makes the elements unwritten.
void tes_sym_access_write(tes_merged_t* run, const tes_sym_access_t* access,
                          const tes_datum_t* tile);
void tes_sym_access_discard(tes_merged_t* run, const tes_sym_access_t* access, bool keeps_poison);

#endif  // TESSERA_SYMBOLIC_RUN_MEMORY_H_
