"""A grid whose steps take loops and branches that the test can count."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(counts_ref, x_ref, o_ref):
    step = pl.program_id(0)

    def square(_, tile):
        return jnp.dot(tile, tile) + 1

    o_ref[...] = jax.lax.fori_loop(0, counts_ref[step], square, x_ref[...])  # by data

    @pl.when(step % 3 == 0)  # every third
    def _():
        o_ref[...] = jnp.tanh(o_ref[...]) * 2 + jnp.exp(x_ref[...])


def call(counts, x):
    block = pl.BlockSpec((128, 128), lambda i, _: (i, 0))
    spec = pltpu.PrefetchScalarGridSpec(1, (len(x) // 128,), [block], block)
    return pl.pallas_call(kernel, jax.ShapeDtypeStruct(x.shape, x.dtype), grid_spec=spec)(counts, x)


def padded_in_front(_, x):
    def double(x_ref, o_ref):
        o_ref[...] = x_ref[...] * 2

    rows, columns = pl.Element(128, (8, 0)), pl.Element(128)
    source = pl.BlockSpec((rows, columns), lambda i: (i * 128, 0))
    result = jax.ShapeDtypeStruct(x.shape, x.dtype)
    block = pl.BlockSpec((128, 128), lambda i: (i, 0))
    return pl.pallas_call(double, result, grid=(7,), in_specs=[source], out_specs=block)(x)


def build(form="once", values=True):
    counts = np.int32([5, 0, 1, 2, 3, 4, 7])
    x = jax.ShapeDtypeStruct((7 * 128, 128), np.float32)
    forms = {
        "once": call,
        "twice": lambda counts, x: call(counts, call(counts, x)),
        "two_sizes": lambda counts, x: (call(counts, x[:256]), call(counts, x)),
        "looped": lambda counts, x: jax.lax.fori_loop(0, 3, lambda _, y: call(counts, y), x),
        "unmodelled": padded_in_front,
        "guessed": lambda counts, x: jax.lax.cond(x[0, 0] > 0, call, lambda _, y: y, counts, x),
    }
    return forms[form], (counts if values else jax.ShapeDtypeStruct((7,), np.int32), x)
