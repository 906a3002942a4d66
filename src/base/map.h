// A hash map in an arena, from byte strings to pointers or small integers. A zeroed one is empty.
// It cannot be iterated, so no output depends on its order.

#ifndef TESSERA_BASE_MAP_H_
#define TESSERA_BASE_MAP_H_

#include <stddef.h>
#include <stdint.h>

#include "src/base/arena.h"

typedef union {
  void* pointer;
  int64_t integer;
} tes_map_value_t;

typedef struct {
  struct tes_map_entry_t* entries;
  size_t count;
  size_t capacity;
} tes_map_t;

// NULL if the key is absent. The result is valid until the next insertion.
tes_map_value_t* tes_map_find(const tes_map_t* map, const void* key, size_t key_size);

// Copies the key and adds it, with a zero value, if it is absent.
tes_map_value_t* tes_map_insert(tes_arena_t* arena, tes_map_t* map, const void* key,
                                size_t key_size);

// The same for keys that are strings, and for keys that are addresses. A miss gives NULL.
void* tes_map_get(const tes_map_t* map, const char* key);
void tes_map_put(tes_arena_t* arena, tes_map_t* map, const char* key, void* value);
void* tes_map_get_by_address(const tes_map_t* map, const void* key);
void tes_map_put_by_address(tes_arena_t* arena, tes_map_t* map, const void* key, void* value);

#endif  // TESSERA_BASE_MAP_H_
