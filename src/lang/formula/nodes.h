// Adds nodes to a formula (src/ir/formula.h). Each function gives the number of a node, which may
// be one that was there. Negations are pushed inwards, and choices between booleans become `and`
// and `or`, so that a precondition's outer conjunction shows.

#ifndef TESSERA_LANG_FORMULA_NODES_H_
#define TESSERA_LANG_FORMULA_NODES_H_

#include "src/ir/formula.h"

typedef struct {
  tes_arena_t* arena;
  tes_formula_t* formula;
} tes_nodes_t;

tes_dtype_t tes_node_dtype(const tes_nodes_t* n, int node);
int64_t tes_node_count(const tes_nodes_t* n, int node);

int tes_node_add(const tes_nodes_t* n, tes_formula_node_t node, const int* arguments, size_t count);

// `count` times an integer, which wraps; and the same with the type and count of another node.
int tes_node_splat(const tes_nodes_t* n, tes_dtype_t dtype, int64_t count, int64_t value);
int tes_node_splat_like(const tes_nodes_t* n, int like, int64_t value);
bool tes_node_is_splat(const tes_nodes_t* n, int node, int64_t* out_value);

// The view that reads all of an array in its own order.
tes_formula_view_t tes_whole_view(const tes_shape_t* shape);
int tes_node_view(const tes_nodes_t* n, int source, tes_formula_view_t view);
int tes_node_repeat(const tes_nodes_t* n, int source, int64_t count);  // it has 1 element, or these

int tes_node_convert(const tes_nodes_t* n, int source, tes_dtype_t dtype);
int tes_node_binary(const tes_nodes_t* n, tes_formula_op_t op, int left, int right);
int tes_node_not(const tes_nodes_t* n, int source);
int tes_node_select(const tes_nodes_t* n, int condition, int yes, int no);

// An array as [outer, along, inner].
typedef struct {
  int64_t outer;
  int64_t along;
  int64_t inner;
} tes_axis_split_t;

// `op` is TES_FORMULA_FOLD or TES_FORMULA_SCAN.
int tes_node_along(const tes_nodes_t* n, tes_formula_op_t op, tes_formula_op_t combiner, int source,
                   tes_axis_split_t split);

#endif  // TESSERA_LANG_FORMULA_NODES_H_
