"""Races, deadlocks and leftovers, each beside the kernel that has none."""

import pytest

from tests.ptx_proofs.bodies import check

PUT = "st.shared.b32 [%own], %t;"
TAKE = "xor.b32 %r1, %own, 128; ld.shared.b32 %r0, [%r1];"
READY = "INIT(0, 1) INIT(1, 1) SYNC"
LOAD = READY + "@%first EXPECT(0, 512) @%first FETCH(0, 0)"
STORE = "@%first SEND(0, 0) @%first COMMIT"
AWAIT_STORE = "@%first cp.async.bulk.wait_group.read 0;"
FILL = "st.shared.b32 [%own], %t; st.shared.b32 [%own+256], %t;"
COPY = "cp.async.ca.shared.global [%own], [%xi], 4; cp.async.commit_group;"
BIND = "cp.async.mbarrier.arrive.shared.b64 [%bar];"
TO_PEER = (
    "mov.u32 %r2, %cluster_ctarank; xor.b32 %r2, %r2, 1; mapa.shared::cluster.u32 %r3, %own, %r2;"
)
PAIR = {"blocks": 2, "cluster": 2}


def by_warp(*bodies):
    return "".join(f" ONLY_WARP({w}, after{w}) {body} after{w}: " for w, body in enumerate(bodies))


def lane0(instruction):
    return f"setp.eq.u32 %p6, %l, 0; @%p6 {instruction}"


PLAIN_BARRIERS = {
    "ordered": (PUT + "SYNC" + TAKE, "ok", ""),
    "no barrier": (PUT + TAKE, "race", "race on tile"),
    "a warp's barrier is none for the block": (PUT + "bar.warp.sync -1;" + TAKE, "race", ""),
    "overwritten while read": (PUT + "SYNC" + TAKE + PUT, "race", ""),
    "arrive and sync": (by_warp(PUT + "bar.arrive 1, 64;", "bar.sync 1, 64;" + TAKE), "ok", ""),
    "an arrival waits for nothing": (
        by_warp("bar.arrive 1, 64;" + TAKE, PUT + "bar.sync 1, 64;"),
        "race",
        "",
    ),
    "two barriers": (by_warp("bar.sync 1, 64;", "bar.sync 2, 64;"), "deadlock", "1 of 2 warps"),
    "too many threads": ("bar.sync 1, 96;", "deadlock", "only 2 of 3 warps come"),
    "two counts": (by_warp("bar.sync 1, 64;", "bar.sync 1, 96;"), "race", "barrier 1"),
    "one warp arrives twice": (
        by_warp("bar.arrive 1, 64; bar.arrive 1, 64;", "bar.sync 1, 64; bar.sync 1, 64;"),
        "race|deadlock",
        "",
    ),
    "a warp that has exited is not awaited": (by_warp("SYNC SYNC", "SYNC"), "ok", ""),
    "but its exit orders nothing": (by_warp("SYNC" + TAKE, PUT), "race", ""),
    "half a warp": ("setp.lt.u32 %p0, %l, 16; @%p0 bar.sync 0;", "deadlock", "must all run this"),
    "a vote is a barrier": (PUT + "bar.red.popc.u32 %r4, 0, %first;" + TAKE, "ok", ""),
}

