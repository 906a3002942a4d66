// A bump allocator: everything it hands out lives until the arena is destroyed.
//
// Memory is zeroed and 64-byte aligned from 64 bytes up, else 16-byte aligned. An arena belongs to
// one thread. Running out of memory aborts, so a size that input controls is either limited first
// or goes through tes_arena_try_alloc.
//
// An empty arena takes a few bytes, so one can be made for a single piece of work. Small
// allocations come from chunks of 256 KiB. A large one is a block of its own, whose pages take no
// memory until they are used.

#ifndef TESSERA_BASE_ARENA_H_
#define TESSERA_BASE_ARENA_H_

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "src/base/status.h"

typedef struct tes_arena_t tes_arena_t;

tes_arena_t* tes_arena_create(void);
void tes_arena_destroy(tes_arena_t* arena);  // accepts NULL

__attribute__((returns_nonnull)) void* tes_arena_alloc(tes_arena_t* arena, size_t size);

// Returns NULL if there is not that much memory.
void* tes_arena_try_alloc(tes_arena_t* arena, size_t size);

// A private copy of an open file's `size` bytes, followed by a NUL, or NULL. A page takes no memory
// until it is used; if the file has been cut short by then, that raises SIGBUS.
void* tes_arena_map(tes_arena_t* arena, int descriptor, size_t size);

// Copies an allocation of `old_size` bytes, or NULL, into a larger one. The old one is not freed.
__attribute__((returns_nonnull)) void* tes_arena_grow(tes_arena_t* arena, void* memory,
                                                      size_t old_size, size_t new_size);

// The same, but from 1 MiB on the old one is given back, and mostly nothing is copied.
__attribute__((returns_nonnull)) void* tes_arena_regrow(tes_arena_t* arena, void* memory,
                                                        size_t old_size, size_t new_size);

// What it has taken from the system, used or not. That is the same on every computer.
int64_t tes_arena_bytes(const tes_arena_t* arena);

// Counts the bytes of some arenas, which belong to one thread. Its owner may add to `used`.
typedef struct {
  int64_t limit;
  int64_t used;
  struct tes_attempt_t* attempt;  // private
} tes_meter_t;

tes_arena_t* tes_arena_create_metered(tes_meter_t* meter);
tes_meter_t* tes_arena_meter(const tes_arena_t* arena);  // or NULL

// An arena for scratch, which has the other's meter and is in the other's attempt.
tes_arena_t* tes_arena_create_beside(const tes_arena_t* arena);

// Calls `work`, and cuts it short where `arena`, or one made beside it meanwhile, would take their
// meter over its limit. Then it destroys the latter, and gives false. So while `work` allocates
// from those, it must hold nothing else that needs releasing. Attempts may nest.
bool tes_arena_attempt(tes_arena_t* arena, void (*work)(void* context), void* context);

// Outside any arena: a zeroed, 64-byte aligned block, or NULL. A large one's pages are untouched
// until used.
void* tes_zeroed_create(size_t size);
void tes_zeroed_destroy(void* block);  // accepts NULL

#define TES_NEW(arena, type) ((type*)tes_arena_alloc((arena), sizeof(type)))
#define TES_NEW_ARRAY(arena, type, count) \
  ((type*)tes_arena_alloc((arena), sizeof(type) * (size_t)(count)))

// The copy is followed by a NUL, so this also makes a string of a span of text.
void* tes_arena_copy(tes_arena_t* arena, const void* bytes, size_t size);
char* tes_arena_strdup(tes_arena_t* arena, const char* text);
char* tes_format(tes_arena_t* arena, const char* format, ...) TES_PRINTF(2);
char* tes_vformat(tes_arena_t* arena, const char* format, va_list arguments);

#endif  // TESSERA_BASE_ARENA_H_
