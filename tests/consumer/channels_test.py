"""Each way to get Tessera, on each Bazel."""

import hashlib
import json
import os
import shutil
import sys
import tarfile

import pytest
from workspace import CHECKOUT, SAMPLES, run, succeed


@pytest.fixture(scope="module")
def packages():
    """The hash of the same package from each channel so far."""
    return set()


def check_samples(workspace, packages):
    for sample in ["tpu", "pallas"]:
        workspace.add_sample(sample)
    output = workspace.bazel("test", "//...")
    assert "2 tests pass and 2 were skipped" in output
    packages.add(
        hashlib.sha256((workspace.root / "bazel-bin/tpu/package.tar.gz").read_bytes()).digest()
    )
    assert len(packages) == 1

    workspace.write("race/race.tes", (CHECKOUT / "examples/race.tes").read_text())
    workspace.write(
        "race/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_kernel")\n'
        'tessera_kernel(name = "race", src = "race.tes", targets = ["tpu_v5e"])\n',
    )
    assert "race on inbox" in workspace.failure("build", "//race")


@pytest.mark.parametrize(
    "bazel, bzlmod", [("bazel", True), ("bazel", False), ("bazel8", True), ("bazel9", True)]
)
def test_release_archive(consumer, dist, packages, bazel, bzlmod):
    with consumer(dist, bazel, bzlmod) as workspace:
        check_samples(workspace, packages)
        assert "llvm" not in workspace.repositories()


def test_a_gpu_kernel_links_into_a_c_program_on_bazel_8(consumer, dist):
    with consumer(dist, "bazel8") as workspace:
        workspace.add_sample("gpu")
        assert "2 tests pass and 1 was skipped" in workspace.bazel("test", "//gpu/...")


@pytest.mark.parametrize("bazel", ["bazel", "bazel8"])
def test_sources_by_git_url(consumer, repository, packages, bazel):
    # Tessera's own build must not take the consumer's flags.
    with consumer(repository, bazel, options=["--copt=--no-such-option"]) as workspace:
        check_samples(workspace, packages)


def test_dist_works_anywhere_with_no_bazel(dist, tmp_path):
    home = tmp_path / "some where" / "tëssera"
    with tarfile.open(dist) as archive:
        archive.extractall(home, filter="data")
    shutil.copytree(SAMPLES / "pallas", tmp_path / "pallas")
    (tmp_path / "path").mkdir()
    (tmp_path / "path/python3").symlink_to(sys.executable)

    def tessera(*arguments):
        return succeed([home / "bin/tessera", *arguments], cwd=tmp_path, env={"PATH": "path"})

    kernel = ["pallas/add.py", "--target", "tpu_v5e", "-I", "."]
    tessera("compile", *kernel, "-o", "out")
    assert json.loads(tessera("verify", *kernel, "--json", "--proof", "proof"))["verdict"] == "ok"
    test = ["out/add.json", "--reference", "pallas/reference.py", "--record", "record"]
    tessera("test", *test, "--", *kernel)
    tessera(
        "package",
        "-o",
        "p.tar.gz",
        "--kernel",
        "out/add.json",
        "--proof",
        "proof",
        "--test",
        "record",
    )
    assert "add passed" in tessera("inspect", "p.tar.gz")


def test_unpacked_package_builds_with_plain_cc(consumer, dist, tmp_path):
    with consumer(dist) as workspace:
        workspace.add_sample("gpu")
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
