// An arena is a list of zeroed blocks, with a cursor in the newest chunk. Memory is never handed
// out twice, which is why it needs no clearing.

#include "src/base/arena.h"

#include <setjmp.h>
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
  MAPPED_BYTES = 1 << 20,  // from here on, what regrows is a mapping of its own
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
  int64_t bytes;
  tes_meter_t* meter;
  bool is_attempted;
  tes_arena_t** link;  // to it, in the list of an attempt during which it was made; or NULL
  tes_arena_t* next;
};

typedef struct tes_attempt_t {
  jmp_buf escape;
  tes_arena_t* made;
} attempt_t;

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

// May not return, so it comes before anything is taken.
static void require_room(const tes_arena_t* arena, size_t size) {
  const tes_meter_t* meter = arena->meter;
  if (!arena->is_attempted || (int64_t)size <= meter->limit - meter->used) return;
  longjmp(meter->attempt->escape, 1);
}

static void count(tes_arena_t* arena, int64_t bytes) {
  arena->bytes += bytes;
  if (arena->meter) arena->meter->used += bytes;
}

static char* add_block(tes_arena_t* arena, size_t size) {
  if (size > SIZE_MAX / 4) return NULL;
  require_room(arena, size);
  block_t* block = tes_zeroed_create(CACHE_LINE + size);
  if (!block) return NULL;
  count(arena, (int64_t)size);
  block->next = arena->blocks;
  arena->blocks = block;
  return (char*)block + CACHE_LINE;
}

tes_arena_t* tes_arena_create(void) { return or_abort(calloc(1, sizeof(tes_arena_t))); }

static void unlist(tes_arena_t* arena) {
  if (!arena->link) return;
  *arena->link = arena->next;
  if (arena->next) arena->next->link = arena->link;
  arena->link = NULL;
}

void tes_arena_destroy(tes_arena_t* arena) {
  if (!arena) return;
  unlist(arena);
  count(arena, -arena->bytes);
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

static void* regrow_mapping(tes_arena_t* arena, mapping_t* mapping, size_t size) {
  if (size <= mapping->size) return mapping->address;
  require_room(arena, size - mapping->size);
  void* address = mapping->address ? mremap(mapping->address, mapping->size, size, MREMAP_MAYMOVE)
                                   : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) abort();
  (void)madvise(address, size, MADV_HUGEPAGE);
  count(arena, (int64_t)(size - mapping->size));
  mapping->size = size;
  return mapping->address = address;
}

void* tes_arena_regrow(tes_arena_t* arena, void* memory, size_t old_size, size_t new_size) {
  if (new_size < MAPPED_BYTES) return tes_arena_grow(arena, memory, old_size, new_size);
  size_t size = (new_size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
  for (mapping_t* mapping = arena->mappings; mapping && memory; mapping = mapping->next) {
    if (mapping->address == memory) return regrow_mapping(arena, mapping, size);
  }
  mapping_t* mapping = TES_NEW(arena, mapping_t);
  void* grown = regrow_mapping(arena, mapping, size);
  mapping->next = arena->mappings;
  arena->mappings = mapping;
  if (old_size) memcpy(grown, memory, old_size);
  return grown;
}

int64_t tes_arena_bytes(const tes_arena_t* arena) { return arena->bytes; }

tes_arena_t* tes_arena_create_metered(tes_meter_t* meter) {
  tes_arena_t* arena = tes_arena_create();
  arena->meter = meter;
  return arena;
}

tes_meter_t* tes_arena_meter(const tes_arena_t* arena) { return arena->meter; }

static void enlist(tes_arena_t* arena, attempt_t* attempt) {
  arena->is_attempted = attempt != NULL;
  if (!attempt) return;
  arena->link = &attempt->made;
  arena->next = attempt->made;
  if (arena->next) arena->next->link = &arena->next;
  attempt->made = arena;
}

tes_arena_t* tes_arena_create_beside(const tes_arena_t* arena) {
  tes_arena_t* other = tes_arena_create_metered(arena->meter);
  if (arena->is_attempted) enlist(other, arena->meter->attempt);
  return other;
}

// Apart, so that no variable that changes lives in the frame that is jumped back to.
__attribute__((noinline)) static bool call(attempt_t* attempt, void (*work)(void*), void* context) {
  if (setjmp(attempt->escape)) return false;
  work(context);
  return true;
}

bool tes_arena_attempt(tes_arena_t* arena, void (*work)(void* context), void* context) {
  if (!arena->meter) {
    work(context);
    return true;
  }
  attempt_t attempt = {.made = NULL};
  attempt_t* outer = arena->meter->attempt;
  bool was_attempted = arena->is_attempted;
  arena->meter->attempt = &attempt;
  arena->is_attempted = true;
  bool is_done = call(&attempt, work, context);
  arena->meter->attempt = outer;
  arena->is_attempted = was_attempted;
  for (tes_arena_t *made = attempt.made, *next; made; made = next) {
    next = made->next;
    unlist(made);
    if (is_done) {
      enlist(made, outer);
    } else {
      tes_arena_destroy(made);
    }
  }
  return is_done;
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
