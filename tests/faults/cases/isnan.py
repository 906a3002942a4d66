"""Pallas lowers != to `arith.cmpf one`, which a TPU takes to be true for NaN."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl


def kernel(x_ref, o_ref):
    o_ref[...] = jnp.isnan(x_ref[...]).astype(jnp.int32)


def build():
    x = np.ones((8, 128), np.float32)
    x[0, 1] = np.nan
    return pl.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct(x.shape, jnp.int32)), (x,)
