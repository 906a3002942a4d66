"""Literals, kept small where they have a pattern; and constants that JAX computes beforehand.

A proof never rounds a float. So what is constant and may round, such as the edges of a histogram's
bins, is evaluated here, all of it in one piece, since XLA rounds a chain of ops as a whole.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tessera import _stablehlo as hlo
from tessera._export.formulas import moves, nodes
from tessera._export.formulas.nodes import Array, NoRuleError
from tessera._export.formulas.uses import Use
from tessera._jax import execution
from tessera._jax.mlir import ir
from tessera._stablehlo import Op, Value

_MAX_FLOATS = 1 << 20  # more are data, such as weights, which no condition reads
_MAX_EVALUATED = 1 << 20  # elements of each array on the way


def compact(values: Any) -> Array:
    """Stores once what repeats along a dimension, or along the diagonals as in `np.eye`."""
    if values.size <= nodes.MAX_KNOWN:
        return nodes.constant(values)
    shape, bits = values.shape, np.ascontiguousarray(values).view(f"u{values.itemsize}")
    for dim in range(len(shape)):
        if (bits == (first := bits.take([0], dim))).all():
            bits = first
    wide = bits.squeeze()
    if wide.ndim == 2 and (wide[1:, 1:] == wide[:-1, :-1]).all():  # noqa: PLR2004
        diagonals = nodes.constant(np.concatenate([wide[:0:-1, 0], wide[0]]).view(values.dtype))
        stored = moves.view(diagonals, wide.shape, (-1, 1), len(wide) - 1).reshape(*bits.shape)
    else:
        stored = nodes.constant(bits.view(values.dtype))
    if stored.is_float and stored.node.op == "constant" and stored.count > _MAX_FLOATS:
        raise NoRuleError
    return moves.broadcast(stored, shape, range(len(shape)))


def _can_read(op: Op) -> bool:
    """MLIR's bindings give arrays only of the types that NumPy itself has."""
    literal, dtype = op.attributes["value"], np.dtype(hlo.type_of(op.result)["dtype"])
    is_dense = isinstance(literal, ir.DenseElementsAttr)
    return is_dense and bool(literal.is_splat or dtype.isbuiltin == 1)


def literal(use: Use) -> Array:
    value = use.op.attributes["value"]
    if not _can_read(use.op):
        raise NoRuleError
    if value.is_splat:
        return nodes.full(use.shape, value.get_splat_value().value, use.dtype)
    return compact(np.array(value).view(use.dtype).reshape(use.shape))


def _may_round(op: Op) -> bool:
    if op.name == "stablehlo.constant":
        return hlo.is_modelled(op.result) and not _can_read(op)
    is_from_integers = op.name == "stablehlo.convert" and not hlo.is_float(op.operands[0])
    return hlo.may_make_nan(op) and not is_from_integers


def _can_evaluate(op: Op) -> bool:
    ops = (op, *hlo.descendants(op))
    is_placed = any(hlo.is_collective(each) or each.name.endswith("_id") for each in ops)
    is_call = any(each.name == "stablehlo.custom_call" for each in ops)
    is_small = all(
        hlo.is_modelled(result) and math.prod(hlo.shape_of(result)) <= _MAX_EVALUATED
        for result in op.results
    )
    return bool(op.results) and is_small and not (is_placed or is_call or hlo.is_chip_specific(op))


def evaluate(main: Op, has_rule: Callable[[Op], bool]) -> dict[Value, Array]:
    """The constants that other ops use, if rounding, a loop or an unknown op is behind them."""
    needs_jax: dict[Value, bool] = {}  # of each constant
    wanted: dict[Value, None] = {}

    def visit(parent: Op) -> None:
        for op in hlo.children(parent):
            used = hlo.values_used(op)
            if all(value in needs_jax for value in used) and _can_evaluate(op):
                is_hard = _may_round(op) or not has_rule(op) or any(map(needs_jax.get, used))
                needs_jax.update(dict.fromkeys(op.results, is_hard))
            else:
                wanted.update((value, None) for value in used if needs_jax.get(value))
                visit(op)

    visit(main)
    if not wanted:
        return {}
    ops = dict.fromkeys(op for value in wanted for op in hlo.cone(value)[1])
    arrays = execution.evaluate(hlo.segment([], list(ops), list(wanted), {}), [], 1)
    return {value: compact(array) for value, (array,) in zip(wanted, arrays, strict=True)}
