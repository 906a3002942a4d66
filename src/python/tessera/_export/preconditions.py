"""Lowers a user's precondition, as a function of the program's own inputs."""

import dataclasses
import inspect
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tessera import _files, _requires
from tessera._jax import execution, host_rules, mlir
from tessera._json import Json
from tessera._requires import Function, PreconditionError, Source

_ADVICE = (
    (
        jax.errors.TracerBoolConversionError,
        "Python's `and`, `or`, `not`, `if`, `assert` and `a < b < c` cannot take an input's value; "
        "use `&`, `|`, `~` and `jnp.where`",
    ),
    (jax.errors.TracerArrayConversionError, "NumPy cannot take an input's value; use `jax.numpy`"),
    (
        (jax.errors.ConcretizationTypeError, jax.errors.TracerIntegerConversionError),
        "an input's value cannot be a Python number, a size or the bound of a slice; use a mask, "
        "as in `jnp.arange(n) < count`",
    ),
    (
        jax.errors.NonConcreteBooleanIndexError,
        "a mask of an input's values cannot be an index; write `jnp.all(~mask | condition)`",
    ),
)


@dataclasses.dataclass(frozen=True)
class Precondition:
    """`stablehlo` takes all of the program's inputs, and gives one boolean."""

    source: Source
    stablehlo: str

    def holds(self, inputs: Sequence[Any]) -> bool:
        return bool(execution.evaluate(self.stablehlo, [[array] for array in inputs], 1)[0][0])


def _raised(error: Exception, source: Source) -> PreconditionError:
    """At the innermost line of the user's."""
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == source.path or _files.is_users(frame.filename):
            source = Source("", frame.filename, frame.lineno or 0, (frame.colno or 0) + 1)
    advice = (text for kind, text in _ADVICE if isinstance(error, kind))
    return source.error(f"in the precondition, {next(advice, f'{type(error).__name__}: {error}')}")


def _truth(result: Any, source: Source) -> Any:
    is_array = isinstance(result, bool | np.generic | np.ndarray | jax.Array)
    if is_array and jnp.result_type(result) == np.bool_ and jnp.shape(result) == ():
        return result
    given = "None" if result is None else f"a {type(result).__name__}"
    if is_array:
        given = f"{jnp.result_type(result)}{list(jnp.shape(result))}"
    advice = "; `jnp.all` makes one of many" * (is_array and jnp.shape(result) != ())
    raise source.error(f"a precondition must return one boolean, not {given}{advice}")


def _without_locations(stablehlo: str) -> str:
    """They name the callers, which would tell equal preconditions apart."""
    with mlir.new_context():
        return str(mlir.ir.Module.parse(stablehlo).operation.get_asm(enable_debug_info=False))


def _lower(requires: Function, shapes: Sequence[Any], pick: Callable[..., Any]) -> Precondition:
    """`pick` makes its arguments from arrays of those shapes."""
    source = _requires.source_of(requires)
    signature, count = inspect.signature(requires), len(pick(shapes))
    try:
        signature.bind(*range(count))
    except TypeError as error:
        raise source.error(
            f"the precondition takes ({', '.join(signature.parameters)}), but the function has "
            f"{count} argument{'s' * (count != 1)}: {error}"
        ) from None

    def precondition(*arrays: Any) -> Any:
        return _truth(requires(*pick(arrays)), source)

    try:
        with host_rules.for_a_cpu():
            jitted = jax.jit(precondition, keep_unused=True)
            exported = jax.export.export(jitted, platforms=["tpu"])(*shapes)
    except PreconditionError as error:
        raise error.with_traceback(None) from None
    except Exception as error:  # whatever the user's code raises
        raise _raised(error, source) from error
    return Precondition(source, _without_locations(exported.mlir_module()))


def precondition_of(requires: Function, shapes: Sequence[Any]) -> Precondition:
    """It takes the function's own arguments, each as one whole on one device."""
    whole = jax.tree.map(
        lambda each: jax.ShapeDtypeStruct(each.shape, each.dtype, weak_type=each.weak_type),
        tuple(shapes),
    )
    return _lower(requires, whole, lambda arrays: arrays)


def precondition_for(requires: Function, program: Json) -> Precondition:
    """It takes some of the program's inputs, by name, or else all. Raises if it does not fit."""
    ports = [(program["values"][port["value"]], port["shape"]) for port in program["inputs"]]
    names = [value["spelling"] for value, _ in ports]
    taken = _requires.positions(requires, names)
    if taken is None:
        own = ", ".join(inspect.signature(requires).parameters)
        message = f"the precondition takes ({own}), but the computation ({', '.join(names)})"
        raise _requires.source_of(requires).error(message)
    shapes = [jax.ShapeDtypeStruct(shape, np.dtype(value["dtype"])) for value, shape in ports]
    return _lower(requires, shapes, lambda arrays: [arrays[position] for position in taken])
