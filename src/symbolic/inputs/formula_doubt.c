// Whether an element is unwritten or poison, by the rules of the host's marks.
//
// Doubt reaches an element along one chain of elements, so where an op reads many, a new variable
// chooses among them. Two doubts are never joined by `and`: an operand may be able to show doubt in
// only one of its elements at a time.

#include <stdlib.h>

#include "src/symbolic/inputs/formula_walk.h"

enum { MAX_UPDATES = 1 << 12, MAX_DOUBT_DEPTH = 1000 };

static tes_doubt_t doubt_at(tes_formula_terms_t* terms, int n, tes_sym_t index);

static const tes_formula_node_t* node_at(const tes_formula_terms_t* terms, int n) {
  return &terms->formula->nodes.items[n];
}

static tes_sym_t never(tes_formula_terms_t* terms) { return tes_sym_int(terms->table, 0); }

static tes_doubt_t poison(tes_formula_terms_t* terms, tes_sym_t condition) {
  return (tes_doubt_t){never(terms), condition};
}

static tes_doubt_t worse(tes_formula_terms_t* terms, tes_doubt_t a, tes_doubt_t b) {
  return (tes_doubt_t){tes_sym_or(terms->table, a.is_unwritten, b.is_unwritten),
                       tes_sym_or(terms->table, a.is_poison, b.is_poison)};
}

static tes_doubt_t only_if(tes_formula_terms_t* terms, tes_sym_t condition, tes_doubt_t doubt) {
  return (tes_doubt_t){tes_sym_and(terms->table, condition, doubt.is_unwritten),
                       tes_sym_and(terms->table, condition, doubt.is_poison)};
}

static tes_sym_t any_doubt(tes_formula_terms_t* terms, tes_doubt_t doubt) {
  return tes_sym_or(terms->table, doubt.is_unwritten, doubt.is_poison);
}

static tes_sym_t is_doubtful(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  return any_doubt(terms, doubt_at(terms, n, index));
}

static tes_sym_t pick(tes_formula_terms_t* terms, int64_t count) {
  return tes_sym_variable(terms->table, 0, count - 1);
}

static tes_sym_t guess(tes_formula_terms_t* terms, int64_t count, const char* name) {
  return count == 1 ? never(terms) : terms->operands.guess(terms->operands.context, count, name);
}

// Whether some element in one of a node's `rows` rows is in doubt.
static tes_sym_t row_is_doubtful(tes_formula_terms_t* terms, int n, int64_t rows, tes_sym_t row) {
  if (!terms->slots[n].may_be_in_doubt) return never(terms);
  int64_t width = node_at(terms, n)->count / rows;
  return is_doubtful(terms, n, tes_sym_add_scaled(terms->table, pick(terms, width), row, width));
}

// --- Moves ---------------------------------------------------------------------------------------

static tes_doubt_t join(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                        tes_sym_t index) {
  tes_sym_table_t* t = terms->table;
  tes_formula_part_t* parts = calloc(node->arguments.count, sizeof *parts);
  if (!parts) abort();
  size_t count = tes_formula_join_parts(terms, node, index, parts);
  tes_doubt_t result = poison(terms, never(terms));
  for (size_t i = count; i-- > 0;) {
    tes_doubt_t part = doubt_at(terms, parts[i].place.node, parts[i].place.index);
    tes_sym_t is_here = parts[i].is_before_end;
    result = (tes_doubt_t){tes_sym_choose(t, is_here, part.is_unwritten, result.is_unwritten),
                           tes_sym_choose(t, is_here, part.is_poison, result.is_poison)};
  }
  free(parts);
  return result;
}

static tes_doubt_t take(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                        tes_sym_t index) {
  const int* arguments = node->arguments.items;
  tes_doubt_t result = poison(terms, is_doubtful(terms, arguments[1], index));
  if (!terms->slots[arguments[0]].may_be_in_doubt) return result;
  int64_t count = node_at(terms, arguments[0])->count;
  tes_sym_t at = tes_formula_node_term(terms, arguments[1], index);
  at =
      at ? tes_formula_clamp_index(terms, at, count) : guess(terms, count, terms->algebra.obstacle);
  return worse(terms, result, doubt_at(terms, arguments[0], at));
}

