"""What the examples should compute, in NumPy."""

import numpy as np


def matmul(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def replicated_gather(x):
    """Gathering the shards of a global array gives that array."""
    return x
