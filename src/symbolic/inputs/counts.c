#include "src/symbolic/inputs/counts.h"

#include <stdlib.h>

// `weight` if x lies in [low, high], and else 0.
typedef struct {
  tes_sym_t x;
  int64_t weight;  // positive
  int64_t low;
  int64_t high;
  tes_sym_t counted;  // that truth value, until it is merged
} count_t;

static int by_place(const void* left, const void* right) {
  const count_t* a = left;
  const count_t* b = right;
  const int64_t keys[][2] = {
      {a->x->id, b->x->id}, {a->weight, b->weight}, {a->low, b->low}, {a->high, b->high}};
  for (size_t i = 0; i < TES_COUNT(keys); i++) {
    if (keys[i][0] != keys[i][1]) return keys[i][0] < keys[i][1] ? -1 : 1;
  }
  return 0;
}

static bool as_count(tes_sym_table_t* t, tes_sym_part_t part, count_t* out) {
  tes_sym_t test = part.term;
  if (test->op != TES_SYM_AT_MOST && (test->op != TES_SYM_EQUAL || part.factor < 0)) return false;
  tes_sym_t x = test->parts[0].term;
  *out = part.factor < 0
             ? (count_t){x, -part.factor, test->number + 1, x->high, tes_sym_not(t, test)}
             : (count_t){x, part.factor, test->op == TES_SYM_EQUAL ? test->number : x->low,
                         test->number, test};
  return true;
}

// By halves, since a chain would make a sum for each prefix.
static tes_sym_t add_up(tes_sym_table_t* t, const tes_sym_part_t* parts, size_t count) {
  if (count == 1) return tes_sym_times(t, parts->term, parts->factor);
  tes_sym_t first_half = add_up(t, parts, count / 2);
  return tes_sym_add(t, first_half, add_up(t, parts + count / 2, count - count / 2));
}

tes_sym_t tes_merge_counts(tes_sym_table_t* t, tes_sym_t sum) {
  if (sum->op != TES_SYM_SUM) return sum;
  tes_arena_t* scratch = tes_arena_create();
  count_t* counts = TES_NEW_ARRAY(scratch, count_t, sum->part_count);
  tes_sym_part_t* parts = TES_NEW_ARRAY(scratch, tes_sym_part_t, sum->part_count);
  size_t count = 0;
  size_t part_count = 0;
  int64_t constant = sum->number;
  for (uint32_t i = 0; i < sum->part_count; i++) {
    if (as_count(t, sum->parts[i], &counts[count])) {
      count++;
      constant += TES_MIN(sum->parts[i].factor, 0);
    } else {
      parts[part_count++] = sum->parts[i];
    }
  }
  qsort(counts, count, sizeof *counts, by_place);
  for (size_t i = 0; i < count;) {
    count_t run = counts[i++];
    for (; i < count && counts[i].x == run.x && counts[i].weight == run.weight &&
           counts[i].low == run.high + 1;
         i++) {
      run.high = counts[i].high;
      run.counted = NULL;
    }
    if (!run.counted) {
      tes_sym_t is_above = tes_sym_at_most(t, tes_sym_int(t, run.low), run.x);
      run.counted = tes_sym_and(t, is_above, tes_sym_at_most(t, run.x, tes_sym_int(t, run.high)));
    }
    parts[part_count++] = (tes_sym_part_t){run.counted, run.weight};
  }
  tes_sym_t merged =
      part_count < sum->part_count ? tes_sym_plus(t, add_up(t, parts, part_count), constant) : sum;
  tes_arena_destroy(scratch);
  // Comparisons are simplified as they are made, which might lose what the interval showed.
  return merged->low >= sum->low && merged->high <= sum->high ? merged : sum;
}
