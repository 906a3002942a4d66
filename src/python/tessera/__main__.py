"""What the command line runs to export a file: `python -m tessera REQUEST`, REQUEST being JSON.

    path, output   the .py or .mlir file, and where to write what it becomes
    chip           its row of `tessera targets --json`
    params         the text of each -D
    roots          the folders of -I
    paper_devices  optional: how many devices JAX is to see, where it has been given only one
    kept           whether the output is a .tsx that outlives the command. Reports then name files
                   from `roots`, and otherwise from the working folder.
    note           optional: where to write a line for the user, if there is one after a success;
                   or an error that has a place, as JSON: `file`, `line`, `column` and `text`
    purpose        "verify", "run" or "ship"; this and the rest are only for a recording
    inputs         the paths of --in
    command        the words that start the command, to simulate a launch
    run_flags      and the flags for that

The exit status is the command line's own: 2 for an error, 3 for what Tessera does not model.
src/pallas/export.c is the other end, and shows what was printed only after a failure.
"""

import ast
import contextlib
import functools
import importlib.machinery
import importlib.util
import inspect
import json
import os
import pathlib
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from tessera import _files, _installation, _recorded, _requires, _triton
from tessera._chip import Chip
from tessera._container import WriteError
from tessera._errors import TesseraError, UnsupportedError

if _installation.HAS_JAX:
    from tessera import _pallas

# To shut down more takes XLA many times as long as to make them.
_MOST_DEVICES_SHUT_DOWN = 1024

_Built = tuple[Callable[..., Any], Sequence[Any]]


class _UsageError(Exception):
    """A mistake that needs no traceback."""


def _ignore_users_bytecode() -> None:
    """Python trusts a .pyc whose source has its size and second, which a quick edit keeps."""
    loader = importlib.machinery.SourceFileLoader
    cached = loader.get_code

    def get_code(self: Any, name: str) -> CodeType | None:
        if not _files.is_users(self.path):
            return cached(self, name)
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    loader.get_code = get_code  # type: ignore[method-assign, assignment]


