"""Lowers the ops beside a kernel so that XLA's CPU back end can evaluate them.

A computation that holds a kernel is lowered for a TPU as a whole, and a few of JAX's rules for a
TPU make ops that only its compiler has.
"""

import collections
import contextlib

from tessera._jax import private

_WITH_PORTABLE_RULES = ("lu", "ragged_dot_general")  # primitives


def for_a_cpu() -> contextlib.AbstractContextManager[None]:
    """Inside, what is lowered for a TPU needs one only for its kernels."""
    rules = collections.defaultdict(dict, private.PLATFORM_RULES.get())
    rules["tpu"] = {p: r for p, r in rules["tpu"].items() if p.name not in _WITH_PORTABLE_RULES}
    return private.replaced(private.PLATFORM_RULES, rules)
