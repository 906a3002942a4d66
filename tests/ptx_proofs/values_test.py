"""What control depends on, what is out of bounds, and where unwritten values get to."""

import json

import numpy as np
import pytest

from tests.harness import cli
from tests.ptx_proofs.bodies import SIZE, check, run, write

RISING = np.arange(SIZE, dtype=np.int32)
REPEATS = np.where(RISING == 40, 3, RISING).astype(np.int32)
SCATTER = "mad.wide.s32 %d0, %r0, 4, %y; st.global.b32 [%d0], %t;"
INDEX = "ld.global.b32 %r0, [%xi];"
BY_TMA = "INIT(0, 1) SYNC @%first EXPECT(0, 512) @%first FETCH(0, 0) WAIT(0, 0)"

# Each leaves x[thread] in %r0.
WAYS_TO_AN_INDEX = {
    "a load": INDEX,
    "shared memory": "ld.global.b32 %r1, [%xi]; st.shared.b32 [%own], %r1;"
    "ld.shared.b32 %r0, [%own];",
    "two hops": "ld.global.b32 %r1, [%xi]; st.shared.b32 [%own], %r1; ld.shared.b32 %r2, [%own];"
    "st.shared.b32 [%own+512], %r2; ld.shared.b32 %r0, [%own+512];",
    "local memory": ".local .align 4 .b8 spill[4]; ld.global.b32 %r1, [%xi];"
    "st.local.b32 [spill], %r1; ld.local.b32 %r0, [spill];",
    "a generic address": "ld.b32 %r1, [%xi]; cvt.u64.u32 %d1, %own; cvta.shared.u64 %d1, %d1;"
    "st.b32 [%d1], %r1; ld.b32 %r0, [%d1];",
    "the output": "ld.global.b32 %r1, [%xi]; st.global.b32 [%yi+2048], %r1;"
    "ld.global.b32 %r0, [%yi+2048];",
    "TMA": BY_TMA + "ld.shared.b32 %r0, [%own];",
    "cp.async": "cp.async.ca.shared.global [%own], [%xi], 4; cp.async.wait_all;"
    "ld.shared.b32 %r0, [%own];",
    "a sum": "st.shared.b32 [%own], 0; ld.global.b32 %r1, [%xi]; red.shared.add.u32 [%own], %r1;"
    "ld.shared.b32 %r0, [%own];",
    "floats": INDEX + "cvt.rn.f32.s32 %r0, %r0; cvt.rzi.s32.f32 %r0, %r0;",
    "shuffles": INDEX
    + "shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;",
    "a branch that only computes": "ld.global.b32 %r1, [%xi]; setp.eq.u32 %p0, %r1, %t;"
    "mov.u32 %r0, %t; @%p0 bra same; mov.u32 %r0, 3; same:",
    "a guard": "ld.global.b32 %r1, [%xi]; setp.ne.u32 %p0, %r1, %t; mov.u32 %r0, %t;"
    "@%p0 mov.u32 %r0, 3;",
    "a later round of a loop": "mov.u32 %r1, 0; mov.u32 %r2, 0; loop: mov.u32 %r0, %r1;"
    "ld.global.b32 %r1, [%xi]; add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 2; @%p0 bra loop;",
}


@pytest.mark.parametrize("way", WAYS_TO_AN_INDEX)
def test_control_is_followed_through(tmp_path, way):
    body = WAYS_TO_AN_INDEX[way] + SCATTER
    check(tmp_path, body, "inconclusive", "x")
    assert check(tmp_path, body, "ok", inputs=[RISING])["scope"]["inputs"] == "given"
    check(tmp_path, body, "race", "y[3]", inputs=[REPEATS])


OUT = "st.global.b32 [%yi], %r0;"
ONLY_VALUES = {
    "a branch that only computes": "ld.global.f32 %r0, [%xi]; setp.gt.f32 %p0, %r0, 0.5;"
    "@%p0 bra big;"
    "mul.f32 %r1, %r0, %r0; bra done; big: ex2.approx.f32 %r1, %r0; done: mov.b32 %r0, %r1;" + OUT,
    "a way that is laid out last": INDEX
    + "setp.eq.u32 %p0, %r0, 0; @%p0 bra cold; back:"
    + OUT
    + "ret; cold: mov.u32 %r0, 1; bra back;",
    "a guard": INDEX + "setp.eq.u32 %p0, %r0, 0; @%p0 mov.u32 %r0, 1;" + OUT,
    "a register that is used again": "mov.u32 %r0, %t;" + SCATTER + INDEX + OUT,
    "control beside data in shared memory": "ld.global.b32 %r1, [%xi];"
    "st.shared.b32 [%own+512], %r1;"
    "st.shared.b32 [%own], %t; ld.shared.b32 %r0, [%own];" + SCATTER,
    "a clock": "mov.u32 %r0, %clock;" + OUT,
    "a ticket": "@%first st.shared.b32 [%s], 0; SYNC atom.shared.add.u32 %r0, [%s], 1;" + OUT,
}


