// The values of elements. A symbolic index is passed on through moves and elementwise ops, so a
// large array costs no more than a small one. An op that mixes elements is looked up instead.

#include "src/symbolic/inputs/formula_terms.h"

#include <stdlib.h>

#include "src/symbolic/inputs/counts.h"
#include "src/symbolic/inputs/formula_walk.h"

enum { MAX_STEPS = 1 << 26 };  // each stands for about 8 bytes, or as many nanoseconds
enum { MAX_DEPTH = 128, MAX_LOOK_UP = 1 << 12, MAX_ROW = 1 << 20, MAX_SORTED = 256 };

static const tes_symbolic_t unknown = {0};

static tes_symbolic_t value_at(tes_formula_terms_t* terms, int n, tes_sym_t index);

static const tes_formula_node_t* node_at(const tes_formula_terms_t* terms, int n) {
  return &terms->formula->nodes.items[n];
}

static tes_symbolic_t plain(tes_sym_t term) { return (tes_symbolic_t){term, NULL}; }

static tes_symbolic_t refuse(tes_formula_terms_t* terms, const char* obstacle) {
  terms->algebra.obstacle = obstacle;
  return unknown;
}

static tes_symbolic_t value_of(tes_formula_terms_t* terms, int n, int64_t index) {
  return value_at(terms, n, tes_sym_int(terms->table, index));
}

static tes_sym_t term_at(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  return tes_algebra_term(&terms->algebra, node_at(terms, n)->dtype, value_at(terms, n, index));
}

static tes_symbolic_t choose(tes_formula_terms_t* terms, tes_dtype_t dtype, tes_sym_t condition,
                             tes_symbolic_t a, tes_symbolic_t b) {
  return tes_algebra_apply(&terms->algebra, (tes_operation_t){TES_FORMULA_SELECT, dtype, dtype},
                           (tes_symbolic_t[]){plain(condition), a, b});
}

// Room for the elements that one result combines, to be freed; or NULL.
static tes_symbolic_t* row_create(tes_formula_terms_t* terms, int64_t count) {
  if (!tes_formula_spend(terms, count > MAX_ROW ? INT64_MAX : count)) return NULL;
  return calloc((size_t)count, sizeof(tes_symbolic_t));
}

// --- Looking up ----------------------------------------------------------------------------------

// A table over the index's term, if every element that it may name is a constant.
static tes_symbolic_t tabulate(tes_formula_terms_t* terms, int n, tes_symbolic_t index) {
  const tes_formula_node_t* node = node_at(terms, n);
  tes_tabulation_t* cells = tes_algebra_cells_create(&terms->algebra, index.term);
  if (!cells) return unknown;
  bool is_constant = true;
  for (int64_t i = 0; i < cells->size && is_constant; i++) {
    int64_t at = tes_symbolic_number(TES_I64, index, cells->low + i);
    at = tes_limits_clamp((tes_limits_t){0, node->count - 1}, at);
    if (node->op == TES_FORMULA_CONSTANT) {
      tes_numbers_load(node->dtype, node->elements, at, 1, &cells->numbers[i]);
    } else {
      tes_symbolic_t element = value_of(terms, n, at);
      is_constant = tes_symbolic_is_constant(element);
      if (is_constant) {
        cells->numbers[i] = tes_symbolic_number(node->dtype, element, element.term->low);
      }
    }
  }
  tes_symbolic_t table =
      is_constant ? tes_algebra_table(&terms->algebra, node->dtype, index.term, cells) : unknown;
  free(cells);
  return table;
}

typedef struct {
  tes_formula_terms_t* terms;
  int node;
} array_t;

static tes_sym_t array_element(void* context, int64_t index) {
  const array_t* array = context;
  return term_at(array->terms, array->node, tes_sym_int(array->terms->table, index));
}

static tes_symbolic_t look_up(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  if (!tes_formula_spend(terms, index->high - index->low)) return unknown;
  array_t array = {terms, n};
  return plain(
      tes_sym_look_up(terms->table, index, node_at(terms, n)->count, array_element, &array));
}

// --- One function for each op --------------------------------------------------------------------

static tes_symbolic_t constant(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  const tes_formula_node_t* node = node_at(terms, n);
  if (!tes_sym_is_constant(index)) {
    tes_symbolic_t table = tabulate(terms, n, plain(index));
    return table.term ? table : look_up(terms, n, index);
  }
  int64_t number;
  tes_numbers_load(node->dtype, node->elements, index->low, 1, &number);
  return tes_algebra_constant(&terms->algebra, node->dtype, number);
}

