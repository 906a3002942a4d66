"""The kernel writes 16 of 32 rows, and the host sums those."""

import jax
import numpy as np
from jax.experimental import pallas as pl


def kernel(x_ref, o_ref):
    o_ref[...] = x_ref[...] * 2


def build():
    rows = pl.BlockSpec((8, 128), lambda i: (i, 0))
    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((32, 128), np.float32),
        grid=(2,),
        in_specs=[rows],
        out_specs=rows,
    )
    return (lambda x: call(x)[:16].sum(0)), (np.ones((32, 128), np.float32),)