@pytest.mark.parametrize("name", ONLY_VALUES)
def test_what_decides_only_values_needs_no_input(tmp_path, name):
    assert check(tmp_path, ONLY_VALUES[name], "ok")["scope"]["inputs"] == "all"


NOT_KNOWN = {
    "%clock": "mov.u32 %r0, %clock;",
    "%globaltimer": "mov.u32 %r0, %globaltimer_lo;",
    "%smid": "mov.u32 %r1, %smid; st.shared.b32 [%own], %r1; ld.shared.b32 %r0, [%own];",
    "a division by zero": "div.u32 %r0, 64, %t;",
    "what an atomic returns": "@%first st.shared.b32 [%s], 0;"
    "SYNC atom.shared.add.u32 %r0, [%s], 1;",
    "what atomics leave": "@%first st.shared.b32 [%s], 0; SYNC atom.shared.exch.b32 %r1, [%s], %t;"
    "SYNC ld.shared.b32 %r0, [%s];",
}


@pytest.mark.parametrize("name", NOT_KNOWN)
def test_control_may_not_depend_on(tmp_path, name):
    check(tmp_path, NOT_KNOWN[name] + SCATTER, "inconclusive", name)


def test_control_that_reads_an_approximation_says_so(tmp_path):
    body = "cvt.rn.f32.u32 %r0, %t; div.full.f32 %r0, %r0, 1.0; cvt.rzi.s32.f32 %r0, %r0;"
    check(tmp_path, body + SCATTER, "ok", "last bits")


BOUNDS = {
    "past the end": ("st.global.b32 [%yi+3844], 1;", "4 bytes at byte 4096 of y"),
    "before the start": ("ld.global.b32 %r0, [%yi+-4];", "at byte -4 of y"),
    "a load that is not used": ("ld.global.b32 %r0, [%xi+4096];", "of x"),
    "cp.async": ("cp.async.ca.shared.global [%own], [%xi+3844], 4; cp.async.wait_all;", "of x"),
    "shared memory": ("st.shared.b32 [%own+8192], 1;", "out of bounds"),
    "misaligned": ("st.global.b64 [%yi], 1;", "misaligned"),
    "a trap": ("setp.eq.u32 %p0, %t, 63; @%p0 trap;", "trapped"),
}


@pytest.mark.parametrize("name", BOUNDS)
def test_bounds(tmp_path, name):
    check(tmp_path, BOUNDS[name][0], "bounds", BOUNDS[name][1])


