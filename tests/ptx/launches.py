"""Descriptions of the kernels in kernels.cu, and exported programs that launch several."""

import json
import struct
from pathlib import Path

import numpy as np

from tests.harness import cli

PTX = Path("tests/ptx/kernels.ptx")
SOURCE = Path("tests/ptx/kernels.cu")
TARGET = ["--target", "gpu_h100"]
UNKNOWN_PTX = """.version 8.0
.target sm_90a
.address_size 64
.visible .entry reversed(.param .u64 y) {
  brkpt;
  ret;
}
"""


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if line.endswith("// " + comment))


def array(name, use, size=64, dtype="i32"):
    return {"name": name, "dtype": dtype, "shape": [size], "use": use}


def launch(entry, *scalars, threads=64, **uses):
    """Its arrays are of 64 integers, and are its first parameters."""
    return {
        "entry": entry,
        "grid": [1],
        "block": [threads],
        "arrays": [array(name, use) for name, use in uses.items()],
        "params": [{"array": name} for name in uses] + [{"i32": scalar} for scalar in scalars],
    }


def add_one(count=64):
    return launch("add_one", count, x="in", y="out")


GATHER = launch("gather", rows="in", x="in", y="out")
REVERSED = launch("reversed", y="out")
RACY = launch("swap_halves", x="in", y="out")
AFFINE = {
    "entry": "affine",
    "grid": [1],
    "block": [8],
    "arrays": [array("y", "inout", 8, "f32"), array("x", "in", 10, "f32")],
    "params": [
        {
            "struct": [
                {"at": 0, "i16": -3},
                {"at": 8, "array": "x", "offset": 8},
                {"at": 16, "f64": 0.5},
            ]
        },
        {"array": "y"},
        {"f32": 2},
        {"bytes": "f9"},
    ],
}


def affine(y, x):
    return (x[2:] * -3 + 0.5) * 2 - 7 + y


def write(folder, description, ptx=None):
    (folder / "k.ptx").write_text(ptx or PTX.read_text())
    (folder / "k.launch.json").write_text(json.dumps(description))
    return folder / "k.ptx"


def verify(source, *flags):
    return cli.report_of(source, *flags, target="gpu_h100")


def run(source, folder, inputs, *flags):
    return cli.run(source, folder, *flags, inputs=inputs, target="gpu_h100")


class Program:
    """Builds a .tsx file whose values are vectors of integers."""

    def __init__(self):
        self.blobs = b""
        self.examples = []
        self.program = {"mesh": [], "values": [], "inputs": [], "steps": [], "signatures": []}

    def blob(self, data):
        place = [len(self.blobs), len(data)]
        self.blobs += data + bytes(-len(data) % 64)
        return place

    def value(self, size=64, name=""):
        self.program["values"].append({"name": name, "dtype": "int32", "shape": [size]})
        return {"value": len(self.program["values"]) - 1, "shape": [size], "splits": []}

    def input(self, name, example=None):
        self.examples.append(example if example is None else self.blob(np.int32(example).tobytes()))
        self.program["inputs"].append(self.value(name=name))
        return self.program["inputs"][-1]

    def step(self, kind, operands, results, **fields):
        step = {"kind": kind, "place": {}, "operands": operands, "results": results, **fields}
        self.program["steps"].append(step)
        return results[-1]

    def launch(self, description, *operands, ptx=None):
        """Gives the last result."""
        results = [self.value() for each in description["arrays"] if each["use"] != "in"]
        text = self.blob((ptx or PTX.read_text()).encode())
        name = description["entry"]
        return self.step("ptx", operands, results, name=name, ptx=text, launch=description)

    def first(self, count, operand):
        """A host op."""
        whole, part = "tensor<64xi32>", f"tensor<{count}xi32>"
        module = f"""module {{ func.func public @main(%x: {whole}) -> {part} {{
          %y = stablehlo.slice %x [0:{count}] : ({whole}) -> {part}
          return %y : {part} }} }}"""
        segment = self.blob(module.encode())
        return self.step("segment", [operand], [self.value(count)], segment=segment)

    def write(self, folder, *outputs, **more):
        header = {
            "jax": "none",
            "stablehlo": [0, 0],
            "target": "gpu_h100",
            "examples": self.examples,
            "program": {**self.program, "outputs": outputs},
            **more,
        }
        text = json.dumps(header).encode()
        text += b" " * (-(len(text) + 24) % 64)
        path = folder / "program.tsx"
        path.write_bytes(b"TESSERAX" + struct.pack("<QQ", 2, len(text)) + text + self.blobs)
        return path
