"""The planted race is found, with both of its lines, and moving the wait repairs it."""

import os
import subprocess
from pathlib import Path

SOURCE = Path("examples/race.tes")


def verify(path):
    command = [os.environ["TESSERA"], "verify", path, "--target", "tpu_v5e"]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_report_shows_both_lines():
    result = verify(SOURCE)
    assert result.returncode == 1 and "race on inbox" in result.stdout
    lines = list(enumerate(SOURCE.read_text().splitlines(), start=1))
    for code in ["start(pass)", "y[...] = inbox"]:
        ((number, line),) = [(number, line) for number, line in lines if code in line]
        assert f"{SOURCE}:{number}:" in result.stdout and line in result.stdout


def test_waiting_first_repairs_it(tmp_path):
    text = SOURCE.read_text().replace("  wait_recv(pass)\n", "").replace("wait_send(", "wait(")
    (tmp_path / "shift.tes").write_text(text)
    result = verify(tmp_path / "shift.tes")
    assert result.returncode == 0, result.stdout