# Only the first 40 words of the tile are written.
JUNK = "setp.lt.u32 %p0, %t, 40; @%p0 st.shared.b32 [%own], %t; SYNC ld.shared.b32 %r0, [%own];"
HALF = "st.shared.u16 [%own], 1; ld.shared.b32 %r1, [%own];"
TILE = (
    "mad.lo.u32 %r1, %t, 16, %s; setp.ne.u32 %p1, %t, 3; @%p1 st.shared.v4.b32 [%r1], {0, 0, 0, 0};"
)
LOAD_TILE = TILE + "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r1];"
UNWRITTEN = {
    "stored": (JUNK + OUT, "uninit"),
    "dropped": (JUNK, "ok"),
    "stored under the same mask": (JUNK + "@%p0" + " " + OUT, "ok"),
    "selected away": (JUNK + "setp.lt.u32 %p1, %t, 40; selp.b32 %r0, %r0, 0, %p1;" + OUT, "ok"),
    "selected by the wrong mask": (
        JUNK + "setp.lt.u32 %p1, %t, 41; selp.b32 %r0, %r0, 0, %p1;" + OUT,
        "uninit",
    ),
    "selected by float data": (
        JUNK
        + "ld.global.f32 %r1, [%xi]; setp.lt.f32 %p1, %r1, 0.0; selp.b32 %r0, %r0, 0, %p1;"
        + OUT,
        "uninit",
    ),
    "times zero": (JUNK + "mul.f32 %r0, %r0, 0.0;" + OUT, "uninit"),
    "shuffled in": (JUNK + "shfl.sync.bfly.b32 %r0, %r0, 8, 31, -1; @%p0" + " " + OUT, "uninit"),
    "shuffled among the written": (
        JUNK + "shfl.sync.bfly.b32 %r0, %r0, 4, 31, -1; @%p0" + " " + OUT,
        "ok",
    ),
    "through a branch that only computes": (
        JUNK
        + "ld.global.f32 %r1, [%xi]; setp.lt.f32 %p1, %r1, 0.0; @%p1 bra skip; mov.b32 %r1, %r0;"
        "skip: mov.b32 %r0, %r1;" + OUT,
        "uninit",
    ),
    "deciding such a branch": (
        JUNK
        + "setp.eq.u32 %p1, %r0, 0; mov.u32 %r0, 1; @%p1 bra skip; mov.u32 %r0, 2; skip:"
        + OUT,
        "uninit",
    ),
    "through shared memory": (
        JUNK + "st.shared.b32 [%own+512], %r0; ld.shared.b32 %r0, [%own+512];" + OUT,
        "uninit",
    ),
    "overwritten in the output": (JUNK + OUT + "st.global.b32 [%yi], 0;", "ok"),
    "added to the output": ("red.global.add.u32 [%yi], 1;", "uninit"),
    "read from the output": ("ld.global.b32 %r0, [%yi];" + OUT, "uninit"),
    "as an address": (
        JUNK + "and.b32 %r0, %r0, 0x3c; add.u32 %r0, %r0, %s; ld.shared.b32 %r0, [%r0];",
        "uninit",
    ),
    "as a branch": (JUNK + "setp.eq.u32 %p1, %r0, 0; @%p1 ret;", "uninit"),
    "the written half, by a mask": (HALF + "and.b32 %r0, %r1, 0xffff;" + OUT, "ok"),
    "the written half, unpacked": (
        HALF + "mov.b32 {%h0, %h1}, %r1; cvt.f32.f16 %r0, %h0;" + OUT,
        "ok",
    ),
    "the other half, unpacked": (
        HALF + "mov.b32 {%h0, %h1}, %r1; cvt.f32.f16 %r0, %h1;" + OUT,
        "uninit",
    ),
    "the other half, shifted": (HALF + "shr.u32 %r0, %r1, 16;" + OUT, "uninit"),
    "the written half, permuted": (HALF + "prmt.b32 %r0, %r1, 0, 0x1010;" + OUT, "ok"),
    "a register": (OUT, "uninit"),
    "a register that one way leaves": (
        "ld.global.f32 %r1, [%xi]; setp.lt.f32 %p1, %r1, 0.0; @%p1 bra skip; mov.b32 %r0, 1; skip:"
        + OUT,
        "uninit",
    ),
    "a row of ldmatrix": (LOAD_TILE + OUT, "uninit"),
    "the other rows of ldmatrix": (
        LOAD_TILE + "shr.u32 %r2, %t, 2; setp.ne.u32 %p1, %r2, 3; @%p1 " + OUT,
        "ok",
    ),
    "by a TMA store": (
        JUNK + "FENCE SYNC @%first SEND(0, 0) COMMIT cp.async.bulk.wait_group 0;",
        "uninit",
    ),
    "past the edge of a TMA store": (
        JUNK + "FENCE SYNC @%first SEND(0, 62) COMMIT cp.async.bulk.wait_group 0;",
        "ok",
    ),
}


@pytest.mark.parametrize("name", UNWRITTEN)
def test_what_is_unwritten(tmp_path, name):
    check(tmp_path, *UNWRITTEN[name])


@pytest.mark.parametrize(
    "keeps, rows, verdict", [(0, 40, "ok"), (0, 41, "uninit"), (1, 1, "uninit")]
)
def test_an_unwritten_row_of_a_product_spoils_only_that_row(tmp_path, keeps, rows, verdict):
    body = f"""setp.lt.u32 %p0, %t, 80; mad.lo.u32 %r0, %t, 16, %s;
    @%p0 st.shared.v4.b32 [%r0], {{0, 0, 0, 0}}; FENCE SYNC
    shr.u32 %r1, %s, 4; cvt.u64.u32 %d0, %r1; or.b64 %d0, %d0, 0xC000001000000000;
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r4, %r5, %r6, %r7}}, %d0, %d0, {keeps},
    1, 1, 0, 0;
    wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
    shr.u32 %r1, %l, 2; mad.lo.u32 %r1, %w, 16, %r1; setp.lt.u32 %p0, %r1, {rows};
    @%p0 st.global.b32 [%yi], %r4; add.u32 %r1, %r1, 8; setp.lt.u32 %p0, %r1, {rows};
    @%p0 st.global.b32 [%yi+512], %r6;"""
    check(tmp_path, body, verdict, threads=128)


