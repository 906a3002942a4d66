#include "src/base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
  CHUNK_BYTES = 256 * 1024,
  LARGE_BYTES = CHUNK_BYTES / 8,  // from here on, an allocation is a block of its own
  CACHE_LINE = 64,
  HUGE_PAGE = 2 << 20,
};

typedef struct block_t {
  struct block_t* next;
} block_t;

struct tes_arena_t {
  block_t* blocks;
  char* cursor;
  size_t left;
};

__attribute__((returns_nonnull)) static void* or_abort(void* memory) {
  if (!memory) abort();
  return memory;
}

static size_t padding(const void* address, size_t alignment) {
  return -(uintptr_t)address & (alignment - 1);
}

// Faults on small pages are much of what a large array costs.
void* tes_allocate_zeroed(size_t size) {
  char* memory = calloc(1, size);
  size_t skip = padding(memory, HUGE_PAGE);
  if (memory && size >= skip + HUGE_PAGE) {
    (void)madvise(memory + skip, (size - skip) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  }
  return memory;
}

static char* add_block(tes_arena_t* arena, size_t size) {
  if (size > SIZE_MAX / 2) return NULL;
  block_t* block = tes_allocate_zeroed(sizeof(block_t) + CACHE_LINE + size);
  if (!block) return NULL;
  block->next = arena->blocks;
  arena->blocks = block;
  return (char*)(block + 1) + padding(block + 1, CACHE_LINE);
}

tes_arena_t* tes_arena_create(void) { return or_abort(calloc(1, sizeof(tes_arena_t))); }

void tes_arena_destroy(tes_arena_t* arena) {
  if (!arena) return;
  while (arena->blocks) {
    block_t* next = arena->blocks->next;
    free(arena->blocks);
    arena->blocks = next;
  }
  free(arena);
}

void* tes_arena_try_alloc(tes_arena_t* arena, size_t size) {
  if (size >= LARGE_BYTES) return add_block(arena, size);
  size_t skip = padding(arena->cursor, size >= CACHE_LINE ? CACHE_LINE : 16);
  if (skip + size >= arena->left) {
    char* chunk = add_block(arena, CHUNK_BYTES);
    if (!chunk) return NULL;
    arena->cursor = chunk;
    arena->left = CHUNK_BYTES;
    skip = 0;
  }
  char* memory = arena->cursor + skip;
  arena->cursor = memory + size;
  arena->left -= skip + size;
  return memory;
}

void* tes_arena_alloc(tes_arena_t* arena, size_t size) {
  return or_abort(tes_arena_try_alloc(arena, size));
}

void* tes_arena_grow(tes_arena_t* arena, void* memory, size_t old_size, size_t new_size) {
  void* grown = tes_arena_alloc(arena, new_size);
  if (old_size) memcpy(grown, memory, old_size);
  return grown;
}

void* tes_arena_copy(tes_arena_t* arena, const void* bytes, size_t size) {
  void* copy = tes_arena_alloc(arena, size + 1);
  if (size) memcpy(copy, bytes, size);
  return copy;
}

char* tes_arena_strdup(tes_arena_t* arena, const char* text) {
  return tes_arena_copy(arena, text, strlen(text));
}

char* tes_vformat(tes_arena_t* arena, const char* format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  size_t size = (size_t)TES_MAX(length, 0) + 1;
  char* text = tes_arena_alloc(arena, size);
  (void)vsnprintf(text, size, format, arguments);
  return text;
}

char* tes_format(tes_arena_t* arena, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char* text = tes_vformat(arena, format, arguments);
  va_end(arguments);
  return text;
}
