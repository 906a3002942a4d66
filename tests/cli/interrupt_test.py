"""An interrupt while any tool runs ends that tool, and leaves no file behind."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

RACE = "examples/race.tes", "--target=tpu_v5e"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "tool, command",
    [
        ("PAN", ["verify", *RACE]),
        ("SPIN", ["verify", *RACE, "--engine=full"]),
        ("PTXAS", ["compile", "examples/matmul.tes", "--target=gpu_h100", "-o", "{}/out"]),
        ("PYTHON", ["compile", __file__, "--target=tpu_v5e", "-o", "{}/out"]),
    ],
)
def test_interrupt(tool, command, number, tmp_path):
    scratch, started, slow = (tmp_path / name for name in ("scratch", "started", "slow"))
    scratch.mkdir()
    slow.write_text(f"#!/bin/sh\necho $$ >{started}~\nmv {started}~ {started}\nexec sleep 600\n")
    slow.chmod(0o755)
    with subprocess.Popen(
        [os.environ["TESSERA"], *(word.format(scratch) for word in command)],
        env={**os.environ, "TMPDIR": str(scratch), f"TESSERA_{tool}": str(slow)},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as run:
        while not started.exists():
            assert run.poll() is None
            time.sleep(0.02)
        run.send_signal(number)
    assert run.returncode == -number
    assert not Path("/proc", started.read_text().strip()).exists()
    assert not list(scratch.iterdir())
