// A counting sort: two passes over the keys, and no comparisons.

#include "src/verify/model/buckets.h"

static uint32_t key_at(const void* keys, size_t stride, size_t index) {
  return *(const uint32_t*)((const char*)keys + index * stride);
}

tes_buckets_t tes_buckets_sort(tes_arena_t* arena, const void* keys, size_t stride, size_t count,
                               size_t key_count) {
  // Filling moves each start on to the next bucket's, so they are counted two places ahead.
  uint32_t* starts = TES_NEW_ARRAY(arena, uint32_t, key_count + 2);
  for (size_t i = 0; i < count; i++) {
    uint32_t key = key_at(keys, stride, i);
    if (key < key_count) starts[key + 2]++;
  }
  for (size_t k = 2; k < key_count + 2; k++) starts[k] += starts[k - 1];
  uint32_t* items = TES_NEW_ARRAY(arena, uint32_t, starts[key_count + 1] + 1);
  for (size_t i = 0; i < count; i++) {
    uint32_t key = key_at(keys, stride, i);
    if (key < key_count) items[starts[key + 1]++] = (uint32_t)i;
  }
  return (tes_buckets_t){starts, items};
}
