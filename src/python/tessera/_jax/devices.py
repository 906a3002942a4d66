"""The patches by which JAX's CPU devices give a TPU's or a GPU's answers.

JAX's own code must go on seeing a CPU, since that is where it computes. So each answer depends on
who asks, which is read off the stack.
"""

import contextlib
import dataclasses
import functools
import os
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

import jax
import numpy as np

from tessera._jax import lowering, private
from tessera._jax.paper_devices import PaperDevice


def _file_of(name: private.Name) -> str:
    return name.module.rpartition(".")[2] + ".py"


# JAX's functions and files that ask about a device on behalf of their caller.
_PROXY_FUNCTIONS = {private.DEFAULT_BACKEND.attribute, private.GET_DEVICE_KIND.attribute}
_PROXY_FILES = set(map(_file_of, (private.GET_TPU_INFO, private.TEST_UTIL, private.CACHE)))
# JAX's files that lay devices out in a mesh, which they must do as on the chip.
_MESH_MAKERS = tuple(
    os.path.join(private.FOLDER, _file_of(name))
    for name in (private.CREATE_DEVICE_MESH, private.MAKE_MESH)
)
_BACKENDS = {"tpu": "tpu", "gpu": "gpu", "cuda": "gpu"}  # from a name of one to its platform


@dataclasses.dataclass(frozen=True)
class Hooks:
    """What the patches call."""

    # The platform and the kind of chip that the devices are to pass for at this moment, if any.
    platform: Callable[[], str | None]
    device_kind: Callable[[], str | None]
    # Takes the frame that asked, "platform" or "device_kind", and the answer that it got.
    note: Callable[[FrameType, str, str], None]


def _asker(frame: FrameType | None) -> FrameType | None:
    """The code that wants the answer, or None if JAX wants it for itself."""
    while frame and frame.f_code.co_filename.startswith(private.FOLDER):
        function, file = frame.f_code.co_name, os.path.basename(frame.f_code.co_filename)
        file = file.removeprefix("pallas_")  # Pallas has a test_util.py too
        if function not in _PROXY_FUNCTIONS and file not in _PROXY_FILES:
            return None
        frame = frame.f_back
    return frame


def _platform(real: Any, hooks: Hooks) -> property:
    def get(owner: Any) -> Any:
        frame = sys._getframe(1)
        asker = _asker(frame)
        is_deceived = asker or frame.f_code.co_filename in _MESH_MAKERS
        answer = (is_deceived and hooks.platform()) or real.__get__(owner)
        if asker:
            hooks.note(asker, "platform", answer)
        return answer

    return property(get)


def _device_kind(real: Any, hooks: Hooks) -> property:
    def get(device: Any) -> Any:
        answer = hooks.device_kind() or real.__get__(device)
        if asker := _asker(sys._getframe(1)):
            hooks.note(asker, "device_kind", answer)
        return answer

    return property(get)


def _accepting_the_chip(query: Callable[..., Any], hooks: Hooks) -> Callable[..., Any]:
    """Has `jax.devices("tpu")` and the like give the default devices."""

    def platform_named(argument: Any) -> str | None:
        return _BACKENDS.get(argument) if isinstance(argument, str) else None

    @functools.wraps(query)
    def ask(*args: Any, **kwargs: Any) -> Any:
        wanted = next(filter(None, map(platform_named, (*args, *kwargs.values()))), None)
        if not wanted:
            return query(*args, **kwargs)
        hooks.note(sys._getframe(1), "platform", hooks.platform() or jax.default_backend())
        if hooks.platform() != wanted:
            return query(*args, **kwargs)
        return query(
            *(None if platform_named(arg) else arg for arg in args),
            **{key: None if platform_named(arg) else arg for key, arg in kwargs.items()},
        )

    return ask