MBARRIERS = {
    "a load is awaited": (LOAD + "WAIT(0, 0) ld.shared.b32 %r0, [%own];", "ok", ""),
    "read before the wait": (LOAD + "ld.shared.b32 %r0, [%own]; WAIT(0, 0)", "race", "TMA load"),
    "the wrong parity": (
        LOAD + "WAIT(0, 1) ld.shared.b32 %r0, [%own]; WAIT(0, 0)",
        "race|deadlock",
        "race on tile",
    ),
    "the wrong mbarrier": (LOAD + "WAIT(1, 0)", "deadlock", "bars[1]"),
    "never awaited": (LOAD, "leftover", "when its scope ends"),
    "too many bytes": (LOAD.replace("512", "528") + "WAIT(0, 0)", "deadlock", "512 of 528"),
    "used before it is initialised": ("INIT(0, 64) ARRIVE(0)", "race", "bars[0] may not be"),
    "read as data": (READY + "ld.shared.b32 %r0, [%bar];", "bounds", "reads the bytes of bars[0]"),
    "what its bytes held before is lost": (
        "@%first st.shared.b32 [%bar], 7; INIT(0, 1) @%first mbarrier.inval.shared.b64 [%bar]; SYNC"
        "ld.shared.b32 %r0, [%bar]; st.global.b32 [%yi], %r0;",
        "uninit",
        "",
    ),
    "never initialised": ("ARRIVE(1)", "race", "bars[1] has not been initialised"),
    "too many arrivals": (
        READY + "@%first EXPECT(1, 512) @%first ARRIVE(1)",
        "race",
        "too many arrivals: bars[1] has had 1 of its 1",
    ),
    "every thread arrives": ("INIT(0, 64) SYNC" + PUT + "ARRIVE(0) WAIT(0, 0)" + TAKE, "ok", ""),
    "a count for half of them": (
        "INIT(0, 32) SYNC" + PUT + "ARRIVE(0) WAIT(0, 0)" + TAKE,
        "race|deadlock",
        "wrong phase",
    ),
    "an arrival with a count": (
        "INIT(0, 64) SYNC"
        + PUT
        + lane0("mbarrier.arrive.shared.b64 _, [%bar], 32;")
        + "WAIT(0, 0)"
        + TAKE,
        "ok",
        "",
    ),
    "it can flip twice before its waiter looks": (
        READY + by_warp("WAIT(0, 0)", lane0("ARRIVE(0)") + "WAIT(0, 0)" + lane0("ARRIVE(0)")),
        "race|deadlock",
        "",
    ),
    "the same, where the waiter comes first": (
        READY
        + by_warp(
            lane0("ARRIVE(0)") + "bar.arrive 1, 64; WAIT(0, 0)",
            "bar.sync 1, 64;" + lane0("ARRIVE(0)"),
        ),
        "race",
        "may flip again",
    ),
    "bytes are expected before the arrival": (
        READY + "@%first mbarrier.expect_tx.shared.b64 [%bar], 512; @%first FETCH(0, 0)"
        "@%first ARRIVE(0) WAIT(0, 0) ld.shared.b32 %r0, [%own];",
        "ok",
        "",
    ),
    "a copy that has landed early does not keep the phase open": (
        READY + "@%first FETCH(0, 0) @%first ARRIVE(0)"
        "@%first mbarrier.expect_tx.shared.b64 [%bar], 512; WAIT(0, 0)",
        "race",
        "before it expects these bytes",
    ),
    "another warp's arrival may come first": (
        READY
        + by_warp(
            lane0("ARRIVE(0)"),
            lane0("mbarrier.expect_tx.shared.b64 [%bar], 512; @%p6 FETCH(0, 0)"),
        )
        + "WAIT(0, 0)",
        "race",
        "before it expects these bytes",
    ),
    "bytes are completed by hand": (
        READY
        + "@%first EXPECT(0, 8) SYNC"
        + by_warp("WAIT(0, 0)" + TAKE, PUT + lane0("mbarrier.complete_tx.shared.b64 [%bar], 8;")),
        "ok",
        "",
    ),
    "invalidated after a barrier": (
        LOAD + "WAIT(0, 0) SYNC @%first mbarrier.inval.shared.b64 [%bar];",
        "ok",
        "",
    ),
    "invalidated while it is awaited": (
        LOAD + by_warp("WAIT(0, 0)", "WAIT(0, 0)" + lane0("mbarrier.inval.shared.b64 [%bar];")),
        "race",
        "may still use it",
    ),
    "written over": (READY + "@%first st.shared.b32 [%bar], 0;", "bounds", "bars[0]"),
}

