"""Runs the command line from a jax_test."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

# Every command that a test starts validates the IR after each pass; see docs/ir.md.
os.environ.setdefault("TESSERA_VERIFY_IR", "1")


def tessera(*arguments, status=0, timeout=300, **options):
    """Runs a command, and checks its exit status unless `status` is None."""
    command = [os.environ["TESSERA"], *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=timeout, **options
    )
    assert status in (None, done.returncode), (
        f"status {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


def report_of(source, *flags, target="tpu_v5e"):
    """The JSON verdict, with the text report as "text"."""
    done = tessera("verify", source, "--target", target, "--json", *flags, status=None)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == {"ok": 0, "inconclusive": 3}.get(report["verdict"], 1), done.stderr
    return {**report, "text": done.stderr}


def verify(source, *flags, target="tpu_v5e"):
    """The same. With $TESSERA_ALL_CHANGES set, a finding must also survive those of changes.py."""
    report = report_of(source, *flags, target=target)
    if os.environ.get("TESSERA_ALL_CHANGES") and report["verdict"] not in ("ok", "inconclusive"):
        from tests.harness import changes  # which imports this module

        changes.make_all(source, flags, target, report)
    return report


def lines_named(report):
    return {place["line"] for finding in report["findings"] for place in finding["locations"]}


def input_flags(folder, arrays):
    """Saves the arrays, and gives an --in for each."""
    flags = []
    for i, array in enumerate(arrays):
        np.save(Path(folder) / f"in{i}.npy", array)
        flags += ["--in", Path(folder) / f"in{i}.npy"]
    return flags


def run(source, folder, *flags, inputs=(), target="tpu_v5e"):
    """The simulated outputs. Those of a type that NumPy lacks come as raw bytes."""
    out = Path(folder) / "out"
    tessera("run", source, "--target", target, "-o", out, *flags, *input_flags(folder, inputs))
    return [np.load(out / f"out{i}.npy") for i in range(len(list(out.glob("out*.npy"))))]
