"""Sums the pages of each sequence, fetching one page ahead.

With `is_right=False` an empty sequence starts a fetch too, which nothing awaits.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

SEQS, PAGES, ROWS, POOL = 3, 4, 128, 16


def kernel(is_right, lengths, table, pool, out, slots, sems):
    seq = pl.program_id(0)
    count = (lengths[seq] + ROWS - 1) // ROWS

    def fetch(i):
        return pltpu.make_async_copy(pool.at[table[seq, i]], slots.at[i % 2], sems.at[i % 2])

    out[...] = jnp.zeros_like(out)
    pl.when(count > 0 if is_right else True)(lambda: fetch(0).start())

    @pl.loop(0, count)
    def _(i):
        pl.when(i + 1 < count)(lambda: fetch(i + 1).start())
        fetch(i).wait()
        out[...] += slots[i % 2]


def build(is_right=True):
    fn = pl.pallas_call(
        functools.partial(kernel, is_right),
        out_shape=jax.ShapeDtypeStruct((SEQS, ROWS, 128), np.float32),
        grid_spec=pltpu.PrefetchScalarGridSpec(
            num_scalar_prefetch=2,
            grid=(SEQS,),
            in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
            out_specs=pl.BlockSpec((None, ROWS, 128), lambda seq, *_: (seq, 0, 0)),
            scratch_shapes=[pltpu.VMEM((2, ROWS, 128), np.float32), pltpu.SemaphoreType.DMA((2,))],
        ),
    )
    lengths = np.array([300, 1, 512], np.int32)
    table = np.arange(SEQS * PAGES, dtype=np.int32).reshape(SEQS, PAGES)
    return fn, (lengths, table, jax.ShapeDtypeStruct((POOL, ROWS, 128), np.float32))


def requires(lengths, table, pool):
    fits = jnp.all((lengths >= 0) & (lengths <= PAGES * ROWS))
    return fits & jnp.all((table >= 0) & (table < POOL))