TRY = "mbarrier.try_wait.parity.shared.b64 %p0, [%bar], 0;"
READ = "ld.shared.b32 %r0, [%own];"
TRIES = {
    "a wait that is not tried again": (LOAD + TRY + READ + "WAIT(0, 0)", "race", ""),
    "a peek before the wait": (
        LOAD + TRY + "@%p0 bra ready; WAIT(0, 0) ready:" + READ,
        "ok",
        "not simply tried again",
    ),
    "a fault only if the peek succeeds": (
        LOAD + TRY + "@%p0 st.shared.b32 [%s+1024], %t; WAIT(0, 0)",
        "race",
        "",
    ),
    "a loop that counts its tries": (
        LOAD + "mov.u32 %r1, 0; loop: add.u32 %r1, %r1, 1; setp.gt.u32 %p1, %r1, 999; @%p1 trap;"
        f"{TRY} @!%p0 bra loop;",
        "ok",
        "counts its tries",
    ),
    "two tries": (
        LOAD + TRY + "@%p0 bra ready;" + TRY + "ready:" + READ + "WAIT(0, 0)",
        "race",
        "",
    ),
    "a fault only if the first try succeeds": (
        LOAD + f"mov.u32 %r1, 0; loop: {TRY} @%p0 bra out; mov.u32 %r1, 1; bra loop; out:"
        "setp.eq.u32 %p1, %r1, 0; @%p1 trap;",
        "inconclusive",
        "how often this try_wait has failed",
    ),
    "a result that goes through an integer": (
        LOAD
        + f"loop: {TRY} selp.b32 %r1, 1, 0, %p0; setp.eq.u32 %p1, %r1, 0; @%p1 bra loop;"
        + READ,
        "ok",
        "[]",
    ),
    "polling two": (
        LOAD + f"loop: {TRY} @%p0 bra out; {TRY.replace('%bar', '%bar+8')} @!%p0 bra loop; out:",
        "inconclusive",
        "polls several",
    ),
}

COPIES = {
    "a store": (FILL + "FENCE SYNC" + STORE + AWAIT_STORE, "ok", ""),
    "fenced by the thread that copies": (
        FILL + "SYNC @%first FENCE" + STORE + AWAIT_STORE,
        "ok",
        "",
    ),
    "no fence": (FILL + "SYNC" + STORE + AWAIT_STORE, "race", "missing fence"),
    "fenced too early": ("FENCE" + FILL + "SYNC" + STORE + AWAIT_STORE, "race", "missing fence"),
    "fenced by one thread before the barrier": (
        FILL + "@%first FENCE SYNC" + STORE + AWAIT_STORE,
        "race",
        "missing fence",
    ),
    "fenced by a warp that the copy does not wait for": (
        FILL + "SYNC" + by_warp(STORE + AWAIT_STORE, "FENCE"),
        "race",
        "missing fence",
    ),
    "fenced for global memory only": (
        FILL + "fence.proxy.async.global; SYNC" + STORE + AWAIT_STORE,
        "race",
        "missing fence",
    ),
    "no barrier": (FILL + "FENCE" + STORE + AWAIT_STORE, "race", "TMA store"),
    "never awaited": (FILL + "FENCE SYNC" + STORE, "leftover", ""),
    "not committed": (FILL + "FENCE SYNC @%first SEND(0, 0)" + AWAIT_STORE, "leftover", ""),
    "awaited by another thread": (
        FILL + "FENCE SYNC" + STORE + AWAIT_STORE.replace("@%first", "@!%first"),
        "leftover",
        "",
    ),
    "refilled by a warp that has not waited": (
        FILL + "FENCE SYNC" + STORE + "cp.async.bulk.wait_group.read 0;" + PUT,
        "race",
        "",
    ),
    "its target is read after a wait for reads": (
        FILL + "FENCE SYNC" + STORE + AWAIT_STORE + "SYNC ld.global.b32 %r0, [%yi];",
        "race",
        "race on y",
    ),
    "its target is read after a whole wait": (
        FILL + "FENCE SYNC" + STORE + "cp.async.bulk.wait_group 0; SYNC ld.global.b32 %r0, [%yi];",
        "ok",
        "",
    ),
    "two stores to one place": (FILL + "FENCE SYNC" + STORE + STORE + AWAIT_STORE, "race", ""),
    "a load of what was stored to global memory": (
        READY + "st.global.b32 [%yi], %t; SYNC @%first EXPECT(0, 256) @%first cp.async.bulk"
        ".shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%y], 256, [%bar]; WAIT(0, 0)",
        "race",
        "for global memory",
    ),
    "cp.async": (COPY + "cp.async.wait_group 0; SYNC" + TAKE, "ok", ""),
    "cp.async left pending": (
        COPY + "cp.async.wait_group 1;" + READ + "cp.async.wait_all;",
        "race",
        "cp.async",
    ),
    "cp.async awaited after the barrier": (COPY + "SYNC cp.async.wait_group 0;" + TAKE, "race", ""),
    "cp.async over what is being read": (
        PUT + "SYNC" + TAKE + COPY + "cp.async.wait_all;",
        "race",
        "",
    ),
    "cp.async that an mbarrier waits for": (
        "INIT(0, 64) SYNC" + COPY + BIND + "ARRIVE(0) WAIT(0, 0)" + TAKE,
        "ok",
        "",
    ),
    "cp.async that makes the arrivals": (
        "INIT(0, 64) SYNC" + COPY + BIND.replace("arrive", "arrive.noinc") + "WAIT(0, 0)" + TAKE,
        "ok",
        "",
    ),
    "cp.async that is bound after the arrival": (
        "INIT(0, 64) SYNC" + COPY + "ARRIVE(0)" + BIND + "WAIT(0, 0)" + TAKE,
        "race|deadlock",
        "",
    ),
    "cp.async that starts after that": (
        "INIT(0, 64) SYNC" + BIND + COPY + "ARRIVE(0) WAIT(0, 0)" + TAKE,
        "race",
        "cp.async",
    ),
    "cp.async that is bound and not awaited": (
        "INIT(0, 64) SYNC" + COPY + BIND + "ARRIVE(0) SYNC" + TAKE + "WAIT(0, 0)",
        "race",
        "",
    ),
    "cp.async into TMA": (
        FILL + "FENCE" + COPY + "cp.async.wait_all; SYNC" + STORE + AWAIT_STORE,
        "ok",
        "as Triton takes for granted",
    ),
}

