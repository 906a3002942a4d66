"""Pallas kernels at the sizes that ship. `kernel` names one of the functions."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu import flash_attention
from jax.sharding import PartitionSpec as P


def attention(length=131072, block=512, causal=True):
    sizes = flash_attention.BlockSizes(block_q=block, block_k_major=block, block_k=block, block_b=1)
    attend = functools.partial(flash_attention.flash_attention, causal=causal, block_sizes=sizes)
    return attend, (jax.ShapeDtypeStruct((1, 8, length, 128), jnp.bfloat16),) * 3


def grid(steps=10**6):
    def double(x, y):
        y[...] = 2 * x[...]

    x = jax.ShapeDtypeStruct((steps * 8, 128), np.float32)
    block = pl.BlockSpec((8, 128), lambda i: (i, 0))
    return pl.pallas_call(double, x, grid=(steps,), in_specs=[block], out_specs=block), (x,)


def torus(shape, mesh="make_mesh", most_threads=None):
    """Passes a block to the next device along each axis in turn."""
    names = "x", "y", "z"

    def shift(x, y, sent, landed):
        pltpu.sync_copy(x, y.at[0])
        for axis, name in enumerate(names):
            place = [lax.axis_index(each) for each in names]
            place[axis] = (place[axis] + 1) % lax.axis_size(name)
            sides = y.at[axis], y.at[axis + 1], sent, landed.at[axis]
            copy = pltpu.make_async_remote_copy(*sides, device_id=tuple(place))
            copy.start()
            copy.wait()

    call = pl.pallas_call(
        shift,
        jax.ShapeDtypeStruct((4, 8, 128), np.float32),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        out_specs=pl.BlockSpec(memory_space=pl.ANY),
        scratch_shapes=[pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.DMA((3,))],
    )
    make = jax.make_mesh if mesh == "make_mesh" else jax.sharding.AbstractMesh
    mesh = make(shape, names, (jax.sharding.AxisType.Auto,) * 3)
    assert not most_threads or len(os.listdir("/proc/self/task")) <= most_threads
    fn = jax.shard_map(call, mesh=mesh, in_specs=P(names), out_specs=P(names), check_vma=False)
    return fn, (jax.ShapeDtypeStruct((mesh.size * 8, 128), np.float32),)


def build(kernel, **sizes):
    return {"attention": attention, "grid": grid, "torus": torus}[kernel](**sizes)
