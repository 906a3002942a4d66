#include "src/trace/id_set.h"

static void place(tes_id_set_t* set, tes_id_slot_t slot) {
  size_t at = slot.hash;
  while (set->slots[at & (set->capacity - 1)].id) at++;
  set->slots[at & (set->capacity - 1)] = slot;
}

// Places again each id from `first` on, up to `end` and then up to the next free slot.
static void settle(tes_id_set_t* set, size_t first, size_t end) {
  for (size_t at = first; at < end || set->slots[at & (set->capacity - 1)].id; at++) {
    tes_id_slot_t slot = set->slots[at & (set->capacity - 1)];
    set->slots[at & (set->capacity - 1)].id = 0;
    if (slot.id) place(set, slot);
  }
}

// It grows in place, which leaves no old table behind. The ids before the first free slot may have
// wrapped around the end, so they are set aside until the others have moved.
void tes_id_set_grow(tes_arena_t* arena, tes_id_set_t* set) {
  size_t old = set->capacity;
  size_t wrapped = 0;
  while (wrapped < old && set->slots[wrapped].id) wrapped++;
  tes_id_slot_t* aside = tes_arena_copy(arena, set->slots, wrapped * sizeof *aside);
  for (size_t i = 0; i < wrapped; i++) set->slots[i].id = 0;
  size_t capacity = old ? 2 * old : 16;
  set->slots = tes_arena_regrow(arena, set->slots, old * sizeof *aside, capacity * sizeof *aside);
  set->capacity = capacity;
  settle(set, 0, old);
  for (size_t i = 0; i < wrapped; i++) place(set, aside[i]);
}

void tes_id_set_remove(tes_id_set_t* set, uint32_t hash, tes_id_t id) {
  size_t at = hash;
  while (set->slots[at & (set->capacity - 1)].id != id) at++;
  set->slots[at & (set->capacity - 1)].id = 0;
  set->count--;
  settle(set, at + 1, at + 1);
}
