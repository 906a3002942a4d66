"""A few of tokamax's own tests, as its wheel ships them, under `pytest --tessera` with no network.

Without a TPU they skip. They hold a kernel to its authors' reference and tolerances.
"""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

# Under tokamax/_src/ops.
CASES = [
    "deepseek_rope/pallas_mosaic_tpu_test.py::PallasTpuDeepseekRopeTest::test_nope_channels_untouched",
    "gmm_v2/gmm_v2_test.py::GmmTest::test_gmm_basic0",
    "router_topk/pallas_mosaic_tpu_test.py::PallasTpuRouterTopKTest::test_partial_last_block_does_not_leak3",
]
OFFLINE = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The folder with the reports of one run of every case."""
    folder = tmp_path_factory.mktemp("results")
    package = Path(importlib.util.find_spec("tokamax").origin).parent
    command = [*OFFLINE, sys.executable, "-m", "pytest", f"--rootdir={package}"]
    command += ["-p", "pytest_tessera", "-p", "no:cacheprovider", "--tessera=tpu_7x"]
    command += [f"--junitxml={folder}/tests.xml", f"--tessera-report={folder}/proofs.json"]
    command += [f"{package}/_src/ops/{case}" for case in CASES]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def test_every_case_passes_and_none_skips(results):
    (suite,) = ElementTree.parse(results / "tests.xml").getroot()
    counts = {key: int(suite.get(key)) for key in ("tests", "skipped", "failures", "errors")}
    assert counts == {"tests": len(CASES), "skipped": 0, "failures": 0, "errors": 0}


@pytest.mark.parametrize("case", CASES)
def test_its_kernels_are_proved(results, case):
    proofs = json.loads((results / "proofs.json").read_text())["proofs"]
    assert {proof["verdict"] for proof in proofs if proof["test"].endswith(case)} == {"ok"}
