"""Times small launching tests under `pytest --tessera`, beside Pallas's interpret mode."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MODES = {
    "pytest --tessera": ({}, ["-p", "pytest_tessera", "--tessera=tpu_v5e"]),
    "Interpret mode": ({"INTERPRET": "1"}, []),
}


def times(variables, flags):
    """Pairs of whether a test has host ops, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "times")
        env = {**os.environ, **variables, "TIMES": str(path), "PYTHONPATH": "src/python"}
        command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", *flags]
        command.append("tests/benchmarks/plugin_cases.py")
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in path.read_text().splitlines()]


def main():
    print("The median test, in CPU seconds with those of its child processes.\n")
    print("| | Tests | Kernel alone | With host ops |")
    print("|---|--:|--:|--:|")
    for name, mode in MODES.items():
        measured = times(*mode)
        medians = (statistics.median(t for own, t in measured if own == h) for h in (False, True))
        print(f"| {name} | {len(measured)} |", " | ".join(f"{m:.3f}" for m in medians), "|")


if __name__ == "__main__":
    main()
