"""What a chip cannot do is refused when it is built, at its line and with its numbers."""

import pytest

from tests.harness import cli
from tests.tpu import steps

SIGNATURE = "x: f32[64, 256], n: i32[1] in SMEM"


def source(body, signature=SIGNATURE, options=""):
    """The body is line 3."""
    return f"""kernel k({signature}) -> (y: f32[64, 256]) {options} {{
  scratch v: f32[64, 256]
  {body}
}}"""


ERRORS = {
    "vmem": (
        "tpu_v4",
        source("scratch big: f32[4096, 1024]; sync_copy(x, big[0 +: 64, 0 +: 256]); v[...] = 0.0"),
        [":1:", "16842752 bytes", "16777216 bytes", "big, f32[4096, 1024], takes 16", "v, f32[64"],
    ),
    "vmem of windows": (
        "tpu_v4",
        source(
            "pipeline i in 4 (a = x[i * 2048 +: 2048] buffers 3) { v[...] = a[0 +: 64, 0 +: 256] }",
            "x: f32[8192, 1024]",
        ),
        ["of VMEM", "a, f32[3, 2048, 1024], takes 24"],
    ),
    "vmem padding": (
        "tpu_v4",
        source("scratch thin: f32[65536, 1]; thin[0 +: 8] = 0.0"),
        ["thin, f32[65536, 1], takes 32"],
    ),
    "vmem limit": (
        "tpu_v5e",
        source("v[...] = 0.0", options="vmem_limit 32768"),
        ["65536 bytes", "limit", "32768 bytes"],
    ),
    "smem": (
        "tpu_v5e",
        source("scratch s: i32[300000] in SMEM; s[0] = 1"),
        ["of SMEM", "1200004 bytes", "1048576 bytes"],
    ),
    "columns": (
        "tpu_v5e",
        source("sync_copy(x[:, 0 +: 64], v[:, 0 +: 64])"),
        [":3:", "slice of x, f32[64, 256]", "size in dimension 1 is 64", "multiple of 128"],
    ),
    "rows": (
        "tpu_v5e",
        source("sync_copy(x[3 +: 8], v[0 +: 8])"),
        [":3:", "offset in dimension 0 is 3", "multiple of 8"],
    ),
    "unknown rows": (
        "tpu_v5e",
        source("sync_copy(x[n[0] +: 8], v[0 +: 8])"),
        [":3:", "multiple_of(..., 8)"],
    ),
    "block": (
        "tpu_v5e",
        source("pipeline j in 4 (a = x[:, j * 64 +: 64]) { v[:, 0 +: 64] = a }"),
        [":3:", "block of x", "128"],
    ),
    "load": ("tpu_v5e", source("v[0 +: 8] = v[n[0] +: 8]"), [":3:", "load of v", "multiple of 8"]),
    "hbm": ("tpu_v5e", source("v[...] = x + 1.0"), [":3:", "x is in ANY (HBM)", "VMEM"]),
    "host": (
        "tpu_v5e",
        source("v[...] = x", "x: f32[64, 256] in HOST"),
        [":3:", "x is in HOST"],
    ),
    "tile in smem": (
        "tpu_v5e",
        source("v[...] = x", "x: f32[64, 256] in SMEM"),
        [":3:", "one element at a time"],
    ),
    "vmem on two cores": (
        "tpu_v5p",
        source("v[...] = x", "x: f32[64, 256] in VMEM", "cores 2"),
        [":1:", "x is in VMEM", "2 cores"],
    ),
    "two cores": ("tpu_v5e", source("v[...] = 0.0", options="cores 2"), [":1:", "2", "1"]),
    "sparse core": (
        "tpu_v5e",
        "kernel k(x: i32[128]) -> (y: i32[128]) on scalar_subcore { sync_copy(x, y) }",
        [":1:", "SparseCore", "tpu_v5e"],
    ),
    "integer matmul": (
        "tpu_v4",
        source("v[...] = f32(dot(x, w))", "x: i8[64, 128] in VMEM, w: i8[128, 256] in VMEM"),
        [":3:", "tpu_v4 cannot multiply matrices of i8", "f32, bf16"],
    ),
    "f16": ("tpu_v6e", source("v[...] = f32(x)", "x: f16[64, 256] in VMEM"), [":3:", "f16"]),
    "f4": (
        "tpu_v6e",
        source("v[...] = f32(f4e2m1fn(x))", "x: f32[64, 256] in VMEM"),
        [":3:", "tpu_v6e cannot compute f4e2m1fn[64, 256]"],
    ),
    "lasting vmem": (
        "tpu_v4",
        "kernel k(x: f32[8, 128] in VMEM) -> (y: f32[8, 128] in VMEM aliases x) { y[...] += 1.0 }",
        [":1:", "y stays in VMEM", "tpu_v4"],
    ),
    "prefetch count": (
        "tpu_v5e",
        source("pipeline i in 8 (a = x[i * 8 +: 8] prefetched 2, out o = y[0 +: 8]) { o[...] = a }")
        + f"\nprogram p({SIGNATURE}) -> (y: f32[64, 256]) {{ let f = prefetch(k, x, n, y); f() }}",
        [":3:", "2 buffers", "at most 1"],
    ),
}


@pytest.mark.parametrize("name", ERRORS)
def test_is_refused(name, tmp_path):
    target, text, parts = ERRORS[name]
    result = steps.try_compile(tmp_path, steps.write(tmp_path, text), target)
    assert result.returncode == 2
    assert [part for part in parts if part not in result.stderr] == [], result.stderr


def test_scopes_that_do_not_overlap_share_memory(tmp_path):
    scope = "if n[0] > 0 { scratch big: f32[3072, 1024]; big[0 +: 8] = 0.0 }"
    path = steps.compile_to(tmp_path, steps.write(tmp_path, source(f"{scope}; {scope}")), "tpu_v4")
    assert len(steps.configs(path.read_text())) == 1


def test_malformed_mosaic_is_refused(tmp_path):
    text = source("sync_copy(x[8 +: 8], v[0 +: 8]); sync_copy(v, y)", "x: f32[64, 256]")
    path = steps.compile_to(tmp_path, steps.write(tmp_path, text), "tpu_v5e")
    mosaic = path.with_suffix(".mosaic.mlir")
    mosaic.write_text(mosaic.read_text().replace("memref<8x256xf32", "memref<?x256xf32"))
    result = cli.tessera("verify", mosaic, "--target", "tpu_v5e", status=2)
    assert "tpu.memref_slice lacks the operands" in result.stderr