static tes_symbolic_t operand(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                              tes_sym_t index) {
  if (tes_dtype_is_float(node->dtype)) return refuse(terms, "a float that is not a constant");
  tes_sym_t term = terms->operands.element(terms->operands.context, node->operand, index);
  return term ? plain(term) : refuse(terms, "an array whose values are not followed");
}

static tes_symbolic_t join(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                           tes_sym_t index) {
  tes_formula_part_t* parts = calloc(node->arguments.count, sizeof *parts);
  if (!parts) abort();
  size_t count = tes_formula_join_parts(terms, node, index, parts);
  tes_symbolic_t result = unknown;
  for (size_t i = count; i-- > 0;) {
    tes_symbolic_t part = value_at(terms, parts[i].place.node, parts[i].place.index);
    result =
        i + 1 == count ? part : choose(terms, node->dtype, parts[i].is_before_end, part, result);
    if (!result.term) break;
  }
  free(parts);
  return result;
}

static tes_symbolic_t take(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                           tes_sym_t index) {
  int source = node->arguments.items[0];
  tes_dtype_t index_type = node_at(terms, node->arguments.items[1])->dtype;
  tes_symbolic_t at = value_at(terms, node->arguments.items[1], index);
  if (at.cells && index_type != TES_U64) {
    tes_symbolic_t table = tabulate(terms, source, at);
    if (table.term) return table;
  }
  tes_sym_t term = tes_algebra_term(&terms->algebra, index_type, at);
  if (!term) return unknown;
  return value_at(terms, source,
                  tes_formula_clamp_index(terms, term, node_at(terms, source)->count));
}

// `items` has the target's element, and room for one more for each update.
static tes_symbolic_t put_each(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                               tes_sym_t index, tes_symbolic_t* items) {
  const int* arguments = node->arguments.items;
  int64_t count = 1;
  for (int64_t i = 0; i < node_at(terms, arguments[1])->count; i++) {
    tes_sym_t at = term_at(terms, arguments[1], tes_sym_int(terms->table, i));
    if (!at) return unknown;
    tes_sym_t hits = tes_sym_equal(terms->table, at, index);
    if (tes_sym_is_false(hits)) continue;
    tes_symbolic_t update = value_of(terms, arguments[2], i);
    if (!update.term) return unknown;
    if (node->combiner == TES_FORMULA_ADD) {  // stays one linear sum
      items[count++] =
          choose(terms, node->dtype, hits, update, plain(tes_sym_int(terms->table, 0)));
      continue;
    }
    if (node->combiner != TES_FORMULA_PUT) {
      update = tes_algebra_combine(&terms->algebra, node->combiner, node->dtype,
                                   (tes_symbolic_t[]){items[0], update}, 2);
    }
    items[0] = choose(terms, node->dtype, hits, update, items[0]);
  }
  return tes_algebra_combine(&terms->algebra, TES_FORMULA_ADD, node->dtype, items, count);
}

static tes_symbolic_t put(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                          tes_sym_t index) {
  tes_symbolic_t* items = row_create(terms, node_at(terms, node->arguments.items[1])->count + 1);
  if (!items) return unknown;
  items[0] = value_at(terms, node->arguments.items[0], index);
  tes_symbolic_t result = items[0].term ? put_each(terms, node, index, items) : unknown;
  free(items);
  return result;
}

static tes_symbolic_t fold(tes_formula_terms_t* terms, const tes_formula_node_t* node,
                           tes_sym_t row) {
  int source = node->arguments.items[0];
  int64_t width = node_at(terms, source)->count / node->count;
  tes_symbolic_t* items = row_create(terms, width);
  if (!items) return unknown;
  tes_sym_t start = tes_sym_times(terms->table, row, width);
  bool is_known = true;
  for (int64_t i = 0; i < width && is_known; i++) {
    items[i] = value_at(terms, source, tes_sym_plus(terms->table, start, i));
    is_known = items[i].term != NULL;
  }
  tes_symbolic_t result =
      is_known ? tes_algebra_combine(&terms->algebra, node->combiner, node->dtype, items, width)
               : unknown;
  free(items);
  return result;
}

// Goes on from the last prefix that is known, and keeps each.
static tes_symbolic_t scan(tes_formula_terms_t* terms, int n, int64_t index) {
  const tes_formula_node_t* node = node_at(terms, n);
  int64_t start = index - index % (node->count / node->rows);
  if (index - start > MAX_ROW) return refuse(terms, "an op on too many elements");
  tes_symbolic_t total = unknown;
  int64_t at = index;
  for (; at > start; at--) {
    total = tes_formula_memo(terms, n, tes_sym_int(terms->table, at - 1))->prefix;
    if (total.term) break;
  }
  for (; at <= index; at++) {
    tes_symbolic_t pair[] = {total, value_of(terms, node->arguments.items[0], at)};
    total = at == start
                ? pair[1]
                : tes_algebra_combine(&terms->algebra, node->combiner, node->dtype, pair, 2);
    if (!total.term || !tes_formula_spend(terms, 2 * (int64_t)total.term->part_count)) {
      return unknown;
    }
    tes_formula_memo(terms, n, tes_sym_int(terms->table, at))->prefix = total;
  }
  return total.cells ? total : plain(tes_merge_counts(terms->table, total.term));
}

