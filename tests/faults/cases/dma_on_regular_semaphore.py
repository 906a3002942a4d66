"""From v6e on, a DMA adds 1 to a regular semaphore."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build(count=1):
    def kernel(x_hbm, o_ref, tile, sem):
        pltpu.make_async_copy(x_hbm, tile, sem).start()
        pl.semaphore_wait(sem, count)
        o_ref[...] = tile[...]

    x = np.ones((8, 128), np.float32)
    fn = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.REGULAR],
    )
    return fn, (x,)
