// The numbers below `count`, grouped by a small key and otherwise in their own order.

#ifndef TESSERA_VERIFY_MODEL_BUCKETS_H_
#define TESSERA_VERIFY_MODEL_BUCKETS_H_

#include <stdint.h>

#include "src/base/arena.h"

// Bucket k is items[starts[k]] up to items[starts[k + 1]].
typedef struct {
  uint32_t* starts;
  uint32_t* items;
} tes_buckets_t;

// The key of i is the uint32_t that lies `i * stride` bytes after `keys`. A number whose key is not
// below `key_count` is left out.
tes_buckets_t tes_buckets_sort(tes_arena_t* arena, const void* keys, size_t stride, size_t count,
                               size_t key_count);

// Groups the items of a vector by one of their fields.
#define TES_BUCKETS(arena, vec, field, key_count)                                             \
  tes_buckets_sort((arena), (vec).count ? &(vec).items->field : NULL, sizeof((vec).items[0]), \
                   (vec).count, (key_count))

#endif  // TESSERA_VERIFY_MODEL_BUCKETS_H_
