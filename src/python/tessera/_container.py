"""Writes the container of an exported program. docs/pallas.md has the format."""

import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from tessera._json import Json

_MAGIC = b"TESSERAX"
_FORMAT = 2
_ALIGNMENT = 64


class WriteError(Exception):
    """The exported program did not fit where it was to go."""


class Container:
    """A JSON header, and the blobs that it refers to."""

    def __init__(self) -> None:
        self.blobs: dict[tuple[int, ...], bytes] = {}  # by place, in order
        self.size = 0
        self.code: dict[bytes, list[int]] = {}  # the place of each module's text

    def copy(self) -> "Container":
        """What is added to the copy leaves this one as it is."""
        other = Container()
        other.blobs, other.size, other.code = dict(self.blobs), self.size, dict(self.code)
        return other

    def add(self, blob: bytes) -> list[int]:
        """Returns the blob's offset and size."""
        place = [self.size, len(blob)]
        self.blobs[tuple(place)] = blob
        self.size += len(blob) + -len(blob) % _ALIGNMENT
        return place

    def get(self, place: Sequence[int]) -> bytes:
        return self.blobs[tuple(place)]

    def add_code(self, module: bytes) -> list[int]:
        """Adds MLIR text, whose locations name source files, unless it is there already."""
        if module not in self.code:
            self.code[module] = self.add(module)
        return self.code[module]

    def add_ptx(self, ptx: str) -> list[int]:
        text = ptx.encode(errors="surrogateescape")
        if text not in self.code:
            self.code[text] = self.add(text)
        return self.code[text]

    def add_array(self, array: Any) -> list[int]:
        return self.add(np.ascontiguousarray(array).tobytes())

    def write(self, path: str, header: Json) -> None:
        text = json.dumps(header, sort_keys=True).encode()
        text += b" " * (-(len(text) + 24) % _ALIGNMENT)
        try:
            with open(path, "wb") as file:
                file.write(_MAGIC + struct.pack("<QQ", _FORMAT, len(text)) + text)
                for blob in self.blobs.values():
                    file.writelines([blob, bytes(-len(blob) % _ALIGNMENT)])
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror}") from None
