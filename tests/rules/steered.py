"""Gives ones only for a large count, which the example is and zero.npy is not."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(count_ref, y_ref):
    y_ref[...] = jax.numpy.zeros_like(y_ref)

    @pl.when(count_ref[0] > 2)
    def _():
        y_ref[...] += 1


def build(rows=8):
    y = jax.ShapeDtypeStruct((rows, 128), np.float32)
    specs = [pl.BlockSpec(memory_space=pltpu.SMEM)]
    return pl.pallas_call(kernel, y, in_specs=specs), (np.int32([5]),)
