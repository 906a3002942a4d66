"""x += 1 over an odd number of parallel steps. On two cores, the second repeats step 0."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(x_ref, o_ref):
    o_ref[...] = x_ref[...] + 1


def build(steps=7, in_place=True):
    x, rows = (
        jax.ShapeDtypeStruct((8 * steps, 128), jnp.float32),
        pl.BlockSpec((8, 128), lambda i: (i, 0)),
    )
    return pl.pallas_call(
        kernel,
        x,
        grid=(steps,),
        in_specs=[rows],
        out_specs=rows,
        input_output_aliases={0: 0} if in_place else {},
        compiler_params=pltpu.CompilerParams(dimension_semantics=("parallel",)),
    ), (x,)
