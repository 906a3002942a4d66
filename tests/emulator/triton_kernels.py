"""Kernels that Triton compiles for an H100, and how to launch them on the stand-in driver."""

import functools
from dataclasses import dataclass

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.language.extra import libdevice

from tests.emulator.stand_in import TensorMap, bf16_bits, from_bf16_bits

TYPES = {"fp16": np.float16, "fp32": np.float32}


@triton.jit
def fetch(
    source, row, column, stride, ROWS: tl.constexpr, COLUMNS: tl.constexpr, TMA: tl.constexpr
):
    if TMA:
        tile = source.load([row, column])
    else:
        rows = row + tl.arange(0, ROWS)
        tile = tl.load(source + rows[:, None] * stride + (column + tl.arange(0, COLUMNS))[None, :])
    return tile


@triton.jit
def gemm(a, b, c, m, n, k, TILE: tl.constexpr, FLAGS: tl.constexpr):
    BM: tl.constexpr = TILE[0]
    BN: tl.constexpr = TILE[1]
    BK: tl.constexpr = TILE[2]
    TMA: tl.constexpr = FLAGS[0]
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float16 if FLAGS[4] else tl.float32)
    for at in range(0, k, BK):
        if FLAGS[1]:
            x = fetch(a, at, row, m, BK, BM, TMA).T
        else:
            x = fetch(a, row, at, k, BM, BK, TMA)
        if FLAGS[2]:
            y = fetch(b, column, at, k, BN, BK, TMA).T
        else:
            y = fetch(b, at, column, n, BK, BN, TMA)
        if FLAGS[3]:
            x = -x
        total = tl.dot(x, y, total, out_dtype=total.dtype)
    if TMA:
        c.store([row, column], total.to(c.dtype))
    else:
        places = (row + tl.arange(0, BM))[:, None] * n + (column + tl.arange(0, BN))[None, :]
        tl.store(c + places, total.to(c.dtype.element_ty))


@triton.jit
def attention(q, k, v, out, length, HEAD: tl.constexpr):
    first = tl.program_id(0) * 64
    queries = q.load([first, 0])
    peak = tl.full((64,), float("-inf"), tl.float32)
    weight = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, HEAD), tl.float32)
    for at in range(0, tl.minimum(length, first + 64), 64):
        scores = tl.dot(queries, k.load([at, 0]).T) * 0.125
        visible = (first + tl.arange(0, 64))[:, None] >= (at + tl.arange(0, 64))[None, :]
        scores = tl.where(visible, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = tl.dot(shares.to(tl.float16), v.load([at, 0]), total * decay[:, None])
        peak, weight = new_peak, weight * decay + tl.sum(shares, 1)
    out.store([first, 0], total / weight[:, None])


@triton.jit
def normalise(x, soft, rms, width):
    columns = tl.arange(0, 1024)
    places, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + places, inside, float("-inf")).to(tl.float32)
    shares = tl.exp(row - tl.max(row, 0))
    tl.store(soft + places, shares / tl.sum(shares, 0), inside)
    row = tl.where(inside, row, 0.0)
    tl.store(rms + places, row * tl.rsqrt(tl.sum(row * row, 0) / width), inside)


@triton.jit
def product(a, b, c, M: tl.constexpr, DOUBLES_A: tl.constexpr):
    x = fetch(a, 0, 0, 64, M, 64, False)
    y = fetch(b, 0, 0, 64, 32, 64, False).T
    if DOUBLES_A:  # which leaves it in registers
        x = (x.to(tl.float16) * 2).to(x.dtype)
    places = tl.arange(0, M)[:, None] * 32 + tl.arange(0, 32)[None, :]
    total = tl.load(c + places)
    tl.store(c + places, tl.dot(x, y, total, out_dtype=total.dtype))


@triton.jit
def copy_by_own_maps(source, target, rows, columns):
    reader = tl.make_tensor_descriptor(source, [rows, columns], [columns, 1], [16, 64])
    writer = tl.make_tensor_descriptor(target, [rows, columns], [columns, 1], [16, 64])
    corner = [tl.program_id(0) * 16, tl.program_id(1) * 64]
    writer.store(corner, reader.load(corner) + 1)


@triton.jit
def library(x, out):
    places = tl.arange(0, 128)
    value = tl.load(x + places)
    tl.store(out + places, libdevice.sin(value))
    tl.store(out + 128 + places, libdevice.log1p(value))
    tl.store(out + 256 + places, libdevice.exp(-value))
    tl.store(out + 384 + places, libdevice.pow(value, tl.full((128,), 0.3, value.dtype)))


