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


def _whole(node: Node) -> Array:
    return Array(node, (node.count,))


def _before_sorting(node: Node) -> Node | None:
    """x, if this is what JAX makes of x for a total order: one zero, and one NaN."""
    if node.op != "select" or node.arguments[2].op != "select" or "float" not in node.dtype:
        return None
    if_nan = node.arguments[1]
    literal = (if_nan.arguments[0] if if_nan.op == "strided" else if_nan).known
    if literal is None or not np.isnan(literal).all():
        return None
    x = _whole(node.arguments[2].arguments[2])
    is_zero = _relation("equal", x, nodes.full(x.shape, 0, x.dtype), is_total=False)
    made = select(~x.equals(x), np.nan, select(is_zero, 0, x))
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
        arguments = [replacement, *map(_whole, move.arguments[1:])]
        replacement = nodes.make(
            move.op, replacement.dtype, (move.count,), arguments, **move.fields
        )
    return replacement.reshape(*array.shape)


def _first_integers(dtype: str, bounds: Any, passes: Callable[[Any, Any], Any]) -> Any:
    """For each bound, the least integer whose float passes it. Rounding keeps their order."""
    low, high = (np.full(len(bounds), limit, np.int64) for limit in nodes.limits(dtype))
    while (low < high).any():
        middle = (low + high) // 2
        passed = passes(middle.astype(bounds.dtype), bounds)
        low, high = np.where(passed, low, middle + 1), np.where(passed, middle, high)
    return low.astype(dtype)


def _in_integers(floats: Array, bounds: Array) -> tuple[Array, Array] | None:
    """`floats < bounds` and `floats <= bounds`, if those are converted integers and constants."""
    if floats.dtype not in ("float32", "float64"):
        return None
    converted, literal = _origin(floats.node), _origin(bounds.node).known
    if converted.op != "convert" or literal is None:
        return None
    (source,) = converted.arguments
    if not re.fullmatch(r"u?int(8|16|32)", source.dtype) or floats.shape != bounds.shape:
        return None
    least, greatest = np.array(nodes.limits(source.dtype), floats.dtype)
    is_normal = (literal == 0) | (abs(literal) >= np.finfo(floats.dtype).tiny)  # XLA flushes others
    if not ((least <= literal) & (literal < greatest) & is_normal).all():
        return None
    integers = _moved_alike(floats, _whole(source))
    firsts = (
        _first_integers(source.dtype, literal, passes) for passes in (np.greater_equal, np.greater)
    )
    less, at_most = (integers < _moved_alike(bounds, nodes.constant(first)) for first in firsts)
    return less, at_most


def _has_one_zero_and_nan(node: Node) -> bool:
    while node.op in _MOVES:
        node = node.arguments[0]
    if node.known is None:
        return _before_sorting(node) is not None
    return not (np.signbit(node.known) & (node.known == 0) | np.isnan(node.known)).any()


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
    if not is_total:
        return nodes.apply(name, left, right)
    left, right = (_moved_alike(side, _whole(_origin(side.node))) for side in (left, right))
    # A NaN comes last, as true does among booleans.
    left_is_nan, right_is_nan = ~left.equals(left), ~right.equals(right)
    has_nan = nodes.apply("maximum", left_is_nan, right_is_nan)
    by_nans = nodes.apply(name, left_is_nan, right_is_nan)
    return select(has_nan, by_nans, nodes.apply(name, left, right))


_DIRECTIONS = {"EQ": "equal", "LT": "less", "LE": "at_most", "GT": "less", "GE": "at_most"}


def compare(use: Use) -> Array:
    attributes = use.op.attributes
    (direction,) = re.findall(r"\b[A-Z]{2}\b", str(attributes["comparison_direction"]))
    is_total = "compare_type" in attributes and "TOTALORDER" in str(attributes["compare_type"])
    left, right = use.operands[:: -1 if direction[0] == "G" else 1]
    if direction == "NE":
        return ~_relation("equal", left, right, is_total=is_total)
    return _relation(_DIRECTIONS[direction], left, right, is_total=is_total)
