"""Traces and lowers a JAX function for a chip, on a CPU, and saves it as an exported program."""

import dataclasses
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import jax
import numpy as np

from tessera import _controls, _target
from tessera._export import preconditions
from tessera._export.preconditions import Precondition
from tessera._export.program import Origin, Pass, Program
from tessera._jax import lowering
from tessera._json import Json
from tessera._requires import Function
from tessera._target import Chip

Built = tuple[Callable[..., Any], Sequence[Any]]  # a function, and its example arguments
# Finds the precondition, if any, of what was built and of the program that it became.
Finder = Callable[[Built, Program], Precondition | None]


@dataclasses.dataclass(frozen=True)
class Exported:
    """What a caller may want to know of the function that ships."""

    results: Any  # their shapes
    code: list[CodeType]  # that was traced
    kernels: list[Json]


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
    if isinstance(argument, jax.ShapeDtypeStruct):
        return None
    if jax.dtypes.issubdtype(jax.typeof(argument).dtype, jax.dtypes.prng_key):
        argument = jax.random.key_data(argument)
    return np.asarray(argument, jax.typeof(argument).dtype)


def example_arrays(arguments: Sequence[Any]) -> list[Any]:
    """The leaves, as a program takes them. One that is only a shape is None."""
    return list(map(_example, jax.tree.leaves(tuple(arguments))))


def _lower(built: Built, chip: Chip, origin: Origin) -> tuple[Pass, Any]:
    """Also gives the shapes of the results."""
    function, arguments = built
    shapes = jax.tree.map(_abstract, tuple(arguments))
    with _target.lowering_context(chip):
        jitted = jax.jit(function, keep_unused=True)
        traced = jitted.trace(*shapes)
        lowered = Pass.of(
            traced, origin, lambda cut: lowering.to_stablehlo(jitted, shapes, chip.platform, cut)
        )
    return lowered, traced.out_info


def precondition_of(requires: Function, built: Built) -> Precondition:
    """`requires` takes the function's own arguments."""
    return preconditions.precondition_of(requires, jax.tree.map(_abstract, tuple(built[1])))


def export(
    build: Callable[[], Built],
    chip: Chip,
    path: str,
    params: Json,
    origin: Origin,
    find: Finder | None = None,
) -> Exported:
    """Writes the program that `build` returns to `path`."""
    shipping = _controls.Tracing(for_verifier=False)
    with _target.impersonating(chip), lowering.exact_locations():
        with _controls.during(shipping):
            built = build()
            shipped, results = _lower(built, chip, origin)
        passes = [shipped]
        if shipping.met_control and not chip.is_gpu:  # there, what ships is what is proved
            jax.clear_caches()
            with _controls.during(_controls.Tracing(for_verifier=True)):
                passes.append(_lower(build(), chip, origin)[0])
        program = Program(passes, chip)
        # Last, so that nothing which it traces or imports can reach what ships.
        if find and (precondition := find(built, program)):
            program.require(precondition)
    rest = {"params": params, **({"source_sha256": shipped.names.hashes()} if origin.main else {})}
    program.save(path, example_arrays(built[1]), rest)
    return Exported(results, shipped.code, program.kernels())
