"""Makes JAX, on a CPU, answer every question about its devices as the target would.

Kernels choose block sizes and types by the chip. Without this, the kernel that is proved would not
be the one that runs.
"""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax

JAX_INTERNALS = os.path.join(os.path.dirname(jax.__file__), "_src")
_MESH_MAKERS = tuple(os.path.join(JAX_INTERNALS, name) for name in ("mesh_utils", "sharding_impls"))


@dataclasses.dataclass(frozen=True)
class Chip:
    """A row of the table of chips."""

    name: str
    device_kind: str
    cores: int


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


def _pretending(real: Any, answer: str, *, except_to: str | tuple[str, ...]) -> property:
    """A device's property that tells the truth only to code in files that start so."""

    def get(device: Any) -> Any:
        asker = sys._getframe(1).f_code.co_filename
        return real.__get__(device) if asker.startswith(except_to) else answer

    return property(get)


def _accepting_tpu(query: Callable[..., Any]) -> Callable[..., Any]:
    def ask(*args: Any, **kwargs: Any) -> Any:
        return query(
            *(None if arg == "tpu" else arg for arg in args),
            **{key: None if arg == "tpu" else arg for key, arg in kwargs.items()},
        )

    return ask


def _abstract_mesh(mesh: Any, chip: Chip) -> Any:
    device = jax.sharding.AbstractDevice(chip.device_kind, chip.cores, "tpu")
    return jax.sharding.AbstractMesh(
        mesh.axis_sizes, mesh.axis_names, mesh.axis_types, abstract_device=device
    )


@contextlib.contextmanager
def impersonating(chip: Chip) -> Iterator[None]:
    device = type(jax.devices()[0])
    # JAX's own code still computes on the CPU, and has no topology to lay a mesh out on.
    platform = _pretending(vars(device)["platform"], "tpu", except_to=JAX_INTERNALS)
    kind = _pretending(vars(device)["device_kind"], chip.device_kind, except_to=_MESH_MAKERS)
    with contextlib.ExitStack() as stack:
        for owner, name, value in (
            (device, "device_kind", kind),
            (device, "num_cores", chip.cores),
            (device, "platform", platform),
            # A mesh made earlier has remembered what its devices said then.
            (jax.sharding.Mesh, "abstract_mesh", property(lambda mesh: _abstract_mesh(mesh, chip))),
            (jax, "default_backend", lambda: "tpu"),
            *(
                (jax, query, _accepting_tpu(getattr(jax, query)))
                for query in ("devices", "local_devices", "device_count", "local_device_count")
            ),
        ):
            stack.enter_context(replaced(owner, name, value))
        yield


def lowering_context(chip: Chip) -> Any:
    """Under a mesh that the user has set, that mesh's axes are kept."""
    return jax.sharding.use_abstract_mesh(_abstract_mesh(jax.sharding.get_abstract_mesh(), chip))
