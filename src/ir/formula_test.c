#include "src/ir/formula.h"

#include "tests/harness/test.h"

// The nodes that every case has before its own.
enum { SIX_INTS, TWO_INTS, SIX_FLOATS, SIX_FLAGS, NO_INTS, OWN };

static const tes_shape_t operands[] = {
    [SIX_INTS] = {TES_I32, 2, {2, 3}}, [TWO_INTS] = {TES_I32, 1, {2}},
    [SIX_FLOATS] = {TES_F32, 1, {6}},  [SIX_FLAGS] = {TES_BOOL, 1, {6}},
    [NO_INTS] = {TES_I32, 1, {0}},
};

static bool passes(tes_formula_node_t own) {
  tes_formula_node_t nodes[OWN + 1] = {[OWN] = own};
  for (int i = 0; i < OWN; i++) {
    nodes[i] = (tes_formula_node_t){.op = TES_FORMULA_OPERAND,
                                    .dtype = operands[i].dtype,
                                    .count = tes_shape_elements(&operands[i]),
                                    .operand = i};
  }
  tes_formula_t formula = {{nodes, OWN + 1, OWN + 1}, {(int[]){OWN}, 1, 1}};
  return !tes_formula_check(&formula, operands, OWN);
}

#define OF(...) .arguments = {(int[]){__VA_ARGS__}, TES_COUNT(((int[]){__VA_ARGS__})), 0}
#define PASSES(name, type, elements, ...) \
  passes((tes_formula_node_t){            \
      .op = TES_FORMULA_##name, .dtype = (type), .count = (elements), __VA_ARGS__})

static bool view_passes(int64_t count, tes_formula_view_t view) {
  return PASSES(STRIDED, TES_I32, count, OF(SIX_INTS), .view = &view);
}

TEST(formula, a_view_stays_inside_its_argument) {
  EXPECT_TRUE(view_passes(6, (tes_formula_view_t){3, 2, {2, 3}, {-3, 1}}));
  EXPECT_TRUE(!view_passes(6, (tes_formula_view_t){2, 2, {2, 3}, {-3, 1}}));
  EXPECT_TRUE(!view_passes(6, (tes_formula_view_t){4, 2, {2, 3}, {-3, 1}}));
  EXPECT_TRUE(!view_passes(5, (tes_formula_view_t){3, 2, {2, 3}, {-3, 1}}));
  EXPECT_TRUE(!view_passes(6, (tes_formula_view_t){0, 2, {-2, -3}, {0, 0}}));
  EXPECT_TRUE(!view_passes(5, (tes_formula_view_t){0, 1, {5}, {INT64_C(1) << 62}}));
  EXPECT_TRUE(!view_passes(1, (tes_formula_view_t){.rank = TES_MAX_RANK + 1}));
}

TEST(formula, arguments_come_first_and_fit) {
  EXPECT_TRUE(PASSES(ADD, TES_I32, 6, OF(SIX_INTS, SIX_INTS)));
  EXPECT_TRUE(!PASSES(ADD, TES_I32, 6, OF(SIX_INTS, OWN)));
  EXPECT_TRUE(!PASSES(ADD, TES_I32, 6, OF(SIX_INTS, -1)));
  EXPECT_TRUE(!PASSES(ADD, TES_I32, 6, OF(SIX_INTS)));
  EXPECT_TRUE(!PASSES(ADD, TES_I32, 6, OF(SIX_INTS, TWO_INTS)));
  EXPECT_TRUE(!PASSES(AND, TES_F32, 6, OF(SIX_FLOATS, SIX_FLOATS)));
  EXPECT_TRUE(PASSES(LESS, TES_BOOL, 6, OF(SIX_FLOATS, SIX_FLOATS)));
  EXPECT_TRUE(!PASSES(LESS, TES_BOOL, 6, OF(SIX_FLOATS, SIX_INTS)));
  EXPECT_TRUE(PASSES(SELECT, TES_I32, 6, OF(SIX_FLAGS, SIX_INTS, SIX_INTS)));
  EXPECT_TRUE(!PASSES(SELECT, TES_I32, 6, OF(SIX_INTS, SIX_INTS, SIX_INTS)));
  EXPECT_TRUE(!PASSES(CONVERT, TES_SEMAPHORE, 6, OF(SIX_INTS)));
  EXPECT_TRUE(!PASSES(OPERAND, TES_I32, 6, .operand = OWN));
  EXPECT_TRUE(!PASSES(OPERAND, TES_I32, 6, .operand = TWO_INTS));
  EXPECT_TRUE(!PASSES(CONSTANT, TES_BOOL, 1, .elements = "\2"));
}

TEST(formula, indices_and_rows_fit) {
  EXPECT_TRUE(PASSES(TAKE, TES_F32, 2, OF(SIX_FLOATS, TWO_INTS)));
  EXPECT_TRUE(!PASSES(TAKE, TES_I32, 6, OF(SIX_INTS, SIX_FLOATS)));
  EXPECT_TRUE(!PASSES(TAKE, TES_I32, 2, OF(NO_INTS, TWO_INTS)));
  EXPECT_TRUE(
      PASSES(PUT, TES_I32, 6, OF(SIX_INTS, TWO_INTS, TWO_INTS), .combiner = TES_FORMULA_PUT));
  EXPECT_TRUE(
      !PASSES(PUT, TES_I32, 6, OF(SIX_INTS, SIX_INTS, TWO_INTS), .combiner = TES_FORMULA_PUT));
  EXPECT_TRUE(PASSES(JOIN, TES_I32, 8, OF(SIX_INTS, TWO_INTS), .rows = 2));
  EXPECT_TRUE(!PASSES(JOIN, TES_I32, 8, OF(SIX_INTS, TWO_INTS), .rows = 4));
  EXPECT_TRUE(!PASSES(JOIN, TES_I32, 10, OF(SIX_INTS, TWO_INTS), .rows = 2));
  EXPECT_TRUE(PASSES(FOLD, TES_I32, 2, OF(SIX_INTS), .rows = 2, .combiner = TES_FORMULA_OR));
  EXPECT_TRUE(!PASSES(FOLD, TES_I32, 2, OF(NO_INTS), .rows = 2, .combiner = TES_FORMULA_OR));
  EXPECT_TRUE(!PASSES(SCAN, TES_I32, 6, OF(SIX_INTS), .rows = 2, .combiner = TES_FORMULA_LESS));
  EXPECT_TRUE(!PASSES(ORDER, TES_I32, 6, OF(SIX_INTS), .rows = 0));
  EXPECT_TRUE(PASSES(ROWS, TES_F32, 4, OF(SIX_INTS, TWO_INTS), .rows = 2, .name = "op"));
  EXPECT_TRUE(!PASSES(ROWS, TES_F32, 3, OF(SIX_INTS, TWO_INTS), .rows = 3, .name = "op"));
  EXPECT_TRUE(!PASSES(EACH, TES_F32, 6, OF(TWO_INTS), .name = "op"));
  EXPECT_TRUE(!PASSES(MIXED, TES_F32, 6, OF(TWO_INTS)));
}
