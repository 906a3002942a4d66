"""The arguments of a launch as the parameters of its PTX, laid out as Triton's launcher does."""

import dataclasses
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from tessera import _launches
from tessera._errors import UnsupportedError
from tessera._json import Json
from tessera._triton import arrays
from tessera._triton.arrays import Buffer

_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_MAP_DTYPES = {
    **dict(enumerate(_launches.MAP_DTYPES[:8])),
    9: "f64",
    10: "bf16",
}  # as the device counts


@dataclasses.dataclass(frozen=True)
class Operand:
    """An allocation that a launch gets, named after the first parameter that points into it."""

    name: str
    buffer: Buffer
    may_be_written: bool


@dataclasses.dataclass(frozen=True)
class Launch:
    """`description` lacks its `arrays`, which are the `operands`."""

    name: str
    ptx: str
    description: Json
    operands: Sequence[Operand]
    place: Json  # with a whole path
    is_trial: bool  # an autotuner makes it only to time it

    def contents(self) -> list[Any]:
        """The bytes of each operand."""
        return [operand.buffer.memory() for operand in self.operands]

    def store(self, results: Sequence[Any]) -> None:
        """Takes an array for each operand that may be written."""
        written = (operand for operand in self.operands if operand.may_be_written)
        for operand, result in zip(written, results, strict=True):
            operand.buffer.memory()[:] = result.reshape(-1).view("uint8")


def flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """The name, the type and the value of each part of an argument that is not a constant."""
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(kind, value, strict=True)):
            yield from flattened(f"{name}_{index}", *pair)
    elif kind != "constexpr":
        yield name, kind, value


def _scalar(kind: str, value: Any) -> Json:
    if kind == "bf16":  # which the launcher cuts short, and does not round
        return {"bytes": struct.pack("<f", value)[2:].hex()}
    if kind in _FLOAT_FORMATS:
        try:
            return {"bytes": struct.pack(_FLOAT_FORMATS[kind], value).hex()}
        except OverflowError:
            return _scalar(kind, value * float("inf"))
    if not (integer := re.fullmatch(r"[iu](1|8|16|32|64)", kind)):
        raise UnsupportedError(f"an argument of type {kind} is not modelled")
    size = max(int(integer[1]) // 8, 1)
    return {"bytes": (int(value) % (1 << 8 * size)).to_bytes(size, "little").hex()}


class Parameters:
    """Those of one launch, in order. `written` has the positions that it may write through."""

    def __init__(self, written: set[int] | None) -> None:
        self.described: list[Json] = []
        self._written = written
        self._operands: dict[Buffer, Operand] = {}

    def operands(self) -> list[Operand]:
        return list(self._operands.values())

    def _address(self, name: str, array: Any, *, is_scratch: bool = False) -> Json | None:
        buffer, offset = arrays.locate(array)
        if not buffer.size:
            return None
        if buffer not in self._operands:
            if other := next((o for o in self.operands() if o.buffer.overlaps(buffer)), None):
                raise UnsupportedError(
                    f"{other.name} and {name} share memory but are not views of one array, "
                    "which is not modelled"
                )
            name = _launches.distinct([*(each.name for each in self.operands()), name])[-1]
            self._operands[buffer] = Operand(name, buffer, may_be_written=False)
        if is_scratch or self._written is None or len(self.described) in self._written:
            self._operands[buffer] = dataclasses.replace(
                self._operands[buffer], may_be_written=True
            )
        return {"array": self._operands[buffer].name, "offset": offset}

    def add_pointer(self, name: str, array: Any, *, is_scratch: bool = False) -> None:
        is_null = array is None or (isinstance(array, int) and not array)
        address = None if is_null else self._address(name, array, is_scratch=is_scratch)
        self.described.append(address or {"u64": 0})

    def add_scalars(self, kind: str, *values: Any) -> None:
        self.described += [_scalar(kind, value) for value in values]

    def add_descriptor(self, name: str, descriptor: Any, layout: Json | None) -> None:
        """`layout` is the compiler's. With none, it has turned the descriptor into plain loads."""
        shape, strides = list(map(int, descriptor.shape)), list(map(int, descriptor.strides))
        if layout is None:
            self.add_pointer(name, descriptor.base)
            self.add_scalars("i64", *shape, *strides)
            self.add_scalars("i1", descriptor.padding == "nan")
        else:
            base = self._address(name, descriptor.base)
            if not base or layout["fp4_padded"] or layout["elem_type"] not in _MAP_DTYPES:
                raise UnsupportedError(
                    f"the base or the type of the descriptor {name} is not modelled"
                )
            tensor_map = {
                **base,
                "dtype": _MAP_DTYPES[layout["elem_type"]],
                "shape": shape[::-1],
                "strides": [stride * layout["elem_size"] for stride in strides[-2::-1]],
                "box": layout["block_size"][::-1],
                "swizzle": _launches.MAP_SWIZZLES[layout["swizzle"]],
                "fill": descriptor.padding,
            }
            self.described.append({"tensor_map": tensor_map})
        self.add_scalars("i32", *shape)
        self.add_scalars("i64", *strides)
