"""The user's own Python and packages, and tessera_pytest. The pinned JAX is never fetched."""

import json
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from workspace import CHECKOUT, HARDWARE, OWN_PYTHON, PYTHON, installed, results


@pytest.fixture(scope="module")
def workspace(consumer, dist):
    with consumer(dist, options=[OWN_PYTHON]) as workspace:
        for sample in ["interpreters", "suites"]:
            workspace.add_sample(f"python/{sample}")
        workspace.write("interpreters/bare.sh", f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
        (workspace.root / "interpreters/bare.sh").chmod(0o755)
        workspace.add_pip_repository("installed", Path(sysconfig.get_path("purelib")).parent)
        yield workspace
        assert "jax" not in workspace.repositories()


def test_jax_from_pip_targets_and_an_extension_module(workspace):
    test = ["//interpreters:doubled_test_sim", "--test_output=errors"]
    output = workspace.bazel("test", *test, f"{PYTHON}=//interpreters:by_label")
    assert results(output) == {"doubled_test_tpu_v5e_sim": "PASSED"}


def test_a_kernel_may_bring_jax_itself(workspace):
    bare = f"{PYTHON}=//interpreters:without_jax"
    assert "has no JAX" in workspace.failure("build", "//interpreters:doubled", bare)
    workspace.bazel("build", "//interpreters:brings_jax", bare)


def test_the_interpreter_of_the_python_toolchain(workspace):
    code = "import ml_dtypes, sys; print('site:', not sys.flags.no_site, ml_dtypes.__file__)"
    toolchain = "--extra_toolchains=//interpreters:toolchain"
    output = workspace.bazel("run", toolchain, "//interpreters:registered", "--", "-c", code)
    assert "site: False" in output and "installed/site-packages/ml_dtypes" in output


GPU_BUILD = """
load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_package")
load("@rules_tessera//rules:defs.bzl", "tessera_python", "tessera_test")
GPU = ["gpu_h100"]
tessera_python(name = "python", interpreter_path = "{python}")
tessera_kernel(name = "right", src = "kernel.py", targets = GPU)
tessera_kernel(name = "wrong", src = "kernel.py", targets = GPU, params = {{"{fix}": "False"}})
tessera_test(name = "right_test", kernel = ":right", reference = "reference.py")
tessera_package(name = "package", kernels = [":right"], tests = [":right_test"])
"""


@pytest.mark.parametrize(
    "group, source, fix, reference",
    [
        ("jax_cuda", "stream.py", "waits", "lambda x: 2 * x + 1"),
        ("triton", "triton_transpose.py", "fixed", "lambda x, y: x.T"),
    ],
)
def test_another_compilers_gpu_kernel(workspace, group, source, fix, reference):
    python = installed(group) / "bin/python"
    workspace.write(f"{group}/BUILD", GPU_BUILD.format(python=python, fix=fix))
    workspace.write(
        f"{group}/kernel.py", (CHECKOUT / "tests/gpu_python/kernels" / source).read_text()
    )
    workspace.write(f"{group}/reference.py", f"reference = {reference}\n")
    own = f"{PYTHON}=//{group}:python"
    targets = [f"//{group}:{name}" for name in ["package", "right_test_sim", "right_test_hardware"]]
    output = workspace.bazel("test", *targets, own, "--test_output=errors")
    assert results(output) == {
        "right_test_gpu_h100": "SKIPPED",
        "right_test_gpu_h100_sim": "PASSED",
    }
    with tarfile.open(workspace.root / f"bazel-bin/{group}/package.tar.gz") as package:
        assert {".cubin", ".h", ".ptx"} <= {Path(name).suffix for name in package.getnames()}
    assert "race on" in workspace.failure("build", f"//{group}:wrong", own)


def test_pytest_for_a_gpu(workspace):
    kernel = (CHECKOUT / "tests/gpu_python/kernels/triton_transpose.py").read_text()
    for name, fixed in [("right", True), ("racy", False)]:
        test = f"def test_it():\n    fn, (x,) = build({fixed})\n    fn(x)\n"
        workspace.write(f"gpu_suites/{name}_test.py", kernel + test)
    workspace.write(
        "gpu_suites/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_pytest", "tessera_python")\n'
        f'tessera_python(name = "python", interpreter_path = "{installed("triton")}/bin/python")\n'
        '[tessera_pytest(name = n, srcs = [n + "_test.py"], targets = ["gpu_h100"])'
        ' for n in ["right", "racy"]]\n',
    )
    own = f"{PYTHON}=//gpu_suites:python"
    output = workspace.failure("test", "//gpu_suites:all", own, "--test_output=errors")
    assert results(output) == {
        "racy_gpu_h100": "SKIPPED",
        "racy_gpu_h100_sim": "FAILED",
        "right_gpu_h100": "SKIPPED",
        "right_gpu_h100_sim": "PASSED",
    }, output
    assert "race on y" in output


