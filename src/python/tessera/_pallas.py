"""What the API and the exporter do through JAX. They import this only where there is one."""

import codecs
import contextlib
import functools
import logging
import os
import pathlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from tessera import _export, _files, _proofs, _target
from tessera._chip import Chip
from tessera._container import Container
from tessera._errors import InconclusiveError, TesseraError, UnsupportedError, UnsupportedJaxError
from tessera._export import mosaic
from tessera._jax import devices as jax_devices
from tessera._jax import execution, mosaic_gpu, paper_devices, private, versions
from tessera._jax.mlir import ir
from tessera._json import Json
from tessera._requires import Function, PreconditionError
from tessera._stand_in import Setting, computation
from tessera._target import questions

FOLDER = private.FOLDER
current_chip = _target.current
example_arrays = _export.example_arrays
kept_to_the_cpu = execution.kept_to_the_cpu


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
def standing_in(setting: Setting, devices: int | None) -> Iterator[None]:
    """Inside, JAX's kernels run in the setting."""
    with _fresh_caches(), computation.standing_in(setting):
        if devices is not None:
            _require_devices(devices)
        elif setting.chip.is_gpu and not jax_devices.exist():  # its plugin would look for one
            execution.ask_for_cpu_only()
        if note := versions.note_if_untested():
            _tell_once(note)
        yield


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


class Preconditions:
    """Finds that of a call of `verify`: its own, or else the one around it, if that fits."""

    def __init__(self, own: Function | None, around: Function | None) -> None:
        self._own, self._around = own, around
        self.misfit: str | None = None  # of the one around it, as a proof has it

    def find(self, built: _export.Built, program: _export.Program) -> _export.Precondition | None:
        if self._own or not self._around:
            return _export.precondition_of(self._own, built) if self._own else None
        self.misfit = ""
        with contextlib.suppress(PreconditionError):
            return _export.precondition_for(self._around, program.shipped)
        try:
            return _export.precondition_of(self._around, built)
        except PreconditionError as error:
            self.misfit = str(error)
            return None


def export_to(
    path: str,
    built: _export.Built,
    chip: Chip,
    find: _export.Finder | None = None,
    *,
    strict: bool = False,
) -> tuple[_export.Exported, list[Json]]:
    """Also gives warnings for the proof."""
    start = questions.now()
    try:
        with _fresh_caches():
            origin = _export.Origin(None, ["."])
            exported = _export.export(lambda: built, chip, path, {}, origin, find)
    except UnsupportedError as error:
        raise InconclusiveError(str(error)) from None
    except _export.WriteError as error:
        raise TesseraError(str(error)) from None
    if note := versions.note_if_untested():
        _tell_once(note)
    doubts = questions.doubts(exported.code, chip, start)
    return exported, _raise_doubts(doubts, chip, strict=strict)


def results(path: str, exported: _export.Exported) -> Any:
    """Of a simulation that succeeded, as the function would return them."""
    shapes, tree = jax.tree.flatten(exported.results)
    arrays = _proofs.outputs(path, len(shapes))
    typed = [
        array.view(shape.dtype) if array.dtype.kind == "V" else array
        for array, shape in zip(arrays, shapes, strict=True)
    ]
    return jax.tree.unflatten(tree, typed)


def convert_mlir(path: str, chip: Chip, output: str) -> None:
    """StableHLO becomes an exported program, and a Mosaic module generic text."""
    source = pathlib.Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)
    container = Container()
    try:
        if b"tpu_custom_call" in source:
            text = source.decode()
            program = _export.describe(text, container)
            hashes = {_files.MAIN: _files.file_hash(path)}
            rest = {"program": program, "source_sha256": hashes}
            _export.save(output, chip, text, rest, container)
        else:
            pathlib.Path(output).write_bytes(mosaic.normalise(source))
    except ir.MLIRError as error:
        raise TesseraError(" ".join(str(error).replace('"-"', path).split())) from None


@contextlib.contextmanager
def building_for(chip: Chip, devices_on_paper: int) -> Iterator[None]:
    """Inside, a user's file is loaded. One for a GPU may not need JAX, so any version passes."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(*[UnsupportedJaxError] * chip.is_gpu):
            stack.enter_context(_target.impersonating(chip))
        if chip.is_gpu:
            stack.enter_context(mosaic_gpu.naming_missing_tools())
        if devices_on_paper:
            stack.enter_context(paper_devices.making_up(devices_on_paper))
        yield


def export_file(
    build: Callable[[], _export.Built],
    requires_of: Callable[[_export.Built], Function | None],
    chip: Chip,
    request: Json,
    bases: Sequence[str],
) -> None:
    """`request` is the exporter's."""

    def find(built: _export.Built, _: _export.Program) -> _export.Precondition | None:
        requires = requires_of(built)
        return _export.precondition_of(requires, built) if requires else None

    origin = _export.Origin(os.path.abspath(request["path"]), bases)
    _export.export(build, chip, request["output"], request["params"], origin, find)
    if "note" in request and (note := versions.note_if_untested()):
        pathlib.Path(request["note"]).write_text(note, encoding="utf-8")
