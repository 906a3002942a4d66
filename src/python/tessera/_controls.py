"""The verifier's controls.

They are resolved while JAX traces. A kernel that uses one is traced twice: as it ships, where they
vanish, and for the verifier, where each leaves a `debug_print` that src/pallas/controls.c reads.
"""

import contextlib
import contextvars
import dataclasses
import functools
import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tessera._jax import jaxprs
from tessera._jax.private import is_internal_file

_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclasses.dataclass
class Tracing:
    """One pass of JAX over a program: whom it is for, and whether it has met a control yet."""

    for_verifier: bool
    met_control: bool = False


_current: contextvars.ContextVar[Tracing | None] = contextvars.ContextVar("tracing", default=None)


@contextlib.contextmanager
def during(tracing: Tracing) -> Iterator[None]:
    """Outside of this, as in production, the controls do nothing."""
    token = _current.set(tracing)
    try:
        yield
    finally:
        _current.reset(token)


_users: set[CodeType] = set()  # the functions that have called a control, also through others


def are_used_by(code: Iterable[CodeType]) -> bool:
    """Whether one of these functions has ever called a control, within one kernel."""
    return not _users.isdisjoint(code)


def _note_users() -> None:
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if is_internal_file(frame.f_code.co_filename):
            return
        _users.add(frame.f_code)


def _takes_effect(control: str, replaced: Any = ()) -> bool:
    """Whether this pass is for the verifier. If so, leaves a marker that names the control.

    The marker uses the scalars in `replaced`, so that their loads are still checked.
    """
    _note_users()
    tracing = _current.get()
    if tracing is None:
        return False
    tracing.met_control = True
    if tracing.for_verifier:
        scalars = [
            leaf.astype("float32" if jnp.issubdtype(leaf.dtype, jnp.floating) else "int32")
            for leaf in jax.tree.leaves(replaced)
            if isinstance(leaf, jax.Array)
            and leaf.shape == ()
            and not jnp.issubdtype(leaf.dtype, jax.dtypes.extended)
        ]
        pl.debug_print(f"tessera.control {control}", *scalars)
    return tracing.for_verifier


def assume(normally: _T, *, when_verifying: _T) -> _T:
    """Returns `normally`, except to the verifier, which gets `when_verifying`."""
    return when_verifying if _takes_effect("assume", normally) else normally


def _mention(refs: Any, access: str) -> None:
    """Puts views into the module. A wait is the one public op that takes any view as it is."""
    for ref in jaxprs.references_in(refs):
        pl.debug_print(f"tessera.pretend {access}")
        pl.run_scoped(
            lambda semaphore: pltpu.make_async_copy(ref, ref, semaphore).wait(),
            pltpu.SemaphoreType.DMA(()),
        )


def pretend(read_refs: Any = (), write_refs: Any = ()) -> None:
    """Has the verifier check reads and writes of these references or views, which ships nothing."""
    if _takes_effect("pretend"):
        _mention(read_refs, "read")
        _mention(write_refs, "write")


def assume_unwritten(*refs: Any) -> None:
    """Tells the verifier that these references or views hold nothing until they are next written.

    It is for the parts of an input that may hold anything, such as a cache's stale rows.
    """
    if _takes_effect("assume_unwritten"):
        _mention(refs, "unwritten")


def skip(function: Callable[_P, object]) -> Callable[_P, None]:
    """Hides a function, which must return nothing, from the verifier."""

    @functools.wraps(function)
    def skipped(*args: _P.args, **kwargs: _P.kwargs) -> None:
        if not _takes_effect("skip") and function(*args, **kwargs) is not None:
            raise TypeError("a skipped function must return nothing; give it a define_model")

    return skipped


def define_model(model: Callable[_P, _T]) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """A decorator: the verifier sees a call of `model` wherever the function is called."""

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        @functools.wraps(function)
        def modelled(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            return (model if _takes_effect("define_model") else function)(*args, **kwargs)

        return modelled

    return decorate
