import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from pallas.body import add


def build(ROWS=8):
    x = jax.ShapeDtypeStruct((ROWS, 128), jnp.float32)
    return pl.pallas_call(add, out_shape=x), (x, x)
