"""Devices that exist only on paper. JAX can lower for a mesh of them, but they hold no array.

Each of XLA's CPU devices has a thread, and their cost grows with the square of their number.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from tessera._jax import private


class PaperDevice:
    """Answers as a real device does, but for its id."""

    # These two are patched as a real device's are.
    platform = property(lambda _: "cpu")
    device_kind = property(lambda _: "cpu")

    def __init__(self, real: Any, number: int) -> None:
        self._real = real
        self.id = self.local_hardware_id = number

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


@contextlib.contextmanager
def making_up(count: int) -> Iterator[None]:
    """Inside, JAX has this many devices. Only the first is real, for what is computed at once."""
    real_devices = private.CLIENT_DEVICES.get()
    made: dict[Any, list[Any]] = {}

    def devices(client: Any) -> list[Any]:
        if client not in made:
            first = real_devices(client)[0]
            made[client] = [first, *(PaperDevice(first, number) for number in range(1, count))]
        return list(made[client])

    with (
        private.replaced(private.CLIENT_DEVICES, devices),
        private.replaced(private.CLIENT_LOCAL_DEVICES, devices),
        private.replaced(private.CLIENT_DEVICE_COUNT, lambda _: count),
        private.replaced(private.CLIENT_LOCAL_DEVICE_COUNT, lambda _: count),
    ):
        yield
