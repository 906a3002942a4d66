"""An integer op that has no one result is a finding on every target, if its value matters."""

import numpy as np
import pytest

from tests.harness import cli

KERNEL = """kernel k(n: i32[2] in SMEM, x: i32[32, 128]) -> (y: i32[96, 128]) {{
  parallel i in 3 {{
    let a = n[0], b = n[1], tile = load(x)
    {}
  }}
}}"""
LOWEST = -(2**31)
X = np.ones((32, 128), np.int32)

pytestmark = pytest.mark.parametrize("target", ["tpu_v6e", "gpu_h100"])


def write(folder, statement):
    source = folder / "kernel.tes"
    source.write_text(KERNEL.format(statement))
    return source


def verdict_of(folder, target, statement, *numbers):
    flags = cli.input_flags(folder, [np.int32(numbers), X]) if numbers else []
    report = cli.verify(write(folder, statement), *flags, target=target)
    assert report["verdict"] != "bounds" or cli.lines_named(report) >= {4}, report["text"]
    return report["verdict"]


@pytest.mark.parametrize(
    ("expression", "wrong", "right"),
    [
        ("a / b", (3, 0), (3, 1)),
        ("a % b", (3, 0), (3, -1)),
        ("i32(u32(a) / u32(b))", (3, 0), (LOWEST, -1)),
        ("i32(u32(a) % u32(b))", (3, 0), (3, 2)),
        ("a / b", (LOWEST, -1), (LOWEST + 1, -1)),
        ("a % -1", (LOWEST, 0), (5, 0)),
        ("i32(i8(a) / i8(b))", (-128, -1), (-127, -1)),
        ("a << b", (1, 32), (1, 31)),
        ("a >> b", (1, -1), (1, 0)),
        ("i32(u32(a) >> u32(b))", (1, 40), (1, 31)),
        ("i32(i8(a) << i8(b))", (1, 8), (1, 7)),
        ("i32(u16(a) >> u16(b))", (1, 16), (1, 15)),
    ],
)
def test_decides_control(tmp_path, target, expression, wrong, right):
    statement = f"if ({expression}) != 77 {{ y[i * 32 +: 32] = tile }}"
    assert verdict_of(tmp_path, target, statement, *wrong) == "bounds"
    assert verdict_of(tmp_path, target, statement, *right) == "ok"


@pytest.mark.parametrize(
    ("value", "verdict"),
    [
        ("tile / i", "bounds"),
        ("i32(u8(5) / u8(0))", "bounds"),
        ("i32(i8(1) << i8(8))", "bounds"),
        ("tile / (i + 1)", "ok"),
        ("tile << (i * 16)", "bounds"),
        ("tile << (i * 15)", "ok"),
        ("tile % iota(i32[32, 128], 1)", "bounds"),
        ("where(iota(i32[32, 128], 1) > 0, tile % iota(i32[32, 128], 1), 0)", "ok"),
        ("where(iota(i32[32, 128], 1) != 1, tile % iota(i32[32, 128], 1), 0)", "bounds"),
        ("where(i > 0, tile / i, tile)", "ok"),
        ("tile / tile[0, 0] + a / b", "ok"),
    ],
)
def test_reaches_an_output_whatever_the_inputs(tmp_path, target, value, verdict):
    assert verdict_of(tmp_path, target, f"y[i * 32 +: 32] = {value}") == verdict


@pytest.mark.parametrize(
    "statement",
    [
        "var d = FIRST, v = tile; for j in 3 { v += tile / d; d -= 1 }; y[i * 32 +: 32] = v",
        "var d = 1; if i == 2 { for j in i { d = FIRST - 1 - j } }; y[i * 32 +: 32] = tile % d",
        "pipeline j in 1, m in 3 (w = x, out o = y[i * 32 +: 32]) { o[...] = w / (FIRST - m) }",
        "var v = tile; for j in a { v /= FIRST - j; y[i * 32 +: 32] = v }",
    ],
)
@pytest.mark.parametrize(("first", "verdict"), [(2, "bounds"), (3, "ok")])
def test_a_divisor_that_is_counted(tmp_path, target, statement, first, verdict):
    assert verdict_of(tmp_path, target, statement.replace("FIRST", str(first)), 3, 1) == verdict


def test_a_division_under_a_branch_on_data_asks_for_no_more_inputs(tmp_path, target):
    statement = "var v = a; if a > 0 {{ for j in 2 {{ v = v {} (i + 1) }} }}; y[i * 32 +: 32] = v"
    with_division = verdict_of(tmp_path, target, statement.format("/"))
    assert with_division == verdict_of(tmp_path, target, statement.format("*"))


def test_a_guarded_division_may_decide_control(tmp_path, target):
    statement = "if where(b != 0, a / b, 0) == 0 { y[i * 32 +: 32] = tile }"
    assert verdict_of(tmp_path, target, statement, 3, 0) == "ok"


def test_a_divisor_that_control_reads_anyway_is_judged(tmp_path, target):
    statement = "if b < 5 { y[i * 32 +: 32] = tile / b }"
    assert verdict_of(tmp_path, target, statement, 3, 0) == "bounds"


def test_a_simulation_judges_data_too(tmp_path, target):
    source = write(tmp_path, "y[i * 32 +: 32] = a / (tile - b)")
    flags = cli.input_flags(tmp_path, [np.int32([3, 1]), X])
    done = cli.tessera("run", source, "--target", target, "-o", tmp_path / "out", *flags, status=1)
    assert "kernel.tes:4:25: error: this divides by zero" in done.stderr
