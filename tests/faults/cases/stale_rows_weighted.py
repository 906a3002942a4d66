"""Rows of the pool past `used` may hold anything, and a weight of zero does not hide a NaN."""

import jax
import numpy as np
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(used, pool_ref, o_ref):
    tessera.assume_unwritten(pool_ref.at[pl.ds(used[0], 8 - used[0])])
    live = jax.lax.broadcasted_iota(np.int32, (8, 128), 0) < used[0]
    o_ref[...] = (pool_ref[...] * live.astype(np.float32)).sum(0, keepdims=True)


def build(stale=False):
    pool = np.ones((8, 128), np.float32)
    pool[5:] = np.nan if stale else 1
    specs = [pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pltpu.VMEM)]
    return pl.pallas_call(kernel, jax.ShapeDtypeStruct((1, 128), np.float32), in_specs=specs), (
        np.array([5], np.int32),
        pool,
    )
