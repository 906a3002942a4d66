"""Times proofs of JAX's Hopper kernels at full size, and a simulation beside JAX's interpret mode.

Times are CPU seconds, those of child processes included. Verdicts and outputs are checked.
"""

import json
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from simulator import measure, peak_mib

KERNELS = Path(__file__).parent.parent / "ptx_proofs/shipped.py"
TARGET = ["--target", "gpu_h100"]
PROOFS = {
    "matmul, 4096^3": {"kernel": "matmul", "m": 4096, "n": 4096, "k": 4096},
    "attention, 4096 x 16 x 128": {
        "kernel": "attention",
        "length": 4096,
        "heads": 16,
        "depth": 128,
    },
}
SIMULATED = {"kernel": "matmul", "m": 1024, "n": 1024, "k": 1024}


def export(folder, sizes):
    """The exported program, and what making it took."""
    defines = [f"-D{name}={value}" for name, value in sizes.items()]
    program = folder / "program.tsx"
    return program, measure(
        os.environ["TESSERA"], "export", KERNELS, *TARGET, *defines, "-o", program
    )[0]


def prove(folder):
    print("| Proof | From PTX, s | MiB | From Python to PTX, s |\n|---|--:|--:|--:|")
    for name, sizes in PROOFS.items():
        program, export_seconds = export(folder, sizes)
        command = [os.environ["TESSERA"], "verify", program, *TARGET]
        seconds, output = measure(*command)
        assert b"ok on gpu_h100, for all inputs" in output, output
        memory = peak_mib("/bin/sh", "-c", '"$@" >/dev/null', "sh", *command)
        print(f"| {name} | {seconds:.1f} | {memory:.0f} | {export_seconds:.1f} |", flush=True)


def interpret(folder):
    """Runs in a process of its own: saves the product, and prints a warm call's time."""
    import jax
    from jax.experimental.pallas import mosaic_gpu as plgpu

    type(jax.devices()[0]).core_count = 132
    inputs = [np.load(folder / f"in{i}.npy") for i in range(2)]
    chip = jax.sharding.AbstractDevice("NVIDIA H100 80GB HBM3", 132, "cuda")
    mesh = jax.sharding.AbstractMesh((), (), abstract_device=chip)
    with plgpu.force_gpu_interpret_mode(), jax.sharding.use_abstract_mesh(mesh):
        compiled = jax.jit(runpy.run_path(KERNELS)["build"](**SIMULATED)[0])
        np.save(folder / "interpreted.npy", compiled(*inputs))
        start = time.process_time()
        jax.block_until_ready(compiled(*inputs))
        print(json.dumps(time.process_time() - start))


def simulate(folder):
    inputs = np.random.default_rng(0).integers(-1, 2, (2, 1024, 1024)).astype(np.float16)
    flags = []
    for i, array in enumerate(inputs):
        np.save(folder / f"in{i}.npy", array)
        flags += ["--in", folder / f"in{i}.npy"]
    program, _ = export(folder, SIMULATED)
    seconds = measure(os.environ["TESSERA"], "run", program, *TARGET, *flags, "-o", folder / "out")[
        0
    ]
    peer = float(measure(sys.executable, "-B", __file__, folder)[1])
    for output in ("out/out0.npy", "interpreted.npy"):
        np.testing.assert_array_equal(
            np.load(folder / output), np.float32(inputs[0]) @ np.float32(inputs[1])
        )
    print(
        "\n| Simulation | Tessera, s | Interpret mode, warm, s | Times faster |\n|---|--:|--:|--:|"
    )
    print(f"| matmul, 1024^3 | {seconds:.2f} | {peer:.1f} | {peer / seconds:.0f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        interpret(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as name:
            prove(Path(name))
            simulate(Path(name))
