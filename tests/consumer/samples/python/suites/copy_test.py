import os
from pathlib import Path

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def test_chip():
    found = f"{jax.device_count()} x {jax.devices()[0].device_kind}\n"
    assert found == Path(os.environ["CHIP_FILE"]).read_text()


def test_early_write(elsewhere):
    def kernel(x_ref, y_ref, done):
        copy = pltpu.make_async_copy(x_ref, y_ref, done)
        copy.start()
        y_ref[...] = 2 * x_ref[...]
        copy.wait()

    x = np.ones((8, 128), np.float32)
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    pl.pallas_call(kernel, out_shape=shape, scratch_shapes=[pltpu.SemaphoreType.DMA])(x)
