"""The patches by which JAX's CPU devices give a TPU's answers.

JAX's own code must go on seeing a CPU, since that is where it computes. So each answer depends on
who asks, which is read off the stack.
"""

import contextlib
import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import jax

from tessera._jax import private


def _file_of(name: private.Name) -> str:
    return name.module.rpartition(".")[2] + ".py"


# JAX's functions and files that ask about a device on behalf of their caller.
_PROXY_FUNCTIONS = {private.DEFAULT_BACKEND.attribute, private.GET_DEVICE_KIND.attribute}
_PROXY_FILES = set(map(_file_of, (private.GET_TPU_INFO, private.TEST_UTIL, private.CACHE)))
_MESH_MAKERS = tuple(
    os.path.join(private.FOLDER, _file_of(name))
    for name in (private.CREATE_DEVICE_MESH, private.MAKE_MESH)
)


@dataclasses.dataclass(frozen=True)
class Hooks:
    """What the patches call."""

    # The kind of TPU that the devices are to pass for at this moment, if any.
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
        asker = _asker(sys._getframe(1))
        answer = "tpu" if asker and hooks.device_kind() else real.__get__(owner)
        if asker:
            hooks.note(asker, "platform", answer)
        return answer

    return property(get)


def _device_kind(real: Any, hooks: Hooks) -> property:
    """JAX has no topology to lay a mesh out on, so the code that would try is told the truth."""

    def get(device: Any) -> Any:
        frame, kind = sys._getframe(1), hooks.device_kind()
        makes_mesh = frame.f_code.co_filename in _MESH_MAKERS
        answer = kind if kind and not makes_mesh else real.__get__(device)
        if asker := _asker(frame):
            hooks.note(asker, "device_kind", answer)
        return answer

    return property(get)


def _accepting_tpu(query: Callable[..., Any], hooks: Hooks) -> Callable[..., Any]:
    """Has `jax.devices("tpu")` and the like give the default devices."""

    def is_tpu(argument: Any) -> bool:
        return isinstance(argument, str) and argument == "tpu"

    @functools.wraps(query)
    def ask(*args: Any, **kwargs: Any) -> Any:
        if not any(map(is_tpu, (*args, *kwargs.values()))):
            return query(*args, **kwargs)
        is_impersonating = hooks.device_kind() is not None
        answer = "tpu" if is_impersonating else jax.default_backend()
        hooks.note(sys._getframe(1), "platform", answer)
        if not is_impersonating:
            return query(*args, **kwargs)
        return query(
            *(None if is_tpu(arg) else arg for arg in args),
            **{key: None if is_tpu(arg) else arg for key, arg in kwargs.items()},
        )

    return ask


def intercept_questions(hooks: Hooks) -> None:
    """Patches JAX for the life of the process. Call it once, after `private.check`."""
    for name, wrap in (
        (private.DEVICE_PLATFORM, _platform),
        (private.DEVICE_KIND, _device_kind),
        (private.CLIENT_PLATFORM, _platform),
        (private.DEVICES, _accepting_tpu),
        (private.LOCAL_DEVICES, _accepting_tpu),
        (private.DEVICE_COUNT, _accepting_tpu),
        (private.LOCAL_DEVICE_COUNT, _accepting_tpu),
    ):
        setattr(*name.owner(), wrap(name.get(), hooks))


def exist() -> bool:
    """Whether JAX has made its devices yet. Unlike `jax.devices()`, this does not make them."""
    return bool(private.BACKENDS_ARE_INITIALIZED.get()())


@private.naming_missing_fields()
def abstract_mesh(mesh: Any, device_kind: str, cores: int) -> Any:
    """The axes of `mesh` over TPUs. Pallas takes the chip from this as it traces and lowers."""
    device = jax.sharding.AbstractDevice(device_kind, cores, "tpu")
    return jax.sharding.AbstractMesh(
        mesh.axis_sizes, mesh.axis_names, mesh.axis_types, abstract_device=device
    )


@contextlib.contextmanager
def with_tpu_attributes(device_kind: str, cores: int) -> Iterator[None]:
    """Inside, devices have a TPU's `num_cores`, and every mesh is one of TPUs.

    A mesh remembers what its devices said first, so one that was made earlier needs the patch.
    """
    of_tpus = property(lambda mesh: abstract_mesh(mesh, device_kind, cores))
    with (
        private.added(jax.Device, "num_cores", cores),
        private.replaced(private.ABSTRACT_MESH, of_tpus),
    ):
        yield
