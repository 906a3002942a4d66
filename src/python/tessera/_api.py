"""The calls of a test or a script, on the caller's own JAX or Triton.

`verify` and `simulate` export the function in this process, to a temporary folder, and run the
`tessera` command on that file. Its exit status becomes a result or one of the errors in `_errors`.

All three calls clear JAX's caches before and after, so the caller's own jitted functions are
compiled again. The chip and the patches are those of the whole process: calls from several threads
must not overlap.
"""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Unpack

from tessera import _command, _installation, _proofs, _recorded, _requires, _stand_in, _triton
from tessera._chip import Chip
from tessera._errors import InconclusiveError, TesseraError, UnsupportedError
from tessera._json import Json
from tessera._options import Keywords, Options
from tessera._proofs import Proof
from tessera._stand_in import launches

if _installation.HAS_JAX:
    from tessera import _pallas


def _find_chip(name: str) -> Chip:
    chip = _command.find_chip(name)
    if not chip.is_gpu:
        _installation.require_jax()
    return chip


def kept_to_the_cpu() -> contextlib.AbstractContextManager[None]:
    """Inside, JAX makes only CPU devices, whatever a test tells it."""
    return _pallas.kept_to_the_cpu() if _installation.HAS_JAX else contextlib.nullcontext()


def _options(keywords: Keywords) -> Options:
    """Those of the `target` or the test around the call, with these in their place."""
    around = _stand_in.current()
    return (around.options if around else Options()).updated(keywords)


@contextlib.contextmanager
def standing_in(
    name: str,
    devices: int | None,
    keywords: Keywords,
    listen: Callable[[Proof], None],
    overhear: Callable[[Proof], None] | None = None,
) -> Iterator[None]:
    """`target`, for a caller that deals with the verdicts itself."""
    setting = _stand_in.Setting(_find_chip(name), _options(keywords), listen, overhear)
    with contextlib.ExitStack() as stack:
        if _installation.HAS_JAX:
            stack.enter_context(_pallas.standing_in(setting, devices))
        if setting.chip.is_gpu:
            stack.enter_context(launches.standing_in(setting))
        stack.enter_context(_stand_in.applied(setting))
        yield


@contextlib.contextmanager
def target(
    name: str,
    *,
    devices: int | None = None,
    findings: Literal["fail", "warn"] = "fail",
    **options: Unpack[Keywords],
) -> Iterator[list[Proof]]:
    """Inside, JAX's devices are this chip: each computation with a kernel is simulated and proved.

    Build the function here, and import here any module that asks for the chip as it loads. The
    options are `verify`'s, and are also the defaults of `verify` inside. The list
    that this gives gets each verdict.

    Raises:
        VerificationError, InconclusiveError: from the call that ran the kernel. With
            `findings="warn"` there is a UserWarning instead, if the call has results to give.
        TesseraError: at the end, if `requires` or one of `input_sets` fitted no computation.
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

    overheard: list[Proof] = []
    with standing_in(name, devices, options, listen, overheard.append):
        yield proofs
    used = (position for proof in proofs for position in proof.input_sets)
    if note := _proofs.note_on_unused_sets(len(options.get("input_sets") or ()), used):
        raise TesseraError(note)
    if options.get("requires") and (
        note := _proofs.note_on_unused_precondition(proofs + overheard)
    ):
        raise TesseraError(note)


def _choose_chip(name: str | None) -> Chip:
    if name is not None:
        return _find_chip(name)
    around = _stand_in.current()
    chip = (_installation.HAS_JAX and _pallas.current_chip()) or (around and around.chip)
    if not chip:
        raise TypeError("give target=, or call this inside `with tessera.target(...)`")
    return chip


def _record(
    fn: Callable[..., Any],
    args: Sequence[Any],
    chip: Chip,
    budgets: Sequence[str],
    *,
    needs_results: bool,
) -> tuple[_triton.Recording, _command.Done | None] | None:
    """None unless the function launches Triton kernels."""
    if not _recorded.may_launch_triton(chip, args):
        return None
    try:
        return _recorded.record(
            (fn, args),
            _triton.Program(chip, None, ["."]),
            chip,
            lambda path: _proofs.simulate(path, chip, budgets),
            needs_results=needs_results,
        )
    except UnsupportedError as error:
        raise InconclusiveError(str(error)) from None


def _program_path(function: Callable[..., Any]) -> contextlib.AbstractContextManager[str]:
    return _command.program_path(getattr(function, "__name__", ""))


def verify(
    fn: Callable[..., Any], *args: Any, target: str | None = None, **options: Unpack[Keywords]
) -> dict[str, Any]:
    """Proves the kernels that `fn(*args)` launches, and returns the proof as `--json` prints it.

    An argument that control does not read may be a `jax.ShapeDtypeStruct`. Each option is the
    command's flag of that name; `input_sets` has further tuples of arguments to prove it for.
    `requires` takes the same arguments as `fn`, and says which are valid; so may `fn.requires`.

    Raises:
        VerificationError: with the report, if there is a finding.
        InconclusiveError: if there is neither a finding nor a proof, or if `fn` was built by code
            that asked for the chip outside `tessera.target`.
    """
    chip = _choose_chip(target)
    # A `target` has many computations, so its `html` is a folder, and its sets may not fit.
    chosen = _options({}).without("html", "input_sets").updated(options)
    given_sets = chosen.given.get("input_sets", ())
    requires = options.get("requires") or _requires.attached_to(fn)
    misfit = None
    sets: list[list[Any]] = []
    doubts: list[Json] = []
    with _program_path(fn) as path:
        if recorded := _record(fn, args, chip, chosen.budget_flags(), needs_results=False):
            if given_sets:
                raise TypeError(
                    "input_sets are for JAX; call verify with each set of a Triton function"
                )
            if requires:
                raise _recorded.refusal_of(requires)
            if "requires" in chosen.given:
                misfit = str(_recorded.refusal_of(chosen.given["requires"]))
            recorded[0].save(path, {})
            kernels = recorded[0].kernels()
        else:
            sets = list(map(_pallas.example_arrays, given_sets))
            strict = bool(chosen.given.get("strict"))
            found = _pallas.Preconditions(requires, chosen.given.get("requires"))
            exported, doubts = _pallas.export_to(path, (fn, args), chip, found.find, strict=strict)
            kernels, misfit = exported.kernels, found.misfit
        proof = _proofs.prove(path, chip, chosen, sets)
    if proof.verdict == "ok":
        proof.report["warnings"] += doubts
    _stand_in.let_overhear(dataclasses.replace(proof, kernels=kernels, misfit=misfit))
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
    if recorded := _record(fn, args, chip, budgets.flags(), needs_results=True):
        recording, failure = recorded
        if failure:
            raise failure.error()
        return recording.results
    with _program_path(fn) as path:
        exported, _ = _pallas.export_to(path, (fn, args), chip)
        done = _proofs.simulate(path, chip, budgets.flags())
        if done.status:
            raise done.error()
        return _pallas.results(path, exported)
