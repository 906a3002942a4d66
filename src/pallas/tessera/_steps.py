"""The program that is being exported: its values and steps, as src/ir/program.h has them."""

import dataclasses
import math

from tessera._container import Json

# Pairs of an array's dimension and the mesh axis that it is cut over.
Splits = tuple[tuple[int, int], ...]


@dataclasses.dataclass(eq=False)
class Array:
    """One value of the program, and how the devices' parts make up a whole."""

    name: str
    type: Json  # of the whole
    splits: Splits | None = ()  # None for an input that nothing has cut yet
    view_of: "Array | None" = None

    def memory(self) -> "Array":
        return self.view_of.memory() if self.view_of else self

    def part(self, mesh: list[int]) -> Json:
        shape = list(self.type["shape"])
        for dim, axis in self.splits or ():
            shape[dim] //= mesh[axis]
        return {**self.type, "shape": shape}


@dataclasses.dataclass
class Port:
    """An array taken as a whole of this type and cut in this way, if they are not its own."""

    array: Array
    type: Json | None = None
    splits: Splits | None = None


@dataclasses.dataclass
class Step:
    kind: str
    operands: list[Port]
    results: list[Array]
    details: Json


class Steps:
    """A program under construction."""

    def __init__(self, mesh: list[int]) -> None:
        self.mesh = mesh
        self.devices = math.prod(mesh)
        self.inputs: list[Array] = []
        self.outputs: list[Port] = []
        self.steps: list[Step] = []

    def add(self, kind: str, operands: list[Port], results: list[Array], details: Json) -> None:
        self.steps.append(Step(kind, operands, results, details))

    def _is_needed_after(self, position: int, operand: Port) -> bool:
        later = [port for step in self.steps[position:] for port in step.operands] + self.outputs
        memory = operand.array.memory()
        return any(port is not operand and port.array.memory() is memory for port in later)

    def _copy_what_aliases_would_destroy(self) -> None:
        """As XLA does, for an operand that a kernel overwrites and something else still reads."""
        for position, step in reversed(list(enumerate(self.steps))):
            for index, _ in step.details.get("aliases", []):
                operand = step.operands[index]
                if self._is_needed_after(position, operand):
                    copy = Array(operand.array.name, operand.array.part(self.mesh))
                    details = {"place": step.details["place"]}
                    self.steps.insert(
                        position, Step("copy", [Port(operand.array)], [copy], details)
                    )
                    operand.array = copy

    def to_json(self) -> Json:
        self._copy_what_aliases_would_destroy()
        arrays = self.inputs + [result for step in self.steps for result in step.results]
        ids = {array: i for i, array in enumerate(arrays)}

        def describe(port: Port) -> Json:
            splits = port.array.splits if port.splits is None else port.splits
            whole = port.type or port.array.type
            return {"value": ids[port.array], "shape": whole["shape"], "splits": splits or ()}

        return {
            "mesh": self.mesh,
            "values": [{"name": array.name, **array.part(self.mesh)} for array in arrays],
            "inputs": [describe(Port(array)) for array in self.inputs],
            "outputs": [describe(port) for port in self.outputs],
            "steps": [
                {
                    "kind": step.kind,
                    "operands": [describe(port) for port in step.operands],
                    "results": [describe(Port(array)) for array in step.results],
                    **step.details,
                }
                for step in self.steps
            ],
        }
