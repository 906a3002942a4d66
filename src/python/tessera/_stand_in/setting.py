"""What holds for the computations that run now. Settings nest, and the innermost counts."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

from tessera._options import Options
from tessera._proofs import Proof
from tessera._target import Chip


@dataclasses.dataclass(frozen=True)
class Setting:
    """`listen` hears of each verdict before the results are given, and may raise."""

    chip: Chip
    options: Options
    listen: Callable[[Proof], None]


_settings: list[Setting] = []


def current() -> Setting | None:
    return _settings[-1] if _settings else None


@contextlib.contextmanager
def applied(setting: Setting) -> Iterator[None]:
    _settings.append(setting)
    try:
        yield
    finally:
        _settings.remove(setting)
