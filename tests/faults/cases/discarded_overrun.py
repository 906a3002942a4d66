"""A row, or a scalar, is read one past the end and discarded."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build(scalar=False):
    def kernel(n_ref, x_ref, o_ref):
        i = n_ref[0]
        beyond = n_ref[i].astype(np.float32) if scalar else x_ref[i]
        o_ref[...] = jnp.where(i < 2, beyond, jnp.zeros_like(o_ref))

    fn = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((8, 128), np.float32),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pltpu.VMEM)],
    )
    return fn, (np.int32([2, 0]), np.ones((2, 8, 128), np.float32))
