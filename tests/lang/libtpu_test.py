"""The real TPU compiler builds what the language emits: each function, conversion and program."""

from pathlib import Path

import pytest

from tests.lang import random_programs
from tests.tpu import real_compiler, steps

FUNCTIONS = "exp exp2 log log2 log1p sqrt rsqrt tanh sin cos erf floor ceil round sigmoid".split()
NUMBERS = ["x + y * x - y", "x / y", "-x", "abs(x)", "min(x, y)", "max(x, y)", "where(x < y, x, 1)"]
REDUCTIONS = [f"reduce_{kind}(x{axis})" for kind in ("sum", "max") for axis in ("", ", 0", ", 1")]
INTEGERS = ["x % y", "~x & y | x ^ 1", "x << y", "x >> y"]
SHAPES = ["transpose(x)", "concat([load(x)[64 :], load(y)[: 64]], 0)", "x[3] + y[:, : 1]"]
MASKS = ["T((x < y) ^ !(x == y))", "T((x < y) == (x > 1))", "T(any(x < y, 1))"]

EXPRESSIONS = {
    "f32": [f"{f}(x)" for f in FUNCTIONS] + ["pow(x, y)", "dot(x, y, transpose_a = true)"]
    + NUMBERS + REDUCTIONS + SHAPES + MASKS + ["load(x)[1, 2]", "bitcast(bitcast(x, u32), T)"],
    "bf16": ["exp(x)", "tanh(x)", "T(dot(x, y))"] + NUMBERS + REDUCTIONS + SHAPES,
    "i32": NUMBERS + INTEGERS + REDUCTIONS,
    "u32": NUMBERS + INTEGERS + REDUCTIONS,
    "i16": NUMBERS + INTEGERS + REDUCTIONS,
    "i8": NUMBERS + INTEGERS + ["T(dot(x, y))"],
}  # fmt: skip
TYPES = "bf16 f8e4m3fn f8e5m2 f4e2m1fn i32 i16 i8 i4 u32 u16 u8 u4 bool".split()
EXPRESSIONS["f32"] += [f"T({other}(x))" for other in TYPES]
SCALARS = {
    "f32": [f"{f}(x)" for f in FUNCTIONS] + NUMBERS + ["T(i32(x))", "T(bf16(x))", "T(u32(x))"],
    "i32": NUMBERS + INTEGERS + ["T(i8(x))", "T(bitcast(x, f32))", "T(u32(x) / u32(y))"],
}


def check(folder, text, target="tpu_v5e"):
    source = steps.write(folder, text)
    assert real_compiler.compile_text(steps.compile_to(folder, source, target).read_text(), target)


def pairs(table):
    return [(dtype, expression) for dtype, row in table.items() for expression in row]


@pytest.mark.parametrize(("dtype", "expression"), pairs(EXPRESSIONS))
def test_tile(tmp_path, dtype, expression):
    tile = "T[128, 128] in VMEM"
    kernel = f"kernel k(x: {tile}, y: {tile}) -> (z: {tile}) {{ z[...] = {expression} }}"
    check(tmp_path, f"let T = {dtype}\n{kernel}", "tpu_7x" if "f4" in expression else "tpu_v5e")


@pytest.mark.parametrize(("dtype", "expression"), pairs(SCALARS))
def test_scalar(tmp_path, dtype, expression):
    body = f"let x = a[0], y = a[1]; z[0] = {expression}"
    kernel = f"kernel k(a: T[2] in SMEM) -> (z: T[1] in SMEM) {{ {body} }}"
    check(tmp_path, f"let T = {dtype}\n{kernel}")


@pytest.mark.parametrize("path", sorted(Path("tests/lang/programs").glob("*.tes")), ids=str)
def test_program(tmp_path, path):
    check(tmp_path, path.read_text().replace("devices [2, 3]", "devices [2, 2]"))


@pytest.mark.parametrize("seed", range(5))
def test_random_program(tmp_path, seed):
    check(tmp_path, random_programs.generate(seed)[0], "tpu_v5p")
