"""Verifying and simulating a JAX function from a test, on the caller's own JAX.

A call exports the function in this process, to a temporary folder, and runs the `tessera` command
on that file. The command's exit status becomes a result or one of the errors in `_errors`.

Each call starts the command once, and once more to look up a `target=`. It clears JAX's caches
before and after the export, so the caller's own jitted functions are compiled again. The chip and
the patches are those of the whole process: calls from several threads must not overlap.
"""

import contextlib
import functools
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal

import jax
import numpy as np

from tessera import _export, _target
from tessera._errors import InconclusiveError, TesseraError, VerificationError
from tessera._jax import versions
from tessera._json import Json
from tessera._stablehlo import UnsupportedError
from tessera._target import Chip, questions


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


@functools.cache
def _tell_once(note: str) -> None:
    """Through logging, since a warning would fail a suite that runs with `-W error`."""
    logging.getLogger("tessera").warning("%s", note)


def _find_chip(target: str) -> Chip:
    rows = [row for row in json.loads(_run("targets", "--json")) if row["family"] == "tpu"]
    for row in rows:
        if row["name"] == target:
            return Chip(target, row["device_kind"], row["cores"])
    raise TesseraError(f"no TPU is called {target!r}; there are {[row['name'] for row in rows]}")


@contextlib.contextmanager
def _fresh_caches() -> Iterator[None]:
    """A trace made for one chip, or for the verifier, must not be reused for another."""
    jax.clear_caches()
    try:
        yield
    finally:
        jax.clear_caches()


@contextlib.contextmanager
def target(name: str) -> Iterator[None]:
    """Inside, JAX's devices say that they are this TPU, and it is the default target.

    Build the function here, and import here any module that asks for the chip as it loads.
    """
    with _fresh_caches(), _target.impersonating(_find_chip(name)):
        yield


def _choose_chip(name: str | None) -> Chip:
    chip = _target.current() if name is None else _find_chip(name)
    if chip is None:
        raise TypeError("give target=, or call this inside `with tessera.target(...)`")
    return chip


def _raise_doubts(doubts: list[questions.Doubt], chip: Chip, *, strict: bool) -> list[Json]:
    """Raises or warns if the function may not be the one that the target would get."""
    advice = (
        f"so the function may be built for another chip; import and build it inside "
        f'`with tessera.target("{chip.name}"):`'
    )
    listed: list[Json] = []
    for doubt in sorted(doubts, key=lambda doubt: not doubt.is_sure):
        text = f"{doubt.text}, {advice}"
        if doubt.is_sure or strict:
            raise InconclusiveError(f"{doubt.file}:{doubt.line}: {text}")
        warnings.warn_explicit(text, UserWarning, doubt.file, doubt.line)
        listed.append({"file": doubt.file, "line": doubt.line, "text": text, "kind": "other_chip"})
    return listed


@contextlib.contextmanager
def _program_path(function: Callable[..., Any]) -> Iterator[str]:
    name = getattr(function, "__name__", "")
    try:
        directory = tempfile.TemporaryDirectory(prefix="tessera.")
    except OSError as error:
        raise TesseraError(f"cannot create a temporary directory: {error}") from None
    with directory:
        yield os.path.join(directory.name, f"{name if name.isidentifier() else 'program'}.tsx")


def _export_to(
    path: str, built: _export.Built, chip: Chip, *, strict: bool = False
) -> tuple[Any, list[Json]]:
    """Gives the shapes of the results, and warnings for the proof."""
    start = questions.now()
    try:
        with _fresh_caches():
            lowered = _export.export(lambda: built, chip, path, {}, _export.Origin(None, ["."]))
    except UnsupportedError as error:
        raise InconclusiveError(str(error)) from None
    except _export.WriteError as error:
        raise TesseraError(str(error)) from None
    if note := versions.note_if_untested():
        _tell_once(note)
    doubts = questions.doubts(lowered.code, chip.device_kind, start)
    return lowered.results, _raise_doubts(doubts, chip, strict=strict)


def verify(
    fn: Callable[..., Any],
    *args: Any,
    target: str | None = None,
    launches: int = 1,
    dma_order: Literal["any", "route"] = "any",
    engine: Literal["auto", "reduced", "full"] = "auto",
    waivers: str | os.PathLike[str] | None = None,
    strict: bool = False,
) -> dict[str, Any]:
    """Proves the kernels that `fn(*args)` launches, and returns the proof as `--json` prints it.

    An argument that control does not read may be a `jax.ShapeDtypeStruct`. With `strict`, any
    warning makes the verdict inconclusive.

    Raises:
        VerificationError: with the report, if there is a finding.
        InconclusiveError: if there is neither a finding nor a proof, or if `fn` was built by code
            that asked for the chip outside `tessera.target`.
    """
    chip = _choose_chip(target)
    with _program_path(fn) as path:
        _, doubts = _export_to(path, (fn, args), chip, strict=strict)
        proof = f"{path}.json"
        flags = [f"--launches={launches}", f"--dma-order={dma_order}", f"--engine={engine}"]
        flags += [f"--waivers={os.fspath(waivers)}"] if waivers else []
        flags += ["--strict"] if strict else []
        _run("verify", path, f"--target={chip.name}", f"--proof={proof}", *flags, proof=proof)
        report = _read_json(proof)
    report["warnings"] += doubts
    return report


def simulate(fn: Callable[..., Any], *args: Any, target: str | None = None) -> Any:
    """Returns what `fn(*args)` would on the target, with NumPy arrays as the leaves.

    Raises:
        VerificationError: if the run deadlocks or goes out of bounds.
    """
    chip = _choose_chip(target)
    with _program_path(fn) as path:
        results, _ = _export_to(path, (fn, args), chip)
        directory = os.path.dirname(path)
        _run("run", path, f"--target={chip.name}", "-o", directory)
        shapes, tree = jax.tree.flatten(results)
        arrays = [np.load(os.path.join(directory, f"out{i}.npy")) for i in range(len(shapes))]
    typed = [
        array.view(shape.dtype) if array.dtype.kind == "V" else array
        for array, shape in zip(arrays, shapes, strict=True)
    ]
    return jax.tree.unflatten(tree, typed)
