// The marks that stand for flaws. A mark's top two bits are its kind, so that poison outranks what
// is merely unknown, and the rest number the flaws of that kind.

#ifndef TESSERA_EMULATOR_TRACING_FLAWS_H_
#define TESSERA_EMULATOR_TRACING_FLAWS_H_

#include "src/emulator/tracing/shadow.h"
#include "src/emulator/tracing/tracing.h"

typedef struct {
  tes_arena_t* arena;
  const tes_emu_tracing_t* tracing;
  TES_VEC(const tes_emu_flaw_t*) of_kind[TES_EMU_POISONED + 1];
  tes_map_t marks;
  bool has_overflowed;  // there were more than marks can tell apart
} tes_emu_flaw_table_t;

static inline bool tes_emu_is_flaw(tes_emu_mark_t mark) { return mark >= TES_EMU_FIRST_FLAW; }

static inline bool tes_emu_mark_is(tes_emu_mark_t mark, tes_emu_flaw_kind_t kind) {
  return mark / TES_EMU_FIRST_FLAW == (int)kind + 1;
}

static inline const tes_emu_flaw_t* tes_emu_flaw_of(const tes_emu_flaw_table_t* table,
                                                    tes_emu_mark_t mark) {
  return table->of_kind[mark / TES_EMU_FIRST_FLAW - 1].items[mark % TES_EMU_FIRST_FLAW];
}

// The mark of a flaw that outlives the table.
tes_emu_mark_t tes_emu_flaws_adopt(tes_emu_flaw_table_t* table, const tes_emu_flaw_t* flaw);

// The mark of a flaw that arises at `loc`. Places and texts are told apart by their addresses.
// Poison from a read that is set aside is only unknown.
tes_emu_mark_t tes_emu_flaws_make(tes_emu_flaw_table_t* table, tes_emu_flaw_kind_t kind,
                                  const tes_loc_t* loc, const char* text);

#endif  // TESSERA_EMULATOR_TRACING_FLAWS_H_
