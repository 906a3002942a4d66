"""`tessera verify` and `tessera run` on an exported program, with arrays in and out."""

import dataclasses
import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tessera import _command
from tessera._chip import Chip
from tessera._command import Done
from tessera._errors import TesseraError
from tessera._json import Json
from tessera._options import Options


@dataclasses.dataclass(frozen=True)
class Proof:
    """The verdict on one computation, whether or not it is `ok`."""

    verdict: str  # as `verify` gives it, "error" if it gave none, or "refused" as by the compiler
    text: str  # the report
    report: Json  # what `--json` prints; empty if the command did not get that far
    kernels: Sequence[Json] = ()  # the `name` of each, with its `file` and `line` if they are known
    input_sets: Sequence[int] = ()  # the positions of those that fitted this computation
    # None if it was offered no precondition. Else why that did not fit it, or empty if it did.
    misfit: str | None = None

    def error(self) -> TesseraError:
        """What to raise for a verdict other than `ok`."""
        statuses = {"error": _command.INVALID, "inconclusive": _command.INCONCLUSIVE}
        return Done(statuses.get(self.verdict, _command.FINDING), "", self.text).error(self.report)


def note_on_unused_sets(count: int, used: Iterable[int]) -> str:
    """Empty if each of `count` input sets fitted some computation."""
    unused = sorted(set(range(count)).difference(used))
    return "".join(
        f"input set {position + 1} was not checked: no computation took arrays of just its shapes "
        "and types. JAX leaves out an argument that is static or unused.\n"
        for position in unused
    )


def note_on_unused_precondition(proofs: Iterable[Proof]) -> str:
    """Empty if the precondition fitted some computation, or none was offered it."""
    misfits = dict.fromkeys(proof.misfit for proof in proofs if proof.misfit is not None)
    if not misfits or "" in misfits:
        return ""
    reasons = "".join(f"{misfit}\n" for misfit in misfits)
    return (
        f"{reasons}`requires` was not checked: it fitted no computation. It takes the inputs that "
        "its parameters name, or else all in order; put `jax.jit` around the function that "
        "it is for.\n"
    )


def _input_set_flags(path: str, sets: Sequence[Sequence[Any]]) -> list[str]:
    """Saves the arrays beside the program. None keeps an example argument, or its shape."""

    def save(number: int, position: int, array: Any) -> str:
        if array is None:
            return ""
        name = os.path.join(os.path.dirname(path), f"set{number}.{position}.npy")
        try:
            np.save(name, array)
        except OSError as error:
            raise TesseraError(f"cannot write {name}: {error.strerror}") from None
        return name

    return [
        "--in-set=" + ",".join(save(number, *each) for each in enumerate(arrays))
        for number, arrays in enumerate(sets, 1)
    ]


def prove(path: str, chip: Chip, options: Options, sets: Sequence[Sequence[Any]]) -> Proof:
    """`sets` are further inputs, each a flat list of arrays."""
    flags = [f"--target={chip.name}", f"--proof={path}.json", *options.flags()]
    done = _command.run("verify", path, *flags, *_input_set_flags(path, sets))
    folder = os.path.join(os.path.dirname(path), "")  # which is about to be removed
    text = (str(done.error()) if done.status else done.stdout).replace(folder, "")
    if done.status == _command.INVALID or not os.path.exists(f"{path}.json"):
        return Proof("inconclusive" if done.status == _command.INCONCLUSIVE else "error", text, {})
    with open(f"{path}.json", encoding="utf-8") as file:
        report = json.loads(file.read().replace(folder, ""))
    return Proof(report["verdict"], text, report)


def simulate(path: str, chip: Chip, flags: Sequence[str]) -> Done:
    """Passes on what the kernels print, and the warnings of a run that succeeds."""
    done = _command.run("run", path, f"--target={chip.name}", "-o", os.path.dirname(path), *flags)
    for stream, text in (
        (sys.stdout, done.stdout),
        (sys.stderr, "" if done.status else done.stderr),
    ):
        if text:
            stream.write(text)
            stream.flush()
    return dataclasses.replace(done, stdout="")


def outputs(path: str, count: int) -> list[Any]:
    """Of a simulation that succeeded. A type that NumPy lacks comes as raw bytes."""
    return [np.load(os.path.join(os.path.dirname(path), f"out{i}.npy")) for i in range(count)]
