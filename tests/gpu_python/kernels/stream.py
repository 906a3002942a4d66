"""y = 2x + 1, a block of rows at a time, through one input buffer and two output buffers.

Unless `waits`, the tile is read while TMA writes it.
"""

import functools

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

ROWS, COLUMNS, STEPS = 64, 64, 4


def kernel(x_gmem, y_gmem, x_smem, y_smem, loaded, *, waits):
    @pl.loop(0, STEPS)
    def _(step):
        rows, slot = pl.ds(step * ROWS, ROWS), step % 2
        plgpu.copy_gmem_to_smem(x_gmem.at[rows], x_smem, loaded)
        if waits:
            plgpu.barrier_wait(loaded)
        plgpu.wait_smem_to_gmem(1, wait_read_only=True)
        y_smem[slot] = x_smem[...] * 2 + 1
        plgpu.commit_smem()
        plgpu.copy_smem_to_gmem(y_smem.at[slot], y_gmem.at[rows])

    plgpu.wait_smem_to_gmem(0)


def build(waits=True, semantics="Warpgroup"):
    x = jnp.arange(STEPS * ROWS * COLUMNS, dtype=jnp.float32).reshape(-1, COLUMNS)
    scratch = [
        plgpu.SMEM((ROWS, COLUMNS), jnp.float32),
        plgpu.SMEM((2, ROWS, COLUMNS), jnp.float32),
        plgpu.Barrier(),
    ]
    out = jax.ShapeDtypeStruct(x.shape, x.dtype)
    params = plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics[semantics])
    body = functools.partial(kernel, waits=waits)
    return plgpu.kernel(body, out_type=out, scratch_types=scratch, compiler_params=params), (x,)
