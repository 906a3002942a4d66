"""Portable kernels with dots: exact on small integers, through every path of the expansion."""

import json

import numpy as np
import pytest

from examples.hopper import references
from tests.hopper import kernels
from tests.hopper.kernels import TYPES, check, defines, integers, normal, product, write

BF16 = TYPES["bf16"]


@pytest.mark.parametrize(
    "shape",
    [
        {"M": 256, "N": 512, "K": 384},
        {"M": 200, "N": 264, "K": 72},
        {"M": 250, "N": 264, "K": 392, "CLUSTER": 2},
        {"M": 128, "N": 512, "K": 64, "CLUSTER": 2},
        {"M": 1, "N": 8, "K": 8},
        {"M": 131, "N": 259, "K": 77},  # no row is a multiple of 16 bytes, so nothing suits TMA
        {"M": 128, "N": 100, "K": 128},
        {"M": 128, "N": 64, "K": 160, "BM": 64, "BN": 24, "BK": 32, "STAGES": 1, "T": "f16"},
        {"M": 384, "N": 128, "K": 64, "BM": 192, "BN": 128, "BK": 16, "STAGES": 3},
        {"M": 256, "N": 128, "K": 128, "BM": 256, "BN": 128, "STAGES": 2},
        {"M": 130, "N": 72, "K": 100, "BN": 64, "BK": 32, "T": "f32"},
    ],
    ids=str,
)
def test_matmul(tmp_path, shape):
    dtype = TYPES[shape.get("T", "bf16")]
    a = integers((shape["M"], shape["K"]), dtype, 1)
    b = integers((shape["K"], shape["N"]), dtype, 2)
    flags = defines(**{"BM": 128, "BN": 256, "BK": 64} | shape)
    check(kernels.MATMUL, tmp_path, [a, b], [product(a, b)], *flags)


@pytest.mark.parametrize("options", ["", "blocks 1", "cluster 2"])
@pytest.mark.parametrize("stages", [1, 2])
def test_a_window_that_two_dots_read_is_fetched_once(tmp_path, stages, options):
    source = write(
        tmp_path,
        f"""kernel k(a: bf16[256, 384], w: bf16[384, 128], v: bf16[384, 128])
    -> (c: f32[256, 128]) {options} {{
  parallel i in 2 {{
    var gate = zeros(f32[128, 128]), up = zeros(f32[128, 128])
    pipeline k in 3 (x = a[i * 128 +: 128, k * 128 +: 128], y = w[k * 128 +: 128],
                     z = v[k * 128 +: 128]) buffers {stages} {{
      gate += dot(x, y)
      up += dot(x, z)
    }}
    c[i * 128 +: 128] = max(gate, 0.0) * up
  }}
}}""",
    )
    a = integers((256, 384), BF16, 1)
    w, v = (integers((384, 128), BF16, seed) for seed in (2, 3))
    check(source, tmp_path, [a, w, v], [np.maximum(product(a, w), 0) * product(a, v)])
    launch = json.loads((tmp_path / "built/kernel.launch.json").read_text())
    assert launch["shared_bytes"] < (stages * 3 * 32 + 33) * 1024  # three tiles, and the epilogue


def test_matmul_takes_the_tuned_path(tmp_path):
    kernels.compile_kernel(kernels.MATMUL, tmp_path)
    ptx = (tmp_path / "built/matmul.ptx").read_text()
    for instruction in [
        "setmaxnreg.dec.sync.aligned.u32 24",
        "setmaxnreg.inc.sync.aligned.u32 240",
        "m64n256k16",
        "wgmma.wait_group.sync.aligned 1",
        "stmatrix",
        "prefetch.tensormap",
        "global.shared::cta.bulk_group",
    ]:
        assert instruction in ptx
    assert "ld.global" not in ptx
    assert "st.global" not in ptx
    launch = json.loads((tmp_path / "built/matmul.launch.json").read_text())
    assert (launch["grid"], launch["block"]) == ([132, 1, 1], [384, 1, 1])


@pytest.mark.parametrize(
    "options", ["blocks 3 tile_group 2", "blocks 1 consumers 1", "blocks 4 cluster 2"]
)
def test_a_persistent_block_keeps_its_ring_across_tiles(tmp_path, options):
    source = f"""
kernel k(a: bf16[640, 160], b: bf16[160, 128]) -> (c: f32[640, 128]) {options} {{
  parallel i in 5, j in 4 {{
    var acc = zeros(f32[128, 32])
    pipeline k in 5 (x = a[i * 128 +: 128, k * 32 +: 32],
                     y = b[k * 32 +: 32, j * 32 +: 32]) buffers 3 {{
      acc += dot(x, y)
    }}
    c[i * 128 +: 128, j * 32 +: 32] = acc
  }}
}}"""
    a, b = integers((640, 160), BF16, 1), integers((160, 128), BF16, 2)
    check(write(tmp_path, source), tmp_path, [a, b], [product(a, b)])


