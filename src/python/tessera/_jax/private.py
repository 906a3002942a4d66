"""The table of JAX's private names that Tessera calls, patches or recognises on the stack.

To use another, add a row and call its `get`. tests/python/moved_test.py then takes it away from
JAX, like every other row, and expects an error that names it.
"""

import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax

from tessera._errors import UnsupportedJaxError
from tessera._jax import versions
from tessera._jax.folders import is_internal_file as is_internal_file

FOLDER = os.path.join(os.path.dirname(jax.__file__), "_src")


def moved(what: str) -> UnsupportedJaxError:
    return UnsupportedJaxError(
        f"JAX {jax.__version__} has no {what}, which Tessera needs; {versions.SUPPORTED}"
    )


@contextlib.contextmanager
def naming_missing_fields() -> Iterator[None]:
    """Decorates a function that reads the fields of JAX's objects, and runs no code of a user's."""
    try:
        yield
    except AttributeError as error:
        if error.name is None:
            raise
        kind = type(error.obj)
        owner = getattr(error.obj, "__name__", f"{kind.__module__}.{kind.__qualname__}")
        raise moved(f"{owner}.{error.name}") from error


@dataclasses.dataclass(frozen=True)
class Name:
    """One row of the table."""

    module: str
    attribute: str = ""  # dotted; without one, only the module's file has to exist
    since: versions.Version = ()  # an older JAX has no such name, and needs none
    formerly: str = ""  # the module that has it in an older JAX
    # It is patched or recognised in this module, so an alias that it left behind will not do.
    is_pinned: bool = False

    def __str__(self) -> str:
        return f"{self.module}.{self.attribute}".rstrip(".")

    def is_expected(self) -> bool:
        return versions.installed() >= self.since

    def get(self) -> Any:
        failure = None
        for module in filter(None, (self.module, self.formerly)):
            try:
                return self._get_from(module)
            except (ImportError, AttributeError) as error:
                failure = error
        raise moved(str(self)) from failure

    def _get_from(self, module: str) -> Any:
        if not self.attribute:  # importing it might need packages that Tessera does not
            if (spec := importlib.util.find_spec(module)) is None:
                raise ModuleNotFoundError(module)
            return spec
        path = self.attribute.split(".")
        value: Any = functools.reduce(getattr, path, importlib.import_module(module))
        # A mock that a user's test has put there comes from outside JAX, and passes.
        home = str(inspect.unwrap(value).__module__) if self.is_pinned else module
        if home != module and home.startswith("jax._src"):
            raise ImportError(f"it is now defined in {home}")
        return value

    def owner(self) -> tuple[Any, str]:
        """The module or class to patch, and the attribute's name in it."""
        self.get()
        *path, last = self.attribute.split(".")
        return functools.reduce(getattr, path, importlib.import_module(self.module)), last


_PXLA = "jax._src.interpreters.pxla"
_TPU_INFO = "jax._src.pallas.mosaic.tpu_info"

# Called, or compared with.
BACKENDS_ARE_INITIALIZED = Name("jax._src.xla_bridge", "backends_are_initialized")
GET_COMPILE_OPTIONS = Name("jax.extend.backend", "get_compile_options")
JAXPRS_IN_PARAMS = Name("jax.extend.core", "jaxprs_in_params")
MAKE_IR_CONTEXT = Name("jax.interpreters.mlir", "make_ir_context")
PALLAS_CALL = Name("jax._src.pallas.pallas_call", "pallas_call_p")
PASS_MANAGER = Name("jaxlib.mlir.passmanager", "PassManager")
REGISTER_EXCLUSION = Name("jax._src.source_info_util", "register_exclusion")
REGISTER_TPU_DIALECT = Name("jax._src.lib", "tpu.register_dialect")
RUN_SCOPED = Name("jax._src.pallas.primitives", "run_scoped_p")
USER_FRAME = Name("jax._src.source_info_util", "user_frame")

# Patched.
ABSTRACT_MESH = Name("jax.sharding", "Mesh.abstract_mesh")
CLIENT_DEVICE_COUNT = Name("jax._src.lib", "xla_client.Client.device_count")
CLIENT_DEVICES = Name("jax._src.lib", "xla_client.Client.devices")
CLIENT_LOCAL_DEVICE_COUNT = Name("jax._src.lib", "xla_client.Client.local_device_count")
CLIENT_LOCAL_DEVICES = Name("jax._src.lib", "xla_client.Client.local_devices")
CLIENT_PLATFORM = Name("jax._src.lib", "xla_client.Client.platform")
CLIENT_VERSION = Name("jax._src.lib", "xla_client.Client.platform_version")
DEVICE_COUNT = Name("jax", "device_count")
DEVICE_KIND = Name("jax", "Device.device_kind")
DEVICE_PLATFORM = Name("jax", "Device.platform")
DEVICES = Name("jax", "devices")
HIDDEN_PATHS = Name("jax._src.source_info_util", "_exclude_paths")
LOCAL_DEVICE_COUNT = Name("jax", "local_device_count")
LOCAL_DEVICES = Name("jax", "local_devices")
LOWER_ONCE = Name(
    "jax._src.pallas.mosaic.lowering",
    "_emit_pallas_lowering_rule_as_fun",
    since=(0, 10, 2),
    is_pinned=True,
)
MESH_HANDLERS = Name("jax._src.mesh_utils", "device_kind_handler_dict")
TO_LOCATION = Name("jax._src.interpreters.mlir", "source_info_to_location")

