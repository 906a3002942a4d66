"""Lowers a JAX function for a TPU, on a CPU, and saves it as an exported program."""

import dataclasses
import os
import pathlib
import re
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any

import jax
import numpy as np

from tessera import _controls, _files, _target
from tessera._export import graph, signatures
from tessera._export.container import Container
from tessera._jax import jaxprs, lowering, mlir
from tessera._jax.mlir import ir
from tessera._json import Json
from tessera._target import Chip

Built = tuple[Callable[..., Any], Sequence[Any]]  # a function, and its example arguments


class WriteError(Exception):
    """The exported program did not fit where it was to go."""


@dataclasses.dataclass(frozen=True)
class Origin:
    """What is exported, and where reports name files from; see `_files.Names`."""

    main: str | None
    bases: Sequence[str]


@dataclasses.dataclass
class Lowered:
    """What one pass of JAX over the program gives."""

    stablehlo: str
    program: Json
    results: Any  # their shapes
    code: list[CodeType]  # that was traced
    names: _files.Names


class _ReportingContainer(Container):
    """Gives the files in each module the names that reports use."""

    names: _files.Names

    def add_code(self, module: bytes) -> list[int]:
        return super().add_code(self.names.rename_locations(module))


def _places(node: Any) -> Iterator[Json]:
    """Every object in a program that names a file."""
    if isinstance(node, dict) and isinstance(node.get("file"), str):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _places(child)


def _sources(container: Container, passes: Sequence[Lowered]) -> Json:
    """The text of each loaded file that the programs name, for quoting in reports."""
    named = set(re.findall(rb'loc\(("[^"]*":)', b"".join(container.code)))
    paths = {}
    for lowered in passes:
        named.update(_files.location(place["file"]) for place in _places(lowered.program))
        paths.update(lowered.names.quotable())
    return {
        name: container.add(pathlib.Path(path).read_bytes())
        for name, path in sorted(paths.items())
        if _files.location(name) in named and os.path.isfile(path)
    }


def _abstract(argument: Any) -> Any:
    """An argument's type, without its values or its devices."""
    if isinstance(argument, jax.ShapeDtypeStruct):
        return argument
    aval = jax.typeof(argument)
    sharding = None
    if aval.sharding.mesh.explicit_axes:  # then the sharding is part of the argument's type
        sharding = jax.NamedSharding(argument.sharding.mesh.abstract_mesh, aval.sharding.spec)
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=sharding, weak_type=aval.weak_type)


def _example(argument: Any) -> Any:
    if jax.dtypes.issubdtype(jax.typeof(argument).dtype, jax.dtypes.prng_key):
        argument = jax.random.key_data(argument)
    return np.asarray(argument, jax.typeof(argument).dtype)


def describe(stablehlo: str, container: Container) -> Json:
    """The program in a StableHLO module."""
    with mlir.new_context(), ir.Location.unknown():
        return graph.build(ir.Module.parse(stablehlo), container)


def _lower(built: Built, chip: Chip, container: _ReportingContainer, origin: Origin) -> Lowered:
    function, arguments = built
    shapes = jax.tree.map(_abstract, tuple(arguments))
    with _target.lowering_context(chip):
        jitted = jax.jit(function, keep_unused=True)
        traced = jitted.trace(*shapes)
        code = jaxprs.code_run(traced)
        files = {each.co_filename for each in code} | jaxprs.defining_files(traced)
        names = container.names = _files.Names(files, origin.main, origin.bases)
        stablehlo = lowering.to_stablehlo(jitted, shapes, names.prefixes())
    program = describe(stablehlo, container)
    program["signatures"] = signatures.describe(jaxprs.bodies(traced), names.shipped)
    # Steps may share a place, and a name that was changed twice could become another file's.
    for place in {id(place): place for place in _places(program)}.values():
        place["file"] = names.reported(place["file"])
    return Lowered(stablehlo, program, traced.out_info, code, names)


def _launches(block: Json) -> Iterator[Json]:
    for step in block["steps"]:
        if step["kind"] == "launch":
            yield step
        for nested in step.get("blocks", []):
            yield from _launches(nested)


def _keep_device_barriers(shipped: Json, for_verifier: Json) -> None:
    """A kernel has that barrier if what ships communicates, whatever its controls add or skip."""
    communicates: dict[str, bool] = {}
    for step in _launches(shipped):
        own = step["config"]["custom_call_config"].get("has_communication", False)
        key = f"{step['name']} {step['place']}"
        communicates[key] = communicates.get(key, True) and own
    for step in _launches(for_verifier):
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
    try:
        container.write(path, header)
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}") from None


def export(
    build: Callable[[], Built], chip: Chip, path: str, params: Json, origin: Origin
) -> Lowered:
    """Writes the program that `build` returns to `path`, and gives the pass that ships."""
    container = _ReportingContainer()
    shipping = _controls.Tracing(for_verifier=False)
    with _target.impersonating(chip), lowering.exact_locations():
        with _controls.during(shipping):
            built = build()
            passes = [_lower(built, chip, container, origin)]
        header: Json = {"program": passes[0].program, "params": params}
        if shipping.met_control:
            jax.clear_caches()
            with _controls.during(_controls.Tracing(for_verifier=True)):
                passes.append(_lower(build(), chip, container, origin))
            header["verifier_program"] = passes[1].program
            _keep_device_barriers(passes[0].program, passes[1].program)
    header["examples"] = [
        None if isinstance(leaf, jax.ShapeDtypeStruct) else container.add_array(_example(leaf))
        for leaf in jax.tree.leaves(tuple(built[1]))
    ]
    header["sources"] = _sources(container, passes)
    if origin.main:
        header["source_sha256"] = passes[0].names.hashes()
    save(path, chip, passes[0].stablehlo, header, container)
    return passes[0]
