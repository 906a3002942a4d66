"""The tests that plugin.py times. Each has shapes of its own, so it traces and compiles afresh."""

import json
import os
import resource
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

INTERPRET = pltpu.InterpretParams() if os.environ.get("INTERPRET") else False
ROWS = pl.BlockSpec((8, 128), lambda i: (i, 0))
WEIGHTS = np.random.default_rng(0).normal(size=(128, 128)).astype(np.float32)


def launch(kernel, x, *others, **options):
    like = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.pallas_call(kernel, like, interpret=INTERPRET, **options)(x, *others)


def softmax(x):
    def kernel(x_ref, o_ref):
        powers = jnp.exp(x_ref[...] - x_ref[...].max(1, keepdims=True))
        o_ref[...] = powers / powers.sum(1, keepdims=True)

    return launch(kernel, x, grid=len(x) // 8, in_specs=[ROWS], out_specs=ROWS)


def product(x):
    def kernel(x_ref, w_ref, o_ref):
        o_ref[...] = x_ref[...] @ w_ref[...]

    specs = [ROWS, pl.BlockSpec((128, 128), lambda _: (0, 0))]
    return launch(kernel, x, WEIGHTS, grid=len(x) // 8, in_specs=specs, out_specs=ROWS)


def staged(x):
    def kernel(x_hbm, o_ref, tiles, sems):
        def copy(i):
            return pltpu.make_async_copy(x_hbm.at[pl.ds(i * 8, 8)], tiles.at[i % 2], sems.at[i % 2])

        copy(0).start()

        @pl.loop(0, len(x) // 8)
        def _(i):
            pl.when(i + 1 < len(x) // 8)(lambda: copy(i + 1).start())
            copy(i).wait()
            o_ref[pl.ds(i * 8, 8), :] = tiles[i % 2] + 1

    scratch = [pltpu.VMEM((2, 8, 128), x.dtype), pltpu.SemaphoreType.DMA((2,))]
    return launch(kernel, x, in_specs=[pl.BlockSpec(memory_space=pl.ANY)], scratch_shapes=scratch)


REFERENCES = {
    softmax: lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True),
    product: lambda x: x @ WEIGHTS,
    staged: lambda x: x + 1,
}


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@pytest.mark.parametrize("host_ops", [False, True])
@pytest.mark.parametrize("kernel", REFERENCES)
@pytest.mark.parametrize("rows", range(16, 80, 8))
def test_launch(rows, kernel, host_ops):
    start = cpu_seconds()
    x = np.random.default_rng(rows).normal(size=(rows, 128)).astype(np.float32)
    if host_ops:
        got = jax.jit(lambda x: kernel(jnp.tanh(x[::-1])).max(0))(x)
        expected = REFERENCES[kernel](np.tanh(x[::-1])).max(0)
    else:
        got, expected = jax.jit(kernel)(x), REFERENCES[kernel](x)
    np.testing.assert_allclose(got, expected, atol=1e-4)
    with open(os.environ["TIMES"], "a") as times:
        print(json.dumps([host_ops, cpu_seconds() - start]), file=times)
