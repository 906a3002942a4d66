"""The bidirectional ring all-gather that ships with JAX, unchanged."""

import functools

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu.all_gather import all_gather


def build(ROWS=16):
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    x = jax.ShapeDtypeStruct((mesh.size * ROWS, 128), jnp.float32)
    return functools.partial(all_gather, mesh=mesh, axis_name="x"), (x,)
