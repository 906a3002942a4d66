"""Sums segments of rows, a block at a time. The host turns sizes into offsets.

With `is_right=False` the mask takes a segment's end for its size, and lets unwritten rows in.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

SEGMENTS, BLOCK, TOTAL = 3, 128, 1024


def kernel(is_right, ends, x, out, block, sem):
    segment = pl.program_id(0)
    start = jnp.where(segment == 0, 0, ends[jnp.maximum(segment - 1, 0)])
    size = ends[segment] - start
    out[...] = jnp.zeros_like(out)

    @pl.loop(0, (size + BLOCK - 1) // BLOCK)
    def _(i):
        rows = jnp.minimum(size - i * BLOCK, BLOCK)
        source = x.at[pl.ds(start + i * BLOCK, rows)]
        pltpu.async_copy(source, block.at[pl.ds(0, rows)], sem).wait()
        row = jax.lax.broadcasted_iota(np.int32, block.shape, 0)
        kept = rows if is_right else ends[segment] - i * BLOCK
        out[...] += jnp.where(row < kept, block[...], 0).sum(axis=0)


def build(is_right=True):
    call = pl.pallas_call(
        functools.partial(kernel, is_right),
        out_shape=jax.ShapeDtypeStruct((SEGMENTS, 8, 128), np.float32),
        grid_spec=pltpu.PrefetchScalarGridSpec(
            num_scalar_prefetch=1,
            grid=(SEGMENTS,),
            in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
            out_specs=pl.BlockSpec((None, 8, 128), lambda segment, _: (segment, 0, 0)),
            scratch_shapes=[pltpu.VMEM((BLOCK, 8, 128), np.float32), pltpu.SemaphoreType.DMA],
        ),
    )
    sizes = np.array([300, 24, 700], np.int32)
    x = jax.ShapeDtypeStruct((TOTAL, 8, 128), np.float32)
    return lambda sizes, x: call(jnp.cumsum(sizes), x), (sizes, x)


def requires(sizes, x):
    return jnp.all((sizes >= 0) & (sizes <= TOTAL)) & (sizes.sum() == TOTAL)
