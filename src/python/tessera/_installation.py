"""Where the native `tessera` command is, and whether there is a JAX."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from tessera._errors import TesseraError

HAS_JAX = importlib.util.find_spec("jax") is not None  # Triton's users need none


def require_jax() -> None:
    if not HAS_JAX:  # src/pallas/export.c looks for Python's own words
        raise TesseraError(
            f"a TPU's kernels need JAX, and {sys.executable} says: No module named 'jax'"
        )


def command() -> str:
    """The path of the command: $TESSERA, else the one that came with this package, else PATH's.

    The wheel's `tessera` on PATH is a Python script. This gives the program behind it, which starts
    many times faster, and which learns of the caller's Python only through $TESSERA_PYTHON.
    """
    package = Path(__file__).absolute().parent
    in_wheel = package / "_native/bin/tessera"
    in_dist = package.parent.parent / "bin/tessera"  # where this package is python/tessera
    found = (
        os.environ.get("TESSERA")
        or shutil.which(in_wheel)
        or (package.parent.name == "python" and shutil.which(in_dist))
        or shutil.which("tessera")
    )
    if not found:
        raise TesseraError("cannot find the tessera command: set $TESSERA, or put it on PATH")
    return os.fspath(found)
