"""How `tessera cost` has libtpu build a program: `python -m tessera._libtpu FOLDER CHIP N`.

FOLDER holds `program.mlir`, for N devices. CHIP is their row of `tessera targets --json`.
This writes `version` there once it has found libtpu, and `refusal` if libtpu refuses the program.
src/cli/tpu_compiler.c is the other end. It sets libtpu's environment, and reads the dumps.
"""

import importlib.metadata
import json
import sys
from pathlib import Path

from tessera._chip import Chip


def _main(folder: Path, chip: Chip, devices: int) -> None:
    (folder / "version").write_text(importlib.metadata.version("libtpu"), encoding="utf-8")
    from tessera._jax import (
        tpu_compiler,  # noqa: PLC0415 - a Python without libtpu may lack JAX too
    )

    try:
        tpu_compiler.build((folder / "program.mlir").read_text(encoding="utf-8"), chip, devices)
    except tpu_compiler.RefusedError as error:
        (folder / "refusal").write_text(str(error), encoding="utf-8")


if __name__ == "__main__":
    _main(Path(sys.argv[1]), Chip.from_row(json.loads(sys.argv[2])), int(sys.argv[3]))
