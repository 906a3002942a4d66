"""Times `.tes` to Mosaic beside Pallas's export of JAX's own kernel for the same job."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

RUNS = 5

# It prints how long the trace and the lowering took, without Python's and JAX's start-up.
PALLAS = """
import functools, time
import jax
from jax.experimental.pallas.ops.tpu import flash_attention, matmul
shape = lambda *dims: jax.ShapeDtypeStruct(dims, jax.numpy.bfloat16)
function, arguments = {job}
device = jax.sharding.AbstractDevice("TPU v5 lite", 1, "tpu")
with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device)):
    start = time.perf_counter()
    text = jax.export.export(jax.jit(function), platforms=["tpu"])(*arguments).mlir_module()
    print(time.perf_counter() - start)
assert "tpu_custom_call" in text
"""

JOBS = {
    "examples/matmul.tes": (
        "functools.partial(matmul.matmul, block_shape=(128, 256), block_k=512), "
        "[shape(4096, 4096)] * 2"
    ),
    "examples/tpu/flash_attention.tes": (
        "functools.partial(flash_attention.flash_attention, causal=True), "
        "[shape(1, 4, 1024, 128)] * 3"
    ),
}


def timed(command):
    """The process's seconds, and its output."""
    start = time.perf_counter()
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, done.stdout


def main():
    print(f"Median of {RUNS} cold processes, in ms.\n")
    print("| Kernel | tessera compile | Pallas process | Its trace and lowering | Times faster |")
    print("|---|---|---|---|---|")
    for source, job in JOBS.items():
        with tempfile.TemporaryDirectory() as out:
            command = [os.environ["TESSERA"], "compile", source, "--target", "tpu_v5e", "-o", out]
            ours = statistics.median(timed(command)[0] for _ in range(RUNS))
        runs = [timed([sys.executable, "-c", PALLAS.format(job=job)]) for _ in range(RUNS)]
        cold = statistics.median(seconds for seconds, _ in runs)
        lowering = statistics.median(float(output) for _, output in runs)
        print(
            f"| {source} | {ours * 1e3:.1f} | {cold * 1e3:.0f} | {lowering * 1e3:.0f} "
            f"| {cold / ours:.0f} and {lowering / ours:.1f} |"
        )


if __name__ == "__main__":
    main()
