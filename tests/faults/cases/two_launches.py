"""Two correct launches, of which neither depends on the other."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

TILE = jax.ShapeDtypeStruct((8, 128), jnp.float32)


def double(x_ref, o_ref):
    o_ref[...] = x_ref[...] * 2


def build():
    call = pl.pallas_call(double, TILE)
    return lambda x, y: (call(x), call(y)), (TILE, TILE)
