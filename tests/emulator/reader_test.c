// What the reader makes of PTX beyond single instructions: constants, calls, jump tables, places in
// the sources, and the difference between PTX that is wrong and PTX that it does not know.

#include "src/emulator/instructions/forms.h"
#include "tests/emulator/rig.h"
#include "tests/harness/test.h"

#define HEADER ".version 8.0 .target sm_90 .address_size 64\n"

// `body` leaves its result in %r0. `items` come after the entry, which compilers do too.
static const char* module_text(tes_arena_t* arena, const char* body, const char* items) {
  return tes_format(arena,
                    HEADER
                    ".entry test(.param .u64 out) { .reg .pred %%p; .reg .b32 %%r<4>, %%t; "
                    ".reg .b64 %%d, %%o; mov.u32 %%t, %%tid.x; ld.param.u64 %%o, [out]; "
                    "mad.wide.u32 %%o, %%t, 4, %%o;\n%s\nst.global.b32 [%%o], %%r0; }\n%s",
                    body, items);
}

#define CALL(guard, function, from, to)                                     \
  "{ .param .b32 in; .param .b32 back; st.param.b32 [in], " from "; " guard \
  " call.uni (back), " function ", (in); " guard " ld.param.b32 " to ", [back+0]; }"
#define FUNCTION(name, body)                           \
  ".func (.param .b32 y) " name                        \
  "(.param .b32 x) { .reg .pred %p; .reg .b32 %r<2>; " \
  "ld.param.b32 %r0, [x]; " body " st.param.b32 [y], %r0; ret; }\n"
// Doubles an odd number, and returns early with any other.
#define TWICE                                                                     \
  FUNCTION("twice",                                                               \
           "st.param.b32 [y], %r0; and.b32 %r1, %r0, 1; setp.eq.u32 %p, %r1, 0; " \
           "@%p ret; add.u32 %r0, %r0, %r0;")
#define TABLE(index)                                    \
  "rem.u32 %r1, %t, " index                             \
  "; list: .branchtargets a, b, c; brx.idx %r1, list; " \
  "a: mov.b32 %r0, 10; bra end; b: mov.b32 %r0, 20; bra end; c: mov.b32 %r0, 30; end:"

typedef struct {
  const char* name;
  const char* body;
  const char* items;
  uint32_t expected[2];  // in threads 4 and 5
} run_t;

