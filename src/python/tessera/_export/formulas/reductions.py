"""The ops that combine the elements along some dimensions: folds, windows, products and sorts."""

import math
from collections.abc import Sequence

import numpy as np

from tessera import _stablehlo as hlo
from tessera._export.formulas import elementwise, moves, nodes
from tessera._export.formulas.nodes import Array, NoRuleError
from tessera._export.formulas.uses import Rule, Use

_IDEMPOTENT = ("minimum", "maximum", "and", "or")
COMBINERS = ("add", "multiply", "xor", *_IDEMPOTENT)
_MAX_PRODUCTS = 1 << 24  # of one integer dot_general


def combiner_of(use: Use) -> str | None:
    """The formula's op, if the region is just that on its two arguments; "put" for the second."""
    arguments, (result, *others) = list(hlo.body(use.op).arguments), hlo.yielded(use.op, 0)
    if others:
        return None
    if result == arguments[1]:
        return "put"
    op = hlo.maker(result)
    name = op and elementwise.own_name(op.name.removeprefix("stablehlo."), use.dtype)
    orders = [arguments, arguments[::-1]] if name in COMBINERS else [arguments]
    return name if op and list(op.operands) in orders else None


def _is_neutral(first: Array, combiner: str) -> bool:
    if first.known is None:
        return False
    least, greatest = (-math.inf, math.inf) if first.is_float else nodes.limits(first.dtype)
    ones = -1 if least else greatest
    neutral = {"multiply": 1, "minimum": greatest, "maximum": least, "and": ones}.get(combiner, 0)
    return bool(first.known.item() == neutral)


def _fold_in_pairs(use: Use, rows: list[Array]) -> list[Array]:
    """By any region. XLA takes it to be associative, so neighbours are combined in rounds."""
    last = len(rows[0].shape) - 1
    while (width := rows[0].shape[last]) > 1:
        pairs = width // 2
        sides = [moves.along(row, last, side, pairs, 2) for side in (0, 1) for row in rows]
        rows = [
            moves.join([combined, moves.along(row, last, 2 * pairs, width % 2)], last)
            for combined, row in zip(use.run_region(sides), rows, strict=True)
        ]
    return rows


