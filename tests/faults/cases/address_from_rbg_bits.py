"""The row is drawn from 0 to 15 for an 8-row array, and a TPU's `rbg` bits are not a CPU's."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build(seed=0, rows=16):
    def kernel(i_ref, x_ref, o_ref):
        o_ref[...] = x_ref[i_ref[0]]

    call = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((8, 128), jnp.float32),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pltpu.VMEM)],
    )
    fn = lambda x: call(jax.random.randint(jax.random.key(seed, impl="rbg"), (1,), 0, rows), x)
    return fn, (jax.ShapeDtypeStruct((8, 8, 128), jnp.float32),)
