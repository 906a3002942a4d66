"""The rules, used from another repository through //:dist."""

import json
import os
import runpy
import shutil
import sys
import tarfile
from xml.etree import ElementTree

import pytest
from workspace import CHECKOUT, HARDWARE, SAMPLES, results, run, succeed


@pytest.fixture(scope="module")
def workspace(consumer, dist):
    with consumer(dist) as workspace:
        for sample in ["tpu", "pallas", "gpu", "checks"]:
            workspace.add_sample(sample)
        yield workspace


def cases(workspace, test):
    reports = (workspace.root / "bazel-testlogs/checks" / test).glob("**/test.xml")
    names = lambda report: [c.get("name") for c in ElementTree.parse(report).iter("testcase")]
    return sorted(map(names, reports))


def test_tools_are_fetched_only_when_needed(workspace):
    workspace.bazel("build", "//tpu:package")
    assert workspace.repositories() == {"cc", "spin"}


def test_manifest_records_proofs_opt_outs_and_tests(workspace):
    workspace.bazel("build", "//tpu:package")
    with tarfile.open(workspace.root / "bazel-bin/tpu/package.tar.gz") as package:
        manifest = json.load(package.extractfile("manifest.json"))
    kernels = {(kernel["name"], kernel["target"]): kernel for kernel in manifest["kernels"]}
    assert kernels["scale", "tpu_v4"]["proof"]["verdict"] == "ok"
    assert kernels["scale", "tpu_v4"]["proof"]["scope"]
    assert kernels["copy", "tpu_v5e"]["proof"] == {"verdict": "unproved"}
    (test,) = kernels["copy", "tpu_v5e"]["tests"]
    assert (test["test"], test["result"]) == ("copy_test_tpu_v5e_sim", "passed")


def test_editing_a_kernel_reruns_only_its_actions(workspace):
    workspace.bazel("build", "//tpu:package")
    assert workspace.spawns("//tpu:package") == []
    source = workspace.root / "tpu/factor.tes"
    original = source.read_text()
    source.write_text(original.replace("2.0", "3.0"))
    spawns = workspace.spawns("//tpu:package")
    source.write_text(original)
    assert {spawn["targetLabel"] for spawn in spawns} == {"//tpu:scale", "//tpu:package"}
    proofs = [spawn for spawn in spawns if spawn["mnemonic"] == "TesseraSpin"]
    assert len(proofs) == 3 and all("sandbox" in spawn["runner"] for spawn in proofs)
    assert all(spawn["remotable"] and spawn["cacheable"] for spawn in spawns)


def test_simulator_tests_pass_and_the_rest_are_skipped(workspace):
    outcome = results(workspace.bazel("test", "//..."))
    gated = {
        "megacore_tpu_v5e_sim",
        "newer_tpu_v4_sim",
        "one_core_tpu_v4_sim",
        "one_core_tpu_v5p_sim",
        "sparse_tpu_v4_sim",
        "sparse_tpu_v5e_sim",
    }
    assert gated | {"add_test_tpu_v6e", "seeded_tall_tpu_v5e_sim", "add_test_gpu_h100"} < set(
        outcome
    )
    for name, result in outcome.items():
        runs = name.endswith("_sim") and name not in gated or name == "no_card_test"
        assert result == ("PASSED" if runs else "SKIPPED"), name


def test_unpacked_package_builds_with_plain_cc(workspace, tmp_path):
    workspace.bazel("build", "//gpu:package")
    with tarfile.open(workspace.root / "bazel-bin/gpu/package.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    compiler = shutil.which("cc") or next(
        workspace.output_root.glob("*/external/*tessera_cc/bin/*-gcc")
    )
    sources = [SAMPLES / "gpu/no_card.c", "runtime/tessera_runtime.c"]
    succeed(
        [compiler, "-Ikernels/add/gpu_h100", "-Iruntime", *sources, "-ldl", "-o", "main"],
        cwd=tmp_path,
    )
    assert run([tmp_path / "main"], env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).returncode == 0


