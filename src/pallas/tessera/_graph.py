"""Turns a StableHLO module into a program of launches and what stands between them.

Kernels, allocations and shard_map are followed in order. Any other op is left alone until a kernel
or a result needs its value; then exactly the ops behind that value become a host segment. So a
table of indices never seems to depend on an array that it was merely computed next to.
"""

import base64
import functools
import json
import math
import re
from collections.abc import Sequence
from typing import Any

from tessera import _mosaic, _worker
from tessera import _stablehlo as hlo
from tessera._container import Container, Json
from tessera._host_ops import HostOps
from tessera._stablehlo import Op, UnsupportedError, Value
from tessera._steps import Array, Port, Splits, Steps
from tessera._unrolling import Unroller

_KERNEL = "tpu_custom_call"
_LARGEST_FOLDED_CONSTANT = 1 << 22  # elements


def _mesh_axes(module: Any) -> dict[str, int]:
    meshes = {
        tuple(re.findall(r'"((?:[^"\\]|\\.)*)"=(\d+)', str(op.attributes["mesh"])))
        for op in hlo.children(module.operation)
        if op.name == "sdy.mesh"
    } - {()}
    if len(meshes) > 1:
        raise UnsupportedError("programs over more than one mesh are not modelled")
    return {name: int(size) for mesh in meshes for name, size in mesh}


def _aliases(op: Op) -> list[list[int]]:
    """Pairs of an operand and the result that takes over its memory."""
    if "output_operand_aliases" not in op.attributes:
        return []
    pattern = r"output_tuple_indices = \[(\d*)\], operand_index = (\d+)"
    found = re.findall(pattern, str(op.attributes["output_operand_aliases"]))
    return [[int(operand), int(result or 0)] for result, operand in found]


def _kernels_in(op: Op) -> list[Op]:
    return [nested for nested in hlo.descendants(op) if hlo.call_target(nested) == _KERNEL]


def _differs_by_device(stablehlo: str) -> bool:
    return re.search("replica_|source_target", stablehlo) is not None


