"""`double` reads the copy's target, and depends only on `start`.

It follows `done` in the text, an order that XLA does not keep.
"""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

S = jax.ShapeDtypeStruct((8, 128), jnp.float32)
ANY, SEM = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SEMAPHORE)


def start(x_ref, y_ref, sem):
    pltpu.make_async_copy(x_ref, y_ref, sem).start()


def done(x_ref, y_ref, sem, flag_ref, *unused):
    pltpu.make_async_copy(x_ref, y_ref, sem).wait()
    flag_ref[...] = jnp.ones_like(flag_ref)


def double(y_ref, o_ref):
    o_ref[...] = y_ref[...] * 2


def build(swap=False, thread=False):
    def fn(x):
        y, sem = pl.pallas_call(
            start, out_shape=(S, pltpu.SemaphoreType.DMA(())), in_specs=[ANY], out_specs=(ANY, SEM)
        )(x)
        use = pl.pallas_call(double, out_shape=S)
        if thread:  # the right way: `done` hands y on
            flag, y = pl.pallas_call(
                done,
                out_shape=(S, S),
                in_specs=[ANY, ANY, SEM],
                input_output_aliases={1: 1},
                out_specs=(pl.BlockSpec(memory_space=pltpu.VMEM), ANY),
            )(x, y, sem)
            return use(y), flag
        finish = pl.pallas_call(done, out_shape=S, in_specs=[ANY, ANY, SEM])
        if swap:  # the same graph, in another order of the text
            return use(y), finish(x, y, sem)
        flag = finish(x, y, sem)
        return use(y), flag

    return fn, (S,)
