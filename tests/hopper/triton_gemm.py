"""The matmul example's GEMM in Triton: bf16, TMA, tiles of 128 x 256 x 64, four stages.

As a program it compiles the GEMM to a cubin, and prints the seconds that the compile call took.
"""

import time

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gemm(a, b, c, depth):
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 256
    total = tl.zeros((128, 256), tl.float32)
    for k in range(0, depth, 64):
        total = tl.dot(a.load([row, k]), b.load([k, column]), total)
    c.store([row, column], total.to(tl.bfloat16))


def compile_gemm():
    signature = {
        "a": "tensordesc<bf16[128, 64]>",
        "b": "tensordesc<bf16[64, 256]>",
        "c": "tensordesc<bf16[128, 256]>",
        "depth": "i32",
    }
    options = {"num_warps": 8, "num_stages": 4}
    return triton.compile(ASTSource(gemm, signature), GPUTarget("cuda", 90, 32), options)


if __name__ == "__main__":
    start = time.perf_counter()
    compile_gemm()
    print(time.perf_counter() - start)
