// Nodes are computed in order. A large one that is only read from start to end is streamed: its
// readers ask for a block at a time. So comparing all pairs of a table never stores the pairs.

#include "src/symbolic/inputs/formula_values.h"

#include <math.h>
#include <stdlib.h>

#include "src/symbolic/inputs/patterns.h"

enum { BLOCK = 1024, MAX_STREAM_DEPTH = 64 };

typedef struct {
  bool is_needed;
  bool is_stored;    // whole; else `numbers` holds the block that begins at `first`
  int stream_depth;  // how many streamed nodes lie between it and a stored one
  int64_t first;
  int64_t* numbers;
  // The same for booleans as bytes, which logic takes eight at a time.
  int64_t first_truth;
  int64_t* truths;
} slot_t;

typedef struct {
  tes_arena_t* arena;
  const tes_formula_node_t* nodes;
  const void* const* operands;
  slot_t* slots;
  bool is_known;
} computation_t;

static bool is_streamable(tes_formula_op_t op) {
  return op <= TES_FORMULA_STRIDED || tes_formula_is_elementwise(op);
}

// A select between a node and itself only passes on the doubt of its condition.
static size_t first_needed(const tes_formula_node_t* node) {
  return node->op == TES_FORMULA_SELECT && node->arguments.items[1] == node->arguments.items[2];
}

static slot_t* plan(tes_arena_t* arena, const tes_formula_t* formula) {
  slot_t* slots = TES_NEW_ARRAY(arena, slot_t, formula->nodes.count);
  for (size_t i = 0; i < formula->results.count; i++) {
    slots[formula->results.items[i]].is_needed = true;
  }
  for (size_t n = formula->nodes.count; n-- > 0;) {
    const tes_formula_node_t* node = &formula->nodes.items[n];
    slot_t* slot = &slots[n];
    if (!slot->is_needed) continue;
    slot->first = slot->first_truth = -1;
    slot->is_stored |=
        node->count <= BLOCK || !is_streamable(node->op) || slot->stream_depth >= MAX_STREAM_DEPTH;
    int depth = slot->is_stored ? 0 : slot->stream_depth + 1;
    for (size_t i = first_needed(node); i < node->arguments.count; i++) {
      slot_t* argument = &slots[node->arguments.items[i]];
      argument->is_needed = true;
      argument->is_stored |= node->op != TES_FORMULA_FOLD && !tes_formula_is_elementwise(node->op);
      argument->stream_depth = TES_MAX(argument->stream_depth, depth);
    }
  }
  return slots;
}

void tes_formula_find_reads(const tes_formula_t* formula, bool* out_reads) {
  tes_arena_t* arena = tes_arena_create();
  const slot_t* slots = plan(arena, formula);
  for (size_t n = 0; n < formula->nodes.count; n++) {
    const tes_formula_node_t* node = &formula->nodes.items[n];
    if (slots[n].is_needed && node->op == TES_FORMULA_OPERAND) out_reads[node->operand] = true;
  }
  tes_arena_destroy(arena);
}

// --- A block at a time ---------------------------------------------------------------------------

static const int64_t* stored(const computation_t* c, const tes_formula_node_t* node, size_t which) {
  return c->slots[node->arguments.items[which]].numbers;
}

static int64_t count_of(const computation_t* c, const tes_formula_node_t* node, size_t which) {
  return c->nodes[node->arguments.items[which]].count;
}

// Of elements of `size` bytes. It is inlined, so that each size gets its own loops.
__attribute__((always_inline)) static inline void read_view(const tes_formula_node_t* node,
                                                            const char* source, size_t size,
                                                            int64_t first, int64_t count,
                                                            char* restrict out) {
  tes_formula_view_t view = tes_formula_merge_view(node->view);
  int64_t width = view.sizes[view.rank - 1];
  int64_t step = view.strides[view.rank - 1];
  while (count > 0) {
    int64_t at = view.offset;
    int64_t rest = first;
    for (int d = view.rank - 1; d >= 0; d--) {
      at += rest % view.sizes[d] * view.strides[d];
      rest /= view.sizes[d];
    }
    int64_t run = TES_MIN(count, width - first % width);
    if (step == 1) {
      memcpy(out, source + at * size, run * size);
    } else if (step == 0) {
      memcpy(out, source + at * size, size);
      for (int64_t done = 1; done < run; done *= 2) {
        memcpy(out + done * size, out, TES_MIN(done, run - done) * size);
      }
    } else {
      for (int64_t i = 0; i < run; i++) {
        memcpy(out + i * size, source + (at + i * step) * size, size);
      }
    }
    out += run * size;
    first += run;
    count -= run;
  }
}

