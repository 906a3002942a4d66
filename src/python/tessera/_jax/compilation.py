"""The patches by which a computation that holds a kernel is run by Tessera, and not by XLA.

Every way to run something, be it eager, `jit`, ahead of time or a transformation, ends in one
function that lowers a jaxpr and one that compiles the result. The first is made to lower for the
chip, and the second to give an `_Executable`. JAX itself still shards the arguments, wraps the
results and updates references. A computation with no kernel is left to XLA's CPU back end.
"""

import contextlib
import dataclasses
import functools
import threading
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, cast

import jax
import numpy as np

from tessera._jax import callbacks, host_rules, lowering, private

_KERNEL_ON_CPU = "Only interpret mode is supported on CPU"
_KERNELS = {"pallas_call", "core_map", "mpmd_map", "tpu_custom_call", "mosaic_gpu_p"}  # primitives
_DONATIONS = ("tf.aliasing_output", "jax.buffer_donor")

_patching = threading.RLock()  # lowering patches the whole process, and autotuners use threads

Splits = Sequence[Sequence[int]]  # pairs of an array's dimension and the mesh axis that cuts it


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a program cuts its arrays over the devices."""

    mesh: Sequence[int]
    inputs: Sequence[Splits]
    outputs: Sequence[Splits]


class Program(Protocol):
    """What stands in for XLA's executable. Arrays are whole, and a key is its data."""

    def layout(self) -> Layout | None:
        """None if that is not known."""

    def check(self) -> None:
        """Raises what the TPU's compiler would."""

    def run(self, inputs: Sequence[Any], /) -> list[Any]:
        """A result whose type NumPy lacks may be given as raw bytes."""


@dataclasses.dataclass(frozen=True)
class Traced:
    """A computation that is about to be lowered. `jaxprs` reads it like JAX's own `Traced`."""

    jaxpr: Any
    _lower: Callable[[Any], Any]
    _trace_again: Callable[[], Any] | None
    _lowered: list[Any] = dataclasses.field(default_factory=list)

    def to_stablehlo(self, cut_from_paths: str) -> str:
        """The module's text. What the pattern matches is left out of file names."""
        with (
            _patching,
            host_rules.for_a_cpu(),
            lowering.exact_locations(),
            lowering.paths_cut(cut_from_paths),
            callbacks.as_host_ops(),
            lowering.newest_mosaic(),
        ):
            self._lowered.append(self._lower(self.jaxpr))
        return str(self._lowered[-1].stablehlo().operation.get_asm(enable_debug_info=True))

    def again(self) -> "Traced | None":
        """A new trace of the same call, or None if a transformation made this one from another."""
        if self._trace_again is None:
            return None
        jaxpr = self._trace_again()
        is_alike = (jaxpr.in_avals, jaxpr.out_avals) == (self.jaxpr.in_avals, self.jaxpr.out_avals)
        return Traced(jaxpr, self._lower, None) if is_alike else None


# Calls `to_stablehlo` once. What it returns is called if the computation is compiled; None says
# that no kernel is left in it.
Compiler = Callable[[Traced], Callable[[], Program] | None]


def _holds_a_kernel(jaxpr: Any) -> bool:
    """A kernel that this misses is met as the CPU's lowering fails."""
    return any(
        not equation.params.get("interpret")
        if equation.primitive.name in _KERNELS
        else any(map(_holds_a_kernel, private.JAXPRS_IN_PARAMS.get()(equation.params)))
        for equation in jaxpr.eqns
    )


def _calls_an_export_for(platform: str, jaxpr: Any) -> bool:
    return any(
        platform in equation.params["exported"].platforms
        if equation.primitive.name == "call_exported"
        else any(
            _calls_an_export_for(platform, each)
            for each in private.JAXPRS_IN_PARAMS.get()(equation.params)
        )
        for equation in jaxpr.eqns
    )


def _asks_for(platform: str, jaxpr: Any) -> bool:
    """Outside a jit, `platform_dependent` asks for the platform by itself, and calls one branch."""
    names = [equation.primitive.name for equation in jaxpr.eqns]
    return names == ["platform_index"] or _calls_an_export_for(platform, jaxpr)


def _put(part: Any, device: Any, memory_kind: str) -> jax.Array:
    array = jax.device_put(part, device)
    if array.sharding.memory_kind != memory_kind:
        array = jax.device_put(array, array.sharding.with_memory_kind(memory_kind))
    return cast(jax.Array, array)


