"""Mosaic has a strided load only from a buffer that is 128 wide."""

import jax
import numpy as np
from jax.experimental import pallas as pl


def even_rows(x_ref, o_ref):
    o_ref[...] = x_ref[pl.ds(0, 8, stride=2), :]  # refused


def build(width=256):
    result = jax.ShapeDtypeStruct((8, width), np.float32)
    return pl.pallas_call(even_rows, result), (np.ones((16, width), np.float32),)
