"""Reading and cutting up StableHLO modules, for the exporter and the host worker alike.

Ops and values belong to their module, which the caller keeps alive. What makes an op needs a
current context and location. Nothing here is cached, and `descendants` and `values_used` walk all
of an op's regions at each call.
"""

import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tessera._errors import UnsupportedError as UnsupportedError
from tessera._jax import callbacks, mosaic_gpu
from tessera._jax.mlir import ir
from tessera._json import Json

# The MLIR bindings' types differ between JAX versions.
Op = Any
Value = Any

_DTYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "f4E2M1FN": "float4_e2m1fn",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E8M0FNU": "float8_e8m0fnu",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
}

CALLBACK = callbacks.CALL_TARGET
TPU_KERNEL = "tpu_custom_call"
KERNELS = (TPU_KERNEL, mosaic_gpu.CALL_TARGET, *mosaic_gpu.TRITON_CALL_TARGETS)
ALLOCATIONS = ("AllocateBuffer", "CreateBuffer")
BARRIER = "stablehlo.optimization_barrier"
BRANCHES = ("stablehlo.case", "stablehlo.if")
ELEMENTWISE = re.compile(
    r"stablehlo\.(abs|add|and|atan2|cbrt|ceil|clamp|compare|complex|convert|cosine"
    r"|count_leading_zeros|divide|exponential(_minus_one)?|floor|imag|is_finite|log(_plus_one|istic)?"
    r"|maximum|minimum|multiply|negate|not|or|popcnt|power|real|reduce_precision|remainder"
    r"|round_nearest_\w+|r?sqrt|select|shift_\w+|sign|sine|subtract|tanh?|xor)"
)
_NUMBER = "tessera.number"

# Each op's attribute, and in it: the window's dimensions, those that the window drops, those that
# are indexed, and the batching dimensions of the operand and of the indices.
_WINDOW_FIELDS = {
    "stablehlo.gather": "dimension_numbers offset_dims collapsed_slice_dims start_index_map"
    " operand_batching_dims start_indices_batching_dims",
    "stablehlo.scatter": "scatter_dimension_numbers update_window_dims inserted_window_dims"
    " scatter_dims_to_operand_dims input_batching_dims scatter_indices_batching_dims",
}

# These only tell the compiler where to keep an array.
_PLACEMENT_OPS = ("sdy.sharding_constraint", "sdy.reshard")
_PLACEMENT_CALLS = ("Sharding", "annotate_device_placement", "LayoutConstraint", "Pin", "Unpin")


def _match_type(value: Value) -> re.Match[str] | None:
    match = re.fullmatch(r"tensor<((?:\d+x)*)(\w+)>", str(value.type))
    return match if match and match[2] in _DTYPES else None


def is_modelled(value: Value) -> bool:
    return _match_type(value) is not None


def type_of(value: Value) -> Json:
    match = _match_type(value)
    if not match:
        raise UnsupportedError(f"arrays of type {value.type} are not modelled")
    return {"dtype": _DTYPES[match[2]], "shape": [int(dim) for dim in match[1].split("x")[:-1]]}


def is_float(value: Value) -> bool:
    return is_modelled(value) and "float" in type_of(value)["dtype"]


def may_make_nan(op: Op) -> bool:
    """Whether a NaN can be said to arise in an op. A constant one arises where it is used."""
    moves = r"stablehlo\.(broadcast_in_dim|constant|iota|reshape|reverse|slice|transpose)"
    return not re.fullmatch(moves, op.name) and any(map(is_float, op.results))


def shape_of(value: Value) -> tuple[int, ...]:
    return tuple(value.type.shape) if isinstance(value.type, ir.ShapedType) else ()


def string_attribute(op: Op, name: str) -> str:
    return str(op.attributes[name].value) if name in op.attributes else ""


def ints(op: Op, name: str) -> list[int]:
    return list(op.attributes[name]) if name in op.attributes else []


def dims(op: Op, attribute: str, field: str) -> list[int]:
    """One field of the op's dimension numbers."""
    found = re.search(rf"\b{field} = (\[[^\]]*\]|\d+)", str(op.attributes[attribute]))
    return [int(dim) for dim in re.findall(r"\d+", found[1])] if found else []


