"""Small Pallas kernels, each with the verdict that the hardware's rules give it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc

ANY = pl.BlockSpec(memory_space=pl.ANY)
DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR
X = np.arange(32 * 128, dtype=np.float32).reshape(32, 128)
TensorCoreMesh = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh
TILE = pltpu.VMEM(X.shape, X.dtype)


def verdict(fn, *args, target="tpu_v5e"):
    try:
        return tessera.verify(fn, *args, target=target)["verdict"]
    except tessera.VerificationError as error:
        return error.report["verdict"]


def call(kernel, *scratch, rows=32, dtype=jnp.float32, in_specs=(ANY,), **options):
    shape = jax.ShapeDtypeStruct((rows, 128), dtype)
    return pl.pallas_call(kernel, shape, in_specs=in_specs, scratch_shapes=scratch, **options)


def block(index_map):
    return pl.BlockSpec((8, 128), lambda *step: (index_map(*step), 0))


@pytest.mark.parametrize("first_row, expected", [(1, "ok"), (2, "race")])
def test_strided_stores_are_exact(first_row, expected):
    def kernel(x_hbm, o_ref, tile, sem):
        tile[...] = jnp.zeros_like(tile)
        copy = pltpu.async_copy(x_hbm.at[4:5], tile.at[4:5], sem)
        tile[pl.ds(first_row, 8, stride=2), :] = jnp.ones((8, 128))
        copy.wait()
        o_ref[...] = tile[...]

    assert verdict(call(kernel, TILE, DMA), X) == expected


@pytest.mark.parametrize("row, expected", [(8, "ok"), (0, "race")])
def test_a_bitcast_view_is_the_same_memory(row, expected):
    def kernel(x_hbm, o_ref, tile, sem):
        tile[...] = jnp.zeros_like(tile)
        copy = pltpu.async_copy(x_hbm.at[:16], tile.at[:16], sem)
        o_ref[...] = tile.bitcast(jnp.uint32)[row : row + 8]
        copy.wait()

    fn = call(kernel, pltpu.VMEM(X.shape, jnp.bfloat16), DMA, rows=8, dtype=jnp.uint32)
    assert verdict(fn, X.astype(jnp.bfloat16)) == expected


def test_a_dma_that_outlives_its_scoped_semaphore():
    def kernel(x_hbm, o_hbm):
        pl.run_scoped(lambda sem: pltpu.make_async_copy(x_hbm, o_hbm, sem).start(), DMA)

    assert verdict(call(kernel, out_specs=ANY), X) == "leftover"


def test_an_output_block_is_not_loaded_when_it_is_revisited():
    def kernel(x_ref, o_ref):
        @pl.when(pl.program_id(0) == 0)
        def _():
            o_ref[...] = jnp.zeros_like(o_ref)

        o_ref[...] += x_ref[...]

    specs = {"in_specs": [block(lambda k, i: 2 * k + i)], "out_specs": block(lambda k, i: i)}
    assert verdict(call(kernel, rows=16, grid=(2, 2), **specs), X) in ("uninit", "race")


@pytest.mark.parametrize("start, expected", [(-8, "bounds"), (24, "ok"), (32, "bounds")])
def test_an_offset_from_the_data(start, expected):
    def kernel(start_ref, x_ref, o_ref):
        o_ref[...] = x_ref[pl.ds(start_ref[0], 8)]

    specs = [pl.BlockSpec(memory_space=space) for space in (pltpu.SMEM, pltpu.VMEM)]
    assert verdict(call(kernel, rows=8, in_specs=specs), np.int32([start]), X) == expected


@pytest.mark.parametrize(
    "options, expected",
    [({}, "ok"), ({"collective_id": 1}, "race"), ({"skip_device_barrier": True}, "race")],
)
def test_a_dma_to_a_device_that_may_not_have_entered(options, expected):
    def kernel(x_hbm, o_hbm, sent, landed):
        right = ((lax.axis_index("x") + 1) % 4,)
        if "collective_id" in options:  # it hears from the left, and sends to the right
            pl.semaphore_signal(pltpu.get_barrier_semaphore(), 1, device_id=right)
            pl.semaphore_wait(pltpu.get_barrier_semaphore(), 1)
        pltpu.async_remote_copy(x_hbm, o_hbm, sent, landed, right).wait()

    params = pltpu.CompilerParams(**options)
    fn = jax.shard_map(
        call(kernel, DMA, DMA, rows=8, out_specs=ANY, compiler_params=params),
        mesh=jax.sharding.Mesh(jax.devices()[:4], ("x",)),
        in_specs=jax.P("x"),
        out_specs=jax.P("x"),
        check_vma=False,
    )
    assert verdict(fn, X) == expected


def test_a_branch_on_a_tiles_values_is_checked_for_the_given_inputs():
    def kernel(x_ref, o_hbm, sem):
        copy = pltpu.async_copy(x_ref, o_hbm, sem)

        @pl.when(jnp.max(x_ref[...]) > 100)
        def _():
            x_ref[...] = jnp.zeros_like(x_ref)

        copy.wait()

    fn = call(kernel, DMA, in_specs=[pl.BlockSpec(memory_space=pltpu.VMEM)], out_specs=ANY)
    assert verdict(fn, X) == "race"
    scope = tessera.verify(fn, 0 * X, target="tpu_v5e")["scope"]
    assert scope["inputs"] == "given" and scope["unreached_branches"]


# A scoped semaphore has the address of the one in the `sync_copy` before it.
@pytest.mark.parametrize("meets, expected", [("scratch", "ok"), ("scoped", "race"), ("", "race")])
def test_two_cores_exchange_through_hbm(meets, expected):
    def fn(x):
        source, halfway, result = (jax.new_ref(array) for array in (x, 0 * x, 1 + x))

        cores = TensorCoreMesh(axis_name="core", num_cores=2)

        @pl.kernel(mesh=cores, out_type=(), scratch_types=[REGULAR])
        def swap(met):
            own, other = (pl.ds(16 * ((lax.axis_index("core") + i) % 2), 16) for i in (0, 1))
            pltpu.sync_copy(source.at[own], halfway.at[own])
            if meets == "scratch":
                pltpu.core_barrier(met, core_axis_name="core")
            if meets == "scoped":
                pl.run_scoped(lambda sem: pltpu.core_barrier(sem, core_axis_name="core"), REGULAR)
            pltpu.sync_copy(halfway.at[other], result.at[own])

        swap()
        return result[...]

    assert verdict(fn, X, target="tpu_v5p") == expected
    if expected == "ok":
        np.testing.assert_array_equal(tessera.simulate(fn, X, target="tpu_v5p"), np.roll(X, 16, 0))


def test_overlapping_element_windows():
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[:8] + x_ref[8:]

    window = pl.BlockSpec((pl.Element(16), pl.Element(128)), lambda i: (8 * i, 0))
    fn = call(kernel, rows=24, grid=(3,), in_specs=[window], out_specs=block(lambda i: i))
    assert verdict(fn, X) == "ok"
    np.testing.assert_array_equal(tessera.simulate(fn, X, target="tpu_v5e"), X[:24] + X[8:])


def test_each_scalar_subcore_runs_its_kernel_once():
    counts = np.arange(16, dtype=np.int32).reshape(2, 8)
    shape = jax.ShapeDtypeStruct(counts.shape, counts.dtype)

    def bump(x_hbm, o_hbm, row):
        core = lax.axis_index("core")
        pltpu.sync_copy(x_hbm.at[core], row)
        row[0] += 100
        pltpu.sync_copy(row, o_hbm.at[core])

    def scalar(x):
        mesh = tpu_sc.ScalarSubcoreMesh(axis_name="core", num_cores=2)
        scratch = [pltpu.SMEM((8,), jnp.int32)]
        return pl.kernel(bump, out_type=shape, mesh=mesh, scratch_types=scratch)(x)

    assert verdict(scalar, counts, target="tpu_v6e") == "ok"
    output = tessera.simulate(scalar, counts, target="tpu_v6e")
    np.testing.assert_array_equal(output, counts + 100 * (np.arange(8) == 0))
