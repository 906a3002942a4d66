#include "src/expand/grid.h"
#include "src/expand/recipe.h"
#include "src/expand/scalar.h"
#include "src/ir/factor.h"
#include "tests/harness/test.h"

// A builder in a function of two unknown i32 values.
typedef struct {
  tes_diag_t diag;
  tes_builder_t b;
  MlirOperation function;
  MlirValue x;
  MlirValue y;
} fixture_t;

static void set_up(fixture_t* f) {
  f->diag = (tes_diag_t){.arena = tes_arena_create()};
  tes_ir_t* ir = tes_ir_create(&f->diag);
  MlirLocation loc = tes_ir_location(ir, TES_NOWHERE);
  tes_builder_t top = tes_builder_at_end(ir, mlirModuleGetBody(tes_ir_module_create(ir, loc)), loc);
  MlirType i32 = tes_scalar_type(ir, TES_I32);
  f->function = tes_build_function(&top, "f", TES_TYPES(i32, i32), TES_NO_TYPES, &f->b);
  f->x = mlirBlockGetArgument(f->b.block, 0);
  f->y = mlirBlockGetArgument(f->b.block, 1);
}

static void tear_down(fixture_t* f) {
  tes_ir_destroy(f->b.ir);
  tes_arena_destroy(f->diag.arena);
}

static int64_t constant(MlirValue value) {
  int64_t result;
  return tes_value_as_int(value, &result) ? result : -1;
}

TEST(grid, steps_are_row_major) {
  fixture_t f;
  set_up(&f);
  MlirValue extents[] = {tes_build_i32(&f.b, 2), tes_build_i32(&f.b, 3), tes_build_i32(&f.b, 4)};
  tes_grid_t grid;
  EXPECT_EQ(tes_grid_create(&f.b, f.function, (tes_values_t){extents, 3}, &grid), TES_OK);
  EXPECT_EQ(constant(tes_grid_size(&f.b, &grid)), 24);
  int step = 0;
  for (int i = 0; i < 2; i++) {
    for (int j = 0; j < 3; j++) {
      for (int k = 0; k < 4; k++) {
        tes_values_t indices = tes_grid_indices(&f.b, &grid, tes_build_i32(&f.b, step++));
        EXPECT_EQ(constant(indices.items[0]), i);
        EXPECT_EQ(constant(indices.items[1]), j);
        EXPECT_EQ(constant(indices.items[2]), k);
      }
    }
  }
  tear_down(&f);
}

TEST(grid, refuses_more_steps_than_an_i32_counts) {
  fixture_t f;
  set_up(&f);
  MlirValue extent = tes_build_i32(&f.b, 65536);
  tes_grid_t grid;
  EXPECT_EQ(tes_grid_create(&f.b, f.function, TES_VALUES(extent, f.x, extent), &grid), TES_INVALID);
  EXPECT_CONTAINS(tes_diag_render(&f.diag), "4294967296 steps");
  tear_down(&f);
}

TEST(scalar, factors) {
  fixture_t f;
  set_up(&f);
  MlirValue rows = tes_scalar_mul(&f.b, f.x, tes_build_i32(&f.b, 24));
  MlirValue columns = tes_build_binary(&f.b, TES_OP_ARITH_SHLI, f.y, tes_build_i32(&f.b, 7));
  EXPECT_EQ(tes_value_factor(f.x), 1);
  EXPECT_EQ(tes_value_factor(rows), 24);
  EXPECT_EQ(tes_value_factor(tes_scalar_add(&f.b, rows, columns)), 8);
  EXPECT_EQ(tes_value_factor(tes_scalar_offset(&f.b, rows, -3)), 3);
  EXPECT_EQ(tes_value_factor(tes_scalar_div(&f.b, rows, f.y)), 1);
  MlirValue doubled = rows;
  for (int i = 0; i < 200; i++) doubled = tes_scalar_add(&f.b, doubled, doubled);
  EXPECT_EQ(24 % tes_value_factor(doubled), 0);  // and it does not walk 2^200 paths
  tear_down(&f);
}

TEST(recipe, holds_only_what_the_value_needs) {
  fixture_t f;
  set_up(&f);
  MlirValue square = tes_scalar_mul(&f.b, f.x, f.x);
  tes_scalar_mul(&f.b, square, f.y);
  MlirValue wanted = tes_scalar_add(&f.b, square, f.x);
  tes_recipe_t recipe = tes_recipe_of(f.b.ir, f.b.block, TES_VALUES(wanted));
  EXPECT_EQ(recipe.ops.count, 2);
  EXPECT_TRUE(tes_recipe_uses_argument(&recipe, 0));
  EXPECT_FALSE(tes_recipe_uses_argument(&recipe, 1));
  tear_down(&f);
}
