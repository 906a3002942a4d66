"""Lowers a function to StableHLO for a chip, with each op of a kernel at the user's own line."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from tessera._jax import host_rules, private
from tessera._jax.mlir import ir

PLATFORMS = {"tpu": "tpu", "gpu": "cuda"}  # from a device's to the one that is lowered for

_CUT_FROM_PATHS = "jax_hlo_source_file_canonicalization_regex"
# From 0.12 on, JAX may move a kernel's locations out of its module, to this key of its config. It
# does so in an export if the option is on and the user has waived forward compatibility.
_UNZIP_LOCATIONS = "jax_mosaic_unzip_debug_locations"
_UNZIPPED_KEY = r"\22debug_locations\22:"
_PINNING_CALLS = ("CreateBuffer", "Pin", "Unpin")  # JAX does not promise that XLA will keep these
_CALLS_BACK = (
    "the program calls back into Python, so it cannot be exported: "
    "take out `interpret=`, `jax.debug.print` and any callback"
)


def hide_from_locations(prefix: str) -> None:
    """From now on, JAX leaves frames out of locations if their path starts so."""
    private.REGISTER_EXCLUSION.get()(prefix)


def show_installed_packages() -> None:
    """JAX hides all of Python's own folder from locations, as the standard library.

    Outside a virtual environment packages are installed there too, and their kernels would have no
    lines. From now on those count as a user's code, but for pytest.
    """
    hidden = private.HIDDEN_PATHS.get()
    for folder in dict.fromkeys(hidden):
        if os.path.isdir(installed := os.path.join(folder, "site-packages")):
            hidden[:] = [path for path in hidden if path != folder]
            parts = [os.path.join(folder, name) for name in os.listdir(folder)]
            parts += [os.path.join(installed, name, "") for name in ("_pytest", "pluggy", "pytest")]
            for part in parts:
                if part != installed:
                    hide_from_locations(part)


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


def _library_ops_at_their_call() -> contextlib.AbstractContextManager[None]:
    """In a kernel, the ops of a jitted function of JAX's, such as `jnp.where`, have no user's line.

    Nor have those of `emit_pipeline`. Inside, they take the location of the op that holds them.
    """
    to_location, user_frame = private.TO_LOCATION.get(), private.USER_FRAME.get()
    kernel_modules = (private.LOWER_ONCE.module, private.GPU_LOWER_PALLAS.module)

    def locate(*args: Any, **kwargs: Any) -> Any:
        in_kernel = sys._getframe(1).f_globals["__name__"] in kernel_modules
        if in_kernel and user_frame(args[-1]) is None:  # of its traceback
            return ir.Location.current
        return to_location(*args, **kwargs)

    return private.replaced(private.TO_LOCATION, locate)


def _traced_in_place(name: private.Name) -> contextlib.AbstractContextManager[None]:
    """`name` is a context that Pallas enters to trace a kernel."""
    tracing_a_kernel = name.get()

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

    return private.replaced(name, with_own_lines)


@contextlib.contextmanager
def kernels_traced_in_place() -> Iterator[None]:
    """JAX gives all that a backward or a lowering rule traces one call's line, kernels included.

    Inside, that line is put aside while Pallas traces a kernel or an index map.
    """
    with _traced_in_place(private.TRACING_GRID_ENV), _traced_in_place(private.TRACING_ON_MESHES):
        yield


@contextlib.contextmanager
def exact_locations() -> Iterator[None]:
    """`to_stablehlo` must be called inside this, and so must whatever may lower ahead of it."""
    with contextlib.ExitStack() as stack:
        if _UNZIP_LOCATIONS in jax.config.values:  # else `to_stablehlo` sees if it was needed
            stack.enter_context(_configured(_UNZIP_LOCATIONS, False))
        stack.enter_context(kernels_traced_in_place())
        stack.enter_context(_library_ops_at_their_call())
        if private.LOWER_ONCE.is_expected():
            stack.enter_context(_lowering_without_location())
        yield


def paths_cut(pattern: str) -> contextlib.AbstractContextManager[None]:
    """Inside, what the pattern matches is left out of the file names in locations."""
    return _configured(_CUT_FROM_PATHS, pattern)


def newest_mosaic() -> contextlib.AbstractContextManager[None]:
    """Inside, JAX writes kernels in its newest version of Mosaic, as it does for a real TPU."""
    return private.replaced(private.GET_IR_VERSION, lambda _: None)


def _export_for_tpu(jitted: Any, shapes: Sequence[Any]) -> str:
    """Kernels are in the older Mosaic that JAX exports, unless only its newest can express one."""
    unchecked = [jax.export.DisabledSafetyCheck.custom_call(name) for name in _PINNING_CALLS]
    export = jax.export.export(jitted, platforms=["tpu"], disabled_checks=unchecked)
    try:
        return export(*shapes).mlir_module()
    except (ir.MLIRError, NotImplementedError) as error:
        if not re.search("downgrade|forward.compat|linearization", str(error), re.IGNORECASE):
            raise
    with newest_mosaic(), _configured("jax_export_ignore_forward_compatibility", True):
        return export(*shapes).mlir_module()


def _export(jitted: Any, shapes: Sequence[Any]) -> str:
    try:
        return _export_for_tpu(jitted, shapes)
    except (ValueError, NotImplementedError) as error:
        if not re.search("different from the lowering platform|host_callbacks", str(error)):
            raise
    raise ValueError(_CALLS_BACK)


def _lower_for_gpu(jitted: Any, shapes: Sequence[Any]) -> str:
    """Not through `jax.export`, which would write kernels in an older Mosaic than a GPU gets."""

    def refuse(*_: Any, **__: Any) -> None:
        raise ValueError(_CALLS_BACK)

    with host_rules.for_a_cpu(), private.replaced(private.EMIT_PYTHON_CALLBACK, refuse):
        # Or an array that the function closes over may become an argument, before its own.
        parameters = private.LOWERING_PARAMETERS.get()(hoist_constants_as_args=False)
        lowered = jitted.trace(*shapes).lower(
            lowering_platforms=(PLATFORMS["gpu"],), _private_parameters=parameters
        )
    return str(lowered.as_text(debug_info=True))


def to_stablehlo(jitted: Any, shapes: Sequence[Any], platform: str, cut_from_paths: str) -> str:
    """The module's text. What the pattern `cut_from_paths` matches is left out of file names."""
    with paths_cut(cut_from_paths):
        text = (_lower_for_gpu if platform == "gpu" else _export)(jitted, shapes)
    if _UNZIPPED_KEY in text and _UNZIP_LOCATIONS not in jax.config.values:
        raise private.moved(f"option {_UNZIP_LOCATIONS}")
    return text
