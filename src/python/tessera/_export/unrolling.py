"""Takes apart host loops and branches whose course is fixed and short, so they need no worker."""

from collections.abc import Callable

from tessera import _stablehlo as hlo
from tessera._stablehlo import Op, Value

# Gives an integer scalar's value, or None if it is not a constant.
Evaluator = Callable[[Value], int | None]

_MAX_ADDED_LAUNCHES = 128
_TEST_OPS = ("stablehlo.constant", "stablehlo.compare", "stablehlo.return")


class Unroller:
    """One for each program, whose loops share a limit on the launches that unrolling adds."""

    def __init__(self, evaluate: Evaluator) -> None:
        self._evaluate = evaluate
        self._room = _MAX_ADDED_LAUNCHES

    def replace(self, op: Op, launches: int) -> list[Op] | None:
        """Puts what `op` runs in its place, and returns that; or else leaves it alone.

        `launches` is the number of kernels in one iteration.
        """
        if op.name in hlo.BRANCHES:
            return self._take_branch(op)
        steps = self._count_steps(op) if op.name == "stablehlo.while" else None
        if steps is None or (steps - 1) * launches > self._room:
            return None
        self._room -= max(steps - 1, 0) * launches
        inlined: list[Op] = []
        carried = list(op.operands)
        for _ in range(steps):
            ops, carried = hlo.copy_region(op, 1, carried, before=op)
            inlined += ops
        hlo.replace(op, carried)
        return inlined

    def _take_branch(self, case: Op) -> list[Op] | None:
        index = self._evaluate(case.operands[0])
        if index is None:
            return None
        branch = hlo.arms(case)[index if 0 <= index < len(case.regions) else -1]
        ops, results = hlo.copy_region(case, branch, [], before=case)
        hlo.replace(case, results)
        return ops

    def _count_steps(self, loop: Op) -> int | None:
        """Of `for (i = start; i < end; i += 1)`, which is how JAX writes a loop that counts."""
        if any(op.operation.name not in _TEST_OPS for op in hlo.body(loop, 0)):
            return None
        tested = list(hlo.body(loop, 0).arguments)
        test = hlo.definition(hlo.yielded(loop, 0)[0], "stablehlo.compare")
        if not test or " LT>" not in str(test.attributes["comparison_direction"]):
            return None
        counter, limit = test.operands
        if counter not in tested or "int" not in hlo.type_of(counter)["dtype"]:
            return None
        if not self._goes_up_by_one(loop, tested.index(counter)):
            return None
        start = self._evaluate(loop.operands[tested.index(counter)])
        end = self._invariant(loop, limit)
        return None if start is None or end is None else max(end - start, 0)

    def _goes_up_by_one(self, loop: Op, index: int) -> bool:
        add = hlo.definition(hlo.yielded(loop, 1)[index], "stablehlo.add")
        if not add or add.operands[0] != hlo.body(loop, 1).arguments[index]:
            return False
        return self._invariant(loop, add.operands[1]) == 1

    def _invariant(self, loop: Op, value: Value) -> int | None:
        """A constant inside the loop, which the loop may carry along unchanged."""
        arguments = (hlo.body(loop, region).arguments for region in (0, 1))
        carried = zip(loop.operands, *arguments, hlo.yielded(loop, 1), strict=True)
        for first, in_test, in_body, following in carried:
            if value in (in_test, in_body) and following == in_body:
                return self._evaluate(first)
        return self._evaluate(value)
