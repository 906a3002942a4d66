"""What Mosaic does not keep: the names of a kernel's references, and where they were declared.

src/pallas/names.c matches these with the references of each module, by their number and sizes. The
lines tell a function from another of the same name and sizes.
"""

from collections.abc import Callable, Iterable

from tessera._jax.jaxprs import Body, Place
from tessera._json import Json


def describe(bodies: Iterable[Body], shorten: Callable[[str], str]) -> list[Json]:
    """Each distinct signature once. `shorten` gives a file's name from its path."""

    def place(at: Place | None) -> Json:
        return {"file": shorten(at[0]), "line": at[1]} if at else {}

    found: list[Json] = []
    for body in bodies:
        signature = {
            "function": body.name,
            "scoped": body.is_scoped,
            "line": body.called_at[1] if body.called_at else 0,
            "names": body.parameters,
            "sizes": body.sizes,
            "place": place(body.defined_at),
            "last_line": place(body.last_equation_at),
            "index_maps": list(map(place, body.index_maps_at)),
        }
        if signature not in found:
            found.append(signature)
    return found
