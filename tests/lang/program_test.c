// What the front end hands on: parameters, ports, launches, and the shape of the IR.

#include <string.h>

#include "src/ir/ops.h"
#include "tests/harness/test.h"
#include "tests/lang/compile.h"

static tes_ops_t ops_named(compilation_t* c, const char* name) {
  EXPECT_STREQ(c->messages, "");
  if (c->status != TES_OK) return (tes_ops_t){0};
  MlirOperation function = c->program.kernels.items[0]->function;
  return name ? tes_op_collect(c->ir, function, tes_op_kind_named(tes_ref(name)))
              : tes_op_collect_all(c->ir, function);
}

static size_t count_ops(const char* text, const char* flags, const char* name) {
  compilation_t* c = compile_text(text, flags);
  size_t count = ops_named(c, name).count;
  compilation_destroy(c);
  return count;
}

TEST(constants, follow_the_manual) {
  compilation_t* c = compile_text(
      "static_assert(1 + 2 * 3 == 7 && 1 << 2 + 1 == 8 && 6 & 3 == 2 && (5 | 2 ^ 1) == 7)\n"
      "static_assert(-7 / 2 == -3 && -7 % 2 == -1 && ~5 == -6 && 0xff == 255 && 7 / 2.0 == 3.5)\n"
      "static_assert((false ? 1 / 0 : 2) == 2 && (true || 1 / 0 == 1) && !(false && 1 / 0 == 1))\n"
      "static_assert(cdiv(9, 8) == 2 && min(3, 2) == 2 && max(1, 2.5) == 2.5 && abs(-3) == 3)\n"
      "static_assert(i32(-2.9) == -2 && sqrt(16) == 4.0 && clamp(9, 0, 5) == 5 && 2 <= 2)\n"
      "static_assert(bf16[8, [2, 4]].shape == [8, 2, 4] && i4[8].bytes == 4 && f32 != bf16)\n"
      "static_assert(f16.max == 65504 && f8e4m3fn.max == 448 && f4e2m1fn.min == -6)\n"
      "static_assert(u8.max == 255 && i4.min == -8 && flatten([1, [[2], 3]]) == [1, 2] + [3])\n"
      "static_assert(target.is_megacore && target.generation == 5 && target.name == \"tpu_v5p\")\n"
      "kernel k() {}",
      "tpu_v5p");
  EXPECT_STREQ(c->messages, "");
  compilation_destroy(c);
}

TEST(params, take_defines_and_are_recorded) {
  compilation_t* c = compile_text(
      "param N = 1 / 0, T = f32, EPS = 0.5, ON = false, NAME = \"a\", S = HBM, HALF = N / 2\n"
      "kernel k() {}",
      "N=1 N=4*2 T=bfloat16 EPS=1 ON=True NAME=x+y S=VMEM");
  static const char* const expected[] = {"8", "bf16", "1.0", "true", "x+y", "VMEM", "4"};
  EXPECT_STREQ(c->messages, "");
  EXPECT_EQ(c->program.params.count, TES_COUNT(expected));
  for (size_t i = 0; i < TES_MIN(c->program.params.count, TES_COUNT(expected)); i++) {
    EXPECT_STREQ(c->program.params.items[i].value, expected[i]);
  }
  compilation_destroy(c);
}

TEST(ports, join_the_devices_unless_replicated) {
  compilation_t* c = compile_text(
      "param D = 2\nkernel k(x: f32[8, 128], w: f32[8, 128] replicated) -> (y: f32[D, 128]) "
      "devices D {}",
      "--devices=6");
  if (EXPECT_EQ(c->status, TES_OK)) {
    EXPECT_EQ(c->program.inputs.items[0].global.dims[0], 48);
    EXPECT_EQ(c->program.inputs.items[1].global.dims[0], 8);
    EXPECT_EQ(c->program.outputs.items[0].global.dims[0], 36);
  }
  compilation_destroy(c);
}

TEST(launches, take_only_the_buffers_that_they_use) {
  compilation_t* c = compile_text(
      "program p(x: f32[8, 128], unused: f32[8, 128]) -> (y: f32[8, 128]) {\n"
      "  scratch done: dma_sem\n"
      "  for i in 2 { kernel step { start(copy(x, y, done)) } }\n"
      "}",
      "");
  if (EXPECT_EQ(c->program.kernels.count, 2)) {
    const tes_kernel_t* first = c->program.kernels.items[0];
    const tes_kernel_t* second = c->program.kernels.items[1];
    EXPECT_EQ(first->input_count, 2);
    EXPECT_EQ(first->arguments[2].alias, -1);
    EXPECT_STREQ(first->arguments[first->arguments[3].alias].name, "done");
    EXPECT_STREQ(second->name, "step_2");
    EXPECT_STREQ(second->arguments[second->arguments[3].alias].name, "y");
  }
  compilation_destroy(c);
}

