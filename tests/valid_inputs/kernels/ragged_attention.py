"""JAX's ragged paged attention. With `fewest_queries=0`, it admits what its validator does."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.pallas.ops.tpu.ragged_paged_attention import ragged_paged_attention

PAGE, TOKENS = 16, 16


def build(sequences=2, pages=4):
    def attend(queries, cache, lengths, table, starts, count):
        blocks = {"num_kv_pages_per_block": 2, "num_queries_per_block": 8}
        return ragged_paged_attention(queries, cache, lengths, table, starts, count, **blocks)

    return attend, (
        jax.ShapeDtypeStruct((TOKENS, 1, 128), np.float32),
        jax.ShapeDtypeStruct((sequences * pages, PAGE, 2, 128), np.float32),
        np.full(sequences, pages * PAGE, np.int32),
        np.arange(sequences * pages, dtype=np.int32).reshape(sequences, pages),
        np.linspace(0, TOKENS, sequences + 1).astype(np.int32),
        np.array([sequences], np.int32),
    )


def requires(queries, cache, lengths, table, starts, count, *, fewest_queries=1):
    """The batch is full: the kernel outputs unwritten memory for tokens that are padding."""
    sequences, pages = table.shape
    own = jnp.diff(starts)
    is_sound = (own >= fewest_queries) & (own <= lengths)
    return (
        (count[0] >= 1)
        & (count[0] <= sequences)
        & jnp.all((starts >= 0) & (starts <= TOKENS))
        & (starts[0] == 0)
        & (starts[count[0]] == TOKENS)
        & jnp.all((lengths >= 0) & (lengths <= pages * PAGE))
        & jnp.all((table >= 0) & (table < len(cache)))
        & jnp.all(is_sound | (np.arange(sequences) >= count[0]))
    )
