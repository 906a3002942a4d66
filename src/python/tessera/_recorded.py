"""Records a function that launches Triton kernels, for the command and for the API."""

import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tessera import _command, _installation, _proofs, _requires, _triton
from tessera._chip import Chip
from tessera._errors import TesseraError
from tessera._jax import folders
from tessera._triton import arrays

Run = Callable[[str], _command.Done]  # simulates the program at a path, into the folder of that


def through(command: Sequence[str], chip: Chip, flags: Sequence[str]) -> Run:
    """For the exporter, whose own caller is the command."""

    def run(path: str) -> _command.Done:
        words = [
            *command,
            "run",
            path,
            f"--target={chip.name}",
            "-o",
            os.path.dirname(path),
            *flags,
        ]
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
        return _command.Done(done.returncode, done.stdout, done.stderr)

    return run


def _simulator(chip: Chip, run: Run, failures: list[_command.Done]) -> _triton.Simulate:
    def simulate(launch: _triton.Launch) -> None:
        program = _triton.Program.of(launch, chip)
        with _command.program_path(launch.name) as path:
            program.save(path, launch.contents(), {})
            done = run(path)
            if done.status in (_command.FINDING, _command.INCONCLUSIVE):
                failures.append(done)
                raise _triton.StoppedError
            if done.status:
                raise done.error()
            launch.store(_proofs.outputs(path, len(program.outputs)))

    return simulate


def may_launch_triton(chip: Chip, arguments: Sequence[Any]) -> bool:
    """Whether a function that has been built is to be run as it is, before JAX may trace it."""
    if not chip.is_gpu or not _installation.HAS_JAX:
        return chip.is_gpu
    leaves = _triton.leaves(arguments)
    is_for_jax = any(type(leaf).__module__.startswith("jax") for leaf in leaves)
    return "triton" in sys.modules and not is_for_jax


def _came_through_jax(error: Exception) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(folders.is_internal_file(frame.f_code.co_filename) for frame, _ in frames)


def record(
    built: tuple[Callable[..., Any], Sequence[Any]],
    program: _triton.Program,
    chip: Chip,
    run: Run,
    *,
    needs_results: bool,
) -> tuple[_triton.Recording, _command.Done | None] | None:
    """Also gives the simulation that stopped it, if one did. None if the function is JAX's."""
    failures: list[_command.Done] = []
    simulate = _simulator(chip, run, failures)
    recording = _triton.Recording(chip, program, simulate, needs_results=needs_results)
    try:
        recording.record(*built)
    except Exception as error:
        if recording.launch_count or not _came_through_jax(error):
            raise
    if recording.launch_count:
        return recording, next(iter(failures), None)
    if not _installation.HAS_JAX:
        raise TesseraError(
            "the function launches no Triton kernel, and there is no JAX to trace it"
        )
    return None


def refusal_of(requires: _requires.Function) -> TesseraError:
    """Inputs that were drawn would meet the launches that were recorded for others."""
    return _requires.source_of(requires).error(
        "a function that launches Triton kernels takes no precondition: its Python runs once, and "
        "would launch otherwise for other inputs; verify it with each set of inputs instead"
    )


def load_inputs(arguments: Sequence[Any], paths: Sequence[str]) -> None:
    """Stores each .npy file in the array at its position. An empty path leaves that one alone."""
    examples = list(filter(_triton.is_array, _triton.leaves(arguments)))
    if paths and len(paths) != len(examples):
        raise TesseraError(
            f"the function takes {len(examples)} arrays, but --in gives {len(paths)}"
        )
    for path, example in zip(paths, examples, strict=False):
        if not path:
            continue
        try:
            given = np.load(path)
        except (OSError, ValueError, EOFError) as error:
            raise TesseraError(f"cannot read {path}: {error}") from None
        target, dtype = arrays.elements(example), arrays.dtype_of(example)
        is_raw = given.dtype.kind == "V" and given.itemsize == target.itemsize
        if given.shape != target.shape or not (is_raw or str(given.dtype) == dtype):
            raise TesseraError(
                f"{path} holds {given.dtype}{list(given.shape)}, "
                f"but the function takes {dtype}{list(target.shape)}"
            )
        if not target.flags.writeable:
            raise TesseraError(f"{path} cannot replace an example argument that is read-only")
        target[...] = given.view(target.dtype)