def _wrap(handle: Callable[[Any], Any], whole: Any, aval: Any, sharding: Any) -> Any:
    """`handle` makes a result from its array on each device."""
    if aval.dtype == jax.dtypes.float0:  # which no device holds
        return np.zeros(aval.shape, aval.dtype)
    whole = whole.view(aval.dtype) if whole.dtype.kind == "V" else whole
    parts = sharding.addressable_devices_indices_map(aval.shape).items()
    with jax.transfer_guard("allow"):
        return handle([_put(whole[index], device, sharding.memory_kind) for device, index in parts])


class _Results:
    """What `execute_sharded` gives. It has each result with its type and its sharding."""

    def __init__(self, results: list[tuple[Any, Any, Any]]) -> None:
        self._results = results

    def consume_with_handlers(self, handlers: Sequence[Any], *, strict: bool = True) -> list[Any]:
        return [
            _wrap(handle, *each) for handle, each in zip(handlers, self._results, strict=strict)
        ]

    def consume_token(self) -> Any:
        done = types.SimpleNamespace(block_until_ready=lambda: None)
        return types.SimpleNamespace(get_token=lambda _: done)


def _donated(computation: Any) -> list[int]:
    """The arguments that were offered, and that some result can take the place of."""
    (main,) = (
        op for op in computation.stablehlo().body if str(op.attributes["sym_name"]) == '"main"'
    )
    arguments = main.attributes["arg_attrs"] if "arg_attrs" in main.attributes else ()  # noqa: SIM401
    usable = [i for i, own in enumerate(arguments) if any(key in own for key in _DONATIONS)]
    return [i for i in usable if computation._donated_invars[i]]


class _Executable:
    """The part of XLA's executable that running needs. JAX calls the rest unavailable."""

    def __init__(self, program: Program, computation: Any, devices: Sequence[Any]) -> None:
        self.program = program
        self.outputs: list[tuple[Any, Any]] = []  # the type and the sharding of each
        self._devices = list(devices)
        self._donated = _donated(computation)
        tokens = len(computation.compile_args["ordered_effects"])  # JAX has them come first
        self._memory_kinds: list[str | None] = [None] * tokens
        self._memory_kinds += [
            None if _is_open(sharding) else sharding.memory_kind
            for sharding in computation.compile_args["out_shardings"]
        ]

    def local_devices(self) -> list[Any]:
        return self._devices

    def get_parameter_shardings(self) -> None:
        return None

    def get_output_shardings(self) -> None:
        return None

    def get_output_memory_kinds(self) -> list[list[str | None]]:
        return [self._memory_kinds]

    def execute_sharded(self, arguments: Sequence[jax.Array], **_: Any) -> _Results:
        with jax.transfer_guard("allow"):
            inputs = [np.asarray(argument) for argument in arguments]
        results = self.program.run(inputs)
        for index in self._donated:
            arguments[index].delete()
        return _Results([(whole, *how) for whole, how in zip(results, self.outputs, strict=True)])


def _is_open(sharding: Any) -> bool:
    return not isinstance(sharding, jax.sharding.Sharding)


def _settle_shardings(
    arguments: dict[str, Any], devices: Sequence[Any], cut: Layout | None
) -> None:
    """Does for the shardings that were left open what XLA's partitioner would."""
    sizes = tuple(cut.mesh) if cut else (len(devices),)
    known = (*arguments["in_shardings"], *(arguments["intermediate_shardings"] or ()))
    meshes = (each.mesh for each in known if isinstance(each, jax.NamedSharding))
    names = next(
        (mesh.axis_names for mesh in meshes if mesh.axis_sizes == sizes),
        tuple(f"axis{i}" for i in range(len(sizes))),
    )
    mesh = jax.sharding.Mesh(np.array(devices).reshape(sizes), names)

    def sharding(splits: Splits) -> jax.NamedSharding:
        rank = max((dim + 1 for dim, _ in splits), default=0)
        axes = (tuple(names[axis] for d, axis in splits if d == dim) for dim in range(rank))
        return jax.NamedSharding(mesh, jax.P(*(each or None for each in axes)))

    for key, splits in (
        ("in_shardings", cut and cut.inputs),
        ("out_shardings", cut and cut.outputs),
    ):
        arguments[key] = tuple(
            sharding(splits[i] if splits else ()) if _is_open(given) else given
            for i, given in enumerate(arguments[key])
        )