def test_shards_filter_and_xml(workspace):
    test = "seeded_short_tpu_v5e_sim"
    workspace.bazel("test", f"//checks:{test}")
    assert cases(workspace, test) == [["seed0", "seed2"], ["seed1", "seed3"]]
    workspace.bazel("test", f"//checks:{test}", "--test_filter=seed3")
    assert cases(workspace, test) == [[], ["seed3"]]


def test_mismatch_says_how_many_the_worst_and_where(workspace):
    for command in [
        ["test", "//checks:wrong_sim", "--test_output=errors"],
        ["build", "//checks:package_with_wrong_test"],
    ]:
        output = workspace.failure(*command)
        for part in ["6 of 8192 elements of y", "the worst is y[6, 101]", "y[5:7, 100:103]"]:
            assert part in output


def test_every_generated_input_set_is_proved(workspace):
    workspace.bazel("build", "//checks:lookup")
    output = workspace.failure("build", "//checks:wild_lookup")
    assert "checks/lookup.tes:3" in output and "bounds" in output
    assert (
        (workspace.root / "bazel-bin/checks/wild_lookup/tpu_v5e/wild_lookup.verify.html")
        .stat()
        .st_size
    )


def test_allow_equal_writes_reaches_the_proof(workspace):
    kernel = 'tessera_kernel(name = "{0}", src = "k.tes", targets = ["tpu_v4"], {1})\n'
    workspace.write(
        "equal/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_kernel")\n'
        + kernel.format("allowed", "allow_equal_writes = True")
        + kernel.format("plain", ""),
    )
    actions = workspace.actions("mnemonic('TesseraSpin$', //equal:all)")
    shutil.rmtree(workspace.root / "equal")
    words = [action["arguments"] for action in actions]
    flagged = {each[each.index("--name") + 1]: "--allow-equal-writes" in each for each in words}
    assert flagged == {"allowed": True, "plain": False}


def test_hardware_tests_are_tagged(workspace):
    for tag, test in [
        ("requires-tpu-v6e", "//pallas:add_test_tpu_v6e"),
        ("requires-gpu-sm90", "//gpu:add_test_gpu_h100"),
    ]:
        output = workspace.bazel("query", f"attr(tags, {tag}, attr(tags, exclusive, tests(//...)))")
        assert [line for line in output.splitlines() if line.startswith("//")] == [test]


@pytest.mark.parametrize(
    "chip, test, message",
    [
        ("tpu_v6e", "//pallas:add_test", "needs 1 x TPU v6 lite"),
        ("gpu_h100", "//gpu:add_test", "libcuda"),
    ],
)
def test_selected_hardware_that_is_absent_fails(workspace, chip, test, message):
    # Hides a card that this machine may have.
    options = [f"{HARDWARE}={chip}", "--test_output=errors", "--test_env=CUDA_VISIBLE_DEVICES="]
    output = workspace.failure("test", test, *options, "--test_filter=no_such_case")
    assert results(output) == {f"add_test_{chip}": "FAILED", f"add_test_{chip}_sim": "PASSED"}
    assert message in output or "no device" in output


def test_a_combination_that_fails_fails_the_build(workspace):
    workspace.write(
        "swept/k.tes",
        "param SIGNALS = 1\n"
        "kernel k(x: f32[8, 128]) -> (y: f32[8, 128]) {\n"
        "  scratch s: sem; signal(s, SIGNALS); wait(s); sync_copy(x, y)\n"
        "}\n",
    )
    workspace.write(
        "swept/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_kernel")\n'
        'tessera_kernel(name = "k", src = "k.tes", tags = ["manual"], targets = ["tpu_v4"],\n'
        '               sweep = {"SIGNALS": ["2", "1"]})\n',
    )
    output = workspace.failure("build", "//swept:k")
    assert "SIGNALS=2  leftover on tpu_v4" in output and "SIGNALS=1  ok on tpu_v4" in output


def test_matrix(workspace):
    def row(output, target):
        lines = [" ".join(line.split()) for line in output.splitlines()]
        return next(line for line in lines if line.startswith(f"scale {target}"))

    table = workspace.bazel("run", "//checks:matrix")
    assert row(table, "tpu_v5p").startswith("scale tpu_v5p yes passed 3/4 skipped")
    assert "needs SparseCore" in row(table, "tpu_v4")
    assert "needs tpu_v4, which is not selected" in row(table, "tpu_v4")
    table = workspace.failure("run", "//checks:matrix", f"{HARDWARE}=tpu_v4")
    assert row(table, "tpu_v4").startswith("scale tpu_v4 yes passed 1/4 FAILED 1/4")


