"""The ops that move elements, by fixed places or by indices that are computed."""

import functools
import math
import operator
from collections.abc import Sequence

from tessera import _stablehlo as hlo
from tessera._export.formulas import elementwise, moves, nodes, reductions
from tessera._export.formulas.nodes import Array, NoRuleError, Shape
from tessera._export.formulas.uses import Rule, Use


def _pad(use: Use) -> Array:
    result, filler = use.operands
    edges = map(use.ints, ("edge_padding_low", "edge_padding_high", "interior_padding"))
    for dim, (low, high, gap) in enumerate(zip(*edges, strict=True)):
        result = moves.pad(result, filler, dim, low, high, gap)
    return result


def _clamped(start: Array, last: int, dtype: str) -> Array:
    """Brought into [0, last] in its own type, and only then converted."""
    highest = min(last, nodes.limits(start.dtype)[1])
    return nodes.convert(elementwise.clamp(0, start, highest), dtype)


def _flat(coordinates: dict[int, Array], whole: Shape, shape: Shape, dtype: str) -> Array:
    """Row-major places in `whole`. A dimension that has no coordinates is at 0."""
    strides = moves.strides_of(whole)
    terms = [at if strides[dim] == 1 else at * strides[dim] for dim, at in coordinates.items()]
    return functools.reduce(operator.add, terms) if terms else nodes.full(shape, 0, dtype)


def _starts(indices: Sequence[Array], whole: Shape, part: Shape, dtype: str) -> list[Array]:
    return [_clamped(at, a - b, dtype) for at, a, b in zip(indices, whole, part, strict=True)]


def _dynamic_slice(use: Use) -> Array:
    source, *indices = use.operands
    dtype = nodes.index_type(source.count)
    starts = _starts(indices, source.shape, use.shape, dtype)
    if all(start.known is not None for start in starts):
        return moves.box(source, [int(start.known) for start in starts], use.shape)
    places = nodes.iota(source.count, dtype).reshape(*source.shape)
    first = _flat(dict(enumerate(starts)), source.shape, (), dtype)
    return moves.take(source, moves.box(places, [0] * len(starts), use.shape) + first)


def _with_box(whole: Array, part: Array, starts: Sequence[int], dim: int = 0) -> Array:
    """`whole`, with `part` from `starts` on. The two are alike in the dimensions before `dim`."""
    if dim == len(starts):
        return part
    start, end = starts[dim], starts[dim] + part.shape[dim]
    middle = _with_box(moves.along(whole, dim, start, end - start), part, starts, dim + 1)
    after = moves.along(whole, dim, end, whole.shape[dim] - end)
    return moves.join([moves.along(whole, dim, 0, start), middle, after], dim)


def _dynamic_update_slice(use: Use) -> Array:
    """Each element is taken from one of the two, so reading it does not cost all of the update."""
    whole, part, *indices = use.operands
    dtype = nodes.index_type(whole.count + part.count)
    starts = _starts(indices, whole.shape, part.shape, dtype)
    if all(start.known is not None for start in starts):
        return _with_box(whole, part, [int(start.known) for start in starts])
    within = {dim: moves.coordinate(use.shape, dim, dtype) - at for dim, at in enumerate(starts)}
    tests = (test for dim, at in within.items() for test in (at >= 0, at < part.shape[dim]))
    is_inside = functools.reduce(lambda a, b: nodes.apply("minimum", a, b), tests)
    in_part = _flat(within, part.shape, use.shape, dtype) + whole.count
    own = nodes.iota(whole.count, dtype).reshape(*use.shape)
    both = moves.join([whole.reshape(whole.count), part.reshape(part.count)], 0)
    return moves.take(both, nodes.select(is_inside, in_part, own))


