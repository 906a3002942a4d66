#include "src/emulator/tracing/flaws.h"

static tes_emu_mark_t add(tes_emu_flaw_table_t* table, const tes_emu_flaw_t* flaw) {
  if (table->of_kind[flaw->kind].count < TES_EMU_FIRST_FLAW) {
    TES_PUSH(table->arena, &table->of_kind[flaw->kind], flaw);
  } else {
    table->has_overflowed = true;
  }
  return (tes_emu_mark_t)((flaw->kind + 1) * TES_EMU_FIRST_FLAW + table->of_kind[flaw->kind].count -
                          1);
}

tes_emu_mark_t tes_emu_flaws_adopt(tes_emu_flaw_table_t* table, const tes_emu_flaw_t* flaw) {
  uintptr_t key = (uintptr_t)flaw;
  int64_t* mark = &tes_map_insert(table->arena, &table->marks, &key, sizeof key)->integer;
  if (!*mark) *mark = add(table, flaw);
  return (tes_emu_mark_t)*mark;
}

tes_emu_mark_t tes_emu_flaws_make(tes_emu_flaw_table_t* table, tes_emu_flaw_kind_t kind,
                                  const tes_loc_t* loc, const char* text) {
  uintptr_t key[] = {kind, (uintptr_t)loc, (uintptr_t)text};
  int64_t* mark = &tes_map_insert(table->arena, &table->marks, key, sizeof key)->integer;
  if (*mark) return (tes_emu_mark_t)*mark;
  const tes_emu_tracing_t* tracing = table->tracing;
  tes_emu_flaw_t flaw = {kind, *loc, text, 0};
  if (kind == TES_EMU_POISONED && tracing->is_set_aside &&
      tracing->is_set_aside(tracing->set_aside_context, TES_VERDICT_UNINIT, loc, text)) {
    flaw = (tes_emu_flaw_t){TES_EMU_UNKNOWN, *loc, "a waived read of unwritten memory", 0};
  }
  *mark = add(table, tes_arena_copy(table->arena, &flaw, sizeof flaw));
  return (tes_emu_mark_t)*mark;
}
