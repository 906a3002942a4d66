"""8-bit floats: products, and conversions to and from them, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from examples.hopper import references
from tests.hopper import kernels
from tests.hopper.kernels import TYPES, check, defines, integers, product, write

EACH_TYPE = pytest.mark.parametrize("name", ["f8e4m3fn", "f8e5m2"])


@EACH_TYPE
@pytest.mark.parametrize("cluster", [1, 2])
def test_the_example(tmp_path, name, cluster):
    a, b = integers((200, 656), TYPES[name], 1), integers((264, 656), TYPES[name], 2)
    inputs = [a, b, *(integers(shape, np.float32, 3) for shape in [(200, 1), (1, 264)])]
    flags = defines(M=200, N=264, K=656, T=name, CLUSTER=cluster)
    source = "examples/hopper/fp8_matmul.tes"
    check(source, tmp_path, inputs, [references.fp8_matmul(*inputs)], *flags)
    ptx = (tmp_path / "built/fp8_matmul.ptx").read_text()
    assert f"m64n256k32.f32.{name[2:6]}.{name[2:6]}" in ptx


BODIES = {
    "k_last": ("dot(a, b, transpose_b = true)", lambda a, b: product(a, b.T)),
    "b_has_k_first": ("dot(a, b)", product),
    "a_has_k_first": ("dot(a, b, transpose_a = true)", lambda a, b: product(a.T, b)),
    "computed_a": ("dot(T(f32(a) * 2.0), b, transpose_b = true)", lambda a, b: 2 * product(a, b.T)),
    "product_as_a": (
        "dot(T(clamp(dot(a, b, transpose_b = true), -4.0, 4.0)), b, transpose_b = true)",
        lambda a, b: product(product(a, b.T).clip(-4, 4), b.T),
    ),
}


@EACH_TYPE
@pytest.mark.parametrize("body", BODIES)
def test_dot(tmp_path, name, body):
    text, reference = BODIES[body]
    source = f"""let T = {name}
kernel k(a: T[128, 128], b: T[128, 128]) -> (c: f32[128, 128]) {{ c[...] = {text} }}"""
    a, b = (integers((128, 128), TYPES[name], seed, 2) for seed in (1, 2))
    check(write(tmp_path, source), tmp_path, [a, b], [reference(a, b)])


@EACH_TYPE
def test_every_value_and_every_tie_converts(tmp_path, name):
    dtype = TYPES[name]
    every = np.arange(256, dtype=np.uint8).view(dtype)
    finite = np.sort(every[np.isfinite(every)].astype(np.float32))
    beyond = 2 * finite[-1] - finite[-2]
    ladder = np.concatenate([[-beyond], finite, [beyond]]).astype(np.float32)
    ties = (ladder[1:] + ladder[:-1]) / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    wide = np.concatenate([ladder, ties, *near, [np.inf, -np.inf, np.nan, 1e30, -1e-30]])
    wide = np.resize(wide, 2048).astype(np.float32)
    source = f"""kernel k(x: {name}[256], y: f32[2048]) -> (u: f32[256], v: {name}[2048]) {{
  u[...] = f32(x)
  v[...] = {name}(y)
}}"""
    for place in ["machine", "emulator"]:
        u, v = kernels.run(write(tmp_path, source), tmp_path, [every, wide], place)
        np.testing.assert_array_equal(u, every.astype(np.float32))
        np.testing.assert_array_equal(
            v.view(dtype).astype(np.float32), wide.astype(dtype).astype(np.float32)
        )
    assert ml_dtypes.finfo(dtype).max == finite[-1]
