import numpy as np
from libraries import affine


def test_affine():
    function, (x,) = affine.build()
    np.testing.assert_array_equal(function(np.ones(x.shape, x.dtype)), 8)
