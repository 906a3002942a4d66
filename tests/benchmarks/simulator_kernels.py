"""The simulator benchmark's two large kernels, as one Pallas source."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu.flash_attention import flash_attention

BLOCK = 128


def accumulate(x, y, out, total):
    @pl.when(pl.program_id(2) == 0)
    def _():
        total[...] = jnp.zeros_like(total)

    total[...] += x[...] @ y[...]

    @pl.when(pl.program_id(2) == pl.num_programs(2) - 1)
    def _():
        out[...] = total[...]


def matmul(x, y):
    block = functools.partial(pl.BlockSpec, (BLOCK, BLOCK))
    return pl.pallas_call(
        accumulate,
        jax.ShapeDtypeStruct(x.shape, jnp.float32),
        grid=(len(x) // BLOCK,) * 3,
        in_specs=[block(lambda i, j, k: (i, k)), block(lambda i, j, k: (k, j))],
        out_specs=block(lambda i, j, k: (i, j)),
        scratch_shapes=[pltpu.VMEM((BLOCK, BLOCK), jnp.float32)],
    )(x, y)


def build(kernel, size=1024):
    normal = functools.partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    if kernel == "matmul":
        return matmul, (normal((size, size)), normal((size, size)))
    attention = functools.partial(flash_attention, causal=True, sm_scale=128**-0.5)
    return attention, tuple(normal((1, 4, size, 128)) for _ in range(3))
