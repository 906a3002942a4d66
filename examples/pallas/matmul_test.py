"""A test as it is written for a real TPU. On the simulator its kernel is proved too."""

import numpy as np
from matmul import build


def test_matmul_of_small_integers_is_exact():
    matmul, shapes = build(M=256, N=128, K=256, BLOCK=128)
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-1, 2, shape.shape) for shape in shapes)
    product = matmul(a.astype(shapes[0].dtype), b.astype(shapes[1].dtype))
    np.testing.assert_array_equal(np.asarray(product, np.float32), a @ b)