static const run_t runs[] = {
    {"precedence", "add.u32 %r0, %t, 1 + 2 * 3 << 1 | 0b1;", "", {19, 20}},
    {"truth_table", "lop3.b32 %r0, %t, 6, 8, (0xf0 & 0xcc) | 0xaa;", "", {12, 12}},
    {"signs", "mov.b32 %r0, (-8 >> 1) / 2 + (-1 < 0) + (-1 < 0U) + ((.u64)-1 >> 62);", "", {2, 2}},
    {"signs_as_in_ptxas", "mov.b32 %r0, !0 + ((-1 & -1) < 0) + 2 * (5 % 3 - 9 < 0);", "", {2, 2}},
    {"choice", "mov.b32 %r0, WARP_SZ % 5 == 2 && !0 ? ~-8 : 1;", "", {7, 7}},
    {"offsets",
     "mov.u32 %r1, s + 2 * 4; st.shared.b32 [%r1 - 8 + 4], 9; ld.shared.b32 %r0, [s + (1 << 2)];",
     ".shared .align 4 .b32 s[2][2];",
     {9, 9}},
    {"dynamic_offset",
     "mov.u32 %r1, d+4096; mov.u32 %r2, d; sub.u32 %r0, %r1, %r2;",
     ".extern .shared .b8 d[];",
     {4096, 4096}},
    {"mlir_dynamic_shared",
     "st.shared.b32 [__dynamic_shmem__0+8188], 3;"
     "st.shared.b32 [s], 1; mov.u32 %r1, __dynamic_shmem__0; mov.u32 %r2, s; sub.u32 %r0, %r1, "
     "%r2;",
     ".shared .align 16 .b8 __dynamic_shmem__0; .shared .b32 s[8];",
     {32, 32}},
    {"call", CALL("", "twice", "%t", "%r0"), TWICE, {4, 10}},
    {"guarded_call",
     "mov.b32 %r0, 1; setp.eq.u32 %p, %t, 4;" CALL("@!%p", "twice", "7", "%r0"),
     TWICE,
     {1, 14}},
    {"nested_calls",
     CALL("", "outer", "%t", "%r1") CALL("", "outer", "%r1", "%r0"),
     ".func (.param .b32 y) twice(.param .b32 x);" FUNCTION(
         "outer", CALL("", "twice", "%r0", "%r1") "ld.param.b32 %r0, [x]; add.u32 %r0, %r0, %r1;")
         TWICE,
     {16, 45}},
    {"a_function_has_one_shared_variable",
     CALL("", "swap", "3", "%r1") CALL("", "swap", "8", "%r0"),
     FUNCTION("swap",
              ".shared .b32 kept; ld.shared.b32 %r1, [kept]; st.shared.b32 [kept], %r0; mov.b32 "
              "%r0, %r1;"),
     {3, 3}},
    {"printf_does_nothing",
     "mov.u64 %d, text; mov.b32 %r0, 2;" CALL("", "vprintf", "%t", "%r1"),
     ".extern .func (.param .b32 r) vprintf(.param .b32 f); .global .b8 text[2] = {65};",
     {2, 2}},
    {"unused_function", "mov.b32 %r0, 1;", FUNCTION("f", "tcgen05.mma;"), {1, 1}},
    {"jump_table", TABLE("3"), "", {20, 30}},
    {"constant",
     "mov.u64 %d, c; and.b32 %r1, %t, 1; mad.wide.u32 %d, %r1, 4, %d; ld.const.b32 %r0, [%d+4];",
     ".const .f32 c[3] = {0f00000001, -2.0};",
     {0xc0000000, 0}},
    {"global_table",
     "cvta.global.u64 %d, b; ld.u8 %r1, [%d+1]; ld.global.nc.u32 %r2, [w]; add.u32 %r0, %r1, %r2;",
     ".global .b8 b[] = {1, 2, 3}; .global .align 4 .u32 w = 1 << 8;",
     {258, 258}},
};

static void check_run(const void* data) {
  const run_t* run = data;
  tes_arena_t* arena = tes_arena_create();
  rig_result_t result = rig_run(module_text(arena, run->body, run->items), (rig_options_t){0});
  tes_arena_destroy(arena);
  ASSERT_STREQ(result.error.message, "");
  EXPECT_EQ(result.out[4], run->expected[0]);
  EXPECT_EQ(result.out[5], run->expected[1]);
}

TEST(reader, a_failed_assertion_and_an_index_past_its_table_trap) {
  const char* const bodies[] = {"call __assertfail, ();", TABLE("4")};
  for (size_t i = 0; i < TES_COUNT(bodies); i++) {
    tes_arena_t* arena = tes_arena_create();
    const char* text = module_text(arena, bodies[i], ".extern .func __assertfail() .noreturn;");
    rig_result_t result = rig_run(text, (rig_options_t){0});
    EXPECT_CONTAINS(result.error.message, "trapped");
    tes_arena_destroy(arena);
  }
}

typedef struct {
  const char* name;
  const char* body;
  const char* items;
  tes_status_t status;
  const char* message;
} refusal_t;

