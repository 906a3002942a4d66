"""Finds what the user calls the indices of a kernel's grid, its loops and its pipelines."""

import ast
import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from tessera._jax import equations, private, source
from tessera._jax.equations import Place

_PIPELINE_BODIES = ("loop_body", "_loop_body")  # a pipeline that looks ahead has other loops too
_FORI_WRAPPERS = ("scanned_fun", "while_body_fun")


@dataclasses.dataclass(frozen=True)
class Loop:
    """How the indices follow from the loop's counter is `form`; see src/pallas/indices.c."""

    form: Literal["counted", "scaled", "pipeline"]
    variables: list[str]  # one for each index; empty where it has no name
    called_at: Place | None
    last_equation_at: Place | None


def _first_names(rank: int, candidates: Iterable[Sequence[str]]) -> list[str]:
    """For each axis, the first name that is one."""
    lists = [names for names in candidates if len(names) >= rank]
    return [
        next((names[axis] for names in lists if re.fullmatch(r"(?!_+$)\w+", names[axis])), "")
        for axis in range(rank)
    ]


def _program_ids(function: Any) -> Iterator[Any]:
    for equation in function.eqns:
        if equation.primitive.name == "program_id":
            yield equation
        elif not equations.grid(equation):
            for inner in equations.functions_in(equation):
                yield from _program_ids(inner)


def grid_variables(equation: Any, function: Any) -> list[str]:
    """From `i = pl.program_id(0)`, the grid's own names, or the parameters of its index maps."""
    grid = equations.grid(equation)
    if not grid:
        return []
    axes = [axis for axis in range(len(grid.grid)) if axis not in grid.vmapped_dims]
    assigned = [""] * len(axes)
    for each in _program_ids(function):
        axis = each.params["axis"]
        if axis < len(axes) and not assigned[axis]:
            assigned[axis] = source.variable_for(source.at(equations.users_frame(each)))
    declared = [name if isinstance(name, str) else "" for name in grid.grid_names or ()]
    maps = [
        each.debug_info.arg_names or ()
        for each in equations.index_maps(equation)
        if equations.users_definition(each) and not grid.vmapped_dims
    ]
    names = dict(zip(axes, _first_names(len(axes), [assigned, declared, *maps]), strict=True))
    return [names.get(axis, "") for axis in range(len(grid.grid))]


def _pipeline(equation: Any, function: Any, caller: Any) -> Loop:
    """Without a primitive of its own, a pipeline is a loop that carries its indices last."""
    known = grid_variables(equation, function)
    last = re.fullmatch(r".*\]\[(\d+)\]", (function.debug_info.arg_names or ("",))[-1])
    rank = len(known) if equations.grid(equation) else int(last[1]) + 1 if last else 0
    call = source.at(equations.users_frame(caller))
    is_call = call and isinstance(call.node, ast.Call)
    made = call.part(call.node.func).call_of("emit_pipeline") if call and is_call else None
    maps = map(source.positional, made.index_maps()) if made else ()
    return Loop("pipeline", _first_names(rank, [known, *maps]), equations.users_line(caller), None)


def _counted(equation: Any, function: Any) -> Loop | None:
    """`fori_loop` passes its body's names on. `pl.loop` puts a function of its own in between."""
    ends = (equations.stack(each)[-1:] for each in function.eqns)
    if not any(code.co_name in _FORI_WRAPPERS for end in ends for code in end):
        return None
    recorded = function.debug_info.arg_names or ()
    is_scaled = not equations.users_definition(function)
    if is_scaled:
        code = equations.users_code(function)
        body = source.definition(code) if code else None
        names = (source.required(body) or source.positional(body)[:1]) if body else []
        is_carrying = any(name.startswith("carry") for name in recorded)
        names = names if len(names) == 1 + is_carrying else []  # else `partial` has bound some
    else:
        names = list(recorded[len(function.invars) - len(function.outvars) :])  # after constants
    return Loop(
        "scaled" if is_scaled else "counted",
        _first_names(1, [names]),
        equations.users_line(equation),
        equations.own_last_line(function),
    )


def _parallel(equation: Any, function: Any) -> Loop:
    """The body takes its constants, the index, and then what it carries."""
    own = (function.debug_info.arg_names or ())[-1 - len(function.outvars) :]
    names = _first_names(1, [own])
    return Loop("counted", names, equations.users_line(equation), equations.own_last_line(function))


def _is_pipelines(equation: Any, function: Any) -> bool:
    file = (equations.definition(function) or ("",))[0]
    is_in_its_file = private.is_internal_file(file) and file.endswith("/pipeline.py")
    running = (code.co_name for each in function.eqns for code in equations.stack(each))
    is_over_the_grid = is_in_its_file and any(name in _PIPELINE_BODIES for name in running)
    return is_over_the_grid or equation.primitive.name == "emit_pipeline"


def loops_in(jaxpr: Any, caller: Any) -> Iterator[Loop]:
    """The loops that have indices. `caller` is the nearest equation around with a user's frame."""
    for equation in jaxpr.eqns:
        for function in equations.functions_in(equation):
            nearest = equation if equations.users_frame(equation) else caller
            if equation.primitive.name in ("scan", "while", "emit_pipeline"):
                if _is_pipelines(equation, function):
                    yield _pipeline(equation, function, nearest)
                elif loop := _counted(equation, function):
                    yield loop
            elif equation.primitive.name == "parallel_loop":
                yield _parallel(equation, function)
            yield from loops_in(function, nearest)