@triton.jit
def tally(x, least, most, sums, lock):
    places = tl.arange(0, 512)
    value = tl.load(x + tl.program_id(0) * 512 + places)
    tl.atomic_min(least + places, value)
    tl.atomic_max(most + places, value.to(tl.int32))
    tl.atomic_add(sums + places, value)
    tl.atomic_cas(lock, tl.program_id(0), tl.program_id(0) + 1)


@triton.jit
def narrow(x, out):
    places = tl.arange(0, 1024)
    tl.store(out + places, tl.load(x + places).to(out.dtype.element_ty))


def compile_kernel(kernel, types, constants, warps=4, stages=3, aligned=True, chip=90):
    names = dict(zip(kernel.arg_names, [*types, *["constexpr"] * len(constants)], strict=True))
    hints = {
        (i,): [["tt.divisibility", 16]]
        for i, name in enumerate(types)
        if aligned and not name.startswith("tensordesc")
    }
    return triton.compile(
        ASTSource(kernel, names, constants, hints),
        target=GPUTarget("cuda", chip, 32),
        options={"num_warps": warps, "num_stages": stages},
    )


def launch(driver, compiled, arguments, grid, lenient=True):
    """A descriptor is a map, sizes and strides. Triton ends with two scratch pointers."""
    metadata = compiled.metadata
    descriptors = list(metadata.tensordesc_meta or [])
    params = []
    for argument in arguments:
        if isinstance(argument, int):
            params.append(np.int32(argument))
        elif descriptors:
            layout = descriptors.pop(0)
            params.append(TensorMap(argument, layout["block_size"], layout["swizzle"]))
            params += [np.int32(size) for size in argument.shape]
            params += [np.int64(stride // argument.itemsize) for stride in argument.strides]
        else:
            params.append(argument)
    scratch = np.zeros(1 + metadata.global_scratch_size * np.prod(grid), np.uint8)
    driver.launch(
        compiled.asm["ptx"],
        metadata.name,
        [*params, scratch, np.uint64(0)],
        grid=grid,
        threads=32 * metadata.num_warps,
        shared=metadata.shared,
        lenient=lenient,
    )


@dataclass(frozen=True)
class Gemm:
    """With `tma` off, threads compute the swizzled addresses themselves."""

    tile: tuple = (64, 64, 64)
    tma: bool = True
    transpose_a: bool = False
    transpose_b: bool = False
    a_in_registers: bool = False
    source: str = "bf16"
    result: str = "fp32"
    shape: tuple = (128, 128, 256)
    warps: int = 4

    @functools.cached_property
    def compiled(self):
        m, n, k = self.tile
        boxes = [(k, m) if self.transpose_a else (m, k), (n, k) if self.transpose_b else (k, n)]
        types = [
            f"tensordesc<{name}[{box[0]}, {box[1]}]>" if self.tma else "*" + name
            for name, box in zip(
                [self.source, self.source, self.result], [*boxes, (m, n)], strict=True
            )
        ]
        flags = (
            self.tma,
            self.transpose_a,
            self.transpose_b,
            self.a_in_registers,
            self.result == "fp16",
        )
        constants = {"TILE": self.tile, "FLAGS": flags}
        return compile_kernel(gemm, [*types, "i32", "i32", "i32"], constants, self.warps)

    def is_exact(self, driver, lenient=True):
        m, n, k = self.shape
        random = np.random.default_rng(0)
        limit = 1 if self.result == "bf16" else 2
        a, b = (random.integers(-limit, limit + 1, shape) for shape in [(m, k), (k, n)])
        stored = [a.T if self.transpose_a else a, b.T if self.transpose_b else b, np.zeros((m, n))]
        arrays = [
            np.ascontiguousarray(bf16_bits(array) if name == "bf16" else array.astype(TYPES[name]))
            for array, name in zip(stored, [self.source, self.source, self.result], strict=True)
        ]
        grid = (-(-m // self.tile[0]), -(-n // self.tile[1]), 1)
        launch(driver, self.compiled, [*arrays, m, n, k], grid, lenient)
        c = from_bf16_bits(arrays[2]) if self.result == "bf16" else arrays[2]
        return np.array_equal(c, (-a if self.a_in_registers else a) @ b)
