"""The emulator against PTX from compilers that run on real cards, with NumPy's answers."""

import itertools
import os

import numpy as np
import pytest

from tests.emulator import cute_kernels, triton_kernels
from tests.emulator.stand_in import Driver, DriverError
from tests.emulator.triton_kernels import Gemm

WIDTHS = {32: 16, 64: 32, 128: 64}  # swizzle bytes, and the 16-bit elements that make it so

KERNELS = {
    f"{'tma' if tma else 'threads'}_{width}_{'nt'[ta]}{'nt'[tb]}": Gemm(
        (64, size, size), tma, ta, tb
    )
    for tma, (width, size), ta, tb in itertools.product(
        (True, False), WIDTHS.items(), (False, True), (False, True)
    )
} | {
    "wide": Gemm((128, 128, 64), transpose_a=True),
    "two_warpgroups": Gemm((128, 256, 64), result="bf16", shape=(256, 256, 128), warps=8),
    "edges": Gemm(shape=(100, 72, 136)),
    "f16": Gemm(source="fp16"),
    "f16_accumulator": Gemm(source="fp16", result="fp16"),
    "registers_32": Gemm((64, 64, 16), a_in_registers=True),
    "registers_64": Gemm((64, 64, 32), a_in_registers=True),
    "registers_transposed": Gemm(transpose_a=True, a_in_registers=True),
    "tf32": Gemm((64, 64, 32), transpose_b=True, source="fp32"),
    "tf32_registers": Gemm((64, 64, 32), transpose_b=True, source="fp32", a_in_registers=True),
    "cute_k_major": cute_kernels.Gemm("K"),
    "cute_mn_major": cute_kernels.Gemm("MN"),
    "cute_multicast": cute_kernels.Gemm("K", multicast=True),
}

# Each of those in misreadings.c, and a kernel that shows it.
MISREADINGS = {
    "descriptor_counts_as_map": "threads_128_nt",
    "map_counts_as_descriptor": "tma_128_nt",
    "stride_in_bytes": "tma_128_nt",
    "leading_in_bytes": "wide",
    "swap_k_major_plain": "cute_k_major",
    "swap_mn_major_plain": "cute_mn_major",
    "swap_k_major_swizzled": "tma_128_nt",
    "swap_mn_major_swizzled": "wide",
    "no_swizzle_32": "threads_32_nt",
    "no_swizzle_64": "threads_64_nt",
    "no_swizzle_128": "threads_128_nt",
    "swizzle_by_row": "threads_64_nt",
    "fragment_rows_first": "tma_128_nt",
    "fragment_halves_swapped": "f16_accumulator",
    "fragment_threads_transposed": "tma_128_nt",
    "tf32_as_16_bit": "tf32_registers",
    "tile_ignores_trans": "registers_transposed",
}


@pytest.fixture(scope="module", autouse=True)
def fresh_triton_cache(tmp_path_factory):
    os.environ["TRITON_CACHE_DIR"] = str(tmp_path_factory.mktemp("triton"))


@pytest.fixture(scope="module")
def driver():
    return Driver(os.environ["LIBCUDA"])


@pytest.mark.parametrize("name", KERNELS)
def test_product_is_exact(driver, name):
    assert KERNELS[name].is_exact(driver)


@pytest.mark.parametrize("misreading", MISREADINGS)
def test_misreading_is_caught(misreading, monkeypatch):
    driver, kernel = Driver(os.environ["MISREAD_LIBCUDA"]), KERNELS[MISREADINGS[misreading]]
    assert kernel.is_exact(driver)
    monkeypatch.setenv("MISREADING", misreading)
    try:
        caught = not kernel.is_exact(driver)
    except DriverError as error:
        caught = "out of bounds" in str(error) or "tensor map" in str(error)
    assert caught


def test_strict_mode_accepts_a_sound_foreign_pipeline(driver):
    assert KERNELS["two_warpgroups"].is_exact(driver, lenient=False)


@pytest.mark.parametrize(
    ("name", "fault"), [("threads_128_nn", "missing fence"), ("registers_64", "in flight")]
)
def test_strict_mode_sees_where_triton_leans_on_ptxas(driver, name, fault):
    with pytest.raises(DriverError, match=fault):
        KERNELS[name].is_exact(driver, lenient=False)


def softmax(x):
    shares = np.exp(x - x.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def test_causal_attention(driver):
    q, k, v = np.random.default_rng(1).normal(size=(3, 192, 64)).astype(np.float16)
    out = np.zeros(q.shape, np.float32)
    types = [f"tensordesc<{name}[64, 64]>" for name in ("fp16", "fp16", "fp16", "fp32")]
    compiled = triton_kernels.compile_kernel(
        triton_kernels.attention, [*types, "i32"], {"HEAD": 64}
    )
    triton_kernels.launch(driver, compiled, [q, k, v, out, 192], (3, 1, 1))
    scores = np.where(np.tri(192), q.astype(float) @ k.astype(float).T / 8, -np.inf)
    np.testing.assert_allclose(out, softmax(scores) @ v, atol=2e-3)


def test_softmax_and_norm_in_strict_mode(driver):
    x = np.random.default_rng(2).normal(size=(5, 1001)).astype(np.float16)
    soft, rms = np.zeros((2, *x.shape), np.float32)
    types = ["*fp16", "*fp32", "*fp32", "i32"]
    compiled = triton_kernels.compile_kernel(triton_kernels.normalise, types, {}, aligned=False)
    triton_kernels.launch(driver, compiled, [x, soft, rms, 1001], (5, 1, 1), lenient=False)
    exact = x.astype(float)
    np.testing.assert_allclose(soft, softmax(exact), rtol=1e-5)
    np.testing.assert_allclose(rms, exact / np.sqrt((exact**2).mean(1, keepdims=True)), rtol=1e-5)
