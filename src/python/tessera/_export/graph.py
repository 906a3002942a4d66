"""Turns a StableHLO module into a program of launches and what stands between them.

Kernels, allocations, shard_map, and the branches and loops around them are followed in order. Any
other op is left alone until a kernel or a result needs its value; then exactly the ops behind that
value become a host segment. So a table of indices never seems to depend on an array that it was
merely computed next to.

So a StableHLO value is in one of three states. It is known, and has a port on an array of the
program. Or it is the result of a host op that nothing has asked for. Or it crosses the edge of a
shard_map. `_ports` brings the last two to the first, and adds the steps that this takes. Those are
segments, constants, views and reshards.
"""

import base64
import contextlib
import functools
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tessera import _stablehlo as hlo
from tessera._container import Container
from tessera._export import dependence, mosaic, odd_floats, ptx_steps
from tessera._export.host_ops import HostOps
from tessera._export.places import place_of
from tessera._export.steps import Array, Block, Port, Splits, Step, Steps
from tessera._export.unrolling import Unroller
from tessera._jax import execution
from tessera._json import Json
from tessera._stablehlo import Op, UnsupportedError, Value

_DEVICE_COUNTS = ("mhlo.num_partitions", "mhlo.num_replicas")
_SEMAPHORE_COLORS = (2, 8)  # of a TensorCore, and of a SparseCore
_LARGEST_FOLDED_CONSTANT = 1 << 22  # elements


def _mesh_axes(module: Any) -> dict[str, int]:
    meshes = {
        tuple(re.findall(r'"((?:[^"\\]|\\.)*)"=(\d+)', str(op.attributes["mesh"])))
        for op in hlo.children(module.operation)
        if op.name == "sdy.mesh"
    } - {()}
    if len(meshes) > 1:
        raise UnsupportedError("programs over more than one mesh are not modelled")
    axes = {name: int(size) for mesh in meshes for name, size in mesh}
    attributes = module.operation.attributes
    counts = [int(attributes[name]) for name in _DEVICE_COUNTS if name in attributes]
    if math.prod(counts) > math.prod(axes.values()):
        raise UnsupportedError("a program for several devices is modelled only with a Shardy mesh")
    return axes


def _aliases(op: Op) -> list[list[int]]:
    """Pairs of an operand and the result that takes over its memory."""
    if "output_operand_aliases" not in op.attributes:
        return []
    pattern = r"output_tuple_indices = \[(\d*)\], operand_index = (\d+)"
    found = re.findall(pattern, str(op.attributes["output_operand_aliases"]))
    return [[int(operand), int(result or 0)] for result, operand in found]


def _config(kernel: Op) -> Json:
    config: Json = json.loads(hlo.string_attribute(kernel, "backend_config"))
    return config


def _kernel_name(kernel: Op) -> str:
    return hlo.string_attribute(kernel, "kernel_name") or "kernel"


def _gives_semaphore(op: Op) -> bool:
    """Whether a kernel has a semaphore among its results, and so may leave a copy in flight."""
    if hlo.call_target(op) != hlo.TPU_KERNEL:
        return False
    colors = _config(op)["custom_call_config"].get("output_memory_space_colors", [])
    return any(entry["color"] in _SEMAPHORE_COLORS for entry in colors)


def _count_calls(op: Op, *targets: str) -> int:
    return sum(hlo.call_target(nested) in targets for nested in hlo.descendants(op))


def _is_constant(ops: Sequence[Op], stablehlo: str) -> bool:
    """Whether ops that take no input give the same on every device, and on a CPU."""
    differs_by_device = re.search("replica_|source_target", stablehlo)
    return not differs_by_device and not any(map(hlo.is_chip_specific, ops))


def _condition(op: Op) -> Value:
    """Of a loop or a branch. Branches on one boolean have one condition."""
    if op.name == "stablehlo.while":
        return hlo.yielded(op, 0)[0]
    widened = hlo.definition(op.operands[0], "stablehlo.convert")
    is_boolean = widened and hlo.type_of(widened.operands[0])["dtype"] == "bool"
    return widened.operands[0] if widened and is_boolean else op.operands[0]


def _stop_carrying_constants(loop: Op) -> list[int]:
    """Lets a loop use directly what it hands on unchanged. Returns the positions of the rest."""
    changing = []
    for index, first in enumerate(loop.operands):
        arguments = [hlo.body(loop, region).arguments[index] for region in (0, 1)]
        if hlo.yielded(loop, 1)[index] == arguments[1]:
            for value in (*arguments, loop.results[index]):
                value.replace_all_uses_with(first)
        else:
            changing.append(index)
    return changing


