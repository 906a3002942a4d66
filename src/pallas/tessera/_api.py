"""Verifying and simulating a JAX function from a test, on the caller's own JAX."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, Literal

import jax
import numpy as np

from tessera import _chip, _export
from tessera._stablehlo import UnsupportedError


class TesseraError(Exception):
    """Tessera refused the program or could not run. The message is its report."""


class VerificationError(TesseraError, AssertionError):
    """The kernel is wrong. `report` is the object that `tessera verify --json` prints."""

    def __init__(self, message: str, report: dict[str, Any]) -> None:
        super().__init__(message)
        self.report = report


class InconclusiveError(TesseraError):
    """Something was not modelled, or a budget ran out."""


def _binary() -> str:
    beside = os.path.join(os.path.dirname(__file__), "..", "..", "..", "bin", "tessera")
    found = os.environ.get("TESSERA") or shutil.which(beside) or shutil.which("tessera")
    if not found:
        raise TesseraError("cannot find the tessera command: set $TESSERA, or put it on PATH")
    return found


def _run(*arguments: str, proof: str | None = None) -> str:
    environment = {"TESSERA_PYTHON": sys.executable, **os.environ}
    done = subprocess.run(
        [_binary(), *arguments], capture_output=True, text=True, env=environment, check=False
    )
    message = done.stdout + done.stderr
    if done.returncode == 1:
        raise VerificationError(message, _read_json(proof) if proof else {})
    if done.returncode != 0:
        raise (InconclusiveError if done.returncode == 3 else TesseraError)(message)
    return done.stdout


def _read_json(path: str) -> dict[str, Any]:
    with open(path, encoding="utf-8") as file:
        return dict(json.load(file))


def _find_chip(target: str) -> _chip.Chip:
    rows = [row for row in json.loads(_run("targets", "--json")) if row["family"] == "tpu"]
    for row in rows:
        if row["name"] == target:
            return _chip.Chip(target, row["device_kind"], row["cores"])
    raise TesseraError(f"no TPU is called {target!r}; there are {[row['name'] for row in rows]}")


@contextlib.contextmanager
def _exported(built: _export.Built, target: str) -> Iterator[tuple[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="tessera.") as directory:
        name = getattr(built[0], "__name__", "")
        path = os.path.join(directory, f"{name if name.isidentifier() else 'program'}.tsx")
        # A trace made for one chip, or for the verifier, must not be reused for another.
        jax.clear_caches()
        try:
            results = _export.export(lambda: built, _find_chip(target), path, {})
        except UnsupportedError as error:
            raise InconclusiveError(str(error)) from None
        finally:
            jax.clear_caches()
        yield path, results


def verify(
    fn: Callable[..., Any],
    *args: Any,
    target: str,
    launches: int = 1,
    dma_order: Literal["any", "route"] = "any",
    engine: Literal["auto", "reduced", "full"] = "auto",
    waivers: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Proves the kernels that `fn(*args)` launches, and returns the proof as `--json` prints it.

    An argument that control does not read may be a `jax.ShapeDtypeStruct`.

    Raises:
        VerificationError: with the report, if there is a finding.
        InconclusiveError: if there is neither a finding nor a proof.
    """
    with _exported((fn, args), target) as (path, _):
        proof = f"{path}.json"
        flags = [f"--launches={launches}", f"--dma-order={dma_order}", f"--engine={engine}"]
        flags += [f"--waivers={os.fspath(waivers)}"] if waivers else []
        _run("verify", path, f"--target={target}", f"--proof={proof}", *flags, proof=proof)
        return _read_json(proof)


def simulate(fn: Callable[..., Any], *args: Any, target: str) -> Any:
    """Returns what `fn(*args)` would on the target, with NumPy arrays as the leaves.

    Raises:
        VerificationError: if the run deadlocks or goes out of bounds.
    """
    with _exported((fn, args), target) as (path, results):
        directory = os.path.dirname(path)
        _run("run", path, f"--target={target}", "-o", directory)
        shapes, tree = jax.tree.flatten(results)
        arrays = [np.load(os.path.join(directory, f"out{i}.npy")) for i in range(len(shapes))]
    typed = [
        array.view(shape.dtype) if array.dtype.kind == "V" else array
        for array, shape in zip(arrays, shapes, strict=True)
    ]
    return jax.tree.unflatten(tree, typed)
