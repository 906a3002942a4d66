// Walking terms, and what they are worth for given variables.

#include "src/base/vec.h"
#include "src/symbolic/terms/table.h"

int64_t tes_sym_apply(tes_sym_t x, const int64_t* values) {
  int64_t a = x->part_count > 0 ? values[x->parts[0].term->id] : 0;
  int64_t b = x->part_count > 1 ? values[x->parts[1].term->id] : 0;
  switch (x->op) {
    case TES_SYM_SUM: {
      tes_wide_t sum = x->number;
      for (uint32_t i = 0; i < x->part_count; i++) {
        sum += (tes_wide_t)x->parts[i].factor * values[x->parts[i].term->id];
      }
      return (int64_t)sum;
    }
    case TES_SYM_PRODUCT:
      return a * b;
    case TES_SYM_QUOTIENT:
      return b > 0 ? tes_floor_divide(a, b) : 0;
    case TES_SYM_MODULO:
      return b > 0 ? tes_floor_modulo(a, b) : 0;
    case TES_SYM_BIT_AND:
      return a & b;
    case TES_SYM_CHOICE:
      return a ? b : values[x->parts[2].term->id];
    case TES_SYM_AT_MOST:
      return a <= x->number;
    case TES_SYM_EQUAL:
      return a == x->number;
    case TES_SYM_NOT:
      return !a;
    case TES_SYM_AND:
      for (uint32_t i = 0; i < x->part_count; i++) {
        if (!values[x->parts[i].term->id]) return 0;
      }
      return 1;
    default:
      return x->number;
  }
}

// Terms may be nested too deeply for recursion.
void tes_sym_walk(tes_sym_t root, bool (*is_done)(void* context, tes_sym_t x),
                  void (*visit)(void* context, tes_sym_t x), void* context) {
  typedef struct {
    tes_sym_t term;
    uint32_t next_part;
  } frame_t;
  if (is_done(context, root)) return;
  frame_t shallow[64] = {{root, 0}};
  TES_VEC(frame_t) stack = {shallow, 1, TES_COUNT(shallow)};
  tes_arena_t* arena = tes_arena_create();
  while (stack.count) {
    frame_t* top = &stack.items[stack.count - 1];
    if (top->next_part == top->term->part_count) {
      visit(context, top->term);
      stack.count--;
      continue;
    }
    tes_sym_t part = top->term->parts[top->next_part++].term;
    if (!is_done(context, part)) TES_PUSH(arena, &stack, (frame_t){part, 0});
  }
  tes_arena_destroy(arena);
}

typedef struct {
  const int64_t* variables;
  int64_t* values;
  bool* is_known;
} evaluation_t;

static bool is_known(void* context, tes_sym_t x) {
  return ((const evaluation_t*)context)->is_known[x->id];
}

static void compute(void* context, tes_sym_t x) {
  const evaluation_t* e = context;
  e->values[x->id] =
      x->op == TES_SYM_VARIABLE ? e->variables[x->number] : tes_sym_apply(x, e->values);
  e->is_known[x->id] = true;
}

int64_t tes_sym_evaluate(tes_sym_t x, const int64_t* variables) {
  tes_arena_t* arena = tes_arena_create();
  evaluation_t evaluation = {variables, TES_NEW_ARRAY(arena, int64_t, x->id + 1),
                             TES_NEW_ARRAY(arena, bool, x->id + 1)};
  tes_sym_walk(x, is_known, compute, &evaluation);
  int64_t value = evaluation.values[x->id];
  tes_arena_destroy(arena);
  return value;
}