static const refusal_t refusals[] = {
    {"instruction", "tcgen05.mma %r0;", "", TES_INCONCLUSIVE, "does not know 'tcgen05.mma'"},
    {"misspelling", "mvo.b32 %r0, 1;", "", TES_INVALID, "no instruction of PTX"},
    {"modifier", "cvt.rs.f16x2.f32 %r0, %r0, %r0;", "", TES_INCONCLUSIVE, "'.rs'"},
    {"shape", "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 %r0, %r0, %r0, %r0;", "",
     TES_INCONCLUSIVE, "this shape"},
    {"fragment", "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 %r0, %r0, %r0, %r0;", "",
     TES_INVALID, "number of registers"},
    {"special", "mov.b32 %r0, %envreg3;", "", TES_INCONCLUSIVE, "special register '%envreg3'"},
    {"undeclared", "mov.b32 %r0, %q;", "", TES_INVALID, "'%q' is not a declared"},
    {"wide_register", ".reg .b128 %q;", "", TES_INCONCLUSIVE, "'.b128'"},
    {"recursion", CALL("", "f", "1", "%r0"), FUNCTION("f", CALL("", "f", "1", "%r0")),
     TES_INCONCLUSIVE, "'f' calls itself"},
    {"indirect_call", "call %d, (), prototype;", "", TES_INCONCLUSIVE, "indirect calls"},
    {"function_address", "mov.u64 %d, twice;", TWICE, TES_INCONCLUSIVE, "indirect calls"},
    {"external", "call malloc;", ".extern .func malloc();", TES_INCONCLUSIVE, "'malloc'"},
    {"few_arguments", "call twice;", TWICE, TES_INVALID, "lists 0 variables"},
    {"mutable_variable", "ld.global.b32 %r0, [counter];", ".global .b32 counter;", TES_INCONCLUSIVE,
     "'counter' has none"},
    {"pointer_as_value", "mov.u64 %d, p;", ".global .b32 x; .global .u64 p = generic(x);",
     TES_INCONCLUSIVE, "values of 'p'"},
    {"many_values", "mov.u64 %d, x;", ".const .b8 x[1] = {1, 2};", TES_INVALID, "more values"},
    {"division_by_zero", "mov.b32 %r0, 1 / (2 - 2);", "", TES_INVALID,
     "3:16: error: this constant"},
    {"much_static_shared", "mov.b32 %r0, s;", ".shared .b8 s[49153];", TES_INVALID,
     "the limit is 49152"},
    {"no_table", "brx.idx %r0, nothing;", "", TES_INVALID, ".branchtargets"},
};

static void check_refusal(const void* data) {
  const refusal_t* refusal = data;
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_ptx_module_t module;
  const char* text = module_text(diag.arena, refusal->body, refusal->items);
  EXPECT_EQ(tes_ptx_parse(&diag, "k.ptx", text, tes_emu_forms, &module), refusal->status);
  EXPECT_CONTAINS(tes_diag_render(&diag), refusal->message);
  tes_arena_destroy(diag.arena);
}

TEST_CASES(reader) {
  for (size_t i = 0; i < TES_COUNT(runs); i++) ADD_CASE("runs", runs[i].name, check_run, &runs[i]);
  for (size_t i = 0; i < TES_COUNT(refusals); i++) {
    ADD_CASE("refuses", refusals[i].name, check_refusal, &refusals[i]);
  }
}

TEST(reader, refuses_blackwell_by_name) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_ptx_module_t module;
  EXPECT_EQ(tes_ptx_parse(&diag, "k.ptx", ".version 8.7 .target sm_100a .address_size 64",
                          tes_emu_forms, &module),
            TES_INCONCLUSIVE);
  EXPECT_CONTAINS(tes_diag_render(&diag), "is for sm_100a");
  tes_arena_destroy(diag.arena);
}

TEST(reader, limits_what_inlining_makes) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_text_t items = {.arena = diag.arena};
  for (int i = 0; i < 30; i++) {
    tes_text_printf(&items, ".func f%d { call f%d; call f%d; /*%4000s*/ }", i, i + 1, i + 1, "");
  }
  tes_text_puts(&items, ".func f30 {}");
  tes_ptx_module_t module;
  const char* text = module_text(diag.arena, "call f0;", items.data);
  EXPECT_EQ(tes_ptx_parse(&diag, "k.ptx", text, tes_emu_forms, &module), TES_INCONCLUSIVE);
  EXPECT_CONTAINS(diag.messages.items[0].text, "16 MiB");
  tes_arena_destroy(diag.arena);
}

