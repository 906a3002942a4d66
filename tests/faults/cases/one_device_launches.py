"""Only device 0 launches a kernel that waits for its neighbour: a certain hang."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import PartitionSpec as P


def kernel(x_ref, o_ref):
    gate = pltpu.get_barrier_semaphore()
    pl.semaphore_signal(gate, 1, device_id=(1 - lax.axis_index("x"),))
    pl.semaphore_wait(gate, 1)
    o_ref[...] = x_ref[...]


def build():
    call = pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((8, 128), jnp.float32),
        compiler_params=pltpu.CompilerParams(collective_id=0),
    )
    body = lambda x: lax.cond(lax.axis_index("x") == 0, call, lambda v: v, x)
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("x",))
    fn = jax.shard_map(body, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False)
    return fn, (jax.ShapeDtypeStruct((16, 128), jnp.float32),)
