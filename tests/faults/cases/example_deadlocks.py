"""The example arguments deadlock, whatever other input sets there are."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(n_ref, o_ref, sem):
    o_ref[...] = np.float32(0) + jax.numpy.zeros_like(o_ref)

    @pl.when(n_ref[0] > 4)
    def _():
        pl.semaphore_wait(sem)


def build():
    fn = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((8, 128), np.float32),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM)],
        scratch_shapes=[pltpu.SemaphoreType.REGULAR],
    )
    return fn, (np.int32([5]),)
