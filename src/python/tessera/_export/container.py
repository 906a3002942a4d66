"""Writes the container of an exported program. docs/pallas.md has the format."""

import json
import struct
from typing import Any

import numpy as np

from tessera._json import Json

_MAGIC = b"TESSERAX"
_FORMAT = 2
_ALIGNMENT = 64


class Container:
    """A JSON header, and the blobs that it refers to."""

    def __init__(self) -> None:
        self._blobs: list[bytes] = []
        self._size = 0
        self.code: dict[bytes, list[int]] = {}  # the place of each module's text

    def copy(self) -> "Container":
        """What is added to the copy leaves this one as it is."""
        other = Container()
        other._blobs, other._size, other.code = list(self._blobs), self._size, dict(self.code)
        return other

    def add(self, blob: bytes) -> list[int]:
        """Returns the blob's offset and size."""
        place = [self._size, len(blob)]
        padding = bytes(-len(blob) % _ALIGNMENT)
        self._blobs += [blob, padding]
        self._size += len(blob) + len(padding)
        return place

    def add_code(self, module: bytes) -> list[int]:
        """Adds MLIR text, whose locations name source files, unless it is there already."""
        if module not in self.code:
            self.code[module] = self.add(module)
        return self.code[module]

    def add_array(self, array: Any) -> list[int]:
        return self.add(np.ascontiguousarray(array).tobytes())

    def write(self, path: str, header: Json) -> None:
        text = json.dumps(header, sort_keys=True).encode()
        text += b" " * (-(len(text) + 24) % _ALIGNMENT)
        with open(path, "wb") as file:
            file.write(_MAGIC + struct.pack("<QQ", _FORMAT, len(text)) + text)
            file.writelines(self._blobs)