// Whether any of a node's elements is `place`, or NULL.
static tes_sym_t is_among(tes_formula_terms_t* terms, int indices, tes_sym_t place) {
  tes_sym_table_t* t = terms->table;
  int64_t count = node_at(terms, indices)->count;
  if (!tes_formula_spend(terms, count > MAX_UPDATES ? INT64_MAX : count)) return NULL;
  tes_sym_t result = never(terms);
  for (int64_t i = 0; i < count; i++) {
    tes_sym_t at = tes_formula_node_term(terms, indices, tes_sym_int(t, i));
    if (!at) return NULL;
    result = tes_sym_or(t, result, tes_sym_equal(t, at, place));
  }
  return result;
}

// A chip may make updates of one place in any order, so each of them counts.
static tes_doubt_t put(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                       tes_sym_t index) {
  tes_sym_table_t* t = terms->table;
  const int* arguments = node->arguments.items;
  int64_t count = node_at(terms, arguments[1])->count;
  bool replaces = node->combiner == TES_FORMULA_PUT;
  tes_doubt_t result = doubt_at(terms, arguments[0], index);
  if (count == 0) return result;
  if (!tes_sym_is_false(any_doubt(terms, result))) {
    tes_sym_t is_hit = is_among(terms, arguments[1], index);
    if (!is_hit) is_hit = guess(terms, 2, terms->algebra.obstacle);
    tes_sym_t is_used = replaces ? never(terms) : tes_sym_and(t, is_hit, any_doubt(terms, result));
    result = worse(terms, only_if(terms, tes_sym_not(t, is_hit), result), poison(terms, is_used));
  }
  if (terms->slots[arguments[2]].may_be_in_doubt) {
    tes_sym_t which = pick(terms, count);
    tes_sym_t at = tes_formula_node_term(terms, arguments[1], which);
    tes_sym_t hits = at ? tes_sym_equal(t, at, index) : guess(terms, 2, terms->algebra.obstacle);
    tes_doubt_t update = only_if(terms, hits, doubt_at(terms, arguments[2], which));
    result = worse(terms, result, replaces ? update : poison(terms, any_doubt(terms, update)));
  }
  return worse(terms, result, poison(terms, row_is_doubtful(terms, arguments[1], 1, never(terms))));
}

// --- Ops that use their arguments ----------------------------------------------------------------

static tes_sym_t select_is_poison(tes_formula_terms_t* terms, const int* arguments,
                                  tes_sym_t index) {
  tes_sym_t in_mask = is_doubtful(terms, arguments[0], index);
  tes_sym_t if_true = is_doubtful(terms, arguments[1], index);
  tes_sym_t if_false = is_doubtful(terms, arguments[2], index);
  if (if_true == if_false) return tes_sym_or(terms->table, in_mask, if_true);
  tes_sym_t mask = tes_formula_node_term(terms, arguments[0], index);
  if (!mask) mask = guess(terms, 2, terms->algebra.obstacle);
  return tes_sym_or(terms->table, in_mask, tes_sym_choose(terms->table, mask, if_true, if_false));
}

// Whether this side of an `and` or an `or` lets the other through.
static tes_sym_t lets_through(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                              size_t side, tes_sym_t index) {
  tes_sym_table_t* t = terms->table;
  tes_sym_t own = tes_formula_node_term(terms, node->arguments.items[side], index);
  if (!own) return guess(terms, 2, terms->algebra.obstacle);
  int64_t ones = tes_dtype_is_word(node->dtype) && tes_word_limits(node->dtype).low == 0
                     ? tes_word_limits(node->dtype).high
                     : -1;
  return tes_sym_not(t,
                     tes_sym_equal(t, own, tes_sym_int(t, node->op == TES_FORMULA_OR ? ones : 0)));
}

static tes_sym_t bitwise_is_poison(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                                   tes_sym_t index) {
  tes_sym_table_t* t = terms->table;
  tes_sym_t doubts[] = {is_doubtful(terms, node->arguments.items[0], index),
                        is_doubtful(terms, node->arguments.items[1], index)};
  tes_sym_t result = never(terms);
  for (size_t side = 0; side < 2; side++) {
    if (tes_sym_is_false(doubts[side])) continue;
    tes_sym_t shows = lets_through(terms, node, 1 - side, index);
    if (side == 0 && !tes_sym_is_false(doubts[1])) {  // a mask that is in doubt hides nothing
      shows = tes_sym_or(t, shows, guess(terms, 2, "a mask that may be unwritten itself"));
    }
    result = tes_sym_or(t, result, tes_sym_and(t, doubts[side], shows));
  }
  return result;
}

