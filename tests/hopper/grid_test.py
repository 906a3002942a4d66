"""A persistent kernel has a block for each multiprocessor of the card that it finds."""

import json
import os
import subprocess

import numpy as np
import pytest

from tests.harness import cli
from tests.hopper import kernels
from tests.hopper.kernels import TYPES, check, defines, integers, product, write

VARIABLE = "TESSERA_EMULATOR_MULTIPROCESSORS"
MANY_TILES = {"M": 64 * 14, "N": 8 * 20, "K": 32, "BM": 64, "BN": 8, "BK": 16}

# 300 steps, each of which computes p.
KERNEL = """
kernel k(a: f16[64, 16], b: f16[16, 8], n: i32[1])
    -> (c: f32[300 * 64, 8], d: f32[300, 64, 8]) {options} {{
  {before}
  parallel i in {steps} {{
    let p = dot(a, b)
    {step}
  }}
}}"""
INPUTS = [integers((64, 16), np.float16, 1), integers((16, 8), np.float16, 2)]
BOTH = "c[i * 64 +: 64] = p; d[i] = p"


def make(folder, step, before="", steps="300", options=""):
    return write(folder, KERNEL.format(step=step, before=before, steps=steps, options=options))


def verify(source, folder):
    flags = cli.input_flags(folder, [*INPUTS, np.array([300], np.int32)])
    return cli.verify(source, *flags, target="gpu_h100")


def launch_of(source, folder, *flags):
    kernels.compile_kernel(source, folder, *flags)
    (path,) = folder.glob("built/*.launch.json")
    return path, json.loads(path.read_text())