@pytest.mark.parametrize("spoilt", ["%r0", "%r2"], ids=["row", "column"])
@pytest.mark.parametrize("is_stored, verdict", [("eq", "uninit"), ("ne", "ok")])
def test_so_does_one_of_mma_sync(tmp_path, spoilt, is_stored, verdict):
    """Lanes 8 to 11 hold row 2 of A and column 2 of B. %r4 is at row l / 4 and column l % 4 * 2."""
    place = "shr.u32 %r3, %l, 2;" if spoilt == "%r0" else "and.b32 %r3, %l, 3; shl.b32 %r3, %r3, 1;"
    others = {"%r0", "%r1", "%r2"} - {spoilt}
    body = f"""{"".join(f"mov.u32 {each}, 0;" for each in sorted(others))}
    setp.ne.u32 %p0, %l, 9; @%p0 mov.u32 {spoilt}, 0;
    mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{%r4, %r5, %r6, %r7}}, {{%r0, %r1}},
    {{%r2}}, {{0, 0, 0, 0}};
    {place} setp.{is_stored}.u32 %p0, %r3, 2; @%p0 st.global.b32 [%yi], %r4;"""
    check(tmp_path, body, verdict, threads=32)


BULK_IN = (
    "INIT(0, 1) SYNC @%first EXPECT(0, 256) @%first cp.async.bulk.shared::cluster.global"
    ".mbarrier::complete_tx::bytes [%s], [%x+64], 256, [%bar]; WAIT(0, 0)"
)
DONE = " COMMIT cp.async.bulk.wait_group 0;"
X = RISING * 3 % 17
RESULTS = {
    "bulk copies": (
        BULK_IN + "@%first cp.async.bulk.global.shared::cta.bulk_group [%y], [%s], 256;" + DONE,
        X[16:80],
    ),
    "a bulk reduction": (
        BULK_IN
        + "@%first cp.reduce.async.bulk.global.shared::cta.bulk_group.max.s32 [%y], [%s], 256;"
        + DONE,
        np.maximum(X[:64], X[16:80]),
    ),
    "a reducing TMA store": (
        BY_TMA + "@%first cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group"
        " [%ymap, {0, 1}], [%s];" + DONE,
        np.concatenate([X[:16], X[16:144] + X[:128]]),
    ),
    "cp.async that an mbarrier waits for": (
        "INIT(0, 64) SYNC cp.async.ca.shared.global [%own], [%xi], 4;"
        "cp.async.mbarrier.arrive.noinc.shared.b64 [%bar]; WAIT(0, 0)"
        "xor.b32 %r1, %own, 128; ld.shared.b32 %r0, [%r1];" + OUT,
        np.roll(X[:64], 32),
    ),
    "a prefetch, which changes nothing": (
        "@%first cp.async.bulk.prefetch.L2.global [%x], 256;"
        "@%first cp.async.bulk.prefetch.tensor.2d.L2.global.tile [%xmap, {0, 0}];"
        + BY_TMA
        + "ld.shared.b32 %r0, [%own];"
        + OUT,
        X[:64],
    ),
    "an arrival that does not complete its phase": (
        "INIT(0, 66) SYNC @%first mbarrier.arrive.noComplete.shared.b64 %d0, [%bar], 2; SYNC"
        + INDEX
        + "st.shared.b32 [%own], %r0; ARRIVE(0) WAIT(0, 0)"
        "xor.b32 %r1, %own, 128; ld.shared.b32 %r0, [%r1];" + OUT,
        np.roll(X[:64], 32),
    ),
    "a count at a barrier": (
        INDEX + "setp.gt.u32 %p0, %r0, 8; bar.red.popc.u32 %r0, 0, %p0;" + OUT,
        np.full(64, (X[:64] > 8).sum()),
    ),
    "zeros for coordinates that the map lacks": (
        BY_TMA.replace(
            "FETCH(0, 0)",
            "cp.async.bulk.tensor.3d.shared::cluster.global"
            ".mbarrier::complete_tx::bytes [%s], [%xmap, {0, 2, 0}], [%bar];",
        )
        + "ld.shared.b32 %r0, [%own];"
        + OUT,
        X[32:96],
    ),
}


@pytest.mark.parametrize("place", ["machine", "emulator"])
@pytest.mark.parametrize("name", RESULTS)
def test_results(tmp_path, name, place):
    body, expected = RESULTS[name]
    y = run(tmp_path, body, X, "--on", place, y="inout")
    np.testing.assert_array_equal(y, np.concatenate([expected, X[len(expected) :]]))
    check(tmp_path, body, "ok", y="inout", inputs=[X, X])


