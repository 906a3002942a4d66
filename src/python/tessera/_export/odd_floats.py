"""Lets a program be exported although a kernel in it takes 8-bit floats that are not modelled.

Arrays of those become bytes wherever they pass from one step to another. The kernel's own module
keeps the type, so it is refused by name, and the program is never simulated.
"""

import itertools
import re
from collections.abc import Sequence

from tessera import _stablehlo as hlo
from tessera._jax.mlir import ir
from tessera._stablehlo import Op, Value

_WITH_BLOCKS = ("func.func", "sdy.manual_computation", "stablehlo.while", *hlo.BRANCHES)


def _is_odd(value: Value) -> bool:
    return not hlo.is_modelled(value) and bool(re.search(r"[<x]f8\w+>$", str(value.type)))


def _bytes_like(value: Value) -> object:
    return ir.RankedTensorType.get(hlo.shape_of(value), ir.IntegerType.get_unsigned(8))


def _bitcast(value: Value, to: object, *, before: Op) -> Op:
    return ir.Operation.create(
        "stablehlo.bitcast_convert",
        [to],
        [value],
        loc=before.location,
        ip=ir.InsertionPoint(before),
    )


def _take_bytes(op: Op) -> None:
    for index, value in enumerate(list(op.operands)):
        if _is_odd(value):
            op.operands[index] = _bitcast(value, _bytes_like(value), before=op).result


def _give_bytes(values: Sequence[Value], *, before: Op) -> None:
    for value in filter(_is_odd, values):
        cast = _bitcast(value, value.type, before=before)
        value.replace_all_uses_except(cast.result, cast)
        value.set_type(_bytes_like(value))


def disguise(main: Op) -> None:
    """Does nothing unless a kernel has such an array."""
    ops = list(hlo.descendants(main))
    kernels = [op for op in ops if hlo.call_target(op) in hlo.KERNELS]
    if not any(_is_odd(value) for op in kernels for value in (*op.operands, *op.results)):
        return
    for parent in (op for op in (main, *ops) if op.name in _WITH_BLOCKS):
        for region in range(len(parent.regions)):
            block = hlo.body(parent, region)
            inner = [child.operation for child in block]
            _give_bytes(list(block.arguments), before=inner[0])
            for op, following in itertools.pairwise(inner):
                if op.name in _WITH_BLOCKS or hlo.call_target(op) in (
                    *hlo.KERNELS,
                    *hlo.ALLOCATIONS,
                ):
                    _take_bytes(op)
                    _give_bytes(list(op.results), before=following)
            _take_bytes(inner[-1])
