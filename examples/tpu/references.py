"""What the examples compute, in NumPy, on global arrays of their default block shapes."""

import numpy as np

ROWS, COLUMNS = 8, 128


def all_gather(x):
    blocks = x.reshape(-1, ROWS, COLUMNS)
    return np.concatenate([blocks] * len(blocks))


def all_reduce(x):
    blocks = x.reshape(-1, ROWS, COLUMNS)
    return np.concatenate([blocks.sum(0)] * len(blocks))


def reduce_scatter(x):
    devices = round(len(x) ** 0.5)
    return x.reshape(devices, devices * ROWS, COLUMNS).sum(0)


def flash_attention(q, k, v):
    scores = q.astype(np.float64) @ k.astype(np.float64).swapaxes(1, 2) / np.sqrt(q.shape[-1])
    scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return (weights / weights.sum(-1, keepdims=True) @ v.astype(np.float64)).astype(q.dtype)


def paged_attention(lengths, table, q, cache):
    outputs = []
    for length, pages, heads in zip(lengths, table, q.astype(np.float64)):
        used = cache[pages[: -(-length // cache.shape[2])]]
        keys, values = (used[:, i].reshape(-1, q.shape[-1])[:length] for i in range(2))
        scores = heads @ keys.T / np.sqrt(q.shape[-1])
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        outputs.append(weights / weights.sum(-1, keepdims=True) @ values)
    return np.float32(outputs)


def prefetch(x, w):
    return x - w.mean(0)


def two_core_sum(x):
    return x.sum(0)


def embedding(table, ids):
    return table[ids]
