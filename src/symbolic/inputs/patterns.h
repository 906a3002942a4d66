// What a formula's nodes say when they are read together.

#ifndef TESSERA_SYMBOLIC_INPUTS_PATTERNS_H_
#define TESSERA_SYMBOLIC_INPUTS_PATTERNS_H_

#include "src/symbolic/inputs/numbers.h"

// A division by a positive constant that rounds down, or what that leaves. JAX spells each as a
// dozen ops on signs.
typedef struct {
  int64_t divisor;  // 0 if the node is neither
  int dividend;     // a node
  bool is_modulo;
} tes_floor_division_t;

tes_floor_division_t tes_formula_find_floor_division(const tes_formula_t* formula, int node);

// Every element of a boolean node has this value.
typedef struct {
  int node;
  bool value;
} tes_conjunct_t;

// What a precondition's outer conjunction asks for: exactly these ranges and these conjuncts.
typedef struct {
  tes_limits_t* ranges;  // by input, for all its elements, if its type is a word; may be empty
  TES_VEC(tes_conjunct_t) conjuncts;
} tes_conjunction_t;

tes_conjunction_t tes_formula_split(tes_arena_t* arena, const tes_formula_t* formula,
                                    const tes_shape_t* inputs, size_t input_count);

// The same nodes, with one of them as the only result. `node` must outlive it.
static inline tes_formula_t tes_formula_of_node(const tes_formula_t* formula, const int* node) {
  return (tes_formula_t){formula->nodes, {(int*)node, 1, 1}};
}

#endif  // TESSERA_SYMBOLIC_INPUTS_PATTERNS_H_
