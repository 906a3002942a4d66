"""Times source to cubin for the matmul example, beside Triton on the same GEMM.

Each is a new process with an empty cache. Times are the least of several runs.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
RUNS = 5


def measure(*command):
    """The seconds on the clock, the CPU seconds with those of children, and the output."""
    with tempfile.TemporaryDirectory() as folder:
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run(
            [str(word).replace("FOLDER", folder) for word in command],
            env=os.environ | {"TRITON_CACHE_DIR": folder},
            stdout=subprocess.PIPE,
            check=True,
        )
        clock, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return clock, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def main():
    source = ROOT / "examples/matmul.tes"
    ours, theirs = [], []
    for _ in range(RUNS):
        ours.append(
            measure(os.environ["TESSERA"], "compile", source, "--target=gpu_h100", "-o", "FOLDER")
        )
        theirs.append(measure(sys.executable, ROOT / "tests/hopper/triton_gemm.py"))
    our_clock = min(run[0] for run in ours)
    for name, runs in [("tessera compile", ours), ("a Triton process", theirs)]:
        clock, cpu = min(run[0] for run in runs), min(run[1] for run in runs)
        print(f"{name:22} {clock:5.2f} s {clock / our_clock:5.1f}x   ({cpu:.2f} CPU s)")
    call = min(float(run[2]) for run in theirs)
    print(f"{'its compile call alone':22} {call:5.2f} s {call / our_clock:5.1f}x")


if __name__ == "__main__":
    main()
