"""Follows NaNs through a host segment, when marks stand for their origins.

Marks move as they always do. After each op that computes, a NaN without a mark gets that op's, and
a number loses any that it had. A loop or a branch counts as one op.
src/driver/host.h says which marks these are.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tessera import _stablehlo as hlo
from tessera._host.following import Copies, Follower
from tessera._host.marks import UNWRITTEN, Marks, combine, every
from tessera._jax.mlir import ir
from tessera._stablehlo import Op


def _claim(marks: Marks, values: Any, fresh: int) -> Marks:
    is_nan = np.isnan(values)
    if not is_nan.any():
        return Marks.uniform(marks.shape)
    nans = Marks.of(marks.shape, [every(size) for size in marks.shape], is_nan)
    return combine(lambda old, nan: np.where(nan, np.where(old, old, fresh), 0), marks, nans)


class NanFollower(Follower):
    """One run of a segment, all of whose operands have values."""

    def follow(self, marks: list[Copies], values: Sequence[list[Any] | None]) -> list[Copies]:
        with self._segment.context, ir.Location.unknown():
            ops = hlo.children(self._segment.main)[:-1]
            self._numbers = {op: i for i, op in enumerate(filter(hlo.may_make_nan, ops))}
            floats = [value for op in self._numbers for value in op.results if hlo.is_float(value)]
            arguments = list(hlo.body(self._segment.main).arguments)
            stablehlo = hlo.segment(arguments, ops, floats, {}) if floats else ""
        operands = [copies or [] for copies in values]
        computed = self._evaluate(stablehlo, operands, self._replicas) if floats else []
        self._computed = dict(zip(floats, computed, strict=True))
        return super().follow(marks, values)

    def results_of(self, op: Op) -> list[Copies]:
        results = self._uniform(op, 0)
        if not any(map(hlo.is_float, op.results)):
            return results
        for i, (value, copies) in enumerate(zip(op.results, super().results_of(op), strict=True)):
            if value in self._computed:
                fresh = max(UNWRITTEN - 1 - self._numbers[op], 1)
                pairs = zip(copies, self._computed[value], strict=True)
                results[i] = [_claim(own.used(), array, fresh) for own, array in pairs]
            elif hlo.is_float(value):
                results[i] = copies
        return results
