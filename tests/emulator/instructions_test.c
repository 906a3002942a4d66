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

TEST(rounding, f16) { check_rounding(TES_PTX_F16, TES_F16); }
TEST(rounding, bf16) { check_rounding(TES_PTX_BF16, TES_BF16); }
