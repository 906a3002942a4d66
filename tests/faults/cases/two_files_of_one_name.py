"""Two modules called kernel.py, each with a race on its line 7."""

import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from one.kernel import one
from two.kernel import two


def build():
    x = np.ones((8, 128), np.float32)
    in_specs = [pl.BlockSpec(memory_space=pl.ANY)]
    scratch = [pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA]
    calls = [pl.pallas_call(f, x, in_specs=in_specs, scratch_shapes=scratch) for f in (one, two)]
    return lambda x: [call(x) for call in calls], (x,)