class _Builder:
    def __init__(self, module: Any, container: Container) -> None:
        self._container = container
        self._axes = _mesh_axes(module)
        self.program = Steps(list(self._axes.values()))
        self._known: dict[Value, Port] = {}
        self._entering: dict[Value, tuple[Value, Splits]] = {}  # shard_map's arguments
        self._leaving: dict[Value, tuple[Value, Splits]] = {}  # and its results
        self._host = HostOps()
        self._normalise = functools.cache(_mosaic.normalise)
        self._unroller = Unroller(self._integer)

    def read_main(self, main: Op) -> None:
        for argument in hlo.body(main).arguments:
            array = Array("", hlo.type_of(argument), splits=None)
            self.program.inputs.append(array)
            self._known[argument] = Port(array)
        self.program.outputs = self._ports(self._read_block(main, on_device=False))

    def _read_block(self, parent: Op, *, on_device: bool) -> list[Value]:
        *ops, terminator = hlo.children(parent)
        self._read_ops(ops, on_device=on_device)
        return list(terminator.operands)

    def _read_ops(self, ops: Sequence[Op], *, on_device: bool) -> None:
        for op in ops:
            if hlo.call_target(op) == _KERNEL:
                self._keep_checkpoints(list(op.operands))
                self._launch(op, [self._part(port) for port in self._ports(list(op.operands))])
            elif hlo.call_target(op) in ("AllocateBuffer", "CreateBuffer"):
                self._define("allocate", op, [], {})
            elif op.name == "sdy.manual_computation":
                self._read_shard_map(op)
            elif _kernels_in(op):
                self._read_control_flow(op, on_device=on_device)
            else:
                self._host.add(op, on_device=on_device)

    def _define(self, kind: str, op: Op, operands: list[Array], details: Json) -> None:
        results = [Array("", hlo.type_of(result)) for result in op.results]
        self._known.update(zip(op.results, map(Port, results), strict=True))
        ports = [Port(array) for array in operands]
        self.program.add(kind, ports, results, {"place": hlo.place_of(op), **details})

    def _launch(self, op: Op, operands: list[Array], **details: Any) -> None:
        config = json.loads(hlo.string_attribute(op, "backend_config"))
        body = base64.b64decode(config["custom_call_config"].pop("body"))
        details.update(
            name=hlo.string_attribute(op, "kernel_name") or "kernel",
            config=config,
            body=self._container.add_code(self._normalise(body)),
            aliases=_aliases(op),
        )
        self._define("launch", op, operands, details)

    def _integer(self, value: Value) -> int | None:
        if literal := hlo.definition(value, "stablehlo.constant"):
            return int(literal.attributes["value"][0])
        inputs, ops = self._host.behind([value], past_checkpoints=True)
        if inputs:
            return None
        stablehlo = hlo.segment([], ops, [value], self._axes)
        if _differs_by_device(stablehlo):
            return None
        return int(_worker.evaluate(stablehlo, [], 1)[0][0])

    def _read_control_flow(self, op: Op, *, on_device: bool) -> None:
        """Unless its course is fixed, each kernel in it stands alone, on unknown operands."""
        inlined = self._unroller.replace(op, len(_kernels_in(op)))
        if inlined is not None:
            self._read_ops(inlined, on_device=on_device)
            return
        for kernel in _kernels_in(op):
            operands = [Array("", hlo.type_of(operand)) for operand in kernel.operands]
            self.program.add("unknown", [], operands, {"place": hlo.place_of(op)})
            self._launch(kernel, operands, alone=True)
        self._define("unknown", op, [], {})

    def _splits(self, shardings: Any) -> list[Splits]:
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
            raise UnsupportedError("a shard_map over only some axes of its mesh is not modelled")
        entering = zip(op.operands, self._splits(op.attributes["in_shardings"]), strict=True)
        self._entering.update(zip(hlo.body(op).arguments, entering, strict=True))
        results = self._read_block(op, on_device=True)
        leaving = zip(results, self._splits(op.attributes["out_shardings"]), strict=True)
        self._leaving.update(zip(op.results, leaving, strict=True))

    def _cut(self, port: Port, splits: Splits) -> Array:
        """The array that holds each device's part of `port`, cut by `splits`."""
        if port.array.splits is None and port.splits is None:
            port.array.splits = splits
        if (port.array.splits if port.splits is None else port.splits) == splits:
            return port.array
        moved = Array(port.array.name, port.type or port.array.type, splits)
        self.program.add("reshard", [port], [moved], {})
        return moved

    def _part(self, port: Port) -> Array:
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
        if value in self._entering:
            whole, splits = self._entering[value]
            self._keep_checkpoints([whole])
            return Port(self._cut(self._ports([whole])[0], splits), hlo.type_of(value), ())
        if value in self._leaving:
            part, splits = self._leaving[value]
            return Port(self._part(self._ports([part])[0]), hlo.type_of(value), splits)
        (source,) = self._ports([self._host.viewed(value)])
        view = Array(source.array.name, hlo.type_of(value))
        if value in self._host.on_device or self.program.devices == 1:
            view.view_of = self._part(source)
            self.program.add("view", [Port(view.view_of)], [view], {})
        else:
            view.splits = None
            self.program.add("reshard", [source], [view], {})
        return Port(view)

    def _compute(self, values: list[Value]) -> None:
        inputs, ops = self._host.behind(values)
        self._host.mark_computed(ops)
        stablehlo = hlo.segment(inputs, ops, values, self._axes)
        on_device = values[0] in self._host.on_device
        results = [Array("", hlo.type_of(value), () if on_device else None) for value in values]
        self._known.update(zip(values, map(Port, results), strict=True))
        details: Json = {"place": hlo.place_of(ops[-1])}
        is_small = all(math.prod(a.type["shape"]) <= _LARGEST_FOLDED_CONSTANT for a in results)
        if not inputs and is_small and not _differs_by_device(stablehlo):
            for array, (constant,) in zip(results, _worker.evaluate(stablehlo, [], 1), strict=True):
                array.splits = ()
                data = self._container.add_array(constant)
                self.program.add("constant", [], [array], {**details, "data": data})
            return
        operands = self._ports(inputs)
        if on_device:
            operands = [Port(self._part(port)) for port in operands]
        details["used"] = self._host.parts_used(inputs, ops)
        details["segment"] = self._container.add(stablehlo.encode())
        self.program.add("device_segment" if on_device else "segment", operands, results, details)


def build(module: Any, container: Container) -> Json:
    """The program of a StableHLO module, which this takes apart."""
    builder = _Builder(module, container)
    builder.read_main(hlo.flat_main(module))
    return builder.program.to_json()
