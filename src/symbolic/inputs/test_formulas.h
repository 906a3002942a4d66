// For tests: writes formulas, by hand or at random, and evaluates them in the plainest way.

#ifndef TESSERA_SYMBOLIC_INPUTS_TEST_FORMULAS_H_
#define TESSERA_SYMBOLIC_INPUTS_TEST_FORMULAS_H_

#include "src/symbolic/inputs/numbers.h"
#include "src/symbolic/inputs/random.h"

// Its functions each add a node, and give its number.
typedef struct {
  tes_arena_t* arena;
  tes_precondition_t precondition;
  TES_VEC(tes_shape_t) inputs;
} draft_t;

const tes_formula_node_t* node_of(const draft_t* d, int n);
int add_node(draft_t* d, tes_formula_node_t node, int count, const int* arguments);
int input(draft_t* d, tes_dtype_t dtype, int64_t count);
int constants(draft_t* d, tes_dtype_t dtype, int64_t count, const double* values);
int splat(draft_t* d, tes_dtype_t dtype, int64_t count, double value);
int iota(draft_t* d, int64_t count);
int view(draft_t* d, int a, tes_formula_view_t how);
int slice(draft_t* d, int a, int64_t first, int64_t count);
int repeat_each(draft_t* d, int a, int64_t times);  // a[:, None]
int repeat_all(draft_t* d, int a, int64_t times);   // a[None, :]
int binary(draft_t* d, tes_formula_op_t op, int a, int b);
int with(draft_t* d, tes_formula_op_t op, int a, double constant);
int at_least(draft_t* d, int a, double constant);
int negate(draft_t* d, int a);
int either(draft_t* d, int a, int b);
int select_by(draft_t* d, int mask, int a, int b);
int convert(draft_t* d, int a, tes_dtype_t dtype);
int take(draft_t* d, int source, int indices);
int along_rows(draft_t* d, tes_formula_op_t op, tes_formula_op_t combiner, int a, int64_t rows);
int total(draft_t* d, int a);

// As JAX spells `//` and `%`.
int floor_divide(draft_t* d, int a, int divisor);
int floor_modulo(draft_t* d, int a, int divisor);

// Adds to the results; or conjoins all of a node's elements with the only result.
void give(draft_t* d, int n);
void require(draft_t* d, int n);
void require_within(draft_t* d, int a, double low, double high);

// Adds a few nodes over the draft's own, and gives the last.
typedef struct {
  bool has_floats;
  bool has_64_bits;
  bool has_unknowns;
  int64_t max_count;
} variety_t;

int add_random_nodes(draft_t* d, tes_random_t* random, variety_t variety, int steps);

// Often at an edge.
int64_t random_within(tes_random_t* random, tes_limits_t interval);

// --- The reference -------------------------------------------------------------------------------

typedef enum { SOUND, UNWRITTEN, POISON } mark_t;

typedef struct {
  __int128 integer;
  float real;  // for an f32, rounded as C rounds it
  mark_t mark;
} plain_t;

// The elements of each node, from those of each input.
plain_t** evaluate_plainly(const draft_t* d, plain_t* const* inputs, tes_arena_t* arena);

// Whether integer arrays meet the precondition.
bool meets_plainly(const draft_t* d, tes_arrays_t inputs);

tes_arrays_t bare_inputs(const draft_t* d);
int64_t element_of(tes_arrays_t inputs, int input, int64_t element);

#endif  // TESSERA_SYMBOLIC_INPUTS_TEST_FORMULAS_H_