// An element's rank is how many come before it. This keeps the places of the whole row.
static tes_symbolic_t order(tes_formula_terms_t* terms, int n, int64_t index) {
  tes_sym_table_t* t = terms->table;
  const tes_formula_node_t* node = node_at(terms, n);
  int64_t width = node->count / node->rows;
  int64_t start = index - index % width;
  if (!tes_formula_spend(terms, width > MAX_SORTED ? INT64_MAX : 16 * width * width)) {
    return unknown;
  }
  tes_sym_t keys[MAX_SORTED];
  tes_sym_t ranks[MAX_SORTED];
  tes_symbolic_t items[MAX_SORTED];
  for (int64_t i = 0; i < width; i++) {
    keys[i] = term_at(terms, node->arguments.items[0], tes_sym_int(t, start + i));
    if (!keys[i]) return unknown;
  }
  for (int64_t i = 0; i < width; i++) {
    for (int64_t j = 0; j < width; j++) {
      items[j] = plain((j < i ? tes_sym_at_most : tes_sym_less)(t, keys[j], keys[i]));
    }
    ranks[i] = tes_algebra_combine(&terms->algebra, TES_FORMULA_ADD, TES_I32, items, width).term;
  }
  for (int64_t rank = 0; rank < width; rank++) {
    tes_sym_t place = tes_sym_int(t, 0);
    for (int64_t i = 1; i < width; i++) {
      place = tes_sym_choose(t, tes_sym_equal(t, ranks[i], tes_sym_int(t, rank)), tes_sym_int(t, i),
                             place);
    }
    tes_formula_memo(terms, n, tes_sym_int(t, start + rank))->value = plain(place);
  }
  return tes_formula_memo(terms, n, tes_sym_int(t, index))->value;
}

static tes_symbolic_t floor_division(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  tes_formula_slot_t* slot = &terms->slots[n];
  if (!slot->was_matched) slot->division = tes_formula_find_floor_division(terms->formula, n);
  slot->was_matched = true;
  if (slot->division.divisor == 0) return unknown;
  tes_symbolic_t dividend = value_at(terms, slot->division.dividend, index);
  if (!dividend.term || dividend.cells) return unknown;
  return plain((slot->division.is_modulo ? tes_sym_modulo : tes_sym_quotient)(
      terms->table, dividend.term, tes_sym_int(terms->table, slot->division.divisor)));
}

static tes_symbolic_t elementwise(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  const tes_formula_node_t* node = node_at(terms, n);
  const int* arguments = node->arguments.items;
  tes_symbolic_t x[3] = {0};
  if (node->op == TES_FORMULA_SELECT) {
    if (arguments[1] == arguments[2]) return value_at(terms, arguments[1], index);
    tes_symbolic_t division = floor_division(terms, n, index);
    if (division.term) return division;
  }
  tes_operation_t operation = {.op = node->op, .to = node->dtype};
  for (size_t i = 0; i < node->arguments.count; i++) {
    operation.from = node_at(terms, arguments[i])->dtype;
    x[i] = value_at(terms, arguments[i], index);
    if (!x[i].term) return unknown;
    if (node->op == TES_FORMULA_SELECT && tes_symbolic_is_constant(x[0])) {
      return value_at(terms, arguments[tes_sym_is_true(x[0].term) ? 1 : 2], index);
    }
  }
  // A binary search through constants is then a table from its first step on.
  bool searches = tes_formula_is_comparison(node->op) && terms->slots[n].leads_to_table;
  return (searches ? tes_algebra_tabulate : tes_algebra_apply)(&terms->algebra, operation, x);
}

