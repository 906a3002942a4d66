"""t = 0, 1, 2 are all below 2.5: three launches. The third indexes row 2 of two."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build(end=2.5, dt=1.0):
    def kernel(i_ref, x_ref, o_ref):
        o_ref[...] = x_ref[...]
        o_ref[i_ref[0]] = x_ref[i_ref[0]] + 1

    x = np.zeros((2, 8, 128), np.float32)
    call = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pltpu.VMEM)],
    )

    def step(state):
        t, v = state
        return t + dt, call(t.astype(jnp.int32).reshape(1), v)

    return (lambda v: lax.while_loop(lambda s: s[0] < end, step, (jnp.float32(0), v))[1]), (x,)