A, B = integers((128, 128), np.float16, 1, 2), integers((128, 128), np.float16, 2, 2)
STEPS = np.array([3, 0, 2, 1], np.int32)
AB = product(A, B)
BODIES = {
    "whole_arrays": ("c[...] = dot(a, b)", AB),
    "transposes": ("c[...] = dot(transpose(a), b, transpose_b = true)", product(A.T, B.T)),
    "transposed_result": ("c[...] = transpose(dot(a, b))", AB.T),
    "computed_operands": ("c[...] = dot(a * 2, b + 1)", product(A * 2, B + 1)),
    "chained": ("c[...] = dot(f16(dot(a, b)), b)", product(AB, B)),
    "product_as_b": ("c[...] = dot(a, f16(dot(a, b)))", product(A, AB)),
    "into_f16": ("c[...] = f32(dot(a, b, into = f16))", AB),
    "row_and_column_vectors": (
        "c[...] = max(dot(a, b) + f32(b[0 +: 1]) - f32(a[:, 3 +: 1]), 0)",
        np.maximum(AB + B[:1] - A[:, 3:4], 0),
    ),
    "symmetric": ("let p = dot(a, b); c[...] = p + transpose(p)", AB + AB.T),
    "column_sums": ("let p = dot(a, b); c[...] = p - reduce_sum(p, 0)", AB - AB.sum(0)),
    "accumulates_in_the_output": (
        """c[...] = 0
        pipeline k in 4 (x = a[:, k * 32 +: 32], y = b[k * 32 +: 32], out o = c) {
          o[...] += dot(x, y)
        }""",
        AB,
    ),
    "two_accumulators": (
        """var p = zeros(f32[128, 64]), q = zeros(f32[128, 64])
        pipeline k in 4 (x = a[:, k * 32 +: 32], y = b[k * 32 +: 32] buffers 3) {
          p += dot(x, y[:, : 64])
          q += dot(x, y[:, 64 :])
        }
        c[...] = concat([p, q], 1)""",
        AB,
    ),
    "more_dots_in_a_step_than_can_be_pending": (
        """var acc = zeros(f32[128, 128])
        for r in steps[0] {
          for k in 8 unroll { acc += dot(a[:, k * 16 +: 16], b[k * 16 +: 16]) }
        }
        c[...] = acc""",
        3 * AB,
    ),
    "steps_from_a_table": (
        """var acc = zeros(f32[128, 128])
        for i in 4 {
          if steps[i] != 2 {
            pipeline k in steps[i] (x = a[:, k * 32 +: 32], y = b[k * 32 +: 32]) {
              acc += dot(x, y)
            }
          }
        }
        c[...] = acc""",
        product(A[:, :96], B[:96]) + product(A[:, :32], B[:32]),
    ),
    "while_loop": (
        """var acc = zeros(f32[128, 128]), k = 0
        while k < steps[0] {
          acc += dot(a[:, k * 32 +: 32], b[k * 32 +: 32])
          k += 1
        }
        c[...] = acc""",
        product(A[:, :96], B[:96]),
    ),
    "steered_by_a_tile": (
        """var acc = zeros(f32[128, 128])
        for k in reduce_max(load(steps)) { acc += dot(a[:, k * 32 +: 32], b[k * 32 +: 32]) }
        c[...] = acc""",
        product(A[:, :96], B[:96]),
    ),
    "through_scratch": (
        "scratch s: f16[128, 128]; s[...] = b + 1; c[...] = dot(a, s)",
        product(A, B + 1),
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_dot(tmp_path, name):
    body, expected = BODIES[name]
    source = f"""
kernel k(a: f16[128, 128], b: f16[128, 128], steps: i32[4]) -> (c: f32[128, 128]) {{
  {body}
}}"""
    check(write(tmp_path, source), tmp_path, [A, B, STEPS], [expected])


def test_batches_in_the_middle_with_a_second_output(tmp_path):
    source = """
kernel k(a: bf16[130, 3, 64], b: bf16[64, 3, 72]) -> (c: bf16[130, 3, 72], peak: f32[3, 130]) {
  parallel h in 3, i in 2 {
    let p = dot(a[i * 128 +: 128, h], b[:, h])
    c[i * 128 +: 128, h] = bf16(p)
    peak[h, i * 128 +: 128] = reduce_max(p, 1, keepdims = false)
  }
}"""
    a, b = integers((130, 3, 64), BF16, 1), integers((64, 3, 72), BF16, 2)
    c = product(a.swapaxes(0, 1), b.swapaxes(0, 1))
    check(write(tmp_path, source), tmp_path, [a, b], [c.swapaxes(0, 1), c.max(2)])


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("head", "length"), [(64, 256), (128, 300)])
def test_flash_attention(tmp_path, causal, head, length):
    """The weights and the output are each rounded to bf16, which has 8 bits."""
    inputs = [normal((2, length, head), BF16, seed) for seed in range(3)]
    expected = (references.causal_attention if causal else references.attention)(*inputs)
    flags = defines(HEADS=2, LENGTH=length, D=head, CAUSAL=causal)
    source = "examples/hopper/flash_attention.tes"
    check(source, tmp_path, inputs, [expected], *flags, rtol=2**-7, atol=2**-8)
