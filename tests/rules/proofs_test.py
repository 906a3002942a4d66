"""The attributes of tessera_kernel that shape a proof reach it."""

import json
import tarfile
from pathlib import Path

from tests.harness.cli import tessera


def scope(kernel):
    (path,) = Path("tests/rules", kernel, "tpu_v5e").glob("*.json")
    proof = json.loads(path.read_text())
    assert proof["verdict"] == "ok"
    return proof["scope"]


def test_launches_params_and_waivers():
    covered = scope("waived")
    assert (covered["launches"], covered["devices"]) == (2, 3)
    assert [waiver["used"] for waiver in covered["waivers"]] == [True, True]


def test_every_input_set_is_checked():
    covered = scope("lookup")
    assert covered["inputs"] == "given"
    assert sorted(covered["input_sets"]) == ["three.npy, zero.npy", "zero.npy, three.npy"]
    assert not covered.get("unreached_branches")


def test_input_sets_add_to_the_examples_and_strict_is_passed_on():
    covered = scope("steered")
    assert covered["input_sets"] == ["the example arguments", "zero.npy"]
    assert covered["strict"] and covered["depends_on"]["file"] == "tests/rules/steered.py"


def test_a_package_binds_its_evidence():
    with tarfile.open("tests/rules/package.tar.gz") as package:
        lookup, steered = json.load(package.extractfile("manifest.json"))["kernels"]
    assert lookup["proof"]["binding"] == steered["proof"]["binding"] == "bound"
    (test,) = steered["tests"]
    assert (test["binding"], test["params"]) == ("same_sources", {"rows": "16"})


def test_ptx_is_packaged_like_any_gpu_kernel():
    with tarfile.open("tests/rules/ptx_package.tar.gz") as package:
        (kernel,) = json.load(package.extractfile("manifest.json"))["kernels"]
        assert {"runtime/tessera_runtime.c", f"{kernel['directory']}/transpose.h"} < set(
            package.getnames()
        )
    assert (kernel["proof"]["verdict"], kernel["proof"]["binding"]) == ("ok", "bound")
    assert {test["on"]: test["result"] for test in kernel["tests"]}["simulator"] == "passed"


def test_a_sweep_leaves_its_table():
    def table(kernel):
        text = Path("tests/rules", kernel, "tpu_v5e", f"{kernel}.sweep.txt").read_text()
        return [line.split()[:2] for line in text.splitlines()]

    assert table("steered") == [["rows=16", "ok"], ["rows=24", "ok"]]
    assert table("valid") == [["ROWS=1", "ok"], ["ROWS=4", "ok"]]


def test_the_manifest_quotes_the_precondition():
    path = "tests/rules/valid_package.tar.gz"
    with tarfile.open(path) as package:
        sampled, unproved, valid = json.load(package.extractfile("manifest.json"))["kernels"]
    assert sampled["requires"] == valid["requires"] == "index[0] >= 0 && index[0] < ROWS"
    assert unproved["requires"] == valid["requires"]
    assert valid["proof"]["scope"]["inputs"] == "valid"
    assert [sampled["proof"]["scope"][key] for key in ("inputs", "samples")] == ["given", 7]
    assert tessera("inspect", path).stdout.count(f"  requires   {valid['requires']}\n") == 3
