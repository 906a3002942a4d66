"""What holds for the computations that run now. Settings nest, and the innermost counts."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

from tessera._chip import Chip
from tessera._options import Options
from tessera._proofs import Proof


@dataclasses.dataclass(frozen=True)
class Setting:
    """`listen` hears of each verdict before the results are given, and may raise.

    `overhear` hears of those inside that are another's to act on: of `verify`, of a nested setting
    with a listener of its own, and of a refusal, which the call raises as a chip's would.
    """

    chip: Chip
    options: Options
    listen: Callable[[Proof], None]
    overhear: Callable[[Proof], None] | None = None


_settings: list[Setting] = []


def current() -> Setting | None:
    return _settings[-1] if _settings else None


def let_overhear(proof: Proof, *, listener: Setting | None = None) -> None:
    """`listener` has been told of the proof, and so has any setting that shares its `listen`."""
    others = (each for each in _settings if not listener or each.listen != listener.listen)
    for overhear in {each.overhear for each in others}:
        if overhear:
            overhear(proof)


def tell(now: Setting, proof: Proof) -> Proof:
    """Has all who should hear of a verdict do so, and gives it back unless the listener raises."""
    let_overhear(proof, listener=now)
    now.listen(proof)
    return proof


@contextlib.contextmanager
def applied(setting: Setting) -> Iterator[None]:
    _settings.append(setting)
    try:
        yield
    finally:
        _settings.remove(setting)
