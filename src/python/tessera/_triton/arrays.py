"""NumPy arrays and torch tensors as ranges of the host's memory, which stands for the GPU's."""

import ctypes
import dataclasses
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from tessera._errors import UnsupportedError

_ALIGNMENT = 256  # of an allocation on a GPU
_MODELLED = {
    *("bool", "bfloat16", "float16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


class Tensor(np.ndarray[Any, Any]):
    """A NumPy array with those methods of a torch tensor that Triton and its autotuner call."""

    def data_ptr(self) -> int:
        buffer, offset = locate(self)
        return buffer.address - buffer.address % _ALIGNMENT + offset

    def stride(self, dim: int | None = None) -> Any:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if dim is None else strides[dim]

    def element_size(self) -> int:
        return self.itemsize

    def numel(self) -> int:
        return self.size

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> "Tensor":
        return self.copy()

    def copy_(self, other: Any) -> None:
        self[...] = other


def for_triton(argument: Any) -> Any:
    """An argument of a launch as Triton takes it. An array keeps its memory."""
    if isinstance(argument, tuple):
        items = map(for_triton, argument)
        return argument._make(items) if hasattr(argument, "_make") else tuple(items)
    if isinstance(argument, np.generic):
        return argument.item()
    return argument.view(Tensor) if isinstance(argument, np.ndarray) else argument


def _is_torch(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or _is_torch(value)


def leaves(tree: Any) -> Iterator[Any]:
    """In the order that JAX would give."""
    if isinstance(tree, dict):
        tree = [tree[key] for key in sorted(tree)]
    if isinstance(tree, tuple | list):
        for item in tree:
            yield from leaves(item)
    elif tree is not None:
        yield tree


def dtype_of(array: Any) -> str:
    """NumPy's name for it."""
    return str(array.dtype).removeprefix("torch.")


@dataclasses.dataclass(frozen=True)
class Buffer:
    """One allocation. Two are equal if they are the same memory."""

    address: int
    size: int
    dtype: str = dataclasses.field(compare=False)
    shape: tuple[int, ...] = dataclasses.field(compare=False)
    owner: Any = dataclasses.field(compare=False)  # which keeps the address from being used again

    def memory(self) -> Any:
        """Its bytes, as an array that can be written."""
        return np.frombuffer((ctypes.c_ubyte * self.size).from_address(self.address), np.uint8)

    def overlaps(self, other: "Buffer") -> bool:
        return (
            self.address < other.address + other.size and other.address < self.address + self.size
        )


def _extent(array: Any) -> tuple[int, int]:
    """The lowest address of a NumPy array's elements, and how many bytes they span."""
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    lowest = array.__array_interface__["data"][0] + sum(min(reach, 0) for reach in reaches)
    return lowest, sum(map(abs, reaches)) + array.itemsize if array.size else 0


def _allocation(array: Any) -> tuple[Any, int, int]:
    """What owns an array's memory, with the address and the size of that."""
    if _is_torch(array):
        storage = array.untyped_storage()
        if storage.device.type != "cpu":
            raise UnsupportedError(
                f"a tensor on {storage.device} is not modelled; keep it on the CPU"
            )
        return array, storage.data_ptr(), storage.nbytes()
    root = base = array
    while (base := getattr(base, "base", None)) is not None:
        if _is_torch(base):
            return _allocation(base)
        root = base if isinstance(base, np.ndarray) else root
    return root, *_extent(root)


def elements(array: Any) -> Any:
    """A NumPy view of an array's elements as raw bytes, whatever their type."""
    if not _is_torch(array):
        return np.asarray(array).view(f"V{array.itemsize}")
    buffer, offset = locate(array)
    size = array.element_size()
    strides = [stride * size for stride in array.stride()]
    return np.ndarray(tuple(array.shape), f"V{size}", buffer.memory(), offset, strides)


def locate(array: Any) -> tuple[Buffer, int]:
    """The allocation behind an array, and the offset in it of the first element.

    It has the shape of the array if that is all of it, or else of a dense base; or one dimension.
    """
    if type(array).__name__ == "TensorWrapper":  # of `triton.reinterpret`
        array = array.base
    if not is_array(array):
        raise UnsupportedError(
            f"a pointer that is given as {type(array).__name__} is not modelled; "
            "pass a NumPy array or a torch tensor"
        )
    owner, address, size = _allocation(array)
    first = array.data_ptr() if _is_torch(array) else array.__array_interface__["data"][0]
    dtype, width = dtype_of(array), array.dtype.itemsize
    if dtype not in _MODELLED or size % width:
        dtype, width = "uint8", 1
    bases = (array, array._base if _is_torch(array) else owner)
    shapes = (
        tuple(each.shape)
        for each in bases
        if each is not None
        and (each.is_contiguous() if _is_torch(each) else each.flags.c_contiguous)
    )
    shape = next((each for each in shapes if math.prod(each) * width == size), (size // width,))
    return Buffer(address, size, dtype, shape, owner), first - address if size else 0
