"""The googletest shim reports each failed check at its own C line."""

import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

SOURCE = "tests/harness/failing_example.c"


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