def _fold(use: Use, sources: Sequence[Array]) -> list[Array]:
    """Each source has a row for each element of the results."""
    count, firsts = math.prod(use.shape), use.operands[len(sources) :]
    if [each.dtype for each in sources] != [hlo.type_of(r)["dtype"] for r in use.op.results]:
        raise NoRuleError
    rows = [source.reshape(count, source.count // count) for source in sources]
    whole = [moves.pad(row, first, 1, 1, 0) for row, first in zip(rows, firsts, strict=True)]
    combiner = combiner_of(use)
    if combiner in COMBINERS:
        is_neutral = _is_neutral(firsts[0], combiner)
        if not is_neutral and combiner not in _IDEMPOTENT:  # XLA may take it more than once
            raise NoRuleError
        results = [moves.fold((rows if is_neutral and rows[0].count else whole)[0], combiner)]
    elif combiner:  # whose result depends on an order that XLA leaves open
        raise NoRuleError
    else:
        results = [moves.depending_on(each, whole, count) for each in _fold_in_pairs(use, whole)]
    return [result.reshape(*use.shape) for result in results]


def _reduce(use: Use) -> list[Array]:
    sources = use.operands[: len(use.op.results)]
    return _fold(use, [moves.move_last(each, sorted(use.ints("dimensions"))) for each in sources])


def _scan(source: Array, dim: int, combiner: str) -> Array:
    rows = moves.move_last(source, [dim])
    count = rows.count // rows.shape[-1]
    scanned = nodes.make("scan", rows.dtype, rows.shape, [rows], rows=count, combiner=combiner)
    return _move_back(scanned, dim)


def _move_back(rows: Array, dim: int) -> Array:
    """The last dimension goes to `dim`."""
    last = len(rows.shape) - 1
    return moves.transpose(rows, [*range(dim), last, *range(dim, last)])


def _reduce_window(use: Use) -> Array | list[Array]:
    rank, count = len(use.shape), len(use.op.results)
    window = use.ints("window_dimensions")
    steps, gaps, spacing = (
        use.ints(name) or [1] * rank
        for name in ("window_strides", "base_dilations", "window_dilations")
    )
    padding = np.array(use.op.attributes["padding"]) if "padding" in use.op.attributes else 0
    edges = np.broadcast_to(padding, (rank, 2)).tolist()
    source, combiner = use.operands[0], combiner_of(use)
    wide = [dim for dim in range(rank) if window[dim] > 1 or any(edges[dim])]
    is_plain = len(wide) == 1 and source.dtype == use.dtype and {*steps, *gaps, *spacing} == {1}
    if is_plain and combiner in COMBINERS and _is_neutral(use.operands[1], combiner):
        (dim,) = wide
        size = source.shape[dim]
        if window[dim] == size and edges[dim] == [size - 1, 0]:
            return _scan(source, dim, combiner)
        if window[dim] == size and edges[dim] == [0, size - 1]:
            return moves.reverse(_scan(moves.reverse(source, wide), dim, combiner), wide)

    def windows(padded: Array, filler: Array) -> Array:
        for dim, (low, high) in enumerate(edges):
            padded = moves.pad(padded, filler, dim, low, high, gaps[dim] - 1)
        strides = 2 * moves.strides_of(padded.shape)
        stepped = [a * b for a, b in zip(strides, steps + spacing, strict=True)]
        return moves.view(padded, (*use.shape, *window), stepped)

    results = _fold(use, list(map(windows, use.operands[:count], use.operands[count:])))
    if {*gaps, *spacing} == {1}:
        return results
    return [moves.depending_on(result, use.operands) for result in results]


def _dot(use: Use) -> Array:
    """A chip multiplies floats with fewer bits than a CPU, so only their doubt is followed."""
    sides, free = [], len(hlo.dims(use.op, "dot_dimension_numbers", "lhs_batching_dimensions"))
    for side, operand in zip(("lhs", "rhs"), use.operands, strict=True):
        batch, summed = (
            hlo.dims(use.op, "dot_dimension_numbers", f"{side}_{kind}_dimensions")
            for kind in ("batching", "contracting")
        )
        own = [dim for dim in range(len(operand.shape)) if dim not in batch + summed]
        kept = [operand.shape[dim] for dim in batch + own]
        depth = math.prod(operand.shape[dim] for dim in summed)
        rows = moves.transpose(operand, batch + own + summed).reshape(*kept, depth)
        sides.append((rows, [*range(len(batch)), *range(free, free + len(own))]))
        free += len(own)
    count, name = math.prod(use.shape), use.op.name
    is_integer = "int" in use.dtype and not any(operand.is_float for operand in use.operands)
    if is_integer and 0 < count * depth <= _MAX_PRODUCTS:
        left, right = (
            moves.broadcast(nodes.convert(rows, use.dtype), (*use.shape, depth), [*dims, free])
            for rows, dims in sides
        )
        return moves.fold(left * right, "add")
    read = []
    for rows, dims in sides:
        shape = rows.shape[:-1]
        by_rows = nodes.unknown(name, use.dtype, shape, [rows], math.prod(shape))
        read.append(moves.broadcast(by_rows, use.shape, dims))
    return nodes.unknown(name, use.dtype, use.shape, read, count)


def _keys(use: Use) -> tuple[int, bool] | None:
    """How many operands are keys, and whether the order falls; if the comparator is JAX's."""
    sides = [
        nodes.make("operand", operand.dtype, (), [], operand=2 * i + side)
        for i, operand in enumerate(use.operands)
        for side in (0, 1)
    ]
    try:
        (comparator,) = use.run_region(sides)
    except NoRuleError:
        return None
    pairs = list(zip(sides[::2], sides[1::2], strict=True))
    if (sides[0] > sides[1]).node.key == comparator.node.key:
        return 1, True
    for count, (last_left, last_right) in enumerate(pairs, 1):
        expected = last_left < last_right
        for left, right in reversed(pairs[: count - 1]):
            expected = (left < right) | (left.equals(right) & expected)
        if expected.node.key == comparator.node.key:
            return count, False
    return None


def _order(keys: Array) -> Array:
    """Along the last dimension."""
    return nodes.make("order", "int32", keys.shape, [keys], rows=keys.count // keys.shape[-1])


def _in_order(rows: Array, order: Array) -> Array:
    """`order` has places along the last dimension."""
    width, dtype = rows.shape[-1], nodes.index_type(rows.count)
    if rows.count == width:
        return moves.take(rows, order)
    count = rows.count // width
    firsts = moves.coordinate((count, order.shape[-1]), 0, dtype) * width
    return moves.take(rows, nodes.convert(order, dtype) + firsts.reshape(*order.shape))


def _sort(use: Use) -> list[Array]:
    dim = int(use.op.attributes["dimension"]) % len(use.shape)
    given = rows = [moves.move_last(operand, [dim]) for operand in use.operands]
    count = rows[0].count // use.shape[dim]
    keys = None if hlo.is_chip_specific(use.op) else _keys(use)
    if keys is None or any(key.is_float for key in given[: keys[0]]):
        rows = [nodes.unknown(use.op.name, row.dtype, row.shape, given, count) for row in rows]
    else:
        key_count, falls = keys
        for key in reversed(range(key_count)):
            order = _order(~rows[key] if falls else rows[key])
            rows = [_in_order(row, order) for row in rows]
        rows = [moves.depending_on(row, given[1:], count) for row in rows]
    return [_move_back(row, dim) for row in rows]


def _top_k(use: Use) -> list[Array]:
    """Of equal elements the first comes first."""
    (source,) = use.operands
    if source.is_float:
        raise NoRuleError
    order = moves.along(_order(~source), len(use.shape) - 1, 0, use.shape[-1])
    return [_in_order(source, order), nodes.convert(order, hlo.type_of(use.op.results[1])["dtype"])]


RULES: dict[str, Rule] = {
    "chlo.top_k": _top_k,
    "dot_general": _dot,
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "sort": _sort,
}
