// A mark for each byte of some memory, which says what the tracer knows of its value.
//
// Tiles are written whole, so a page whose bytes have one mark takes four bytes, and only a page
// that is mixed has a mark for each. Setting and reading take time linear in the pages.

#ifndef TESSERA_EMULATOR_TRACING_SHADOW_H_
#define TESSERA_EMULATOR_TRACING_SHADOW_H_

#include <stdint.h>

#include "src/base/vec.h"

// Of two marks the greater is the worse. From TES_EMU_FIRST_FLAW on, flaws.h gives them meaning.
typedef uint16_t tes_emu_mark_t;

enum {
  TES_EMU_GIVEN,     // the byte holds what the launch was given
  TES_EMU_COMPUTED,  // the tracer has put its true value there
  TES_EMU_SKIPPED,   // it has been written, with a value that the tracer did not compute
  TES_EMU_FIRST_FLAW = 1 << 14,
};

enum { TES_EMU_PAGE_BYTES = 256 };

typedef struct {
  tes_emu_mark_t marks[TES_EMU_PAGE_BYTES];
} tes_emu_page_t;

typedef struct {
  tes_arena_t* arena;
  uint64_t size;
  uint32_t* pages;  // a mark; or, beyond those, which of `mixed` the page is
  TES_VEC(tes_emu_page_t*) mixed;
  TES_VEC(uint32_t) spare;  // those of `mixed` that no page has
} tes_emu_shadow_t;

// Every byte starts as GIVEN.
tes_emu_shadow_t tes_emu_shadow_create(tes_arena_t* arena, uint64_t size);
void tes_emu_shadow_fill(tes_emu_shadow_t* shadow, tes_emu_mark_t mark);

// The bytes must exist.
void tes_emu_shadow_set(tes_emu_shadow_t* shadow, uint64_t offset, uint64_t size,
                        tes_emu_mark_t mark);
tes_emu_mark_t tes_emu_shadow_worst(const tes_emu_shadow_t* shadow, uint64_t offset, uint64_t size);

// The mark at `offset`, and where the bytes that have it end, up to `limit`.
tes_emu_mark_t tes_emu_shadow_run(const tes_emu_shadow_t* shadow, uint64_t offset, uint64_t limit,
                                  uint64_t* out_end);

static inline int64_t tes_emu_shadow_cost(const tes_emu_shadow_t* shadow) {
  return (int64_t)(shadow->mixed.count * sizeof(tes_emu_page_t));
}

#endif  // TESSERA_EMULATOR_TRACING_SHADOW_H_
