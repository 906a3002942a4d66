// What formula_terms.c and formula_doubt.c share: both work backwards from one element.

#ifndef TESSERA_SYMBOLIC_INPUTS_FORMULA_WALK_H_
#define TESSERA_SYMBOLIC_INPUTS_FORMULA_WALK_H_

#include "src/symbolic/inputs/algebra.h"
#include "src/symbolic/inputs/formula_terms.h"
#include "src/symbolic/inputs/patterns.h"

// What is known of one element of one node.
typedef struct {
  tes_symbolic_t value;
  const char* obstacle;  // if the value is not known
  tes_doubt_t doubt;
  tes_symbolic_t prefix;  // of a SCAN: its value, in the form that the next is made from
} tes_formula_memo_t;

typedef struct {
  int node;
  tes_sym_t index;
} tes_formula_place_t;

typedef struct {
  tes_formula_memo_t** memos;  // by constant index, if the node is small
  bool leads_to_table;         // it goes, elementwise, into the index of a constant array
  bool was_matched;
  tes_floor_division_t division;
  bool may_be_in_doubt;
} tes_formula_slot_t;

struct tes_formula_terms_t {
  tes_sym_table_t* table;
  tes_arena_t* arena;
  const tes_formula_t* formula;
  tes_formula_operands_t operands;
  tes_algebra_t algebra;
  tes_formula_slot_t* slots;  // by node
  tes_map_t memos;            // the rest, by node and index
  int64_t steps_left;

  // The recursion for values stays shallow on a long chain of nodes. Where it gets too deep it
  // notes the place and unwinds, keeping nothing; it is begun again once that place is done.
  int depth;
  bool is_unwinding;
  TES_VEC(tes_formula_place_t) pending;

  int doubt_depth;
  bool has_marked_doubt;
};

tes_formula_memo_t* tes_formula_memo(tes_formula_terms_t* terms, int node, tes_sym_t index);

// Takes from the budget of work. False if that, or the table, is spent.
bool tes_formula_spend(tes_formula_terms_t* terms, int64_t steps);

// An element of any node, or NULL.
tes_sym_t tes_formula_node_term(tes_formula_terms_t* terms, int node, tes_sym_t index);

// Where a STRIDED node's element lies in its argument.
tes_sym_t tes_formula_view_index(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                                 tes_sym_t index);

// Where a JOIN's element may come from: the first of its parts whose `is_before_end` holds.
typedef struct {
  tes_formula_place_t place;
  tes_sym_t is_before_end;
} tes_formula_part_t;

// Writes at most one for each argument, and gives their count.
size_t tes_formula_join_parts(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                              tes_sym_t index, tes_formula_part_t* out_parts);

// The place that a TAKE reads for this index.
tes_sym_t tes_formula_clamp_index(tes_formula_terms_t* terms, tes_sym_t index, int64_t count);

#endif  // TESSERA_SYMBOLIC_INPUTS_FORMULA_WALK_H_
