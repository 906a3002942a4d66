"""y = 2x, written for a machine with a GPU. With a `step` under BLOCK, blocks overlap."""

import torch
import triton
import triton.language as tl

BLOCK = 128


@triton.jit
def kernel(x, y, stride, count, STEP: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * STEP + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at * stride, at < count), at < count)


def double(x, step=BLOCK, blocks=None):
    assert x.is_cuda and x.device == triton.runtime.driver.active.get_active_torch_device()
    y = torch.empty(x.shape, device=x.device, dtype=x.dtype)
    kernel[(blocks or triton.cdiv(len(x), step),)](x, y, x.stride(0), len(x), step, BLOCK)
    return y


def build(**options):
    return lambda x: double(x, **options), (torch.arange(300, device="cuda", dtype=torch.float32),)
