"""What a host value depends on, such as the condition of a branch or a loop.

Each question searches backwards from the value, through loops, branches and shard_maps, and visits
each value once. Nothing is kept between questions.
"""

import re
from collections.abc import Callable

from tessera import _stablehlo as hlo
from tessera._stablehlo import Value

_SHARD_MAP = "sdy.manual_computation"


def _sources(value: Value) -> list[Value]:
    """The values that `value` is made from, or that decide which those are."""
    op, index = hlo.owner(value)
    if op.name == "stablehlo.while":
        return [op.operands[index], hlo.yielded(op, 1)[index], *hlo.yielded(op, 0)]
    if op.name in hlo.BRANCHES:
        return [op.operands[0], *(hlo.yielded(op, arm)[index] for arm in hlo.arms(op))]
    if op.name == _SHARD_MAP:
        return [(op.operands if hlo.maker(value) is None else hlo.yielded(op, 0))[index]]
    return [] if op.name == "func.func" else hlo.values_used(op)


def _reaches(value: Value, judge: Callable[[Value], bool | None]) -> bool:
    """Whether `judge` holds for a value behind this one. It gives None to look further back."""
    stack, seen = [value], {value}
    while stack:
        current = stack.pop()
        verdict = judge(current)
        if verdict:
            return True
        further = [] if verdict is False else [v for v in _sources(current) if v not in seen]
        seen.update(further)
        stack += further
    return False


def _is_from_a_kernel(value: Value) -> bool | None:
    return hlo.call_target(hlo.owner(value)[0]) in hlo.KERNELS or None


def is_after_a_kernel(value: Value) -> bool:
    return _reaches(value, _is_from_a_kernel)


def is_on_data(condition: Value) -> bool:
    """Whether an input of the program, or a kernel's result, is behind it."""
    return _reaches(
        condition, lambda v: hlo.owner(v)[0].name == "func.func" or _is_from_a_kernel(v)
    )


def may_diverge(condition: Value, mesh: dict[str, int]) -> bool:
    """For a condition inside a shard_map: whether the devices might not agree on it."""

    def differs(value: Value) -> bool | None:
        op, index = hlo.owner(value)
        if op.name == _SHARD_MAP:
            dims = re.findall(r"<@[\w.]+, \[([^\]]*)\]", str(op.attributes["in_shardings"]))
            return any(size > 1 and f'"{axis}"' in dims[index] for axis, size in mesh.items())
        if op.name in ("stablehlo.all_reduce", "stablehlo.all_gather"):
            return False if len(hlo.replica_groups(op, mesh)) == 1 else None
        is_own = op.name in ("stablehlo.partition_id", "stablehlo.replica_id", "stablehlo.rng")
        is_own |= hlo.call_target(op) in (*hlo.KERNELS, *hlo.ALLOCATIONS)
        return True if is_own or hlo.is_collective(op) else None

    return any(size > 1 for size in mesh.values()) and _reaches(condition, differs)
