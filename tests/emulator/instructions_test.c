// What instructions compute. The expected values are worked by hand from the PTX manual.

#include <math.h>

#include "src/base/dtype.h"
#include "src/emulator/instructions/numbers.h"
#include "tests/emulator/rig.h"
#include "tests/harness/test.h"

typedef struct {
  const char* name;
  const char* body;
  uint32_t expected;  // in %r0 of thread 5
} row_t;

#define HIGH_HALF " mov.b64 {_, %r0}, %d0;"
#define AS_NUMBER " selp.b32 %r0, 1, 0, %p0;"
#define ATOMIC(start, body) "st.global.b32 [%o], " #start "; " body " ld.global.b32 %r0, [%o];"
#define HALVES "and.b32 %r1, %t, 16; shl.b32 %r1, 0xffff, %r1; "

static const row_t rows[] = {
    {"add_wraps", "add.s32 %r1, 0x7fffffff, 1; shr.s32 %r0, %r1, 31;", 0xffffffff},
    {"carry_is_dropped", "add.u32 %r1, -1, 2; cvt.u64.u32 %d0, %r1;" HIGH_HALF, 0},
    {"mul_hi_signed", "mul.hi.s32 %r0, -2, 3;", 0xffffffff},
    {"mul_hi_unsigned", "mul.hi.u32 %r0, -2, 3;", 2},
    {"mul_hi_64", "mul.hi.u64 %d0, -1, -1;" HIGH_HALF, 0xffffffff},
    {"mad_wide", "mad.wide.s32 %d0, -1, 1, 0x500000000;" HIGH_HALF, 4},
    {"div_truncates", "div.s32 %r0, -7, 2;", (uint32_t)-3},
    {"div_overflow", "div.s64 %d0, 0x8000000000000000, -1;" HIGH_HALF, 0x80000000},
    {"div_by_zero", "div.u32 %r0, 7, 0;", 0xffffffff},
    {"rem_takes_sign", "rem.s32 %r0, -7, 2;", (uint32_t)-1},
    {"min_unsigned", "min.u32 %r0, -1, 3;", 3},
    {"max_signed", "max.s32 %r0, -1, 3;", 3},
    {"abs_and_neg", "abs.s32 %r1, -9; neg.s32 %r0, %r1;", (uint32_t)-9},
    {"shl_clamps", "shl.b32 %r0, 1, 32;", 0},
    {"shr_signed_clamps", "shr.s32 %r0, -8, 100;", 0xffffffff},
    {"funnel_left", "shf.l.wrap.b32 %r0, 0xab000000, 0x11, 40;", 0x11ab},
    {"funnel_right", "shf.r.clamp.b32 %r0, 1, 2, 40;", 2},
    {"bfe_signed", "bfe.s32 %r0, 0xf0, 5, 3;", 0xffffffff},
    {"bfe_unsigned", "bfe.u32 %r0, 0xf0000000, 30, 8;", 3},
    {"bfi", "bfi.b32 %r0, 0xff, 0x10001, 4, 4;", 0x100f1},
    {"prmt", "prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741;", 0xff774411},
    {"lop3", "lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a},
    {"clz_and_popc", "clz.b32 %r1, 1; popc.b32 %r0, %r1;", 5},
    {"pack", "mov.b16 %h0, 1; mov.b16 %h1, -2; mov.b32 %r0, {%h0, %h1};", 0xfffe0001},
    {"setp_unsigned", "setp.lt.u32 %p0, -1, 0;" AS_NUMBER, 0},
    {"setp_signed", "setp.lt.s32 %p0, -1, 0;" AS_NUMBER, 1},
    {"setp_nan_is_not_unequal", "setp.ne.f32 %p0, 0f7FC00000, 1.0;" AS_NUMBER, 0},
    {"setp_unordered", "setp.geu.f32 %p0, 0f7FC00000, 1.0;" AS_NUMBER, 1},
    {"setp_complement", "mov.pred %p2, 0; setp.eq.and.u32 %p1|%p0, 1, 2, !%p2;" AS_NUMBER, 1},
    {"setp_pair", "mov.b32 %r1, 0x3c000000; setp.gt.f16x2 %p1|%p0, %r1, 0;" AS_NUMBER, 1},
    {"fma_rounds_once", "fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
    {"max_drops_nan", "max.f32 %r0, 0f7FC00000, -2.0;", 0xc0000000},
    {"max_keeps_nan", "max.NaN.f32 %r1, 0f7FC00000, 1.0; setp.nan.f32 %p0, %r1, %r1;" AS_NUMBER, 1},
    {"min_of_zeros", "min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
    {"ftz", "mul.ftz.f32 %r0, 0f80800000, 0.5;", 0x80000000},
    {"sat", "add.sat.f32 %r0, 1.5, 1.5;", 0x3f800000},
    {"ex2", "ex2.approx.ftz.f32 %r0, -3.0;", 0x3e000000},
    {"rsqrt", "rsqrt.approx.f32 %r0, 16.0;", 0x3e800000},
    {"copysign", "copysign.f32 %r0, -1.0, 2.0;", 0xc0000000},
    {"add_bf16x2", "mov.b32 %r1, 0x3f804000; add.rn.bf16x2 %r0, %r1, %r1;", 0x40004080},
    {"double", "div.rn.f64 %d0, 1.0, 0d4000000000000000;" HIGH_HALF, 0x3fe00000},
    {"cvt_first_source_is_high", "cvt.rn.f16x2.f32 %r0, 1.0, -2.0;", 0x3c00c000},
    {"cvt_toward_zero_stays_finite", "cvt.rz.f16x2.f32 %r0, 1.0e9, -1.0e9;", 0x7bfffbff},
    {"cvt_tf32_ties_away", "cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3f802000},
    {"cvt_ties_to_even", "cvt.rni.s32.f32 %r0, -2.5;", (uint32_t)-2},
    {"cvt_floor", "cvt.rmi.f32.f32 %r0, -0.5;", 0xbf800000},
    {"cvt_saturates", "cvt.rzi.s32.f32 %r0, -1.0e20;", 0x80000000},
    {"cvt_nan_is_zero", "cvt.rzi.u32.f32 %r0, 0f7FC00000;", 0},
    {"cvt_sign_extends", "cvt.s32.s8 %r0, 0x180;", 0xffffff80},
    {"cvt_unsigned_to_float", "cvt.rn.f32.u32 %r0, -1;", 0x4f800000},
    {"load_sign_extends", "st.global.u8 [%o], 0x80; ld.global.s8 %r0, [%o];", 0xffffff80},
    {"local",
     ".local .b32 x[2]; st.local.b32 [x+4], %t; cvta.local.u64 %d0, x; ld.b32 %r0, [%d0+4];", 5},
    {"atomic",
     "st.shared.b32 [%s], 0; atom.shared.add.u32 %r0, [%s], 0; red.shared.add.u32 [%s], %t; "
     "ld.shared.b32 %r0, [%s];",
     496},
    {"shuffle_butterfly", "shfl.sync.bfly.b32 %r0, %t, 3, 31, -1;", 6},
    {"shuffle_down_stops", "shfl.sync.down.b32 %r0, %t, 4, 0x181f, -1;", 5},
    {"shuffle_up", "shfl.sync.up.b32 %r0, %t, 2, 0, -1;", 3},
    {"shuffle_in_segment", "shfl.sync.idx.b32 %r0, %t, 2, 0x1c1f, -1;", 6},
    {"ballot", "setp.lt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, !%p0, -1;", 0xfffffff8},
    {"threads_meet_again",
     "mov.u32 %r1, 0; again: add.u32 %r1, %r1, 2; setp.lt.u32 %p0, %r1, %t; @%p0 bra again; "
     "shfl.sync.idx.b32 %r0, %r1, 31, 31, -1;",
     32},
    {"add_saturates", "add.sat.s32 %r0, 0x7ffffff0, 100;", 0x7fffffff},
    {"sub_saturates", "sub.sat.s32 %r0, -2147483647, 100;", 0x80000000},
    {"add_pairs", "add.s16x2 %r0, 0x0001ffff, 0x00020002;", 0x00030001},
    {"max_pairs", "max.s16x2 %r0, 0x8000fffe, 0x0002ffff;", 0x0002ffff},
    {"min_pairs_relu", "min.relu.s16x2 %r0, 0x0005ffff, 0x00070003;", 0x00050000},
    {"min_unsigned_pairs", "min.u16x2 %r0, 0x8000ffff, 0x00020003;", 0x00020003},
    {"mul24_high", "mul24.hi.s32 %r0, 0x7f800000, 0x100;", 0xffff8000},
    {"mad24", "mad24.lo.u32 %r0, 0xff000003, 5, 1;", 16},
    {"sad", "sad.s32 %r0, -3, 4, 10;", 17},
    {"dp4a", "dp4a.s32.u32 %r0, 0x01ff0203, 0x0aff0405, 1000;", 1000 + 10 - 255 + 8 + 15},
    {"dp2a", "dp2a.hi.u32.s32 %r0, 0x01000002, 0xff030000, 1000;", 1000 - 256 + 6},
    {"carry_chain", "add.cc.u32 %r1, -1, 1; addc.cc.u32 %r2, -1, 0; addc.u32 %r0, 5, 0;", 6},
    {"carry_ends", "add.cc.u32 %r1, -1, 1; addc.cc.u32 %r2, 1, 0; addc.u32 %r0, %r2, 0;", 2},
    {"borrow", "sub.cc.u64 %d0, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 9, 2;", 6},
    {"no_carry_is_a_borrow", "add.cc.u32 %r1, 1, 1; subc.u32 %r0, 0, 0;", 0xffffffff},
    {"carry_of_a_product", "mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;",
     0xffffffff},
    {"cnot", "cnot.b32 %r0, 0;", 1},
    {"brev", "brev.b32 %r0, 0x13;", 0xc8000000},
    {"bfind", "bfind.s32 %r0, -200;", 7},
    {"bfind_shift", "bfind.shiftamt.u64 %r0, 4;", 61},
    {"bfind_nothing", "bfind.u32 %r0, 0;", 0xffffffff},
    {"fns_up", "fns.b32 %r0, 0xaaaaaaaa, 2, 2;", 5},
    {"fns_down", "fns.b32 %r0, 0xaaaaaaaa, 2, -1;", 1},
    {"bmsk", "bmsk.wrap.b32 %r0, 33, 2;", 6},
    {"szext", "szext.clamp.s32 %r0, 0x1a, 4;", 0xfffffffa},
    {"prmt_backward", "prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1;", 0x66770011},
    {"prmt_forward", "prmt.b32.f4e %r0, 0x33221100, 0x77665544, 3;", 0x66554433},
    {"add_upward", "add.rp.f32 %r0, 1.0, 1.0e-30;", 0x3f800001},
    {"fma_downward", "fma.rm.f32 %r0, 1.0, 1.0, -1.0e-30;", 0x3f7fffff},
    {"div_toward_zero", "div.rz.f32 %r0, 1.0, 3.0;", 0x3eaaaaaa},
    {"direction_is_restored", "div.rz.f32 %r1, 1.0, 3.0; div.rn.f32 %r0, 1.0, 3.0;", 0x3eaaaaab},
    {"double_upward", "add.rp.f64 %d0, 1.0, 1e-300; cvt.u32.u64 %r0, %d0;", 1},
    {"min_xorsign", "min.xorsign.abs.f32 %r0, -5.0, 2.0;", 0xc0000000},
    {"set_pair", "mov.b32 %r1, 0x4000c000; set.gt.f16x2.f16x2 %r0, %r1, 0;", 0x3c000000},
    {"set_mask", "set.lt.u32.s32 %r0, -1, 0;", 0xffffffff},
    {"slct", "slct.b32.f32 %r0, 1, 2, 0f80000000;", 1},
    {"testp_subnormal", "testp.subnormal.f32 %p0, 0f00000001;" AS_NUMBER, 1},
    {"testp_finite", "testp.finite.f64 %p0, 0d7FF0000000000000;" AS_NUMBER, 0},
    {"cvt_wide_nan", "cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 0x80000000},
    {"cvt_rounds_once", "cvt.rn.f32.u64 %r0, 0x1000001000000001;", 0x5d800001},
    {"cvt_flushes_only_f32", "cvt.ftz.f32.f16 %r0, 1;", 0x33800000},
    {"cvt_satfinite", "cvt.rn.satfinite.f16x2.f32 %r0, 1.0e9, 0fFF800000;", 0x7bfffbff},
    {"cvt_to_e4m3", "cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.5; cvt.u32.u16 %r0, %h0;", 0x7ebc},
    {"cvt_pair_to_e5m2", "cvt.rn.satfinite.e5m2x2.f16x2 %h0, 0x7c003c80; cvt.u32.u16 %r0, %h0;",
     0x7b3c},
    {"cvt_from_e4m3", "cvt.rn.f16x2.e4m3x2 %r0, 0x7e01;", 0x5f001800},
    {"cvt_pack", "cvt.pack.sat.s16.s32 %r0, 100000, -2;", 0x7ffffffe},
    {"cvt_pack_bytes", "cvt.pack.sat.u8.s32.b32 %r0, -5, 300, 0xabcd1234;", 0x123400ff},
    {"is_shared", "cvta.shared.u64 %d0, smem; isspacep.shared %p0, %d0;" AS_NUMBER, 1},
    {"is_not_global", "cvta.shared.u64 %d0, smem; isspacep.global %p0, %d0;" AS_NUMBER, 0},
    {"is_global", "isspacep.global %p0, %o;" AS_NUMBER, 1},
    {"rank_of_address",
     "mapa.shared::cluster.u32 %r1, %s, 3; getctarank.shared::cluster.u32 %r0, %r1;", 3},
    {"hints",
     "griddepcontrol.wait; createpolicy.fractional.L2::evict_last.b64 %d0, 1.0; mov.b32 %r0, 1;",
     1},
    {"atom_min", ATOMIC(7, "atom.global.min.s32 %r1, [%o], -1;"), 0xffffffff},
    {"atom_max", ATOMIC(7, "atom.global.max.u32 %r1, [%o], -1;"), 0xffffffff},
    {"atom_inc_wraps", ATOMIC(7, "atom.global.inc.u32 %r1, [%o], 7;"), 0},
    {"atom_dec_wraps", ATOMIC(0, "red.global.dec.u32 [%o], 7;"), 7},
    {"atom_bits", ATOMIC(12, "red.and.b32 [%o], 6; red.or.b32 [%o], 3; red.xor.b32 [%o], 9;"), 14},
    {"atom_exch", ATOMIC(7, "atom.exch.b32 %r1, [%o], 9; red.add.u32 [%o], %r1;"), 16},
    {"atom_cas", ATOMIC(7, "atom.cas.b32 %r1, [%o], 7, 8; atom.cas.b32 %r1, [%o], 7, 9;"), 8},
    {"atom_pair", ATOMIC(0x3c004000, "red.global.add.noftz.f16x2 [%o], 0x3c004000;"), 0x40004400},
    {"atom_vector",
     "st.global.f32 [%o], 1.0; bar.warp.sync -1; setp.eq.u32 %p0, %t, 4; "
     "@%p0 atom.global.add.v4.f32 {%r1, %r2, %r3, %r4}, [%o], {1.0, 2.0, 3.0, 4.0}; "
     "bar.warp.sync -1; ld.global.b32 %r0, [%o];",
     0x40400000},
    {"vote_in_groups",
     HALVES "setp.ne.u32 %p1, %t, 20; vote.sync.all.pred %p0, %p1, %r1;" AS_NUMBER, 1},
    {"vote_uniform", "setp.lt.u32 %p1, %t, 3; vote.sync.uni.pred %p0, %p1, -1;" AS_NUMBER, 0},
    {"redux_in_groups", HALVES "redux.sync.add.u32 %r0, %t, %r1;", 120},
    {"redux_signed", "sub.s32 %r1, %t, 9; redux.sync.min.s32 %r0, %r1, -1;", (uint32_t)-9},
    {"match_any", "and.b32 %r1, %t, 3; match.any.sync.b32 %r0, %r1, -1;", 0x22222222},
    {"match_all", "match.all.sync.b32 %r0|%p0, %t, -1;", 0},
    {"activemask", "setp.lt.u32 %p0, %t, 8; @%p0 activemask.b32 %r0;", 0xff},
    // Thread 5 gets elements (1, 2) and (1, 3) of the transpose of the tile 8 * row + column.
    {"movmatrix",
     "mad.lo.u32 %r1, %t, 0x20002, 0x10000; movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;",
     25 << 16 | 17},
    // Thread 5 gets element (1, 2). A's row 1 is in threads 4 to 7, and B's column 2 in 8 to 11.
    {"mma_of_nibbles",
     "mma.sync.aligned.m8n8k32.row.col.s32.u4.s4.s32 {%r0, %r1}, {%t}, {%t}, {1000, 0};",
     1000 - 4 * 8 - 5 * 7 - 6 * 6 - 7 * 5},
    {"mma_saturates",
     "mma.sync.aligned.m8n8k16.row.col.satfinite.s32.u8.u8.s32 {%r0, %r1}, {1}, {1}, {0x7ffffffe, "
     "0};",
     0x7fffffff},
    {"much_static_shared",
     ".shared .b32 x[25000]; st.shared.b32 [x+99996], 7; ld.shared.b32 %r0, [x+99996];", 7},
    {"labels_have_scopes", "mov.u32 %r0, 1; { bra x; trap; x: } { bra x; trap; x: }", 1},
    {"load_past_an_edge_is_zero",
     "cvta.param.u64 %d0, input; elect.sync _|%p0, -1; @%p0 mbarrier.init.shared.b64 [%s+4096], 1;"
     "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+4096], 2048;"
     "@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s], "
     "[%d0, {24, -1}], [%s+4096]; w: mbarrier.try_wait.parity.shared.b64 %p1, [%s+4096], 0; "
     "@!%p1 bra w; ld.shared.b32 %r1, [%s]; ld.shared.b32 %r2, [%s+48]; ld.shared.b32 %r3, [%s+32];"
     "lop3.b32 %r0, %r1, %r2, %r3, 0xfe;",
     0xc000bc00},
    {"failed_peek_is_no_deadlock",
     "elect.sync _|%p1, -1; @%p1 mbarrier.init.shared.b64 [%s], 1; "
     "mbarrier.test_wait.parity.shared.b64 %p0, [%s], 0;" AS_NUMBER,
     0},
};

static void check_row(const void* data) {
  const row_t* row = data;
  rig_result_t result = rig_run_body(row->body, (rig_options_t){0});
  ASSERT_STREQ(result.error.message, "");
  EXPECT_EQ(result.out[5], row->expected);
}

TEST_CASES(instructions) {
  for (size_t i = 0; i < TES_COUNT(rows); i++) {
    ADD_CASE("instruction", rows[i].name, check_row, &rows[i]);
  }
}

// Every byte of A is 0xc0 and every byte of B is 0x38. Layouts are the calibration test's business.
TEST(wgmma, of_bytes) {
  static const row_t products[] = {
      {"s32.u8.s8 {%r0, %r1, %r2, %r3}", "1", 0x7fff0000U + 32 * 192 * 56},
      {"satfinite.s32.u8.u8 {%r0, %r1, %r2, %r3}", "1", 0x7fffffff},
      {"s32.s8.u8 {%r0, %r1, %r2, %r3}", "0", (uint32_t)(32 * -64 * 56)},
      {"f32.e5m2.e4m3 {%r0, %r1, %r2, %r3}", "0, 1, 1", 0xc2800000},  // 32 * -2 * 1
      {"f16.e4m3.e5m2 {%r0, %r1}", "0, -1, 1", 0x50005000},           // -(32 * -2 * 0.5)
  };
  for (size_t i = 0; i < TES_COUNT(products); i++) {
    tes_arena_t* arena = tes_arena_create();
    const char* body = tes_format(
        arena,
        "mad.lo.u32 %%r4, %%t, 4, %%s; st.shared.b32 [%%r4], 0x38383838; fence.proxy.async; "
        "bar.sync 0; cvt.u64.u32 %%d0, %%s; shr.u64 %%d0, %%d0, 4; mov.b32 %%r0, 0x7fff0000; "
        "mov.b32 %%r5, 0xc0c0c0c0; wgmma.fence.sync.aligned; "
        "wgmma.mma_async.sync.aligned.m64n8k32.%s, {%%r5, %%r5, %%r5, %%r5}, %%d0, %s; "
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
        products[i].name, products[i].body);
    rig_result_t result = rig_run_body(body, (rig_options_t){.threads = 128});
    tes_arena_destroy(arena);
    EXPECT_STREQ(result.error.message, "");
    EXPECT_EQ(result.out[5], products[i].expected);
  }
}

// Every 16-bit number, the midpoint above it, and a little to each side of that.
static void check_rounding(tes_ptx_type_t type, tes_dtype_t dtype) {
  for (uint32_t bits = 0; bits < 0xffff; bits++) {
    double low = tes_float_decode(dtype, bits);
    double gap = tes_float_decode(dtype, bits + 1) - low;
    if (!isfinite(gap)) continue;
    double middle = low + gap / 2;
    ASSERT_EQ(tes_emu_round(type, low, TES_PTX_NEAREST_EVEN), bits);
    ASSERT_EQ(tes_emu_round(type, middle, TES_PTX_NEAREST_EVEN), bits + bits % 2);
    ASSERT_EQ(tes_emu_round(type, middle - gap / 64, TES_PTX_NEAREST_EVEN), bits);
    ASSERT_EQ(tes_emu_round(type, middle + gap / 64, TES_PTX_NEAREST_EVEN), bits + 1);
    ASSERT_EQ(tes_emu_round(type, middle, TES_PTX_UP), bits + (middle > 0));
    if (type == TES_PTX_F16) ASSERT_TRUE(tes_emu_f16(bits) == low);
  }
}

// Every fp8 number, against the formats of src/base.
TEST(rounding, fp8) {
  for (uint32_t bits = 0; bits < 256; bits++) {
    const double values[] = {tes_float_decode(TES_F8E4M3FN, bits),
                             tes_float_decode(TES_F8E5M2, bits)};
    for (int i = 0; i < 2; i++) {
      tes_ptx_type_t type = i ? TES_PTX_E5M2 : TES_PTX_E4M3;
      ASSERT_EQ(!isnan(tes_emu_real(type, bits)), !isnan(values[i]));
      if (isnan(values[i])) continue;
      ASSERT_TRUE(tes_emu_real(type, bits) == values[i]);
      ASSERT_EQ(tes_emu_round(type, values[i], TES_PTX_NEAREST_EVEN), bits);
    }
  }
}

TEST(rounding, f16) { check_rounding(TES_PTX_F16, TES_F16); }
TEST(rounding, bf16) { check_rounding(TES_PTX_BF16, TES_BF16); }
