"""The emulator against PTX from compilers that run on real cards, with NumPy's answers."""

import itertools
import os
import re

import numpy as np
import pytest

from tests.emulator import cute_kernels, triton_kernels
from tests.emulator.stand_in import Driver, DriverError, bf16_bits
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


def test_strict_mode_accepts_cp_async_before_wgmma_with_no_fence(driver):
    assert KERNELS["threads_128_nn"].is_exact(driver, lenient=False)


def test_strict_mode_sees_where_triton_leans_on_ptxas(driver):
    with pytest.raises(DriverError, match="in flight"):
        KERNELS["registers_64"].is_exact(driver, lenient=False)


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


def fp8_values(name):
    """The number that each code below 0x7C stands for."""
    bits, bias = (3, 7) if name == "fp8e4nv" else (2, 15)
    exponent, mantissa = np.divmod(np.arange(0x7C), 2**bits)
    return (mantissa / 2**bits + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)


def encode(values, name):
    if name.startswith("fp8"):
        codes = np.abs(fp8_values(name) - np.abs(values)[..., None]).argmin(-1)
        return (codes + 0x80 * (values < 0)).astype(np.uint8)
    types = {"i8": "i1", "i32": "i4", "fp16": "f2", "fp32": "f4", "fp64": "f8"}
    return bf16_bits(values) if name == "bf16" else values.astype(types[name])


# Triton takes mma.sync for fewer than 64 rows, and for fp8 only on the chip before Hopper.
@pytest.mark.parametrize(
    ("types", "rows", "chip", "doubles_a", "instruction"),
    [
        ("fp16 fp16 fp32", 32, 90, False, "mma.sync.*k16.*f32.f16.f16"),
        ("fp16 fp16 fp16", 16, 90, False, "mma.sync.*k16.*f16.f16.f16"),
        ("bf16 bf16 fp32", 32, 80, False, "mma.sync.*k16.*bf16"),
        ("fp32 fp32 fp32", 32, 90, False, "mma.sync.*k8.*tf32"),
        ("fp64 fp64 fp64", 32, 90, False, "mma.sync.*f64"),
        ("i8 i8 i32", 32, 90, False, "mma.sync.*k32.*s8"),
        ("fp8e4nv fp8e5 fp32", 32, 89, False, "mma.sync.*k32.*e4m3.e5m2"),
        ("i8 i8 i32", 64, 90, False, r"wgmma.*s8.s8 {.*}, %"),
        ("i8 i8 i32", 64, 90, True, r"wgmma.*s8.s8 {.*}, {"),
        ("fp8e4nv fp8e5 fp32", 64, 90, False, r"wgmma.*e4m3.e5m2 {.*}, %"),
        ("fp8e5 fp8e4nv fp32", 64, 90, True, r"wgmma.*e5m2.e4m3 {.*}, {"),
    ],
)
def test_other_products_are_exact(driver, types, rows, chip, doubles_a, instruction):
    random = np.random.default_rng(3)
    a, b, c = (random.integers(-3, 4, shape) for shape in [(rows, 64), (32, 64), (rows, 32)])
    arrays = [encode(array, name) for array, name in zip([a, b, c], types.split(), strict=True)]
    pointers = ["*" + name for name in types.split()]
    constants = {"M": rows, "DOUBLES_A": doubles_a}
    compiled = triton_kernels.compile_kernel(triton_kernels.product, pointers, constants, chip=chip)
    assert re.search(instruction, compiled.asm["ptx"])
    triton_kernels.launch(driver, compiled, arrays, (1, 1, 1))
    np.testing.assert_array_equal(arrays[2], (1 + doubles_a) * a @ b.T + c)


@pytest.mark.parametrize("name", ["fp8e4nv", "fp8e5"])
def test_rounding_to_fp8(driver, name):
    random = np.random.default_rng(4)
    x = (random.uniform(1, 2, 1024) * 2.0 ** random.integers(-18, 8, 1024)).astype(np.float32)
    x[::2] *= -1
    out = np.zeros(1024, np.uint8)
    compiled = triton_kernels.compile_kernel(triton_kernels.narrow, ["*fp32", "*" + name], {})
    triton_kernels.launch(driver, compiled, [x, out], (1, 1, 1))
    np.testing.assert_array_equal(out, encode(x, name))


def test_maps_made_on_the_device(driver):
    x = np.random.default_rng(5).integers(0, 99, (40, 72)).astype(np.float16)
    out = np.zeros_like(x)
    types = ["*fp16", "*fp16", "i32", "i32"]
    compiled = triton_kernels.compile_kernel(triton_kernels.copy_by_own_maps, types, {})
    triton_kernels.launch(driver, compiled, [x, out, 40, 72], (3, 2, 1), lenient=False)
    np.testing.assert_array_equal(out, x + 1)
    with pytest.raises(DriverError, match="a stride of 140 bytes"):
        triton_kernels.launch(driver, compiled, [x, out, 40, 70], (3, 2, 1))


@pytest.mark.parametrize(("name", "tolerance"), [("fp32", 1e-6), ("fp64", 1e-14)])
def test_nvidias_library_of_functions(driver, name, tolerance):
    """These need calls, tables, carry chains and directed rounding."""
    x = encode(np.geomspace(1e-3, 1e30, 128), name)
    out = np.zeros((4, 128), x.dtype)
    compiled = triton_kernels.compile_kernel(triton_kernels.library, ["*" + name] * 2, {})
    triton_kernels.launch(driver, compiled, [x, out], (1, 1, 1), lenient=False)
    exact = x.astype(float)
    expected = [np.sin(exact), np.log1p(exact), np.exp(-exact), exact ** float(x.dtype.type(0.3))]
    np.testing.assert_allclose(out, expected, rtol=tolerance, atol=1e-37)


def test_atomics(driver):
    x = np.random.default_rng(6).integers(-99, 99, (3, 512)).astype(np.float32)
    least, sums = np.zeros((2, 512), np.float32)
    most, lock = np.zeros(512, np.int32), np.zeros(1, np.int32)
    types = ["*fp32", "*fp32", "*i32", "*fp32", "*i32"]
    compiled = triton_kernels.compile_kernel(triton_kernels.tally, types, {})
    triton_kernels.launch(driver, compiled, [x, least, most, sums, lock], (3, 1, 1))
    np.testing.assert_array_equal(least, x.min(0, initial=0))
    np.testing.assert_array_equal(most, x.max(0, initial=0))
    np.testing.assert_array_equal(sums, x.sum(0))
    assert lock[0] == 3