static const int64_t* read_block(computation_t* c, int n, int64_t first);

static void compute_block(computation_t* c, const tes_formula_node_t* node, int64_t first,
                          int64_t* out) {
  int64_t count = TES_MIN(BLOCK, node->count - first);
  if (node->op == TES_FORMULA_OPERAND) {
    tes_numbers_load(node->dtype, c->operands[node->operand], first, count, out);
  } else if (node->op == TES_FORMULA_CONSTANT) {
    tes_numbers_load(node->dtype, node->elements, first, count, out);
  } else if (node->op == TES_FORMULA_IOTA) {
    for (int64_t i = 0; i < count; i++) out[i] = first + i;
    tes_operation_t convert = {TES_FORMULA_CONVERT, TES_I64, node->dtype};
    c->is_known &= tes_numbers_apply(convert, (const int64_t*[]){out}, count, out);
  } else if (node->op == TES_FORMULA_STRIDED) {
    read_view(node, (const char*)stored(c, node, 0), sizeof *out, first, count, (char*)out);
  } else if (first_needed(node)) {
    memcpy(out, read_block(c, node->arguments.items[1], first), (size_t)count * sizeof *out);
  } else {
    const int64_t* arguments[3] = {0};
    tes_operation_t operation = {.op = node->op, .to = node->dtype};
    for (size_t i = 0; i < node->arguments.count; i++) {
      arguments[i] = read_block(c, node->arguments.items[i], first);
      operation.from = c->nodes[node->arguments.items[i]].dtype;
    }
    c->is_known &= tes_numbers_apply(operation, arguments, count, out);
  }
}

// `first` is a multiple of BLOCK.
static const int64_t* read_block(computation_t* c, int n, int64_t first) {
  slot_t* slot = &c->slots[n];
  if (slot->is_stored) return slot->numbers + first;
  if (slot->first != first) compute_block(c, &c->nodes[n], first, slot->numbers);
  slot->first = first;
  return slot->numbers;
}

static void pack_truths(const int64_t* restrict numbers, int64_t count, void* restrict out) {
  for (int64_t i = 0; i < count; i++) ((uint8_t*)out)[i] = (uint8_t)numbers[i];
}

// As read_block, for a boolean node.
static const int64_t* read_truths(computation_t* c, int n, int64_t first) {
  const tes_formula_node_t* node = &c->nodes[n];
  slot_t* slot = &c->slots[n];
  if (!slot->truths) {
    slot->truths =
        tes_arena_alloc(c->arena, (size_t)(slot->is_stored ? node->count + BLOCK : BLOCK));
    if (slot->is_stored) pack_truths(slot->numbers, node->count, slot->truths);
  }
  if (slot->is_stored) return slot->truths + first / 8;
  if (slot->first_truth == first) return slot->truths;
  slot->first_truth = first;
  int64_t count = TES_MIN(BLOCK, node->count - first);
  const int* arguments = node->arguments.items;
  if (node->op == TES_FORMULA_AND || node->op == TES_FORMULA_OR || node->op == TES_FORMULA_XOR) {
    const int64_t* words[] = {read_truths(c, arguments[0], first),
                              read_truths(c, arguments[1], first)};
    tes_numbers_apply((tes_operation_t){node->op, TES_I64, TES_I64}, words, BLOCK / 8,
                      slot->truths);
  } else if (node->op == TES_FORMULA_STRIDED) {
    read_view(node, (const char*)read_truths(c, arguments[0], 0), 1, first, count,
              (char*)slot->truths);
  } else {
    pack_truths(read_block(c, n, first), count, slot->truths);
  }
  return slot->truths;
}

// Whether a boolean node has this value anywhere from `at` up to `end`.
static bool has_truth(computation_t* c, int n, int64_t at, int64_t end, bool value) {
  for (int64_t run = 0; at < end; at += run) {
    run = TES_MIN(BLOCK - at % BLOCK, end - at);
    const char* truths = (const char*)read_truths(c, n, at - at % BLOCK);
    if (memchr(truths + at % BLOCK, value, (size_t)run)) return true;
  }
  return false;
}

// --- Whole nodes ---------------------------------------------------------------------------------

