"""The ops outside the kernels, and which of them stand behind a value.

A value is computed afresh from the kernels' arrays wherever it is needed. A chain that runs through
every layer of a model would then be repeated for each, so long ones are cut at checkpoints:
values that are kept as arrays, which later segments take as inputs.
"""

import math
from collections.abc import Sequence

from tessera import _stablehlo as hlo
from tessera._json import Json
from tessera._stablehlo import Op, Value

_MAX_REPEATED_OPS = 32


class HostOps:
    """The host ops met so far. A value is `in` this if one of them makes it."""

    def __init__(self) -> None:
        self._makers: dict[Value, tuple[int, Op]] = {}  # with their order
        self._uses: dict[Op, list[Value]] = {}
        self._computed: set[Value] = set()  # inside some segment already
        self.checkpoints: set[Value] = set()
        self.on_device: set[Value] = set()  # inside a shard_map

    def __contains__(self, value: Value) -> bool:
        return value in self._makers

    def add(self, op: Op, *, on_device: bool) -> None:
        order = len(self._makers)
        self._makers.update((result, (order, op)) for result in op.results)
        self._uses[op] = hlo.values_used(op)
        if on_device:
            self.on_device.update(op.results)

    def viewed(self, value: Value) -> Value | None:
        """The operand whose elements `value` has, in the same order, if there is one."""
        op = self._makers[value][1]
        if op.name == "stablehlo.broadcast_in_dim":
            dims = list(op.attributes["broadcast_dimensions"])
            sizes = {math.prod(hlo.type_of(v)["shape"]) for v in (op.operands[0], value)}
            return op.operands[0] if dims == sorted(dims) and len(sizes) == 1 else None
        return op.operands[0] if op.name == "stablehlo.reshape" else None

    def behind(
        self, outputs: Sequence[Value], *, past_checkpoints: bool = False
    ) -> tuple[list[Value], list[Op]]:
        """The arrays and the ops, in order, that `outputs` are computed from."""
        inputs: list[Value] = []
        ops: dict[int, Op] = {}
        seen: set[Value] = set()
        stack = list(outputs)
        while stack:
            value = stack.pop()
            if value in seen:
                continue
            seen.add(value)
            if value in self and (past_checkpoints or value not in self.checkpoints):
                order, ops[order] = self._makers[value]
                stack += self._uses[ops[order]]
            else:
                inputs.append(value)
        return inputs, [ops[order] for order in sorted(ops)]

    def mark_computed(self, ops: Sequence[Op]) -> None:
        self._computed.update(value for op in ops for value in op.results)

    def worth_keeping(self, outputs: Sequence[Value]) -> list[Value]:
        """The values that should be checkpoints before `outputs` are computed."""
        ops = self.behind(outputs)[1]
        new_ops = [op for op in ops if op.results[0] not in self._computed]
        if len(ops) - len(new_ops) <= _MAX_REPEATED_OPS:
            return []
        used = dict.fromkeys(value for op in new_ops for value in self._uses[op])
        return [value for value in used if value in self._computed and hlo.is_modelled(value)]

    def parts_used(self, inputs: Sequence[Value], ops: Sequence[Op]) -> list[Json | None]:
        """For each input, the box around what `ops` read of it, if they only take slices."""
        users: dict[Value, list[Op]] = {value: [] for value in inputs}
        for op in ops:
            for value in self._uses[op]:
                users.get(value, []).append(op)
        return [hlo.box_sliced(users[value]) for value in inputs]