@pytest.mark.parametrize(
    "send",
    [
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%r3+512], %r0, [%r4];",
        "st.shared.b32 [%own+512], 0; CLUSTER_SYNC red.async.relaxed.cluster.shared::cluster"
        ".mbarrier::complete_tx::bytes.add.u32 [%r3+512], %r0, [%r4];",
        "st.shared.b32 [%own], %r0; FENCE SYNC @%first cp.async.bulk.shared::cluster.shared::cta"
        ".mbarrier::complete_tx::bytes [%r3+512], [%s], 256, [%r4];",
    ],
)
def test_two_blocks_swap_their_rows(tmp_path, send):
    body = f"""INIT(0, 1) @%first EXPECT(0, 256) CLUSTER_SYNC {INDEX} xor.b32 %r2, %b, 1;
    mapa.shared::cluster.u32 %r3, %own, %r2; mapa.shared::cluster.u32 %r4, %bar, %r2; {send}
    WAIT(0, 0) ld.shared.b32 %r0, [%own+512]; {OUT} CLUSTER_SYNC"""
    y = run(tmp_path, body, X, "--on", "emulator", blocks=2, cluster=2)
    np.testing.assert_array_equal(y[:128], np.roll(X[:128], 64))
    check(tmp_path, body, "ok", blocks=2, cluster=2)


@pytest.mark.parametrize(
    "store",
    [
        "st.shared.b32 [%r2], VALUE;",
        "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r3], {VALUE};",
    ],
)
def test_a_checked_run_lets_warps_store_equal_values(tmp_path, store):
    def body(value, barrier="SYNC"):
        places = "mad.lo.u32 %r2, %l, 4, %s; mad.lo.u32 %r3, %l, 16, %s;"
        use = "ld.shared.b32 %r0, [%r2]; st.global.b32 [%yi], %r0;"
        return f"{places} {store.replace('VALUE', value)} {barrier} {use}"

    y = run(tmp_path, body("%l"), X, "--on", "emulator")
    np.testing.assert_array_equal(y[:64], np.arange(64) % 32)
    for wrong in [body("%t"), body("%l", barrier="")]:
        with pytest.raises(AssertionError, match="race: this"):
            run(tmp_path, wrong, X, "--on", "emulator")


def test_a_swizzled_tile_may_start_inside_its_pattern(tmp_path):
    body = "INIT(0, 1) SYNC @%first EXPECT(0, 512) @%first FETCH(128, 0) WAIT(0, 0)"
    source = write(tmp_path, body + "ld.shared.b32 %r0, [%own+128];" + OUT, threads=128)
    description = source.with_suffix(".launch.json")
    launch = json.loads(description.read_text())
    launch["params"][2]["tensor_map"]["swizzle"] = 64
    description.write_text(json.dumps(launch))
    assert cli.report_of(source, target="gpu_h100")["verdict"] == "ok"
    (y,) = cli.run(source, tmp_path, "--on", "emulator", inputs=[RISING], target="gpu_h100")
    # By the PTX manual, a 64-byte swizzle flips bits 4 and 5 of an address by its bits 7 and 8.
    address = 128 + 4 * np.arange(128)
    np.testing.assert_array_equal(y[:128], ((address ^ (address >> 3 & 48)) - 128) // 4)


def test_a_run_does_not_spin_until_its_budget_is_gone(tmp_path):
    body = """setp.eq.u32 %p0, %b, 1; @%p0 st.release.gpu.global.b32 [%y], 1; @!%first ret;
    spin: ld.acquire.gpu.global.b32 %r0, [%y]; setp.ne.u32 %p0, %r0, 1; @%p0 bra spin;"""
    command = [
        "run",
        write(tmp_path, body, blocks=2),
        "--target",
        "gpu_h100",
        "-o",
        tmp_path / "out",
    ]
    assert "spin-wait" in cli.tessera(*command, *cli.input_flags(tmp_path, [X]), status=3).stderr


def test_an_unknown_instruction_matters_only_in_its_own_entry(tmp_path):
    source = write(tmp_path, "st.global.b32 [%yi], 1;")
    source.write_text(source.read_text() + ".visible .entry other() { brkpt; ret; }")
    description = source.with_suffix(".launch.json")
    description.write_text(description.read_text().replace("{", '{"entry": "k", ', 1))
    assert cli.report_of(source, target="gpu_h100")["verdict"] == "ok"