def _load(path: str) -> Any:
    """Imports the file, under another name if a module has its own."""
    stem = os.path.splitext(os.path.basename(path))[0]
    name = f"_kernel_{stem}" if stem in sys.modules else stem
    spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))
    if spec is None or spec.loader is None:
        raise _UsageError("not a Python file")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    if not callable(getattr(sys.modules[name], "build", None)):
        raise _UsageError("the file must define build(), which returns (fn, example_args)")
    return sys.modules[name]


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def _for_build(module: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Without those that only the file's precondition names."""
    requires = _requires.attached_to(module)
    named = inspect.signature(requires).parameters.values() if requires else ()
    own = inspect.signature(module.build).parameters
    if any(each.kind == each.VAR_KEYWORD for each in own.values()):
        return params
    others = {each.name for each in named if each.kind == each.KEYWORD_ONLY} - own.keys()
    return {name: value for name, value in params.items() if name not in others}


def _call(build: Any, params: dict[str, Any]) -> _Built:
    try:
        inspect.signature(build).bind(**params)
    except TypeError as error:
        raise _UsageError(f"-D does not fit build{inspect.signature(build)}: {error}") from None
    built = build(**params)
    match built:
        case (function, list() | tuple() as arguments) if callable(function):
            return function, arguments
    raise _UsageError("build() must return (fn, example_args), the second a tuple or a list")


def _requires_of(module: Any, params: dict[str, Any], built: _Built) -> _requires.Function | None:
    """The function's own, or else the file's."""
    if requires := _requires.attached_to(built[0]):
        return requires
    if requires := _requires.attached_to(module):
        own = inspect.signature(module.build).parameters.values()
        defaults = {each.name: each.default for each in own if each.default is not each.empty}
        return _requires.with_parameters(requires, len(built[1]), defaults | params)
    return None


def _refuse_launch(launch: _triton.Launch) -> None:
    raise _UsageError(
        f"{launch.name} is launched as the file is loaded or built; "
        "only the function that build() returns may launch"
    )


def _export_recording(built: _Built, chip: Chip, request: dict[str, Any], bases: list[str]) -> bool:
    """Whether the function launches Triton kernels."""
    if not _recorded.may_launch_triton(chip, built[1]):
        return False
    _recorded.load_inputs(built[1], request["inputs"])
    program = _triton.Program(chip, os.path.abspath(request["path"]), bases)
    run = _recorded.through(request["command"], chip, request["run_flags"])
    recorded = _recorded.record(
        built, program, chip, run, needs_results=request["purpose"] == "run"
    )
    if recorded:
        recorded[0].save(request["output"], request["params"])
    return recorded is not None


def _export_file(request: dict[str, Any]) -> None:
    chip = Chip.from_row(request["chip"])
    path = request["path"]
    if not chip.is_gpu or path.endswith(".mlir"):
        _installation.require_jax()
    if path.endswith(".mlir"):
        _pallas.convert_mlir(path, chip, request["output"])
        return
    sys.path[1:1] = [os.path.abspath(root) for root in [os.path.dirname(path), *request["roots"]]]
    _ignore_users_bytecode()
    params = {name: _literal(text) for name, text in request["params"].items()}
    bases = [os.path.abspath(base) for base in (request["roots"] if request["kept"] else ["."])]
    with contextlib.ExitStack() as stack:
        if _installation.HAS_JAX:
            stack.enter_context(_pallas.building_for(chip, request.get("paper_devices", 0)))
        if chip.is_gpu:
            stack.enter_context(_triton.launching_with(chip, _refuse_launch))
        module = _load(path)
        build = functools.partial(_call, module.build, _for_build(module, params))
        requires_of = functools.partial(_requires_of, module, params)
        if not chip.is_gpu:
            _pallas.export_file(build, requires_of, chip, request, bases)
            return
        built = build()
        if not _export_recording(built, chip, request, bases):
            _pallas.export_file(lambda: built, requires_of, chip, request, bases)
        elif requires := requires_of(built):
            raise _recorded.refusal_of(requires)


def _print_users_frames(error: BaseException) -> None:
    """Prints a traceback without our frames, nor JAX's unless its own filtering is off."""
    report = traceback.TracebackException.from_exception(error)
    hidden: tuple[str, ...] = (_files.OURS, "<frozen ")
    if _installation.HAS_JAX and os.environ.get("JAX_TRACEBACK_FILTERING") != "off":
        hidden += (_pallas.FOLDER,)
    cause: traceback.TracebackException | None = report
    while cause is not None:
        cause.stack[:] = [frame for frame in cause.stack if not frame.filename.startswith(hidden)]
        cause = cause.__cause__
    sys.stderr.writelines(report.format())


class TimeLimitError(BaseException):
    """Not an Exception, so that the user's own `except Exception` does not swallow it."""


def _limit_time() -> None:
    """Python's steps cannot be counted, so this one limit is in seconds of processor time."""
    text = os.environ.get("TESSERA_EXPORT_SECONDS", "300")
    if not text.isdecimal():
        raise _UsageError(f"$TESSERA_EXPORT_SECONDS must be a whole number, not {text!r}")

    def stop(*_: object) -> None:
        raise TimeLimitError(f"the export time limit is {text} s; $TESSERA_EXPORT_SECONDS sets it")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, int(text))


def _main() -> int:
    request = json.loads(sys.argv[1])
    try:
        _limit_time()
        _export_file(request)
    except (UnsupportedError, TesseraError, _UsageError, WriteError) as error:
        if isinstance(error, _requires.PreconditionError) and "note" in request:
            located = json.dumps({**error.place, "text": error.text})
            pathlib.Path(request["note"]).write_text(located, encoding="utf-8")
        sys.stderr.write(f"{str(error).rstrip()}\n")
        return 3 if isinstance(error, UnsupportedError) else 2
    except (Exception, SystemExit, TimeLimitError) as error:  # noqa: BLE001 - whatever the user's code raises
        _print_users_frames(error)
        return 2
    return 0


if __name__ == "__main__":
    _status = _main()
    if int(os.environ.get("JAX_NUM_CPU_DEVICES", "1")) > _MOST_DEVICES_SHUT_DOWN:
        sys.stdout.flush()
        os._exit(_status)
    sys.exit(_status)
