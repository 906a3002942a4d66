"""How a chip's two cores share a Pallas grid and a device barrier, and DMAs that count as 1."""

import itertools
import math
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli

BLOCK = (8, 128)
HBM = pl.BlockSpec(memory_space=pl.ANY)
DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR
KINDS = {"p": "parallel", "a": "arbitrary"}


def array(*leading):
    return jax.ShapeDtypeStruct((*leading, *BLOCK), jnp.float32)


def semantics(kinds):
    return pltpu.CompilerParams(dimension_semantics=[KINDS[kind] for kind in kinds])


def blocks(rank):
    return pl.BlockSpec((*[None] * rank, *BLOCK), lambda *indices: (*indices[:rank], 0, 0))


def report(fn, *arguments, target="tpu_v5p"):
    try:
        return tessera.verify(fn, *arguments, target=target)
    except tessera.VerificationError as error:
        return error.report
    except tessera.InconclusiveError:
        return {"verdict": "inconclusive"}


def steps_of_each_core(grid):
    """As libtpu 0.0.53.3 splits a grid whose dimensions are all parallel."""
    steps = list(itertools.product(*map(range, grid)))
    even = next((dim for dim, extent in enumerate(grid) if extent % 2 == 0), None)
    if even is not None:
        return [[s for s in steps if (s[even] >= grid[even] // 2) == core] for core in (0, 1)]
    half = (len(steps) + 1) // 2
    return [steps[:half], steps[half:] + steps[:1]]


def seeded_grid(seed):
    pick = random.Random(seed)
    return tuple(pick.choice([2, 3, 3, 4, 5, 7]) for _ in range(pick.randint(1, 3)))


@pytest.mark.parametrize("grid", [(7, 5), (3, 4, 2), *map(seeded_grid, range(6))])
def test_each_core_runs_the_steps_that_the_compiler_gives_it(grid):
    def kernel(y, last):
        y[...] = jnp.full(BLOCK, last[0])
        indices = [pl.program_id(dim) for dim in range(len(grid))]
        last[0] = sum(i * math.prod(grid[d + 1 :]) for d, i in enumerate(indices)).astype("float32")

    fn = pl.pallas_call(
        kernel,
        array(*grid),
        grid=grid,
        out_specs=blocks(len(grid)),
        scratch_shapes=[pltpu.SMEM((1,), jnp.float32)],
        compiler_params=semantics("p" * len(grid)),
    )
    step_before = np.full(grid, np.nan)
    for steps in steps_of_each_core(grid):
        for before, step in itertools.pairwise(steps):
            step_before[step] = np.ravel_multi_index(before, grid)
    np.testing.assert_array_equal(tessera.simulate(fn, target="tpu_v5p")[..., 0, 0], step_before)


def add_one(x, y):
    y[...] = x[...] + 1


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("grid", "kinds", "repeats"),
    [
        ((3, 5), "pp", True),
        ((3, 4), "pp", False),
        ((3, 4), "pa", True),
        ((4, 3), "ap", True),
        ((3, 3), "aa", False),
        ((1, 1), "pp", False),
    ],
)
def test_a_repeated_step_must_not_read_what_it_writes(grid, kinds, repeats, in_place):
    fn = pl.pallas_call(
        add_one,
        array(*grid),
        grid=grid,
        in_specs=[blocks(2)],
        out_specs=blocks(2),
        input_output_aliases={0: 0} if in_place else {},
        compiler_params=semantics(kinds),
    )
    proof = report(fn, array(*grid))
    assert proof["verdict"] == ("race" if repeats and in_place else "ok")
    for finding in proof["findings"]:
        assert any("running the first one again" in note for note in finding["notes"])
    assert report(fn, array(*grid), target="tpu_v5e")["verdict"] == "ok"


@pytest.mark.parametrize(("count", "expected"), [(3, "race"), (4, "ok"), (0, "ok")])
def test_a_grid_of_a_size_given_at_run_time_repeats_a_step_too(count, expected):
    def fn(count, x):
        specs = {"in_specs": [blocks(1)], "out_specs": blocks(1), "input_output_aliases": {0: 0}}
        return pl.pallas_call(add_one, x, grid=(count,), compiler_params=semantics("p"), **specs)(x)

    assert report(fn, np.int32(count), array(4))["verdict"] == expected


@pytest.mark.parametrize(("order", "expected"), [("pa", "ok"), ("ap", "race")])
def test_a_repeated_step_may_use_only_the_scratch_that_it_fills_itself(order, expected):
    def kernel(x, y, total):
        @pl.when(pl.program_id(order.index("a")) == 0)
        def _():
            total[...] = jnp.zeros(BLOCK)

        total[...] += x[...]
        y[...] = total[...]

    fn = pl.pallas_call(
        kernel,
        array(3, 3),
        grid=(3, 3),
        in_specs=[blocks(2)],
        out_specs=blocks(2),
        scratch_shapes=[pltpu.VMEM(BLOCK, jnp.float32)],
        compiler_params=semantics(order),
    )
    assert report(fn, array(3, 3))["verdict"] == expected


@pytest.mark.parametrize(
    ("steps", "second", "expected"), [(5, 1, "ok"), (5, 0, "race"), (4, 0, "ok")]
)
def test_a_repeated_step_must_not_undo_a_later_one(steps, second, expected):
    def kernel(x, y):
        step = pl.program_id(0)
        pltpu.sync_copy(x.at[step], y.at[jnp.where(step == 1, second, step)])

    fn = pl.pallas_call(
        kernel, array(5), grid=steps, in_specs=[HBM], out_specs=HBM, compiler_params=semantics("p")
    )
    assert report(fn, array(5))["verdict"] == expected


def on_two_devices(fn):
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("x",))
    return jax.shard_map(fn, mesh=mesh, in_specs=jax.P(), out_specs=jax.P(), check_vma=False)


@pytest.mark.parametrize(
    ("sender", "cores_meet", "expected"), [(0, False, "ok"), (1, False, "race"), (1, True, "ok")]
)
def test_only_the_first_core_waits_at_the_device_barrier(sender, cores_meet, expected):
    def kernel(x, y, met, sent, landed):
        if cores_meet:
            pltpu.core_barrier(met, core_axis_name="core")

        @pl.when(lax.axis_index("core") == sender)
        def _():
            pltpu.async_remote_copy(x, y, sent, landed, {"x": 1 - lax.axis_index("x")}).wait()

    cores = pltpu.create_tensorcore_mesh("core", num_cores=2)
    fn = pl.kernel(kernel, array(), mesh=cores, scratch_types=[REGULAR, DMA, DMA])
    proof = report(on_two_devices(fn), array())
    assert proof["verdict"] == expected
    for finding in proof["findings"]:
        assert "only a chip's first core waits" in finding["notes"][0]


@pytest.mark.parametrize(
    ("target", "waits", "expected"),
    [
        ("tpu_v6e", 2, "ok"),
        ("tpu_7x", 2, "ok"),
        ("tpu_7x", 1, "race"),
        ("tpu_7x", 3, "deadlock"),
        ("tpu_v5e", 2, "inconclusive"),
    ],
)
def test_a_dma_adds_one_to_a_regular_semaphore(target, waits, expected):
    def kernel(x, y, tile, done):
        for half in range(2):
            pltpu.make_async_copy(x.at[half], tile.at[half], done).start()
        pl.semaphore_wait(done, waits)
        y[...] = tile[0] + tile[1]

    scratch = [pltpu.VMEM((2, *BLOCK), jnp.float32), REGULAR]
    fn = pl.pallas_call(kernel, array(), in_specs=[HBM], scratch_shapes=scratch)
    assert report(fn, array(2), target=target)["verdict"] == expected


def test_a_barrier_semaphore_in_scratch_is_an_ordinary_one():
    def kernel(x, y, gate):
        pl.semaphore_signal(gate, device_id={"x": 1 - lax.axis_index("x")})
        pl.semaphore_wait(gate)
        y[...] = x[...]

    params = pltpu.CompilerParams(collective_id=0, allow_collective_id_without_custom_barrier=True)
    scratch = [pltpu.SemaphoreType.BARRIER]
    fn = pl.pallas_call(kernel, array(), scratch_shapes=scratch, compiler_params=params)
    assert report(on_two_devices(fn), array(), target="tpu_v5e")["verdict"] == "race"


def sums_over_a_parallel_dimension():
    def kernel(x, y):
        @pl.when(pl.program_id(1) == 0)
        def _():
            y[...] = jnp.zeros(BLOCK)

        y[...] += x[...]

    specs = {"in_specs": [blocks(2)], "out_specs": blocks(1)}
    fn = pl.pallas_call(kernel, array(2), grid=(2, 2), compiler_params=semantics("pp"), **specs)
    return fn, array(2, 2)


def undoes_its_first_step():
    def kernel(x, y):
        step = pl.program_id(0)
        pltpu.sync_copy(x.at[step], y.at[jnp.where(step == 1, 0, step)])

    specs = {"in_specs": [HBM], "out_specs": HBM}
    return pl.pallas_call(kernel, array(5), grid=5, compiler_params=semantics("p"), **specs), array(
        5
    )


def adds_one_to_each_block():
    specs = {"in_specs": [blocks(2)], "out_specs": blocks(2)}
    fn = pl.pallas_call(add_one, array(3, 3), grid=(3, 3), compiler_params=semantics("pp"), **specs)
    return fn, array(3, 3)


@pytest.mark.parametrize(
    ("build", "is_right"),
    [
        (sums_over_a_parallel_dimension, False),
        (undoes_its_first_step, False),
        (adds_one_to_each_block, True),
    ],
)
def test_a_mosaic_module_by_itself_is_proved_for_every_split_too(build, is_right, tmp_path):
    fn, argument = build()
    whole = jax.export.export(jax.jit(fn), platforms=["tpu"])(argument).mlir_module()
    (tmp_path / "k.mlir").write_text(whole)
    cli.tessera("compile", tmp_path / "k.mlir", "--target", "tpu_v5p", "-o", tmp_path / "out")
    for source in ("k.mlir", "out/k.mosaic.mlir"):
        verdict = cli.verify(tmp_path / source, target="tpu_v5p")["verdict"]
        assert verdict in (["ok"] if is_right else ["race", "uninit"]), source
