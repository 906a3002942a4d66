// Growable arrays in an arena. A zeroed one is empty; a push invalidates pointers into `items`.
//
//   TES_VEC(int) ids = {0};
//   TES_PUSH(arena, &ids, 7);

#ifndef TESSERA_BASE_VEC_H_
#define TESSERA_BASE_VEC_H_

#include <stddef.h>

#include "src/base/arena.h"

#define TES_VEC(type) \
  struct {            \
    type* items;      \
    size_t count;     \
    size_t capacity;  \
  }

// Evaluates `vec` several times. The item must not itself push to `vec`.
#define TES_PUSH(arena, vec, ...) TES_PUSH_BY(tes_vec_grow, arena, vec, __VA_ARGS__)

// For one that may take much of the memory. It leaves no old copies behind, and little room unused,
// so no copy of the struct may be kept either.
#define TES_PUSH_LARGE(arena, vec, ...) TES_PUSH_BY(tes_vec_regrow, arena, vec, __VA_ARGS__)

#define TES_PUSH_BY(grow, arena, vec, ...)                                                 \
  do {                                                                                     \
    __typeof__(*(vec)->items) tes_pushed = __VA_ARGS__;                                    \
    if ((vec)->count == (vec)->capacity) {                                                 \
      (vec)->items = (__typeof__((vec)->items))grow(                                       \
          (arena), (void*)(vec)->items, &(vec)->capacity, sizeof(__typeof__(tes_pushed))); \
    }                                                                                      \
    (vec)->items[(vec)->count++] = tes_pushed;                                             \
  } while (0)

__attribute__((returns_nonnull)) static inline void* tes_vec_grow(tes_arena_t* arena, void* items,
                                                                  size_t* capacity,
                                                                  size_t item_size) {
  size_t old_capacity = *capacity;
  *capacity = old_capacity ? 2 * old_capacity : 8;
  return tes_arena_grow(arena, items, old_capacity * item_size, *capacity * item_size);
}

__attribute__((returns_nonnull)) static inline void* tes_vec_regrow(tes_arena_t* arena, void* items,
                                                                    size_t* capacity,
                                                                    size_t item_size) {
  size_t size = *capacity * item_size;
  size_t grown = *capacity + (size < 2 << 20 ? TES_MAX(*capacity, 8) : *capacity / 16);
  items = tes_arena_regrow(arena, items, size, grown * item_size);
  *capacity = grown;
  return items;
}

#endif  // TESSERA_BASE_VEC_H_
