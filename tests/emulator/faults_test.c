// Each mistake that the emulator promises to find, planted in PTX that is otherwise sound.

#include "src/base/text.h"
#include "src/emulator/instructions/numbers.h"
#include "tests/emulator/rig.h"
#include "tests/harness/test.h"

static const rig_options_t pipeline_options = {.threads = RIG_PIPELINE_THREADS};

static void expect_product(const rig_result_t* result) {
  ASSERT_STREQ(result->error.message, "");
  for (int i = 0; i < RIG_WORDS; i++) {
    int sum = 0;
    for (int k = 0; k < RIG_COLUMNS; k++) sum += rig_input(i / 8, k) * rig_input(i % 8, k);
    ASSERT_EQ(tes_emu_f32(result->out[i]), sum);
  }
}

static rig_result_t run_edited(const char* before, const char* after, rig_options_t options) {
  const char* ptx = rig_pipeline();
  const char* at = strstr(ptx, before);
  if (!EXPECT_TRUE(at != NULL)) return (rig_result_t){0};
  tes_arena_t* arena = tes_arena_create();
  rig_result_t result = rig_run(
      tes_format(arena, "%.*s%s%s", (int)(at - ptx), ptx, after, at + strlen(before)), options);
  tes_arena_destroy(arena);
  return result;
}

TEST(pipeline, is_sound) {
  rig_result_t result = rig_run(rig_pipeline(), pipeline_options);
  expect_product(&result);
}

TEST(pipeline, lenient_mode_forgives_a_missing_fence) {
  rig_result_t result = run_edited("fence.proxy.async;", "",
                                   (rig_options_t){RIG_PIPELINE_THREADS, .is_lenient = true});
  expect_product(&result);
}

TEST(pipeline, the_thread_that_copies_may_be_the_one_to_fence) {
  rig_result_t result = run_edited("fence.proxy.async;\n  bar.sync 1, 128;",
                                   "bar.sync 1, 128; @%p0 fence.proxy.async;", pipeline_options);
  expect_product(&result);
}

TEST(pipeline, a_move_in_flight_is_a_renaming) {
  rig_result_t result = run_edited(
      "wgmma.commit", "mov.b32 %r7, %f0; mov.b32 %f0, %r7; wgmma.commit", pipeline_options);
  expect_product(&result);
}

typedef struct {
  const char* name;
  const char* before;
  const char* after;
  const char* message;
} edit_t;

static const edit_t edits[] = {
    {"no_wait_for_load", "mbarrier.try_wait.parity.shared.b64 %p1, [%full], %step;", "", "race"},
    {"wrong_parity", "[%full], %step", "[%full], 1",
     "while the TMA load at line 41 may be writing"},
    {"refill_while_reading",
     "wgmma.wait_group.sync.aligned 0;\n  @%p0 mbarrier.arrive.shared.b64 _, [%empty];",
     "@%p0 mbarrier.arrive.shared.b64 _, [%empty]; wgmma.wait_group.sync.aligned 0;",
     "ptx:41: error: race: this TMA load uses shared byte 1024 while the wgmma at line 55"},
    {"wait_leaves_it_pending", "aligned 0;", "aligned 1;", "while the wgmma at line 55"},
    {"uncommitted_wgmma", "wgmma.commit_group.sync.aligned;", "", "while the wgmma at line 55"},
    {"too_many_bytes", "[%full], 2048", "[%full], 2064", "expects 16 more bytes"},
    {"too_few_bytes", "[%full], 2048", "[%full], 1024", "expects -1024 more bytes"},
    {"wrong_count", "[%empty], 1;", "[%empty], 2;", "has 1 of 2 arrivals"},
    {"no_sync_after_init", "bar.sync 0;", "", "may not be initialised yet"},
    {"never_initialised", "@%p0 mbarrier.init.shared.b64 [%full], 1;", "",
     "has not been initialised"},
    {"no_first_fence", "wgmma.fence.sync.aligned;", "", "ptx:55: error: missing fence"},
    {"zero_after_fence", "wgmma.mma", "mov.f32 %f1, 0.0; wgmma.mma", "%f1 has been used since"},
    {"result_in_flight", "wgmma.commit", "neg.f32 %r7, %f2; wgmma.commit", "in flight: %f2"},
    {"copy_in_flight", "wgmma.commit", "mov.b32 %r7, %f2; neg.f32 %r6, %r7; wgmma.commit",
     "in flight: %r7"},
    {"a_registers_in_flight", "%matrix, %matrix, %p2, 1, 1, 0, 0;",
     "{%r0, %r1, %r2, %r3}, %matrix, %p2, 1, 1, 0; not.b32 %r2, %r2;", "%r2 is operand A"},
    {"unequal_descriptors", "shr.u32 %r0, %tile, 4;",
     "shr.u32 %r0, %thread, 5; add.u32 %r0, %r0, 64;", "equal descriptors"},
    {"no_proxy_fence", "fence.proxy.async;", "", "ptx:72: error: missing fence"},
    {"fence_in_one_thread", "fence.proxy.async;", "@%p0 fence.proxy.async;", "missing fence"},
    {"no_barrier_before_store", "bar.sync 1, 128;", "", "race"},
    {"exit_during_store", "cp.async.bulk.wait_group.read 0;", "", "may still be reading"},
    {"uncommitted_store", "cp.async.bulk.commit_group;", "", "may still be reading"},
    {"reuse_during_store", "cp.async.bulk.wait",
     "st.shared.b32 [%tile+2048], 0; cp.async.bulk.wait", "while the TMA store at line 72"},
    {"tile_misaligned", "bytes [%tile]", "bytes [%tile+64]", "must be a multiple of 128"},
    {"corner_misaligned", "%r1, %step, 4", "%r1, %step, 2", "multiple of 16 bytes"},
    {"tile_out_of_bounds", "[%tile+2048];", "[%tile+7168];", "out of bounds: 2048 bytes"},
    {"tile_over_mbarrier", "[%r4+2304]", "[%r4+4096]", "overlaps the mbarrier"},
    {"not_a_map", "%map, output", "%map, out", "holds no tensor map"},
    {"barrier_count", "bar.sync 1, 128", "bar.sync 1, 160", "ptx:69: error: deadlock"},
    {"pointer_read_as_map", ".u64 out,", ".b8 out[128], .param .u64 extra,", "the launch gives 3"},
    {"block_too_large", ".maxntid 160", ".maxntid 128", "the block is 160x1x1, but .maxntid"},
};

