"""How each host op passes marks from its operands to its results, on one device.

An op that only moves or converts elements keeps their marks. One that computes with them or selects
them makes them used. An op with no rule here gives every result the worst mark of any operand.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from tessera import _stablehlo as hlo
from tessera._host.marks import Marks, Shape, combine, cuts_in, every, worse
from tessera._stablehlo import Op


@dataclasses.dataclass
class Use:
    """One execution of an op."""

    op: Op
    operands: list[Marks]
    # The values of an operand, or None if they cannot be had. They are one wide in any dimension
    # along which they are known to repeat.
    values: Callable[[int], Any]

    @property
    def shape(self) -> Shape:
        return hlo.shape_of(self.op.results[0])

    def ints(self, name: str) -> list[int]:
        return hlo.ints(self.op, name)

    def dims(self, attribute: str, field: str) -> list[int]:
        return hlo.dims(self.op, attribute, field)


def everywhere(shape: Shape, *operands: Marks) -> Marks:
    return Marks.uniform(shape, max((marks.used().worst for marks in operands), default=0))


def _truth(values: Any, shape: Shape) -> Marks:
    return Marks.of(shape, [every(size) for size in values.shape], values)


def _select(use: Use) -> Marks:
    test, on_true, on_false = use.operands
    values = use.values(0) if on_true.worst or on_false.worst else None
    either = worse(*use.operands)
    if values is None:
        return either.used()
    operands = (test, either, _truth(values, test.shape), on_true, on_false)
    return combine(lambda t, e, c, a, b: np.where(t, e, np.where(c, a, b)), *operands).used()


def _bitwise(use: Use) -> Marks:
    """A sound zero decides an `and`, and sound ones an `or`."""
    result = worse(*use.operands)
    for own, other in ((0, 1), (1, 0)):
        can_hide = use.operands[other].worst and not use.operands[own].cells.all()
        values = use.values(own) if can_hide else None
        if values is not None:
            zero = np.zeros((), values.dtype)
            decides = values == (zero if use.op.name == "stablehlo.and" else ~zero)
            operands = (_truth(decides, use.shape), use.operands[own], result)
            result = combine(lambda d, o, r: np.where((d != 0) & (o == 0), 0, r), *operands)
    return result.used()


def _bitcast(use: Use) -> Marks:
    (source,) = use.operands
    if len(source.shape) > len(use.shape):
        return source.reduced([len(use.shape)])
    return source.broadcast(use.shape, range(len(source.shape)))


def _transpose(use: Use) -> Marks:
    order = use.ints("permutation")
    return use.operands[0].broadcast(use.shape, [order.index(dim) for dim in range(len(order))])


def _pad(use: Use) -> Marks:
    source, padding = use.operands
    strides = [gap + 1 for gap in use.ints("interior_padding")]
    return Marks.uniform(use.shape, padding.worst).update(
        source, use.ints("edge_padding_low"), strides
    )


def _concatenate(use: Use) -> Marks:
    dim = int(use.op.attributes["dimension"])
    result, starts = Marks.uniform(use.shape), [0] * len(use.shape)
    for part in use.operands:
        result = result.update(part, starts) if part.worst else result
        starts[dim] += part.shape[dim]
    return result


def _starts(use: Use, first: int, part: Shape) -> list[int | None]:
    """Of a dynamic slice, clamped as XLA does; None where one is not known."""
    starts: list[int | None] = []
    for index, (whole, size) in enumerate(zip(use.operands[0].shape, part, strict=True), first):
        value = 0 if whole == size else None if use.operands[index].worst else use.values(index)
        starts.append(None if value is None else min(max(int(value), 0), whole - size))
    return starts


def _dynamic_slice(use: Use) -> Marks:
    starts = _starts(use, 1, use.shape)
    source = use.operands[0].mixed([dim for dim, start in enumerate(starts) if start is None])
    part = source.slice([start or 0 for start in starts], use.shape)
    return worse(part, everywhere((), *use.operands[1:]))


def _dynamic_update_slice(use: Use) -> Marks:
    whole, part, *indices = use.operands
    starts = _starts(use, 2, part.shape)
    unknown = [dim for dim, start in enumerate(starts) if start is None]
    reach = [whole.shape[dim] if dim in unknown else size for dim, size in enumerate(part.shape)]
    result = whole.update(part.mixed(unknown).resized(reach), [start or 0 for start in starts])
    return worse(result, whole, everywhere((), *indices)) if unknown else result


class _Windows:
    """Where in its operand a gather reads, or a scatter writes, each element of `shape`."""

    def __init__(self, use: Use, shape: Shape) -> None:
        self.whole = use.operands[0].shape
        self.shape = shape
        dims = hlo.WindowDims.of(use.op, len(self.whole), len(shape))
        self.indexed, self.vector, self.batch_dims = dims.indexed, dims.vector, dims.batch
        self.window, self.batching = dims.window, dims.batching
        self.index_marks = use.operands[1]

    def size(self, dim: int) -> int:
        return self.shape[self.window[dim]] if dim in self.window else 1

    def marks_of_indices(self) -> Marks:
        has_vector = self.vector < len(self.index_marks.shape)
        marks = self.index_marks.reduced([self.vector] if has_vector else [])
        return marks.broadcast(self.shape, self.batch_dims).used()

    def starts(self, indices: Any) -> dict[int, Any]:
        indices = np.broadcast_to(indices, self.index_marks.shape).astype(np.int64)
        if self.vector == indices.ndim:
            indices = indices[..., None]
        sizes = [size if dim in self.batch_dims else 1 for dim, size in enumerate(self.shape)]
        return {
            dim: indices.take(i, self.vector).reshape(sizes) for i, dim in enumerate(self.indexed)
        }

    def locate(self, starts: dict[int, Any], coarse: dict[int, Any]) -> tuple[list[Any], list[Any]]:
        """Cuts of `shape`, and their coordinates. `coarse` has cuts for windows that start at 0."""
        cuts = {self.window[dim]: cuts_in(self.size(dim), at) for dim, at in coarse.items()}
        ordered = [cuts[d] if d in cuts else every(size) for d, size in enumerate(self.shape)]
        grid = np.ix_(*ordered)
        along = self.window | self.batching
        return ordered, [
            starts.get(dim, 0) + (grid[along[dim]] if dim in along else 0)
            for dim in range(len(self.whole))
        ]


def _gather(use: Use) -> Marks:
    windows = _Windows(use, use.shape)
    source = use.operands[0]
    if source.cells.size == 1 or not all(use.shape):
        return worse(Marks.uniform((), source.worst), windows.marks_of_indices())
    indices = use.values(1)
    if indices is None:
        source, starts = source.mixed(windows.indexed), {}
    else:
        starts = {
            dim: start.clip(0, source.shape[dim] - windows.size(dim))
            for dim, start in windows.starts(indices).items()
        }
    fixed = [dim for dim in windows.window if not np.any(starts.get(dim, 0))]
    cuts, coordinates = windows.locate(starts, {dim: source.cuts[dim] for dim in fixed})
    cells = source.at(coordinates)
    taken = Marks.of(use.shape, cuts, cells.reshape(cells.shape or (1,) * len(cuts)))
    doubt = windows.marks_of_indices()
    return combine(lambda t, d: np.where(d, np.maximum(d, source.worst), t), taken, doubt)


def _scatter(use: Use) -> Marks:
    if len(use.op.results) > 1:
        return everywhere(use.shape, *use.operands)
    target, index_marks, updates = use.operands
    if not all(updates.shape):
        return target
    replaces = hlo.yielded(use.op, 0)[0] == hlo.body(use.op).arguments[1]
    indices = None if index_marks.worst else use.values(1)
    if indices is None:
        anywhere = worse(target, Marks.uniform((), max(updates.worst, index_marks.used().worst)))
        return anywhere if replaces else anywhere.used()
    windows = _Windows(use, updates.shape)
    starts = windows.starts(indices)
    coarse = {
        dim: cuts_in(windows.size(dim) + 1, target.cuts[dim], updates.cuts[at], windows.size(dim))
        for dim, at in windows.window.items()
        if not np.any(starts.get(dim, 0))
    }
    update_cuts, coordinates = windows.locate(starts, coarse)
    cuts = [
        cuts_in(size, target.cuts[dim], *([coarse[dim]] if dim in coarse else [at, at + 1]))
        for dim, (size, at) in enumerate(zip(target.shape, coordinates, strict=True))
    ]
    marks = updates.cut_at(update_cuts)
    fits, inside = np.ones(marks.shape, bool), np.ones(marks.shape, bool)
    for dim, start in starts.items():
        fits &= (start >= 0) & (start + windows.size(dim) <= target.shape[dim])
        inside &= (coordinates[dim] >= 0) & (coordinates[dim] < target.shape[dim])

    def cells_of(chosen: Any) -> tuple[Any, ...]:
        at = [np.broadcast_to(own, marks.shape)[chosen] for own in coordinates]
        return tuple(np.searchsorted(c, own, "right") - 1 for c, own in zip(cuts, at, strict=True))

    # A window that is partly outside may be written in part, or not at all.
    cells = target.cut_at(cuts)
    if replaces:
        cells[cells_of(fits)] = 0
    np.maximum.at(cells, cells_of(inside), marks[inside])
    result = Marks.of(target.shape, cuts, cells)
    if replaces:
        return result
    cells = np.zeros_like(cells)
    cells[cells_of(inside)] = 1
    return combine(np.where, Marks.of(target.shape, cuts, cells), result.used(), result)


def _reduce(use: Use) -> Marks:
    return worse(*use.operands).reduced(use.ints("dimensions")).used()


def _slide(marks: Marks, dim: int, size: int, window: int, stride: int, low: int) -> Marks:
    """Element i of the result covers `window` elements from i * stride - low on."""
    starts = marks.cuts[dim]
    firsts = -((window - 1 - low - starts) // stride)
    ends = -((-low - np.append(starts[1:], marks.shape[dim])) // stride)
    cuts = cuts_in(size, firsts, ends)
    rows = np.moveaxis(marks.cells, dim, 0)
    cells = np.zeros((len(cuts), *rows.shape[1:]), np.uint32)
    spans = zip(rows, np.searchsorted(cuts, firsts), np.searchsorted(cuts, ends), strict=True)
    for row, first, end in spans:
        cells[first:end] = np.maximum(cells[first:end], row)
    return Marks.of(
        (*marks.shape[:dim], size, *marks.shape[dim + 1 :]),
        (*marks.cuts[:dim], cuts, *marks.cuts[dim + 1 :]),
        np.moveaxis(cells, 0, dim),
    )


def _reduce_window(use: Use) -> Marks:
    if any(gap != 1 for gap in use.ints("base_dilations") + use.ints("window_dilations")):
        return everywhere(use.shape, *use.operands)
    rank, count = len(use.shape), len(use.op.results)
    strides = use.ints("window_strides") or [1] * rank
    padding = np.array(use.op.attributes["padding"]) if "padding" in use.op.attributes else 0
    lows = np.broadcast_to(padding, (rank, 2))[:, 0]
    marks = worse(*use.operands[:count])
    for dim, window in enumerate(use.ints("window_dimensions")):
        marks = _slide(marks, dim, use.shape[dim], window, strides[dim], lows[dim])
    return worse(marks, *use.operands[count:]).used()


def _sort(use: Use) -> Marks:
    return worse(*use.operands).mixed([int(use.op.attributes["dimension"])]).used()


def _dot(use: Use) -> Marks:
    sides, free = [], len(use.dims("dot_dimension_numbers", "lhs_batching_dimensions"))
    for side, marks in zip(("lhs", "rhs"), use.operands, strict=True):
        batch = use.dims("dot_dimension_numbers", f"{side}_batching_dimensions")
        summed = use.dims("dot_dimension_numbers", f"{side}_contracting_dimensions")
        kept = [dim for dim in range(len(marks.shape)) if dim not in summed]
        own = [dim for dim in kept if dim not in batch]
        dims = [batch.index(dim) if dim in batch else free + own.index(dim) for dim in kept]
        sides.append(marks.reduced(summed).broadcast(use.shape, dims))
        free += len(own)
    return worse(*sides).used()


_RULES: dict[str, Callable[[Use], Marks]] = {
    "and": _bitwise,
    "bitcast_convert": _bitcast,
    "broadcast_in_dim": lambda use: use.operands[0].broadcast(
        use.shape, use.ints("broadcast_dimensions")
    ),
    "concatenate": _concatenate,
    "convert": lambda use: use.operands[0],
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "or": _bitwise,
    "pad": _pad,
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "reshape": lambda use: use.operands[0].reshape(use.shape),
    "reverse": lambda use: use.operands[0].reverse(use.ints("dimensions")),
    "scatter": _scatter,
    "select": _select,
    "slice": lambda use: use.operands[0].slice(
        use.ints("start_indices"), use.shape, use.ints("strides")
    ),
    "sort": _sort,
    "transpose": _transpose,
}


def apply(use: Use) -> list[Marks]:
    """The marks of the results."""
    if use.op.name == hlo.BARRIER:
        return use.operands
    if rule := _RULES.get(use.op.name.removeprefix("stablehlo.")):
        return [rule(use)] * len(use.op.results)
    if hlo.ELEMENTWISE.fullmatch(use.op.name):
        return [worse(*use.operands).used()]
    return [everywhere(hlo.shape_of(result), *use.operands) for result in use.op.results]


def exchange(op: Op, sent: list[Marks], shape: Shape) -> list[Marks]:
    """The marks that each device has of a collective's result, from those of its operand."""
    received = [Marks.uniform(shape)] * len(sent)
    if op.name == "stablehlo.collective_permute":
        for source, target in np.array(op.attributes["source_target_pairs"]).reshape(-1, 2):
            received[target] = sent[source]
        return received
    for group in np.array(op.attributes["replica_groups"]):
        for position, device in enumerate(group):
            received[device] = _receive(op, [sent[peer] for peer in group], position, shape)
    return received


def _receive(op: Op, sent: list[Marks], position: int, shape: Shape) -> Marks:
    def offset(attribute: str, index: int, part: Shape) -> list[int]:
        along = int(op.attributes[attribute])
        return [index * size if dim == along else 0 for dim, size in enumerate(part)]

    if op.name == "stablehlo.all_reduce":
        return worse(*sent).used()
    if op.name == "stablehlo.reduce_scatter":
        return worse(*sent).used().slice(offset("scatter_dimension", position, shape), shape)
    if op.name == "stablehlo.all_gather":
        joined_along = "all_gather_dim"
    elif op.name == "stablehlo.all_to_all":
        joined_along, split = "concat_dimension", int(op.attributes["split_dimension"])
        part = tuple(n // len(sent) if dim == split else n for dim, n in enumerate(sent[0].shape))
        sent = [marks.slice(offset("split_dimension", position, part), part) for marks in sent]
    else:
        return everywhere(shape, *sent)
    result = Marks.uniform(shape)
    for index, marks in enumerate(sent):
        result = result.update(marks, offset(joined_along, index, marks.shape))
    return result
