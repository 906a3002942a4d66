// The poison of each element of a memory. Pages whose elements are all alike take no room, so the
// cost follows what is partly written, not the size of the array.

#ifndef TESSERA_MACHINE_CORE_SHADOW_H_
#define TESSERA_MACHINE_CORE_SHADOW_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/machine/core/numbers.h"

// 0 is a sound value. In memory, TES_UNWRITTEN is an element that holds nothing. Anything else
// names the origin of a value that cannot be trusted; see poison.h.
typedef uint16_t tes_poison_t;
#define TES_UNWRITTEN UINT16_MAX

// Start one as `{.elements = n, .allocated = &counter}`: it is then clean.
typedef struct {
  int64_t elements;
  int64_t* allocated;               // bytes, kept up to date for the machine's budget
  struct tes_shadow_page_t* pages;  // NULL while every element is `fill`
  tes_poison_t fill;
  int64_t unclean_pages;
} tes_shadow_t;

// Sets every element, and frees what the shadow holds.
void tes_shadow_reset(tes_shadow_t* shadow, tes_poison_t poison);

static inline bool tes_shadow_is_clean(const tes_shadow_t* shadow) {
  return shadow->pages ? shadow->unclean_pages == 0 : shadow->fill == 0;
}

// Raises each of `count` words to the poison of as many neighbouring elements, and gives the
// greatest of theirs.
tes_poison_t tes_shadow_merge(const tes_shadow_t* shadow, int64_t at, int64_t count,
                              tes_word_t* poison);

// These give false if the host has no memory left.
bool tes_shadow_write(tes_shadow_t* shadow, int64_t at, int64_t count, const tes_word_t* poison);
bool tes_shadow_fill(tes_shadow_t* shadow, int64_t at, int64_t count, tes_poison_t poison);

// The end of the stretch of elements from `at` on that have the same poison, and that poison.
int64_t tes_shadow_stretch(const tes_shadow_t* shadow, int64_t at, tes_poison_t* out_poison);

// The first element from `at` up to `end` whose poison names an origin and is not `skipped`, or -1.
int64_t tes_shadow_find(const tes_shadow_t* shadow, int64_t at, int64_t end, tes_poison_t skipped,
                        tes_poison_t* out_poison);

#endif  // TESSERA_MACHINE_CORE_SHADOW_H_
