"""One computation that holds a kernel, from its lowering to each of its runs."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from tessera import _command, _controls, _export, _proofs, _target
from tessera._errors import TesseraError
from tessera._jax import compilation
from tessera._json import Json
from tessera._options import Options
from tessera._proofs import Proof
from tessera._stablehlo import KERNEL, UnsupportedError
from tessera._stand_in import setting
from tessera._stand_in.setting import Setting

_HERE = _export.Origin(None, ["."])
_CONTROLS_IGNORED = (
    "the verifier's controls had no effect, since this computation was transformed outside a jit; "
    "put `jax.jit` around it"
)


class RefusedError(jax.errors.JaxRuntimeError, TesseraError):  # type: ignore[misc]
    """The program does not compile for the chip. Tests expect that of XLA as a JaxRuntimeError."""


def _refusal(message: str) -> RefusedError:
    """It opens as XLA's does, since tests and autotuners look for those words."""
    if re.search(r"\b[VS]MEM\b", message):
        return RefusedError(f"RESOURCE_EXHAUSTED: Ran out of memory: {message}")
    return RefusedError(f"INVALID_ARGUMENT: {message}")


def _digest(arrays: Sequence[Any]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.digest()


def _sets_that_fit(options: Options, inputs: Sequence[Any]) -> dict[int, list[Any]]:
    """By position. A test launches many computations, so a set is for those with such arrays."""

    def fits(arrays: Sequence[Any]) -> bool:
        return len(arrays) == len(inputs) and all(
            array is None or (array.shape, array.dtype) == (own.shape, own.dtype)
            for array, own in zip(arrays, inputs, strict=True)
        )

    sets = map(_export.example_arrays, options.given.get("input_sets", ()))
    return {position: arrays for position, arrays in enumerate(sets) if fits(arrays)}


@dataclasses.dataclass(frozen=True)
class _Kept:
    """The last proof, and what it was made for."""

    proof: Proof
    options: Options
    inputs: bytes | None  # their digest, unless it is a proof for all


class _Computation:
    """A `compilation.Program`."""

    def __init__(self, passes: Sequence[_export.Pass], made_in: Setting, *, lacks_controls: bool):
        self._made_in = made_in
        self._lacks_controls = lacks_controls
        self._name = passes[0].name()
        self._kept: _Kept | None = None
        self._program: _export.Program | None = None
        self._why_not_modelled = ""
        try:
            self._program = _command.apart(lambda: _export.Program(passes, made_in.chip))
        except UnsupportedError as error:
            self._why_not_modelled = str(error)

    def layout(self) -> compilation.Layout | None:
        if self._program is None or not self._program.shipped["mesh"]:
            return None
        shipped = self._program.shipped
        splits = ([port["splits"] for port in shipped[key]] for key in ("inputs", "outputs"))
        return compilation.Layout(shipped["mesh"], *splits)

    def check(self) -> None:
        if self._program is None:
            return
        with self._saved(self._program, [None] * len(self._program.shipped["inputs"])) as path:
            target = f"--target={self._made_in.chip.name}"
            done = _command.run("compile", path, target, "-o", os.path.dirname(path))
        if done.status == _command.INVALID:
            text = done.stderr.replace(os.path.join(os.path.dirname(path), ""), "")
            setting.let_overhear(Proof("refused", text, {}, self._program.kernels()))
            raise _refusal(done.stderr)

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        now = setting.current() or self._made_in
        if self._program is None:
            raise self._tell(now, Proof("inconclusive", self._why_not_modelled, {})).error()
        with self._saved(self._program, inputs) as path:
            done = self._simulate(path, now.options)
            if done.status == _command.INVALID:
                self.check()  # if it compiles, the failure is Tessera's own
                failure = Proof("error", f"the simulation failed: {done.error()}", {})
                raise self._tell(now, failure).error()
            proof = self._prove(path, now.options, inputs)
            if done.status and proof.verdict == "ok":  # by a waiver, or for want of a budget
                verdict = "inconclusive" if done.status > 0 else "error"
                proof = Proof(verdict, f"the simulation stopped: {done.error()}", {})
            proof = self._tell(now, proof)
            if done.status or proof.verdict == "error":
                raise proof.error()
            return _proofs.outputs(path, len(self._program.shipped["outputs"]))

    @contextlib.contextmanager
    def _saved(self, program: _export.Program, inputs: Sequence[Any]) -> Iterator[str]:
        with _command.program_path(self._name) as path:
            try:
                program.save(path, inputs, {})
            except _export.WriteError as error:
                raise TesseraError(str(error)) from None
            yield path

    def _simulate(self, path: str, options: Options) -> _command.Done:
        """The budgets are a proof's, so they only ever give a simulation more."""
        done = _proofs.simulate(path, self._made_in.chip, [])
        if done.status == _command.INCONCLUSIVE and options.budget_flags():
            return _proofs.simulate(path, self._made_in.chip, options.budget_flags())
        return done

    def _prove(self, path: str, options: Options, inputs: Sequence[Any]) -> Proof:
        kept = self._kept
        digest = functools.cache(lambda: _digest(inputs))  # inputs may be gigabytes
        if kept and kept.options is options and (kept.inputs is None or kept.inputs == digest()):
            return kept.proof
        sets = _sets_that_fit(options, inputs)
        proof = self._prove_with_timeline(path, options, list(sets.values()))
        if self._lacks_controls and proof.verdict == "ok":
            warnings = [*proof.report["warnings"], {"kind": "controls", "text": _CONTROLS_IGNORED}]
            verdict = "inconclusive" if options.given.get("strict") else "ok"
            report = {**proof.report, "verdict": verdict, "warnings": warnings}
            proof = Proof(verdict, f"warning: {_CONTROLS_IGNORED}\n{proof.text}", report)
        proof = dataclasses.replace(proof, input_sets=tuple(sets))
        is_for_all = proof.verdict == "ok" and proof.report["scope"].get("inputs") == "all"
        self._kept = _Kept(proof, options, None if is_for_all else digest())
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
        kernels: list[Json] = self._program.kernels() if self._program else [{"name": self._name}]
        proof = dataclasses.replace(proof, kernels=kernels)
        setting.let_overhear(proof, listener=now)
        now.listen(proof)
        return proof


def _lower(traced: compilation.Traced) -> _export.Pass:
    return _export.Pass.of(traced, _HERE, traced.to_stablehlo)


def _lower_for_verifier(traced: compilation.Traced) -> _export.Pass | None:
    """None if the computation cannot be traced again."""
    jax.clear_caches()
    tracing = _controls.Tracing(for_verifier=True)
    try:
        with _controls.during(tracing):
            again = traced.again()
            return _lower(again) if again and tracing.met_control else None
    finally:
        jax.clear_caches()


def _compiler(
    made_in: Setting, traced: compilation.Traced
) -> Callable[[], compilation.Program] | None:
    passes = [_lower(traced)]
    if f"@{KERNEL}(" not in passes[0].stablehlo:
        return None
    has_controls = _controls.are_used_by(passes[0].code)
    if has_controls and (for_verifier := _lower_for_verifier(traced)):
        passes.append(for_verifier)
    return lambda: _Computation(passes, made_in, lacks_controls=has_controls and len(passes) == 1)


@contextlib.contextmanager
def standing_in(outermost: Setting) -> Iterator[None]:
    """Inside, JAX sees the setting's chip, and its kernels run here. This makes no devices."""
    with (
        _target.impersonating(outermost.chip),
        compilation.compiling_with(functools.partial(_compiler, outermost)),
        setting.applied(outermost),
    ):
        yield
