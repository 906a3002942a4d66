"""JAX's paged attention."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.pallas.ops.tpu.paged_attention import paged_attention


def build(sequences=2, pages=4, block=2, page=16, heads=2, inline_seq_dim=True):
    """`block` is in pages, and `heads` counts those of keys and values."""
    queries = jax.ShapeDtypeStruct((sequences, heads * 8, 128), np.float32)
    cache = jax.ShapeDtypeStruct((heads, sequences * pages, page, 128), np.float32)
    lengths = np.full(sequences, pages * page, np.int32)
    table = np.arange(sequences * pages, dtype=np.int32).reshape(sequences, pages)

    def attend(queries, keys, values, lengths, table):
        options = {"pages_per_compute_block": block, "inline_seq_dim": inline_seq_dim}
        return paged_attention(queries, keys, values, lengths, table, **options)

    return attend, (queries, cache, cache, lengths, table)


def requires(queries, keys, values, lengths, table, *, shortest=0, has_valid_padding=True):
    _, cache_pages, page, _ = keys.shape
    fits = jnp.all((lengths >= shortest) & (lengths <= table.shape[1] * page))
    is_free = (np.arange(table.shape[1]) * page >= lengths[:, None]) & (not has_valid_padding)
    return fits & jnp.all(is_free | ((table >= 0) & (table < cache_pages)))
