"""Times `tessera run` on exported programs beside JAX's interpret mode, and beside OpenBLAS.

Times are CPU seconds, the least of several runs. Each simulated output is also compared with the
interpreter's, so that a fast wrong answer cannot pass for a result.
"""

import csv
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in the simulator; spinning threads count as CPU time
os.environ["JAX_PLATFORMS"] = "cpu"

import numpy as np  # noqa: E402

CORPUS = Path(__file__).parent.parent / "corpus"
KERNELS = Path(__file__).parent / "simulator_kernels.py"
RUNS = 15


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def interpret(source, cores, out, *kernel):
    """Runs in a process of its own: saves the first output, and prints a warm call's time."""
    import jax
    from jax.experimental.pallas import tpu as pltpu

    chip = jax.sharding.AbstractDevice("TPU v5p", int(cores), "tpu")
    params = pltpu.InterpretParams(num_cores_or_threads=int(cores))
    with pltpu.force_tpu_interpret_mode(params):
        fn, args = runpy.run_path(source)["build"](*kernel)
        compiled = jax.jit(fn)
        with jax.sharding.use_abstract_mesh(
            jax.sharding.AbstractMesh((), (), abstract_device=chip)
        ):
            np.save(out, jax.tree.leaves(compiled(*args))[0])
            if kernel:
                print(json.dumps(cpu_seconds(lambda: jax.block_until_ready(compiled(*args)))))


def measure(*command):
    """The CPU seconds and the output of one process."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} ended with status {process.returncode}")
    return usage.ru_utime + usage.ru_stime, output


def peak_mib(*command):
    """Asks a small process to start it, since a child's peak begins at its parent's size."""
    script = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "print(os.wait4(child, 0)[2].ru_maxrss)"
    )
    return int(measure(sys.executable, "-S", "-c", script, *command)[1]) / 1024


def compare(folder, source, devices=1, cores=1, kernel=()):
    """The simulator's seconds and MiB, and the interpreter's: cold, or warm for a kernel."""
    tessera, program, expected = os.environ["TESSERA"], folder / "p.tsx", folder / "expected.npy"
    flags = ["--target", "tpu_v5p" if cores == 2 else "tpu_v5e"]
    defines = [f"-Dkernel={name}" for name in kernel]
    measure(tessera, "export", source, "-o", program, "--devices", devices, *flags, *defines)
    run = [tessera, "run", program, "-o", folder / "out", *flags]
    seconds = min(run_afresh(run, folder) for _ in range(RUNS))
    os.environ["JAX_NUM_CPU_DEVICES"] = str(devices)
    cold, warm = measure(sys.executable, __file__, source, cores, expected, *kernel)
    np.testing.assert_allclose(np.load(folder / "out/out0.npy"), np.load(expected), atol=1e-3)
    return seconds, peak_mib(*run), json.loads(warm) if kernel else cold


def matmul_command(folder, size):
    tessera, program, target = os.environ["TESSERA"], folder / f"{size}.tsx", "--target=tpu_v5e"
    measure(tessera, "export", KERNELS, "-o", program, target, "-Dkernel=matmul", f"-Dsize={size}")
    return [tessera, "run", program, "-o", folder / "out", target]


def run_afresh(command, folder):
    """Replacing the last run's output would add the cost of deleting it."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    return measure(*command)[0]


def beside_blas(folder):
    """By turns, so that a slow spell of the machine falls on both."""
    commands = [matmul_command(folder, size) for size in (1024, 128)]
    x, y = np.ones((2, 1024, 1024), np.float32)
    rounds = [
        [*(run_afresh(command, folder) for command in commands), cpu_seconds(lambda: x @ y)]
        for _ in range(RUNS)
    ]
    ours, least, blas = np.min(rounds, axis=0)
    print(f"the whole matmul run {ours:.4f} s, OpenBLAS alone {blas:.4f} s: {ours / blas:.2f}x")
    print(f"less a run of one block, {least:.4f} s: {(ours - least) / blas:.2f}x")


def memory(folder):
    """The smallest run is nearly all code, of which Linux maps more or less as it has cached it."""
    base = peak_mib(*matmul_command(folder, 128))
    for size in 1024, 2048, 4096:
        arrays, peak = 3 * 4 * size**2 / 2**20, peak_mib(*matmul_command(folder, size))
        print(f"matmul {size}^3: {arrays:.0f} MiB of arrays, {base:.0f} + {peak - base:.0f} MiB")


def row(name, ours, peak, theirs, what):
    print(f"{name:10} {ours:8.4f} s {peak:4.0f} MiB   {what} {theirs:7.3f} s {theirs / ours:6.1f}x")


def main(folder):
    with open(CORPUS / "cases.tsv") as file:
        cases = [case for case in csv.DictReader(file, delimiter="\t") if case["verdict"] == "ok"]
    print(f"{'':10} {'tessera run':>19}   InterpretParams")
    for case in cases:
        source = CORPUS / f"{case['name']}.py"
        row(case["name"], *compare(folder, source, case["devices"], int(case["cores"])), "cold")
    row("attention", *compare(folder, KERNELS, kernel=["attention"]), "warm")
    row("matmul", *compare(folder, KERNELS, kernel=["matmul"]), "warm")
    beside_blas(folder)
    memory(folder)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        interpret(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as directory:
            main(Path(directory))
