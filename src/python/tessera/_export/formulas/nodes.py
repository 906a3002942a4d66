"""The nodes of a formula, arrays that give them a shape, and the ops that need no more than that.

Nodes never change. Two that compute the same in the same way have the same `key`.
"""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from tessera._container import Container
from tessera._json import Json

Shape = tuple[int, ...]

MAX_KNOWN = 1 << 12  # elements of a constant integer array whose values are worked out here

_COMPARISONS = ("equal", "less", "at_most")
_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "equal": np.equal,
    "less": np.less,
    "at_most": np.less_equal,
    "select": np.where,
}


class NoRuleError(Exception):
    """This use of an op is outside what its rule covers."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A tes_formula_node_t. `fields` are those that depend on its op."""

    op: str
    dtype: str
    count: int
    arguments: tuple["Node", ...]
    fields: Json
    key: bytes
    is_constant: bool  # no operand and no unknown value is behind it
    known: Any  # its elements, if it is a literal or they were cheap to work out; else None


@dataclasses.dataclass(frozen=True, eq=False)
class Array:
    """A node with a shape. In the operators, a number or a scalar stands for all elements."""

    node: Node
    shape: Shape

    @property
    def dtype(self) -> str:
        return self.node.dtype

    @property
    def count(self) -> int:
        return self.node.count

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def known(self) -> Any:
        return None if self.node.known is None else self.node.known.reshape(self.shape)

    def reshape(self, *shape: int) -> "Array":
        return Array(self.node, shape)

    def __add__(self, other: "Array | float") -> "Array":
        return apply("add", self, other)

    def __sub__(self, other: "Array | float") -> "Array":
        return apply("subtract", self, other)

    def __mul__(self, other: "Array | float") -> "Array":
        return apply("multiply", self, other)

    def __and__(self, other: "Array | int") -> "Array":
        return apply("and", self, other)

    def __or__(self, other: "Array") -> "Array":
        return apply("or", self, other)

    def __invert__(self) -> "Array":
        return apply("xor", self, limits(self.dtype)[1] if self.dtype[0] != "i" else -1)

    def __lt__(self, other: "Array | float") -> "Array":
        return apply("less", self, other)

    def __le__(self, other: "Array | float") -> "Array":
        return apply("at_most", self, other)

    def __gt__(self, other: "Array | float") -> "Array":
        return apply("less", other, self)

    def __ge__(self, other: "Array | float") -> "Array":
        return apply("at_most", other, self)

    def equals(self, other: "Array | float") -> "Array":
        return apply("equal", self, other)


def limits(dtype: str) -> tuple[int, int]:
    """The least and the greatest integer or boolean."""
    return (0, 1) if dtype == "bool" else (int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max))


def index_type(count: int) -> str:
    return "int32" if count < 1 << 31 else "int64"


def constant(values: Any) -> Array:
    flat = np.ascontiguousarray(values).reshape(-1)
    key = hashlib.blake2b(flat.dtype.name.encode() + flat.tobytes(), digest_size=16).digest()
    node = Node("constant", flat.dtype.name, flat.size, (), {}, key, is_constant=True, known=flat)
    return Array(node, np.shape(values))


def make(
    op: str,
    dtype: str,
    shape: Sequence[int],
    arguments: Sequence[Array],
    compute: Callable[..., Any] | None = None,
    **fields: Any,
) -> Array:
    """`compute` does the same in NumPy, on flat arrays."""
    count, sources = math.prod(shape), tuple(argument.node for argument in arguments)
    if count == 0:
        return constant(np.zeros(shape, dtype))
    known = None
    if compute and count <= MAX_KNOWN and all(source.known is not None for source in sources):
        known = np.asarray(compute(*(source.known for source in sources)), dtype).reshape(-1)
        if count == 1:
            return constant(known.reshape(shape))
    text = repr((op, dtype, count, fields, [source.key for source in sources]))
    key = hashlib.blake2b(text.encode(), digest_size=16).digest()
    is_constant = not {"operand", "name"} & fields.keys() and all(s.is_constant for s in sources)
    return Array(Node(op, dtype, count, sources, fields, key, is_constant, known), tuple(shape))


def spread(scalar: Array, shape: Sequence[int]) -> Array:
    """An array with one element everywhere."""
    count = math.prod(shape)
    if count == 1:
        return scalar.reshape(*shape)
    view = {"offset": 0, "sizes": [count], "strides": [0]}
    return make("strided", scalar.dtype, shape, [scalar], lambda x: x.repeat(count), **view)


def full(shape: Sequence[int], value: float, dtype: str) -> Array:
    return spread(constant(np.array(value, dtype)), shape)


def _alike(operands: Sequence[Array | float]) -> list[Array]:
    """Numbers take the type of the last array."""
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    shape = max((array.shape for array in arrays), key=len)
    typed = (a if isinstance(a, Array) else full((), a, arrays[-1].dtype) for a in operands)
    return [array if array.shape else spread(array, shape) for array in typed]


def apply(op: str, *operands: Array | float) -> Array:
    """An op that works element by element."""
    arrays = _alike(operands)
    is_exact = np.dtype(arrays[-1].dtype).kind in "biu"
    dtype = "bool" if op in _COMPARISONS else arrays[-1].dtype
    return make(op, dtype, arrays[0].shape, arrays, _IN_NUMPY.get(op) if is_exact else None)


def select(condition: Array, if_true: Array | float, if_false: Array | float) -> Array:
    return apply("select", condition, if_true, if_false)


def convert(array: Array, dtype: str) -> Array:
    if array.dtype == dtype:
        return array
    is_plain = np.dtype(array.dtype).kind in "biu" and np.dtype(dtype).kind in "biuf"
    compute = (lambda x: x.astype(dtype)) if is_plain and dtype != "float16" else None
    return make("convert", dtype, array.shape, [array], compute)


def iota(count: int, dtype: str) -> Array:
    return convert(make("iota", index_type(count), (count,), [], lambda: np.arange(count)), dtype)


def unknown(
    name: str, dtype: str, shape: Sequence[int], sources: Sequence[Array], rows: int = 1
) -> Array:
    """Each of its rows depends on the same row of each source."""
    sources = [source for source in sources if not source.node.is_constant]
    if rows == math.prod(shape) and all(source.count == rows for source in sources):
        return make("each", dtype, shape, sources, name=name)
    if rows > 1:
        return make("rows", dtype, shape, sources, name=name, rows=rows)
    return make("mixed", dtype, shape, sources, name=name)


def _in_order(results: Sequence[Array]) -> list[Node]:
    """The nodes behind `results`, each after its arguments."""
    ordered, seen = [], set()
    stack = [(result.node, False) for result in reversed(results)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            ordered.append(node)
        elif node.key not in seen:
            seen.add(node.key)
            stack += [(node, True), *((argument, False) for argument in reversed(node.arguments))]
    return ordered


def to_json(results: Sequence[Array], container: Container) -> Json:
    """What src/pallas/read_formula.c reads."""
    nodes = _in_order(results)
    numbers = {node.key: number for number, node in enumerate(nodes)}

    def describe(node: Node) -> Json:
        data = {"data": container.add_array(node.known)} if node.op == "constant" else {}
        arguments = [numbers[argument.key] for argument in node.arguments]
        common = {"op": node.op, "dtype": node.dtype, "count": node.count, "arguments": arguments}
        return {**common, **node.fields, **data}

    return {"nodes": list(map(describe, nodes)), "results": [numbers[r.node.key] for r in results]}
