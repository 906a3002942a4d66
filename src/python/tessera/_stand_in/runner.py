"""Each run of one program in the chip's place: its simulation, its proof, and telling of that."""

import contextlib
import dataclasses
import functools
import hashlib
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from tessera import _command, _proofs
from tessera._container import WriteError
from tessera._errors import TesseraError
from tessera._json import Json
from tessera._options import Options
from tessera._proofs import Proof
from tessera._stand_in import setting
from tessera._stand_in.setting import Setting


class Savable(Protocol):
    """An exported program that can be saved with any inputs."""

    def kernels(self) -> list[Json]: ...

    def save(self, path: str, examples: Sequence[Any], rest: Json) -> None: ...


@dataclasses.dataclass(frozen=True)
class Fit:
    """A program, with the precondition of some options if that fits it."""

    program: Savable
    misfit: str | None = None  # as a proof has it
    precondition: Hashable = None  # equal for two that say the same
    is_met_by: Callable[[Sequence[Any]], bool] = lambda _: True


def _digest(arrays: Sequence[Any]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.digest()


@dataclasses.dataclass(frozen=True)
class _Kept:
    """The last proof, and what it was made for."""

    proof: Proof
    options: Options
    precondition: Hashable
    inputs: bytes | None  # their digest, unless it is a proof for all, or for all that are valid


class Runner:
    """A front end overrides the first four methods where it has more to say."""

    def __init__(self, name: str, program: Savable, output_count: int, made_in: Setting) -> None:
        self._name = name
        self._program = program
        self._output_count = output_count
        self._made_in = made_in
        self._kept: _Kept | None = None

    def check(self) -> None:
        """Raises what the chip's compiler would. A GPU's kernels have been compiled already."""

    def _sets_that_fit(self, _options: Options, _inputs: Sequence[Any]) -> dict[int, list[Any]]:
        return {}

    def _amended(self, proof: Proof, _options: Options) -> Proof:
        return proof

    def _fit(self, options: Options) -> Fit:
        refusal = f"{self._name}: a launch of Triton's takes no precondition"
        return Fit(self._program, refusal if "requires" in options.given else None)

    def prove(self, inputs: Sequence[Any]) -> None:
        """For a run whose results nobody wants."""
        now = setting.current() or self._made_in
        fit = self._fit(now.options)
        with self._saved(fit.program, inputs) as path:
            self._tell(now, self._prove(path, now.options, fit, inputs))

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        now = setting.current() or self._made_in
        fit = self._fit(now.options)
        with self._saved(fit.program, inputs) as path:
            done = self._simulate(path, now.options)
            if done.status == _command.INVALID:
                self.check()  # if it compiles, the failure is Tessera's own
                failure = Proof("error", f"the simulation failed: {done.error()}", {})
                raise self._tell(now, failure).error()
            proof = self._prove(path, now.options, fit, inputs)
            if done.status and proof.verdict == "ok":  # by a waiver, or for want of a budget
                verdict = "inconclusive" if done.status > 0 else "error"
                text = f"the simulation stopped: {done.error()}"
                proof = Proof(verdict, text, {}, misfit=fit.misfit)
            proof = self._tell(now, proof)
            if done.status or proof.verdict == "error":
                raise proof.error()
            return _proofs.outputs(path, self._output_count)

    @contextlib.contextmanager
    def _saved(self, program: Savable, inputs: Sequence[Any]) -> Iterator[str]:
        with _command.program_path(self._name) as path:
            try:
                program.save(path, inputs, {})
            except WriteError as error:
                raise TesseraError(str(error)) from None
            yield path

    def _simulate(self, path: str, options: Options) -> _command.Done:
        """The budgets are a proof's, so they only ever give a simulation more."""
        done = _proofs.simulate(path, self._made_in.chip, [])
        if done.status == _command.INCONCLUSIVE and options.budget_flags():
            return _proofs.simulate(path, self._made_in.chip, options.budget_flags())
        return done

    def _prove(self, path: str, options: Options, fit: Fit, inputs: Sequence[Any]) -> Proof:
        kept = self._kept
        digest = functools.cache(lambda: _digest(inputs))  # inputs may be gigabytes
        is_alike = kept and kept.options is options and kept.precondition == fit.precondition
        if (
            kept
            and is_alike
            and (kept.inputs == digest() if kept.inputs else fit.is_met_by(inputs))
        ):
            return kept.proof
        sets = self._sets_that_fit(options, inputs)
        own = options.without("counterexample")
        if fit.precondition and (folder := options.given.get("counterexample")):
            key = hashlib.sha256(
                repr((self._program.kernels(), fit.precondition, digest())).encode()
            )
            name = f"{self._name}.{key.hexdigest()[:8]}"
            own = own.updated({"counterexample": os.path.join(folder, name)})
        proof = self._amended(self._prove_with_timeline(path, own, list(sets.values())), options)
        proof = dataclasses.replace(proof, input_sets=tuple(sets), misfit=fit.misfit)
        is_for_all = proof.verdict == "ok" and proof.report["scope"].get("inputs") in (
            "all",
            "valid",
        )
        self._kept = _Kept(proof, options, fit.precondition, None if is_for_all else digest())
        return proof

    def _prove_with_timeline(self, path: str, options: Options, sets: list[list[Any]]) -> Proof:
        """`html` is a folder here, which gets a page for each computation that has a finding."""
        proof = _proofs.prove(path, self._made_in.chip, options.without("html"), sets)
        folder = options.given.get("html")
        if not folder or proof.verdict in ("ok", "inconclusive", "error"):
            return proof
        os.makedirs(folder, exist_ok=True)
        name = f"{self._name}.{hashlib.sha256(proof.text.encode()).hexdigest()[:8]}.html"
        with_page = options.updated({"html": os.path.join(folder, name)})
        return _proofs.prove(path, self._made_in.chip, with_page, sets)

    def _tell(self, now: Setting, proof: Proof) -> Proof:
        return setting.tell(now, dataclasses.replace(proof, kernels=self._program.kernels()))
