// An arena is a list of zeroed blocks, with a cursor in the newest chunk. Memory is never handed
// out twice, which is why it needs no clearing.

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

typedef struct mapping_t {
  struct mapping_t* next;
  void* address;
  size_t size;
} mapping_t;

struct tes_arena_t {
  block_t* blocks;
  mapping_t* mappings;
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

// Faults on small pages are much of what a large array costs, so it starts on a huge one. What
// calloc gave is kept just before the block.
void* tes_zeroed_create(size_t size) {
  if (size > SIZE_MAX / 2) return NULL;
  size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
  void** start = (void**)calloc(1, sizeof *start + alignment + size);
  if (!start) return NULL;
  void** block = start + 1 + padding((void*)(start + 1), alignment) / sizeof *start;
  block[-1] = (void*)start;
  if (size >= HUGE_PAGE) (void)madvise((void*)block, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  return (void*)block;
}

void tes_zeroed_destroy(void* block) {
  if (block) free(((void**)block)[-1]);
}

static char* add_block(tes_arena_t* arena, size_t size) {
  block_t* block = size <= SIZE_MAX / 2 ? tes_zeroed_create(CACHE_LINE + size) : NULL;
  if (!block) return NULL;
  block->next = arena->blocks;
  arena->blocks = block;
  return (char*)block + CACHE_LINE;
}

tes_arena_t* tes_arena_create(void) { return or_abort(calloc(1, sizeof(tes_arena_t))); }

void tes_arena_destroy(tes_arena_t* arena) {
  if (!arena) return;
  for (const mapping_t* m = arena->mappings; m; m = m->next) munmap(m->address, m->size);
  while (arena->blocks) {
    block_t* next = arena->blocks->next;
    tes_zeroed_destroy(arena->blocks);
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

// The file is laid over zero pages, which supply the NUL if it ends at a page's edge.
void* tes_arena_map(tes_arena_t* arena, int descriptor, size_t size) {
  const int access = PROT_READ | PROT_WRITE;
  const int flags = MAP_PRIVATE | MAP_NORESERVE;
  void* address = mmap(NULL, size + 1, access, flags | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return NULL;
  if (mmap(address, size, access, flags | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
    munmap(address, size + 1);
    return NULL;
  }
  mapping_t* mapping = TES_NEW(arena, mapping_t);
  *mapping = (mapping_t){arena->mappings, address, size + 1};
  arena->mappings = mapping;
  return address;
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
