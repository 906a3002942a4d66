// Random chains of slices and reshapes, against a list of the elements that each should pick.

#include "src/machine/core/view.h"

#include "tests/harness/test.h"

#define MOST_ELEMENTS 512
#define OUTSIDE (-1)

typedef struct {
  tes_shape_t shape;
  int64_t elements[MOST_ELEMENTS];  // each one's place in the memory, or OUTSIDE
} listed_t;

static int64_t below(uint64_t* state, int64_t bound) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(*state >> 33) % bound;
}

static void slice_list(listed_t* list, int dim, int64_t offset, int64_t size) {
  listed_t old = *list;
  int64_t inner = 1;
  for (int d = dim + 1; d < old.shape.rank; d++) inner *= old.shape.dims[d];
  list->shape.dims[dim] = size;
  for (int64_t i = 0; i < tes_shape_elements(&list->shape); i++) {
    int64_t index = i / inner % size + offset;
    int64_t from = (i / inner / size * old.shape.dims[dim] + index) * inner + i % inner;
    list->elements[i] = index < 0 || index >= old.shape.dims[dim] ? OUTSIDE : old.elements[from];
  }
}

static bool is_inside(const listed_t* list) {
  for (int64_t i = 0; i < tes_shape_elements(&list->shape); i++) {
    if (list->elements[i] == OUTSIDE) return false;
  }
  return true;
}

static tes_shape_t random_factors(uint64_t* state, int64_t count) {
  tes_shape_t shape = {.dtype = TES_F32, .rank = 1 + (int)below(state, 4)};
  for (int d = 0; d < shape.rank - 1; d++) {
    do {
      shape.dims[d] = 1 + below(state, 8);
    } while (count % shape.dims[d] != 0);
    count /= shape.dims[d];
  }
  shape.dims[shape.rank - 1] = count;
  return shape;
}

static bool picks_the_same(const tes_view_t* view, const listed_t* list, int64_t longest) {
  int64_t count = 0;
  for (tes_runs_t r = tes_runs_begin(view, longest); r.left; tes_runs_next(&r)) {
    for (int64_t i = 0; i < r.length; i++, count++) {
      if (list->elements[r.done + i] != r.at + i * r.stride) return false;
    }
  }
  return count == tes_shape_elements(&list->shape);
}

TEST(view, agrees_with_a_list_of_elements) {
  int reshaped = 0;
  int overruns = 0;
  for (uint64_t seed = 0; seed < 3000; seed++) {
    uint64_t state = seed;
    listed_t list = {.shape = random_factors(&state, 480)};
    for (int i = 0; i < 480; i++) list.elements[i] = i;
    tes_view_t view;
    tes_view_whole(&view, NULL, 0, &list.shape);
    for (int step = 0; step < 6; step++) {
      if (below(&state, 3) == 0 && is_inside(&list)) {
        tes_shape_t shape = random_factors(&state, tes_shape_elements(&list.shape));
        if (!tes_view_reshape(&view, &shape)) break;
        list.shape = shape;
        reshaped++;
      } else {
        int dim = (int)below(&state, list.shape.rank);
        int64_t size = 1 + below(&state, list.shape.dims[dim]);
        int64_t slack = below(&state, 4) == 0;
        int64_t offset = below(&state, list.shape.dims[dim] - size + 1 + 2 * slack) - slack;
        tes_view_slice(&view, dim, offset, size, 1);
        slice_list(&list, dim, offset, size);
      }
      ASSERT_EQ(tes_view_overrun(&view) == NULL, is_inside(&list));
      overruns += !is_inside(&list);
      if (is_inside(&list)) ASSERT_TRUE(picks_the_same(&view, &list, 1 + below(&state, 600)));
    }
  }
  EXPECT_TRUE(reshaped > 1000 && overruns > 1000);
}

TEST(view, a_bitcast_and_its_inverse_cancel) {
  tes_memory_t memory = {.shape = {TES_BF16, 3, {2, 8, 128}}, .bits = 16};
  const tes_dtype_t through[] = {TES_I32, TES_I8, TES_I4, TES_I32, TES_I4};
  tes_view_t view;
  tes_view_whole(&view, &memory, 0, &memory.shape);
  tes_view_slice(&view, 1, 2, 4, 1);
  for (size_t i = 0; i < TES_COUNT(through); i++) {
    ASSERT_TRUE(tes_view_bitcast(&view, through[i]));
    EXPECT_EQ(view.dims[1].size, 4 * 16 / tes_dtype_bits(through[i]));
    EXPECT_EQ(tes_view_bytes(&view), 2 * 4 * 128 * 2);
  }
  ASSERT_TRUE(tes_view_bitcast(&view, TES_BF16));
  EXPECT_EQ(view.offset, 2 * 128);
  EXPECT_EQ(view.dims[0].stride, 8 * 128);
  EXPECT_EQ(view.dims[1].stride, 128);
}

// Slices rows of a matrix again and again, and then takes every `step`th. A row is in range if it
// lies between `low` and `high`, which each slice draws in.
TEST(view, clips_to_the_rows_in_range_or_in_the_array) {
  enum { ROWS = 12, COLUMNS = 3 };
  uint64_t state = 5;
  for (int trial = 0; trial < 20000; trial++) {
    tes_view_t view;
    tes_view_whole(&view, NULL, 0, &(tes_shape_t){TES_F32, 2, {ROWS, COLUMNS}});
    int64_t first = 0, size = ROWS, low = 0, high = ROWS;
    int step = 1;
    for (int64_t left = below(&state, 3); left >= 0; left--) {
      low = TES_MAX(low, first);
      high = TES_MIN(high, first + size);
      int64_t offset = below(&state, 14) - 4;
      size = 1 + below(&state, 10);
      step = left ? 1 : (int)below(&state, 4);
      tes_view_slice(&view, 0, offset, size, step);
      first += offset;
    }
    for (int wide = 0; wide < 2; wide++) {
      tes_view_t part = view, twin;
      tes_view_whole(&twin, NULL, 0, &(tes_shape_t){TES_F32, 2, {size, COLUMNS}});
      ASSERT_TRUE(tes_view_clip(&part, &twin, wide ? TES_CLIP_TO_ARRAY : TES_CLIP_TO_RANGE));
      int64_t count = 0;
      for (int64_t i = 0; i < size; i++) {
        int64_t row = first + i * step;
        if (row < (wide ? 0 : low) || row >= (wide ? ROWS : high)) continue;
        ASSERT_EQ(part.offset + count * part.dims[0].stride, row * COLUMNS);
        ASSERT_EQ(twin.offset + count * twin.dims[0].stride, i * COLUMNS);
        count++;
      }
      ASSERT_EQ(tes_view_elements(&part), count * COLUMNS);
      ASSERT_EQ(tes_view_elements(&twin), count * COLUMNS);
    }
  }
}
