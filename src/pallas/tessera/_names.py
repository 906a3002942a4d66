"""The names that the user gave to a kernel's references, which Mosaic does not keep."""

import math
from collections.abc import Iterator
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


def signatures(jaxpr: Any) -> list[Json]:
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
                }
                found += [] if signature in found else [signature]
    return found
