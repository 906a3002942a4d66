"""The host's mask lets row 5 through, which nothing wrote."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl


def kernel(x_ref, o_ref):
    row = jax.lax.broadcasted_iota(np.int32, o_ref.shape, 0)
    o_ref[...] = jnp.where(row < 5, x_ref[...] * 2, o_ref[...])


def build():
    rows = pl.BlockSpec((8, 128), lambda i: (i, 0))
    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((8, 128), np.float32),
        grid=(1,),
        in_specs=[rows],
        out_specs=rows,
    )
    return (lambda x: jnp.where(jnp.arange(8)[:, None] < 6, call(x), 0)), (
        np.ones((8, 128), np.float32),
    )