@dataclasses.dataclass(frozen=True)
class WindowDims:
    """How a gather's result, or a scatter's updates, lie in the operand. Both are "the windows"."""

    indexed: list[int]  # of the operand, for each element of an index vector
    vector: int  # of the indices, along which such a vector lies
    batch: list[int]  # of the windows, for each other dimension of the indices
    window: dict[int, int]  # from the operand's to the windows', inside one window
    batching: dict[int, int]  # and those that go from one window to the next

    @staticmethod
    def of(op: Op, operand_rank: int, rank: int) -> "WindowDims":
        attribute, *fields = _WINDOW_FIELDS[op.name].split()
        inside, dropped, indexed, batching, of_indices = (dims(op, attribute, f) for f in fields)
        (vector,) = dims(op, attribute, "index_vector_dim") or [0]
        batch = [dim for dim in range(rank) if dim not in inside]
        windowed = [dim for dim in range(operand_rank) if dim not in dropped + batching]
        pairs = zip(batching, of_indices, strict=True)
        across = {dim: batch[at - (at > vector)] for dim, at in pairs}
        return WindowDims(indexed, vector, batch, dict(zip(windowed, inside, strict=True)), across)


def call_target(op: Op) -> str:
    return string_attribute(op, "call_target_name")


def children(op: Op) -> list[Op]:
    return [child.operation for region in op.regions for block in region for child in block]


def descendants(op: Op) -> Iterator[Op]:
    for child in children(op):
        yield child
        yield from descendants(child)


def body(op: Op, region: int = 0) -> Any:
    return op.regions[region].blocks[0]


def yielded(op: Op, region: int) -> list[Value]:
    *_, terminator = body(op, region)
    return list(terminator.operands)


def maker(value: Value) -> Op | None:
    """The op that makes `value`, or None for a block's argument."""
    return None if isinstance(value.owner, ir.Block) else value.owner.operation


def owner(value: Value) -> tuple[Op, int]:
    """The op that has `value` as a result or as an argument of a block, and its position."""
    if (op := maker(value)) is not None:
        return op, list(op.results).index(value)
    return value.owner.owner.operation, list(value.owner.arguments).index(value)


def definition(value: Value, name: str) -> Op | None:
    """The op that makes `value`, if it has this name."""
    op = maker(value)
    return op if op is not None and op.name == name else None


def arms(branch: Op) -> list[int]:
    """The regions of a branch, in the order of its index."""
    return [1, 0] if branch.name == "stablehlo.if" else list(range(len(branch.regions)))


def is_collective(op: Op) -> bool:
    return "replica_groups" in op.attributes or "source_target_pairs" in op.attributes


def _differs_on_a_tpu(op: Op) -> bool:
    if op.name == "stablehlo.sort" and len(op.operands) > 1:  # in the order of equal keys
        return "is_stable" not in op.attributes or not op.attributes["is_stable"].value
    is_random = op.name in ("stablehlo.rng", "stablehlo.rng_bit_generator")
    return is_random or call_target(op) in ("ApproxTopK", CALLBACK)


def is_chip_specific(op: Op) -> bool:
    """Whether a CPU's result may differ from a TPU's by more than rounding."""
    return any(map(_differs_on_a_tpu, (op, *descendants(op))))


def values_used(op: Op) -> list[Value]:
    """The operands, and what the op's regions take from outside."""
    ops = [op, *descendants(op)]
    inner = {result for nested in ops for result in nested.results}
    inner.update(
        argument
        for nested in ops
        for region in nested.regions
        for block in region
        for argument in block.arguments
    )
    return [value for nested in ops for value in nested.operands if value not in inner]


def cone(value: Value) -> tuple[list[Value], list[Op]]:
    """The block arguments behind `value`, and the ops, each after those that it uses."""
    arguments: dict[Value, None] = {}
    ops: dict[Op, None] = {}
    stack = [(value, False)]
    while stack:
        current, is_ready = stack.pop()
        op = maker(current)
        if op is None:
            arguments[current] = None
        elif is_ready:
            ops[op] = None
        elif op not in ops:
            stack += [(current, True), *((used, False) for used in values_used(op))]
    return list(arguments), list(ops)


