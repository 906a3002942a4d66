"""The versions of JAX that Tessera supports.

An older JAX cannot trace for a TPU that is not there, and is refused. A newer one is taken, with a
note, for as long as it has every name in `private`: people upgrade JAX before they upgrade Tessera.
"""

import re

import jax

from tessera._errors import UnsupportedJaxError

Version = tuple[int, ...]

OLDEST: Version = (0, 10, 1)  # the one in third_party/locks/jax_oldest.lock
NEWEST: Version = (0, 12, 1)  # the one in third_party/locks/jax_newest.lock

SUPPORTED = "Tessera supports JAX " + " to ".join(".".join(map(str, v)) for v in (OLDEST, NEWEST))


def installed() -> Version:
    """A nightly build or a patched release counts as the release that it is named after."""
    return tuple(map(int, re.findall(r"\d+", jax.__version__)[:3]))


def refuse_if_too_old() -> None:
    if installed() < OLDEST:
        raise UnsupportedJaxError(f"JAX {jax.__version__} is too old; {SUPPORTED}")


def note_if_untested() -> str | None:
    """What to tell the user of a JAX that is newer than any that Tessera was tested with."""
    if installed() <= NEWEST:
        return None
    return f"JAX {jax.__version__} is untested, but has all that Tessera uses; {SUPPORTED}"
