"""Findings among vector subcores speak of subcores and their barrier."""

import jax
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc

from tests.sparse_core.harness import report, shape, vectors


def check(body, cores=1):
    def kernel(x_hbm, o_hbm, shared, done):
        body(jax.lax.axis_index("subcore"), x_hbm, o_hbm, shared, done)

    def build():
        scratch = [pltpu.VMEM_SHARED((16,), np.int32), pltpu.SemaphoreType.DMA]
        function = pl.kernel(kernel, shape(16), mesh=vectors(cores, 8), scratch_types=scratch)
        return function, (np.arange(16, dtype=np.int32),)

    found = report(build)
    print(found["text"])
    for word in ["mbarrier", "phase", "parity", "XLA"]:
        assert word not in found["text"]
    return found["verdict"], found["text"]


@pytest.mark.parametrize(
    ("comes", "words"),
    [
        (lambda me: me != 3, "subcore 3 never arrives"),
        (lambda me: (me == 0) | (me == 2) | (me == 4), "subcores 1, 3 and 5 to 7 never arrive"),
    ],
)
def test_a_deadlock_names_who_skips_the_barrier(comes, words):
    verdict, text = check(lambda me, *_: pl.when(comes(me))(plsc.subcore_barrier), cores=2)
    assert verdict == "deadlock"
    assert "waits at the subcore barrier for ever" in text
    assert words in text


def test_a_skipped_barrier_shows_at_the_last():
    def body(me, *_):
        pl.when(me != 0)(plsc.subcore_barrier)
        plsc.subcore_barrier()

    assert "subcore 0 never arrives, having passed 1 barrier here or elsewhere" in check(body)[1]


def test_a_wait_that_keeps_a_subcore_from_the_barrier_comes_first():
    def body(me, x_hbm, _, shared, done):
        pl.when(me == 5)(pltpu.make_async_copy(x_hbm, shared, done).wait)
        plsc.subcore_barrier()

    assert "deadlock: subcore 5 of SparseCore 0 of device 0 waits for 64 bytes" in check(body)[1]


def test_a_dma_outlives_the_kernel():
    def body(me, x_hbm, _, shared, done):
        pl.when(me == 0)(pltpu.make_async_copy(x_hbm, shared, done).start)

    verdict, text = check(body)
    assert verdict == "leftover"
    assert "(VMEM_SHARED of SparseCore 0 of device 0) when the kernel ends" in text


@pytest.mark.parametrize(
    ("cores", "words"),
    [(1, "a subcore barrier between the two would order them"), (2, "cannot order them")],
)
def test_a_race_says_whether_the_barrier_helps(cores, words):
    def body(me, x_hbm, o_hbm, shared, _):
        pl.when(me == 0)(lambda: pltpu.sync_copy(x_hbm, shared))
        if cores == 2:
            plsc.subcore_barrier()
        pl.when(me == 1)(lambda: pltpu.sync_copy(shared, o_hbm))

    verdict, text = check(body, cores)
    assert verdict == "race"
    assert words in text
