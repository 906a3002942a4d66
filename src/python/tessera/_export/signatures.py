"""What Mosaic does not keep: the names of a kernel's references, and where they were declared.

src/pallas/names.c matches these with the references of each module, by their number and sizes. The
lines tell a function from another of the same name and sizes. src/pallas/indices.c does the same
for loops, by their lines.
"""

from collections.abc import Callable, Iterable

from tessera._jax.equations import Place
from tessera._jax.jaxprs import Body
from tessera._jax.loops import Loop
from tessera._json import Json


def describe(bodies: Iterable[Body], shorten: Callable[[str], str]) -> list[Json]:
    """Each distinct signature once. `shorten` gives a file's name from its path."""

    def place(at: Place | None) -> Json:
        return {"file": shorten(at[0]), "line": at[1]} if at else {}

    def describe_loop(loop: Loop) -> Json:
        return {
            "form": loop.form,
            "variables": loop.variables,
            "place": place(loop.called_at),
            "last_line": place(loop.last_equation_at),
        }

    found: list[Json] = []
    for body in bodies:
        signature: Json = {
            "function": body.name,
            "scoped": body.is_scoped,
            "line": body.called_at[1] if body.called_at else 0,
            "place": place(body.defined_at),
            "last_line": place(body.last_equation_at),
            "index_maps": list(map(place, body.index_maps_at)),
        }
        if body.parameters:
            signature |= {"names": body.parameters, "sizes": body.sizes}
        if body.is_kernel or body.is_scoped:
            signature |= {
                "spellings": body.spellings,
                "spelt_sizes": body.captured_sizes + body.sizes,
                "as_is": body.is_lowered_as_is,
                "grid": body.grid_variables,
                "loops": list(map(describe_loop, body.loops)),
            }
        if code := body.code:
            signature["code"] = {"file": shorten(code.co_filename), "function": code.co_qualname}
        if signature not in found:
            found.append(signature)
    return found
