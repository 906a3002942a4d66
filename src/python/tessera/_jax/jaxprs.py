"""Reads from a traced program what lowering loses: which code made it, and what names it used.

`code_run`, `defining_files` and `bodies` each walk the whole jaxpr, and answer in plain data.
"""

import dataclasses
import math
from collections.abc import Iterator
from types import CodeType
from typing import Any

import jax

from tessera._jax import equations, loops, private, references
from tessera._jax.equations import Place

_KERNELS = ("pallas_call", "core_map", "mpmd_map")


@dataclasses.dataclass(frozen=True)
class Body:
    """A traced function whose parameters are all references: a kernel or a scoped body."""

    name: str
    is_scoped: bool  # run by `pl.run_scoped`
    parameters: list[str]  # as JAX recorded them; none if it did not
    sizes: list[int]  # of each parameter, in elements
    called_at: Place | None
    defined_at: Place | None
    last_equation_at: Place | None
    index_maps_at: list[Place | None]  # for each of a kernel's first parameters
    is_kernel: bool
    code: CodeType | None  # of a kernel
    # What the user calls each reference that a kernel closes over, and then each parameter. Empty
    # where nothing tells.
    spellings: list[str]
    captured_sizes: list[int]
    is_lowered_as_is: bool  # Mosaic's references are the parameters, no more and no fewer
    grid_variables: list[str]
    loops: list[loops.Loop]  # of a kernel


@private.naming_missing_fields()
def code_run(traced: Any) -> list[CodeType]:
    """The functions that were running while any equation of `jit(...).trace(...)` was made."""
    found = list(equations.walk(traced.jaxpr.jaxpr))
    found += [each for e in found for m in equations.index_maps(e) for each in equations.walk(m)]
    stacks = {equation.source_info.traceback for equation in found} - {None}
    return list({id(code): code for stack in stacks for code in stack.raw_frames()[0]}.values())


@private.naming_missing_fields()
def defining_files(traced: Any) -> set[str]:
    """The files of traced functions; one that only returns its arguments leaves no equation."""
    functions = (
        function
        for equation in equations.walk(traced.jaxpr.jaxpr)
        for function in (*equations.functions_in(equation), *equations.index_maps(equation))
    )
    return {place[0] for place in map(equations.definition, functions) if place}


def _recorded_names(function: Any) -> list[str]:
    names = function.debug_info.arg_names or ()
    return list(names) if any(names) and len(names) == len(function.invars) else []


def _sizes(variables: Any) -> list[int]:
    return [math.prod(variable.aval.shape) for variable in variables]


def _body(equation: Any, function: Any, outside: dict[Any, str]) -> Body:
    grid = equations.grid(equation)
    prefetched: list[Place | None] = [None] * grid.num_index_operands if grid else []
    is_scoped = equation.primitive is private.RUN_SCOPED.get()
    is_kernel = equation.primitive.name in _KERNELS
    captured = function.constvars if is_kernel else []
    spellings = references.names(equation, function, outside) if is_kernel or is_scoped else []
    takes_references = any(map(equations.is_reference, equation.invars))
    return Body(
        name=function.debug_info.func_name,
        is_scoped=is_scoped,
        parameters=_recorded_names(function),
        sizes=_sizes(function.invars),
        called_at=equations.users_line(equation),
        defined_at=equations.users_definition(function),
        last_equation_at=equations.last_line(function),
        index_maps_at=[
            *prefetched,
            *map(equations.users_definition, equations.index_maps(equation)),
        ],
        is_kernel=is_kernel,
        code=equations.named_code(function) if is_kernel else None,
        spellings=spellings[len(function.constvars) - len(captured) :],
        captured_sizes=_sizes(captured),
        is_lowered_as_is=is_scoped or (is_kernel and not captured and not takes_references),
        grid_variables=loops.grid_variables(equation, function) if is_kernel else [],
        loops=list(loops.loops_in(function, equation)) if is_kernel else [],
    )


def _bodies_in(jaxpr: Any, names: dict[Any, str]) -> Iterator[Body]:
    """`names` has those of the jaxpr's references that are known so far."""
    for equation in jaxpr.eqns:
        names |= references.made_by(equation)
        for function in equations.functions_in(equation):
            is_body = equation.primitive.name in (*_KERNELS, "run_scoped")
            takes_references = all(map(equations.is_reference, function.invars))
            if takes_references and (is_body or _recorded_names(function)):
                yield _body(equation, function, names)
            pairs = references.passed(equation, function).items()
            inherited = {own: names[operand] for own, operand in pairs if names.get(operand)}
            yield from _bodies_in(function, references.parameters(function) | inherited)


@private.naming_missing_fields()
def bodies(traced: Any) -> list[Body]:
    """In the order of the trace, once for each call."""
    jaxpr = traced.jaxpr.jaxpr
    return list(_bodies_in(jaxpr, references.parameters(jaxpr)))


def references_in(tree: Any) -> list[Any]:
    """The references and views in a pytree, each whole. Unlike their types, `.at` is public."""
    return jax.tree.leaves(tree, is_leaf=lambda node: hasattr(node, "at"))
