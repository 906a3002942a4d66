"""What the memory-space kernels compute."""

import numpy as np


def first(x, *_):
    return x


def twice(x):
    return x, x


def count_to_eight():
    return np.arange(1, 9, dtype=np.int32)


def count_on_one_core():
    return np.arange(1, 257, dtype=np.int32).reshape(1, 1, 256)


def count_on_two_cores():
    return np.arange(1, 513, dtype=np.int32).reshape(2, 1, 256)


def update_first_half(x, old):
    return np.concatenate([x, old[8:]])
