"""The calls of a test or a script, on the caller's own JAX.

`verify` and `simulate` export the function in this process, to a temporary folder, and run the
`tessera` command on that file. Its exit status becomes a result or one of the errors in `_errors`.

All three calls clear JAX's caches before and after, so the caller's own jitted functions are
compiled again. The chip and the patches are those of the whole process: calls from several threads
must not overlap.
"""

import contextlib
import dataclasses
import functools
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal, Unpack

import jax

from tessera import _command, _export, _proofs, _stand_in, _target
from tessera._errors import InconclusiveError, TesseraError
from tessera._jax import devices as jax_devices
from tessera._jax import execution, versions
from tessera._json import Json
from tessera._options import Keywords, Options
from tessera._proofs import Proof
from tessera._stablehlo import UnsupportedError
from tessera._target import Chip, questions


@functools.cache
def _tell_once(note: str) -> None:
    """Through logging, since a warning would fail a suite that runs with `-W error`."""
    logging.getLogger("tessera").warning("%s", note)


@contextlib.contextmanager
def _fresh_caches() -> Iterator[None]:
    """A trace made for one chip, or for the verifier, must not be reused for another."""
    jax.clear_caches()
    try:
        yield
    finally:
        jax.clear_caches()


def _options(keywords: Keywords) -> Options:
    """Those of the `target` or the test around the call, with these in their place."""
    around = _stand_in.current()
    return (around.options if around else Options()).updated(keywords)


def _require_devices(count: int) -> None:
    if count < 1:
        raise ValueError(f"there must be at least one device, not {count}")
    if not jax_devices.exist():
        execution.ask_for_cpu_devices(count)
    elif jax.device_count() != count:
        raise TesseraError(
            f"JAX has already made {jax.device_count()} devices, and cannot make {count}: ask for "
            f"them before its first use, or set JAX_NUM_CPU_DEVICES={count}"
        )


@contextlib.contextmanager
def standing_in(
    name: str,
    devices: int | None,
    keywords: Keywords,
    listen: Callable[[Proof], None],
    overhear: Callable[[Proof], None] | None = None,
) -> Iterator[None]:
    """`target`, for a caller that deals with the verdicts itself."""
    setting = _stand_in.Setting(_command.find_chip(name), _options(keywords), listen, overhear)
    with _fresh_caches(), _stand_in.standing_in(setting):
        if devices is not None:
            _require_devices(devices)
        if note := versions.note_if_untested():
            _tell_once(note)
        yield


@contextlib.contextmanager
def target(
    name: str,
    *,
    devices: int | None = None,
    findings: Literal["fail", "warn"] = "fail",
    **options: Unpack[Keywords],
) -> Iterator[list[Proof]]:
    """Inside, JAX's devices are this TPU: each computation with a kernel is simulated and proved.

    Build the function here, and import here any module that asks for the chip as it loads. The
    options are `verify`'s, and are also the defaults of `verify` inside. The list
    that this gives gets each verdict.

    Raises:
        VerificationError, InconclusiveError: from the call that ran the kernel. With
            `findings="warn"` there is a UserWarning instead, if the call has results to give.
        TesseraError: at the end, if one of `input_sets` fitted no computation.
    """
    if findings not in ("fail", "warn"):
        raise ValueError(f"findings is 'fail' or 'warn', not {findings!r}")
    proofs: list[Proof] = []

    def listen(proof: Proof) -> None:
        proofs.append(proof)
        if proof.verdict != "ok" and findings == "fail":
            raise proof.error()
        if proof.verdict != "ok":
            warnings.warn(proof.text, UserWarning, stacklevel=1)

    with standing_in(name, devices, options, listen):
        yield proofs
    used = (position for proof in proofs for position in proof.input_sets)
    if note := _proofs.note_on_unused_sets(len(options.get("input_sets") or ()), used):
        raise TesseraError(note)


def _choose_chip(name: str | None) -> Chip:
    chip = _target.current() if name is None else _command.find_chip(name)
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


def _program_path(function: Callable[..., Any]) -> contextlib.AbstractContextManager[str]:
    return _command.program_path(getattr(function, "__name__", ""))


def _export_to(
    path: str, built: _export.Built, chip: Chip, *, strict: bool = False
) -> tuple[_export.Exported, list[Json]]:
    """Also gives warnings for the proof."""
    start = questions.now()
    try:
        with _fresh_caches():
            exported = _export.export(lambda: built, chip, path, {}, _export.Origin(None, ["."]))
    except UnsupportedError as error:
        raise InconclusiveError(str(error)) from None
    except _export.WriteError as error:
        raise TesseraError(str(error)) from None
    if note := versions.note_if_untested():
        _tell_once(note)
    doubts = questions.doubts(exported.code, chip.device_kind, start)
    return exported, _raise_doubts(doubts, chip, strict=strict)


def verify(
    fn: Callable[..., Any], *args: Any, target: str | None = None, **options: Unpack[Keywords]
) -> dict[str, Any]:
    """Proves the kernels that `fn(*args)` launches, and returns the proof as `--json` prints it.

    An argument that control does not read may be a `jax.ShapeDtypeStruct`. Each option is the
    command's flag of that name; `input_sets` has further tuples of arguments to prove it for.

    Raises:
        VerificationError: with the report, if there is a finding.
        InconclusiveError: if there is neither a finding nor a proof, or if `fn` was built by code
            that asked for the chip outside `tessera.target`.
    """
    chip = _choose_chip(target)
    # A `target` has many computations, so its `html` is a folder, and its sets may not fit.
    chosen = _options({}).without("html", "input_sets").updated(options)
    sets = list(map(_export.example_arrays, chosen.given.get("input_sets", ())))
    with _program_path(fn) as path:
        exported, doubts = _export_to(
            path, (fn, args), chip, strict=bool(chosen.given.get("strict"))
        )
        proof = _proofs.prove(path, chip, chosen, sets)
    if proof.verdict == "ok":
        proof.report["warnings"] += doubts
    _stand_in.let_overhear(dataclasses.replace(proof, kernels=exported.kernels))
    if proof.verdict != "ok":
        raise proof.error()
    return proof.report


def simulate(
    fn: Callable[..., Any],
    *args: Any,
    target: str | None = None,
    max_steps: int | None = None,
    max_memory: int | str | None = None,
) -> Any:
    """Returns what `fn(*args)` would on the target, with NumPy arrays as the leaves.

    Raises:
        VerificationError: if the run deadlocks or goes out of bounds.
        InconclusiveError: if it passes a budget, or meets what is not modelled.
    """
    chip = _choose_chip(target)
    budgets = Options().updated({"max_steps": max_steps, "max_memory": max_memory})
    with _program_path(fn) as path:
        exported, _ = _export_to(path, (fn, args), chip)
        done = _proofs.simulate(path, chip, budgets.flags())
        if done.status:
            raise done.error()
        shapes, tree = jax.tree.flatten(exported.results)
        arrays = _proofs.outputs(path, len(shapes))
    typed = [
        array.view(shape.dtype) if array.dtype.kind == "V" else array
        for array, shape in zip(arrays, shapes, strict=True)
    ]
    return jax.tree.unflatten(tree, typed)
