"""Lowers a function to StableHLO for a TPU, with each op of a kernel at the user's own line."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from tessera._jax import private
from tessera._jax.mlir import ir

_CUT_FROM_PATHS = "jax_hlo_source_file_canonicalization_regex"
# From 0.12 on, JAX may move a kernel's locations out of its module, to this key of its config. It
# does so in an export if the option is on and the user has waived forward compatibility.
_UNZIP_LOCATIONS = "jax_mosaic_unzip_debug_locations"
_UNZIPPED_KEY = r"\22debug_locations\22:"


def hide_from_locations(prefix: str) -> None:
    """From now on, JAX leaves frames out of locations if their path starts so."""
    private.REGISTER_EXCLUSION.get()(prefix)


@contextlib.contextmanager
def _configured(option: str, value: Any) -> Iterator[None]:
    if option not in jax.config.values:
        raise private.moved(f"option {option}")
    before = jax.config.values[option]
    jax.config.update(option, value)
    try:
        yield
    finally:
        jax.config.update(option, before)


def _lowering_without_location() -> contextlib.AbstractContextManager[None]:
    """Pallas lowers each kind of load once and inlines it, line and all, wherever one recurs.

    If that one copy has no location, each use takes the location of the place where it is inlined.
    """
    lower_once = private.LOWER_ONCE.get()

    def lower_nowhere(*args: Any, **kwargs: Any) -> Any:
        with ir.Location.unknown():
            return lower_once(*args, **kwargs)

    return private.replaced(private.LOWER_ONCE, lower_nowhere)


def kernels_traced_in_place() -> contextlib.AbstractContextManager[None]:
    """JAX gives all that a backward rule traces the line of the forward call, kernels included.

    Inside, that line is put aside while Pallas traces a kernel or an index map.
    """
    tracing_a_kernel = private.TRACING_GRID_ENV.get()

    @contextlib.contextmanager
    def with_own_lines(*args: Any, **kwargs: Any) -> Iterator[None]:
        thread = private.SOURCE_INFO_CONTEXT.get()
        outer = thread.context
        thread.context = type(outer)(None, outer.name_stack)
        try:
            with tracing_a_kernel(*args, **kwargs):
                yield
        finally:
            thread.context = outer

    return private.replaced(private.TRACING_GRID_ENV, with_own_lines)


@contextlib.contextmanager
def exact_locations() -> Iterator[None]:
    """`to_stablehlo` must be called inside this, and so must whatever may lower ahead of it."""
    with contextlib.ExitStack() as stack:
        if _UNZIP_LOCATIONS in jax.config.values:  # else `to_stablehlo` sees if it was needed
            stack.enter_context(_configured(_UNZIP_LOCATIONS, False))
        stack.enter_context(kernels_traced_in_place())
        if private.LOWER_ONCE.is_expected():
            stack.enter_context(_lowering_without_location())
        yield


def paths_cut(pattern: str) -> contextlib.AbstractContextManager[None]:
    """Inside, what the pattern matches is left out of the file names in locations."""
    return _configured(_CUT_FROM_PATHS, pattern)


def _export(jitted: Any, shapes: Sequence[Any]) -> str:
    try:
        return jax.export.export(jitted, platforms=["tpu"])(*shapes).mlir_module()
    except (ValueError, NotImplementedError) as error:
        if not re.search("different from the lowering platform|host_callbacks", str(error)):
            raise
    raise ValueError(
        "the program calls back into Python, so it cannot be exported: "
        "take out `interpret=`, `jax.debug.print` and any callback"
    )


def to_stablehlo(jitted: Any, shapes: Sequence[Any], cut_from_paths: str) -> str:
    """The module's text. What the pattern `cut_from_paths` matches is left out of file names."""
    with paths_cut(cut_from_paths):
        text = _export(jitted, shapes)
    if _UNZIPPED_KEY in text and _UNZIP_LOCATIONS not in jax.config.values:
        raise private.moved(f"option {_UNZIP_LOCATIONS}")
    return text