// A chip may combine floats in any order. No order rounds a sum of whole numbers that stays small.
static void combine(computation_t* c, const tes_formula_node_t* node, int64_t* total,
                    int64_t number, double* magnitude) {
  if (tes_dtype_is_float(node->dtype) && node->combiner != TES_FORMULA_MINIMUM &&
      node->combiner != TES_FORMULA_MAXIMUM) {
    double a = tes_number_to_double(*total);
    double b = tes_number_to_double(number);
    *magnitude = fmax(*magnitude, fabs(a)) + fabs(b);
    c->is_known &= node->combiner == TES_FORMULA_ADD && a == floor(a) && b == floor(b) &&
                   *magnitude <= (double)tes_float_whole_limit(node->dtype);
  }
  tes_operation_t operation = {node->combiner, node->dtype, node->dtype};
  c->is_known &= tes_numbers_apply(operation, (const int64_t*[]){total, &number}, 1, total);
}

// Folds at least one and at most BLOCK integers, by halves.
static int64_t fold_integers(const tes_formula_node_t* node, const int64_t* numbers,
                             int64_t count) {
  tes_operation_t operation = {node->combiner, node->dtype, node->dtype};
  int64_t halves[BLOCK / 2];
  for (; count > 1; count -= count / 2, numbers = halves) {
    int64_t half = count / 2;
    tes_numbers_apply(operation, (const int64_t*[]){numbers, numbers + count - half}, half, halves);
    if (count % 2) halves[half] = numbers[half];
  }
  return numbers[0];
}

static void fold(computation_t* c, const tes_formula_node_t* node, int64_t* out) {
  int64_t width = count_of(c, node, 0) / node->count;
  bool is_float = tes_dtype_is_float(node->dtype);
  for (int64_t row = 0; row < node->count; row++) {
    if (node->dtype == TES_BOOL && node->combiner != TES_FORMULA_XOR) {
      bool decides = node->combiner == TES_FORMULA_OR || node->combiner == TES_FORMULA_MAXIMUM;
      out[row] = has_truth(c, node->arguments.items[0], row * width, (row + 1) * width, decides) ==
                 decides;
      continue;
    }
    double magnitude = 0;
    for (int64_t at = row * width, run = 0; at < (row + 1) * width; at += run) {
      const int64_t* numbers =
          read_block(c, node->arguments.items[0], at - at % BLOCK) + at % BLOCK;
      run = is_float ? 1 : TES_MIN(BLOCK - at % BLOCK, (row + 1) * width - at);
      int64_t part = fold_integers(node, numbers, run);
      if (at == row * width) {
        out[row] = part;
      } else {
        combine(c, node, &out[row], part, &magnitude);
      }
    }
  }
}

static void scan(computation_t* c, const tes_formula_node_t* node, int64_t* out) {
  const int64_t* source = stored(c, node, 0);
  int64_t width = node->count / node->rows;
  double magnitude = 0;
  for (int64_t i = 0; i < node->count; i++) {
    if (i % width == 0) {
      out[i] = source[i];
      magnitude = 0;
    } else {
      out[i] = out[i - 1];
      combine(c, node, &out[i], source[i], &magnitude);
    }
  }
}

typedef struct {
  int64_t key;
  int64_t place;
} ranked_t;

static int compare_ranked(const void* left, const void* right) {
  const ranked_t* a = left;
  const ranked_t* b = right;
  if (a->key != b->key) return a->key < b->key ? -1 : 1;
  return (a->place > b->place) - (a->place < b->place);
}

static int64_t sort_key(computation_t* c, tes_dtype_t dtype, int64_t number) {
  if (dtype == TES_U64) return number ^ INT64_MIN;
  if (!tes_dtype_is_float(dtype)) return number;
  int64_t is_ordered = 0;
  tes_operation_t equal = {TES_FORMULA_EQUAL, dtype, TES_BOOL};
  tes_numbers_apply(equal, (const int64_t*[]){&number, &number}, 1, &is_ordered);
  c->is_known &= is_ordered != 0;
  return number < 0 ? -(number & INT64_MAX) : number;
}

static void order(computation_t* c, const tes_formula_node_t* node, int64_t* out) {
  tes_dtype_t dtype = c->nodes[node->arguments.items[0]].dtype;
  int64_t width = node->count / node->rows;
  ranked_t* row = TES_NEW_ARRAY(c->arena, ranked_t, width);
  for (int64_t first = 0; first < node->count; first += width) {
    for (int64_t i = 0; i < width; i++) {
      row[i] = (ranked_t){sort_key(c, dtype, stored(c, node, 0)[first + i]), i};
    }
    qsort(row, (size_t)width, sizeof *row, compare_ranked);
    for (int64_t i = 0; i < width; i++) out[first + i] = row[i].place;
  }
}