class _Windows:
    """Where in its operand a gather reads, or a scatter writes, each element of `shape`."""

    def __init__(self, use: Use, shape: Shape) -> None:
        self._whole, indices = use.operands[0].shape, use.operands[1]
        self._dims = dims = hlo.WindowDims.of(use.op, len(self._whole), len(shape))
        self._shape = shape
        self._dtype = nodes.index_type(math.prod(self._whole))
        if dims.vector == len(indices.shape):
            indices = indices.reshape(*indices.shape, 1)
        batch = [shape[dim] for dim in dims.batch]
        # By dimension of the operand, where each window starts.
        self.starts = {
            dim: moves.along(indices, dims.vector, i, 1).reshape(*batch)
            for i, dim in enumerate(dims.indexed)
        }
        self.sizes = [
            shape[dims.window[dim]] if dim in dims.window else 1 for dim in range(len(self._whole))
        ]

    def _last_start(self, dim: int) -> int:
        return self._whole[dim] - self.sizes[dim]

    def _everywhere(self, by_window: Array) -> Array:
        return moves.broadcast(by_window, self._shape, self._dims.batch)

    def places(self) -> Array:
        """With each window moved into the operand."""
        along = self._dims.window | self._dims.batching
        at = {dim: moves.coordinate(self._shape, own, self._dtype) for dim, own in along.items()}
        for dim, start in self.starts.items():
            first = self._everywhere(_clamped(start, self._last_start(dim), self._dtype))
            at[dim] = at[dim] + first if dim in at else first
        return _flat(at, self._whole, self._shape, self._dtype)

    def fit(self) -> Array:
        """Whether an element's window is wholly in the operand."""
        fits = nodes.full((), 1, "bool")
        for dim, start in self.starts.items():
            last = min(self._last_start(dim), nodes.limits(start.dtype)[1])
            fits = nodes.apply("minimum", fits, nodes.apply("minimum", start >= 0, start <= last))
        return self._everywhere(fits) if self.starts else nodes.spread(fits, self._shape)


def _gather(use: Use) -> Array:
    if not use.operands[0].count:
        raise NoRuleError
    return moves.take(use.operands[0], _Windows(use, use.shape).places())


def _scatter(use: Use) -> Array:
    if len(use.op.results) > 1:
        raise NoRuleError
    target, indices, updates = use.operands
    if not updates.count:
        return target
    combiner = reductions.combiner_of(use)
    if combiner == "subtract":
        combiner, updates = "add", elementwise.negate(updates)
    if combiner not in ("put", *reductions.COMBINERS) or updates.dtype != target.dtype:
        raise NoRuleError
    windows = _Windows(use, updates.shape)
    if indices.known is not None and updates.count == math.prod(windows.sizes):
        dims = range(len(use.shape))
        starts = [windows.starts[d].known.item() if d in windows.starts else 0 for d in dims]
        if all(0 <= starts[d] <= use.shape[d] - windows.sizes[d] for d in dims):
            part = updates.reshape(*windows.sizes)
            if combiner != "put":
                old = moves.box(target, starts, windows.sizes)
                part = moves.fold(
                    moves.join([a.reshape(*a.shape, 1) for a in (old, part)], len(dims)), combiner
                )
            return _with_box(target, part, starts)
    places = nodes.select(windows.fit(), windows.places(), -1)
    result = nodes.make("put", use.dtype, use.shape, [target, places, updates], combiner=combiner)
    # A CPU drops a window that is partly outside, but a chip may write the rest of it.
    may_straddle = any(windows.sizes[dim] > 1 for dim in windows.starts)
    return moves.depending_on(result, [updates]) if may_straddle else result


RULES: dict[str, Rule] = {
    "broadcast_in_dim": lambda use: moves.broadcast(
        use.operands[0], use.shape, use.ints("broadcast_dimensions")
    ),
    "concatenate": lambda use: moves.join(use.operands, int(use.op.attributes["dimension"])),
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "iota": lambda use: moves.coordinate(
        use.shape, int(use.op.attributes["iota_dimension"]), use.dtype
    ),
    "optimization_barrier": lambda use: use.operands,
    "pad": _pad,
    "reshape": lambda use: use.operands[0].reshape(*use.shape),
    "reverse": lambda use: moves.reverse(use.operands[0], use.ints("dimensions")),
    "scatter": _scatter,
    "slice": lambda use: moves.box(
        use.operands[0], use.ints("start_indices"), use.shape, use.ints("strides")
    ),
    "transpose": lambda use: moves.transpose(use.operands[0], use.ints("permutation")),
}
