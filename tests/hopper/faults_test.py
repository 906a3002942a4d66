"""A correct explicit kernel is proved, and each planted fault is found at its line."""

import pytest

from tests.harness import cli
from tests.hopper import kernels

CORRECT = """kernel k(a: f16[128, 384], b: f16[384, 128]) -> (c: f16[128, 128])
    grid [2] warpgroups 2 {
  scratch x: f16[2, 64, 64], y: f16[2, 64, 128], filled: barrier[2], freed: barrier[2]
  scratch result: f16[64, 64]; let row = block_id() * 64
  warpgroup(1) {
    for k in 6 {
      wait(freed[k % 2], (k / 2 + 1) % 2)
      arrive(filled[k % 2], bytes = 24576)
      tma_load(a[row +: 64, k * 64 +: 64], x[k % 2], filled[k % 2])
      tma_load(b[k * 64 +: 64], y[k % 2], filled[k % 2])
    }
  }
  warpgroup(0) {
    var acc = zeros(f32[64, 128])
    for k in 6 {
      wait(filled[k % 2], k / 2 % 2)
      let left = x[k % 2] * 2
      acc = wgmma(left, y[k % 2], acc)
      wgmma_wait(0)
      arrive(freed[k % 2])
    }
    for half in 2 unroll {
      result[...] = f16(acc[:, half * 64 +: 64])
      tma_store(result, c[row +: 64, half * 64 +: 64])
      tma_store_wait(0, read_only = true)
    }
  }
}"""

WAIT_THEN_FREE = "wgmma_wait(0)\n      arrive(freed[k % 2])"

# What is replaced, by what, the verdicts that describe it, and lines of which one must be named.
FAULTS = {
    "stage_refilled_under_wgmma": (
        WAIT_THEN_FREE,
        "arrive(freed[k % 2])\n      wgmma_wait(0)",
        {"race"},
        {18},
    ),
    "producer_does_not_wait": (
        "wait(freed[k % 2], (k / 2 + 1) % 2)",
        "",
        {"race", "deadlock"},
        {8, 9, 10, 16},
    ),
    "wrong_slot": ("wait(filled[k % 2],", "wait(filled[0],", {"race", "deadlock"}, {16, 17, 18}),
    "wrong_parity": ("k / 2 % 2)", "(k / 2 + 1) % 2)", {"race", "deadlock"}, {16, 17, 18}),
    "producer_starts_blocked": ("(k / 2 + 1) % 2", "k / 2 % 2", {"deadlock"}, {7}),
    "too_many_bytes": ("24576", "24592", {"deadlock"}, {8, 16}),
    "too_few_bytes": ("24576", "8192", {"race", "deadlock"}, {8, 9, 10, 16}),
    "result_in_flight": ("wgmma_wait(0)", "acc *= 2; wgmma_wait(0)", {"race"}, {19}),
    "a_registers_in_flight": (
        WAIT_THEN_FREE,
        "wgmma_wait(1)\n      if k > 0 { arrive(freed[(k + 1) % 2]) }",
        {"race"},
        {17},
    ),
    "output_buffer_reused": ("tma_store_wait(0,", "tma_store_wait(1 - half,", {"race"}, {23}),
    "store_outlives_the_block": (
        "tma_store_wait(0,",
        "tma_store_wait(half,",
        {"leftover", "race"},
        {24},
    ),
    "two_blocks_one_output": ("c[row +: 64,", "c[row / 2 +: 64,", {"race"}, {24}),
}


def test_the_correct_kernel(tmp_path):
    a = kernels.integers((128, 384), "float16", 1, limit=2)
    b = kernels.integers((384, 128), "float16", 2, limit=2)
    kernels.check(kernels.write(tmp_path, CORRECT), tmp_path, [a, b], [kernels.product(2 * a, b)])


@pytest.mark.parametrize("name", FAULTS)
def test_finds(tmp_path, name):
    old, new, verdicts, lines = FAULTS[name]
    assert CORRECT.count(old) == 1
    report = cli.verify(kernels.write(tmp_path, CORRECT.replace(old, new)), target="gpu_h100")
    assert report["verdict"] in verdicts, report["text"]
    assert lines & cli.lines_named(report), report["text"]


def test_one_launch_stands_for_many(tmp_path):
    source = kernels.write(tmp_path, CORRECT)
    once, often = (cli.verify(source, "--launches", n, target="gpu_h100") for n in (1, 3))
    assert (often["verdict"], often["scope"]["launches"]) == ("ok", 3)
    assert often["events"] == once["events"]


OVERLAPPING = """kernel k(a: f16[256, 64], b: f16[64, 64]) -> (c: f32[256, 64]) {
  parallel i in 2 { c[i * 64 +: 128] = dot(a[i * 128 +: 128], b) }
}"""
WRONG_INDICES = [
    f"kernel k(x: f32[20, 64]) -> (y: f32[20, 64]) {{\n  {body}\n}}"
    for body in [
        "parallel i in 4 { y[i * 8 +: 8] = 1 }",
        "parallel i in 3 { y[i * 8 +: 8] = x[i * 8 - 1 +: 8] }",
        "pipeline i in 3 (a = x[i * 8 +: 8], out o = y[i * 8 +: 8]) { o[...] = a[i * 4] }",
    ]
]


def test_finds_overlapping_tiles_of_a_portable_kernel(tmp_path):
    report = cli.verify(kernels.write(tmp_path, OVERLAPPING), target="gpu_h100")
    assert report["verdict"] == "race"
    assert cli.lines_named(report) == {2}


@pytest.mark.parametrize("source", WRONG_INDICES)
def test_clipping_does_not_hide_a_wrong_index(tmp_path, source):
    report = cli.verify(kernels.write(tmp_path, source), target="gpu_h100")
    assert report["verdict"] == "bounds"
    assert cli.lines_named(report) == {2}


@pytest.mark.parametrize(
    "control", ["pretend(y)", "pretend(writes = [y])", "assume_unwritten(y)", "modelled(y)"]
)
def test_a_control_keeps_the_steps_in_different_blocks(control, tmp_path):
    source = tmp_path / "k.tes"
    source.write_text(f"""fn modelled(y) {{ }} define_model {{ y[...] = 0.0 }}
    kernel k(x: f32[32, 128]) -> (y: f32[16, 128]) {{
      parallel i in 4 {{ y[i % 2 * 8 +: 8] = x[i * 8 +: 8] }}
      {control}
    }}""")
    report = cli.verify(source, target="gpu_h100")
    assert (report["verdict"], report["scope"]["lanes"]) == ("race", 4)
