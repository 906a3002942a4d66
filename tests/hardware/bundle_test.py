"""The Hopper bundle, on the emulator's libcuda.so.1."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

# Stands in for a Python with PyTorch, and notes how it was called.
PYTHON = """#!/bin/sh
case $2 in *CUDNN_ATTENTION*) ;; *) exit 1 ;; esac
shift 2
echo "$@" >>calls
echo seconds: 0.25
"""


def run_bundle(folder, *flags, status, **environment):
    libraries = [str(Path(os.environ[name]).parent) for name in ("LIBCUDA", "LIBCUBLAS")]
    (folder / "python3").write_text(PYTHON)
    (folder / "python3").chmod(0o755)
    done = subprocess.run(
        [os.environ["BUNDLE"], *flags],
        env={"LD_LIBRARY_PATH": ":".join(libraries), "PATH": str(folder), **environment},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def results(folder):
    report = json.loads((folder / "hopper_bundle.json").read_text())
    return report, {case["name"]: case for case in report["cases"]}


def test_checks_and_times_every_kernel(tmp_path):
    run_bundle(tmp_path, "--allow-emulator", status=0)
    report, cases = results(tmp_path)
    assert {case["result"] for case in cases.values()} == {"passed"}
    assert sum(name.startswith("wgmma_") for name in cases) == 96
    for example in [*Path("examples/hopper").glob("*.tes"), Path("matmul"), Path("transpose")]:
        assert any(name.startswith(example.stem) for name in cases), example
    assert sum(case["kind"] == "calibration" for case in cases.values()) >= 5
    gemm, attention = cases["gemm_128x512x64_default"], cases["attention_1x256x64_causal_no_turns"]
    assert gemm["tflops"] == pytest.approx(2e-12 * 128 * 512 * 64 / gemm["seconds"], rel=1e-4)
    assert gemm["ratio"] == pytest.approx(gemm["rival_seconds"] / gemm["seconds"], rel=1e-4)
    assert attention["rival_seconds"] == 0.25
    assert (tmp_path / "calls").read_text() == "1 256 64 0\n1 256 64 1\n"
    assert (report["is_emulator"], report["targets"]) == (True, {})


def test_on_a_card_the_best_schedule_is_held_to_the_target(tmp_path):
    run_bundle(tmp_path, "--only", "attention_1x256x64_causal", status=0, **as_card())
    report, cases = results(tmp_path)
    best = max(cases.values(), key=lambda case: case["ratio"])
    assert report["targets"] == {
        best["problem"]: {
            "rival": "cuDNN",
            "schedule": best["schedule"],
            "ratio": best["ratio"],
            "target": 0.9,
            "is_met": best["ratio"] >= 0.9,
        }
    }


def as_card(**settings):
    folders = [str(Path(os.environ[name]).parent) for name in ("MOCK_CARD", "LIBCUBLAS")]
    return {"LD_LIBRARY_PATH": ":".join(folders), **settings}


@pytest.mark.parametrize(
    "only", ["softmax", "calibration_product_is_exact_edges", "gemm_128x512x64_default"]
)
def test_a_wrong_result_fails(tmp_path, only):
    run_bundle(tmp_path, "--only", only, status=1, **as_card(MOCK_CARD_IDLES="1"))
    assert results(tmp_path)[1][only]["result"] == "failed"


def test_a_kernel_that_hangs_is_stopped_and_the_rest_run(tmp_path):
    settings = as_card(MOCK_CARD_HANGS_IN="rms_norm")
    run_bundle(tmp_path, "--only", "_norm", "--timeout", "5", status=1, **settings)
    outcomes = {name: case["result"] for name, case in results(tmp_path)[1].items()}
    assert outcomes == {"rms_norm": "timed_out", "layer_norm": "passed"}


def test_our_time_is_kept_when_pytorch_is_missing(tmp_path):
    only = "attention_1x256x64_default"
    run_bundle(tmp_path, "--allow-emulator", "--only", only, "--python", "absent", status=1)
    case = results(tmp_path)[1][only]
    assert (case["result"], case["seconds"] > 0, "absent" in case["message"]) == (
        "failed",
        True,
        True,
    )


def test_does_not_take_the_emulator_for_a_card(tmp_path):
    assert "libcuda.so.1 is the emulator" in run_bundle(tmp_path, status=2).stderr
    assert not (tmp_path / "hopper_bundle.json").exists()


def test_needs_no_library_but_libc():
    names = set(
        re.findall(rb"\0(lib[\w+-]+)\.so\.\d+(?=\0)", Path(os.environ["BUNDLE"]).read_bytes())
    )
    assert b"libc" in names
    assert names <= {b"libc", b"libm", b"libdl", b"libpthread", b"libcuda", b"libcublas"}