def _parameter(argument: Value) -> str:
    """What the function calls an input, such as `x` or `params['w']`; or nothing."""
    named = re.fullmatch(r'loc\("([^"\\]+)"\)', str(argument.location))
    return named[1] if named else ""


def _results(main: Op) -> list[str]:
    """Where each output is in what the function returns: `result`, `result[1]`, `result.lse`."""
    attributes = main.attributes["res_attrs"] if "res_attrs" in main.attributes else ()
    return [
        each["jax.result_info"].value if "jax.result_info" in each else "" for each in attributes
    ]


def _splits_of(port: Port) -> Splits:
    return (port.array.splits if port.splits is None else port.splits) or ()


class _Builder:
    """Reads one module. `on_device` says, throughout, whether an op is inside a shard_map."""

    def __init__(self, module: Any, container: Container) -> None:
        self._container = container
        self._axes = _mesh_axes(module)
        self.program = Steps(list(self._axes.values()))
        self._known: dict[Value, Port] = {}
        self._entering: dict[Value, tuple[Value, Splits]] = {}  # shard_map's arguments
        self._leaving: dict[Value, tuple[Value, Splits]] = {}  # and its results
        self._host = HostOps()
        self._normalise = functools.cache(mosaic.normalise)
        self._unroller = Unroller(self._integer)
        self._has_copies_in_flight = False  # between kernels, possibly

    def read_main(self, main: Op) -> None:
        odd_floats.disguise(main)
        hlo.number_control_flow(main)
        self._has_copies_in_flight = any(map(_gives_semaphore, hlo.descendants(main)))
        for argument in hlo.body(main).arguments:
            array = Array(_parameter(argument), hlo.type_of(argument), splits=None)
            self.program.inputs.append(array)
            self._known[argument] = Port(array)
        self.program.main.yields = self._ports(self._read_region(main, 0, on_device=False))
        for port, name in zip(self.program.main.yields, _results(main), strict=False):
            port.array.name = port.array.name or name

    def _read_region(self, parent: Op, region: int, *, on_device: bool) -> list[Value]:
        *ops, terminator = (child.operation for child in hlo.body(parent, region))
        self._read_ops(ops, on_device=on_device)
        return list(terminator.operands)

    def _read_ops(self, ops: Sequence[Op], *, on_device: bool) -> None:
        for op in ops:
            if hlo.call_target(op) in hlo.KERNELS:
                self._keep_checkpoints(list(op.operands))
                self._launch(op, [self._part(port) for port in self._ports(list(op.operands))])
            elif hlo.call_target(op) in hlo.ALLOCATIONS:
                self._define("allocate", op, [], {})
            elif hlo.call_target(op) == hlo.CALLBACK:
                self._host.add(op, on_device=on_device)
                self._compute_once(list(op.results))
            elif called := hlo.kernels_in(hlo.called_functions([op], op)):
                self._refuse(op, called, "a kernel that a custom call launches is not modelled")
            elif op.name == "sdy.manual_computation":
                self._read_shard_map(op)
            elif op.name == hlo.BARRIER:
                self._read_barrier(op, on_device=on_device)
            elif self._holds_steps(op, on_device=on_device):
                self._read_control_flow(op, on_device=on_device)
            else:
                self._host.add(op, on_device=on_device)
                if self._has_copies_in_flight:
                    self._read_at_once(op)

    def _compute_once(self, values: Sequence[Value]) -> None:
        """Makes arrays of `values`, which later segments take instead of computing them again."""
        self._keep_checkpoints(values)
        self._ports(values)
        self._host.checkpoints.update(values)

    def _read_at_once(self, op: Op) -> None:
        """Gives an op that reads a kernel's array a segment of its own.

        In a larger one it would seem to wait for all that the other ops there wait for.
        """
        results = list(op.results)
        if not results or not all(map(hlo.is_modelled, results)) or self._host.viewed(results[0]):
            return
        for value in hlo.values_used(op):
            while value in self._host and (source := self._host.viewed(value)):
                value = source
            if value not in self._host and dependence.is_after_a_kernel(value):
                self._ports(results)
                self._host.checkpoints.update(results)
                return

    def _read_barrier(self, op: Op, *, on_device: bool) -> None:
        """Each result is a view of its operand that also comes after the other operands."""
        pairs = [(a, b) for a, b in zip(op.operands, op.results, strict=True) if hlo.is_modelled(a)]
        if len(pairs) < 2 or not any(dependence.is_after_a_kernel(a) for a, _ in pairs):
            hlo.replace(op, list(op.operands))
            return
        for operand, result in zip(op.operands, op.results, strict=True):
            if not hlo.is_modelled(operand):
                result.replace_all_uses_with(operand)
        operands = [operand for operand, _ in pairs]
        self._keep_checkpoints(operands)
        ports = self._ports(operands)
        for port, (_, result) in zip(ports, pairs, strict=True):
            source = self._cut(port, () if on_device else _splits_of(port))
            view = Array("", source.type, source.splits, view_of=source)
            others = [Port(other.array) for other in ports if other is not port]
            self.program.add("view", [Port(source), *others], [view], {"place": place_of(op)})
            self._known[result] = Port(view, port.type, port.splits)

    def _holds_steps(self, op: Op, *, on_device: bool) -> bool:
        """Whether `op` is more than a host op, as it also is if a collective in it might hang."""
        if _count_calls(op, *hlo.KERNELS, hlo.CALLBACK, *hlo.ALLOCATIONS):
            return True
        return on_device and any(
            any(map(hlo.is_collective, hlo.descendants(nested)))
            and dependence.may_diverge(_condition(nested), self._axes)
            for nested in (op, *hlo.descendants(op))
            if nested.name in ("stablehlo.while", *hlo.BRANCHES)
        )

    def _define(self, kind: str, op: Op, operands: list[Array], details: Json) -> None:
        results = [Array("", hlo.type_of(result)) for result in op.results]
        self._known.update(zip(op.results, map(Port, results), strict=True))
        ports = [Port(array) for array in operands]
        self.program.add(kind, ports, results, {"place": place_of(op), **details})

    def _launch_ptx(self, op: Op, operands: list[Array]) -> None:
        try:
            call = ptx_steps.describe(op, _aliases(op), [a.memory().name for a in operands])
        except UnsupportedError as error:
            self._define("ptx", op, operands, {"name": _kernel_name(op), "refusal": str(error)})
            return
        results = [Array("", hlo.type_of(result)) for result in op.results]
        self._known.update(zip(op.results, map(Port, results), strict=True))
        details = {
            "name": call.name,
            "place": place_of(op) or call.place,
            "ptx": self._container.add_ptx(call.ptx),
            "launch": call.launch,
            "aliases": call.aliases,
        }
        self.program.add(
            "ptx", list(map(Port, operands)), [results[i] for i in call.results], details
        )

    def _launch(self, op: Op, operands: list[Array]) -> None:
        if hlo.call_target(op) != hlo.TPU_KERNEL:
            self._launch_ptx(op, operands)
            return
        config = _config(op)
        body = base64.b64decode(config["custom_call_config"].pop("body"))
        details: Json = {"name": _kernel_name(op), "config": config}
        try:
            details["body"] = self._container.add_code(self._normalise(body))
        except UnsupportedError as error:
            details.update(refusal=str(error), place=error.place or place_of(op))
        self._define("launch", op, operands, {**details, "aliases": _aliases(op)})

    def _refuse(self, op: Op, kernels: Sequence[Op], reason: str) -> None:
        """Makes one launch, which is not to be checked, of an op and the kernels that it runs."""
        if any(hlo.call_target(kernel) != hlo.TPU_KERNEL for kernel in kernels):
            raise UnsupportedError(reason)
        configs = [_config(kernel)["custom_call_config"] for kernel in kernels]
        ids = {config["collective_id"] for config in configs if "collective_id" in config}
        if not kernels or len(ids) > 1:  # a launch has one barrier semaphore
            raise UnsupportedError(reason)
        used = [value for value in dict.fromkeys(hlo.values_used(op)) if hlo.is_modelled(value)]
        self._keep_checkpoints(used)
        config = {"has_communication": True, **({"collective_id": ids.pop()} if ids else {})}
        details = {
            "name": ", ".join(dict.fromkeys(map(_kernel_name, kernels))),
            "place": place_of(kernels[0]) or place_of(op),
            "config": {"custom_call_config": config},
            "refusal": reason,
            "aliases": [],
        }
        self._define("launch", op, [self._part(port) for port in self._ports(used)], details)

    def _integer(self, value: Value) -> int | None:
        """A scalar's value, if it follows from constants alone."""
        if literal := hlo.definition(value, "stablehlo.constant"):
            return int(literal.attributes["value"][0])
        inputs, ops = self._host.behind([value], past_checkpoints=True)
        if inputs:
            return None
        stablehlo = hlo.segment([], ops, [value], self._axes)
        if not _is_constant(ops, stablehlo):
            return None
        return int(execution.evaluate(stablehlo, [], 1)[0][0])

    def _read_control_flow(self, op: Op, *, on_device: bool) -> None:
        if op.name not in ("stablehlo.while", *hlo.BRANCHES):
            self._refuse(op, hlo.kernels_in([op]), f"a kernel inside {op.name} is not modelled")
            return
        inlined = self._unroller.replace(op, max(_count_calls(op, *hlo.KERNELS), 1))
        if inlined is not None:
            self._read_ops(inlined, on_device=on_device)
            return
        details = {
            "place": place_of(op),
            "number": hlo.number_of(op),
            "on_data": dependence.is_on_data(_condition(op)),
            "may_diverge": on_device and dependence.may_diverge(_condition(op), self._axes),
        }
        read = self._read_branch if op.name in hlo.BRANCHES else self._read_loop
        self.program.add_control(read(op, details, on_device=on_device))

    def _compute_beforehand(self, values: Sequence[Value]) -> None:
        """Makes arrays of what blocks use from outside. Constants they can compute themselves."""
        arrays = [
            value
            for value in values
            if hlo.is_modelled(value) and self._host.behind([value], past_checkpoints=True)[0]
        ]
        self._compute_once(arrays)

    @contextlib.contextmanager
    def _inside(self, block: Block) -> Iterator[None]:
        """Steps go into `block`, and their arrays are forgotten afterwards."""
        outside = self.program.block, dict(self._known), set(self._host.checkpoints)
        self.program.block = block
        yield
        self.program.block, self._known, self._host.checkpoints = outside

    def _read_branch(self, op: Op, details: Json, *, on_device: bool) -> Step:
        self._compute_beforehand([_condition(op), *hlo.values_used(op)[1:]])
        index = self._part(self._ports([_condition(op)])[0])
        results = [Array("", hlo.type_of(result), None) for result in op.results]
        blocks = [Block() for _ in op.regions]
        for arm, block in zip(hlo.arms(op), blocks, strict=True):
            with self._inside(block):
                self._yield_as(results, self._read_region(op, arm, on_device=on_device))
        self._known.update(zip(op.results, map(Port, results), strict=True))
        return Step("branch", [Port(index)], results, details, blocks)

    def _read_loop(self, op: Op, details: Json, *, on_device: bool) -> Step:
        changing = _stop_carrying_constants(op)
        self._compute_beforehand(hlo.values_used(op))
        splits = () if on_device else None
        carried = [Array("", hlo.type_of(op.results[i]), splits) for i in changing]
        for i, array in zip(changing, carried, strict=True):
            self._known.update((hlo.body(op, r).arguments[i], Port(array)) for r in (0, 1))
        test, body = Block(), Block()
        with self._inside(test):
            (condition,) = self._ports(self._read_region(op, 0, on_device=on_device))
            test.yields = [Port(self._part(condition))]
        with self._inside(body):
            following = self._read_region(op, 1, on_device=on_device)
            self._yield_as(carried, [following[i] for i in changing])
        firsts = self._cut_as(carried, [op.operands[i] for i in changing])
        results = [Array("", array.type, array.splits) for array in carried]
        self._known.update((op.results[i], Port(a)) for i, a in zip(changing, results, strict=True))
        return Step("loop", firsts, results, details, [test, body], carried)

    def _yield_as(self, targets: Sequence[Array], values: Sequence[Value]) -> None:
        self.program.block.yields = self._cut_as(targets, values)

    def _cut_as(self, targets: Sequence[Array], values: Sequence[Value]) -> list[Port]:
        """Cuts each value as its target is cut. A target that is not cut yet follows its value."""
        self._keep_checkpoints(values)
        parts = []
        for target, port in zip(targets, self._ports(values), strict=True):
            target.splits = _splits_of(port) if target.splits is None else target.splits
            parts.append(Port(self._cut(port, target.splits)))
        return parts

    def _splits(self, shardings: Any) -> list[Splits]:
        """For each array in Shardy's list, such as `<@mesh, [{"x"}, {}]>`, how it is cut."""
        names = list(self._axes)
        return [
            tuple(
                (dim, names.index(axis))
                for dim, axes in enumerate(re.findall(r"\{([^}]*)\}", dims))
                for axis in re.findall(r'"((?:[^"\\]|\\.)*)"', axes)
            )
            for dims in re.findall(r"<@[\w.]+, \[([^\]]*)\]", str(shardings))
        ]

    def _read_shard_map(self, op: Op) -> None:
        manual = str(op.attributes["manual_axes"])
        if any(size > 1 and f'"{axis}"' not in manual for axis, size in self._axes.items()):
            reason = "a shard_map over only some axes of its mesh is not modelled"
            self._refuse(op, hlo.kernels_in([op]), reason)
            return
        entering = zip(op.operands, self._splits(op.attributes["in_shardings"]), strict=True)
        self._entering.update(zip(hlo.body(op).arguments, entering, strict=True))
        results = self._read_region(op, 0, on_device=True)
        leaving = zip(results, self._splits(op.attributes["out_shardings"]), strict=True)
        self._leaving.update(zip(op.results, leaving, strict=True))

    def _cut(self, port: Port, splits: Splits) -> Array:
        """The array that holds each device's part of `port`, cut by `splits`."""
        if port.array.splits is None and port.splits is None:
            port.array.splits = splits
        if (port.array.splits if port.splits is None else port.splits) == splits:
            return port.array
        moved = Array("", port.type or port.array.type, splits)
        self.program.add("reshard", [port], [moved], {})
        return moved

    def _part(self, port: Port) -> Array:
        """The array that holds all of `port` on each device."""
        return self._cut(port, ())

    def _keep_checkpoints(self, needed: Sequence[Value]) -> None:
        values = self._host.worth_keeping([value for value in needed if value not in self._known])
        self._ports(values)
        self._host.checkpoints.update(values)

    def _ports(self, values: Sequence[Value]) -> list[Port]:
        """Makes arrays of `values`. Those that come from the same arrays share a host segment."""
        groups: dict[tuple[bool, frozenset[Value]], list[Value]] = {}
        for value in dict.fromkeys(values):
            is_new = value in self._host and value not in self._known
            if is_new and self._host.viewed(value) is None:
                key = (value in self._host.on_device, frozenset(self._host.behind([value])[0]))
                groups.setdefault(key, []).append(value)
        for group in groups.values():
            self._compute(group)
        return [self._port(value) for value in values]

    def _port(self, value: Value) -> Port:
        if value not in self._known:
            self._known[value] = self._derive(value)
        return self._known[value]

    def _derive(self, value: Value) -> Port:
        """A value that needs no computing: it crosses a shard_map's edge, or is a reshape."""
        if value in self._entering:
            whole, splits = self._entering[value]
            self._keep_checkpoints([whole])
            return Port(self._cut(self._ports([whole])[0], splits), hlo.type_of(value), ())
        if value in self._leaving:
            part, splits = self._leaving[value]
            return Port(self._part(self._ports([part])[0]), hlo.type_of(value), splits)
        (source,) = self._ports([self._host.viewed(value)])
        view = Array("", hlo.type_of(value))
        if value in self._host.on_device or self.program.devices == 1:
            view.view_of = self._part(source)
            self.program.add("view", [Port(view.view_of)], [view], {})
        else:
            view.splits = None
            self.program.add("reshard", [source], [view], {})
        return Port(view)

    def _compute(self, values: list[Value]) -> None:
        """Adds one segment that gives `values`, or constants if they can be had now."""
        inputs, ops = self._host.behind(values)
        self._host.mark_computed(ops)
        stablehlo = hlo.segment(inputs, ops, values, self._axes)
        on_device = values[0] in self._host.on_device
        results = [Array("", hlo.type_of(value), () if on_device else None) for value in values]
        self._known.update(zip(values, map(Port, results), strict=True))
        details: Json = {"place": place_of(ops[-1]), "op": ops[-1].name.partition(".")[2]}
        is_small = all(math.prod(a.type["shape"]) <= _LARGEST_FOLDED_CONSTANT for a in results)
        if not inputs and is_small and _is_constant(ops, stablehlo):
            for array, (constant,) in zip(
                results, execution.evaluate(stablehlo, [], 1), strict=True
            ):
                array.splits = ()
                data = self._container.add_array(constant)
                self.program.add("constant", [], [array], {**details, "data": data})
            return
        operands = self._ports(inputs)
        if on_device:
            operands = [Port(self._part(port)) for port in operands]
        details["used"] = self._host.parts_used(inputs, ops)
        details["places"] = [place_of(op) for op in ops if hlo.may_make_nan(op)]
        details["segment"] = self._container.add(stablehlo.encode())
        self.program.add("device_segment" if on_device else "segment", operands, results, details)


def build(module: Any, container: Container) -> Json:
    """The program of a StableHLO module, which this takes apart."""
    builder = _Builder(module, container)
    builder.read_main(hlo.flat_main(module))
    return builder.program.to_json()
