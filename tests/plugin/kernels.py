"""Small kernels for the tests of `tessera.target` and of the plugin."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

X = np.arange(8 * 128, dtype=np.float32).reshape(8, 128)
IN_HBM = pl.BlockSpec(memory_space=pl.ANY)


def like(x):
    return jax.ShapeDtypeStruct(x.shape, x.dtype)


def double(x, **options):
    def doubling(x_ref, o_ref):
        o_ref[...] = x_ref[...] + x_ref[...]

    return pl.pallas_call(doubling, like(x), **options)(x)


def staged(x, *, early=False, hang=False):
    """Copies x through VMEM. With `early` it also reads before the wait, and drops that."""

    def staging(x_hbm, o_ref, tile, sem):
        copy = pltpu.async_copy(x_hbm, tile, sem)
        if early:
            o_ref[...] = tile[...]
        copy.wait()
        if hang:
            copy.wait()
        o_ref[...] = tile[...]

    scratch = [pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA]
    return pl.pallas_call(staging, like(x), in_specs=[IN_HBM], scratch_shapes=scratch)(x)


@jax.jit
def racy_if(flag, x):
    """Has a race only if flag[0] is 1."""

    def choosing(flag_ref, x_hbm, o_ref, tile, sem):
        copy = pltpu.async_copy(x_hbm, tile, sem)

        @pl.when(flag_ref[0] == 1)
        def _():
            o_ref[...] = tile[...]

        copy.wait()
        o_ref[...] = tile[...]

    return pl.pallas_call(
        choosing,
        like(x),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), IN_HBM],
        scratch_shapes=[pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA],
    )(flag, x)


def flag(value):
    return np.array([value], np.int32)


def pass_right(x, axis="x"):
    """Inside a shard_map, each device gets the block of the one before it."""

    def passing(x_hbm, o_hbm, sent, received):
        right = jnp.remainder(jax.lax.axis_index(axis) + 1, jax.lax.axis_size(axis))
        copy = pltpu.make_async_remote_copy(x_hbm, o_hbm, sent, received, device_id={axis: right})
        copy.start()
        copy.wait()

    scratch = [pltpu.SemaphoreType.DMA] * 2
    return pl.pallas_call(
        passing, like(x), in_specs=[IN_HBM], out_specs=IN_HBM, scratch_shapes=scratch
    )(x)


def start_copy(x):
    """Gives x, the copy's target and its semaphore, with the copy still in flight."""

    def starting(x_hbm, _same, o_hbm, sem):
        pltpu.make_async_copy(x_hbm, o_hbm, sem).start()

    return pl.pallas_call(
        starting,
        (like(x), like(x), pltpu.SemaphoreType.DMA(())),
        in_specs=[IN_HBM],
        out_specs=(IN_HBM, IN_HBM, pl.BlockSpec(memory_space=pltpu.SEMAPHORE)),
        input_output_aliases={0: 0},
    )(x)


def finish_copy(x, target, sem):
    def finishing(x_hbm, o_hbm, sem, _same):
        pltpu.make_async_copy(x_hbm, o_hbm, sem).wait()

    return pl.pallas_call(
        finishing,
        like(x),
        in_specs=[IN_HBM, IN_HBM, pl.BlockSpec(memory_space=pltpu.SEMAPHORE)],
        out_specs=IN_HBM,
        input_output_aliases={1: 0},
    )(x, target, sem)