def corner(value: Value, sizes: Sequence[int]) -> Op:
    """A new op, in no block, that takes the first `sizes` elements of `value`."""
    bounds = {"start_indices": [0] * len(sizes), "limit_indices": list(sizes)}
    bounds["strides"] = [1] * len(sizes)
    return ir.Operation.create(
        "stablehlo.slice",
        results=[ir.RankedTensorType.get(list(sizes), value.type.element_type)],
        operands=[value],
        attributes={name: ir.DenseI64ArrayAttr.get(ints) for name, ints in bounds.items()},
        ip=False,
    ).operation


def box_sliced(users: Sequence[Op]) -> Json | None:
    """The box around what the users of one array read, if they are all slices."""
    if any(op.name != "stablehlo.slice" for op in users):
        return None
    starts = [list(op.attributes["start_indices"]) for op in users]
    ends = [list(op.attributes["limit_indices"]) for op in users]
    return {"starts": np.min(starts, axis=0).tolist(), "ends": np.max(ends, axis=0).tolist()}


def replace(op: Op, values: Sequence[Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def copy_region(
    op: Op, region: int, arguments: Sequence[Value], *, before: Op
) -> tuple[list[Op], list[Value]]:
    """Inlines a copy of one region. Returns the new ops, and what the region yields."""
    copy = op.clone(ip=ir.InsertionPoint(before)).operation
    block = body(copy, region)
    for parameter, argument in zip(block.arguments, arguments, strict=True):
        parameter.replace_all_uses_with(argument)
    *ops, terminator = (child.operation for child in block)
    for child in ops:
        child.move_before(before)
    results = list(terminator.operands)
    copy.erase()
    return ops, results


def _unpin(op: Op) -> None:
    """A pinned buffer becomes a plain array. JAX has seen to it that each is used only once."""
    arguments = [value for region in op.regions for block in region for value in block.arguments]
    for value in (*op.results, *arguments):
        if isinstance(value.type, ir.MemRefType):
            with op.location:
                value.set_type(ir.RankedTensorType.get(value.type.shape, value.type.element_type))


def _flatten(parent: Op, functions: dict[str, Op]) -> None:
    for op in children(parent):
        _unpin(op)
        if op.name in ("func.call", "stablehlo.composite"):
            name = string_attribute(op, "callee") or string_attribute(op, "decomposition")
            _flatten(functions[name], functions)
            inlined, results = copy_region(functions[name], 0, list(op.operands), before=op)
            for child in inlined:  # a function of JAX's own has no line of the user's
                child.location = ir.Location.callsite(child.location, [op.location])
            replace(op, results)
        elif op.name in _PLACEMENT_OPS or call_target(op) in _PLACEMENT_CALLS:
            replace(op, list(op.operands))
        else:
            _flatten(op, functions)


def flat_main(module: Any) -> Op:
    """The main function, with every call inlined and no hints about placement."""
    functions = {
        string_attribute(op, "sym_name"): op
        for op in children(module.operation)
        if op.name == "func.func"
    }
    if "main" not in functions:
        raise ValueError("the StableHLO module has no function called main")
    _flatten(functions["main"], functions)
    return functions["main"]


def replica_groups(op: Op, mesh: dict[str, int]) -> Any:
    """A row of devices for each group. A newer JAX gives them as axes of the mesh."""
    groups = op.attributes["replica_groups"]
    if "mesh_axes" not in str(groups):
        return np.array(groups)
    names = re.findall(r'axis_ref<name = "([^"]*)">', str(groups))
    axes = [list(mesh).index(name) for name in names]
    devices = np.arange(math.prod(mesh.values())).reshape(list(mesh.values()))
    listed = np.moveaxis(devices, axes, range(-len(axes), 0))
    return np.ascontiguousarray(listed.reshape(-1, math.prod(devices.shape[a] for a in axes)))


def _list_replica_groups(op: Op, mesh: dict[str, int]) -> None:
    """A segment has no mesh."""
    if "replica_groups" in op.attributes:
        op.attributes["replica_groups"] = ir.DenseElementsAttr.get(replica_groups(op, mesh))


def _make_replicated(op: Op) -> None:
    """The worker runs a device's code as replicas, where JAX wrote it for partitions."""
    if op.name == "stablehlo.partition_id":
        replica = ir.Operation.create(
            "stablehlo.replica_id", results=[op.result.type], ip=ir.InsertionPoint(op)
        )
        replace(op, [replica.result])
    elif op.name in ("stablehlo.collective_permute", "stablehlo.all_to_all"):
        if "channel_handle" in op.attributes:
            del op.attributes["channel_handle"]


def _make_exact(op: Op) -> None:
    """Only a TPU has an approximate top-k."""
    if call_target(op) == "ApproxTopK":
        config = {item.name: item.attr for item in op.attributes["mhlo.backend_config"]}
        config["is_fallback"] = ir.BoolAttr.get(True)
        op.attributes["mhlo.backend_config"] = ir.DictAttr.get(config)


def called_functions(ops: Sequence[Op], inside: Op) -> list[Op]:
    """Those that `ops` name, of the module around `inside`. Calls are inlined, but a custom call
    only names its functions."""
    names = {
        symbol.value
        for op in ops
        if "called_computations" in op.attributes
        for symbol in op.attributes["called_computations"]
    }
    if not names:
        return []
    module = inside
    while module.parent is not None:
        module = module.parent
    return [op for op in children(module) if string_attribute(op, "sym_name") in names]


def kernels_in(ops: Sequence[Op]) -> list[Op]:
    return [inner for op in ops for inner in descendants(op) if call_target(inner) in KERNELS]


def _copy_called_functions(ops: Sequence[Op], main: Op) -> None:
    functions = called_functions(list(descendants(main)), ops[0])
    if kernels_in(functions):
        raise UnsupportedError("a kernel that a custom call launches is not modelled")
    for function in functions:
        function.clone(ip=ir.InsertionPoint(main))


def segment(
    inputs: Sequence[Value], ops: Sequence[Op], outputs: Sequence[Value], mesh: dict[str, int]
) -> str:
    """A module whose main function computes `outputs` from `inputs` with copies of `ops`."""
    parameters = ", ".join(f"%arg{i}: {value.type}" for i, value in enumerate(inputs))
    results = ", ".join(str(value.type) for value in outputs)
    module = ir.Module.parse(
        f'func.func @main({parameters}) -> ({results}) {{ "end.end"() : () -> () }}'
    )
    (main,) = children(module.operation)
    (end,) = children(main)
    copies = dict(zip(inputs, body(main).arguments, strict=True))
    for op in ops:
        copy = op.clone(ip=ir.InsertionPoint(end)).operation
        for nested in (copy, *descendants(copy)):
            for i, operand in enumerate(nested.operands):
                nested.operands[i] = copies.get(operand, operand)
            for name in ("sdy.sharding", "mhlo.sharding"):
                if name in nested.attributes:
                    del nested.attributes[name]
        copies.update(zip(op.results, copy.results, strict=True))
    ir.Operation.create(
        "func.return", operands=[copies[value] for value in outputs], ip=ir.InsertionPoint(end)
    )
    end.erase()
    for op in list(descendants(main)):
        _list_replica_groups(op, mesh)
        _make_exact(op)
        _make_replicated(op)  # last, as it may erase the op
    _copy_called_functions(ops, main)
    return str(module.operation.get_asm(enable_debug_info=False))


def number_control_flow(main: Op) -> None:
    """Numbers the branches and loops around kernels. Copies made by unrolling keep theirs."""
    controls = (op for op in descendants(main) if op.name in ("stablehlo.while", *BRANCHES))
    for number, op in enumerate(controls):
        if any(call_target(nested) in KERNELS for nested in descendants(op)):
            op.attributes[_NUMBER] = ir.StringAttr.get(str(number))


def number_of(op: Op) -> int:
    return int(string_attribute(op, _NUMBER) or 0)
