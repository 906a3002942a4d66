// Narrows the intervals of terms, given that a condition holds, by passing bounds between each term
// and its parts until none moves. It never drops a value that meets the condition, but may keep
// some that do not.

#ifndef TESSERA_SYMBOLIC_INPUTS_NARROWING_H_
#define TESSERA_SYMBOLIC_INPUTS_NARROWING_H_

#include "src/symbolic/inputs/numbers.h"
#include "src/symbolic/terms/sym.h"

typedef struct tes_narrowing_t tes_narrowing_t;

// NULL if that shows that the condition cannot hold.
tes_narrowing_t* tes_narrowing_create(tes_arena_t* arena, tes_sym_t condition);

tes_limits_t tes_narrowing_interval(const tes_narrowing_t* narrowing, tes_sym_t x);
bool tes_narrowing_involves(const tes_narrowing_t* narrowing, tes_sym_t x);

// Takes a term that the condition involves to lie within `interval`. If it cannot, this changes
// nothing and is false.
bool tes_narrowing_restrict(tes_narrowing_t* narrowing, tes_sym_t x, tes_limits_t interval);

// Undoing takes back what was restricted since the mark. Mark 0 is the state after creation.
size_t tes_narrowing_mark(const tes_narrowing_t* narrowing);
void tes_narrowing_undo(tes_narrowing_t* narrowing, size_t mark);

// How many parts of terms it has looked at so far.
int64_t tes_narrowing_steps(const tes_narrowing_t* narrowing);

#endif  // TESSERA_SYMBOLIC_INPUTS_NARROWING_H_
