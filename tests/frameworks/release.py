"""An unpacked package of Hopper kernels, with its runtime on the path and an emulated card."""

import ctypes
import os
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

M, N, K = 136, 72, 96

SOURCES = {
    # Two outputs, of which one is an input.
    "update": """kernel update(x: f32[8, 128], total: f32[8, 128])
        -> (same: bool[8, 128], new_total: f32[8, 128] aliases total) {
      same[...] = x == total
      new_total[...] = total + x
    }""",
    "widen": "kernel widen(x: f8e4m3fn[128]) -> (y: f32[128]) { y[...] = f32(x) }",
}


def integers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(np.float32)


def emulator():
    """Once it is loaded, the launcher finds it under the driver's name."""
    return ctypes.CDLL(Path("src/emulator/libcuda.so.1").absolute())


def add_kernel(folder, name, source, *flags):
    common = [source, "--target", "gpu_h100", "--name", name, *flags]
    cli.tessera("compile", *common, "-o", folder / "built")
    cli.tessera("verify", *common, "--proof", folder / f"{name}.proof")
    return ["--kernel", folder / f"built/{name}.json", "--proof", folder / f"{name}.proof"]


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    kernels = add_kernel(
        folder, "matmul", "examples/matmul.tes", f"-DM={M}", f"-DN={N}", f"-DK={K}"
    )
    kernels += add_kernel(folder, "transpose", "examples/hopper/transpose.ptx")
    for name, text in SOURCES.items():
        (folder / f"{name}.tes").write_text(text)
        kernels += add_kernel(folder, name, folder / f"{name}.tes")
    cli.tessera("package", "-o", folder / "release.tar.gz", *kernels)
    with tarfile.open(folder / "release.tar.gz") as archive:
        archive.extractall(folder / "release", filter="data")
    sys.path.insert(0, str(folder / "release/runtime"))
    os.environ["CC"] = f"{os.environ['TESSERA_CC']} -Wall -Wextra -Werror"
    emulator()
    return folder / "release"


def sample(release, module):
    """The manual's lines that call a kernel with that module."""
    blocks = Path("docs/runtime.md").read_text().split("```")
    (block,) = [b for b in blocks if b.startswith("python") and f"import {module}" in b]
    return block.removeprefix("python").replace('"release"', repr(str(release)))