static tes_sym_t scan_is_poison(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                                tes_sym_t index) {
  tes_sym_table_t* t = terms->table;
  int64_t width = node->count / node->rows;
  tes_sym_t row = tes_sym_quotient(t, index, tes_sym_int(t, width));
  tes_sym_t earlier = tes_sym_add_scaled(t, pick(terms, width), row, width);
  tes_sym_t doubt = is_doubtful(terms, node->arguments.items[0], earlier);
  return tes_sym_and(t, tes_sym_at_most(t, earlier, index), doubt);
}

static tes_sym_t is_poison(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                           tes_sym_t index) {
  tes_sym_table_t* t = terms->table;
  switch (node->op) {
    case TES_FORMULA_SELECT:
      return select_is_poison(terms, node->arguments.items, index);
    case TES_FORMULA_AND:
    case TES_FORMULA_OR:
      return bitwise_is_poison(terms, node, index);
    case TES_FORMULA_SCAN:
      return scan_is_poison(terms, node, index);
    default:
      break;
  }
  bool is_elementwise = tes_formula_is_elementwise(node->op) || node->op == TES_FORMULA_EACH;
  int64_t rows = is_elementwise || node->op == TES_FORMULA_MIXED ? 1 : node->rows;
  tes_sym_t row =
      is_elementwise ? NULL : tes_sym_quotient(t, index, tes_sym_int(t, node->count / rows));
  tes_sym_t result = never(terms);
  for (size_t i = 0; i < node->arguments.count; i++) {
    int argument = node->arguments.items[i];
    result = tes_sym_or(
        t, result,
        row ? row_is_doubtful(terms, argument, rows, row) : is_doubtful(terms, argument, index));
  }
  return result;
}

// --- The recursion -------------------------------------------------------------------------------

static tes_doubt_t compute(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                           tes_sym_t index) {
  if (!tes_formula_spend(terms, 1)) return poison(terms, guess(terms, 2, terms->algebra.obstacle));
  switch (node->op) {
    case TES_FORMULA_OPERAND:
      return terms->operands.doubt(terms->operands.context, node->operand, index);
    case TES_FORMULA_STRIDED:
      return doubt_at(terms, node->arguments.items[0], tes_formula_view_index(terms, node, index));
    case TES_FORMULA_CONVERT:
      return doubt_at(terms, node->arguments.items[0], index);
    case TES_FORMULA_JOIN:
      return join(terms, node, index);
    case TES_FORMULA_TAKE:
      return take(terms, node, index);
    case TES_FORMULA_PUT:
      return put(terms, node, index);
    default:
      return poison(terms, is_poison(terms, node, index));
  }
}

static tes_doubt_t doubt_at(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  if (!terms->slots[n].may_be_in_doubt) return poison(terms, never(terms));
  tes_formula_memo_t* memo = tes_formula_memo(terms, n, index);
  if (memo->doubt.is_poison) return memo->doubt;
  if (terms->doubt_depth == MAX_DOUBT_DEPTH) {
    return poison(terms, guess(terms, 2, "a long chain of the host's ops"));
  }
  terms->doubt_depth++;
  memo->doubt = compute(terms, node_at(terms, n), index);
  terms->doubt_depth--;
  return memo->doubt;
}

// Operands are asked once, so what they say must not change.
static void mark_nodes(tes_formula_terms_t* terms) {
  for (size_t n = 0; n < terms->formula->nodes.count; n++) {
    const tes_formula_node_t* node = node_at(terms, (int)n);
    bool may_be = node->op == TES_FORMULA_OPERAND &&
                  terms->operands.may_be_in_doubt(terms->operands.context, node->operand);
    for (size_t i = 0; i < node->arguments.count; i++) {
      may_be |= terms->slots[node->arguments.items[i]].may_be_in_doubt;
    }
    terms->slots[n].may_be_in_doubt = may_be && node->count > 0;
  }
  terms->has_marked_doubt = true;
}

tes_doubt_t tes_formula_terms_doubt(tes_formula_terms_t* terms, int result, tes_sym_t index) {
  if (!terms->has_marked_doubt) mark_nodes(terms);
  return doubt_at(terms, terms->formula->results.items[result], index);
}
