"""The semaphore is an output of launch 1, whose barrier shows that it exists on the peer.

So a signal need not wait for the peer to enter launch 2.
"""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

SEM = pl.BlockSpec(memory_space=pltpu.SEMAPHORE)


def meet(sem):
    pl.semaphore_signal(sem, device_id={"x": 1 - jax.lax.axis_index("x")})
    pl.semaphore_wait(sem)


def use(x_ref, sem, o_ref):
    meet(sem)
    o_ref[...] = x_ref[...]


def device(x):
    sem = pl.pallas_call(
        lambda _: meet(pltpu.get_barrier_semaphore()),
        out_specs=SEM,
        out_shape=pltpu.SemaphoreType.REGULAR(()),
        compiler_params=pltpu.CompilerParams(collective_id=0),
    )()
    return pl.pallas_call(
        use,
        out_shape=x,
        in_specs=[pl.BlockSpec(memory_space=pltpu.VMEM), SEM],
        compiler_params=pltpu.CompilerParams(skip_device_barrier=True),
    )(x, sem)


def build():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("x",))
    fn = jax.shard_map(device, mesh=mesh, in_specs=jax.P(), out_specs=jax.P(), check_vma=False)
    return fn, (np.ones((8, 128), np.float32),)
