"""What the hardware cannot do is refused at the line that asks for it, with the numbers."""

import pytest

from tests.hopper import kernels

# Each case is a line of the kernel below, and part of its message.
LINES = {
    "m": ("wgmma(s[: 32], s)", "M is 32, but a wgmma of f16 needs a multiple of 64"),
    "n": ("wgmma(s, s[:, : 12])", "N is 12, but a wgmma of f16 needs a multiple of 8"),
    "k": ("wgmma(s[:, : 24], s[: 24])", "K is 24, but a wgmma of f16 needs a multiple of 16"),
    "tf32_k": ("wgmma(w[:, : 12], w[:, : 12], transpose_b = true)", "f32 needs a multiple of 8"),
    "dot_m": ("c[: 8] = dot(a[: 8], a)", "M is 8"),
    "types": ("wgmma(w, w, zeros(f16[64, 64]))", "cannot multiply f32 by f32 into f16"),
    "tf32_transposed": ("wgmma(w, w)", "B needs K as its last dimension"),
    "row_start": (
        "wgmma(s[:, : 16], s[4 +: 16])",
        "multiple of 8 rows of its buffer, but only a multiple of 4",
    ),
    "k_start": ("wgmma(s[:, 8 +: 16], s[: 16])", "A must start at a multiple of 16 columns"),
    "n_start": ("wgmma(s, s[:, 32 +: 32])", "B must start at a multiple of 64 columns"),
    "unknown_start": ("wgmma(s[:, : 16], s[block_id() +: 16])", "only a multiple of 1 is certain"),
    "middle_dimension": ("scratch t: f16[64, 2, 64]; wgmma(t[:, 0], s)", "last two dimensions"),
    "registers": ("scratch t: f16[64, 512]; wgmma(s, t)", "256 registers a thread"),
    "swizzle": ("scratch t: f16[64, 64] swizzle 16", "16"),
    "narrow_row": ("scratch t: f16[64, 24] swizzle 64", "48 bytes, which its swizzle of 64"),
    "tma_pitch": ("scratch t: f16[8, 8]; tma_load(odd[:, : 8], t, b)", "array has 18 bytes"),
    "tma_width": ("scratch t: f16[8, 4]; tma_load(a[: 8, : 4], t, b)", "tile has 8 bytes"),
    "tma_column": ("scratch t: f16[8, 8]; tma_load(a[: 8, 2 +: 8], t, b)", "multiple of 4 bytes"),
    "tma_rows": ("tma_load(a[: 8], s[4 +: 8], b)", "start at a multiple of 8 rows"),
    "tma_panel": ("tma_load(a[:, : 32], s[:, : 32], b)", "groups of 128 bytes"),
    "bytes": ("arrive(b, bytes = 1048576)", "bytes is 1048576, but must be 0 to 1048575"),
    "role": ("warpgroup(1, count = 2) { }", "warpgroups 1 to 2, but the block has 0 to 1"),
    "role_registers": ("warpgroup(0, registers = 100) { }", "steps of 8, not 100"),
    "transposed_twice": (
        "let v = load(s); wgmma(v, s); wgmma(v, s, transpose_a = true)",
        "as it is and transposed",
    ),
    "length": ("for i in 1000 unroll { w[...] = w * 2 }", "over 50000 elements a thread"),
    "type": ("c[...] = f32(f4e2m1fn(w))", "cannot use f4e2m1fn"),
}


def refusal(folder, source, *flags):
    message = kernels.compile_kernel(source, folder, *flags, status=2).stderr
    assert not list(folder.glob("built/*"))
    return message


@pytest.mark.parametrize("name", LINES)
def test_refuses_the_line(tmp_path, name):
    line, expected = LINES[name]
    source = f"""kernel k(a: f16[64, 64], odd: f16[8, 9]) -> (c: f32[64, 64]) warpgroups 2 {{
  scratch s: f16[64, 64] swizzle 128, w: f32[64, 64], b: barrier
  {line}
}}"""
    first_line = refusal(tmp_path, kernels.write(tmp_path, source)).splitlines()[0]
    assert "kernel.tes:3:" in first_line
    assert expected in first_line


def test_lists_the_buffers_that_overflow_shared_memory(tmp_path):
    message = refusal(tmp_path, kernels.MATMUL, "-D", "STAGES=5")
    assert "has 232448" in message
    assert "'y' is bf16[5, 64, 256]: 160" in message


@pytest.mark.parametrize(
    ("options", "body", "expected"),
    [
        ("warpgroups 3", "warpgroup(0, count = 2, registers = 240) { }", "add up to 648"),
        ("warpgroups 9", "", "8"),
        ("grid [1, 70000]", "", "70000"),
        ("consumers 2", "c[...] = dot(a, a)", "must divide 1"),
    ],
)
def test_refuses_the_launch(tmp_path, options, body, expected):
    source = f"kernel k(a: f16[64, 64]) -> (c: f32[64, 64]) {options} {{ {body} }}"
    assert expected in refusal(tmp_path, kernels.write(tmp_path, source))


def test_refuses_a_spill(tmp_path):
    source = """kernel k(a: f32[128, 128]) -> (c: f32[128, 128]) grid [1] {
  var u = load(a), v = a + 1
  for i in i32(a[0, 0]) { u = u * v; v = v + u }
  c[...] = u + v
}"""
    assert "ptxas spills" in refusal(tmp_path, kernels.write(tmp_path, source))


def test_refuses_what_ptxas_had_to_repair(tmp_path):
    source = """kernel k(a: f16[64, 64]) -> (c: f32[64, 64]) {
  scratch s: f16[64, 64]
  s[...] = a
  c[...] = wgmma(s, s) + 1
}"""
    assert "(C75" in refusal(tmp_path, kernels.write(tmp_path, source))
