"""Lowers the ops beside a kernel so that XLA's CPU back end can evaluate them.

A computation that holds a kernel is lowered for a TPU as a whole, and a few of JAX's rules for a
TPU make ops that only its compiler or its runtime has.
"""

import collections
import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

from tessera._errors import TesseraError
from tessera._jax import private

_WITH_PORTABLE_RULES = ("lu", "ragged_dot_general")  # primitives
_CALLBACK_REFUSED = "is different from the lowering platform"


def _leave_out_print(context: Any, *_: Any, **__: Any) -> list[Any]:
    message = "jax.debug.print prints nothing beside a simulated kernel; pl.debug_print does"
    warnings.warn(message, stacklevel=1)
    context.set_tokens_out(context.tokens_in)
    return []


@contextlib.contextmanager
def for_a_cpu() -> Iterator[None]:
    """Inside, what is lowered for a TPU needs one only for its kernels."""
    rules = collections.defaultdict(dict, private.PLATFORM_RULES.get())
    rules["tpu"] = {p: r for p, r in rules["tpu"].items() if p.name not in _WITH_PORTABLE_RULES}
    with private.replaced(private.PLATFORM_RULES, rules):
        private.REGISTER_LOWERING.get()(private.DEBUG_PRINT.get(), _leave_out_print, "tpu")
        try:
            yield
        except ValueError as error:
            if _CALLBACK_REFUSED not in str(error):
                raise
            raise TesseraError(
                "a computation that holds a kernel cannot call back into Python here: "
                "move the callback, or the kernel with `interpret=`, out of this `jit`"
            ) from None
