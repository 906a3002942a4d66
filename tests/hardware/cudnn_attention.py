"""cudnn_attention HEADS LENGTH SIZE CAUSAL: times cuDNN's attention as timing.c times ours."""

import math
import statistics
import sys
import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def seconds_for_a_launch(shape, is_causal, device, backend):
    q, k, v = (torch.empty(1, *shape, device=device).uniform_(-1, 1).bfloat16() for _ in range(3))
    synchronize = getattr(torch, device).synchronize

    def time_batch(count):
        synchronize()
        start = time.perf_counter()
        for _ in range(count):
            torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
        synchronize()
        return (time.perf_counter() - start) / count

    with sdpa_kernel(backend):  # which raises rather than take another
        time_batch(1)
        count = math.ceil(0.05 / time_batch(1))
        return statistics.median(time_batch(count) for _ in range(5))


if __name__ == "__main__":
    *sizes, causal = map(int, sys.argv[1:])
    print("seconds:", seconds_for_a_launch(sizes, bool(causal), "cuda", SDPBackend.CUDNN_ATTENTION))
