"""Kernels without a dot: layouts, edges, reductions and arithmetic, against NumPy."""

import math

import numpy as np
import pytest

from examples.hopper import references
from tests.hopper.kernels import TYPES, check, defines, integers, normal, write


@pytest.mark.parametrize(("name", "vectors"), [("softmax", 0), ("rms_norm", 1), ("layer_norm", 2)])
@pytest.mark.parametrize(("rows", "columns", "t"), [(19, 4096, "bf16"), (13, 1001, "f32")])
def test_row_reductions(tmp_path, name, vectors, rows, columns, t):
    inputs = [normal((rows, columns), TYPES[t])]
    inputs += [normal((1, columns), TYPES[t], seed + 1) for seed in range(vectors)]
    flags = defines(ROWS=rows, COLUMNS=columns, T=t)
    expected = [getattr(references, name)(*inputs)]
    rtol = 2**-7 if t == "bf16" else 1e-5
    check(f"examples/hopper/{name}.tes", tmp_path, inputs, expected, *flags, rtol=rtol, atol=1e-6)


@pytest.mark.parametrize("n", [8192, 5001])
def test_swiglu(tmp_path, n):
    inputs = [normal(n, TYPES["bf16"], seed) for seed in range(2)]
    expected = [references.swiglu(*inputs)]
    check("examples/hopper/swiglu.tes", tmp_path, inputs, expected, *defines(N=n), rtol=2**-7)


X = integers((12, 40), np.float32, limit=9)
BODIES = {
    "column_sums": ("y[...] = x - reduce_sum(x, 0)", X - X.sum(0)),
    "total": ("y[...] = x + reduce_min(x)", X + X.min()),
    "negative_rows_ignore_padding": (
        "y[...] = x - reduce_max(x - 20, 1)",
        X - (X - 20).max(1, keepdims=True),
    ),
    "masks": (
        "y[...] = where(any(x > 8, 1) & !all(x > -9, 0), x, 0.5)",
        np.where((X > 8).any(1, keepdims=True) & ~(X > -9).all(0), X, 0.5),
    ),
    "iota": (
        "y[...] = f32(iota(i32[12, 40], 0) * 100 + iota(i32[12, 40], 1))",
        np.arange(12)[:, None] * 100 + np.arange(40),
    ),
    "integers": (
        "let n = i32(x); y[...] = f32((n * n * n) / 7 % 5 + (abs(n) << 2 ^ 3) + i32(i8(n * 50)))",
        np.fmod(np.trunc(X**3 / 7), 5)
        + ((np.abs(X).astype(int) << 2) ^ 3)
        + (X.astype(int) * 50).astype(np.int8),
    ),
    "scalars": ("for i in 12 { for j in 40 { y[i, j] = x[11 - i, j] } }", X[::-1]),
    "unaligned_slices": ("y[:, : 37] = x[:, 3 :]; y[:, 37 :] = x[:, : 3]", np.roll(X, -3, 1)),
    "reads_its_own_output": ("y[...] = x; y[1 :] = y[: 11] + 1", np.vstack([X[:1], X[:11] + 1])),
    "through_scratch": (
        "scratch s: f32[40, 12]; s[...] = transpose(x); y[...] = x + transpose(s)",
        2 * X,
    ),
    "slices_of_tiles": (
        "let v = load(x); y[...] = concat([v[:, 8 :], v[:, : 8]], 1)",
        np.roll(X, -8, 1),
    ),
    "reshape": (
        "y[...] = reshape(reshape(x, [3, 5, 32]) * f32(iota(i32[3, 5, 32], 1)), [12, 40])",
        (X.reshape(3, 5, 32) * np.arange(5)[:, None]).reshape(12, 40),
    ),
    "elements_of_other_threads": (
        "let v = bf16(x); y[...] = f32(v - v[:, 3 +: 1] + v[5] + v[7, 33])",
        X - X[:, 3:4] + X[5] + X[7, 33],
    ),
    "unaligned_concat": (
        "let v = x > 0; y[...] = f32(concat([v[5 :], v[: 5]], 0))",
        np.roll(X > 0, -5, 0),
    ),
    "own_transpose": (
        "y[...] = 0; let v = load(x[:, : 12]); "
        "y[:, : 12] = v + transpose(v) * reshape(v[0], [12, 1])",
        np.pad(X[:, :12] + X[:, :12].T * X[0, :12, None], [(0, 0), (0, 28)]),
    ),
    "carried_tile": (
        "var v = load(x); for i in 3 { if i != 1 { v = v * 2 } else { v += 1 } }; y[...] = v",
        4 * X + 2,
    ),
    "output_window": (
        "pipeline i in 2, j in 3 (a = x[i * 8 +: 8, j * 16 +: 16], "
        "out o = y[i * 8 +: 8, j * 16 +: 16]) split i { o[...] = a * 3 }",
        3 * X,
    ),
    "dependent_parallels": (
        "parallel i in 12 { y[i] = x[i] }; parallel j in 40 { y[:, j] += y[0, j] }",
        X + X[0],
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_tile(tmp_path, name):
    body, expected = BODIES[name]
    source = f"kernel k(x: f32[12, 40]) -> (y: f32[12, 40]) {{ {body} }}"
    check(write(tmp_path, source), tmp_path, [X], [expected])


def test_a_tile_beyond_the_registers_is_cut_among_blocks(tmp_path):
    source = """
kernel k(x: i8[2, 96, 256]) -> (y: i8[2, 96, 256], odd: bool[2, 96, 256]) {
  y[...] = x + i8(iota(i32[2, 96, 256], 1))
  odd[...] = (x & 1) == 1
}"""
    x = integers((2, 96, 256), np.int8, limit=20)
    check(write(tmp_path, source), tmp_path, [x], [x + np.arange(96)[:, None], x & 1 == 1])


def test_update_in_place(tmp_path):
    source = """
kernel k(x: f32[12, 40]) -> (y: f32[12, 40] aliases x) {
  parallel i in 3 { y[i * 4 +: 4] = x[i * 4 +: 4] * 2 }
}"""
    check(write(tmp_path, source), tmp_path, [X], [2 * X])


FUNCTIONS = {
    "exp(x)": np.exp,
    "exp2(x)": np.exp2,
    "log(abs(x))": lambda x: np.log(abs(x)),
    "log2(abs(x))": lambda x: np.log2(abs(x)),
    "log1p(abs(x))": lambda x: np.log1p(abs(x)),
    "sqrt(abs(x))": lambda x: np.sqrt(abs(x)),
    "rsqrt(abs(x))": lambda x: abs(x) ** -0.5,
    "tanh(x)": np.tanh,
    "sin(x)": np.sin,
    "cos(x)": np.cos,
    "erf(x)": np.vectorize(math.erf),
    "floor(x)": np.floor,
    "ceil(x)": np.ceil,
    "round(x)": np.round,
    "pow(x, 3.0)": lambda x: x**3,
    "pow(abs(x), 0.3)": lambda x: abs(x) ** 0.3,
    "sigmoid(x)": lambda x: 1 / (1 + np.exp(-x)),
    "1 / x": np.reciprocal,
}


def test_functions(tmp_path):
    stores = "\n".join(f"y[{i}] = {call}" for i, call in enumerate(FUNCTIONS))
    source = f"kernel k(x: f32[128]) -> (y: f32[{len(FUNCTIONS)}, 128]) {{\n{stores}\n}}"
    sizes = np.geomspace(1e-6, 30, 64)
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    expected = [function(x.astype(np.float64)) for function in FUNCTIONS.values()]
    check(write(tmp_path, source), tmp_path, [x], [expected], rtol=1e-5)
