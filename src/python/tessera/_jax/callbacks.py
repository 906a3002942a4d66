"""Calls back into Python from a computation that holds a kernel, as `jax.debug.print` makes.

For a TPU they are transfers to the host, which only XLA:TPU can run. Here each becomes the host op
that JAX uses on a CPU. That op names its function by a position in a list, which is one for the
whole process, so that any segment can be compiled with it. Nothing is dropped from the list.
"""

import contextlib
import dataclasses
from typing import Any

import jax
import numpy as np

from tessera._jax import private

CALL_TARGET = "xla_ffi_python_cpu_callback"

_functions: list[Any] = []


def functions_for(stablehlo: str) -> list[Any]:
    return list(_functions) if CALL_TARGET in stablehlo else []


def as_host_ops() -> contextlib.AbstractContextManager[None]:
    """Inside, a callback is lowered so. It gets one more result, since a segment needs one."""
    emit = private.EMIT_PYTHON_CALLBACK.get()

    def emit_for_cpu(context: Any, function: Any, token: Any, *rest: Any, **_: Any) -> Any:
        operands, operand_types, result_types = rest
        result_types = [*result_types, jax.typeof(np.False_)]
        module = context.module_context.replace(platforms=("cpu",), host_callbacks=_functions)
        results, _token, kept = emit(
            dataclasses.replace(context, module_context=module, avals_out=result_types),
            lambda *arguments: (*function(*arguments), np.False_),
            None,
            operands,
            operand_types,
            result_types,
            has_side_effect=True,
            returns_token=False,
        )
        return list(results)[:-1], token, kept

    return private.replaced(private.EMIT_PYTHON_CALLBACK, emit_for_cpu)