def intercept_questions(hooks: Hooks) -> None:
    """Patches JAX for the life of the process. Call it once, after `private.check`."""
    for name, wrap in (
        (private.DEVICE_PLATFORM, _platform),
        (private.DEVICE_KIND, _device_kind),
        (private.CLIENT_PLATFORM, _platform),
        (private.DEVICES, _accepting_the_chip),
        (private.LOCAL_DEVICES, _accepting_the_chip),
        (private.DEVICE_COUNT, _accepting_the_chip),
        (private.LOCAL_DEVICE_COUNT, _accepting_the_chip),
    ):
        setattr(*name.owner(), wrap(name.get(), hooks))
    for attribute, wrap in (("platform", _platform), ("device_kind", _device_kind)):
        setattr(PaperDevice, attribute, wrap(getattr(PaperDevice, attribute), hooks))


def exist() -> bool:
    """Whether JAX has made its devices yet. Unlike `jax.devices()`, this does not make them."""
    return bool(private.BACKENDS_ARE_INITIALIZED.get()())


@private.naming_missing_fields()
def abstract_mesh(mesh: Any, platform: str, device_kind: str, cores: int) -> Any:
    """The axes of `mesh` over such chips. Pallas takes the chip from this as it lowers."""
    device = jax.sharding.AbstractDevice(device_kind, cores, lowering.PLATFORMS[platform])
    return jax.sharding.AbstractMesh(
        mesh.axis_sizes, mesh.axis_names, mesh.axis_types, abstract_device=device
    )


@contextlib.contextmanager
def with_attributes(
    platform: str, device_kind: str, cores: int, attributes: Mapping[str, Any]
) -> Iterator[None]:
    """Inside, devices have these attributes, and every mesh is of such chips.

    A mesh remembers what its devices said first, so one that was made earlier needs the patch.
    """
    of_chips = property(lambda mesh: abstract_mesh(mesh, platform, device_kind, cores))
    with contextlib.ExitStack() as stack:
        for name, value in attributes.items():
            for kind in (jax.Device, PaperDevice):
                stack.enter_context(private.added(kind, name, value))
        stack.enter_context(private.replaced(private.ABSTRACT_MESH, of_chips))
        yield


def with_platform_version(version: str) -> contextlib.AbstractContextManager[None]:
    """Inside, a client gives this version to all but JAX, whose caches need the CPU's."""
    current = private.CLIENT_VERSION.get()
    real = getattr(getattr(current, "fget", None), "real", current)  # impersonations nest

    def get(client: Any) -> Any:
        return version if _asker(sys._getframe(1)) else real.__get__(client)

    get.real = real  # type: ignore[attr-defined]
    return private.replaced(private.CLIENT_VERSION, property(get))


@contextlib.contextmanager
def with_plain_meshes(device_kind: str, *, unless: Callable[[int], bool]) -> Iterator[None]:
    """Inside, a mesh has its devices in the given order, unless there are as many as in a slice.

    JAX can lay out only a whole box of chips, and would refuse a ring of three.
    """
    handlers = private.MESH_HANDLERS.get()
    original = handlers.get(device_kind)

    def lay_out(shape: Sequence[int], devices: Sequence[Any], **options: Any) -> Any:
        if not unless(len(devices)):
            return np.asarray(devices).reshape(shape)
        return original(shape, devices, **options) if original else None

    with private.replaced(private.MESH_HANDLERS, {**handlers, device_kind: lay_out}):
        yield


def with_cuda_version(version: int) -> contextlib.AbstractContextManager[None]:
    """Inside, CUDA's runtime is of this version, and is not loaded to ask."""
    function = "cuda_runtime_get_version"
    if module := private.CUDA_VERSIONS.get():
        return private.added(module, function, lambda: version)
    return private.replaced(
        private.CUDA_VERSIONS, types.SimpleNamespace(**{function: lambda: version})
    )


@contextlib.contextmanager
def with_gpu_backend() -> Iterator[None]:
    """Inside, "gpu" means "cuda", and JAX's own code gets the CPU's backend for either."""
    real_backend, real_name = private.BACKEND_FOR.get(), private.CANONICAL_PLATFORM.get()

    def backend(platform: Any = None) -> Any:
        return real_backend("cpu" if platform in ("gpu", "cuda") else platform)

    def name(platform: str) -> Any:
        return "cuda" if platform == "gpu" else real_name(platform)

    with (
        private.replaced(private.BACKEND_FOR, backend),
        private.replaced(private.CANONICAL_PLATFORM, name),
    ):
        yield
