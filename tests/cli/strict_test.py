"""What an `ok` leans on is a warning, and with --strict makes it inconclusive."""

from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

STEERED = """kernel k(n: i32[2] in SMEM, x: f32[8, 128]) -> (y: f32[8, 128] in VMEM) {{
  scratch tile: f32[8, 128]
  scratch ready: sem
  y[...] = 0.0
  {}
}}
"""
BUFFERS = """import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

def build(how, rows, columns=1024, limit=None):
    shape = (rows, columns)
    def touch(*refs):
        refs[1][...] = refs[0][...]
    def stage(x, y, held):
        pltpu.sync_copy(x, held)
        pltpu.sync_copy(held, y)
    def scoped(x, y):
        for _ in range(2):
            pl.run_scoped(lambda held: stage(x, y, held), pltpu.VMEM(shape, "float32"))
    far, window = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(shape, lambda i: (i, 0))
    kernel, options = {
        "scratch": (stage, dict(in_specs=[far], out_specs=far,
                                scratch_shapes=[pltpu.VMEM(shape, "float32")])),
        "scoped": (scoped, dict(in_specs=[far], out_specs=far)),
        "whole": (touch, {}),
        "windows": (touch, dict(grid=(4,), in_specs=[window], out_specs=window)),
    }[how]
    x = jax.ShapeDtypeStruct((4 * rows if how == "windows" else rows, columns), "float32")
    params = pltpu.CompilerParams(vmem_limit_bytes=limit)
    return pl.pallas_call(kernel, x, compiler_params=params, **options), (x,)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def leans_on(source, *flags, target="tpu_v5e"):
    """The kinds of the warnings, which are the same with and without --strict."""
    lenient = cli.verify(source, *flags, target=target)
    strict = cli.verify(source, *flags, "--strict", target=target)
    warnings = lenient["warnings"]
    assert lenient["verdict"] == "ok" and strict["warnings"] == warnings
    assert strict["verdict"] == ("inconclusive" if warnings else "ok")
    assert [found["message"] for found in strict["findings"]] == [w["text"] for w in warnings]
    text = cli.tessera("verify", source, "--target", target, "--show-unreached", *flags).stdout
    assert text.count(" warning: ") == len(warnings)
    return [warning["kind"] for warning in warnings]


def steered(body, *sets):
    Path("k.tes").write_text(STEERED.format(body))
    for i, values in enumerate(sets):
        np.save(f"n{i}.npy", np.int32(values))
    return leans_on("k.tes", *(f"--in-set=n{i}.npy," for i in range(len(sets))))


@pytest.mark.parametrize(
    "body",
    [
        "if n[0] > 4 { y[...] = 1.0 }",
        "if n[0] < 4 { } else { sync_copy(x, tile) }",
        "if n[0] > 4 { signal(ready); wait(ready) }",
        "var v = 0; if n[0] > 4 { v = n[1] }; y[v] = 1.0",
        "for i in n[0] { y[i] = 1.0 }",
        "var left = n[0]; while left > 0 { y[0] = 1.0; left = left - 1 }",
        # The counter and the flag hold no loaded value, but loaded values decide them.
        "for i in n[0] + 1 { if i == 3 { y[...] = 1.0 } }",
        "var flag = 0; for i in n[0] + 1 { flag = flag + 1 }; if flag > 3 { y[...] = 1.0 }",
        # The second copy is reached, and the first is not.
        "for i in 2 unroll { if n[i] > 0 { y[i] = 1.0 } }",
    ],
)
def test_an_unreached_access_counts_until_some_set_reaches_it(body):
    assert steered(body, [0, 1]) == ["unreached_branch"]
    assert steered(body, [0, 1], [5, 1]) == []


@pytest.mark.parametrize(
    "body",
    [
        "let m = n[0]; var v = 0; if m > 4 { for i in m { v = v + i } }; y[v] = 1.0",
        "if n[0] == 0 { for i in 4 { if i == 7 { y[...] = 1.0 } } }",
        "scratch s: i32[1] in SMEM; s[0] = 0; if s[0] > 4 { y[...] = 1.0 }",
    ],
)
def test_arithmetic_and_what_no_input_could_reach_do_not_count(body):
    assert steered(body, [0, 1]) == []


def test_the_branches_of_a_pipelines_own_copies_do_not_count():
    body = "pipeline i in 1 (a = x[n[0] * 8 +: 8]) { y[...] = a }"
    assert steered(body, [0, 1]) == []
    assert steered(body.replace("in 1", "in n[1]"), [0, 1]) == []
    assert set(steered(body.replace("in 1", "in n[1]"), [0, 0])) == {"unreached_branch"}


def test_a_finding_comes_before_a_warning():
    Path("k.tes").write_text(STEERED.format("if n[0] > 4 { y[...] = 1.0 }; signal(ready)"))
    np.save("n.npy", np.int32([0, 0]))
    report = cli.verify("k.tes", "--in-set=n.npy,", "--strict")
    assert [finding["kind"] for finding in report["findings"]] == ["leftover"]


@pytest.mark.parametrize("target", ["tpu_v5e", "gpu_h100"])
def test_an_output_that_is_partly_unwritten(target):
    Path("k.tes").write_text(
        "param B = 2\nkernel k() -> (y: f32[128, 128]) {\n"
        "  parallel i in B { y[i * 64 +: 64] = zeros(f32[64, 128]) }\n}\n"
    )
    assert leans_on("k.tes", target=target) == []
    assert leans_on("k.tes", "-DB=1", target=target) == ["unwritten_output"]


MIB = 256  # rows of f32[1024]


@pytest.mark.parametrize(
    "target, defines, is_over",
    [
        ("tpu_v6e", f"how=scratch rows={32 * MIB}", False),
        ("tpu_v6e", f"how=scratch rows={32 * MIB + 8}", True),
        ("tpu_v6e", f"how=scratch rows={48 * MIB} limit={64 << 20}", False),
        ("tpu_v5e", f"how=scoped rows={16 * MIB}", False),  # one scope after the other
        ("tpu_v5p", f"how=scoped rows={17 * MIB}", True),
        ("tpu_7x", f"how=whole rows={17 * MIB}", True),
        ("tpu_v5e", f"how=windows rows={5 * MIB}", True),  # two windows of two buffers
        ("tpu_v5e", f"how=scratch rows={17 * MIB * 8} columns=8", True),  # padded to 128
    ],
)
def test_buffers_over_the_default_vmem_limit(target, defines, is_over):
    Path("k.py").write_text(BUFFERS)
    flags = [f"-D{define}" for define in defines.split()]
    cli.tessera("export", "k.py", "--target", target, *flags, "-o", "k.tsx")
    assert leans_on("k.tsx", target=target) == ["vmem_limit"] * is_over


def test_a_tes_kernel_asks_for_the_vmem_that_it_needs():
    Path("k.tes").write_text(
        "kernel k(x: f32[12288, 1024]) -> (y: f32[12288, 1024]) {\n"
        "  scratch held: f32[12288, 1024]\n  sync_copy(x, held)\n  sync_copy(held, y)\n}\n"
    )
    cli.tessera("compile", "k.tes", "--target", "tpu_v5e", "-o", "out")
    assert leans_on("k.tes") == [] and "scoped_memory_configs" in Path("out/k.mlir").read_text()
