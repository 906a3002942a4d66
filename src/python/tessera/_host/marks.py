"""A mark for each element of an array, which says whether the element can be relied on.

Of two marks the greater counts; C's TES_MARK_UNWRITTEN has their meaning. Each dimension is cut
only where the marks change, so the cost follows the pattern and not the size of the array.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]

UNWRITTEN = 1 << 16  # marks below this are of sound values
_USED = 1 << 17
_MAX_CELLS = 1 << 27


class TooIntricateError(Exception):
    """Following the marks would take too much."""


def require_room(sizes: Iterable[int]) -> None:
    if math.prod(sizes) > _MAX_CELLS:
        raise TooIntricateError


def every(size: int) -> Any:
    """The cuts that part all the elements of a dimension."""
    require_room([size])
    return np.arange(size)


def cuts_in(size: int, *positions: Any) -> Any:
    """Those of `positions` that lie in a dimension, in order, and 0."""
    cuts = np.unique(np.concatenate([[0], *map(np.ravel, positions)]).astype(np.int64))
    return cuts[(cuts >= 0) & (cuts < max(size, 1))]


@dataclasses.dataclass(frozen=True, eq=False)
class Marks:
    """The cuts lay a grid over the array, and all the elements of a cell have one mark.

    An [8, 128] array whose last 3 rows are unwritten has the cuts [0, 5] and [0], and 2 by 1 cells.
    No method changes one; each gives a new one.
    """

    shape: Shape
    cuts: tuple[Any, ...]  # by dimension, where each cell starts
    cells: Any

    @staticmethod
    def uniform(shape: Sequence[int], mark: int = 0) -> "Marks":
        cells = np.full((1,) * len(shape), mark if all(shape) else 0, np.uint32)
        return Marks(tuple(shape), (np.zeros(1, np.int64),) * len(shape), cells)

    @staticmethod
    def of(shape: Sequence[int], cuts: Sequence[Any], cells: Any) -> "Marks":
        """Joins neighbouring cells that are alike. `cells` may be one wide where it is uniform."""
        if not all(shape):
            return Marks.uniform(shape)
        cells = np.asarray(cells)
        kept_cuts = []
        for dim, positions in enumerate(cuts):
            rows = np.moveaxis(cells, dim, 0)
            differs = (rows[1:] != rows[:-1]).any(axis=tuple(range(1, cells.ndim)))
            kept = np.concatenate([[0], np.flatnonzero(differs) + 1])
            cells = cells.take(kept, dim)
            kept_cuts.append(np.asarray(positions, np.int64)[kept])
        return Marks(tuple(shape), tuple(kept_cuts), cells.astype(np.uint32))

    @staticmethod
    def from_runs(shape: Sequence[int], runs: Any) -> "Marks":
        """`runs` has a row for each stretch of elements: where it ends, and its mark."""
        if len(runs) <= 1:
            return Marks.uniform(shape, runs[0, 1] if len(runs) else 0)
        changes = np.unravel_index(runs[:-1, 0], shape)
        cuts = [cuts_in(size, at, at + 1) for size, at in zip(shape, changes, strict=True)]
        require_room(map(len, cuts))
        corners = np.ravel_multi_index(np.ix_(*cuts), shape)
        return Marks.of(shape, cuts, runs[np.searchsorted(runs[:, 0], corners, "right"), 1])

    def runs(self) -> Any:
        ends, marks = _runs(self.cells, [self._widths(dim) for dim in range(len(self.shape))])
        return np.stack([ends, marks.astype(np.int64)], axis=1)

    def _widths(self, dim: int) -> Any:
        return np.diff(self.cuts[dim], append=self.shape[dim])

    @functools.cached_property
    def worst(self) -> int:
        return int(self.cells.max())

    def is_same(self, other: "Marks") -> bool:
        return not combine(np.not_equal, self, other).worst

    def at(self, coordinates: Sequence[Any]) -> Any:
        """The marks at coordinates that broadcast against each other."""
        require_room(np.broadcast_shapes(*map(np.shape, coordinates)))
        pairs = zip(self.cuts, coordinates, strict=True)
        return np.array(self.cells[tuple(np.searchsorted(c, at, "right") - 1 for c, at in pairs)])

    def cut_at(self, cuts: Sequence[Any]) -> Any:
        """The marks at every combination of these positions, one list for each dimension."""
        return self.at(np.ix_(*cuts))

    def used(self) -> "Marks":
        """After a computation. What was merely unwritten is then a fault to pass out."""
        cells = np.where(self.cells >= UNWRITTEN, self.cells | _USED, self.cells)
        return Marks(self.shape, self.cuts, cells)

    def reshape(self, shape: Sequence[int]) -> "Marks":
        if self.cells.size == 1:
            return Marks.uniform(shape, self.worst)
        return self if self.shape == tuple(shape) else Marks.from_runs(shape, self.runs())

    def broadcast(self, shape: Sequence[int], dims: Sequence[int]) -> "Marks":
        """Dimension i becomes `dims[i]`. It may change its size only if it is uniform."""
        cuts = [self.cuts[dims.index(d)] if d in dims else [0] for d in range(len(shape))]
        order = sorted(range(len(dims)), key=dims.__getitem__)
        return Marks.of(shape, cuts, self.cells.transpose(order).reshape([len(c) for c in cuts]))

    def mixed(self, dims: Sequence[int]) -> "Marks":
        """Each element takes the worst mark of those in line with it along `dims`."""
        return Marks.of(self.shape, self.cuts, self.cells.max(tuple(dims), keepdims=True))

    def reduced(self, dims: Sequence[int]) -> "Marks":
        kept = [dim for dim in range(len(self.shape)) if dim not in dims]
        shape, cuts = [self.shape[dim] for dim in kept], [self.cuts[dim] for dim in kept]
        return Marks.of(shape, cuts, self.cells.max(tuple(dims)))

    def resized(self, shape: Sequence[int]) -> "Marks":
        return self.broadcast(shape, range(len(shape)))

    def slice(
        self, starts: Sequence[int], shape: Sequence[int], strides: Sequence[int] | None = None
    ) -> "Marks":
        if not all(shape):
            return Marks.uniform(shape)
        cuts, coordinates = [], []
        for dim, (start, size) in enumerate(zip(starts, shape, strict=True)):
            stride = strides[dim] if strides else 1
            cuts.append(cuts_in(size, -((start - self.cuts[dim]) // stride)))
            coordinates.append(start + cuts[-1] * stride)
        return Marks.of(shape, cuts, self.cut_at(coordinates))

    def reverse(self, dims: Sequence[int]) -> "Marks":
        cuts = [
            cuts_in(size, size - cut) if dim in dims else cut
            for dim, (size, cut) in enumerate(zip(self.shape, self.cuts, strict=True))
        ]
        return Marks.of(self.shape, cuts, np.flip(self.cells, tuple(dims)))

    def update(
        self, part: "Marks", starts: Sequence[int], strides: Sequence[int] | None = None
    ) -> "Marks":
        """With `part` written from `starts` on. What falls outside is dropped."""
        if not all(part.shape):
            return self
        cuts, covered, coordinates = [], [], []
        for dim, (start, size) in enumerate(zip(starts, part.shape, strict=True)):
            stride = strides[dim] if strides else 1
            edges = start + stride * (part.cuts[dim] if stride == 1 else every(size))
            ends = start + size if stride == 1 else edges + 1
            cuts.append(cuts_in(self.shape[dim], self.cuts[dim], edges, ends))
            index, rest = np.divmod(cuts[-1] - start, stride)
            covered.append(np.flatnonzero((index >= 0) & (index < size) & (rest == 0)))
            coordinates.append(index[covered[-1]])
        cells = self.cut_at(cuts)
        cells[np.ix_(*covered)] = part.cut_at(coordinates)
        return Marks.of(self.shape, cuts, cells)


def _runs(cells: Any, widths: Sequence[Any]) -> tuple[Any, Any]:
    """The ends and the marks of the stretches, in row-major order."""
    size = math.prod(int(width.sum()) for width in widths)
    if not widths or cells.min() == cells.max():
        return np.array([size]), cells.ravel()[:1]
    rows = size // int(widths[0].sum()) if len(widths) > 1 else 1
    if size // int(widths[-1].sum()) * len(widths[-1]) <= _MAX_CELLS // 32 or len(widths) == 1:
        for dim, width in enumerate(widths[:-1]):
            cells = cells.repeat(width, dim)
        ends, marks = np.cumsum(np.broadcast_to(widths[-1], cells.shape)), cells.ravel()
    else:
        all_ends, all_marks, start, count = [], [], 0, 0
        for cell, width in zip(cells, widths[0], strict=True):
            ends, marks = _runs(cell, widths[1:])
            if len(ends) == 1:
                ends = ends * width
            else:
                require_room([count := count + len(ends) * int(width)])
                ends, marks = np.add.outer(every(width) * rows, ends), np.tile(marks, width)
            all_ends.append(start + ends.ravel())
            all_marks.append(marks)
            start += width * rows
        ends, marks = np.concatenate(all_ends), np.concatenate(all_marks)
    is_last = np.append(marks[1:] != marks[:-1], True)
    return ends[is_last], marks[is_last]


def combine(function: Callable[..., Any], *operands: Marks) -> Marks:
    """Applies `function` element by element. A scalar stands for all elements."""
    shape = max((marks.shape for marks in operands), key=len)
    whole = [marks for marks in operands if marks.shape]
    cuts = [cuts_in(size, *(m.cuts[dim] for m in whole)) for dim, size in enumerate(shape)]
    cells = [marks.cut_at(cuts) if marks.shape else marks.cells for marks in operands]
    return Marks.of(shape, cuts, function(*cells))


def worse(*operands: Marks) -> Marks:
    """The greatest mark of each element."""
    return combine(lambda *cells: functools.reduce(np.maximum, cells), *operands)
