"""Fetches the tile where a walk ends. The host adds up its steps."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(places, tiles, out):
    pltpu.sync_copy(tiles.at[places[2]], out)


@jax.jit
def walk(steps, tiles):
    in_specs = [pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pl.ANY)]
    out = jax.ShapeDtypeStruct((8, 128), np.float32)
    return pl.pallas_call(kernel, out, in_specs=in_specs)(jnp.cumsum(steps), tiles)


def build(count=6):
    return walk, (np.int32([1, 0, 2]), jax.ShapeDtypeStruct((count, 8, 128), np.float32))


def requires(steps, tiles, *, count, slack=0):
    return jnp.all((steps >= 0) & (steps < count)) & (steps.sum() < count + slack)
