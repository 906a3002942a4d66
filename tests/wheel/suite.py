"""A user's tests of one kernel, with and without its race. They know nothing of Tessera."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def build(waits=True):
    def double(x_hbm, o_ref, tile, sem):
        copy = pltpu.async_copy(x_hbm, tile, sem)
        if waits:
            copy.wait()
        o_ref[...] = tile[...] * 2
        if not waits:
            copy.wait()

    x = np.arange(8 * 128, dtype=np.float32).reshape(8, 128)
    function = pl.pallas_call(
        double,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA],
    )
    return function, (x,)


def test_right():
    function, (x,) = build()
    np.testing.assert_array_equal(function(x), 2 * x)


def test_racy():
    function, (x,) = build(waits=False)
    assert function(x).shape == x.shape
