"""--print-ir-after shows the IR between passes on stderr, and changes nothing else."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

CASES = Path("tests/passes")
TARGETS = {"tpu": "tpu_v5e", "hopper": "gpu_h100"}
HEADER = re.compile(r"^// ===== after (.*)\n", re.MULTILINE)

# Two cores may split either dimension of this grid. Its control leaves the verifier a 1 to store.
PALLAS = """
import jax
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

def fill(y):
    y[...] = jax.numpy.full(y.shape, tessera.assume(pl.program_id(0), when_verifying=1))

def build():
    return pl.pallas_call(
        fill,
        jax.ShapeDtypeStruct((16, 256), "int32"),
        grid=(2, 2),
        out_specs=pl.BlockSpec((8, 128), lambda i, j: (i, j)),
        compiler_params=pltpu.CompilerParams(dimension_semantics=("parallel", "parallel")),
        name="fill",
    ), ()
"""

# The table of ops gives tpu.device_id no operand.
NEWER_MOSAIC = """
"builtin.module"() ({
  "func.func"() <{function_type = (memref<1xi32, #tpu.memory_space<smem>>) -> (),
                  sym_name = "k"}> ({
  ^bb0(%y: memref<1xi32, #tpu.memory_space<smem>>):
    %one = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %device = "tpu.device_id"(%one) : (i32) -> i32
    %zero = "arith.constant"() <{value = 0 : index}> : () -> index
    "memref.store"(%device, %y, %zero) : (i32, memref<1xi32, #tpu.memory_space<smem>>, index) -> ()
    "func.return"() : () -> ()
  }) {dimension_semantics = [], scalar_prefetch = 0 : i64, scratch_operands = 0 : i64,
      tpu.core_type = #tpu.core_type<tc>} : () -> ()
}) : () -> ()
"""


def dumps(done):
    """Each header, with the text under it up to the blank line that ends it."""
    parts = HEADER.split(done.stderr)[1:]
    texts = [re.split(r"(?<=\n)\n", text)[0] for text in parts[1::2]]
    return list(zip(parts[::2], texts, strict=True))


def headers(done):
    return HEADER.findall(done.stderr)


def passes(done):
    return [header.split(":")[0] for header in headers(done)]


def show(command, source, target, *flags, after, **options):
    flags = ("--target", target, "--print-ir-after", after, *flags)
    return cli.tessera(command, source, *flags, **options)


def names_for(target):
    done = show("verify", CASES / "tpu/simplify.tes", target, after="nonsense", status=2)
    assert "unknown pass 'nonsense'" in done.stderr
    assert not headers(done)
    return done.stderr.split("any of ")[1].strip().split(", ")


@pytest.mark.parametrize("family", TARGETS)
def test_all_shows_each_pass_once_and_changes_no_file(family, tmp_path):
    source, target = CASES / family / "front_end.tes", TARGETS[family]
    done = show("compile", source, target, "-o", tmp_path / "shown", after="all")
    assert passes(done) == names_for(target)
    assert passes(done)[-1] == {"tpu": "serialise", "hopper": "lower-to-llvm"}[family]
    assert dumps(done)[0] == ("front-end: kernel k", source.with_suffix(".mlir").read_text())
    assert "expansion: kernel k (what is compiled)" in headers(done)
    unchanged = [text for header, text in dumps(done) if header.endswith("(no change)")]
    assert set(unchanged) == {""}
    assert cli.tessera("compile", source, "--target", target, "-o", tmp_path / "plain").stderr == ""
    for file in (tmp_path / "plain").iterdir():
        assert file.read_bytes() == (tmp_path / "shown" / file.name).read_bytes()


@pytest.mark.parametrize("target", TARGETS.values())
def test_the_manual_lists_the_passes_in_order(target):
    manual = Path("docs/tpu.md" if target.startswith("tpu") else "docs/hopper.md").read_text()
    table = manual.split("| Pass |")[1].split("\n\n")[0]
    assert re.findall(r"^\| `([a-z-]+)` \|", table, re.MULTILINE) == names_for(target)


@pytest.mark.parametrize("family", TARGETS)
def test_what_is_proved_is_told_from_what_ships(family):
    source = CASES / family / "expansion.tes"
    done = show("verify", source, TARGETS[family], "--json", after="expansion")
    assert json.loads(done.stdout)["verdict"] == "ok"
    assert headers(done) == [
        "expansion: kernel k as it ships",
        "expansion: kernel k with the verifier's controls (what is proved)",
    ]
    shipped, proved = (text for _, text in dumps(done))
    assert f"// as it ships\n{shipped}{proved}" == source.with_suffix(".mlir").read_text()


def test_each_split_of_a_pallas_grid_is_shown(tmp_path):
    (tmp_path / "grid.py").write_text(PALLAS)
    done = show("verify", tmp_path / "grid.py", "tpu_v5p", after="expansion")
    assert len(dumps(done)) == 2
    kernel = "kernel fill with the verifier's controls"
    for i, (header, text) in enumerate(dumps(done)):
        assert header == f"expansion: {kernel}, split {i + 1} (what is proved)"
        assert f"// the cores split program_id({i})\n" in text


def test_passes_may_be_listed_and_repeated():
    flags = ["--print-ir-after", "check-ops"]
    source = CASES / "tpu/simplify.tes"
    done = show("promela", source, "tpu_v5e", *flags, after="expansion,simplify")
    assert headers(done) == [
        "check-ops: kernel k",
        "simplify: kernel k",
        "expansion: kernel k (what is proved)",
    ]
    assert dumps(done)[1][1] == source.with_suffix(".mlir").read_text()


def test_run_shows_what_it_runs(tmp_path):
    flags = ["-o", tmp_path, *cli.input_flags(tmp_path, [np.array([3], np.int32)])]
    done = show("run", CASES / "tpu/expansion.tes", "tpu_v5e", *flags, after="expansion")
    assert headers(done) == ["expansion: kernel k (what is run)"]
    assert "tes.control" not in done.stderr
    assert np.load(tmp_path / "out0.npy").tolist() == [3]


@pytest.mark.parametrize("after", ["all", "expansion"])
def test_the_ir_is_shown_up_to_a_pass_that_fails(after):
    source = CASES / "tpu/check_copies.tes"
    done = show("verify", source, "tpu_v5e", after=after, status=2)
    names = names_for("tpu_v5e")
    earlier = names[: names.index("check-copies")] if after == "all" else []
    assert passes(done) == [*earlier, "check-copies"]
    header, text = dumps(done)[-1]
    assert header == "check-copies: kernel k (the pass failed)"
    assert "tpu.enqueue_dma" in text
    assert source.with_suffix(".error").read_text() in done.stderr


def test_the_ir_is_validated_in_tests_and_not_by_default():
    notice = "the IR is validated after each pass"
    source = CASES / "tpu/simplify.tes"
    assert notice in show("verify", source, "tpu_v5e", after="expansion").stderr
    plain = {name: value for name, value in os.environ.items() if name != "TESSERA_VERIFY_IR"}
    assert notice not in show("verify", source, "tpu_v5e", after="expansion", env=plain).stderr


def test_a_form_that_came_from_outside_is_not_blamed_on_a_pass(tmp_path):
    (tmp_path / "newer.mlir").write_text(NEWER_MOSAIC)
    report = cli.report_of(tmp_path / "newer.mlir")
    assert report["verdict"] == "inconclusive"
    assert "tpu.device_id" in report["text"]
