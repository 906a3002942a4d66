"""A lowered function as an exported program, which can be saved with any example arguments."""

import copy
import dataclasses
import functools
import math
import os
import pathlib
import re
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any

import jax

from tessera import _files, _launches
from tessera._container import Container
from tessera._export import formulas, graph, signatures
from tessera._export.preconditions import Precondition
from tessera._jax import jaxprs, mlir, mosaic_gpu
from tessera._jax.mlir import ir
from tessera._json import Json
from tessera._target import Chip


@dataclasses.dataclass(frozen=True)
class Origin:
    """What is exported, and where reports name files from; see `_files.Names`."""

    main: str | None
    bases: Sequence[str]


@dataclasses.dataclass(frozen=True)
class Pass:
    """What one pass of JAX over a function gives."""

    stablehlo: str
    signatures: list[Json]
    code: list[CodeType]  # that was traced
    names: _files.Names

    @staticmethod
    def of(traced: Any, origin: Origin, lower: Callable[[str], str]) -> "Pass":
        """`lower` takes the pattern of what is to be cut from paths, and gives the StableHLO."""
        code = jaxprs.code_run(traced)
        files = {each.co_filename for each in code} | jaxprs.defining_files(traced)
        names = _files.Names(files, origin.main, origin.bases)
        stablehlo = lower(names.prefixes())
        bodies = [] if f"@{mosaic_gpu.CALL_TARGET}(" in stablehlo else jaxprs.bodies(traced)
        return Pass(stablehlo, signatures.describe(bodies, names.shipped), code, names)

    def name(self) -> str:
        """The function's; or the kernel's, where Pallas's own wrapper of it is all there is."""
        found = re.search(r"^module @(?:jit_)?(\w+)", self.stablehlo, re.MULTILINE)
        if found and found[1] == "wrapped":
            found = re.search(r'kernel_name = "(\w+)"', self.stablehlo)
        return found[1] if found else "program"


class _ReportingContainer(Container):
    """Gives the files in each module the names that reports use."""

    names: _files.Names

    def add_code(self, module: bytes) -> list[int]:
        return super().add_code(self.names.rename_locations(module))

    def add_ptx(self, ptx: str) -> list[int]:
        return super().add_ptx(_launches.with_files_renamed(ptx, self.names.in_reports))


def _places(node: Any) -> Iterator[Json]:
    """Every object in a program that names a file."""
    if isinstance(node, dict) and isinstance(node.get("file"), str):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _places(child)


def _sources(container: Container, passes: Sequence[Pass], programs: Sequence[Json]) -> Json:
    """The text of each loaded file that the programs name, for quoting in reports."""
    named = set(re.findall(rb'loc\(("[^"]*":)', b"".join(container.code)))
    named.update(_files.location(place["file"]) for place in _places(list(programs)))
    for ptx in (code for code in container.code if b".entry" in code):
        named.update(map(_files.location, _launches.files_in(ptx.decode(errors="replace"))))
    paths = {name: path for each in passes for name, path in each.names.quotable().items()}
    return {
        name: container.add(pathlib.Path(path).read_bytes())
        for name, path in sorted(paths.items())
        if _files.location(name) in named and os.path.isfile(path)
    }


def describe(stablehlo: str, container: Container) -> Json:
    """The program in a StableHLO module."""
    with mlir.new_context(), ir.Location.unknown():
        return graph.build(ir.Module.parse(stablehlo), container)


def _describe_pass(lowered: Pass, container: _ReportingContainer) -> Json:
    container.names = lowered.names
    program = describe(lowered.stablehlo, container)
    program["signatures"] = lowered.signatures
    # Steps may share a place, and a name that was changed twice could become another file's.
    for place in {id(place): place for place in _places(program)}.values():
        place["file"] = lowered.names.in_reports(place["file"])
    return program


def _steps(block: Json, *kinds: str) -> Iterator[Json]:
    for step in block["steps"]:
        if step["kind"] in kinds:
            yield step
        for nested in step.get("blocks", []):
            yield from _steps(nested, *kinds)


def _kernel_steps(block: Json) -> Iterator[Json]:
    return _steps(block, "launch", "ptx")


def _keep_device_barriers(shipped: Json, for_verifier: Json) -> None:
    """A kernel has that barrier if what ships communicates, whatever its controls add or skip."""
    communicates: dict[str, bool] = {}
    for step in _kernel_steps(shipped):
        own = step["config"]["custom_call_config"].get("has_communication", False)
        key = f"{step['name']} {step['place']}"
        communicates[key] = communicates.get(key, True) and own
    for step in _kernel_steps(for_verifier):
        key = f"{step['name']} {step['place']}"
        step["config"]["custom_call_config"]["has_communication"] = communicates.get(key, False)


def save(path: str, chip: Chip, stablehlo: str, rest: Json, container: Container) -> None:
    """Writes the file. `rest` has the fields of the header that depend on the kind of source."""
    header = {
        "target": chip.name,
        "jax": jax.__version__,
        "stablehlo": container.add(stablehlo.encode()),
        "sources": {},
        **rest,
    }
    container.write(path, header)


class Program:
    """Made from the pass that ships and, if controls are used, the pass for the verifier."""

    def __init__(self, passes: Sequence[Pass], chip: Chip) -> None:
        self._chip = chip
        # A GPU's is not packaged, and may hold whole paths in its kernels' bytecode.
        self._stablehlo = "" if chip.is_gpu else passes[0].stablehlo
        self._names = passes[0].names
        container = _ReportingContainer()
        self._container: Container = container
        programs = [_describe_pass(each, container) for each in passes]
        self.shipped = programs[0]
        self._header: Json = {"program": self.shipped}
        if len(programs) > 1:
            self._header["verifier_program"] = programs[1]
            _keep_device_barriers(*programs)
        self._header["sources"] = _sources(self._container, passes, programs)

    def requiring(self, precondition: Precondition) -> "Program":
        """A copy that has this precondition."""
        other = copy.copy(self)
        other.require(precondition)
        return other

    def require(self, precondition: Precondition) -> None:
        """For one device, each segment also gets a formula. Copies stay as they are."""
        container = self._container = self._container.copy()
        header = self._header = copy.deepcopy(self._header)
        formula = functools.cache(lambda stablehlo: formulas.describe(stablehlo, container))
        source = precondition.source
        name = self._names.in_reports(source.path)
        if name not in header["sources"] and os.path.isfile(source.path):
            header["sources"][name] = container.add(pathlib.Path(source.path).read_bytes())
        place, condition = source.place(name), formula(precondition.stablehlo)
        header["precondition"] = {"text": source.text, "place": place, "formula": condition}
        if math.prod(self.shipped["mesh"]) == 1:
            for key in ("program", "verifier_program"):
                for step in _steps(header.get(key, {"steps": []}), "segment", "device_segment"):
                    step["formula"] = formula(container.get(step["segment"]).decode())

    def kernels(self) -> list[Json]:
        """The name and the place of each, once."""
        found = [{"name": step["name"], **step["place"]} for step in _kernel_steps(self.shipped)]
        return list({str(kernel): kernel for kernel in found}.values())

    def save(self, path: str, examples: Sequence[Any], rest: Json) -> None:
        """An example that is None is only a shape. `rest` has further fields of the header."""
        container = self._container.copy()
        places = [None if array is None else container.add_array(array) for array in examples]
        header = {"params": {}, **self._header, "examples": places, **rest}
        save(path, self._chip, self._stablehlo, header, container)
