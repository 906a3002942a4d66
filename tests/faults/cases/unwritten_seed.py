"""The generator is seeded from scratch that nothing wrote, and its bits are the output."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build(write=False):
    def kernel(o_ref, seed):
        if write:
            seed[0] = 7
        pltpu.prng_seed(seed[0])
        o_ref[...] = pltpu.prng_random_bits((8, 128))

    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((8, 128), jnp.int32),
        scratch_shapes=[pltpu.SMEM((1,), jnp.int32)],
    ), ()
