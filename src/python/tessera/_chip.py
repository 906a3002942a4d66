"""A row of the table of chips, src/target/chips.bzl."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Chip:
    """What the devices of a target say of themselves."""

    name: str
    device_kind: str
    cores: int  # of one device; a GPU's are its multiprocessors
    memory_bytes: int  # likewise
    devices_per_chip: int = 1
    torus_rank: int = 3  # along how many axes a slice of TPUs grows
    family: str = "tpu"
    capability: tuple[int, ...] = ()  # a GPU's compute capability
    shared_bytes: int = 0  # that one block of a GPU may have

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Chip":
        """Takes a row of `tessera targets --json`."""
        given = {f.name: row[f.name] for f in dataclasses.fields(cls) if f.name in row}
        if row["family"] != "tpu":
            given["device_kind"], given["cores"] = row["device_name"], row["multiprocessors"]
            given["capability"] = tuple(row["capability"])
        return cls(**given)

    @property
    def is_gpu(self) -> bool:
        return self.family != "tpu"

    @property
    def platform(self) -> str:
        """As a device of JAX's gives it."""
        return "gpu" if self.is_gpu else "tpu"
