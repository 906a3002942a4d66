"""48 MiB of scratch and no vmem_limit_bytes, where the compiler allows 16 or 32 MiB."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(x_hbm, o_hbm, held):
    pltpu.sync_copy(x_hbm, held)
    pltpu.sync_copy(held, o_hbm)


def build():
    x = jax.ShapeDtypeStruct((12288, 1024), np.float32)
    hbm = pl.BlockSpec(memory_space=pl.ANY)
    return pl.pallas_call(
        kernel, x, in_specs=[hbm], out_specs=hbm, scratch_shapes=[pltpu.VMEM(x.shape, x.dtype)]
    ), (x,)
