"""Makes JAX, on a CPU, answer every question about its devices as the target would.

Kernels choose block sizes and types by the chip. Without this, the kernel that is proved would not
be the one that runs. Each answer is also noted, for `_questions` to judge.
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
from jax._src.lib import xla_client

from tessera import _questions

JAX_INTERNALS = os.path.join(os.path.dirname(jax.__file__), "_src")
_MESH_MAKERS = tuple(os.path.join(JAX_INTERNALS, name) for name in ("mesh_utils", "sharding_impls"))
# JAX's functions and files that ask about a device for their caller.
_PROXIES = {"default_backend", "get_device_kind", "tpu_info.py", "test_util.py", "util.py"}


@dataclasses.dataclass(frozen=True)
class Chip:
    """A row of the table of chips."""

    name: str
    device_kind: str
    cores: int


_impersonated: list[Chip] = []


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = vars(owner).get(name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if original is None:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def current() -> Chip | None:
    return _impersonated[-1] if _impersonated else None


def _asker(frame: FrameType | None) -> FrameType | None:
    """The code that wants the answer, or None if JAX wants it for itself."""
    while frame and frame.f_code.co_filename.startswith(JAX_INTERNALS):
        code = frame.f_code
        if code.co_name not in _PROXIES and os.path.basename(code.co_filename) not in _PROXIES:
            return None
        frame = frame.f_back
    return frame


def _platform(real: Any) -> property:
    """JAX's own code still computes on the CPU."""

    def get(owner: Any) -> Any:
        asker = _asker(sys._getframe(1))
        answer = "tpu" if asker and current() else real.__get__(owner)
        if asker:
            _questions.note(asker, "platform", answer)
        return answer

    return property(get)


def _device_kind(real: Any) -> property:
    """JAX has no topology to lay a mesh out on, so that code is told the truth."""

    def get(device: Any) -> Any:
        frame, chip = sys._getframe(1), current()
        makes_mesh = frame.f_code.co_filename.startswith(_MESH_MAKERS)
        answer = chip.device_kind if chip and not makes_mesh else real.__get__(device)
        if asker := _asker(frame):
            _questions.note(asker, "device_kind", answer)
        return answer

    return property(get)


def _accepting_tpu(query: Callable[..., Any]) -> Callable[..., Any]:
    def is_tpu(argument: Any) -> bool:
        return isinstance(argument, str) and argument == "tpu"

    @functools.wraps(query)
    def ask(*args: Any, **kwargs: Any) -> Any:
        if not any(map(is_tpu, (*args, *kwargs.values()))):
            return query(*args, **kwargs)
        _questions.note(sys._getframe(1), "platform", "tpu" if current() else jax.default_backend())
        if not current():
            return query(*args, **kwargs)
        return query(
            *(None if is_tpu(arg) else arg for arg in args),
            **{key: None if is_tpu(arg) else arg for key, arg in kwargs.items()},
        )

    return ask


def _intercept_questions() -> None:
    """For the life of the process. With no chip impersonated, every answer is JAX's own."""
    for owner, name, wrap in (
        (jax.Device, "platform", _platform),
        (jax.Device, "device_kind", _device_kind),
        (xla_client.Client, "platform", _platform),
        *(
            (jax, query, _accepting_tpu)
            for query in ("devices", "local_devices", "device_count", "local_device_count")
        ),
    ):
        setattr(owner, name, wrap(vars(owner)[name]))


_intercept_questions()


def _abstract_mesh(mesh: Any, chip: Chip) -> Any:
    device = jax.sharding.AbstractDevice(chip.device_kind, chip.cores, "tpu")
    return jax.sharding.AbstractMesh(
        mesh.axis_sizes, mesh.axis_names, mesh.axis_types, abstract_device=device
    )


@contextlib.contextmanager
def impersonating(chip: Chip) -> Iterator[None]:
    # A mesh made earlier has remembered what its devices said then.
    abstract_mesh = property(lambda mesh: _abstract_mesh(mesh, chip))
    with (
        replaced(jax.Device, "num_cores", chip.cores),
        replaced(jax.sharding.Mesh, "abstract_mesh", abstract_mesh),
    ):
        _impersonated.append(chip)
        try:
            yield
        finally:
            _impersonated.pop()


def lowering_context(chip: Chip) -> Any:
    """Under a mesh that the user has set, that mesh's axes are kept."""
    return jax.sharding.use_abstract_mesh(_abstract_mesh(jax.sharding.get_abstract_mesh(), chip))
