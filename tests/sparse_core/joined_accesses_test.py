"""In a long trace, a loop's neighbouring accesses become one event. That changes no verdict."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc

from tests.sparse_core.harness import report, shape, vectors

LONG = 1 << 14  # events
SIZE = 256


def chunk(start):
    return pl.ds(start, 16)


def late(body, subcores=1, dtype=jnp.int32, dims=(SIZE,)):
    """A kernel that runs `body(x_hbm, o_hbm, buf, other, sem)` once its trace is long."""

    def build():
        def kernel(x_hbm, o_hbm, buf, other, sem, filler):
            @pl.loop(0, LONG)
            def _(i):
                filler[...] = jnp.full(16, i)

            body(x_hbm, o_hbm, buf, other, sem)

        array = pltpu.VMEM(dims, dtype)
        scratch = [array, array, pltpu.SemaphoreType.DMA, pltpu.VMEM((16,), jnp.int32)]
        x = shape(*dims, dtype=dtype)
        return pl.kernel(kernel, x, mesh=vectors(1, subcores), scratch_types=scratch), (x,)

    return build


@pytest.mark.parametrize("dtype, rows", [(jnp.int32, 1), (jnp.bfloat16, 2)])
def test_a_pass_over_a_buffer_takes_an_event_for_each_row(dtype, rows):
    def body(x_hbm, o_hbm, buf, other, sem):
        pltpu.sync_copy(x_hbm, buf)

        @plsc.parallel_loop(0, 4096, 16)
        def _(i):
            for row in range(0, 4, rows):
                buf[pl.ds(row, rows), chunk(i)] += 1

        pltpu.sync_copy(buf, o_hbm)

    found = report(late(body, dtype=dtype, dims=(4, 4096)))
    assert found["verdict"] == "ok"
    assert found["events"] < LONG + 30


def elements(first, step, count):
    return [set(range(first + step * i, first + step * i + 16)) for i in range(count)]


@pytest.mark.parametrize("seed", range(12))
def test_random_streams(seed):
    """A loop loads and stores along a partly written buffer, while a DMA reads a piece of it."""
    rng = np.random.default_rng(seed)
    count = 4
    load, store = (int(8 * at) for at in rng.integers(12, 14, 2))
    load_step, store_step = [(16, 16), (16, 16), (8, 16), (16, -16), (16, 24)][rng.integers(5)]
    written = max(load, store) + 16
    sent = int(8 * rng.integers(2, written // 8))
    stores_first = bool(rng.integers(2))

    def body(x_hbm, o_hbm, buf, other, sem):
        pltpu.sync_copy(x_hbm, other)
        pltpu.sync_copy(x_hbm.at[:written], buf.at[:written])
        copy = pltpu.async_copy(buf.at[pl.ds(sent, 8)], o_hbm.at[:8], sem)

        @pl.loop(0, count)
        def _(i):
            if stores_first:
                buf[chunk(store + store_step * i)] = jnp.full(16, i)
            other[chunk(16 * i)] = buf[chunk(load + load_step * i)]
            if not stores_first:
                buf[chunk(store + store_step * i)] = jnp.full(16, i)

        copy.wait()
        pltpu.sync_copy(other, o_hbm)

    loads, stores = elements(load, load_step, count), elements(store, store_step, count)
    races = any(sent in each for each in stores)
    reads_unwritten = any(
        each - set(range(written)).union(*stores[: i + stores_first])
        for i, each in enumerate(loads)
    )
    expected = "race" if races else "uninit" if reads_unwritten else "ok"
    assert report(late(body))["verdict"] == expected


def test_a_store_does_not_pass_the_load_that_it_follows():
    def body(x_hbm, o_hbm, buf, other, sem):
        pltpu.sync_copy(x_hbm, other)

        @pl.loop(0, 64, step=16)
        def _(i):
            @pl.when(i > 0)
            def _():
                other[chunk(i)] = buf[chunk(i)]

            buf[chunk(i)] = jnp.full(16, i)

        pltpu.sync_copy(other, o_hbm)

    assert report(late(body))["verdict"] == "uninit"


def test_a_store_does_not_pass_the_start_of_a_dma():
    def body(x_hbm, o_hbm, buf, other, sem):
        pltpu.sync_copy(x_hbm, buf)
        copy = pltpu.make_async_copy(buf, o_hbm, sem)

        @pl.loop(0, SIZE, step=16)
        def _(i):
            pl.when(i == SIZE - 16)(copy.start)
            buf[chunk(i)] = jnp.full(16, i)

        copy.wait()

    assert f"race on buf[{SIZE - 16}:{SIZE}]" in report(late(body))["text"]


def test_a_parallel_loop_still_tells_its_iterations_apart():
    def body(x_hbm, o_hbm, buf, other, sem):
        pltpu.sync_copy(x_hbm, buf)

        @plsc.parallel_loop(0, 64, 16)
        def _(i):
            buf[chunk(i)] = buf[chunk(i + 8)]

        pltpu.sync_copy(buf, o_hbm)

    text = report(late(body))["text"]
    assert "race on buf[16:24]" in text
    assert "writes it here, in i = 16" in text


@pytest.mark.parametrize("differs_at, verdict", [(-1, "ok"), (0, "race"), (96, "race")])
def test_values_are_followed_through_joined_stores(differs_at, verdict):
    def body(x_hbm, o_hbm, buf, other, sem):
        pltpu.sync_copy(x_hbm, buf)

        @pl.loop(0, SIZE, step=16)
        def _(i):
            buf[chunk(i)] += jnp.where(i == differs_at, jax.lax.axis_index("subcore"), 5)

        pltpu.sync_copy(buf, o_hbm)

    assert report(late(body, subcores=2), allow_equal_writes=True)["verdict"] == verdict
