"""Walks a StableHLO function op by op. Loops are unrolled, and all arms of a branch are taken."""

import contextlib
import functools
import math
from collections.abc import Sequence

from tessera import _stablehlo as hlo
from tessera._container import Container
from tessera._export.formulas import constants, elementwise, indexing, moves, nodes, reductions
from tessera._export.formulas.nodes import Array, NoRuleError
from tessera._export.formulas.uses import Rule, Use
from tessera._jax import mlir
from tessera._jax.mlir import ir
from tessera._json import Json
from tessera._stablehlo import Op, Value

_MAX_UNROLLED_OPS = 20_000  # for a loop, with those in it
_RULES: dict[str, Rule] = {
    "constant": constants.literal,
    **elementwise.RULES,
    **indexing.RULES,
    **reductions.RULES,
}


def _name(op: Op) -> str:
    return hlo.call_target(op) or str(op.name)


def _rule(op: Op) -> Rule | None:
    return _RULES.get(_name(op).removeprefix("stablehlo."))


def _dtype(value: Value) -> str:
    """A value of any other type is unknown, and only carries doubt."""
    return str(hlo.type_of(value)["dtype"]) if hlo.is_modelled(value) else "float32"


def _choose(index: Array, arms: Sequence[Array]) -> Array:
    """An index out of range picks the last. Floats are moved, so that unwritten ones stay so."""
    shape, count, last = arms[0].shape, arms[0].count, len(arms) - 1
    if not arms[0].is_float:
        chosen = moves.depending_on(arms[last], [index] * (last == 0))
        for number, arm in enumerate(arms[:last]):
            chosen = nodes.select(index.equals(number), arm, chosen)
        return chosen
    dtype = nodes.index_type(count * len(arms))
    taken = nodes.convert(nodes.select((index >= 0) & (index < last), index, last), dtype)
    joined = moves.join([arm.reshape(count) for arm in arms], 0)
    return moves.take(joined, nodes.iota(count, dtype) + taken * count).reshape(*shape)


class _Translator:
    """Of one function. A value's array is that of the latest trip of the loops around it."""

    def __init__(self, main: Op) -> None:
        self._evaluated = constants.evaluate(main, lambda op: _rule(op) is not None)
        self._arrays = dict(self._evaluated)
        self._ops_left = math.inf  # for the outermost loop that is being unrolled

    def run(self, parent: Op, region: int, arguments: Sequence[Array]) -> list[Array]:
        block = hlo.body(parent, region)
        self._arrays.update(zip(block.arguments, arguments, strict=True))
        *ops, terminator = (child.operation for child in block)
        self._ops_left -= len(ops) + 1
        for op in ops:
            for result, array in zip(op.results, self._results(op), strict=True):
                self._arrays[result] = self._evaluated.get(result, array)
        return [self._arrays[value] for value in terminator.operands]

    def _results(self, op: Op) -> list[Array]:
        is_empty = not any(math.prod(hlo.shape_of(result)) for result in op.results)
        if not is_empty and all(map(hlo.is_modelled, (*op.operands, *op.results))):
            with contextlib.suppress(NoRuleError):
                return self._by_rule(op, [self._arrays[value] for value in op.operands])
        return self._unknown(op)

    def _by_rule(self, op: Op, operands: list[Array]) -> list[Array]:
        if op.name == "stablehlo.while":
            return self._unroll(op, operands)
        if op.name in hlo.BRANCHES:
            return self._branch(op, nodes.convert(operands[0], "int32"))
        rule = _rule(op)
        if not rule or (op.regions and self._captures(op)):
            raise NoRuleError
        results = rule(Use(op, operands, functools.partial(self._run_on_each, op)))
        return [results] if isinstance(results, Array) else results

    def _captures(self, op: Op) -> bool:
        """Whether the op's region reads more from outside than constants."""
        outer = hlo.values_used(op)[len(op.operands) :]
        return not all(self._arrays[value].node.is_constant for value in outer)

    def _unknown(self, op: Op) -> list[Array]:
        sources = [self._arrays[value] for value in hlo.values_used(op)]
        if hlo.ELEMENTWISE.fullmatch(op.name):
            shape = max((source.shape for source in sources), key=len)
            each = [source if source.shape else nodes.spread(source, shape) for source in sources]
            return [nodes.unknown(op.name, _dtype(op.result), shape, each, math.prod(shape))]
        return [nodes.unknown(_name(op), _dtype(r), hlo.shape_of(r), sources) for r in op.results]

    def _run_on_each(self, op: Op, arguments: Sequence[Array]) -> list[Array]:
        """The rules for these ops go by their operands' shapes, and not by the text's."""
        for inner in hlo.children(op)[:-1]:
            is_by_element = hlo.ELEMENTWISE.fullmatch(inner.name) or not inner.operands
            if not is_by_element or inner.regions:
                raise NoRuleError
        shape = arguments[0].shape
        results = self.run(op, 0, arguments)
        return [result if result.shape else nodes.spread(result, shape) for result in results]

    def _branch(self, op: Op, index: Array) -> list[Array]:
        arms = hlo.arms(op)
        if index.known is not None:
            return self.run(op, arms[int(index.known) if 0 <= index.known < len(arms) else -1], [])
        yielded = [self.run(op, arm, []) for arm in arms]
        return [_choose(index, choices) for choices in zip(*yielded, strict=True)]

    def _unroll(self, loop: Op, carried: list[Array]) -> list[Array]:
        """Only if the number of trips follows from constants."""
        is_outermost = self._ops_left == math.inf
        self._ops_left = min(self._ops_left, _MAX_UNROLLED_OPS)
        try:
            while self._ops_left > 0:
                (goes_on,) = self.run(loop, 0, carried)
                if goes_on.known is None:
                    break
                if not goes_on.known:
                    return carried
                carried = self.run(loop, 1, carried)
            raise NoRuleError
        finally:
            self._ops_left = math.inf if is_outermost else self._ops_left


def describe(stablehlo: str, container: Container) -> Json:
    """The formula of a module's main function, whose arguments are its operands."""
    with mlir.new_context(), ir.Location.unknown():
        module = ir.Module.parse(stablehlo)
        main = hlo.flat_main(module)
        operands = [
            nodes.make("operand", _dtype(value), hlo.shape_of(value), [], operand=number)
            if hlo.is_modelled(value)
            else nodes.unknown(f"an array of {value.type}", _dtype(value), hlo.shape_of(value), [])
            for number, value in enumerate(hlo.body(main).arguments)
        ]
        return nodes.to_json(_Translator(main).run(main, 0, operands), container)
