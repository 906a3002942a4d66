// The table that interns terms, and linear forms.

#include "src/symbolic/terms/table.h"

#include <string.h>

#include "src/base/integers.h"
#include "src/base/map.h"
#include "src/base/vec.h"

static const int64_t limit = INT64_C(1) << 62;

typedef TES_VEC(tes_sym_part_t) parts_t;

struct tes_sym_table_t {
  tes_arena_t* arena;
  tes_map_t terms;  // by op, number, and each part's id and factor
  tes_sym_t truths[2];
  size_t count;
  size_t max_terms;
  size_t variables;
  bool is_spent;
  TES_VEC(int64_t) key;
  parts_t parts;  // of the sum that is being made
};

static tes_sym_t find_or_add(tes_sym_table_t* t, tes_sym_t head, const tes_sym_part_t* parts) {
  struct tes_sym_node_t node = *head;
  t->key.count = 0;
  TES_PUSH(t->arena, &t->key, node.op);
  TES_PUSH(t->arena, &t->key, node.number);
  for (uint32_t i = 0; i < node.part_count; i++) {
    TES_PUSH(t->arena, &t->key, parts[i].term->id);
    if (node.op == TES_SYM_SUM) TES_PUSH(t->arena, &t->key, parts[i].factor);
  }
  tes_map_value_t* known =
      tes_map_insert(t->arena, &t->terms, t->key.items, t->key.count * sizeof(int64_t));
  struct tes_sym_node_t* term = known->pointer;
  if (term) {
    // Both intervals hold, so they have a value in common. One alone would make it a constant.
    if (TES_MAX(term->low, node.low) < TES_MIN(term->high, node.high)) {
      term->low = TES_MAX(term->low, node.low);
      term->high = TES_MIN(term->high, node.high);
    }
    return term;
  }
  term = known->pointer = tes_arena_alloc(t->arena, sizeof node + node.part_count * sizeof *parts);
  *term = node;
  term->id = (uint32_t)t->count++;
  if (node.part_count) memcpy(term->parts, parts, node.part_count * sizeof *parts);
  t->is_spent |= t->count > t->max_terms;
  return term;
}

static tes_sym_t find_constant(tes_sym_table_t* t, int64_t value) {
  return find_or_add(
      t, &(struct tes_sym_node_t){TES_SYM_CONSTANT, .low = value, .high = value, .number = value},
      NULL);
}

tes_sym_table_t* tes_sym_table_create(size_t max_terms) {
  tes_arena_t* arena = tes_arena_create();
  tes_sym_table_t* t = TES_NEW(arena, tes_sym_table_t);
  t->arena = arena;
  t->max_terms = max_terms;
  for (int i = 0; i < 2; i++) t->truths[i] = find_constant(t, i);
  return t;
}

void tes_sym_table_destroy(tes_sym_table_t* table) {
  if (table) tes_arena_destroy(table->arena);
}

tes_arena_t* tes_sym_table_arena(const tes_sym_table_t* table) { return table->arena; }
size_t tes_sym_table_count(const tes_sym_table_t* table) { return table->count; }
size_t tes_sym_table_variables(const tes_sym_table_t* table) { return table->variables; }
bool tes_sym_table_is_spent(const tes_sym_table_t* table) { return table->is_spent; }

tes_sym_t tes_sym_overflow(tes_sym_table_t* t) {
  t->is_spent = true;
  return t->truths[0];
}

static bool fits(tes_wide_t value) { return value >= -limit && value <= limit; }

tes_sym_t tes_sym_int(tes_sym_table_t* t, int64_t value) {
  if (value == 0 || value == 1) return t->truths[value];
  return fits(value) ? find_constant(t, value) : tes_sym_overflow(t);
}

tes_sym_t tes_sym_intern(tes_sym_table_t* t, tes_sym_op_t op, int64_t number,
                         const tes_sym_part_t* parts, size_t count, tes_sym_interval_t interval) {
  if (!fits(interval.low) || !fits(interval.high)) return tes_sym_overflow(t);
  if (interval.low >= interval.high) return tes_sym_int(t, (int64_t)interval.low);
  struct tes_sym_node_t node = {.op = op,
                                .low = (int64_t)interval.low,
                                .high = (int64_t)interval.high,
                                .number = number,
                                .part_count = (uint32_t)count};
  return find_or_add(t, &node, parts);
}

tes_sym_t tes_sym_variable(tes_sym_table_t* t, int64_t low, int64_t high) {
  if (low >= high) return tes_sym_int(t, low);
  return tes_sym_intern(t, TES_SYM_VARIABLE, (int64_t)t->variables++, NULL, 0,
                        (tes_sym_interval_t){low, high});
}

