// Finds ids by the hashes of what they stand for, which its user keeps. It takes about 24 bytes an
// id, where a map would copy each key too. A zeroed one is empty.

#ifndef TESSERA_TRACE_ID_SET_H_
#define TESSERA_TRACE_ID_SET_H_

#include "src/base/arena.h"
#include "src/trace/id.h"

typedef struct {
  uint32_t hash;
  tes_id_t id;  // 0 in a free slot
} tes_id_slot_t;

typedef struct {
  tes_id_slot_t* slots;  // open addressing with linear probing
  size_t count;
  size_t capacity;
} tes_id_set_t;

static inline uint32_t tes_id_hash(uint64_t a, uint64_t b, uint64_t c) {
  uint64_t hash = (a * 0x9e3779b97f4a7c15) ^ b;
  hash = ((hash ^ hash >> 31) * 0xbf58476d1ce4e5b9) ^ c;
  return (uint32_t)((hash ^ hash >> 29) * 0x94d049bb133111eb >> 32);
}

void tes_id_set_grow(tes_arena_t* arena, tes_id_set_t* set);

// The id that `is_wanted` agrees to. If there is none, `next` is added and returned.
static inline tes_id_t tes_id_set_intern(tes_arena_t* arena, tes_id_set_t* set, uint32_t hash,
                                         bool (*is_wanted)(const void* context, tes_id_t id),
                                         const void* context, tes_id_t next) {
  if (3 * set->count >= 2 * set->capacity) tes_id_set_grow(arena, set);
  for (size_t at = hash;; at++) {
    tes_id_slot_t* slot = &set->slots[at & (set->capacity - 1)];
    if (slot->id && (slot->hash != hash || !is_wanted(context, slot->id))) continue;
    if (slot->id) return slot->id;
    *slot = (tes_id_slot_t){hash, next};
    set->count++;
    return next;
  }
}

// `id` is in the set, with this hash.
void tes_id_set_remove(tes_id_set_t* set, uint32_t hash, tes_id_t id);

#endif  // TESSERA_TRACE_ID_SET_H_
