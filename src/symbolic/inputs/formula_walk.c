#include "src/symbolic/inputs/formula_walk.h"

enum { MAX_DENSE_COUNT = 1 << 16, MEMO_STEPS = 24 };

tes_formula_memo_t* tes_formula_memo(tes_formula_terms_t* terms, int node, tes_sym_t index) {
  int64_t count = terms->formula->nodes.items[node].count;
  tes_formula_slot_t* slot = &terms->slots[node];
  tes_formula_memo_t** memo;
  if (count <= MAX_DENSE_COUNT && tes_sym_is_constant(index) && index->low >= 0 &&
      index->low < count) {
    if (!slot->memos) slot->memos = TES_NEW_ARRAY(terms->arena, tes_formula_memo_t*, count);
    memo = &slot->memos[index->low];
  } else {
    uint32_t key[] = {(uint32_t)node, index->id};
    memo = (void*)&tes_map_insert(terms->arena, &terms->memos, key, sizeof key)->pointer;
  }
  if (!*memo) {
    *memo = TES_NEW(terms->arena, tes_formula_memo_t);
    terms->steps_left -= MEMO_STEPS;
  }
  return *memo;
}

bool tes_formula_spend(tes_formula_terms_t* terms, int64_t steps) {
  if (steps > terms->steps_left || tes_sym_table_is_spent(terms->table)) {
    terms->algebra.obstacle = "an op on too many elements";
    return false;
  }
  terms->steps_left -= steps;
  return true;
}

static const tes_formula_node_t* argument_of(const tes_formula_terms_t* terms,
                                             const tes_formula_node_t* node, size_t which) {
  return &terms->formula->nodes.items[node->arguments.items[which]];
}

tes_sym_t tes_formula_view_index(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                                 tes_sym_t index) {
  tes_sym_table_t* t = terms->table;
  tes_formula_view_t view = tes_formula_merge_view(node->view);
  int64_t offset = view.offset;
  tes_sym_t sum = tes_sym_int(t, 0);
  int64_t inner = 1;
  for (int d = view.rank - 1; d >= 0; d--) {
    int64_t size = view.sizes[d];
    int64_t stride = view.strides[d];
    if (tes_sym_is_constant(index)) {
      offset += index->low / inner % size * stride;
    } else if (stride != 0) {
      tes_sym_t outer = tes_sym_quotient(t, index, tes_sym_int(t, inner));
      sum = tes_sym_add_scaled(t, sum, tes_sym_modulo(t, outer, tes_sym_int(t, size)), stride);
    }
    inner *= size;
  }
  return tes_sym_confine(t, tes_sym_plus(t, sum, offset), argument_of(terms, node, 0)->count);
}

size_t tes_formula_join_parts(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                              tes_sym_t index, tes_formula_part_t* out_parts) {
  tes_sym_table_t* t = terms->table;
  tes_sym_t row_width = tes_sym_int(t, node->count / node->rows);
  tes_sym_t row = tes_sym_quotient(t, index, row_width);
  tes_sym_t column = tes_sym_modulo(t, index, row_width);
  size_t count = 0;
  int64_t start = 0;
  for (size_t i = 0; i < node->arguments.count && start <= column->high; i++) {
    int64_t size = argument_of(terms, node, i)->count;
    int64_t width = size / node->rows;
    if (width > 0 && start + width > column->low) {
      tes_sym_t at = tes_sym_add_scaled(t, tes_sym_plus(t, column, -start), row, width);
      out_parts[count++] =
          (tes_formula_part_t){{node->arguments.items[i], tes_sym_confine(t, at, size)},
                               tes_sym_less(t, column, tes_sym_int(t, start + width))};
    }
    start += width;
  }
  return count;
}

tes_sym_t tes_formula_clamp_index(tes_formula_terms_t* terms, tes_sym_t index, int64_t count) {
  tes_sym_table_t* t = terms->table;
  index = tes_sym_maximum(t, index, tes_sym_int(t, 0));
  return tes_sym_confine(t, tes_sym_minimum(t, index, tes_sym_int(t, count - 1)), count);
}