class _Patches:
    """Each method stands in for the function of JAX's that it is given."""

    def __init__(self, current: Callable[[], tuple[Compiler, str] | None]) -> None:
        self._current = current  # the compiler, and the platform that it takes
        self._programs: weakref.WeakKeyDictionary[Any, Callable[[], Program]] = (
            weakref.WeakKeyDictionary()  # by computation
        )
        self._executables: dict[int, _Executable] = {}  # by the id of a module, as it is compiled
        self._last_trace: tuple[Any, Callable[[], Any]] | None = None

    def trace(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        def jaxpr_of(result: Any) -> Any:
            return result[0].params["jaxpr"]

        result = real(*args, **kwargs)
        self._last_trace = jaxpr_of(result), lambda: jaxpr_of(real(*args, **kwargs))
        return result

    def lower(
        self, real: Any, jaxpr: Any, *args: Any, lowering_platforms: Any, **kwargs: Any
    ) -> Any:
        last, self._last_trace = self._last_trace, None

        def lower_for(platforms: Any, jaxpr: Any) -> Any:
            return real(jaxpr, *args, lowering_platforms=platforms, **kwargs)

        compiler, platform = self._current() or (None, "")
        is_exported = kwargs["lowering_parameters"].for_export
        if not compiler or is_exported or lowering_platforms not in (None, (platform,)):
            return lower_for(lowering_platforms, jaxpr)
        again = last[1] if last and last[0] is jaxpr else None
        traced = Traced(jaxpr, functools.partial(lower_for, (platform,)), again)
        is_asked_for = lowering_platforms == (platform,) or _asks_for(platform, jaxpr.jaxpr)
        if not is_asked_for and not _holds_a_kernel(jaxpr.jaxpr):
            try:
                return lower_for(None, jaxpr)
            except ValueError as error:  # a lowering rule made the kernel, as a PRNG's does
                if _KERNEL_ON_CPU not in str(error):
                    raise
        program = compiler(traced)
        (computation,) = traced._lowered
        if program:
            self._programs[computation] = functools.cache(program)
        return computation if program or is_asked_for else lower_for(None, jaxpr)

    def compile(self, real: Any, computation: Any, *args: Any, **kwargs: Any) -> Any:
        devices = kwargs.get("device_assignment") or computation._device_list
        if computation not in self._programs or devices is None:
            return real(computation, *args, **kwargs)
        program = self._programs[computation]()
        if len(devices) > 1:
            _settle_shardings(computation.compile_args, tuple(devices), program.layout())
        key = id(computation.stablehlo())
        self._executables[key] = _Executable(program, computation, devices)
        try:
            loaded = real(computation, *args, **kwargs)
        finally:
            del self._executables[key]
        loaded.xla_executable.outputs = list(
            zip(loaded.out_avals, loaded._out_shardings, strict=True)
        )
        # JAX's fast path would hand our executable to C++. It takes only a call that it knows.
        loaded._unsafe_call = functools.partial(loaded.build_unsafe_call())
        return loaded

    def compile_module(self, real: Any, module: Any, *args: Any) -> Any:
        return self._executables.get(id(module)) or real(module, *args)

    def compile_ahead_of_time(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = real(*args, **kwargs)
        if isinstance(executable := compiled.runtime_executable(), _Executable):
            executable.program.check()
        return compiled

    def compile_options(self, real: Any, *args: Any) -> Any:
        """A computation that stays on the CPU may be given options that only a TPU has."""
        *rest, options = args
        if self._current() and options:
            options = {key: value for key, value in options.items() if "xla_tpu_" not in key}
        return real(*rest, options)

    def export_platform(self, real: Any) -> Any:
        return current[1] if (current := self._current()) else real()


_compilers: list[tuple[Compiler, str]] = []


@functools.cache
def _patch_once() -> None:
    """For the life of the process, since what was lowered inside may be compiled later."""
    patches = _Patches(lambda: _compilers[-1] if _compilers else None)
    for name, patch in (
        (private.LOWER_COMPUTATION, patches.lower),
        (private.COMPILE_COMPUTATION, patches.compile),
        (private.COMPILE_MODULE, patches.compile_module),
        (private.COMPILE_AHEAD_OF_TIME, patches.compile_ahead_of_time),
        (private.CREATE_COMPILE_OPTIONS, patches.compile_options),
        (private.DEFAULT_EXPORT_PLATFORM, patches.export_platform),
        (private.INFER_PARAMS, patches.trace),
    ):
        real = name.get()
        patched = private.through(patch, real)
        if hasattr(real, "cache_clear"):
            patched.cache_clear = real.cache_clear
        setattr(*name.owner(), patched)
    private.EXCLUDE_FROM_TRACEBACKS.get()(__file__)


@contextlib.contextmanager
def compiling_with(compiler: Compiler, platform: str) -> Iterator[None]:
    """Inside, `compiler` takes each computation that holds a kernel. Call `private.check` first."""
    _patch_once()
    _compilers.append((compiler, lowering.PLATFORMS[platform]))
    try:
        with lowering.kernels_traced_in_place():
            yield
    finally:
        _compilers.pop()
