"""Views, scopes and launches in Pallas: each pair differs by one step, and so does its verdict."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import PartitionSpec as P

HBM = pl.BlockSpec(memory_space=pl.ANY)
DMA = pltpu.SemaphoreType.DMA
REGULAR = pltpu.SemaphoreType.REGULAR
ARRAY = jax.ShapeDtypeStruct((32, 128), jnp.float32)
TILE = pltpu.VMEM(ARRAY.shape, ARRAY.dtype)
RING = 5


def report(kernel, *scratch, devices=1, launches=1, **options):
    fn = pl.pallas_call(
        kernel, ARRAY, in_specs=[HBM], out_specs=HBM, scratch_shapes=scratch, **options
    )
    if devices > 1:
        mesh = jax.sharding.Mesh(np.array(jax.devices()[:devices]), ("x",))
        fn = jax.shard_map(fn, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False)
    argument = jax.ShapeDtypeStruct((32 * devices, 128), jnp.float32)
    try:
        return tessera.verify(fn, argument, target="tpu_v5e", launches=launches)
    except tessera.VerificationError as error:
        return error.report


def verdict(kernel, *scratch, **options):
    return report(kernel, *scratch, **options)["verdict"]


@pytest.mark.parametrize(
    ("view", "index", "expected"),
    [
        (lambda tile: tile, pl.ds(0, 2, stride=16), "ok"),
        (lambda tile: tile, pl.ds(7, 3, stride=9), "ok"),
        (lambda tile: tile, pl.ds(7, 3, stride=8), "race"),
        (lambda tile: tile.bitcast(jnp.bfloat16), pl.ds(0, 16), "ok"),
        (lambda tile: tile.bitcast(jnp.bfloat16), pl.ds(16, 16), "race"),
        (lambda tile: tile.bitcast(jnp.bfloat16), pl.ds(32, 16), "ok"),
        (lambda tile: tile.bitcast(jnp.int4), pl.ds(64, 64), "race"),
        (lambda tile: tile.bitcast(jnp.int4), pl.ds(128, 64), "ok"),
        (lambda tile: tile.reshape(4, 8, 128), 1, "race"),
        (lambda tile: tile.reshape(4, 8, 128), 2, "ok"),
    ],
)
def test_a_view_races_with_a_copy_into_rows_8_to_15_only_where_it_has_them(view, index, expected):
    def kernel(x, y, tile, done):
        copy = pltpu.async_copy(x.at[pl.ds(0, 8)], tile.at[pl.ds(8, 8)], done)
        viewed = view(tile)
        like = jax.eval_shape(lambda: viewed[index])
        viewed[index] = jnp.zeros(like.shape, like.dtype)
        copy.wait()

    assert verdict(kernel, TILE, DMA) == expected


@pytest.mark.parametrize(("aliases", "expected"), [({}, "ok"), ({0: 0}, "race")])
def test_an_input_races_with_the_output_that_aliases_it(aliases, expected):
    def kernel(x, y, tile, other, done):
        other[...] = jnp.zeros_like(other)
        copies = [pltpu.async_copy(x, tile, done.at[0]), pltpu.async_copy(other, y, done.at[1])]
        for copy in copies:
            copy.wait()

    assert verdict(kernel, TILE, TILE, DMA((2,)), input_output_aliases=aliases) == expected


@pytest.mark.parametrize(("waits_inside", "expected"), [(True, "ok"), (False, "leftover")])
def test_a_copy_must_end_inside_its_buffers_scope(waits_inside, expected):
    def kernel(x, y, done):
        def scoped(tile):
            copy = pltpu.async_copy(x, tile, done)
            if waits_inside:
                copy.wait()

        pl.run_scoped(scoped, TILE)
        if not waits_inside:
            pltpu.make_async_copy(x, y, done).wait()

    assert verdict(kernel, DMA) == expected


def neighbours():
    me = lax.axis_index("x")
    return (me + RING - 1) % RING, (me + 1) % RING


def meet(semaphore):
    for neighbour in neighbours():
        pl.semaphore_signal(semaphore, device_id=(neighbour,))
    pl.semaphore_wait(semaphore, 2)


@pytest.mark.parametrize(("meets", "expected"), [(True, "ok"), (False, "race")])
def test_scoped_memory_is_not_free_until_its_owner_ends_the_run_before(meets, expected):
    def kernel(x, y, ready):
        def scoped(inbox, sent, landed):
            pltpu.async_remote_copy(x, inbox, sent, landed, (neighbours()[1],)).wait()
            pltpu.sync_copy(inbox, y)

        @pl.loop(0, 2)
        def _(step):
            pl.run_scoped(scoped, TILE, DMA, DMA)
            if meets:
                meet(ready.at[step])

    assert verdict(kernel, REGULAR((2,)), devices=RING) == expected


@pytest.mark.parametrize(
    ("steps", "is_race"),
    [
        ("tile exchange", True),
        ("tile counter exchange", True),
        ("meet tile exchange", True),
        ("tile meet exchange", False),
        ("counter exchange", False),
        ("exchange tile", False),
        ("exchange", False),
    ],
)
def test_a_copy_must_not_arrive_while_an_earlier_scope_has_its_address(steps, is_race):
    def kernel(x, y, ready, sent, landed):
        def fill(tile):
            pltpu.async_copy(x, tile, sent).wait()

        def exchange(inbox):
            pltpu.async_remote_copy(x, inbox, sent, landed, (neighbours()[1],)).wait()
            pl.run_scoped(fill, TILE)  # lives beside the inbox
            pltpu.async_copy(inbox, y, sent).wait()

        actions = {
            "tile": lambda: pl.run_scoped(fill, TILE),
            "counter": lambda: pl.run_scoped(lambda sem: pltpu.async_copy(x, y, sem).wait(), DMA),
            "meet": lambda: meet(ready),
            "exchange": lambda: pl.run_scoped(exchange, TILE),
        }
        for step in steps.split():
            actions[step]()

    proof = report(kernel, REGULAR, DMA, DMA, devices=RING)
    assert proof["verdict"] == ("race" if is_race else "ok")
    for finding in proof["findings"]:
        arrival, scope = finding["locations"]
        assert "async_remote_copy" in arrival["source"]
        assert '"tile":' in scope["source"]


@pytest.mark.parametrize(
    ("barriers", "launches", "expected"), [(1, 1, "ok"), (1, 2, "race"), (2, 3, "ok")]
)
def test_launches_need_a_double_barrier(barriers, launches, expected):
    def kernel(x, y, sent, landed):
        meet(pltpu.get_barrier_semaphore())
        if barriers == 2:
            pl.run_scoped(meet, REGULAR)
        pltpu.async_remote_copy(x, y, sent, landed, (neighbours()[1],)).wait()

    params = pltpu.CompilerParams(collective_id=0)
    found = verdict(kernel, DMA, DMA, devices=RING, launches=launches, compiler_params=params)
    assert found == expected


@pytest.mark.parametrize(("taken_back", "expected"), [(1, "ok"), (2, "deadlock")])
def test_a_negative_signal_falls_back_to_the_full_engine(taken_back, expected):
    def kernel(x, y, count):
        pl.semaphore_signal(count, 2)
        pl.semaphore_signal(count, -taken_back)
        pl.semaphore_wait(count, 1)

    assert verdict(kernel, REGULAR) == expected


def test_a_branch_on_a_semaphores_value_is_inconclusive():
    def kernel(x, y, count):
        pl.when(pl.semaphore_read(count) > 0)(lambda: pltpu.sync_copy(x, y))

    with pytest.raises(tessera.InconclusiveError, match="the value of a semaphore"):
        verdict(kernel, REGULAR)
