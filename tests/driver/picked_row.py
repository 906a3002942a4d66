"""The source of picked_row.tsx: a kernel between two host ops.

tessera export picked_row.py --target tpu_v5e -o picked_row.tsx
"""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

ROW = jax.ShapeDtypeStruct((8, 128), np.float32)


def kernel(index, table, row):
    @pl.when(index[0] > 0)  # else the row stays unwritten
    def _():
        pltpu.sync_copy(table.at[index[0]], row)


def negated_next_row(index, table):
    specs = [pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pl.ANY)]
    return -pl.pallas_call(kernel, ROW, in_specs=specs)(index + 1, table)


def build():
    table = jax.ShapeDtypeStruct((4, *ROW.shape), ROW.dtype)
    return negated_next_row, (np.zeros(1, np.int32), table)
