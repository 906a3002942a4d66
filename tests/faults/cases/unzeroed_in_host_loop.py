"""A kernel in a long host loop adds an accumulator that nothing zeroed."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

S = jax.ShapeDtypeStruct((8, 128), jnp.float32)


def build(steps=200, zero=False):
    def kernel(x_ref, o_ref, acc):
        if zero:
            acc[...] = jnp.zeros_like(acc)
        o_ref[...] = acc[...] + x_ref[...]

    call = pl.pallas_call(kernel, out_shape=S, scratch_shapes=[pltpu.VMEM(S.shape, S.dtype)])
    return (lambda x: lax.fori_loop(0, steps, lambda i, v: call(v), x)), (S,)
