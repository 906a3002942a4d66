"""Follows marks through a host segment, on all its replicas.

Marks need no values, except those that steer: a mask, an index, a condition. Each of these is
evaluated when a marked element depends on it, from the operands behind it alone.

If that value cannot be had, every outcome counts: a branch joins the marks of all its arms, and a
loop is run until its marks stop growing. So is one that goes on for too many iterations.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from tessera import _stablehlo as hlo
from tessera._host import mark_rules as rules
from tessera._host.marks import UNWRITTEN, Marks, TooIntricateError, worse
from tessera._jax import mlir
from tessera._jax.mlir import ir
from tessera._stablehlo import Op, Value

Evaluator = Callable[[str, Sequence[Sequence[Any]], int], list[list[Any]]]
Copies = list[Marks]  # by replica
# A value on each replica; or the segment's operands that it takes and that have no values.
Known = list[Any] | frozenset[int]

_MAX_ITERATIONS = 4096
_MAX_ROUNDS = 64  # for a loop's marks to settle
_MAX_STEERING = 1 << 30  # elements of a mask
_MAX_CARRIED = 1 << 22  # elements of a loop's value that is computed in case it steers


class Segment:
    """A parsed segment, and the pieces that have been cut from it."""

    def __init__(self, stablehlo: str) -> None:
        self.context = mlir.new_context()
        with self.context, ir.Location.unknown():
            self._module = ir.Module.parse(stablehlo)
            self.main = hlo.flat_main(self._module)
        self.is_chip_specific = hlo.is_chip_specific(self.main)
        self.piece = functools.cache(self._piece)
        self.varying_dims = functools.cache(_varying_dims)

    def _piece(self, value: Value, sizes: tuple[int, ...]) -> tuple[list[Value], str]:
        """The block arguments behind `value`, and a module that computes its first `sizes`."""
        arguments, ops = hlo.cone(value)
        corner = hlo.corner(value, sizes)
        stablehlo = hlo.segment(arguments, [*ops, corner], [corner.result], {})
        corner.erase()
        return arguments, stablehlo


def _varying_dims(value: Value) -> set[int]:
    """The dimensions along which `value` is not known to repeat."""
    known: dict[Value, set[int]] = {}

    def of(operand: Value) -> set[int]:
        return known.get(operand, set(range(len(hlo.shape_of(operand)))))

    for op in hlo.cone(value)[1]:
        if op.name == "stablehlo.iota":
            known[op.result] = {int(op.attributes["iota_dimension"])}
        elif op.name == "stablehlo.broadcast_in_dim":
            dims, sizes = list(op.attributes["broadcast_dimensions"]), hlo.shape_of(op.operands[0])
            known[op.result] = {dims[dim] for dim in of(op.operands[0]) if sizes[dim] > 1}
        elif hlo.ELEMENTWISE.fullmatch(op.name):
            known[op.result] = set().union(*map(of, op.operands))
    return of(value)


class Follower:
    """One run of a segment. `unknown` is the mark of what a TPU computes differently."""

    def __init__(self, segment: Segment, replicas: int, unknown: int, evaluate: Evaluator) -> None:
        self._segment = segment
        self._replicas = replicas
        self._unknown = unknown
        self._evaluate = evaluate
        self._marks: dict[Value, Copies] = {}
        self._arguments: dict[Value, Known] = {}
        self.missed: set[int] = set()  # operands whose values might have cleared a fault
        self.may_not_end = False  # a loop's condition is marked, so evaluating it is not safe

    def follow(self, marks: list[Copies], values: Sequence[list[Any] | None]) -> list[Copies]:
        known = [frozenset([i]) if value is None else value for i, value in enumerate(values)]
        with self._segment.context, ir.Location.unknown():
            return self._run(self._segment.main, 0, marks, known)

    def _run(self, op: Op, region: int, marks: list[Copies], known: list[Known]) -> list[Copies]:
        block = hlo.body(op, region)
        self._marks.update(zip(block.arguments, marks, strict=True))
        self._arguments.update(zip(block.arguments, known, strict=True))
        *children, terminator = (child.operation for child in block)
        for child in children:
            self._marks.update(zip(child.results, self.results_of(child), strict=True))
        return [self._marks[value] for value in terminator.operands]

    def _worst(self, values: Sequence[Value]) -> int:
        return max((marks.worst for value in values for marks in self._marks[value]), default=0)

    def _uniform(self, op: Op, mark: int) -> list[Copies]:
        return [[Marks.uniform(hlo.shape_of(v), mark)] * self._replicas for v in op.results]

    def results_of(self, op: Op) -> list[Copies]:
        used = hlo.values_used(op)
        is_chip_specific = self._segment.is_chip_specific and hlo.is_chip_specific(op)
        if not self._worst(used) and not is_chip_specific:
            return self._uniform(op, 0)
        if op.name == "stablehlo.while":
            return self._loop(op)
        if op.name in hlo.BRANCHES:
            return self._branch(op)
        if hlo.is_collective(op) and len(op.operands) == len(op.results):
            pairs = zip(op.operands, op.results, strict=True)
            results = [rules.exchange(op, self._marks[a], hlo.shape_of(b)) for a, b in pairs]
        else:
            results = self._apply_rule(op)
        captured = self._worst(used[len(op.operands) :])  # by the op's regions
        return self._raised(results, max(captured, self._unknown if is_chip_specific else 0))

    def _apply_rule(self, op: Op) -> list[Copies]:
        steering = functools.cache(lambda index: self._steering(op, op.operands[index]))

        def on(replica: int) -> list[Marks]:
            operands = [self._marks[value][replica] for value in op.operands]
            return rules.apply(
                rules.Use(op, operands, lambda i: steering(i)[replica] if steering(i) else None)
            )

        return [list(copies) for copies in zip(*map(on, range(self._replicas)), strict=True)]

    @staticmethod
    def _raised(results: list[Copies], mark: int) -> list[Copies]:
        """The results, as if each had also been computed from an element with `mark`."""
        if not mark:
            return results
        floor = Marks.uniform((), mark).used()
        return [[worse(marks, floor) for marks in copies] for copies in results]

    def _carried(self, value: Value) -> Known:
        shape = hlo.shape_of(value)
        is_at_hand = value in self._arguments or math.prod(shape) <= _MAX_CARRIED
        return self._value(value, shape) if is_at_hand else frozenset()

    def _value(self, value: Value, sizes: tuple[int, ...]) -> Known:
        if value in self._arguments:
            return self._arguments[value]
        if self.may_not_end:
            return frozenset()
        arguments, stablehlo = self._segment.piece(value, sizes)
        known = [self._arguments[argument] for argument in arguments]
        if missing := [item for item in known if isinstance(item, frozenset)]:
            return frozenset().union(*missing)
        if math.prod(sizes) > _MAX_STEERING:
            raise TooIntricateError
        return self._evaluate(stablehlo, [list(item) for item in known], self._replicas)[0]

    def _steering(self, op: Op, value: Value) -> list[Any]:
        """`value` on each replica, one wide where it repeats; or nothing, if it cannot be had."""
        varying = self._segment.varying_dims(value)
        sizes = tuple(
            n if dim in varying else min(n, 1) for dim, n in enumerate(hlo.shape_of(value))
        )
        known = self._value(value, sizes)
        if not isinstance(known, frozenset):
            return known
        if self._worst(hlo.values_used(op)) >= UNWRITTEN:
            self.missed |= known
        return []

    def _branch(self, op: Op) -> list[Copies]:
        doubt = self._worst([op.operands[0]])
        indices = [] if doubt else self._steering(op, op.operands[0])
        arms = hlo.arms(op)
        taken = [arms[int(i) if 0 <= i < len(arms) else -1] for i in indices]
        yielded = {arm: self._run(op, arm, [], []) for arm in sorted(set(taken or arms))}
        if not taken:
            return self._raised(functools.reduce(_join, yielded.values()), doubt)
        return [
            [yielded[arm][result][replica] for replica, arm in enumerate(taken)]
            for result in range(len(op.results))
        ]

    def _loop(self, op: Op) -> list[Copies]:
        marks = [self._marks[value] for value in op.operands]
        known = [self._carried(value) for value in op.operands]
        (test,) = hlo.yielded(op, 0)
        for _ in range(_MAX_ITERATIONS):
            self._run(op, 0, marks, known)
            goes_on = [] if self._worst([test]) else self._steering(op, test)
            if not goes_on:
                break
            if not any(goes_on):
                return marks
            following = self._run(op, 1, marks, known)
            marks = [_choose(goes_on, *pair) for pair in zip(following, marks, strict=True)]
            values = zip(map(self._carried, hlo.yielded(op, 1)), known, strict=True)
            known = [_choose(goes_on, *pair) for pair in values]
        return self._settle(op, marks, known)

    def _settle(self, loop: Op, marks: list[Copies], known: list[Known]) -> list[Copies]:
        """The marks after any number of further iterations."""
        carried = zip(hlo.body(loop, 1).arguments, hlo.yielded(loop, 1), known, strict=True)
        known = [value if before == after else frozenset() for before, after, value in carried]
        for _ in range(_MAX_ROUNDS):
            self._run(loop, 0, marks, known)
            doubt = self._worst(hlo.yielded(loop, 0))
            self.may_not_end |= doubt != 0
            before, marks = marks, _join(marks, self._run(loop, 1, marks, known))
            pairs = zip(before, marks, strict=True)
            if all(all(map(Marks.is_same, old, new)) for old, new in pairs):
                return self._raised(marks, doubt)
        raise TooIntricateError


def _join(left: list[Copies], right: list[Copies]) -> list[Copies]:
    return [list(map(worse, a, b)) for a, b in zip(left, right, strict=True)]


def _choose(goes_on: list[Any], new: Any, old: Any) -> Any:
    """A replica that has left the loop keeps what it had."""
    if all(goes_on) or isinstance(new, frozenset):
        return new
    if isinstance(old, frozenset):
        return old
    return [a if go else b for go, a, b in zip(goes_on, new, old, strict=True)]
