"""The chip that JAX passes for. Impersonations nest, and the innermost counts."""

import contextlib
import functools
import importlib.util
from collections.abc import Iterator
from typing import Any

import jax

from tessera import _files
from tessera._chip import Chip
from tessera._jax import devices, gpu_names, lowering, private
from tessera._target import answers, questions

_impersonated: list[Chip] = []


def current() -> Chip | None:
    return _impersonated[-1] if _impersonated else None


def _platform() -> str | None:
    return _impersonated[-1].platform if _impersonated else None


def _device_kind() -> str | None:
    return _impersonated[-1].device_kind if _impersonated else None


@functools.cache
def _patch_once() -> None:
    if devices.exist():  # nothing can have asked before that
        questions.suspect_loaded_modules()
    devices.intercept_questions(devices.Hooks(_platform, _device_kind, questions.note))
    # Our frames stay out of locations: they would change a kernel's bytes, and mislead in reports.
    for prefix in (_files.OURS, "<frozen ", "<string>"):
        lowering.hide_from_locations(prefix)
    lowering.show_installed_packages()


def watch() -> None:
    """Checks JAX, and sees to it that questions are noted. If it raises, it has patched nothing."""
    private.check()
    _patch_once()


def _as_tpu(chip: Chip) -> Iterator[contextlib.AbstractContextManager[None]]:
    slices = answers.Slices(chip.devices_per_chip, chip.torus_rank)
    attributes = {"num_cores": chip.cores, **answers.of_devices(slices, chip.memory_bytes)}
    yield devices.with_attributes(chip.platform, chip.device_kind, chip.cores, attributes)
    yield devices.with_platform_version(answers.platform_version(chip.device_kind))
    yield devices.with_plain_meshes(chip.device_kind, unless=slices.exists)


def _as_gpu(chip: Chip) -> Iterator[contextlib.AbstractContextManager[None]]:
    yield devices.with_attributes(
        chip.platform, chip.device_kind, chip.cores, answers.of_gpus(chip)
    )
    yield devices.with_platform_version(f"PJRT C API\ncuda {answers.CUDA_VERSION}")
    yield devices.with_cuda_version(answers.CUDA_VERSION)
    yield devices.with_gpu_backend()
    if importlib.util.find_spec("absl"):  # or Mosaic GPU cannot be imported
        yield gpu_names.overhearing()


@contextlib.contextmanager
def impersonating(chip: Chip) -> Iterator[None]:
    """Everything that traces for a chip passes through here, so this is where JAX is checked."""
    watch()
    with contextlib.ExitStack() as stack:
        for patch in (_as_gpu if chip.is_gpu else _as_tpu)(chip):
            stack.enter_context(patch)
        _impersonated.append(chip)
        try:
            yield
        finally:
            _impersonated.pop()


def lowering_context(chip: Chip) -> Any:
    """Has Pallas lower for the chip. Under a mesh that the user has set, its axes are kept."""
    mesh = devices.abstract_mesh(
        jax.sharding.get_abstract_mesh(), chip.platform, chip.device_kind, chip.cores
    )
    return jax.sharding.use_abstract_mesh(mesh)
