"""Triton and Gluon kernels of the usual kinds, on NumPy arrays. `CASES` has their references."""

import numpy as np
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor as GluonDescriptor
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.heuristics({"EVEN": lambda given: given["k"] % 32 == 0})
@triton.jit
def product(a, b, c, k, n, a_row, a_column, EVEN: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)
    ks = tl.arange(0, 32)
    lefts = a + rows[:, None] * a_row + ks[None, :] * a_column
    rights = b + ks[:, None] * n + columns[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        if EVEN:
            left, right = tl.load(lefts), tl.load(rights)
        else:
            left = tl.load(lefts, ks[None, :] < k - start, 0.0)
            right = tl.load(rights, ks[:, None] < k - start, 0.0)
        total = tl.dot(left, right, total)
        lefts += 32 * a_column
        rights += 32 * n
    tl.store(c + rows[:, None] * n + columns[None, :], total)


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = np.empty((m, n), np.float32)
    product[(m // 64, n // 64)](a, b, c, k, n, *(stride // a.itemsize for stride in a.strides))
    return c


@triton.jit
def attend(q, k, v, o, length, scale, DEPTH: tl.constexpr):
    head = tl.program_id(1) * length * DEPTH
    tile = head + tl.arange(0, 64)[:, None] * DEPTH + tl.arange(0, DEPTH)[None, :]
    own = tile + tl.program_id(0) * 64 * DEPTH
    queries = tl.load(q + own)
    highest = tl.full((64,), float("-inf"), tl.float32)
    weight = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, DEPTH), tl.float32)
    for start in range(0, length, 64):
        scores = tl.dot(queries, tl.load(k + tile + start * DEPTH).T) * scale
        higher = tl.maximum(highest, tl.max(scores, 1))
        shares, decay = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
        values = tl.load(v + tile + start * DEPTH)
        total = tl.dot(shares.to(tl.float16), values, total * decay[:, None])
        highest, weight = higher, weight * decay + tl.sum(shares, 1)
    tl.store(o + own, (total / weight[:, None]).to(tl.float16))


def attention(q, k, v):
    heads, length, depth = q.shape
    o = np.empty_like(q)
    attend[(length // 64, heads)](q, k, v, o, length, depth**-0.5, depth)
    return o


@triton.jit
def normalise_rows(x, y, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, float("-inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, powers / tl.sum(powers, 0), columns < width)


def softmax(x):
    y = np.empty_like(x)
    normalise_rows[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return y


@triton.jit
def standardise_rows(x, gain, y, width, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row, 0) / width, 0.0)
    spread = tl.sqrt(tl.sum(centred * centred, 0) / width + epsilon)
    tl.store(y + at, centred / spread * tl.load(gain + columns, inside), inside)


def layer_norm(x, gain):
    y = np.empty_like(x)
    standardise_rows[(len(x),)](x, gain, y, x.shape[1], 1e-5, triton.next_power_of_2(x.shape[1]))
    return y


@triton.jit
def double_tiles(source, target):
    corner = [tl.program_id(0) * 32, 0]
    target.store(corner, 2 * source.load(corner))


def host_descriptors(x):
    y = np.empty_like(x)
    double_tiles[(len(x) // 32,)](
        *(TensorDescriptor.from_tensor(each, [32, 64]) for each in (x, y))
    )
    return y


@triton.jit
def describe_and_double(x, y, rows):
    source = tl.make_tensor_descriptor(x, [rows, 64], [64, 1], [32, 64])
    target = tl.make_tensor_descriptor(y, [rows, 64], [64, 1], [32, 64])
    double_tiles(source, target)


def device_descriptors(x):
    triton.set_allocator(lambda size, alignment, stream: np.empty(size, np.int8))
    y = np.empty_like(x)
    describe_and_double[(len(x) // 32,)](x, y, len(x))
    return y


@gluon.jit
def staged_product(a, b, c, k):
    left = gl.allocate_shared_memory(a.dtype, a.block_type.shape, a.layout)
    right = gl.allocate_shared_memory(b.dtype, b.block_type.shape, b.layout)
    loaded = gl.allocate_shared_memory(gl.int64, [1], hopper.mbarrier.MBarrierLayout())
    hopper.mbarrier.init(loaded, count=1)
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    total = gl.zeros((64, 64), gl.float32, layout)
    for step in range(k // 64):
        hopper.mbarrier.expect(loaded, a.block_type.nbytes + b.block_type.nbytes)
        hopper.tma.async_copy_global_to_shared(a, [0, step * 64], loaded, left)
        hopper.tma.async_copy_global_to_shared(b, [step * 64, 0], loaded, right)
        hopper.mbarrier.wait(loaded, step % 2)
        total = hopper.warpgroup_mma(left, right, total)
    hopper.mbarrier.invalidate(loaded)
    rows = gl.arange(0, 64, gl.SliceLayout(1, layout))
    columns = gl.arange(0, 64, gl.SliceLayout(0, layout))
    gl.store(c + rows[:, None] * 64 + columns[None, :], total)


def gluon_matmul(a, b):
    layout = gl.NVMMASharedLayout.get_default_for([64, 64], gl.float16)
    tiles = (GluonDescriptor.from_tensor(each, [64, 64], layout) for each in (a, b))
    c = np.empty((64, 64), np.float32)
    staged_product[(1,)](*tiles, c, len(b))
    return c


def _random(*shapes, dtype=np.float32):
    generator = np.random.default_rng(0)
    return tuple(generator.standard_normal(shape).astype(dtype) for shape in shapes)


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


CASES = {
    "matmul": (matmul, _random((128, 160), (160, 64), dtype=np.float16), np.matmul),
    "attention": (
        attention,
        _random(*[(2, 128, 64)] * 3, dtype=np.float16),
        lambda q, k, v: _softmax(q @ k.swapaxes(1, 2) / 8) @ v,
    ),
    "softmax": (softmax, _random((4, 300)), _softmax),
    "layer_norm": (
        layer_norm,
        _random((4, 300), 300),
        lambda x, gain: (x - x.mean(1)[:, None]) / np.sqrt(x.var(1) + 1e-5)[:, None] * gain,
    ),
    "host_descriptors": (host_descriptors, _random((64, 64)), lambda x: 2 * x),
    "device_descriptors": (device_descriptors, _random((64, 64)), lambda x: 2 * x),
    "gluon_matmul": (gluon_matmul, _random((64, 192), (192, 64), dtype=np.float16), np.matmul),
}


def build(case):
    return CASES[case][:2]
