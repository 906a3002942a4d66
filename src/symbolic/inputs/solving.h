// Asks the solver for points of a space, where placing elements one by one finds none.

#ifndef TESSERA_SYMBOLIC_INPUTS_SOLVING_H_
#define TESSERA_SYMBOLIC_INPUTS_SOLVING_H_

#include "src/symbolic/inputs/space.h"

typedef struct tes_solving_t tes_solving_t;

// The space must outlive it.
tes_solving_t* tes_solving_create(const tes_point_space_t* space);
void tes_solving_destroy(tes_solving_t* solving);  // accepts NULL

// Changes `point` into one that meets each conjunct that can be said in terms, and that this has
// not given before. The element at place `kept` stays as it is if that is cheap. Each call takes
// what it spends from `conflicts_left`.
tes_solver_answer_t tes_solving_next(tes_solving_t* solving, int64_t* point, int64_t kept,
                                     int64_t* conflicts_left);

#endif  // TESSERA_SYMBOLIC_INPUTS_SOLVING_H_
