"""Walks a jaxpr, and tells which code made each part of it."""

import re
import sysconfig
from collections.abc import Iterator
from types import CodeType
from typing import Any

import jax

from tessera._jax import private

Place = tuple[str, int]  # a whole path, and a line

_MAX_STACKS = 8  # that are searched for a function
_DECORATORS = sysconfig.get_path("stdlib") + "/contextlib.py"


def _is_users(file: str) -> bool:
    return not private.is_internal_file(file) and file != _DECORATORS


def functions_in(equation: Any) -> list[Any]:
    return list(private.JAXPRS_IN_PARAMS.get()(equation.params))


def walk(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in functions_in(equation):
            yield from walk(inner)


def is_reference(variable: Any) -> bool:
    return isinstance(variable.aval, jax.ref.AbstractRef)


def grid(equation: Any) -> Any:
    """The grid of a kernel or a pipeline, or None for any other equation."""
    found = equation.params.get("grid_mapping")
    if found is None and equation.primitive is private.PALLAS_CALL.get():
        raise private.moved(f"parameter grid_mapping of {private.PALLAS_CALL}")
    return found


def index_maps(equation: Any) -> list[Any]:
    found = grid(equation)
    return [block.index_map_jaxpr.jaxpr for block in found.block_mappings] if found else []


def definition(function: Any) -> Place | None:
    match = re.fullmatch(r".*? at (.*):(\d+)", function.debug_info.func_src_info or "")
    return (match[1], int(match[2])) if match else None


def users_definition(function: Any) -> Place | None:
    place = definition(function)
    return place if place and not private.is_internal_file(place[0]) else None


def users_frame(equation: Any) -> Any:
    """The innermost frame outside JAX, or None."""
    return private.USER_FRAME.get()(equation.source_info.traceback)


def users_line(equation: Any) -> Place | None:
    frame = users_frame(equation)
    return (frame.file_name, frame.start_line) if frame else None


def last_line(function: Any) -> Place | None:
    return users_line(function.eqns[-1]) if function.eqns else None


def own_last_line(function: Any) -> Place | None:
    """The last line of the user's function itself that made an equation, not of one it called."""
    tracebacks = (each.source_info.traceback for each in reversed(function.eqns))
    frames = (frame for each in tracebacks if each for frame in reversed(each.frames))
    return next(((f.file_name, f.line_num) for f in frames if _is_users(f.file_name)), None)


def stack(equation: Any) -> list[CodeType]:
    """What was running, the innermost first. It ends at the function that JAX was tracing."""
    traceback = equation.source_info.traceback
    return list(traceback.raw_frames()[0]) if traceback else []


def users_stack(equation: Any) -> list[CodeType]:
    return [code for code in stack(equation) if _is_users(code.co_filename)]


def users_code(function: Any) -> CodeType | None:
    """The user's function that JAX traced, under whatever wrappers JAX put around it."""
    return next((codes[-1] for codes in map(users_stack, function.eqns) if codes), None)


def named_code(function: Any) -> CodeType | None:
    """The same, but inside the user's own decorators if they pass its name on."""
    outermost = users_code(function)
    stacks = map(users_stack, function.eqns[:_MAX_STACKS])
    name = function.debug_info.func_name
    return next((c for codes in stacks for c in reversed(codes) if c.co_name == name), outermost)
