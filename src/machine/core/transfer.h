// Moves elements, their poison and their stamps between registers and memory. Views must be in
// their arrays. Nothing here records an event, and what a memory or the plan does not keep is left
// out.

#ifndef TESSERA_MACHINE_CORE_TRANSFER_H_
#define TESSERA_MACHINE_CORE_TRANSFER_H_

#include "src/machine/core/state.h"

// Into the instruction's result, which has as many elements as the view.
void tes_transfer_load(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view);

// The same into rows of words, either of which may be NULL.
void tes_transfer_read(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                       tes_word_t* out_values, tes_word_t* out_poison);

// Whether reading the view's values would give no poison; false may be too cautious.
bool tes_transfer_is_sound(const tes_view_t* view, bool wants_values);

// `poison` is NULL if there is none.
void tes_transfer_write(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                        const tes_word_t* values, const tes_word_t* poison);

// For an access that overruns. `part` is a view of the register, and says which of its elements
// `view` has; a load gives the others the poison `rest`.
void tes_transfer_load_part(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                            const tes_view_t* part, tes_poison_t rest);
void tes_transfer_store_part(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                             const tes_view_t* part, const tes_word_t* values,
                             const tes_word_t* poison);

// The views have the same shape but for dimensions of size 1, and elements of the same width.
void tes_transfer_copy(tes_core_t* core, const tes_instr_t* in, const tes_view_t* source,
                       const tes_view_t* target);

// Adds `source` to `target`. They are as for a copy, and of one type. The sums get fresh stamps.
void tes_transfer_add(tes_core_t* core, const tes_instr_t* in, const tes_view_t* source,
                      const tes_view_t* target);

// Sets every element to zero if `poison` is 0, and else to the pattern of unwritten memory.
void tes_transfer_fill(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                       tes_poison_t poison);

// Makes the elements unwritten, but for those that hold a fault's poison, which must not be lost.
void tes_transfer_forget(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view);

#endif  // TESSERA_MACHINE_CORE_TRANSFER_H_
