"""What a chip's devices say of their place in a slice, of their memory and of their software.

Each form is that of JAX's source or of output that people have published, as its comment says. None
was held to libtpu. The figures of each chip are in src/target/chips.bzl.

There is no `slice_index`: the devices of a single slice have none, and code such as MaxText's takes
the attribute to mean that there are several.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax

from tessera._chip import Chip

CUDA_VERSION = 13000


@dataclasses.dataclass(frozen=True)
class Slices:
    """How one kind of chip is put together."""

    devices_per_chip: int
    torus_rank: int

    def exists(self, devices: int) -> bool:
        """Whether a slice, or a box of chips in the smallest, has this many devices."""
        return devices.bit_count() == 1

    def shape(self, devices: int) -> list[int]:
        """Of the smallest slice that has so many, in chips.

        Cloud TPU's are 2x2, 2x4, 4x4, 4x8 and so on in two dimensions, and 2x2x1, 2x2x2, 2x2x4,
        2x4x4, 4x4x4, 4x4x8 and so on in three: the last of the shortest axes doubles.
        """
        shape = [2, 2, 1][: self.torus_rank]
        while math.prod(shape) * self.devices_per_chip < devices:
            shape[max(axis for axis, size in enumerate(shape) if size == min(shape))] *= 2
        return shape + [1] * (3 - self.torus_rank)

    def coords(self, device: Any) -> list[int]:
        """Ids run through a chip's cores, then x, y and z, as in JAX's mesh_utils_test.py."""
        width, height, _ = self.shape(jax.device_count())
        chip = device.id // self.devices_per_chip
        return [chip % width, chip // width % height, chip // width // height]

    def core_on_chip(self, device: Any) -> int:
        return int(device.id % self.devices_per_chip)


def _allocations(device: Any) -> list[int]:
    """The size of each buffer that live arrays have on a device. Several may share one."""
    shards = (shard for array in jax.live_arrays() for shard in array.addressable_shards)
    arrays = [shard.data for shard in shards if shard.device == device]
    return list({array.unsafe_buffer_pointer(): array.nbytes for array in arrays}.values())


def _memory_stats(memory_bytes: int) -> Callable[[Any], dict[str, int]]:
    peaks: dict[Any, int] = {}  # the most that each was seen to hold

    def memory_stats(device: Any) -> dict[str, int]:
        """The keys are those of published answers from a v5e and a 7x."""
        sizes = _allocations(device)
        peaks[device] = max(peaks.get(device, 0), sum(sizes))
        return {
            "num_allocs": len(sizes),
            "bytes_in_use": sum(sizes),
            "peak_bytes_in_use": peaks[device],
            "largest_alloc_size": max(sizes, default=0),
            "bytes_limit": memory_bytes,
            "bytes_reserved": 0,
            "peak_bytes_reserved": 0,
            "bytes_reservable_limit": memory_bytes,
            "largest_free_block_bytes": max(memory_bytes - sum(sizes), 0),
        }

    return memory_stats


def of_devices(slices: Slices, memory_bytes: int) -> dict[str, Any]:
    """The attributes for the class of devices."""

    def place(device: Any) -> str:
        return ",".join(map(str, slices.coords(device)))

    # Both texts are as in jax-ml/jax's discussion of how devices print.
    def to_repr(device: Any) -> str:
        return (
            f"TpuDevice(id={device.id}, process_index={device.process_index}, "
            f"coords=({place(device)}), core_on_chip={slices.core_on_chip(device)})"
        )

    def to_str(device: Any) -> str:
        where = f"{place(device)},{slices.core_on_chip(device)}"
        return f"TPU_{device.id}(process={device.process_index},({where}))"

    return {
        "coords": property(slices.coords),
        "core_on_chip": property(slices.core_on_chip),
        "memory_stats": _memory_stats(memory_bytes),
        "__repr__": to_repr,
        "__str__": to_str,
    }


def platform_version(device_kind: str) -> str:
    """In the form that JAX's test_util.py parses. No gate asks for a later date."""
    return (
        f"PJRT C API\nTFRT {device_kind}\nBuilt on Jan 1 2100 00:00:00 (4102444800) cl/9999999999"
    )


def of_gpus(chip: Chip) -> dict[str, Any]:
    """The attributes for the class of devices, as JAX's own kernels and tests read them."""
    return {
        "compute_capability": ".".join(map(str, chip.capability)),
        "core_count": chip.cores,
        "device_vendor": "NVIDIA Corporation",
        "shared_memory_per_block_optin": chip.shared_bytes,
        "memory_stats": _memory_stats(chip.memory_bytes),
        "__repr__": lambda device: f"CudaDevice(id={device.id})",
        "__str__": lambda device: f"cuda:{device.id}",
    }
