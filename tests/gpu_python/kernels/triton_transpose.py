"""Transposes a matrix, a 32 x 32 tile in each block.

Unless `fixed`, the store drops the block's row, so two blocks write one tile.
"""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def transpose(x, y, ROWS: tl.constexpr, COLUMNS: tl.constexpr, FIXED: tl.constexpr):
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)
    columns = tl.program_id(1) * 32 + tl.arange(0, 32)
    tile = tl.load(x + rows[:, None] * COLUMNS + columns[None, :])
    target_rows = rows if FIXED else tl.arange(0, 32)
    tl.store(y + columns[:, None] * ROWS + target_rows[None, :], tile.T)


def build(fixed=True):
    def fn(x):
        y = np.zeros((96, 64), np.float32)
        transpose[(2, 3)](x, y, 64, 96, fixed)
        return y

    return fn, (np.arange(64 * 96, dtype=np.float32).reshape(64, 96),)