// --- Linear forms --------------------------------------------------------------------------------

tes_sym_linear_t tes_sym_linear(tes_sym_t x) {
  switch (x->op) {
    case TES_SYM_CONSTANT:
      return (tes_sym_linear_t){.constant = x->number};
    case TES_SYM_SUM:
      return (tes_sym_linear_t){.constant = x->number, .count = x->part_count, .parts = x->parts};
    case TES_SYM_NOT:
      return (tes_sym_linear_t){.constant = 1, .count = 1, .single = {x->parts[0].term, -1}};
    default:
      return (tes_sym_linear_t){.count = 1, .single = {x, 1}};
  }
}

// Of the table's `parts`. One truth value taken from 1 is its negation.
static tes_sym_t finish_sum(tes_sym_table_t* t, tes_wide_t constant) {
  const tes_sym_part_t* parts = t->parts.items;
  tes_sym_interval_t interval = {constant, constant};
  for (size_t i = 0; i < t->parts.count; i++) {
    tes_wide_t ends[] = {(tes_wide_t)parts[i].factor * parts[i].term->low,
                         (tes_wide_t)parts[i].factor * parts[i].term->high};
    if (!fits(ends[0]) || !fits(ends[1])) return tes_sym_overflow(t);
    interval.low += TES_MIN(ends[0], ends[1]);
    interval.high += TES_MAX(ends[0], ends[1]);
  }
  if (!fits(constant)) return tes_sym_overflow(t);
  if (t->parts.count == 1 && constant == 0 && parts[0].factor == 1) return parts[0].term;
  if (t->parts.count == 1 && constant == 1 && parts[0].factor == -1 &&
      tes_sym_is_truth(parts[0].term)) {
    return tes_sym_intern(t, TES_SYM_NOT, 0, &(tes_sym_part_t){parts[0].term, 1}, 1, interval);
  }
  return tes_sym_intern(t, TES_SYM_SUM, (int64_t)constant, parts, t->parts.count, interval);
}

tes_sym_t tes_sym_add_scaled(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b, int64_t factor) {
  if (factor == 0 || tes_sym_is(b, 0)) return a;
  if (factor == 1 && tes_sym_is(a, 0)) return b;
  tes_sym_linear_t left = tes_sym_linear(a);
  tes_sym_linear_t right = tes_sym_linear(b);
  t->parts.count = 0;
  for (size_t i = 0, j = 0; i < left.count || j < right.count;) {
    uint32_t left_id = i < left.count ? tes_sym_linear_part(&left, i).term->id : UINT32_MAX;
    uint32_t right_id = j < right.count ? tes_sym_linear_part(&right, j).term->id : UINT32_MAX;
    tes_sym_t term = left_id <= right_id ? tes_sym_linear_part(&left, i).term
                                         : tes_sym_linear_part(&right, j).term;
    tes_wide_t total = 0;
    if (left_id <= right_id) total += tes_sym_linear_part(&left, i++).factor;
    if (right_id <= left_id) total += (tes_wide_t)tes_sym_linear_part(&right, j++).factor * factor;
    if (!fits(total)) return tes_sym_overflow(t);
    if (total) TES_PUSH(t->arena, &t->parts, (tes_sym_part_t){term, (int64_t)total});
  }
  return finish_sum(t, left.constant + (tes_wide_t)right.constant * factor);
}

int64_t tes_sym_stride(tes_sym_t x) {
  tes_sym_linear_t form = tes_sym_linear(x);
  int64_t stride = 0;
  for (size_t i = 0; i < form.count; i++) {
    stride = tes_gcd(stride, tes_sym_linear_part(&form, i).factor);
  }
  return stride;
}

// The parts whose factors `unit` divides, divided by it; or the others, as they are.
static void take_parts(tes_sym_table_t* t, const tes_sym_linear_t* form, int64_t unit,
                       bool takes_multiples) {
  t->parts.count = 0;
  for (size_t i = 0; i < form->count; i++) {
    tes_sym_part_t part = tes_sym_linear_part(form, i);
    if ((part.factor % unit == 0) != takes_multiples) continue;
    if (takes_multiples) part.factor /= unit;
    TES_PUSH(t->arena, &t->parts, part);
  }
}

tes_sym_t tes_sym_split(tes_sym_table_t* t, tes_sym_t x, int64_t unit, tes_sym_t* out_rest) {
  tes_sym_linear_t form = tes_sym_linear(x);
  take_parts(t, &form, unit, false);
  *out_rest = finish_sum(t, tes_floor_modulo(form.constant, unit));
  take_parts(t, &form, unit, true);
  return finish_sum(t, tes_floor_divide(form.constant, unit));
}
