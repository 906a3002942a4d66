"""build() asks which chip it is on, and takes the racy path only on a TPU."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build():
    on_tpu = "TPU" in jax.devices()[0].device_kind

    def kernel(x_hbm, o_ref, tile, sem):
        copy = pltpu.async_copy(x_hbm, tile, sem)
        if not on_tpu:
            copy.wait()
        o_ref[...] = tile[...] * 2
        if on_tpu:
            copy.wait()

    x = np.ones((8, 128), np.float32)
    return pl.pallas_call(
        kernel,
        x,
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA],
    ), (x,)
