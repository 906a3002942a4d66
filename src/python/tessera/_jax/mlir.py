"""MLIR's Python bindings as jaxlib ships them, and the dialects that JAX adds."""

import contextlib
from collections.abc import Iterator
from typing import Any

from jaxlib.mlir import ir as ir

from tessera._jax import private


def new_context() -> Any:
    """A context that knows StableHLO and Shardy, and takes the ops of any other dialect as is."""
    context = private.MAKE_IR_CONTEXT.get()()
    context.allow_unregistered_dialects = True
    return context


@contextlib.contextmanager
def mosaic_context() -> Iterator[None]:
    """Inside, the current context knows the TPU dialect as well."""
    with new_context() as context:
        private.REGISTER_TPU_DIALECT.get()(context)
        yield


def _serde(module: Any, *steps: str) -> Any:
    copy = module.clone(ip=False).operation
    pipeline = ",".join(f"mosaic-serde{{{options}}}" for options in steps)
    private.PASS_MANAGER.get().parse(f"builtin.module({pipeline})").run(copy)
    return copy


def serialise_mosaic(module: Any) -> Any:
    """A copy of a module of the TPU dialect, in this jaxlib's version of Mosaic's stable form."""
    return _serde(module, "serialize=true")


def reserialise_mosaic(module: Any, version: int) -> Any:
    """A copy of a stable module in another version. Raises `ir.MLIRError` if it has none."""
    return _serde(module, "serialize=false", f"serialize=true target-version={version}")
