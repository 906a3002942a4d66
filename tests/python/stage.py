"""A kernel behind a host op, so that a run needs the worker too. It races unless it `waits`."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build(waits=True):
    def kernel(x_hbm, o_ref, sem):
        def body(tile):
            copy = pltpu.async_copy(x_hbm, tile, sem)
            if waits:
                copy.wait()
            o_ref[...] = tile[...] * 2
            if not waits:
                copy.wait()

        pl.run_scoped(body, pltpu.VMEM(o_ref.shape, o_ref.dtype))

    x = np.ones((8, 128), np.float32)
    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.SemaphoreType.DMA],
    )
    return lambda x: call(x + np.arange(128, dtype=np.float32)), (x,)
