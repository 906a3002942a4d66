"""The chip that JAX passes for. Impersonations nest, and the innermost counts."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from tessera import _files
from tessera._jax import devices, lowering, private
from tessera._target import answers, questions


@dataclasses.dataclass(frozen=True)
class Chip:
    """A row of the table of chips."""

    name: str
    device_kind: str
    cores: int  # of one device
    memory_bytes: int  # likewise
    devices_per_chip: int
    torus_rank: int  # along how many axes a slice grows

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Chip":
        """Takes a TPU's row of `tessera targets --json`."""
        return cls(**{field.name: row[field.name] for field in dataclasses.fields(cls)})


_impersonated: list[Chip] = []


def current() -> Chip | None:
    return _impersonated[-1] if _impersonated else None


def _device_kind() -> str | None:
    return _impersonated[-1].device_kind if _impersonated else None


@functools.cache
def _patch_once() -> None:
    if devices.exist():  # nothing can have asked before that
        questions.suspect_loaded_modules()
    devices.intercept_questions(devices.Hooks(_device_kind, questions.note))
    # Our frames stay out of locations: they would change a kernel's bytes, and mislead in reports.
    for prefix in (_files.OURS, "<frozen ", "<string>"):
        lowering.hide_from_locations(prefix)
    lowering.show_installed_packages()


def watch() -> None:
    """Checks JAX, and sees to it that questions are noted. If it raises, it has patched nothing."""
    private.check()
    _patch_once()


@contextlib.contextmanager
def impersonating(chip: Chip) -> Iterator[None]:
    """Everything that traces for a TPU passes through here, so this is where JAX is checked."""
    watch()
    slices = answers.Slices(chip.devices_per_chip, chip.torus_rank)
    attributes = answers.of_devices(slices, chip.memory_bytes)
    with (
        devices.with_tpu_attributes(chip.device_kind, chip.cores, attributes),
        devices.with_platform_version(answers.platform_version(chip.device_kind)),
        devices.with_plain_meshes(chip.device_kind, unless=slices.exists),
    ):
        _impersonated.append(chip)
        try:
            yield
        finally:
            _impersonated.pop()


def lowering_context(chip: Chip) -> Any:
    """Has Pallas lower for the chip. Under a mesh that the user has set, its axes are kept."""
    mesh = devices.abstract_mesh(jax.sharding.get_abstract_mesh(), chip.device_kind, chip.cores)
    return jax.sharding.use_abstract_mesh(mesh)