static void check_edit(const void* data) {
  const edit_t* edit = data;
  rig_result_t result = run_edited(edit->before, edit->after, pipeline_options);
  EXPECT_TRUE(result.status != TESSERA_OK);
  EXPECT_CONTAINS(result.error.message, edit->message);
}

typedef struct {
  const char* name;
  const char* body;
  rig_options_t options;
  const char* message;  // "" if the body is sound
} body_t;

#define CLUSTER_SYNC "barrier.cluster.arrive; barrier.cluster.wait;"
#define TO_PEER                                                                                \
  "mov.u32 %r1, %cluster_ctarank; xor.b32 %r1, %r1, 1; mapa.shared::cluster.u32 %r2, %s, %r1;" \
  "st.shared::cluster.b32 [%r2], 7;"
#define REGISTERS(count)                                                \
  "setp.lt.u32 %p0, %t, 128; @%p0 setmaxnreg.dec.sync.aligned.u32 24; " \
  "@!%p0 setmaxnreg.inc.sync.aligned.u32 " #count ";"
#define EXCHANGE(sync)                                        \
  "mad.lo.u32 %r1, %t, 4, %s; st.shared.b32 [%r1], %t; " sync \
  " xor.b32 %r1, %r1, 128; ld.shared.b32 %r0, [%r1];"

// Block 0 stores to global memory and arrives in block 1, which waits and then does `access`.
#define HAND_OVER(arrive, wait, access)                                                      \
  "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s], 1;" CLUSTER_SYNC              \
  "mov.u32 %r1, %cluster_ctarank; setp.eq.u32 %p1, %r1, 1; @%p1 bra taker;"                  \
  "st.global.b32 [%o+512], 7; bar.warp.sync -1; mapa.shared::cluster.u32 %r2, %s, 1;" arrive \
  ".shared::cluster.b64 _, [%r2]; bra done; taker: mbarrier.try_wait.parity" wait            \
  ".shared.b64 %p2, [%s], 0; @!%p2 bra taker;" access "; done:" CLUSTER_SYNC
#define NARROW_ARRIVE "@%p0 mbarrier.arrive"
#define WIDE_ARRIVE NARROW_ARRIVE ".release.cluster"
#define WIDE_WAIT ".acquire.cluster"
#define FENCE "fence.acq_rel.cluster;"
#define TAKE "ld.global.b32 %r0, [%o+512]"
// Each warp reads `bytes` bytes of one chunk, each at a time of its own.
#define MANY_READS(bytes)                                                             \
  "mov.u32 %r1, 0; again: add.u32 %r2, %s, %r1; ld.shared.u8 %r3, [%r2]; bar.sync 0;" \
  "add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, " #bytes "; @%p0 bra again;"
// The last warp but one reads a byte after all the others have read theirs, and races with the
// last.
#define LATE_RACE                                                       \
  MANY_READS(15)                                                        \
  "shr.u32 %r1, %t, 5; setp.eq.u32 %p0, %r1, 11; @%p0 bra last;"        \
  "setp.eq.u32 %p0, %r1, 10; @%p0 ld.shared.u8 %r3, [%s+15]; bra done;" \
  "last: nanosleep.u32 0; ld.shared.u8 %r3, [%s]; st.shared.u8 [%s+15], 1; done:"
#define READ_FIRST_BLOCK(bytes)                                                 \
  "mapa.shared::cluster.u32 %r4, %s, 0; mov.u32 %r1, 0;" CLUSTER_SYNC           \
  "again: add.u32 %r2, %r4, %r1; ld.shared::cluster.u8 %r3, [%r2]; bar.sync 0;" \
  "add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, " #bytes "; @%p0 bra again;" CLUSTER_SYNC

