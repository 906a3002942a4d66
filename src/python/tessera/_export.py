"""Lowers a JAX function for a TPU, on a CPU, and saves it as an exported program."""

import contextlib
import dataclasses
import os
import pathlib
import re
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any

import jax
import numpy as np
from jax._src import source_info_util
from jax._src.pallas.mosaic import lowering
from jax.interpreters import mlir
from jaxlib.mlir import ir

from tessera import _chip, _controls, _files, _graph, _names
from tessera._container import Container, Json

Built = tuple[Callable[..., Any], Sequence[Any]]

# Our frames stay out of locations: they would change the kernel's bytes, and mislead in reports.
for _hidden in (os.path.dirname(__file__), "<frozen ", "<string>"):
    source_info_util.register_exclusion(_hidden)


class WriteError(Exception):
    """The exported program did not fit where it was to go."""


@dataclasses.dataclass(frozen=True)
class Origin:
    """What is exported, and where reports name files from; see `_files.Names`."""

    main: str | None
    bases: Sequence[str]


@dataclasses.dataclass
class Lowered:
    """One trace of the program."""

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


@contextlib.contextmanager
def _configured(wanted: dict[str, Any]) -> Iterator[None]:
    before = {name: value for name, value in jax.config.values.items() if name in wanted}
    for name in before:
        jax.config.update(name, wanted[name])
    try:
        yield
    finally:
        for name, value in before.items():
            jax.config.update(name, value)


@contextlib.contextmanager
def _exact_locations() -> Iterator[None]:
    """Pallas lowers each kind of load once and inlines it, line and all, wherever one recurs."""
    name = "_emit_pallas_lowering_rule_as_fun"
    lower_once = getattr(lowering, name, None)

    def lower_nowhere(*args: Any, **kwargs: Any) -> Any:
        with ir.Location.unknown():
            return lower_once(*args, **kwargs) if lower_once else None

    with _chip.replaced(lowering, name, lower_nowhere):
        yield


def _places(node: Any) -> Iterator[Json]:
    """Every object in a program that names a file."""
    if isinstance(node, dict) and isinstance(node.get("file"), str):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _places(child)


def _sources(container: Container, traces: Sequence[Lowered]) -> Json:
    """The text of each loaded file that the programs name, for quoting in reports."""
    named = set(re.findall(rb'loc\(("[^"]*":)', b"".join(container.code)))
    paths = {}
    for trace in traces:
        named.update(_files.location(place["file"]) for place in _places(trace.program))
        paths.update(trace.names.quotable())
    return {
        name: container.add(pathlib.Path(path).read_bytes())
        for name, path in sorted(paths.items())
        if _files.location(name) in named and os.path.isfile(path)
    }


def _abstract(argument: Any) -> Any:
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
    with mlir.make_ir_context() as context, ir.Location.unknown():
        context.allow_unregistered_dialects = True
        return _graph.build(ir.Module.parse(stablehlo), container)


def _to_stablehlo(jitted: Any, shapes: Sequence[Any]) -> str:
    try:
        return jax.export.export(jitted, platforms=["tpu"])(*shapes).mlir_module()
    except (ValueError, NotImplementedError) as error:
        if not re.search("different from the lowering platform|host_callbacks", str(error)):
            raise
    raise ValueError(
        "the program calls back into Python, so it cannot be exported: "
        "take out `interpret=`, `jax.debug.print` and any callback"
    )


def _lower(
    built: Built, chip: _chip.Chip, container: _ReportingContainer, origin: Origin
) -> Lowered:
    function, arguments = built
    shapes = jax.tree.map(_abstract, tuple(arguments))
    with _chip.lowering_context(chip):
        jitted = jax.jit(function, keep_unused=True)
        traced = jitted.trace(*shapes)
        jaxpr = traced.jaxpr.jaxpr
        code = _names.traced_code(jaxpr)
        files = {each.co_filename for each in code} | _names.defining_files(jaxpr)
        names = container.names = _files.Names(files, origin.main, origin.bases)
        with _configured({"jax_hlo_source_file_canonicalization_regex": names.prefixes()}):
            stablehlo = _to_stablehlo(jitted, shapes)
    program = describe(stablehlo, container)
    program["signatures"] = _names.signatures(jaxpr, names.shipped)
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


def save(path: str, chip: _chip.Chip, stablehlo: str, rest: Json, container: Container) -> None:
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
    build: Callable[[], Built], chip: _chip.Chip, path: str, params: Json, origin: Origin
) -> Lowered:
    """Writes the program that `build` returns to `path`, and gives the trace that ships."""
    container = _ReportingContainer()
    shipping = _controls.Trace(for_verifier=False)
    in_module = {"jax_mosaic_unzip_debug_locations": False}  # a newer JAX takes them out of it
    with _configured(in_module), _exact_locations(), _chip.impersonating(chip):
        with _controls.tracing(shipping):
            built = build()
            traces = [_lower(built, chip, container, origin)]
        header: Json = {"program": traces[0].program, "params": params}
        if shipping.met_control:
            jax.clear_caches()
            with _controls.tracing(_controls.Trace(for_verifier=True)):
                traces.append(_lower(build(), chip, container, origin))
            header["verifier_program"] = traces[1].program
            _keep_device_barriers(traces[0].program, traces[1].program)
    header["examples"] = [
        None if isinstance(leaf, jax.ShapeDtypeStruct) else container.add_array(_example(leaf))
        for leaf in jax.tree.leaves(tuple(built[1]))
    ]
    header["sources"] = _sources(container, traces)
    if origin.main:
        header["source_sha256"] = traces[0].names.hashes()
    save(path, chip, traces[0].stablehlo, header, container)
    return traces[0]