ALL_STORE = "st.shared.b32 [%s], %r0;"
SHARED_VALUES = {
    "a constant": ("mov.u32 %r0, 7;" + ALL_STORE, "ok", ""),
    "the lane": ("mad.lo.u32 %r1, %l, 4, %s; st.shared.b32 [%r1], %l;", "ok", ""),
    "the thread": ("mad.lo.u32 %r1, %l, 4, %s; st.shared.b32 [%r1], %t;", "race", ""),
    "made of one input": ("ld.global.f32 %r0, [%x]; mul.f32 %r0, %r0, %r0;" + ALL_STORE, "ok", ""),
    "made of two inputs": (
        "mad.wide.u32 %d0, %w, 4, %x; ld.global.f32 %r0, [%d0];" + ALL_STORE,
        "race",
        "",
    ),
    "made of an input and the warp": (
        "ld.global.b32 %r0, [%x]; add.u32 %r0, %r0, %w;" + ALL_STORE,
        "race",
        "",
    ),
    "chosen by the warp's own input": (
        "mad.wide.u32 %d0, %w, 4, %x; ld.global.f32 %r1, [%d0]; setp.gt.f32 %p0, %r1, 0.0;"
        "mov.u32 %r0, 1; @%p0 bra big; mov.u32 %r0, 2; big:" + ALL_STORE,
        "race",
        "",
    ),
    "read at different times": (
        "@%first st.shared.b32 [%s+4], 1; SYNC"
        + by_warp(
            "ld.shared.b32 %r0, [%s+4]; @%first st.shared.b32 [%s+4], 2; bar.arrive 1, 64;",
            "bar.sync 1, 64; ld.shared.b32 %r0, [%s+4];",
        )
        + ALL_STORE,
        "race",
        "",
    ),
    "the clock": ("mov.u32 %r0, %clock;" + ALL_STORE, "race", ""),
    "read with no barrier": (
        "mov.u32 %r0, 7;" + ALL_STORE + "ld.shared.b32 %r1, [%s];",
        "race",
        "",
    ),
    "a swap whose old value is unused": (
        "ld.volatile.shared.b32 %r7, [%s]; mov.u32 %r0, 7;" + ALL_STORE,
        "ok",
        "",
    ),
    "atomics": ("@%first st.shared.b32 [%s], 0; SYNC atom.shared.max.u32 %r0, [%s], %t;", "ok", ""),
    "atomics and a store": (
        "@%first st.shared.b32 [%s], 0; red.shared.add.u32 [%s], %t;",
        "race",
        "",
    ),
}

