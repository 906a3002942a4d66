#include "src/ir/op_table.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "src/ir/ops.h"
#include "tests/harness/test.h"

typedef struct {
  tes_diag_t diag;
  tes_ir_t* ir;
  tes_ops_t ops;  // of the function's body
} fixture_t;

// The body sees the references %a and %b, the semaphore %s, the integer %i and the tile %t.
static void parse(fixture_t* f, const char* body) {
  *f = (fixture_t){.diag = {.arena = tes_arena_create()}};
  f->ir = tes_ir_create(&f->diag);
  const char* text =
      tes_format(f->diag.arena,
                 "!m = memref<8xf32> !s = memref<!tpu.dma_semaphore> !t = vector<8xf32>\n"
                 "func.func @k(%%a: !m, %%b: !m, %%s: !s, %%i: i32, %%t: !t) { %s\nreturn }",
                 body);
  MlirModule module;
  ASSERT_EQ(tes_ir_parse(f->ir, "k.mlir", (tes_bytes_t){text, strlen(text)}, &module), TES_OK);
  f->ops = tes_op_collect_all(f->ir, mlirBlockGetFirstOperation(mlirModuleGetBody(module)));
}

static void release(fixture_t* f) {
  tes_ir_destroy(f->ir);
  tes_arena_destroy(f->diag.arena);
}

static const char* const spellings[TES_OP_KIND_COUNT] = {
#define TES_OP(kind, ...) [TES_OP_##kind] = #kind,
#define TES_COMPILER_OP TES_OP
#include "src/ir/op_rows.inc"
};

TEST(op_table, each_kind_is_spelt_like_its_name_and_is_found_by_it) {
  for (tes_op_kind_t kind = TES_OP_UNKNOWN + 1; kind < TES_OP_KIND_COUNT; kind++) {
    const char* name = tes_op_info(kind)->name;
    char spelling[64] = {0};
    for (size_t i = 0; name[i]; i++) spelling[i] = (char)(name[i] == '.' ? '_' : toupper(name[i]));
    EXPECT_STREQ(spellings[kind], spelling);
    EXPECT_EQ(tes_op_kind_named(tes_ref(name)), kind);
  }
}

TEST(op_table, mlir_knows_each_op_of_its_own_dialects) {
  static const char* const loaded[] = {"arith.", "func.", "math.", "memref.", "scf.", "vector."};
  fixture_t f;
  parse(&f, "");
  int checked = 0;
  for (tes_op_kind_t kind = 0; kind < TES_OP_KIND_COUNT; kind++) {
    const char* name = tes_op_info(kind)->name;
    if (kind == TES_OP_VECTOR_SPLAT) continue;  // older Mosaic modules have it
    for (size_t i = 0; i < TES_COUNT(loaded); i++) {
      if (!tes_starts_with(name, loaded[i])) continue;
      checked++;
      if (!mlirContextIsRegisteredOperation(f.ir->context, tes_ref(name))) FAIL("%s", name);
    }
  }
  EXPECT_TRUE(checked > 80);
  release(&f);
}

// What a row must say of an op that takes references, since passes would else move or drop it.
TEST(op_table, rows_agree_with_themselves) {
  for (tes_op_kind_t kind = TES_OP_UNKNOWN + 1; kind < TES_OP_KIND_COUNT; kind++) {
    const tes_op_info_t* info = tes_op_info(kind);
    const tes_op_signature_t* signature = &info->signature;
    bool is_pure = tes_op_kind_is_pure(kind);
    bool is_view = info->traits & TES_TRAIT_VIEW;
    bool passes_view_on = signature->parameters[0].use == TES_USE_VIEW &&
                          signature->parameters[0].arity == TES_EXACTLY_ONE &&
                          signature->result == TES_USE_VIEW;
    if (is_view != passes_view_on) {
      FAIL("%s: a view is what gives its first operand's memory", info->name);
    }
    if (is_pure && signature->result == TES_USE_NONE) FAIL("%s does nothing at all", info->name);
    if (is_pure && tes_op_signature_find(signature, TES_USE_SEMAPHORES) >= 0) {
      FAIL("%s takes semaphores and has no effect", info->name);
    }
    if ((info->traits & TES_TRAIT_ELEMENTWISE) && !is_pure) FAIL("%s is not pure", info->name);
  }
}

