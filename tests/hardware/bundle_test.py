"""The Hopper bundle, on the emulator's libcuda.so.1."""

import os
import re
import subprocess
from pathlib import Path


def run_bundle(*flags):
    folders = [str(Path(os.environ[name]).parent) for name in ("LIBCUDA", "LIBCUBLAS")]
    return subprocess.run(
        [os.environ["BUNDLE"], *flags],
        env={"LD_LIBRARY_PATH": ":".join(folders)},
        capture_output=True,
        text=True,
        timeout=250,
    )


def test_checks_and_times_every_kernel():
    done = run_bundle("--allow-emulator")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"^ok wgmma_", done.stdout, re.MULTILINE)) == 80
    assert re.search(
        r"^ok gemm_\w+: [\d.]+ TFLOP/s, cuBLAS [\d.]+, \d+%$", done.stdout, re.MULTILINE
    )


def test_does_not_take_the_emulator_for_a_card():
    done = run_bundle()
    assert done.returncode == 2
    assert "libcuda.so.1 is the emulator" in done.stderr


def test_needs_no_library_but_libc():
    names = set(
        re.findall(rb"\0(lib[\w+-]+)\.so\.\d+(?=\0)", Path(os.environ["BUNDLE"]).read_bytes())
    )
    assert b"libc" in names
    assert names <= {b"libc", b"libm", b"libdl", b"libpthread", b"libcuda", b"libcublas"}
