// Decides truth values of terms, by turning them into clauses for CaDiCaL.
//
// It is incremental: a term is turned into clauses once, when it is first asked about, and what one
// question has taught serves the next. Its budget counts conflicts, so it answers alike on every
// computer.

#ifndef TESSERA_SYMBOLIC_TERMS_SOLVER_H_
#define TESSERA_SYMBOLIC_TERMS_SOLVER_H_

#include "src/symbolic/terms/sym.h"

typedef struct tes_solver_t tes_solver_t;

typedef enum {
  TES_SOLVER_NEVER,      // the conditions cannot all hold
  TES_SOLVER_POSSIBLE,   // they can, and tes_solver_value says how
  TES_SOLVER_UNDECIDED,  // the conflicts ran out
} tes_solver_answer_t;

// For the terms of one table, which must outlive it.
tes_solver_t* tes_solver_create(void);
void tes_solver_destroy(tes_solver_t* solver);  // accepts NULL

// From now on this is taken to hold.
void tes_solver_assert(tes_solver_t* solver, tes_sym_t condition);

tes_solver_answer_t tes_solver_check(tes_solver_t* solver, const tes_sym_t* conditions,
                                     size_t count, int64_t max_conflicts);

// A variable's value in the last answer that was POSSIBLE. If no condition had met the variable by
// then, any value will do, and this gives `preferred`.
int64_t tes_solver_value(const tes_solver_t* solver, tes_sym_t variable, int64_t preferred);

// What it has cost so far.
int64_t tes_solver_conflicts(const tes_solver_t* solver);
int64_t tes_solver_gates(const tes_solver_t* solver);

const char* tes_solver_version(void);

#endif  // TESSERA_SYMBOLIC_TERMS_SOLVER_H_
