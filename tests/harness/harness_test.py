"""The googletest shim reports each failed check at its C line, and pytest can thin out seeds."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

SOURCE = "tests/harness/failing_example.c"
SEEDED = """
import pytest
@pytest.mark.parametrize("seed", range(6))
def test_seeded(seed): pass
@pytest.mark.parametrize("size", [1, 2])
def test_sized(size): pass
def test_plain(): pass
"""


def test_failures_name_their_c_lines(tmp_path):
    report = tmp_path / "report.xml"
    run = subprocess.run(
        [os.environ["EXAMPLE"], f"--gtest_output=xml:{report}"],
        capture_output=True,
        text=True,
        env={},
    )
    assert run.returncode == 1
    lines = enumerate(Path(SOURCE).read_text().splitlines(), start=1)
    places = [f"{SOURCE}:{number}" for number, line in lines if "// reported" in line]
    assert all(f"{place}: Failure" in run.stdout for place in places)

    cases = {case.get("name"): case for case in ElementTree.parse(report).iter("testcase")}
    assert [failure.text.splitlines()[0] for failure in cases["fails"].iter("failure")] == places
    assert cases["fails"].get("file") == SOURCE
    assert not list(cases["passes"])
    assert cases["skips"].get("result") == "skipped"


def test_a_step_thins_out_the_seeds_and_nothing_else(tmp_path):
    (tmp_path / "seeded_test.py").write_text(SEEDED)
    env = {"PYTEST_TOOLS": "", "PYTEST_IMPORTS": "", "TESSERA_SEED_STEP": "4"}
    main = Path("tests/harness/pytest_main.py").absolute()
    command = [sys.executable, main, "--collect-only", "-q", "seeded_test.py"]
    listed = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    names = re.findall(r"::test_(\S+)", listed)
    assert names == ["seeded[0]", "seeded[4]", "sized[1]", "sized[2]", "plain"]
