"""Comparisons, of which a formula has three.

`searchsorted` and `histogram` convert integers to floats, and compare those with constants that are
not whole. Such a comparison becomes one of the integers, which a proof follows exactly.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tessera._export.formulas import nodes
from tessera._export.formulas.nodes import Array, Node, NoRuleError, select
from tessera._export.formulas.uses import Use

_MOVES = ("strided", "take")  # of their first argument


def _before_sorting(node: Node) -> Node | None:
    """x, if this is what JAX makes of x for a total order: one zero, and one NaN."""
    if node.op != "select" or node.arguments[2].op != "select":
        return None
    x = Array(node.arguments[2].arguments[2], (node.count,))
    made = select(~x.equals(x), np.nan, select(x.equals(0), 0, x))
    return x.node if made.node.key == node.key else None


def _origin(node: Node) -> Node:
    """Where floats come from, past ops that change no number."""
    while source := node.arguments[0] if node.op in _MOVES else _before_sorting(node):
        node = source
    return node


def _moved_alike(array: Array, replacement: Array) -> Array:
    """What `array` would be with `replacement` for its origin."""
    path, node = [], array.node
    while source := node.arguments[0] if node.op in _MOVES else _before_sorting(node):
        path += [node] * (node.op in _MOVES)
        node = source
    for move in reversed(path):
        arguments = [replacement, *(Array(each, (each.count,)) for each in move.arguments[1:])]
        replacement = nodes.make(move.op, replacement.dtype, (move.count,), arguments, **move.fields)
    return replacement.reshape(*array.shape)


def _first_integers(dtype: str, has_passed: Callable[[Any], Any], count: int) -> Any:
    """For each of `count` bounds, the least integer whose float has passed it. Rounding keeps order."""
    low, high = (np.full(count, limit, np.int64) for limit in nodes.limits(dtype))
    while (low < high).any():
        middle = (low + high) // 2
        passed = has_passed(middle.astype(np.float32))
        low, high = np.where(passed, low, middle + 1), np.where(passed, middle, high)
    return low.astype(dtype)


def _in_integers(floats: Array, bounds: Array) -> tuple[Array, Array] | None:
    """`floats < bounds` and `floats <= bounds`, if those are converted integers and constants."""
    converted, literal = _origin(floats.node), _origin(bounds.node).known
    if floats.dtype != "float32" or converted.op != "convert" or literal is None:
        return None
    (source,) = converted.arguments
    if not re.fullmatch(r"u?int(8|16|32)", source.dtype) or floats.shape != bounds.shape:
        return None
    least, greatest = map(np.float32, nodes.limits(source.dtype))
    is_normal = (literal == 0) | (abs(literal) >= np.finfo(np.float32).tiny)  # XLA flushes others
    if not ((least <= literal) & (literal < greatest) & is_normal).all():
        return None
    integers = _moved_alike(floats, Array(source, (source.count,)))
    less, at_most = (
        integers < _moved_alike(bounds, nodes.constant(_first_integers(source.dtype, passed, len(literal))))
        for passed in (literal.__le__, literal.__lt__)
    )
    return less, at_most


def _has_one_zero_and_nan(node: Node) -> bool:
    while node.op in _MOVES:
        node = node.arguments[0]
    return _before_sorting(node) is not None


def _relation(name: str, left: Array, right: Array, *, is_total: bool) -> Array:
    """`name` is one of a formula's comparisons."""
    if is_total and not all(_has_one_zero_and_nan(side.node) for side in (left, right)):
        raise NoRuleError
    if found := _in_integers(left, right):
        less, at_most = found
        return {"less": less, "at_most": at_most, "equal": at_most & ~less}[name]
    if found := _in_integers(right, left):
        less, at_most = found
        return {"less": ~at_most, "at_most": ~less, "equal": at_most & ~less}[name]
    plain = nodes.apply(name, left, right)
    if not is_total:
        return plain
    # A NaN comes last. As booleans, "is a NaN" compare in that order.
    left_is_nan, right_is_nan = ~left.equals(left), ~right.equals(right)
    has_nan = nodes.apply("maximum", left_is_nan, right_is_nan)
    return select(has_nan, nodes.apply(name, left_is_nan, right_is_nan), plain)


_DIRECTIONS = {"EQ": "equal", "LT": "less", "LE": "at_most", "GT": "less", "GE": "at_most"}


def compare(use: Use) -> Array:
    attributes = use.op.attributes
    (direction,) = re.findall(r"\b[A-Z]{2}\b", str(attributes["comparison_direction"]))
    is_total = "compare_type" in attributes and "TOTALORDER" in str(attributes["compare_type"])
    left, right = use.operands[:: -1 if direction[0] == "G" else 1]
    if direction == "NE":
        return ~_relation("equal", left, right, is_total=is_total)
    return _relation(_DIRECTIONS[direction], left, right, is_total=is_total)
