import numpy as np


def reference(count):
    return np.full((16, 128), count[0] > 2)
