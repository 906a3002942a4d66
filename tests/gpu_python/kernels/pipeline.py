"""Doubles a matrix through `emit_pipeline` again and again, with host ops around each launch."""

import jax
import jax.numpy as jnp
from jax.experimental.pallas import mosaic_gpu as plgpu

SHAPE = (128, 64)


def kernel(x_gmem, y_gmem):
    def step(_, x_tile, y_tile):
        y_tile[...] = 2 * x_tile[...]

    spec = plgpu.BlockSpec((32, 64), lambda i: (i, 0))
    plgpu.emit_pipeline(step, grid=(4,), in_specs=[spec], out_specs=[spec])(x_gmem, y_gmem)


def build():
    double = plgpu.kernel(kernel, out_type=jax.ShapeDtypeStruct(SHAPE, jnp.float32))

    def fn(x, times):
        return jax.lax.fori_loop(0, times, lambda _, y: double(y + 1), x).sum(axis=1)

    return fn, (jnp.arange(128 * 64, dtype=jnp.float32).reshape(SHAPE) % 7, jnp.int32(2))
