"""What the tests of both front ends share."""

import json
import struct
import subprocess
import sys
from pathlib import Path

from tests.harness import cli

KERNELS = Path("tests/gpu_python/kernels")
GPU = "gpu_h100"


def export(source, folder, *flags, **options):
    """The header of the program that a file exports, and the bytes of its blobs."""
    path = Path(folder) / "program.tsx"
    cli.tessera("export", source, "--target", GPU, "-o", path, *flags, **options)
    data = path.read_bytes()
    blobs = 24 + struct.unpack_from("<Q", data, 16)[0]
    return json.loads(data[24:blobs]), data[blobs:]


def header(source, folder, *flags, **options):
    return export(source, folder, *flags, **options)[0]


def launches(program):
    for step in program["steps"]:
        if step["kind"] == "ptx":
            yield step
        for block in step.get("blocks", []):
            yield from launches(block)


def line_of(source, text):
    (number,) = (
        n for n, line in enumerate(Path(source).read_text().splitlines(), 1) if text in line
    )
    return number


def run_pytest(folder, text):
    """What pytest prints of a test file, with the plugin's flag."""
    (folder / "test_kernels.py").write_text(text)
    command = [sys.executable, "-m", "pytest", "-p", "pytest_tessera", f"--tessera={GPU}", "-rA"]
    return subprocess.run([*command, folder], capture_output=True, text=True, check=False).stdout
