"""Runs Hopper kernels on the machine and on the emulator."""

import ml_dtypes
import numpy as np

from tests.harness import cli

TYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
}
MATMUL = "examples/matmul.tes"


def defines(**values):
    def spell(value):
        return str(value).lower() if isinstance(value, bool) else str(value)

    return [flag for name, value in values.items() for flag in ("-D", f"{name}={spell(value)}")]


def write(folder, text):
    path = folder / "kernel.tes"
    path.write_text(text)
    return path


def integers(shape, dtype, seed=0, limit=3):
    """Small enough for every sum of products to be exact."""
    return np.random.default_rng(seed).integers(-limit, limit + 1, shape).astype(dtype)


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def compile_kernel(source, folder, *flags, status=0):
    command = ["compile", source, "--target", "gpu_h100", "-o", folder / "built", *flags]
    return cli.tessera(*command, status=status)


def run(source, folder, inputs, place, *flags):
    outputs = cli.run(source, folder, "--on", place, *flags, inputs=inputs, target="gpu_h100")
    return [out.view(ml_dtypes.bfloat16) if out.dtype == "V2" else out for out in outputs]


def check(source, folder, inputs, expected, *flags, rtol=0.0, atol=0.0):
    """The expanded IR and the PTX give `expected`, ptxas has no remark, and SPIN proves it."""
    for place in ["machine", "emulator"]:
        outputs = run(source, folder, inputs, place, *flags)
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(
                actual.astype(np.float64),
                np.asarray(wanted).astype(actual.dtype).astype(np.float64),
                rtol=rtol,
                atol=atol,
                err_msg=f"on the {place}",
            )
    compile_kernel(source, folder, *flags)
    report = cli.verify(source, *flags, *cli.input_flags(folder, inputs), target="gpu_h100")
    assert report["verdict"] == "ok", report["text"]


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)
