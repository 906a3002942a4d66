"""tpu-inference's ragged paged attention v3, with what its docstring asks of a batch."""

import jax
import jax.numpy as jnp
import numpy as np
from checkout import import_kernel

kernel = import_kernel("ragged_paged_attention.v3")


def build(sequences=3, pages=4, page=16, tokens=16, block=2, queries=8, heads=1, kv_heads=1):
    """`block` is in pages, and `queries` is the size of a block of those."""
    total = sequences * pages
    q, kv = (jax.ShapeDtypeStruct((tokens, n, 128), np.float32) for n in (heads, kv_heads))
    cache_shape = kernel.get_kv_cache_shape(total, page, kv_heads, 128, np.float32)
    decode, mixed = ((n, block * page, n, block * page) for n in (1, queries))

    def attend(q, k, v, cache, lengths, table, starts, kinds):
        blocks = {"d_block_sizes": decode, "p_block_sizes": mixed, "m_block_sizes": mixed}
        return kernel.ragged_paged_attention(
            q, k, v, cache, lengths, table, starts, kinds, **blocks
        )

    return attend, (
        *(q, kv, kv, jax.ShapeDtypeStruct(cache_shape, np.float32)),
        np.full(sequences, pages * page, np.int32),
        np.arange(total, dtype=np.int32),
        np.arange(sequences + 1, dtype=np.int32) * (tokens // sequences),
        np.array([0, 0, sequences], np.int32),
    )


def requires(q, k, v, cache, lengths, table, starts, kinds, *, pages, page):
    """`kinds` has the ends of the sequences that decode, of those in chunks (none), and of all."""
    own, sequence = jnp.diff(starts), np.arange(len(lengths))
    return (
        jnp.all((kinds >= 0) & (kinds <= len(lengths)))
        & (kinds[0] == kinds[1])
        & (kinds[1] <= kinds[2])
        & jnp.all((starts >= 0) & (starts <= len(q)))
        & (starts[0] == 0)
        & jnp.all((lengths >= 0) & (lengths <= pages * page))
        & jnp.all((sequence >= kinds[2]) | ((own >= 1) & (own <= lengths)))
        & jnp.all((sequence >= kinds[0]) | (own == 1))
        & jnp.all((table >= 0) & (table < len(cache)))
        & jnp.all((table[:, None] != table) | np.eye(len(table), dtype=bool))
    )