# For running kernels in XLA's place.
COMPILE_AHEAD_OF_TIME = Name("jax.stages", "Lowered.compile")
COMPILE_COMPUTATION = Name(_PXLA, "MeshComputation.compile", is_pinned=True)
COMPILE_MODULE = Name(_PXLA, "_cached_compilation")
CREATE_COMPILE_OPTIONS = Name(_PXLA, "create_compile_options")
DEFAULT_EXPORT_PLATFORM = Name("jax._src.export._export", "default_export_platform")
DEVICE_LIST = Name("jax._src.lib", "xla_client.DeviceList")
EMIT_PYTHON_CALLBACK = Name("jax._src.callback", "emit_python_callback")
EXCLUDE_FROM_TRACEBACKS = Name("jax._src.traceback_util", "register_exclusion")
GET_IR_VERSION = Name("jax._src.tpu_custom_call", "get_ir_version")
INFER_PARAMS = Name("jax._src.pjit", "_infer_params")
LOWER_COMPUTATION = Name(_PXLA, "lower_sharding_computation")
PLATFORM_RULES = Name("jax._src.interpreters.mlir", "_platform_specific_lowerings")
PORTABLE_RULES = Name("jax._src.interpreters.mlir", "_lowerings")
SOURCE_INFO_CONTEXT = Name("jax._src.source_info_util", "_source_info_context")
TRACING_GRID_ENV = Name("jax._src.pallas.core", "tracing_grid_env")
TRACING_ON_MESHES = Name("jax._src.pallas.mpmd", "mpmd_map_tracing_context")

# Recognised on the stack, by a function's name or by its file.
CACHE = Name("jax._src.util", "cache", is_pinned=True)
CREATE_DEVICE_MESH = Name("jax._src.mesh_utils", "create_device_mesh", is_pinned=True)
DEFAULT_BACKEND = Name("jax._src.xla_bridge", "default_backend", is_pinned=True)
GET_DEVICE_KIND = Name("jax._src.tpu_info", "get_device_kind", formerly=_TPU_INFO, is_pinned=True)
GET_TPU_INFO = Name("jax._src.tpu_info", "get_tpu_info", formerly=_TPU_INFO, is_pinned=True)
MAKE_MESH = Name("jax._src.sharding_impls", "make_mesh", is_pinned=True)
TEST_UTIL = Name("jax._src.test_util")

NAMES = tuple(row for row in list(globals().values()) if isinstance(row, Name))

# For GPUs. Mosaic GPU needs absl-py, so these are looked for only if that is there.
_GPU_CORE = "jax.experimental.mosaic.gpu.core"
BACKEND_FOR = Name("jax._src.xla_bridge", "_get_backend_uncached")
CANONICAL_PLATFORM = Name("jax._src.xla_bridge", "canonicalize_platform")
CUDA_PATH = Name("jax._src.lib", "cuda_path")
CUDA_VERSIONS = Name("jax._src.lib", "cuda_versions")
LOWERING_PARAMETERS = Name("jax._src.interpreters.mlir", "LoweringParameters")
MLIR_GLOBALS = Name("jaxlib.mlir.ir", "_globals")
GPU_LOWER_KERNEL = Name(_GPU_CORE, "_lower_as_gpu_kernel")
GPU_LOWER_PALLAS = Name("jax._src.pallas.mosaic_gpu.lowering", "lower_jaxpr_to_module")
GPU_RESERVE_BARRIER = Name(GPU_LOWER_PALLAS.module, "ModuleContext.reserve_barrier")
GPU_SHARED_SIZE = Name(_GPU_CORE, "_smem_tree_size")
GPU_UNION = Name(_GPU_CORE, "Union")
GPU_VIEW_SCRATCH = Name(GPU_LOWER_PALLAS.module, "ModuleContext.scratch_view")

GPU_NAMES = tuple(
    row for row in list(globals().values()) if isinstance(row, Name) and row not in NAMES
)


def check() -> None:
    """Raises UnsupportedJaxError unless this JAX can trace a program for Tessera."""
    versions.refuse_if_too_old()
    for name in NAMES:
        if name.is_expected():
            name.get()


@contextlib.contextmanager
def _assigned(owner: Any, attribute: str, value: Any) -> Iterator[None]:
    was_own, original = attribute in vars(owner), vars(owner).get(attribute)
    setattr(owner, attribute, value)
    try:
        yield
    finally:
        if was_own:
            setattr(owner, attribute, original)
        else:
            delattr(owner, attribute)


def replaced(name: Name, value: Any) -> contextlib.AbstractContextManager[None]:
    """Inside, `value` stands in for something that JAX must have."""
    return _assigned(*name.owner(), value)


def added(owner: Any, attribute: str, value: Any) -> contextlib.AbstractContextManager[None]:
    """Inside, a class or an object has an attribute that is not its own otherwise."""
    return _assigned(owner, attribute, value)


def through(patch: Callable[..., Any], real: Any) -> Any:
    """A function like `real` that calls `patch`, with `real` before its arguments."""

    @functools.wraps(real)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return patch(real, *args, **kwargs)

    return patched