static tes_symbolic_t compute(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  const tes_formula_node_t* node = node_at(terms, n);
  bool is_fixed = tes_sym_is_constant(index);
  bool is_narrow = !is_fixed && index->high - index->low < MAX_LOOK_UP;
  switch (node->op) {
    case TES_FORMULA_OPERAND:
      return operand(terms, node, index);
    case TES_FORMULA_CONSTANT:
      return constant(terms, n, index);
    case TES_FORMULA_IOTA:
      return tes_algebra_apply(&terms->algebra,
                               (tes_operation_t){TES_FORMULA_CONVERT, TES_I64, node->dtype},
                               (tes_symbolic_t[]){plain(index)});
    case TES_FORMULA_STRIDED:
      return value_at(terms, node->arguments.items[0], tes_formula_view_index(terms, node, index));
    case TES_FORMULA_JOIN:
      return join(terms, node, index);
    case TES_FORMULA_TAKE:
      return take(terms, node, index);
    case TES_FORMULA_PUT:
      return put(terms, node, index);
    case TES_FORMULA_FOLD:
      return is_narrow ? look_up(terms, n, index) : fold(terms, node, index);
    case TES_FORMULA_SCAN:
      return is_fixed ? scan(terms, n, index->low) : look_up(terms, n, index);
    case TES_FORMULA_ORDER:
      return is_fixed ? order(terms, n, index->low) : look_up(terms, n, index);
    case TES_FORMULA_EACH:
    case TES_FORMULA_ROWS:
    case TES_FORMULA_MIXED:
      return refuse(terms, node->name ? node->name : "an op of the host");
    default:
      return elementwise(terms, n, index);
  }
}

// --- The recursion -------------------------------------------------------------------------------

static tes_symbolic_t value_at(tes_formula_terms_t* terms, int n, tes_sym_t index) {
  if (terms->is_unwinding || !tes_formula_spend(terms, 1)) return unknown;
  const tes_formula_node_t* node = node_at(terms, n);
  // A constant's element, or a broadcast of it, is not worth keeping.
  bool is_view = node->op == TES_FORMULA_STRIDED;
  tes_formula_op_t leaf = is_view ? node_at(terms, node->arguments.items[0])->op : node->op;
  if (tes_sym_is_constant(index) && (leaf == TES_FORMULA_CONSTANT || leaf == TES_FORMULA_IOTA)) {
    return compute(terms, n, index);
  }
  tes_formula_memo_t* memo = tes_formula_memo(terms, n, index);
  if (memo->obstacle) return refuse(terms, memo->obstacle);
  if (memo->value.term) return memo->value;
  if (terms->depth == MAX_DEPTH) {
    TES_PUSH(terms->arena, &terms->pending, (tes_formula_place_t){n, index});
    terms->is_unwinding = true;
    return unknown;
  }
  terms->depth++;
  tes_symbolic_t value = compute(terms, n, index);
  terms->depth--;
  if (terms->is_unwinding) return unknown;
  memo->value = value;
  if (!value.term) memo->obstacle = terms->algebra.obstacle;
  return value;
}

tes_sym_t tes_formula_node_term(tes_formula_terms_t* terms, int node, tes_sym_t index) {
  for (;;) {
    tes_sym_t term = term_at(terms, node, index);
    if (!terms->is_unwinding) return term;
    while (terms->pending.count > 0) {
      tes_formula_place_t place = terms->pending.items[terms->pending.count - 1];
      terms->is_unwinding = false;
      value_at(terms, place.node, place.index);
      if (!terms->is_unwinding) terms->pending.count--;
    }
  }
}

static void mark_searches(tes_formula_terms_t* terms) {
  for (int n = (int)terms->formula->nodes.count - 1; n >= 0; n--) {
    const tes_formula_node_t* node = node_at(terms, n);
    const int* arguments = node->arguments.items;
    if (node->op == TES_FORMULA_TAKE && node_at(terms, arguments[0])->op == TES_FORMULA_CONSTANT) {
      terms->slots[arguments[1]].leads_to_table = true;
    }
    if (!tes_formula_is_elementwise(node->op) || tes_formula_is_comparison(node->op)) continue;
    for (size_t i = 0; i < node->arguments.count; i++) {
      terms->slots[arguments[i]].leads_to_table |= terms->slots[n].leads_to_table;
    }
  }
}

tes_formula_terms_t* tes_formula_terms_create(tes_sym_table_t* table, const tes_formula_t* formula,
                                              tes_formula_operands_t operands) {
  tes_arena_t* arena = tes_sym_table_arena(table);
  tes_formula_terms_t* terms = TES_NEW(arena, tes_formula_terms_t);
  *terms = (tes_formula_terms_t){
      .table = table,
      .arena = arena,
      .formula = formula,
      .operands = operands,
      .algebra = {.table = table, .obstacle = "an op on too many elements"},
      .slots = TES_NEW_ARRAY(arena, tes_formula_slot_t, formula->nodes.count),
      .steps_left = MAX_STEPS,
  };
  mark_searches(terms);
  return terms;
}

tes_sym_t tes_formula_terms_element(tes_formula_terms_t* terms, int result, tes_sym_t index) {
  return tes_formula_node_term(terms, terms->formula->results.items[result], index);
}

const char* tes_formula_terms_obstacle(const tes_formula_terms_t* terms) {
  return terms->algebra.obstacle;
}
