"""Lowers a JAX function for a TPU, on a CPU, and saves it as an exported program."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import source_info_util
from jax._src.pallas.mosaic import lowering
from jax.interpreters import mlir
from jaxlib.mlir import ir

from tessera import _chip, _controls, _graph, _names
from tessera._container import Container, Json

Built = tuple[Callable[..., Any], Sequence[Any]]

# Our frames stay out of locations: they would change the kernel's bytes, and mislead in reports.
for _hidden in (os.path.dirname(__file__), "<frozen ", "<string>"):
    source_info_util.register_exclusion(_hidden)


def _path_prefixes() -> str:
    """What is cut from a file's path, so that an export is the same from any folder."""
    here = re.escape(os.path.join(os.getcwd(), ""))
    return rf"^.*/(?:site|dist)-packages/|^{here}|^/.*/"


def _shorten(path: str) -> str:
    return re.sub(_path_prefixes(), "", path)


@contextlib.contextmanager
def _configured() -> Iterator[None]:
    wanted = {
        "jax_hlo_source_file_canonicalization_regex": _path_prefixes(),
        "jax_mosaic_unzip_debug_locations": False,  # a newer JAX takes them out of the module
    }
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


def _sources(container: Container, program: Json) -> Json:
    """The text of each loaded file that the program names, for quoting in reports."""
    paths = [
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    ]
    quoted = set(re.findall(rb'loc\("([^"]*)":', b"".join(container.code)))
    named = {re.sub(rb"\\(\w\w)", lambda code: bytes([int(code[1], 16)]), q) for q in quoted}
    named.update(map(os.fsencode, _names.files_named(program.get("signatures", []))))
    sources = {}
    for path in paths:
        if not isinstance(path, str) or not path.endswith(".py") or "jax/_src/" in path:
            continue
        name = _shorten(path)
        if os.fsencode(name) in named and os.path.isfile(path):
            with open(path, "rb") as file:
                sources[name] = container.add(file.read())
    return sources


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


def _lower(built: Built, chip: _chip.Chip, container: Container) -> tuple[str, Json, Any]:
    function, arguments = built
    shapes = jax.tree.map(_abstract, tuple(arguments))
    with _chip.lowering_context(chip):
        jitted = jax.jit(function, keep_unused=True)
        traced = jitted.trace(*shapes)
        stablehlo = _to_stablehlo(jitted, shapes)
    program = describe(stablehlo, container)
    program["signatures"] = _names.signatures(traced.jaxpr.jaxpr, _shorten)
    return stablehlo, program, traced.out_info


def save(path: str, chip: _chip.Chip, stablehlo: str, programs: Json, container: Container) -> None:
    header = {
        "target": chip.name,
        "jax": jax.__version__,
        "stablehlo": container.add_code(stablehlo.encode()),
        "sources": _sources(container, programs["program"]),
        **programs,
    }
    container.write(path, header)


def export(build: Callable[[], Built], chip: _chip.Chip, path: str, params: Json) -> Any:
    """Writes the program that `build` returns to `path`, and gives the shapes of its results."""
    container = Container()
    shipping = _controls.Trace(for_verifier=False)
    with _configured(), _exact_locations(), _chip.impersonating(chip):
        with _controls.tracing(shipping):
            built = build()
            stablehlo, program, results = _lower(built, chip, container)
        header: Json = {"program": program, "params": params}
        if shipping.met_control:
            jax.clear_caches()
            with _controls.tracing(_controls.Trace(for_verifier=True)):
                header["verifier_program"] = _lower(build(), chip, container)[1]
    header["examples"] = [
        None if isinstance(leaf, jax.ShapeDtypeStruct) else container.add_array(_example(leaf))
        for leaf in jax.tree.leaves(tuple(built[1]))
    ]
    save(path, chip, stablehlo, header, container)
    return results