def test_a_relative_interpreter_is_refused(workspace):
    assert "must be absolute" in workspace.failure("build", "//interpreters:relative")


def proofs_in(logs):
    archives = logs.glob("**/test.outputs/outputs.zip")
    reports = [json.loads(zipfile.ZipFile(archive).read("tessera.json")) for archive in archives]
    return [proof for report in reports for proof in report["proofs"]]


def test_pytest_on_the_simulator(workspace):
    output = workspace.failure("test", "//suites:all", "--test_output=errors")
    assert results(output) == {
        "racy_tpu_v5e": "SKIPPED",
        "racy_tpu_v5e_sim": "FAILED",
        "waived_tpu_v4": "SKIPPED",
        "waived_tpu_v4_sim": "SKIPPED",
        "waived_tpu_v5e": "SKIPPED",
        "waived_tpu_v5e_sim": "PASSED",
    }, output
    assert "race on" in output and "y_ref[...] = 2 * x_ref[...]" in output

    logs = workspace.root / "bazel-testlogs/suites/waived_tpu_v5e_sim"
    shards = [ElementTree.parse(path).iter("testcase") for path in logs.glob("*/test.xml")]
    names = sorted([case.get("name") for case in shard] for shard in shards)
    assert names == [["test_chip"], ["test_early_write"]]
    (proof,) = proofs_in(logs)
    assert (proof["verdict"], proof["scope"]["launches"]) == ("ok", 2)


def test_a_filter_may_leave_a_shard_nothing_but_no_tests_is_a_failure(workspace):
    workspace.write("suites/empty/empty_test.py", "")
    workspace.write(
        "suites/empty/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_pytest")\n'
        'tessera_pytest(name = "empty", srcs = ["empty_test.py"], targets = ["tpu_v5e"])\n',
    )
    tests = ["//suites:waived_tpu_v5e_sim", "//suites/empty:empty_sim"]
    outcome = results(workspace.failure("test", *tests, "--test_filter=test_chip"))
    assert outcome == {"waived_tpu_v5e_sim": "PASSED", "empty_tpu_v5e_sim": "FAILED"}


def test_pytest_never_passes_without_its_chip(workspace):
    tagged = "attr(tags, 'requires-tpu-v5e:2', attr(tags, exclusive, tests(//suites:all)))"
    assert workspace.names(tagged) == {"waived_tpu_v5e"}

    # One chip is too few for `waived`.
    tests = ["//suites:racy_hardware", "//suites:waived_hardware", "--test_output=errors"]
    output = workspace.failure("test", *tests, f"{HARDWARE}=tpu_v5e:1")
    assert results(output) == {
        "racy_tpu_v5e": "FAILED",
        "waived_tpu_v4": "SKIPPED",
        "waived_tpu_v5e": "SKIPPED",
    }
    assert "needs 1 x TPU v5 lite" in output


@pytest.mark.parametrize(
    "attributes, message",
    [
        ('targets = ["gpu_h100"], devices = 2', "runs on one GPU"),
        ('targets = ["tpu_v4"], devices = 0', "must be positive"),
        ('targets = ["tpu_v4"], findings = "ignore"', "must be one of fail, warn"),
    ],
)
def test_bad_attributes_are_explained(workspace, attributes, message):
    workspace.write(
        "bad/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_pytest")\n'
        f'tessera_pytest(name = "t", srcs = ["t.py"], {attributes})\n',
    )
    assert message in workspace.failure("query", "//bad:all")
