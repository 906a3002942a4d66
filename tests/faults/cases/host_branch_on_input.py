"""A host `cond` on a given input, which also bounds the kernel's loop."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(n_ref, x_hbm, o_hbm, sem):
    @pl.loop(0, n_ref[0])
    def _(i):
        pltpu.async_copy(x_hbm.at[i], o_hbm.at[i], sem).wait()


def build():
    x, anywhere = np.ones((4, 8, 128), np.float32), pl.BlockSpec(memory_space=pl.ANY)
    copy = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), anywhere],
        out_specs=anywhere,
        scratch_shapes=[pltpu.SemaphoreType.DMA],
    )
    return lambda n, x: jax.lax.cond(n[0] > 0, copy, lambda n, x: x, n, x), (np.int32([4]), x)