static const char* show_stack(tes_arena_t* arena, const tes_loc_t* loc) {
  tes_text_t text = {.arena = arena};
  for (; loc; loc = loc->caller) {
    tes_text_printf(&text, "%s:%d:%d ", loc->file, loc->line, loc->column);
  }
  return tes_text_string(&text);
}

TEST(reader, finds_the_users_own_lines) {
  static const char text[] = HEADER
      ".entry k() {\n"
      "exit;\n"
      ".loc 1 10 3\n exit;\n"
      ".loc 1 4 5, function_name $L0, inlined_at 1 10 3\n"
      ".loc 2 81 7, function_name $L1, inlined_at 1 4 5\n exit;\n"
      ".loc 1 0 3\n exit;\n"
      ".loc 2 90 1\n exit;\n"
      ".loc 4 170 27 // standard.py:170:27 @[ standard.py:191:40 @[ k.py:79:38 ] ]\n exit;\n"
      ".loc 1 10 3\n call f; exit; }\n"
      ".func f {\n .loc 1 2 1\n exit; }\n"
      ".file 1 \"/src\" \"k.cu\", 0, 0\n"
      ".file 2 \"/opt/cuda/bin/../targets/x86_64-linux/include/cuda_fp16.hpp\"\n"
      ".file 3 \"caf\\303\\251/k.py\"\n"
      ".file 4 \"site-packages/triton/language/standard.py\"\n";
  static const char* const stacks[] = {
      "",
      "/src/k.cu:10:3 ",
      "/src/k.cu:4:5 /src/k.cu:10:3 ",
      "",
      "/opt/cuda/bin/../targets/x86_64-linux/include/cuda_fp16.hpp:90:1 ",
      "café/k.py:79:39 ",
      "/src/k.cu:2:1 /src/k.cu:10:3 ",
      "/src/k.cu:10:3 "};
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_ptx_module_t module;
  ASSERT_EQ(tes_ptx_parse(&diag, "k.ptx", text, tes_emu_forms, &module), TES_OK);
  const tes_ptx_instruction_t* instructions = module.kernels.items[0]->instructions.items;
  ASSERT_EQ(module.kernels.items[0]->instructions.count, TES_COUNT(stacks));
  for (size_t i = 0; i < TES_COUNT(stacks); i++) {
    EXPECT_STREQ(show_stack(diag.arena, instructions[i].source), stacks[i]);
  }
  EXPECT_TRUE(instructions[1].source == instructions[7].source);
  tes_arena_destroy(diag.arena);
}

TEST(reader, names_shared_variables_as_their_author_did) {
  static const char* const names[][2] = {{"_ZZ6kernelPfE4tile", "tile"},
                                         {"_ZZ1kILi32EEvvE4a2bc_0", "a2bc"},
                                         {"_ZN5space5stageE", "stage"},
                                         {"_Zoo", "_Zoo"}};
  for (size_t i = 0; i < TES_COUNT(names); i++) {
    tes_diag_t diag = {.arena = tes_arena_create()};
    const char* body =
        tes_format(diag.arena, ".shared .b32 %s[3]; mov.b32 %%r0, %s;", names[i][0], names[i][0]);
    tes_ptx_module_t module;
    ASSERT_EQ(
        tes_ptx_parse(&diag, "k.ptx", module_text(diag.arena, body, ""), tes_emu_forms, &module),
        TES_OK);
    ASSERT_EQ(module.kernels.items[0]->shared_variables.count, 1);
    tes_ptx_variable_t variable = module.kernels.items[0]->shared_variables.items[0];
    EXPECT_STREQ(variable.name, names[i][1]);
    EXPECT_EQ(variable.size, 12);
    tes_arena_destroy(diag.arena);
  }
}
