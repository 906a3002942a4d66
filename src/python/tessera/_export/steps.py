"""The program that is being exported: its values and steps, as src/ir/program.h has them.

Arrays are compared by identity, and get their numbers only in `to_json`. Until then a step may be
inserted anywhere, and an array whose `splits` are None takes those of its first use.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from tessera._json import Json

# Pairs of an array's dimension and the mesh axis that it is cut over.
Splits = tuple[tuple[int, int], ...]


@dataclasses.dataclass(eq=False)
class Array:
    """One value of the program, and how the devices' parts make up a whole."""

    name: str  # the program's own, for an input or an output; else empty
    type: Json  # of the whole
    splits: Splits | None = ()  # None for an input that nothing has cut yet
    view_of: "Array | None" = None

    def memory(self) -> "Array":
        """The array that owns the elements."""
        return self.view_of.memory() if self.view_of else self

    def part(self, mesh: list[int]) -> Json:
        """The type of what one device holds."""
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
class Block:
    """The main program, an arm of a branch, or the test or the body of a loop."""

    steps: list["Step"] = dataclasses.field(default_factory=list)
    yields: list[Port] = dataclasses.field(default_factory=list)

    def uses(self, first: int = 0) -> list[Port]:
        """By the steps from `first` on, and by what the block yields."""
        return [port for step in self.steps[first:] for port in step.operands] + self.yields

    def arrays(self) -> Iterator[Array]:
        for step in self.steps:
            yield from step.carried
            for block in step.blocks:
                yield from block.arrays()
            yield from step.results


@dataclasses.dataclass
class Step:
    """`details` are the fields of its JSON that depend on its kind."""

    kind: str
    operands: list[Port]
    results: list[Array]
    details: Json
    blocks: Sequence[Block] = ()
    carried: Sequence[Array] = ()


class Steps:
    """A program under construction."""

    def __init__(self, mesh: list[int]) -> None:
        self.mesh = mesh
        self.devices = math.prod(mesh)
        self.inputs: list[Array] = []
        self.main = Block()
        self.block = self.main  # that steps are added to

    def add(self, kind: str, operands: list[Port], results: list[Array], details: Json) -> None:
        self.block.steps.append(Step(kind, operands, results, details))

    def add_control(self, step: Step) -> None:
        """Adds a branch or a loop. What its blocks use from outside joins its operands."""
        inner = {array for block in step.blocks for array in block.arrays()}.union(step.carried)
        used = dict.fromkeys(port.array for block in step.blocks for port in block.uses())
        step.operands += [Port(array) for array in used if array not in inner]
        self.block.steps.append(step)

    def _copy_what_aliases_would_destroy(self, block: Block) -> None:
        """As XLA does, for an operand that a kernel overwrites and something else still reads.

        What shares memory through a branch or a loop is copied when the program runs.
        """
        for position, step in reversed(list(enumerate(block.steps))):
            for nested in step.blocks:
                self._copy_what_aliases_would_destroy(nested)
            for index, _ in step.details.get("aliases", []):
                operand = step.operands[index]
                others = (port for port in block.uses(position) if port is not operand)
                if any(port.array.memory() is operand.array.memory() for port in others):
                    copy = Array("", operand.array.part(self.mesh))
                    details = {"place": step.details["place"]}
                    block.steps.insert(
                        position, Step("copy", [Port(operand.array)], [copy], details)
                    )
                    operand.array = copy

    def to_json(self) -> Json:
        self._copy_what_aliases_would_destroy(self.main)
        arrays = [*self.inputs, *self.main.arrays()]
        ids = {array: i for i, array in enumerate(arrays)}

        def describe(port: Port) -> Json:
            splits = port.array.splits if port.splits is None else port.splits
            whole = port.type or port.array.type
            return {"value": ids[port.array], "shape": whole["shape"], "splits": splits or ()}

        def describe_block(block: Block) -> Json:
            steps = list(map(describe_step, block.steps))
            return {"steps": steps, "outputs": list(map(describe, block.yields))}

        def describe_step(step: Step) -> Json:
            control = {
                "blocks": list(map(describe_block, step.blocks)),
                "carried": [describe(Port(array)) for array in step.carried],
            }
            return {
                "kind": step.kind,
                "operands": list(map(describe, step.operands)),
                "results": [describe(Port(array)) for array in step.results],
                **step.details,
                **(control if step.blocks else {}),
            }

        return {
            "mesh": self.mesh,
            "values": [
                {"name": "", "spelling": array.name, **array.part(self.mesh)} for array in arrays
            ],
            "inputs": [describe(Port(array)) for array in self.inputs],
            **describe_block(self.main),
        }
