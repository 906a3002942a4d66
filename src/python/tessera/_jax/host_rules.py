"""Lowers the ops beside a kernel so that XLA's CPU back end can evaluate them.

A computation that holds a kernel is lowered for the chip as a whole, and some of JAX's rules for a
chip make ops that only its compiler or its libraries have.
"""

import collections
import contextlib

from tessera._jax import private

_WITH_PORTABLE_RULES = ("lu", "ragged_dot_general")  # primitives
_KEPT_FOR_CUDA = ("empty",)  # whose result must stay unwritten


def for_a_cpu() -> contextlib.AbstractContextManager[None]:
    """Inside, what is lowered for a TPU or a GPU needs one only for its kernels."""
    rules = collections.defaultdict(dict, private.PLATFORM_RULES.get())
    rules["tpu"] = {p: r for p, r in rules["tpu"].items() if p.name not in _WITH_PORTABLE_RULES}
    portable = private.PORTABLE_RULES.get()
    own = {p: r for p, r in rules["cuda"].items() if p not in portable}
    kept = {p: r for p, r in rules["cuda"].items() if p.name in _KEPT_FOR_CUDA}
    rules["cuda"] = own | rules["cpu"] | kept
    return private.replaced(private.PLATFORM_RULES, rules)