static void join(const computation_t* c, const tes_formula_node_t* node, int64_t* out) {
  for (int64_t row = 0; row < node->rows; row++) {
    for (size_t i = 0; i < node->arguments.count; i++) {
      int64_t width = count_of(c, node, i) / node->rows;
      if (width > 0) memcpy(out, stored(c, node, i) + row * width, (size_t)width * sizeof *out);
      out += width;
    }
  }
}

static int64_t index_at(const computation_t* c, const tes_formula_node_t* node, int64_t i) {
  int64_t index = stored(c, node, 1)[i];
  return index < 0 && c->nodes[node->arguments.items[1]].dtype == TES_U64 ? INT64_MAX : index;
}

static void take(const computation_t* c, const tes_formula_node_t* node, int64_t* out) {
  tes_limits_t places = {0, count_of(c, node, 0) - 1};
  for (int64_t i = 0; i < node->count; i++) {
    out[i] = stored(c, node, 0)[tes_limits_clamp(places, index_at(c, node, i))];
  }
}

static void put(computation_t* c, const tes_formula_node_t* node, int64_t* out) {
  memcpy(out, stored(c, node, 0), (size_t)node->count * sizeof *out);
  double* magnitudes = TES_NEW_ARRAY(c->arena, double, node->count);
  for (int64_t i = 0; i < count_of(c, node, 1); i++) {
    int64_t at = index_at(c, node, i);
    if (at < 0 || at >= node->count) continue;
    if (node->combiner == TES_FORMULA_PUT) {
      out[at] = stored(c, node, 2)[i];
    } else {
      combine(c, node, &out[at], stored(c, node, 2)[i], &magnitudes[at]);
    }
  }
}

static bool compute_node(computation_t* c, size_t n) {
  const tes_formula_node_t* node = &c->nodes[n];
  slot_t* slot = &c->slots[n];
  if (node->count == 0) return true;
  if (node->op == TES_FORMULA_OPERAND && !c->operands[node->operand]) return false;
  int64_t room = slot->is_stored ? node->count : BLOCK;
  int64_t* out = slot->numbers = tes_arena_try_alloc(c->arena, (size_t)room * sizeof *out);
  if (!out) return false;
  if (!slot->is_stored) return true;
  switch (node->op) {
    case TES_FORMULA_JOIN:
      join(c, node, out);
      break;
    case TES_FORMULA_TAKE:
      take(c, node, out);
      break;
    case TES_FORMULA_PUT:
      put(c, node, out);
      break;
    case TES_FORMULA_FOLD:
      fold(c, node, out);
      break;
    case TES_FORMULA_SCAN:
      scan(c, node, out);
      break;
    case TES_FORMULA_ORDER:
      order(c, node, out);
      break;
    default:
      if (!is_streamable(node->op)) return false;
      for (int64_t first = 0; first < node->count; first += BLOCK) {
        compute_block(c, node, first, out + first);
      }
  }
  return c->is_known;
}

// Computes the nodes that are stored. The caller destroys its arena.
static computation_t begin(const tes_formula_t* formula, const void* const* operands) {
  tes_arena_t* arena = tes_arena_create();
  computation_t c = {arena, formula->nodes.items, operands, plan(arena, formula), true};
  for (size_t n = 0; n < formula->nodes.count && c.is_known; n++) {
    if (c.slots[n].is_needed) c.is_known = compute_node(&c, n);
  }
  return c;
}

bool tes_formula_is_always(const tes_formula_t* formula, const void* const* operands, bool value) {
  computation_t c = begin(formula, operands);
  int n = formula->results.items[0];
  bool is_always = c.is_known && !has_truth(&c, n, 0, c.nodes[n].count, !value);
  tes_arena_destroy(c.arena);
  return is_always && c.is_known;
}

bool tes_formula_compute(const tes_formula_t* formula, const void* const* operands,
                         void* const* out_results) {
  computation_t c = begin(formula, operands);
  for (size_t i = 0; i < formula->results.count && c.is_known; i++) {
    int n = formula->results.items[i];
    for (int64_t first = 0; first < c.nodes[n].count; first += BLOCK) {
      int64_t count = TES_MIN(BLOCK, c.nodes[n].count - first);
      if (c.nodes[n].dtype == TES_BOOL) {
        memcpy((char*)out_results[i] + first, read_truths(&c, n, first), (size_t)count);
      } else {
        tes_numbers_store(c.nodes[n].dtype, out_results[i], first, count, read_block(&c, n, first));
      }
    }
  }
  tes_arena_destroy(c.arena);
  return c.is_known;
}
