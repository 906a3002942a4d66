"""Slicing, joining and reordering arrays, with the meanings that StableHLO gives those words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tessera._export.formulas import nodes
from tessera._export.formulas.nodes import Array, NoRuleError

_MAX_RANK = 8  # TES_MAX_RANK


def strides_of(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]


def view(source: Array, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Array:
    """Element (i, j, ...) is the source's number offset + i * strides[0] + j * strides[1] ..."""
    sizes: list[int] = []
    steps: list[int] = []
    for size, stride in zip(shape, strides, strict=True):
        if sizes and steps[-1] == size * stride:
            sizes[-1], steps[-1] = sizes[-1] * size, stride
        elif size != 1:
            sizes.append(size)
            steps.append(stride)
    if math.prod(shape) == source.count and steps in ([], [1]):
        return source.reshape(*shape)
    if source.node.op == "strided" and source.node.fields["strides"] == [0]:
        (inner,) = source.node.arguments
        if inner.count == 1:
            return nodes.spread(Array(inner, ()), shape)
    if len(sizes) > _MAX_RANK:
        raise NoRuleError

    def compute(elements: Any) -> Any:
        grid = np.ix_(*(np.arange(size) * step for size, step in zip(sizes, steps, strict=True)))
        return elements[offset + sum(grid)]

    fields = {"offset": offset, "sizes": sizes, "strides": steps}
    return nodes.make("strided", source.dtype, shape, [source], compute, **fields)


def broadcast(source: Array, shape: Sequence[int], dims: Sequence[int]) -> Array:
    """Dimension i becomes `dims[i]`."""
    strides = [0] * len(shape)
    for dim, size, stride in zip(dims, source.shape, strides_of(source.shape), strict=True):
        strides[dim] = stride if size > 1 else 0
    return view(source, shape, strides)


def transpose(source: Array, order: Sequence[int]) -> Array:
    strides = strides_of(source.shape)
    return view(source, [source.shape[dim] for dim in order], [strides[dim] for dim in order])


def move_last(source: Array, dims: Sequence[int]) -> Array:
    return transpose(source, [*(dim for dim in range(len(source.shape)) if dim not in dims), *dims])


def box(
    source: Array, starts: Sequence[int], shape: Sequence[int], steps: Sequence[int] | None = None
) -> Array:
    """A slice. A step may be negative."""
    strides = strides_of(source.shape)
    offset = sum(start * stride for start, stride in zip(starts, strides, strict=True))
    stepped = [a * b for a, b in zip(strides, steps or [1] * len(shape), strict=True)]
    return view(source, shape, stepped, offset)


def resized(shape: Sequence[int], dim: int, size: int) -> list[int]:
    return [*shape[:dim], size, *shape[dim + 1 :]]


def along(source: Array, dim: int, start: int, size: int, step: int = 1) -> Array:
    """A slice of one dimension."""
    rank = len(source.shape)
    starts, steps = resized([0] * rank, dim, start), resized([1] * rank, dim, step)
    return box(source, starts, resized(source.shape, dim, size), steps)


def reverse(source: Array, dims: Sequence[int]) -> Array:
    starts = [size - 1 if dim in dims else 0 for dim, size in enumerate(source.shape)]
    return box(source, starts, source.shape, [-1 if d in dims else 1 for d in range(len(starts))])


def join(parts: Sequence[Array], dim: int) -> Array:
    shape = resized(parts[0].shape, dim, sum(part.shape[dim] for part in parts))
    rows, filled = math.prod(shape[:dim]), [part for part in parts if part.count]
    if len(filled) == 1:
        return filled[0]

    def compute(*elements: Any) -> Any:
        return np.concatenate([each.reshape(rows, -1) for each in elements], axis=1)

    return nodes.make("join", parts[0].dtype, shape, filled, compute, rows=rows)


def pad(source: Array, filler: Array, dim: int, low: int, high: int, gap: int = 0) -> Array:
    """Of one dimension. `gap` elements go between its own, and a negative edge cuts some off."""
    size = source.shape[dim]
    if gap and size:
        apart = source.reshape(*source.shape[: dim + 1], 1, *source.shape[dim + 1 :])
        spaced = pad(apart, filler, dim + 1, 0, gap)
        source = spaced.reshape(*resized(source.shape, dim, size * (gap + 1)))
        size, high = source.shape[dim], high - gap
    before, after = (
        nodes.spread(filler, resized(source.shape, dim, max(edge, 0))) for edge in (low, high)
    )
    return along(join([before, source, after], dim), dim, max(-low, 0), low + size + high)


def coordinate(shape: Sequence[int], dim: int, dtype: str) -> Array:
    """Each element's place along one dimension."""
    return broadcast(nodes.iota(shape[dim], dtype), shape, [dim])


def take(source: Array, indices: Array) -> Array:
    """`indices` count the source's elements in row-major order."""
    return nodes.make("take", source.dtype, indices.shape, [source, indices])


def fold(source: Array, combiner: str) -> Array:
    """Over the last dimension, which is not empty."""
    shape = source.shape[:-1]
    rows = math.prod(shape)
    return nodes.make("fold", source.dtype, shape, [source], rows=rows, combiner=combiner)


def depending_on(result: Array, sources: Sequence[Array], rows: int = 1) -> Array:
    """The same values, but a row is poison if that row of a source holds any doubt."""
    for source in sources:
        if source.count and result.count and not source.node.is_constant:
            by_rows = source.reshape(rows, source.count // rows)
            read = fold(by_rows.equals(by_rows), "xor")
            condition = view(read, (rows, result.count // rows), (1, 0)).reshape(*result.shape)
            result = nodes.select(condition, result, result)
    return result
