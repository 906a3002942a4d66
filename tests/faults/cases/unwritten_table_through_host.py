"""One kernel fills 2 of a table's 4 entries. The next takes an address from every entry."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)


def build(host_op=True, filled=2):
    def plan(table):
        for i in range(filled):
            table[i] = i

    def gather(table, x_ref, o_ref):
        for i in range(4):
            o_ref[i] = x_ref[table[i]]

    def fn(x):
        table = pl.pallas_call(
            plan, out_shape=jax.ShapeDtypeStruct((4,), jnp.int32), out_specs=SMEM
        )()
        if host_op:
            table = table * 2
        return pl.pallas_call(
            gather,
            out_shape=jax.ShapeDtypeStruct((4, 8, 128), x.dtype),
            in_specs=[SMEM, pl.BlockSpec(memory_space=pltpu.VMEM)],
        )(table, x)

    return fn, (jax.ShapeDtypeStruct((8, 8, 128), jnp.float32),)
