"""Reads from a traced program what lowering loses: which code made it, and what names it used.

`code_run`, `defining_files` and `bodies` each walk the whole jaxpr, and answer in plain data.
"""

import dataclasses
import math
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

import jax

from tessera._jax import private

Place = tuple[str, int]  # a whole path, and a line


@dataclasses.dataclass(frozen=True)
class Body:
    """A traced function whose parameters are all references: a kernel or a scoped body."""

    name: str
    is_scoped: bool  # run by `pl.run_scoped`
    parameters: list[str]
    sizes: list[int]  # of each parameter, in elements
    called_at: Place | None
    defined_at: Place | None
    last_equation_at: Place | None
    index_maps_at: list[Place | None]  # for each of a kernel's first parameters


def _functions_in(equation: Any) -> list[Any]:
    return list(private.JAXPRS_IN_PARAMS.get()(equation.params))


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in _functions_in(equation):
            yield from _equations(inner)


def _grid(equation: Any) -> Any:
    """The grid of a kernel or a pipeline, or None for any other equation."""
    grid = equation.params.get("grid_mapping")
    if grid is None and equation.primitive is private.PALLAS_CALL.get():
        raise private.moved(f"parameter grid_mapping of {private.PALLAS_CALL}")
    return grid


def _index_maps(equation: Any) -> list[Any]:
    grid = _grid(equation)
    return [block.index_map_jaxpr.jaxpr for block in grid.block_mappings] if grid else []


def _definition(function: Any) -> Place | None:
    match = re.fullmatch(r".*? at (.*):(\d+)", function.debug_info.func_src_info or "")
    return (match[1], int(match[2])) if match else None


def _users_definition(function: Any) -> Place | None:
    place = _definition(function)
    return place if place and not private.is_internal_file(place[0]) else None


def _users_line(equation: Any) -> Place | None:
    frame = private.USER_FRAME.get()(equation.source_info.traceback)
    return (frame.file_name, frame.start_line) if frame else None


@private.naming_missing_fields()
def code_run(traced: Any) -> list[CodeType]:
    """The functions that were running while any equation of `jit(...).trace(...)` was made."""
    equations = list(_equations(traced.jaxpr.jaxpr))
    equations += [each for e in equations for m in _index_maps(e) for each in _equations(m)]
    stacks = {equation.source_info.traceback for equation in equations} - {None}
    return list({id(code): code for stack in stacks for code in stack.raw_frames()[0]}.values())


@private.naming_missing_fields()
def defining_files(traced: Any) -> set[str]:
    """The files of traced functions; one that only returns its arguments leaves no equation."""
    functions = (
        function
        for equation in _equations(traced.jaxpr.jaxpr)
        for function in (*_functions_in(equation), *_index_maps(equation))
    )
    return {place[0] for place in map(_definition, functions) if place}


def _takes_named_references(function: Any) -> bool:
    names = function.debug_info.arg_names or ()
    are_references = (isinstance(v.aval, jax.ref.AbstractRef) for v in function.invars)
    return any(names) and len(names) == len(function.invars) and all(are_references)


def _body(equation: Any, function: Any) -> Body:
    grid = _grid(equation)
    prefetched: list[Place | None] = [None] * grid.num_index_operands if grid else []
    return Body(
        name=function.debug_info.func_name,
        is_scoped=equation.primitive is private.RUN_SCOPED.get(),
        parameters=list(function.debug_info.arg_names),
        sizes=[math.prod(variable.aval.shape) for variable in function.invars],
        called_at=_users_line(equation),
        defined_at=_users_definition(function),
        last_equation_at=_users_line(function.eqns[-1]) if function.eqns else None,
        index_maps_at=prefetched + list(map(_users_definition, _index_maps(equation))),
    )


@private.naming_missing_fields()
def bodies(traced: Any) -> list[Body]:
    """In the order of the trace, once for each call."""
    return [
        _body(equation, function)
        for equation in _equations(traced.jaxpr.jaxpr)
        for function in _functions_in(equation)
        if _takes_named_references(function)
    ]


def references_in(tree: Any) -> list[Any]:
    """The references and views in a pytree, each whole. Unlike their types, `.at` is public."""
    return jax.tree.leaves(tree, is_leaf=lambda node: hasattr(node, "at"))
