"""One 64 x 64 tile of a product, with a ring of three stages and wgmmas left in flight.

With more than one `in_flight`, the step before may still read the stage that is fetched next.
"""

import functools

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

TILE, STAGES, STEPS = 64, 3, 6


def kernel(a_gmem, b_gmem, c_gmem, a_smem, b_smem, full, *, in_flight):
    def fetch(step):
        slot, ks = step % STAGES, pl.ds(step * TILE, TILE)
        plgpu.copy_gmem_to_smem(a_gmem.at[:, ks], a_smem.at[slot], full.at[slot])
        plgpu.copy_gmem_to_smem(b_gmem.at[ks], b_smem.at[slot], full.at[slot])

    def product(acc):
        for step in range(STAGES - 1):
            fetch(step)

        @pl.loop(0, STEPS)
        def _(step):
            slot = step % STAGES
            plgpu.barrier_wait(full.at[slot])
            plgpu.wgmma(acc, a_smem.at[slot], b_smem.at[slot])
            plgpu.wgmma_wait(in_flight)
            pl.when(step + STAGES - 1 < STEPS)(lambda: fetch(step + STAGES - 1))

        return acc[...]

    c_gmem[...] = pl.run_scoped(product, plgpu.ACC((TILE, TILE), jnp.float32))


def build(in_flight=1):
    a = (jnp.arange(TILE * STEPS * TILE) % 5 - 2).astype(jnp.float16).reshape(TILE, -1)
    b = (jnp.arange(TILE * STEPS * TILE) % 7 - 3).astype(jnp.float16).reshape(-1, TILE)
    layout = (plgpu.TilingTransform((8, 64)), plgpu.SwizzleTransform(128))
    ring = plgpu.SMEM((STAGES, TILE, TILE), jnp.float16, transforms=layout)
    scratch = [ring, ring, plgpu.Barrier(num_arrivals=2, num_barriers=STAGES)]
    out = jax.ShapeDtypeStruct((TILE, TILE), jnp.float32)
    body = functools.partial(kernel, in_flight=in_flight)
    return plgpu.kernel(body, out_type=out, scratch_types=scratch), (a, b)
