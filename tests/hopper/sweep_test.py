"""Every form of wgmma, at every N, on the emulator against NumPy, exactly."""

import itertools

import numpy as np
import pytest

from tests.hopper import kernels

SOURCE = "tests/hopper/wgmma_sweep.tes"
TYPES = [
    ("bf16", "f32"),
    ("f16", "f32"),
    ("f16", "f16"),
    ("f32", "f32"),
    ("f8e4m3fn", "f32"),
    ("f8e5m2", "f16"),
]
FORMS = [
    (*types, swizzle, a, transpose_b)
    for types, swizzle, a, transpose_b in itertools.product(
        TYPES, [0, 32, 64, 128], ["rows", "columns", "registers"], [False, True]
    )
    if types[0] in ("bf16", "f16") or (a != "columns" and transpose_b)
]


def sweep(folder, widths, m=64, n=256, k=64, **form):
    dtype = kernels.TYPES[form["T"]]
    k = max(k, 128 // np.dtype(dtype).itemsize)  # a row takes the widest swizzle
    a, b = kernels.integers((m, k), dtype, 1), kernels.integers((k, n), dtype, 2)
    expected = np.zeros((len(widths), m, n))
    for tile, width in zip(expected, widths, strict=True):
        tile[:, :width] = form["START"] + kernels.product(a, b[:, :width])
    inputs = [a.T if form["TRANSPOSE_A"] else a, b.T if form["TRANSPOSE_B"] else b]
    flags = kernels.defines(M=m, N=n, K=k, WIDTHS=list(widths), **form)
    (actual,) = kernels.run(SOURCE, folder, map(np.ascontiguousarray, inputs), "emulator", *flags)
    np.testing.assert_array_equal(actual, expected)
    return flags


def parameters(t, acc, swizzle, a, transpose_b):
    return {
        "T": t,
        "ACC": acc,
        "SWIZZLE": swizzle,
        "TRANSPOSE_A": a == "columns",
        "A_IN_REGISTERS": a == "registers",
        "TRANSPOSE_B": transpose_b,
    }


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_width(tmp_path, form):
    sweep(tmp_path, range(8, 257, 8), START=0, **parameters(*form))


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_several_tiles_filled_by_threads_from_registers(tmp_path, form):
    k = 64 if form[0] == "f32" else 128
    flags = sweep(tmp_path, [72], m=128, n=128, k=k, START=5, BY_THREADS=True, **parameters(*form))
    kernels.compile_kernel(SOURCE, tmp_path, *flags)


@pytest.mark.parametrize("transpose_b", [False, True])
def test_more_than_256_columns_take_two_instructions(tmp_path, transpose_b):
    form = parameters("f16", "f16", 128, "rows", transpose_b)
    flags = sweep(tmp_path, [264, 512], n=512, START=0, **form)
    kernels.compile_kernel(SOURCE, tmp_path, *flags)


def test_transposed_registers(tmp_path):
    form = parameters("f32", "f32", 128, "registers", True) | {"TRANSPOSE_A": True}
    sweep(tmp_path, [40], START=0, **form)
