"""One computation that holds a kernel, from its lowering to the program that is run."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from tessera import _command, _controls, _export, _target
from tessera._errors import TesseraError
from tessera._jax import compilation, mosaic_gpu
from tessera._options import Options
from tessera._proofs import Proof
from tessera._requires import PreconditionError
from tessera._stablehlo import KERNELS, UnsupportedError
from tessera._stand_in import setting
from tessera._stand_in.runner import Fit, Runner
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


class _NotModelled:
    """A `compilation.Program` that is inconclusive whenever it is run."""

    def __init__(self, name: str, reason: str, made_in: Setting) -> None:
        self._proof = Proof("inconclusive", reason, {}, [{"name": name}])
        self._made_in = made_in

    def layout(self) -> None:
        """That is not known."""

    def check(self) -> None:
        """Nor is whether it would compile."""

    def run(self, _inputs: Sequence[Any], /) -> list[Any]:
        raise setting.tell(setting.current() or self._made_in, self._proof).error()


class _Computation(Runner):
    """A `compilation.Program`."""

    def __init__(
        self, name: str, program: _export.Program, made_in: Setting, *, lacks_controls: bool
    ):
        super().__init__(name, program, len(program.shipped["outputs"]), made_in)
        self._shipped = program.shipped
        self._requiring = functools.lru_cache(maxsize=1)(program.requiring)
        self._lacks_controls = lacks_controls

    def layout(self) -> compilation.Layout | None:
        if not self._shipped["mesh"]:
            return None
        splits = ([port["splits"] for port in self._shipped[key]] for key in ("inputs", "outputs"))
        return compilation.Layout(self._shipped["mesh"], *splits)

    def check(self) -> None:
        if self._made_in.chip.is_gpu:
            return
        with self._saved(self._program, [None] * len(self._shipped["inputs"])) as path:
            target = f"--target={self._made_in.chip.name}"
            done = _command.run("compile", path, target, "-o", os.path.dirname(path))
        if done.status == _command.INVALID:
            text = done.stderr.replace(os.path.join(os.path.dirname(path), ""), "")
            setting.let_overhear(Proof("refused", text, {}, self._program.kernels()))
            raise _refusal(done.stderr)

    def _sets_that_fit(self, options: Options, inputs: Sequence[Any]) -> dict[int, list[Any]]:
        """By position. A test has many computations, so a set is for those with such arrays."""

        def fits(arrays: Sequence[Any]) -> bool:
            return len(arrays) == len(inputs) and all(
                array is None or (array.shape, array.dtype) == (own.shape, own.dtype)
                for array, own in zip(arrays, inputs, strict=True)
            )

        sets = map(_export.example_arrays, options.given.get("input_sets", ()))
        return {position: arrays for position, arrays in enumerate(sets) if fits(arrays)}

    def _fit(self, options: Options) -> Fit:
        """The precondition is traced for each run, since it may read what has changed."""
        if "requires" not in options.given:
            return Fit(self._program)
        try:
            precondition = _export.precondition_for(options.given["requires"], self._shipped)
        except PreconditionError as error:
            return Fit(self._program, f"{error} (for {self._name})")
        program = _command.apart(lambda: self._requiring(precondition))
        return Fit(
            program,
            "",
            precondition,
            lambda inputs: _command.apart(lambda: precondition.holds(inputs)),
        )

    def _amended(self, proof: Proof, options: Options) -> Proof:
        if self._lacks_controls and proof.verdict == "ok":
            warnings = [*proof.report["warnings"], {"kind": "controls", "text": _CONTROLS_IGNORED}]
            verdict = "inconclusive" if options.given.get("strict") else "ok"
            report = {**proof.report, "verdict": verdict, "warnings": warnings}
            proof = Proof(verdict, f"warning: {_CONTROLS_IGNORED}\n{proof.text}", report)
        return proof


def _described(
    passes: Sequence[_export.Pass], made_in: Setting, *, lacks_controls: bool
) -> compilation.Program:
    name = passes[0].name()
    try:
        program = _command.apart(lambda: _export.Program(passes, made_in.chip))
    except UnsupportedError as error:
        return _NotModelled(name, str(error), made_in)
    except mosaic_gpu.CompilerError as error:
        setting.let_overhear(Proof("refused", str(error), {}, [{"name": name}]))
        raise RefusedError(f"INTERNAL: {error}") from None
    return _Computation(name, program, made_in, lacks_controls=lacks_controls)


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
    if not any(re.search(f'@"?{re.escape(name)}"?\\(', passes[0].stablehlo) for name in KERNELS):
        return None
    has_controls = not made_in.chip.is_gpu and _controls.are_used_by(passes[0].code)
    if has_controls and (for_verifier := _lower_for_verifier(traced)):
        passes.append(for_verifier)
    return lambda: _described(passes, made_in, lacks_controls=has_controls and len(passes) == 1)


@contextlib.contextmanager
def standing_in(outermost: Setting) -> Iterator[None]:
    """Inside, JAX sees the setting's chip, and its kernels run here. This makes no devices."""
    with (
        _target.impersonating(outermost.chip),
        compilation.compiling_with(
            functools.partial(_compiler, outermost), outermost.chip.platform
        ),
    ):
        yield
