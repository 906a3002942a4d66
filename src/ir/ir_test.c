#include <string.h>

#include "src/ir/ops.h"
#include "src/ir/program.h"
#include "tests/harness/test.h"

static tes_ir_t* create(tes_diag_t* diag) {
  *diag = (tes_diag_t){.arena = tes_arena_create()};
  return tes_ir_create(diag);
}

static void destroy(tes_ir_t* ir) {
  tes_arena_t* arena = ir->arena;
  tes_ir_destroy(ir);
  tes_arena_destroy(arena);
}

static MlirModule parse(tes_ir_t* ir, const char* text) {
  MlirModule module = {0};
  EXPECT_EQ(tes_ir_parse(ir, "test.mlir", (tes_bytes_t){text, strlen(text)}, &module), TES_OK);
  return module;
}

TEST(ir, every_memref_type_decodes_to_what_it_was_made_of) {
  tes_diag_t diag;
  tes_ir_t* ir = create(&diag);
  for (int dtype = 0; dtype < TES_DTYPE_COUNT; dtype++) {
    for (int space = 0; space < TES_SPACE_COUNT; space++) {
      tes_shape_t shape = {(tes_dtype_t)dtype, 2, {TES_DYNAMIC, 128}};
      tes_type_t type;
      EXPECT_TRUE(tes_type_decode(tes_memref_type(ir, &shape, (tes_space_t)space), &type));
      EXPECT_EQ(type.space, space);
      EXPECT_STREQ(tes_dtype_info(type.shape.dtype)->mlir, tes_dtype_info(shape.dtype)->mlir);
      EXPECT_TRUE(type.shape.dims[0] == TES_DYNAMIC && type.shape.dims[1] == 128);
    }
  }
  destroy(ir);
}

TEST(ir, a_location_is_the_users_stack_without_jaxs_frames) {
  tes_diag_t diag;
  tes_ir_t* ir = create(&diag);
  MlirModule module = parse(
      ir,
      "\"a.b\"() : () -> () loc(\"get\"(callsite(\"f\"(\"jax/_src/x.py\":1:0 to :9) at callsite("
      "\"build.<locals>.load\"(\"k.py\":7:4 to :9) at \"kernel\"(\"k.py\":12:2 to :8)))))");
  const tes_loc_t* loc = tes_op_loc(ir, mlirBlockGetFirstOperation(mlirModuleGetBody(module)));
  EXPECT_STREQ(tes_loc_function(loc), "load");
  EXPECT_TRUE(loc->line == 7 && loc->column == 5);
  EXPECT_TRUE(loc->caller && loc->caller->line == 12 && !loc->caller->caller);
  destroy(ir);
}

TEST(ir, simplifying_drops_unused_views_but_keeps_a_loop_that_may_not_end) {
  tes_diag_t diag;
  tes_ir_t* ir = create(&diag);
  MlirModule module = parse(ir,
                            "func.func @k(%go: i1, %x: memref<1x8xf32, 1>) {"
                            "  %v = \"tes.squeeze\"(%x) : (memref<1x8xf32, 1>) -> memref<8xf32, 1>"
                            "  scf.while : () -> () { scf.condition(%go) } do { scf.yield }"
                            "  return }");
  EXPECT_EQ(tes_ir_simplify(ir, module), TES_OK);
  const char* text = tes_ir_print(ir, mlirModuleGetOperation(module), 0);
  EXPECT_CONTAINS(text, "scf.while");
  EXPECT_TRUE(strstr(text, "tes.") == NULL);
  destroy(ir);
}

TEST(ir, arrays_of_llvm_parse_and_arrays_of_no_number_do_not) {
  tes_diag_t diag;
  tes_ir_t* ir = create(&diag);
  MlirModule module = parse(ir, "\"a.b\"() {t = !other.struct<(array<8 x i8>)>} : () -> ()");
  const char* bad = "\"a.b\"() {t = array<index: 1>} : () -> ()";
  EXPECT_EQ(tes_ir_parse(ir, "test.mlir", (tes_bytes_t){bad, strlen(bad)}, &module), TES_INVALID);
  destroy(ir);
}

TEST(ir, splits_of_one_dimension_go_from_major_to_minor) {
  tes_mesh_t mesh = {2, {2, 3}};
  tes_port_t port = {.global = {TES_F32, 1, {12}}, .split_count = 2, .splits = {{0, 1}, {0, 0}}};
  const int64_t expected[] = {0, 4, 8, 2, 6, 10};  // as JAX places P(("y", "x"))
  for (int device = 0; device < 6; device++) {
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(&port, &mesh, device, offsets);
    EXPECT_EQ(offsets[0], expected[device]);
  }
}
