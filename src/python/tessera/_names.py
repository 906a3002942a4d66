"""What Mosaic does not keep: the names of a kernel's references, and where they were declared."""

import math
import re
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import jax.extend
from jax._src import source_info_util

from tessera._container import Json


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from _equations(inner)


def _is_ref(aval: Any) -> bool:
    return hasattr(aval, "inner_aval")


def _definition(function: Any) -> re.Match[str] | None:
    return re.fullmatch(r".*? at (.*):(\d+)", function.debug_info.func_src_info or "")


def _index_maps(equation: Any) -> list[Any]:
    grid = equation.params.get("grid_mapping")
    return [block.index_map_jaxpr.jaxpr for block in grid.block_mappings] if grid else []


def traced_code(jaxpr: Any) -> list[CodeType]:
    """The functions that were running while any equation was traced."""
    equations = list(_equations(jaxpr))
    equations += [each for e in equations for m in _index_maps(e) for each in _equations(m)]
    stacks = {equation.source_info.traceback for equation in equations} - {None}
    return list({id(code): code for stack in stacks for code in stack.raw_frames()[0]}.values())


def defining_files(jaxpr: Any) -> set[str]:
    """The files of traced functions; one that only returns its arguments leaves no equation."""
    functions = (
        function
        for equation in _equations(jaxpr)
        for function in (*jax.extend.core.jaxprs_in_params(equation.params), *_index_maps(equation))
    )
    return {match[1] for match in map(_definition, functions) if match}


def _place(function: Any, shorten: Callable[[str], str]) -> Json:
    """Where a traced function is defined, unless JAX made it."""
    match = _definition(function)
    if not match or "jax/_src/" in match[1]:
        return {}
    return {"file": shorten(match[1]), "line": int(match[2])}


def _last_line(function: Any, shorten: Callable[[str], str]) -> Json:
    """Tells a function from another of the same name and sizes."""
    last = function.eqns[-1] if function.eqns else None
    frame = last and source_info_util.user_frame(last.source_info.traceback)
    return {"file": shorten(frame.file_name), "line": frame.start_line} if frame else {}


def _index_map_places(equation: Any, shorten: Callable[[str], str]) -> list[Json]:
    """One for each of a kernel's first references."""
    grid = equation.params.get("grid_mapping")
    if grid is None:
        return []
    maps = _index_maps(equation)
    return [{}] * grid.num_index_operands + [_place(index_map, shorten) for index_map in maps]


def signatures(jaxpr: Any, shorten: Callable[[str], str]) -> list[Json]:
    """Each function in the trace whose parameters are references: a kernel or a scoped body."""
    found: list[Json] = []
    for equation in _equations(jaxpr):
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            names = inner.debug_info.arg_names or ()
            refs: list[Any] = [variable.aval for variable in inner.invars]
            if any(names) and len(names) == len(refs) and all(map(_is_ref, refs)):
                frame = source_info_util.user_frame(equation.source_info.traceback)
                signature = {
                    "function": inner.debug_info.func_name,
                    "scoped": equation.primitive.name == "run_scoped",
                    "line": frame.start_line if frame else 0,
                    "names": list(names),
                    "sizes": [math.prod(ref.shape) for ref in refs],
                    "place": _place(inner, shorten),
                    "last_line": _last_line(inner, shorten),
                    "index_maps": _index_map_places(equation, shorten),
                }
                found += [] if signature in found else [signature]
    return found
