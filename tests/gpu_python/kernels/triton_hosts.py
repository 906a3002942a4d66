"""Host code around small Triton kernels: views, several launches, decisions and an autotuner."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def add_one(x, y, x_step, count, BLOCK: tl.constexpr, STRIDE: tl.constexpr):
    """Blocks overlap if STRIDE is under BLOCK, and leave gaps if it is over."""
    at = tl.program_id(0) * STRIDE + tl.arange(0, BLOCK)
    tl.store(
        y + at,
        tl.load(x + at * x_step, at < count) + 1 + tl.program_id(0) * (STRIDE < BLOCK),
        at < count,
    )


def plus_one(x, y, stride=128):
    add_one[(triton.cdiv(len(x), stride),)](x, y, x.strides[0] // x.itemsize, len(x), 128, stride)
    return y


def through_scratch(x, stride=128):
    return plus_one(plus_one(x, np.empty_like(x), stride), np.empty_like(x))


def within_one_base(x, shift=256):
    plus_one(x[:256], x[shift : shift + 256])
    return x


def strided(x):
    return plus_one(x[::-2], np.empty(len(x) // 2, x.dtype))


def until_large(x, stride=128):
    """Only the first launch's results lead to the last."""
    y = plus_one(x, np.empty_like(x))
    y[0] = 0
    return plus_one(y, np.empty_like(x), stride) if y[1] > x[1] else y


def tuned(x, strides=(128, 64)):
    configs = [
        triton.Config({"BLOCK": 128 >> i, "STRIDE": stride}) for i, stride in enumerate(strides)
    ]
    kernel = triton.autotune(configs, key=["count"], reset_to_zero=["y"])(add_one)
    y = np.zeros_like(x)
    kernel[lambda meta: (triton.cdiv(len(x), meta["STRIDE"]),)](x, y, 1, len(x))
    return y


def past_the_end(x):
    y = np.empty_like(x)
    add_one[(5,)](x, y, 1, 600, 128, 128)
    return y + 1


def build(host, **options):
    return (lambda x: globals()[host](x, **options)), (np.arange(512, dtype=np.float32),)
