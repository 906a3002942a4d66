"""An exported program that is made of recorded launches. docs/pallas.md has the format."""

import os
import pathlib
from collections.abc import Sequence
from typing import Any

from tessera import _files, _launches
from tessera._chip import Chip
from tessera._container import Container
from tessera._json import Json
from tessera._triton.parameters import Launch, Operand


class Program:
    """Values are numbered as they are added. `main` and `bases` are as for `_files.Names`."""

    def __init__(self, chip: Chip, main: str | None, bases: Sequence[str]) -> None:
        self._chip = chip
        self._origin = main, bases
        self._values: list[Json] = []
        self._steps: list[Json] = []
        self.inputs: list[int] = []
        self.outputs: list[int] = []

    @classmethod
    def of(cls, launch: Launch, chip: Chip) -> "Program":
        """It takes each operand, and gives those that may be written."""
        program = cls(chip, None, ["."])
        inputs = list(map(program.add_input, launch.operands))
        program.outputs = [each for each in program.add_launch(launch, inputs) if each is not None]
        return program

    def _add_value(self, name: str, dtype: str, shape: Sequence[int]) -> int:
        self._values.append({"name": "", "spelling": name, "dtype": dtype, "shape": list(shape)})
        return len(self._values) - 1

    def _value_for(self, operand: Operand) -> int:
        return self._add_value(operand.name, operand.buffer.dtype, operand.buffer.shape)

    def _ports(self, values: Sequence[int | None]) -> list[Json]:
        return [
            {"value": v, "shape": self._values[v]["shape"], "splits": []}
            for v in values
            if v is not None
        ]

    def _add_step(
        self,
        kind: str,
        operands: Sequence[int | None],
        results: Sequence[int | None],
        **details: Any,
    ) -> None:
        ports = {"operands": self._ports(operands), "results": self._ports(results)}
        self._steps.append({"kind": kind, **ports, **details})

    def add_input(self, operand: Operand) -> int:
        self.inputs.append(self._value_for(operand))
        return self.inputs[-1]

    def add_copy(self, value: int) -> int:
        own = self._values[value]
        copy = self._add_value(own["spelling"], own["dtype"], own["shape"])
        self._add_step("copy", [value], [copy])
        return copy

    def add_constant(self, dtype: str, shape: Sequence[int], data: bytes) -> int:
        value = self._add_value("", dtype, shape)
        self._add_step("constant", [], [value], data=data)
        return value

    def add_launch(self, launch: Launch, values: Sequence[int | None]) -> list[int | None]:
        """Takes each operand's value, or None if it is unwritten; gives one if it is written."""
        arrays, results = [], []
        for operand, value in zip(launch.operands, values, strict=True):
            use = "out" if value is None else "inout" if operand.may_be_written else "in"
            buffer = operand.buffer
            dtype = _launches.dtype_name(buffer.dtype)
            arrays.append({"name": operand.name, "dtype": dtype, "shape": buffer.shape, "use": use})
            results.append(None if use == "in" else self._value_for(operand))
        description = {**launch.description, "arrays": arrays}
        self._add_step(
            "ptx",
            values,
            results,
            name=launch.name,
            place=launch.place,
            ptx=launch.ptx,
            launch=description,
        )
        return results

    def add_refusal(self, name: str, place: Json, reason: str) -> None:
        self._add_step("ptx", [], [], name=name, place=place, refusal=reason)

    def _paths(self) -> set[str]:
        places = {step["place"]["file"] for step in self._steps if step.get("place")}
        return places.union(*map(_launches.files_in, {step.get("ptx", "") for step in self._steps}))

    def kernels(self) -> list[Json]:
        """The name and the place of each, once."""
        names = _files.Names(self._paths(), *self._origin)
        steps = (step for step in self._steps if step["kind"] == "ptx")
        found = [{"name": step["name"], **_reported(step["place"], names)} for step in steps]
        return list({str(kernel): kernel for kernel in found}.values())

    def _to_json(self, container: Container, names: _files.Names) -> Json:
        def stored(step: Json) -> Json:
            own = {**step, "place": _reported(step.get("place", {}), names)}
            if "ptx" in step:
                own["ptx"] = container.add_ptx(
                    _launches.with_files_renamed(step["ptx"], names.in_reports)
                )
            if "data" in step:
                own["data"] = container.add(step["data"])
            return own

        return {
            "mesh": [],
            "values": self._values,
            "inputs": self._ports(self.inputs),
            "outputs": self._ports(self.outputs),
            "steps": list(map(stored, self._steps)),
            "signatures": [],
        }

    def save(
        self, path: str, examples: Sequence[Any], rest: Json, results: "Program | None" = None
    ) -> None:
        """`rest` has further fields of the header. `results` is what `run` is to run instead."""
        container, paths = Container(), self._paths()
        names = _files.Names(paths, *self._origin)
        header = {
            "target": self._chip.name,
            "jax": "none",
            "stablehlo": container.add(b""),
            "params": {},
            "program": self._to_json(container, names),
            "examples": list(map(container.add_array, examples)),
            "sources": {
                names.in_reports(each): container.add(pathlib.Path(each).read_bytes())
                for each in sorted(paths, key=names.in_reports)
                if os.path.isfile(each)
            },
            **({"source_sha256": names.hashes()} if self._origin[0] else {}),
            **({"run_program": results._to_json(container, names)} if results else {}),
            **rest,
        }
        container.write(path, header)


def _reported(place: Json, names: _files.Names) -> Json:
    return {**place, "file": names.in_reports(place["file"])} if place else {}