TEST(op_table, an_unknown_op_may_do_anything) {
  fixture_t f;
  parse(&f, "%v = \"tpu.teleport\"(%a) : (!m) -> !m");
  MlirOperation op = f.ops.items[0];
  EXPECT_EQ(tes_op_kind(op), TES_OP_UNKNOWN);
  EXPECT_FALSE(tes_op_only_computes(op));
  EXPECT_FALSE(tes_op_has_trait(op, TES_TRAIT_VIEW));
  EXPECT_FALSE(tes_op_allocates(op));
  EXPECT_TRUE(tes_op_has_effect(op, TES_EFFECT_SIGNALS));
  EXPECT_TRUE(tes_op_in_dialect(op, TES_DIALECT_TPU));
  EXPECT_EQ(tes_op_use(op, 0), TES_USE_UNKNOWN);
  release(&f);
}

TEST(op_table, segments_decide_which_operand_a_dma_writes) {
  fixture_t f;
  parse(&f,
        "\"tpu.enqueue_dma\"(%a, %b, %s) {operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>}"
        " : (!m, !m, !s) -> ()\n"
        "\"tpu.enqueue_dma\"(%a, %s, %b, %s, %i, %i)"
        " {operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 1>} : (!m, !s, !m, !s, i32, i32) -> "
        "()");
  MlirOperation local = f.ops.items[0];
  MlirOperation remote = f.ops.items[1];
  EXPECT_EQ(tes_op_use(local, 0), TES_USE_READ);
  EXPECT_EQ(tes_op_use(local, 1), TES_USE_WRITTEN);
  EXPECT_EQ(tes_op_use(remote, 1), TES_USE_SEMAPHORES);
  EXPECT_EQ(tes_op_use(remote, 2), TES_USE_WRITTEN);
  EXPECT_EQ(tes_op_use(remote, 4), TES_USE_INDEX);
  EXPECT_EQ(tes_op_use(remote, 5), TES_USE_INDEX);
  EXPECT_EQ(tes_op_use(remote, 6), TES_USE_UNKNOWN);
  release(&f);
}

TEST(op_table, a_wgmma_reads_its_first_operand_only_if_that_is_in_memory) {
  fixture_t f;
  parse(&f,
        "%x = \"hopper.wgmma\"(%a, %b, %t) : (!m, !m, !t) -> !t\n"
        "%y = \"hopper.wgmma\"(%t, %b, %t) : (!t, !m, !t) -> !t");
  EXPECT_EQ(tes_op_use(f.ops.items[0], 0), TES_USE_READ);
  EXPECT_EQ(tes_op_use(f.ops.items[1], 0), TES_USE_DATA);
  EXPECT_EQ(tes_op_use(f.ops.items[1], 1), TES_USE_READ);
  release(&f);
}

TEST(op_table, every_view_leads_back_to_its_root) {
  for (tes_op_kind_t kind = 0; kind < TES_OP_KIND_COUNT; kind++) {
    if (!(tes_op_info(kind)->traits & TES_TRAIT_VIEW)) continue;
    char body[256];
    const char* name = tes_op_info(kind)->name;
    (void)snprintf(body, sizeof body,
                   "%%x = \"%s\"(%%b) : (!m) -> !m %%y = \"tpu.annotate\"(%%x) : (!m) -> !m", name);
    fixture_t f;
    parse(&f, body);
    MlirValue root = tes_reference_root(mlirOperationGetResult(f.ops.items[1], 0));
    if (!mlirValueEqual(root, mlirOperationGetOperand(f.ops.items[0], 0))) FAIL("%s", name);
    release(&f);
  }
}
