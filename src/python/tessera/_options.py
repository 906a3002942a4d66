"""The options of `tessera verify`, as keyword arguments."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    """Each is the flag of the same name. None leaves it as it is around the call."""

    launches: int | None
    dma_order: Literal["any", "route"] | None
    engine: Literal["auto", "reduced", "full"] | None
    waivers: Path | None
    strict: bool | None
    allow_equal_writes: bool | None
    allow_unused_waivers: bool | None
    show_unreached: bool | None
    max_steps: int | None
    max_memory: int | str | None
    max_orders: int | None
    max_courses: int | None
    no_shortcut: bool | None
    html: Path | None
    input_sets: Sequence[Sequence[Any]] | None  # each has the arguments of one more call
    requires: Callable[..., Any] | None  # the precondition, which is exported and has no flag
    samples: int | None
    seed: int | None
    max_conflicts: int | None
    counterexample: Path | None


_BUDGETS = ("max_steps", "max_memory")
_PATHS = ("waivers", "html", "counterexample")


@dataclasses.dataclass(frozen=True, eq=False)
class Options:
    """The keywords that have been given."""

    given: dict[str, Any] = dataclasses.field(default_factory=dict)

    def updated(self, keywords: Keywords) -> "Options":
        """Paths are taken from the working folder now, since a test may leave it."""
        changes: dict[str, Any] = {k: v for k, v in keywords.items() if v is not None}
        if unknown := sorted(changes.keys() - Keywords.__annotations__.keys()):
            known = ", ".join(Keywords.__annotations__)
            raise TypeError(f"{unknown[0]!r} is no option of a proof; there are {known}")
        if not callable(requires := changes.get("requires", callable)):
            raise TypeError(f"requires must be a function of the arguments, not {requires!r}")
        changes.update({k: os.path.abspath(changes[k]) for k in _PATHS if changes.get(k)})
        return Options({**self.given, **changes})

    def without(self, *names: str) -> "Options":
        return Options({name: value for name, value in self.given.items() if name not in names})

    def flags(self) -> list[str]:
        """For `verify`, but for the input sets, which have to be saved first."""
        return [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in self.without("input_sets", "requires").given.items()
            if value is not False and value != ""
        ]

    def budget_flags(self) -> list[str]:
        """Those that `run` takes too."""
        return Options({name: self.given[name] for name in _BUDGETS if name in self.given}).flags()
