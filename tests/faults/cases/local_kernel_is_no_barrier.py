"""Two ring shifts, each behind a single barrier with both neighbours.

The local kernel between them has no device barrier, so a neighbour may enter early.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BLOCK = jax.ShapeDtypeStruct((8, 128), jnp.float32)
ANY = pl.BlockSpec(memory_space=pl.ANY)


def shift(x_hbm, o_hbm, sent, landed):
    me, n = jax.lax.axis_index("x"), jax.lax.axis_size("x")
    gate = pltpu.get_barrier_semaphore()
    for step in (1, n - 1):
        pl.semaphore_signal(gate, 1, device_id=((me + step) % n,))
    pl.semaphore_wait(gate, 2)
    pltpu.async_remote_copy(x_hbm, o_hbm, sent, landed, device_id=((me + 1) % n,)).wait()


def double(x_ref, o_ref):
    o_ref[...] = x_ref[...] * 2


def build(between=True):
    rotate = pl.pallas_call(
        shift,
        BLOCK,
        in_specs=[ANY],
        out_specs=ANY,
        scratch_shapes=[pltpu.SemaphoreType.DMA] * 2,
        compiler_params=pltpu.CompilerParams(collective_id=0),
    )
    local = pl.pallas_call(double, BLOCK) if between else lambda x: x
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("x",))
    fn = jax.shard_map(
        lambda x: rotate(local(rotate(x))),
        mesh=mesh,
        in_specs=jax.P("x"),
        out_specs=jax.P("x"),
        check_vma=False,
    )
    return fn, (jax.ShapeDtypeStruct((8 * mesh.size, 128), jnp.float32),)