TEST(library, starts_all_copies_then_waits_on_one_semaphore) {
  compilation_t* c = compile_text(
      "kernel k(x: f32[2, 8, 128]) -> (y: f32[2, 8, 128]) {\n"
      "  sync_copy([], [])\n"
      "  sync_copy([x[0], [x[1]]], [y[1], [y[0]]])\n"
      "}",
      "");
  tes_text_t order = {.arena = c->diag.arena};
  tes_ops_t ops = ops_named(c, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    if (!tes_starts_with(tes_op_name(ops.items[i]), "tpu.")) continue;
    tes_text_printf(&order, "%s ", tes_op_name(ops.items[i]) + strlen("tpu."));
    EXPECT_EQ(tes_op_loc(c->ir, ops.items[i])->line, 3);
  }
  EXPECT_STREQ(tes_text_string(&order),
               "region sem_alloc enqueue_dma enqueue_dma wait_dma2 wait_dma2 yield ");
  compilation_destroy(c);
}

TEST(library, core_helpers_vanish_on_one_core) {
  static const char source_text[] =
      "kernel k() -> (y: i32[1] in SMEM) cores target.cores {\n"
      "  scratch met: sem\n"
      "  run_on_first_core { y[0] = 1 }\n"
      "  core_barrier(met)\n"
      "}";
  EXPECT_EQ(count_ops(source_text, "tpu_v5e", "scf.if") +
                count_ops(source_text, "tpu_v5e", "tpu.sem_wait"),
            0);
  EXPECT_EQ(count_ops(source_text, "tpu_v5e", "tes.store"), 1);
  EXPECT_EQ(count_ops(source_text, "tpu_v5p", "scf.if"), 3);
  EXPECT_EQ(count_ops(source_text, "tpu_v5p", "tpu.sem_wait"), 1);
}

TEST(locations, hold_the_call_stack) {
  compilation_t* c = compile_text(
      "fn inner(s) { signal(s) }\nfn outer(s) { inner(s) }\nkernel k() { scratch s: sem; outer(s) "
      "}",
      "");
  tes_ops_t signals = ops_named(c, "tpu.sem_signal");
  tes_text_t stack = {.arena = c->diag.arena};
  for (const tes_loc_t* loc = signals.count ? tes_op_loc(c->ir, signals.items[0]) : NULL; loc;
       loc = loc->caller) {
    tes_text_printf(&stack, "%s:%d:%d ", loc->function, loc->line, loc->column);
  }
  EXPECT_STREQ(tes_text_string(&stack), "inner:1:15 outer:2:15 k:3:30 ");
  compilation_destroy(c);
}

TEST(dot, accumulates_in_place_only_if_nothing_else_holds_the_product) {
  static const char source_text[] =
      "param NAMED = false\n"
      "kernel k(x: f32[128, 128] in VMEM) -> (y: f32[128, 128] in VMEM) {\n"
      "  if NAMED { let p = dot(x, x); y[...] = x + p } else { y[...] = x + dot(x, x) }\n"
      "}";
  EXPECT_EQ(count_ops(source_text, "", "arith.addf"), 0);
  EXPECT_EQ(count_ops(source_text, "NAMED=1", "arith.addf"), 1);
}

TEST(windows, are_clipped_only_if_they_may_overhang) {
  static const char source_text[] =
      "param ROWS = 64, STRIDE = 8\n"
      "kernel k(x: f32[ROWS, 128]) { pipeline i in 4 (a = x[(i + 1) * STRIDE +: 8]) {} }";
  static const struct {
    const char* flags;
    bool clips;
  } cases[] = {{"", false}, {"STRIDE=16", false}, {"ROWS=60", true}, {"STRIDE=4", true}};
  for (size_t i = 0; i < TES_COUNT(cases); i++) {
    compilation_t* c = compile_text(source_text, cases[i].flags);
    EXPECT_EQ(c->status, TES_OK);
    EXPECT_EQ(strstr(compilation_ir(c), "clip = true") != NULL, cases[i].clips);
    compilation_destroy(c);
  }
}