MULTIPLY = (
    "shr.u32 %r1, %s, 4; cvt.u64.u32 %d0, %r1; or.b64 %d0, %d0, 0xC000001000000000;"
    "wgmma.fence.sync.aligned;"
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r4, %r5, %r6, %r7}, %d0, %d0, 0, 1, 1,"
    "0, 0;"
    "wgmma.commit_group.sync.aligned;"
)
RETIRE = "wgmma.wait_group.sync.aligned 0;"
OPERANDS = "mad.lo.u32 %r0, %t, 16, %s; st.shared.v4.b32 [%r0], {0, 0, 0, 0};"
SPOIL = "@%first st.shared.b32 [%s+2044], 1;"  # the last warp's rows
PRODUCTS = {
    "one warp's wait is the warpgroup's": (
        OPERANDS + "FENCE SYNC" + MULTIPLY + RETIRE + SPOIL,
        "ok",
        "",
    ),
    "overwritten before the wait": (
        OPERANDS + "FENCE SYNC" + MULTIPLY + SPOIL + RETIRE,
        "race",
        "wgmma",
    ),
    "no barrier": (OPERANDS + "FENCE" + MULTIPLY + RETIRE, "race", ""),
    "no proxy fence": (OPERANDS + "SYNC" + MULTIPLY + RETIRE, "race", "missing fence: this wgmma"),
    "no wgmma.fence": (
        OPERANDS + "FENCE SYNC" + MULTIPLY.replace("wgmma.fence.sync.aligned;", "") + RETIRE,
        "race",
        "wgmma.fence",
    ),
    "a result in flight": (
        OPERANDS + "FENCE SYNC" + MULTIPLY + "neg.f32 %r0, %r4;" + RETIRE,
        "race",
        "in flight: %r4",
    ),
    "a result stored in flight": (
        OPERANDS + "FENCE SYNC" + MULTIPLY + "st.global.b32 [%yi], %r5;" + RETIRE,
        "race",
        "in flight: %r5",
    ),
    "never awaited": (OPERANDS + "FENCE SYNC" + MULTIPLY, "leftover", ""),
}

REMOTE = TO_PEER + "st.shared::cluster.b32 [%r3], %t;"
PEER_BAR = "mapa.shared::cluster.u32 %r4, %bar, %r2;"
CLUSTERS = {
    "a peer's memory": ("CLUSTER_SYNC" + REMOTE + "CLUSTER_SYNC" + READ, "ok", ""),
    "it may not have started": (REMOTE + "CLUSTER_SYNC", "race", "may not have started"),
    "it may have exited": ("CLUSTER_SYNC" + REMOTE, "race", "scope may have ended"),
    "a block's barrier": ("CLUSTER_SYNC" + REMOTE + "SYNC" + READ + "CLUSTER_SYNC", "race", ""),
    "a remote store that signals": (
        "INIT(0, 1) @%first EXPECT(0, 256) CLUSTER_SYNC"
        + TO_PEER
        + PEER_BAR
        + "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%r3], %t, [%r4]; WAIT(0, 0)"
        + READ,
        "ok",
        "",
    ),
    "one block skips the barrier": (
        "setp.eq.u32 %p0, %b, 0; @%p0 bra skip; CLUSTER_SYNC skip: bar.sync 1, 96;",
        "deadlock",
        "",
    ),
    "global memory with a relaxed barrier": (
        "st.global.b32 [%yi], 1; barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
        "xor.b64 %d0, %yi, 256; ld.global.b32 %r0, [%d0];",
        "race",
        "missing scope",
    ),
}