@pytest.mark.parametrize(
    "attributes, message",
    [
        ('targets = ["tpu_v9"]', "unknown target 'tpu_v9'; the targets are tpu_v4"),
        ('targets = ["tpu_v4"], target_params = {"tpu_v5e": []}', "which is not in targets"),
        (
            'targets = ["tpu_v4"], target_params = {"tpu_v4": ["M"]}',
            "must have the form NAME=VALUE",
        ),
        ('targets = ["tpu_v4"], params = {"ROWZ": "8"}', "ROWZ"),
        ('targets = ["gpu_h100"], cost = True', "cost is for TPUs"),
        ('targets = ["tpu_v4"], sweep = {"ROWS": []}', "sweep must list values for ROWS"),
    ],
)
def test_bad_attributes_are_explained(workspace, attributes, message):
    workspace.write("bad/k.tes", (workspace.root / "tpu/copy.tes").read_text())
    workspace.write(
        "bad/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_kernel")\n'
        f'tessera_kernel(name = "k", src = "k.tes", tags = ["manual"], {attributes})\n',
    )
    assert message in workspace.failure("build", "//bad:k")


MOCK_LIBTPU = "--@rules_tessera//rules:libtpu_python=//cost:mock_libtpu"


@pytest.fixture(scope="module")
def with_costs(workspace):
    folder = workspace.root / "cost"
    shutil.copytree(CHECKOUT / "tests/cost/kernels", folder)
    shutil.copy(CHECKOUT / "tests/cost/rules.BUILD", folder / "BUILD")
    runpy.run_path(CHECKOUT / "tests/cost/mock_libtpu.py")["install"](folder / "site")
    workspace.write(
        "cost/python", f'#!/bin/sh\nPYTHONPATH=${{0%/*}}/site exec {sys.executable} "$@"\n'
    )
    (folder / "python").chmod(0o755)
    yield workspace
    shutil.rmtree(folder)


def test_cost_is_a_validation_that_the_manifest_records(with_costs):
    with_costs.bazel("build", MOCK_LIBTPU, "//cost:package")
    with tarfile.open(with_costs.root / "bazel-bin/cost/package.tar.gz") as package:
        (kernel,) = json.load(package.extractfile("manifest.json"))["kernels"]
    assert kernel["cost"]["binding"] == "bound"
    assert kernel["cost"]["kernels"][0]["bound"] == "memory"
    output = with_costs.failure("build", MOCK_LIBTPU, "//cost:refused")
    assert "cost/wide_stride.py:9:18: error: the TPU compiler refuses this" in output
    assert "libtpu" not in with_costs.repositories()


def test_libtpu_gets_no_network(with_costs):
    actions = with_costs.actions('mnemonic("Tessera(Cost|Tune)", //cost:all)', MOCK_LIBTPU)
    assert {action["mnemonic"] for action in actions} == {"TesseraCost", "TesseraTune"}
    for action in actions:
        assert "block-network" in [entry["key"] for entry in action["executionInfo"]]


def test_tune(with_costs):
    output = with_costs.bazel("build", MOCK_LIBTPU, "//cost:blocks", "//cost:widths")
    assert "-D BUFFERS=2 -D BLOCK=512 is the fastest by estimate" in output
    ranking = json.loads((with_costs.root / "bazel-bin/cost/widths.json").read_text())
    assert [each["outcome"] for each in ranking["candidates"]] == ["ranked", "refused"]


def test_tune_times_only_a_gpu_that_is_selected(with_costs):
    assert "--card would time it" in with_costs.bazel("build", "//cost:on_gpu")
    (action,) = with_costs.actions("//cost:on_gpu", f"{HARDWARE}=gpu_h100")
    assert "--card" in action["arguments"]
    assert {"local", "no-cache"} <= {entry["key"] for entry in action["executionInfo"]}
