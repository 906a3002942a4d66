"""Kernels that CuTe compiles for an H100: the layouts that Triton never picks, and clusters."""

import functools
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cutlass
import numpy as np
from cutlass import cute
from cutlass.cute.nvgpu import cpasync, warpgroup
from cutlass.cute.runtime import make_ptr
from cutlass.utils import SmemAllocator

from tests.emulator.stand_in import TensorMap

M, N, K = 64, 128, 64


def shared_layout(major, swizzle, rows):
    atom = warpgroup.make_smem_layout_atom(
        warpgroup.SmemLayoutAtomKind[f"{major}_{swizzle}"], cutlass.Float16
    )
    return cute.tile_to_shape(atom, (rows, K), order=(0, 1))


def tiled_mma(major):
    mode = warpgroup.OperandMajorMode[major]
    source = warpgroup.OperandSource.SMEM
    op = warpgroup.MmaF16BF16Op(cutlass.Float16, cutlass.Float32, (M, N, 16), source, mode, mode)
    return cute.make_tiled_mma(cute.make_mma_atom(op))


def allocate(allocator, layout):
    return allocator.allocate_tensor(cutlass.Float16, layout.outer, 1024, layout.inner)


def matrix(pointer, rows, columns):
    return cute.make_tensor(pointer, cute.make_layout((rows, columns), stride=(columns, 1)))


@cute.jit
def copy_by_threads(source, target):
    for i in range(cute.arch.thread_idx()[0], cute.size(source), 128):
        target[i // K, i % K] = source[i // K, i % K]
    cute.arch.fence_proxy(cute.arch.ProxyKind.async_shared, space=cute.arch.SharedSpace.shared_cta)
    cute.arch.sync_threads()


@cute.jit
def multiply(mma, a, b, c):
    part = mma.get_slice(cute.arch.thread_idx()[0])
    group = mma.get_slice(0)
    a_steps = mma.make_fragment_A(group.partition_A(a))
    b_steps = mma.make_fragment_B(group.partition_B(b))
    mine = part.partition_C(c)
    total = cute.make_rmem_tensor(mine.shape, cutlass.Float32)
    warpgroup.fence()
    for k in cutlass.range_constexpr(K // 16):
        mma.set(warpgroup.Field.ACCUMULATE, k > 0)
        cute.gemm(mma, total, a_steps[None, None, k], b_steps[None, None, k], total)
    warpgroup.commit_group()
    warpgroup.wait_group(0)
    mine.store(total.load())


@cute.kernel
def by_threads(a, b, c, mma, a_layout, b_layout):
    allocator = SmemAllocator()
    shared_a, shared_b = allocate(allocator, a_layout), allocate(allocator, b_layout)
    copy_by_threads(a, shared_a)
    copy_by_threads(b, shared_b)
    multiply(mma, shared_a, shared_b, c)


@cute.jit
def launch_by_threads(a, b, c, major: cutlass.Constexpr):
    layouts = shared_layout(major, "INTER", M), shared_layout(major, "INTER", N)
    kernel = by_threads(
        matrix(a, M, K), matrix(b, N, K), matrix(c, M, N), tiled_mma(major), *layouts
    )
    kernel.launch(grid=(1, 1, 1), block=(128, 1, 1))


@cute.kernel
def by_multicast(a, tma, b, c, mma, a_layout, b_layout):
    """Each of two blocks has its own rows of A, and loads half of B for both."""
    allocator = SmemAllocator()
    shared_a, shared_b = allocate(allocator, a_layout), allocate(allocator, b_layout)
    barrier = allocator.allocate_array(cutlass.Int64, 1)
    rank = cute.arch.block_idx_in_cluster()
    if cute.arch.thread_idx()[0] == 0:
        cute.arch.mbarrier_init(barrier, 1)
    cute.arch.mbarrier_init_fence()
    cute.arch.cluster_arrive_relaxed()
    cute.arch.cluster_wait()
    tiles = cute.group_modes(shared_b, 0, 2), cute.group_modes(b, 0, 2)
    target, source = cpasync.tma_partition(tma, rank, cute.make_layout(2), *tiles)
    if cute.arch.warp_idx() == 0:
        with cute.arch.elect_one():
            cute.arch.mbarrier_arrive_and_expect_tx(barrier, N * K * 2)
        cute.copy(tma, source, target, tma_bar_ptr=barrier, mcast_mask=cutlass.Int16(3))
    copy_by_threads(cute.local_tile(a, (M, K), (rank, 0)), shared_a)
    cute.arch.mbarrier_wait(barrier, 0)
    multiply(mma, shared_a, shared_b, cute.local_tile(c, (M, N), (rank, 0)))
    cute.arch.cluster_arrive()
    cute.arch.cluster_wait()


@cute.jit
def launch_by_multicast(a, b, c, major: cutlass.Constexpr):
    layouts = shared_layout(major, "INTER", M), shared_layout(major, "SW128", N)
    op = cpasync.CopyBulkTensorTileG2SMulticastOp()
    tma, tiled_b = cpasync.make_tiled_tma_atom(op, matrix(b, N, K), layouts[1], (N, K), 2)
    tensors = matrix(a, 2 * M, K), tma, tiled_b, matrix(c, 2 * M, N)
    kernel = by_multicast(*tensors, tiled_mma(major), *layouts)
    kernel.launch(grid=(2, 1, 1), block=(128, 1, 1), cluster=(2, 1, 1))


@dataclass(frozen=True)
class Gemm:
    major: str  # K or MN
    multicast: bool = False

    @functools.cached_property
    def ptx(self):
        types = cutlass.Float16, cutlass.Float16, cutlass.Float32
        pointers = [make_ptr(t, 0, cute.AddressSpace.gmem, assumed_align=16) for t in types]
        host = launch_by_multicast if self.multicast else launch_by_threads
        with tempfile.TemporaryDirectory() as folder:
            options = f"--gpu-arch sm_90a --keep-ptx --dump-dir {folder}"
            cute.compile(host, *pointers, self.major, options=options)
            return next(Path(folder).glob("*.ptx")).read_text()

    def is_exact(self, driver, lenient=False):
        blocks = 2 if self.multicast else 1
        random = np.random.default_rng(0)
        a, b = (random.integers(-2, 3, (rows, K)).astype(np.float16) for rows in (blocks * M, N))
        c = np.zeros((blocks * M, N), np.float32)
        # The last parameter is the tiled MMA's one field, which the kernel sets itself.
        params = [a, TensorMap(b, [N // 2, K], 3) if self.multicast else b, c, np.uint8(0)]
        driver.launch(
            self.ptx,
            re.search(r"\.entry (\w+)", self.ptx)[1],
            params,
            grid=(blocks, 1, 1),
            threads=128,
            shared=32768,
            cluster=blocks,
            lenient=lenient,
        )
        return np.array_equal(c, a.astype(int) @ b.astype(int).T)
