"""What Mosaic does not keep: the names of a kernel's references, and where they were declared."""

import math
import re
from collections.abc import Callable, Iterator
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


def _place(function: Any, shorten: Callable[[str], str]) -> Json:
    """Where a traced function is defined, unless JAX made it."""
    match = re.fullmatch(r".*? at (.*):(\d+)", function.debug_info.func_src_info or "")
    if not match or "jax/_src/" in match[1]:
        return {}
    return {"file": shorten(match[1]), "line": int(match[2])}


def _index_map_places(equation: Any, shorten: Callable[[str], str]) -> list[Json]:
    """One for each of a kernel's first references."""
    grid = equation.params.get("grid_mapping")
    if grid is None:
        return []
    maps = (block.index_map_jaxpr.jaxpr for block in grid.block_mappings)
    return [{}] * grid.num_index_operands + [_place(index_map, shorten) for index_map in maps]


def files_named(found: list[Json]) -> set[str]:
    places = (place for each in found for place in (each["place"], *each["index_maps"]))
    return {place["file"] for place in places if place}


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
                    "index_maps": _index_map_places(equation, shorten),
                }
                found += [] if signature in found else [signature]
    return found
