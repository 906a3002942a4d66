"""StableHLO's arithmetic, logic and conversions, spelt in the fewer ops of a formula."""

import math
from collections.abc import Callable

import jax.numpy as jnp

from tessera._export.formulas import comparisons, moves, nodes
from tessera._export.formulas.nodes import Array, NoRuleError, apply, convert, select
from tessera._export.formulas.uses import Rule, Use

_SAME = ("add", "subtract", "multiply", "remainder", "minimum", "maximum", "and", "or", "xor")
_ON_BOOLEANS = {"add": "or", "multiply": "and"}


def own_name(name: str, dtype: str) -> str | None:
    """The formula's op for one of StableHLO's that needs no spelling out."""
    if dtype == "bool" and name in _ON_BOOLEANS:
        return _ON_BOOLEANS[name]
    return name if name in _SAME else None


def _same(use: Use) -> Array:
    name = use.op.name.removeprefix("stablehlo.")
    if use.dtype == "bool" and name in _ON_BOOLEANS:  # unlike `and` and `or`, these hide no doubt
        return apply("maximum" if name == "add" else "minimum", *use.operands)
    return apply(name, *use.operands)


def _bits(dtype: str) -> int:
    return int(jnp.iinfo(dtype).bits)


def _unsigned(array: Array) -> Array:
    return convert(array, f"uint{_bits(array.dtype)}")


def _signed(array: Array) -> Array:
    return convert(array, f"int{_bits(array.dtype)}")


def negate(array: Array) -> Array:
    return array * -1 if array.is_float else apply("subtract", 0, array)


def _abs(array: Array) -> Array:
    return apply("maximum", array, negate(array))


def clamp(low: Array | int, array: Array, high: Array | int) -> Array:
    return apply("minimum", apply("maximum", array, low), high)


def _sign(array: Array) -> Array:
    if array.is_float:
        return select(array < 0, -1, select(array > 0, 1, array))
    return clamp(max(nodes.limits(array.dtype)[0], -1), array, 1)


def _divide(dividend: Array, divisor: Array) -> Array:
    """XLA multiplies by the rounded inverse of a constant, so even a whole quotient may be off."""
    if divisor.is_float and divisor.node.is_constant:
        literal = divisor.node.arguments[0] if divisor.node.op == "strided" else divisor.node
        if literal.known is None or any(abs(math.frexp(x)[0]) != 0.5 for x in literal.known):  # noqa: PLR2004
            raise NoRuleError
    return apply("divide", dividend, divisor)


def _shifted_by_each(array: Array) -> Array:
    """Has a last dimension more, along which the bits move right one by one."""
    shape = (*array.shape, _bits(array.dtype))
    copies = moves.broadcast(_unsigned(array), shape, range(len(array.shape)))
    return apply("shift_right", copies, moves.coordinate(shape, len(array.shape), copies.dtype))


def _count_ones(array: Array) -> Array:
    return convert(moves.fold(_shifted_by_each(array) & 1, "add"), array.dtype)


def _count_leading_zeros(array: Array) -> Array:
    return moves.fold(convert(_shifted_by_each(array).equals(0), array.dtype), "add")


def _shift_right(reading: Callable[[Array], Array]) -> Rule:
    return lambda use: convert(apply("shift_right", *map(reading, use.operands)), use.dtype)


def _bitcast(use: Use) -> Array:
    (source,) = use.operands
    if source.dtype == use.dtype:
        return source
    if "int" in source.dtype and "int" in use.dtype and _bits(source.dtype) == _bits(use.dtype):
        return convert(source, use.dtype)
    rows = min(source.count, math.prod(use.shape))
    return nodes.unknown(use.op.name, use.dtype, use.shape, [source], rows)


def _on_operands(function: Callable[..., Array]) -> Rule:
    return lambda use: function(*use.operands)


RULES: dict[str, Rule] = {
    **dict.fromkeys(_SAME, _same),
    "abs": _on_operands(_abs),
    "bitcast_convert": _bitcast,
    "ceil": lambda use: apply("ceiling", *use.operands),
    "clamp": _on_operands(clamp),
    "compare": comparisons.compare,
    "convert": lambda use: convert(use.operands[0], use.dtype),
    "count_leading_zeros": _on_operands(_count_leading_zeros),
    "divide": _on_operands(_divide),
    "floor": lambda use: apply("floor", *use.operands),
    "is_finite": _on_operands(lambda array: (array - array).equals(0)),
    "negate": _on_operands(negate),
    "not": _on_operands(lambda array: ~array),
    "popcnt": _on_operands(_count_ones),
    "select": _on_operands(select),
    "shift_left": lambda use: apply("shift_left", *use.operands),
    "shift_right_arithmetic": _shift_right(_signed),
    "shift_right_logical": _shift_right(_unsigned),
    "sign": _on_operands(_sign),
}