static const body_t bodies[] = {
    {"global_bounds",
     "ld.global.b32 %r0, [%o+2000];",
     {0},
     "ptx:2: error: out of bounds: 4 bytes at offset 2048 of an allocation of 2048"},
    {"null", "st.b32 [0], 1;", {0}, "0x0 is in no allocation"},
    {"misaligned", "ld.global.b64 %d0, [%o];", {0}, "must be a multiple of 8"},
    {"shared_bounds", "ld.shared.b32 %r0, [%s+-4];", {0}, "out of bounds"},
    {"endless_loop", "x: bra x;", {0}, "does this loop end?"},
    {"trap", "trap;", {0}, "trapped"},
    {"half_a_warp", "setp.lt.u32 %p0, %t, 16; @%p0 bar.sync 0;", {0}, "only 0x0000ffff do"},
    {"no_warpgroup", "wgmma.wait_group.sync.aligned 0;", {0}, "all 128 threads"},
    {"exchange", EXCHANGE("bar.sync 0;"), {.threads = 64}, ""},
    {"exchange_without_barrier", EXCHANGE(""), {.threads = 64}, "race"},
    {"peer", TO_PEER CLUSTER_SYNC "ld.shared.b32 %r0, [%s];", {.blocks = 2}, ""},
    {"peer_has_exited", TO_PEER, {.blocks = 2}, "block 0 of the cluster has exited"},
    {"peer_race", TO_PEER "ld.shared.b32 %r0, [%s];" CLUSTER_SYNC, {.blocks = 2}, "race"},
    {"registers_suffice", REGISTERS(240), {.threads = 384}, ""},
    {"registers_run_out", REGISTERS(248), {.threads = 384}, "waits for 80 more registers"},
    {"registers_go_the_wrong_way", REGISTERS(160), {.threads = 384}, "the wrong way"},
    {"cluster_scope", HAND_OVER(WIDE_ARRIVE, WIDE_WAIT, TAKE), {.blocks = 2}, ""},
    {"cluster_fences", HAND_OVER(FENCE NARROW_ARRIVE, "", FENCE TAKE), {.blocks = 2}, ""},
    {"narrow_arrive", HAND_OVER(NARROW_ARRIVE, WIDE_WAIT, TAKE), {.blocks = 2}, "missing scope"},
    {"narrow_wait", HAND_OVER(WIDE_ARRIVE, "", TAKE), {.blocks = 2}, "missing scope"},
    {"relaxed_arrive",
     HAND_OVER(NARROW_ARRIVE ".relaxed.cluster", WIDE_WAIT, TAKE),
     {.blocks = 2},
     "missing scope"},
    {"narrow_overwrite",
     HAND_OVER(NARROW_ARRIVE, "", "st.global.b32 [%o+512], 8"),
     {.blocks = 2},
     "missing scope"},
    {"narrow_with_no_data",
     HAND_OVER(NARROW_ARRIVE, "", "ld.global.b32 %r0, [%o+1024]"),
     {.blocks = 2},
     ""},
    {"many_readers", READ_FIRST_BLOCK(16), {.threads = 256, .blocks = 2}, ""},
    {"too_many_readers", READ_FIRST_BLOCK(16), {.threads = 384, .blocks = 2}, "had to forget"},
    {"race_after_many_reads", LATE_RACE, {.threads = 384}, "race"},
    {"unknown_instruction",
     "tcgen05.mma %r0;",
     {0},
     "ptx:2:1: error: the emulator does not know 'tcgen05.mma'"},
    {"unknown_modifier", "add.rs.f32 %r0, %r0, %r0;", {0}, "does not know '.rs' in 'add.rs.f32'"},
    {"no_type", "add %r0, 1, 1;", {0}, "lacks a type"},
    {"undeclared", "mov.b32 %r0, %r8;", {0}, "ptx:2:14: error: '%r8' is not a declared register"},
    {"literal_destination", "mov.b32 %tid.x, 1;", {0}, "expected a register"},
    {"no_label", "bra nowhere;", {0}, "there is no label 'nowhere'"},
    {"short_vector", "ld.global.v4.b32 {%r0, %r1}, [%o];", {0}, "number of registers"},
    {"bad_shape",
     "wgmma.mma_async.sync.aligned.m64n12k16.f32.f16.f16 {%r0}, %d0, %d0, 1, 1, 1, 0, 0;",
     {0},
     "N a multiple of 8"},
    {"open_block", "{", {0}, "the file ends"},
    {"huge_local", ".local .b8 x[100000];", {0}, "the limit is 16384"},
};

static void check_body(const void* data) {
  const body_t* body = data;
  rig_result_t result = rig_run_body(body->body, body->options);
  if (!*body->message) EXPECT_STREQ(result.error.message, "");
  EXPECT_CONTAINS(result.error.message, body->message);
}

TEST_CASES(faults) {
  for (size_t i = 0; i < TES_COUNT(edits); i++) {
    ADD_CASE("edit", edits[i].name, check_edit, &edits[i]);
  }
  for (size_t i = 0; i < TES_COUNT(bodies); i++) {
    ADD_CASE("body", bodies[i].name, check_body, &bodies[i]);
  }
}
