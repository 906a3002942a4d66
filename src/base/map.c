// Open addressing with linear probing, at most half full.

#include "src/base/map.h"

#include <string.h>

typedef struct tes_map_entry_t {
  const void* key;  // NULL in a free entry
  uint32_t key_size;
  uint32_t hash;
  tes_map_value_t value;
} entry_t;

static uint32_t hash_bytes(const void* key, size_t size) {
  uint64_t hash = size;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    if (size - at >= 8) {
      memcpy(&word, (const char*)key + at, 8);
    } else {
      memcpy(&word, (const char*)key + at, size - at);
    }
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  }
  return (uint32_t)((hash * 0x9e3779b97f4a7c15) >> 32);
}

// The entry that holds the key, or the free one where it belongs.
static entry_t* probe(const tes_map_t* map, const void* key, size_t size, uint32_t hash) {
  for (size_t at = hash;; at++) {
    entry_t* entry = &map->entries[at & (map->capacity - 1)];
    if (!entry->key) return entry;
    if (entry->hash == hash && entry->key_size == size && memcmp(entry->key, key, size) == 0) {
      return entry;
    }
  }
}

static void grow(tes_arena_t* arena, tes_map_t* map) {
  tes_map_t old = *map;
  map->capacity = old.capacity ? 2 * old.capacity : 16;
  map->entries = TES_NEW_ARRAY(arena, entry_t, map->capacity);
  for (size_t i = 0; i < old.capacity; i++) {
    const entry_t* entry = &old.entries[i];
    if (entry->key) *probe(map, entry->key, entry->key_size, entry->hash) = *entry;
  }
}

tes_map_value_t* tes_map_find(const tes_map_t* map, const void* key, size_t key_size) {
  if (map->count == 0) return NULL;
  entry_t* entry = probe(map, key, key_size, hash_bytes(key, key_size));
  return entry->key ? &entry->value : NULL;
}

tes_map_value_t* tes_map_insert(tes_arena_t* arena, tes_map_t* map, const void* key,
                                size_t key_size) {
  if (2 * map->count >= map->capacity) grow(arena, map);
  uint32_t hash = hash_bytes(key, key_size);
  entry_t* entry = probe(map, key, key_size, hash);
  if (!entry->key) {
    *entry = (entry_t){tes_arena_copy(arena, key, key_size), (uint32_t)key_size, hash, {0}};
    map->count++;
  }
  return &entry->value;
}

void* tes_map_get(const tes_map_t* map, const char* key) {
  const tes_map_value_t* value = tes_map_find(map, key, strlen(key));
  return value ? value->pointer : NULL;
}

void tes_map_put(tes_arena_t* arena, tes_map_t* map, const char* key, void* value) {
  tes_map_insert(arena, map, key, strlen(key))->pointer = value;
}

void* tes_map_get_by_address(const tes_map_t* map, const void* key) {
  const tes_map_value_t* value = tes_map_find(map, (const void*)&key, sizeof key);
  return value ? value->pointer : NULL;
}

void tes_map_put_by_address(tes_arena_t* arena, tes_map_t* map, const void* key, void* value) {
  tes_map_insert(arena, map, (const void*)&key, sizeof key)->pointer = value;
}
