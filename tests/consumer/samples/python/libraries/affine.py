import jax
import jax.numpy as jnp
from arithmetic import affine, rows
from jax.experimental import pallas as pl


def kernel(x_ref, y_ref):
    y_ref[...] = affine(x_ref[...])


def build():
    x = jax.ShapeDtypeStruct((rows.ROWS, 128), jnp.float32)
    return pl.pallas_call(kernel, out_shape=x), (x,)
