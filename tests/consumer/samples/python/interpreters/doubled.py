import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from native import sizes


def kernel(x_ref, y_ref):
    y_ref[...] = x_ref[...] + x_ref[...]


def build():
    shape = jax.ShapeDtypeStruct((sizes.ROWS, 128), jnp.float32)

    # The host op makes the simulator start Python too.
    return lambda x: pl.pallas_call(kernel, out_shape=shape)(jnp.abs(x)), (shape,)


def generate(rng, shapes):
    assert sizes.ROWS == 24
    return [rng.integers(0, 9, (sizes.ROWS, 128))]