BLOCKS = {
    "each its own": ("st.global.b32 [%yi], %t;", "ok", ""),
    "one element in common": (
        "sub.u32 %r0, %i, %b; mad.wide.u32 %d0, %r0, 4, %y; st.global.b32 [%d0], %t;",
        "race",
        "y[63]",
    ),
    "only the last two": (
        "min.u32 %r0, %b, 6; mad.lo.u32 %r0, %r0, 64, %t; mad.wide.u32 %d0, %r0, 4, %y;"
        "st.global.b32 [%d0], %t;",
        "race",
        "block (7, 0, 0)",
    ),
    "a read of what a later block writes": (
        "setp.eq.u32 %p0, %b, 0; @%p0 ld.global.b32 %r0, [%y+2044]; setp.eq.u32 %p0, %b, 7;"
        "@%p0 st.global.b32 [%yi], 1;",
        "race",
        "y[511]",
    ),
    "all add": ("red.global.add.f32 [%y], 1.0;", "ok", ""),
    "they add at a block's scope": ("red.cta.global.add.u32 [%y], 1;", "race", ""),
    "they all look at the sum": (
        "red.global.add.u32 [%y], 1; ld.relaxed.gpu.global.b32 %r0, [%y];"
        "st.release.gpu.global.b32 [%y+4], %r0;",
        "ok",
        "",
    ),
    "one stores what the others look at": (
        "setp.eq.u32 %p0, %i, 0; @%p0 st.global.b32 [%y], 1; SYNC"
        "ld.acquire.gpu.global.b32 %r0, [%y];",
        "race",
        "atomically accesses",
    ),
    "a flag that an earlier block has set": (
        "setp.ne.u32 %p0, %b, 0; @%p0 bra spin; @%first st.global.b32 [%y], 1; ret;"
        "spin: ld.volatile.global.b32 %r0, [%y]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
        "inconclusive",
        "spin-waits",
    ),
    "a stale cache": ("st.global.b32 [%yi], 1; ld.global.nc.b32 %r0, [%yi];", "race", ".nc"),
    "one reads the sum": (
        "red.global.add.u32 [%y], 1; SYNC setp.eq.u32 %p0, %i, 200; @%p0 ld.global.b32 %r0, [%y];",
        "race",
        "",
    ),
    "TMA stores of their own rows": (
        FILL + "FENCE SYNC mul.lo.u32 %r0, %b, 8; @%first SEND(0, %r0) COMMIT" + AWAIT_STORE,
        "ok",
        "",
    ),
    "TMA stores that overlap": (
        FILL + "FENCE SYNC mul.lo.u32 %r0, %b, 7; @%first SEND(0, %r0) COMMIT" + AWAIT_STORE,
        "race",
        "",
    ),
    "a fault in the last block alone": (
        PUT + "setp.lt.u32 %p0, %b, 7; @%p0 bar.sync 0;" + TAKE,
        "race",
        "block (7, 0, 0)",
    ),
    "offsets that differ only in one block": (
        "setp.eq.u32 %p0, %b, 5; selp.u32 %r0, 31, 63, %p0; and.b32 %r0, %t, %r0;"
        "mad.lo.u32 %r0, %b, 64, %r0;"
        "mad.wide.u32 %d0, %r0, 4, %y; st.global.b32 [%d0], %t;",
        "race",
        "block (5, 0, 0)",
    ),
    "a lock": (
        "spin: @%first atom.global.cas.b32 %r0, [%y], 0, 1; @!%first mov.u32 %r0, 0;"
        "setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;",
        "inconclusive",
        "spin-waits",
    ),
    "a flag": (
        "spin: ld.acquire.gpu.global.b32 %r0, [%y]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
        "inconclusive",
        "spin-waits",
    ),
}

GROUPS = {
    "barriers": (PLAIN_BARRIERS, {}),
    "mbarriers": (MBARRIERS, {}),
    "tries": (TRIES, {}),
    "copies": (COPIES, {}),
    "two warps store": (SHARED_VALUES, {}),
    "wgmma": (PRODUCTS, {"threads": 128}),
    "clusters": (CLUSTERS, PAIR),
    "blocks": (BLOCKS, {"blocks": 8, "y": "inout"}),
}


@pytest.mark.parametrize(
    "case, launch",
    [
        pytest.param(case, launch, id=f"{group}: {name}")
        for group, (cases, launch) in GROUPS.items()
        for name, case in cases.items()
    ],
)
def test_verdict(tmp_path, case, launch):
    report = check(tmp_path, *case, **launch)
    assert report["verdict"] == "inconclusive" or report["scope"]["inputs"] == "all"


@pytest.mark.parametrize("name", ["a load is awaited", "read before the wait", "never awaited"])
def test_the_full_engine_agrees(tmp_path, name):
    check(tmp_path, *MBARRIERS[name], "--engine", "full")


def test_a_waiver_for_one_race_between_blocks_hides_no_other(tmp_path):
    body = "@%first st.global.b32 [%y], %b;\n@%first st.global.b32 [%y+4], %b;"
    first = check(tmp_path, body, "race", blocks=4)["findings"][0]["locations"][0]["line"]
    (tmp_path / "waivers").write_text(f"race at k.ptx:{first} because all blocks store a flag\n")
    report = check(tmp_path, body, "race", "", "--waivers", tmp_path / "waivers", blocks=4)
    assert [finding["locations"][0]["line"] for finding in report["findings"]] == [first + 1]