@pytest.mark.parametrize("cluster", [1, 2])
@pytest.mark.parametrize("multiprocessors", [1, 7, 114, 300])
def test_the_same_code_is_right_and_proved_on_any_card(
    tmp_path, monkeypatch, multiprocessors, cluster
):
    monkeypatch.setenv(VARIABLE, str(multiprocessors))
    a, b = integers((64 * 14, 32), TYPES["bf16"], 1), integers((32, 8 * 20), TYPES["bf16"], 2)
    flags = defines(**MANY_TILES, CLUSTER=cluster)
    check(kernels.MATMUL, tmp_path, [a, b], [product(a, b)], *flags)
    path, launch = launch_of(kernels.MATMUL, tmp_path, *flags)
    assert (launch["grid"], launch["fills_card"]) == ([132, 1, 1], True)
    launch["grid"][0] = max(multiprocessors // cluster, 1) * cluster
    path.write_text(json.dumps(launch))
    assert cli.report_of(tmp_path / "built/matmul.ptx", target="gpu_h100")["verdict"] == "ok"


def test_the_launch_asks_the_card(tmp_path, monkeypatch):
    """Each step counts how many its block has taken. That is a race, but shows the grid."""
    step = "if i >= 114 { d[i] = d[i - 114] + 1.0 } else { d[i] = p * 0.0 }\nc[i * 64 +: 64] = p"
    source = make(tmp_path, step)
    inputs = [*INPUTS, np.zeros(1, np.int32)]
    counts = {}
    for multiprocessors in [114, 132]:
        monkeypatch.setenv(VARIABLE, str(multiprocessors))
        counts[multiprocessors] = kernels.run(source, tmp_path, inputs, "emulator")[1][:, 0, 0]
    np.testing.assert_array_equal(counts[114], np.arange(300) // 114)
    assert np.isnan(counts[132]).any()


def test_a_launcher_of_ones_own_still_finds_a_grid_in_the_header(tmp_path):
    launch_of(kernels.MATMUL, tmp_path, *defines(**MANY_TILES))
    program = """#include "matmul.h"
    int main(void) {
      return matmul_kernel()->grid[0] != 132 ||
             matmul_kernel_for_any_card()->grid[0] != TESSERA_FILLS_CARD;
    }"""
    flags = ["-Wall", "-Wextra", "-Werror", "-Isrc/runtime", f"-I{tmp_path}/built"]
    command = [os.environ["TESSERA_CC"], *flags, "-o", tmp_path / "main", "-xc", "-"]
    subprocess.run(command, input=program, text=True, check=True)
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 0


def test_a_bad_number_of_multiprocessors(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, "many")
    flags = cli.input_flags(tmp_path, [*INPUTS, np.zeros(1, np.int32)])
    command = ["run", make(tmp_path, BOTH), "--target", "gpu_h100", "--on", "emulator"]
    done = cli.tessera(*command, "-o", tmp_path / "out", *flags, status=2)
    assert f"{VARIABLE} is 'many'" in done.stderr


# Each is in order when steps 132 apart share a block, and on no other card.
LUCKY = {
    "same_tile": ("c[i % 132 * 64 +: 64] = p; d[i] = p", "", "race"),
    "one_pair": (f"{BOTH}; if i == 133 {{ d[1] = p }}", "", "race"),
    "reads_an_earlier_step": (
        "c[i * 64 +: 64] = p; if i < 132 { d[i] = p } else { d[i] = d[i - 132] }",
        "",
        "race",
    ),
    "shifted_by_a_wave": (
        "c[i * 64 +: 64] = p; d[i] = p; if i < 168 { d[i + 132] = p }",
        "",
        "race",
    ),
    "offset_that_wraps": (
        "c[i * 64 +: 64] = p; if i == 0 || i == 132 { d[i * 1073741824] = p }",
        "",
        "race",
    ),
    "scratch_from_an_earlier_step": (
        "if i < 132 { s[...] = p }\nc[i * 64 +: 64] = s; d[i] = p",
        "scratch s: f32[64, 8]",
        "uninit",
    ),
}


@pytest.mark.parametrize("name", LUCKY)
def test_steps_that_need_one_card_are_found(tmp_path, name):
    step, before, verdict = LUCKY[name]
    report = verify(make(tmp_path, step, before), tmp_path)
    assert report["verdict"] == verdict, report["text"]
    assert "number of multiprocessors" in report["text"]
    fixed = make(tmp_path, step, before, options="blocks 132")
    assert verify(fixed, tmp_path)["verdict"] in {"ok", "uninit" if "wraps" in name else "ok"}
    assert "fills_card" not in launch_of(fixed, tmp_path)[1]


def test_an_index_that_no_store_follows(tmp_path):
    source = make(
        tmp_path, "c[j * 64 +: 64] = p; d[j] = p", steps="2, j in 132", options="tile_group 1"
    )
    assert verify(source, tmp_path)["verdict"] == "race"


def test_only_steps_that_do_not_plainly_keep_apart_cost_a_second_trace(tmp_path):
    plain = verify(make(tmp_path, BOTH), tmp_path)
    source = make(tmp_path, "c[i * 7 % 300 * 64 +: 64] = p; d[i] = p")
    shuffled = verify(source, tmp_path)
    assert (plain["verdict"], shuffled["verdict"]) == ("ok", "ok")
    assert shuffled["events"] > 1.9 * plain["events"]
    assert launch_of(source, tmp_path)[1]["fills_card"]
    assert "a block for each of the card's multiprocessors" in json.dumps(plain)


@pytest.mark.parametrize(("step", "fills"), [(BOTH, True), (LUCKY["one_pair"][0], False)])
def test_steps_of_unknown_number_keep_the_proved_grid_unless_they_plainly_keep_apart(
    tmp_path, step, fills
):
    source = make(tmp_path, step, steps="n[0]")
    assert verify(source, tmp_path)["verdict"] == "ok"
    assert launch_of(source, tmp_path)[1].get("fills_card", False) == fills


@pytest.mark.parametrize(
    "shape", [(1024, 1024), (2048, 2048), (512, 4096), (16, 4096), (64, 28672), (4096, 64)], ids=str
)
def test_a_small_or_skinny_product_occupies_the_card(tmp_path, shape):
    _, launch = launch_of(kernels.MATMUL, tmp_path, *defines(M=shape[0], N=shape[1]))
    assert 112 <= launch["grid"][0] <= 132
    report = cli.verify(kernels.MATMUL, *defines(M=shape[0], N=shape[1]), target="gpu_h100")
    assert report["verdict"] == "ok"


@pytest.mark.parametrize(
    "tile", [(128, 128, 64), (64, 256, 64), (64, 128, 64), (64, 64, 128), (64, 32, 128)], ids=str
)
def test_each_tile_that_may_be_chosen(tmp_path, tile):
    a, b = integers((136, 1160), TYPES["bf16"], 1, 1), integers((1160, 264), TYPES["bf16"], 2, 1)
    flags = defines(M=136, N=264, K=1160, BM=tile[0], BN=tile[1], BK=tile[2])
    check(kernels.MATMUL, tmp_path, [a, b], [product(a, b)], *flags)
