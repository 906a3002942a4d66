"""What ships keeps large tiles in VMEM across branches, and still computes what NumPy does."""

import random
import re

import numpy as np
import pytest

from examples.tpu import references
from tests.harness import cli
from tests.tpu import cases, steps

ATTENTION = "examples/tpu/flash_attention.tes"
TILES, COLUMNS = ["a", "b", "c"], ["s", "t"]


def shipped(directory, source, params=None):
    return steps.compile_to(directory, source, "tpu_v5e", params).with_suffix(".mosaic.mlir")


def tiles_out_of_branches(mosaic):
    """The types of the results of each scf.if, as its closing line lists them."""
    ends = re.findall(r"^ *\}\) : \(i1\) -> (.*)$", mosaic.read_text(), re.MULTILINE)
    assert ends
    return [tile for types in ends for tile in re.findall(r"vector<(\w+)>", types)]


def count(mosaic, op):
    return mosaic.read_text().count(f'"stable_mosaic.{op}"')


class Program:
    """The same random statements, as `.tes` and as Python."""

    def __init__(self, seed):
        self.rng, self.tes, self.python, self.names = random.Random(seed), [], [], 0

    def line(self, depth, tes, python=None):
        self.tes.append(tes)
        self.python.append("  " * depth + (python or tes))

    def assignment(self, depth):
        (p, q), (u, v) = self.rng.sample(TILES, 2), self.rng.sample(COLUMNS, 2)
        choices = [
            f"{p} = {p} + {q}",
            f"{p} = {q}",
            f"{p} = {q} * 3 - {u}",
            f"{u} = max({u}, reduce_max({p}, 1)) + {v}",
            f"{u} = {v}",
            f"{u} = where({u} < {v}, {u} + 1, {v} * 5)",
            f"{p} = where({u} < {v}, {p}, {q} + 1)",
        ]
        if self.rng.random() < 0.8:
            return self.line(depth, self.rng.choice(choices))
        first, second = self.rng.choice([(p, q), (u, v)])
        swap = f"{first}, {second} = {second}, {first}"
        return self.line(
            depth,
            f"let {self.name()} = {first}; {first} = {second}; {second} = v{self.names}",
            swap,
        )

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def statement(self, depth, counter):
        kind = self.rng.choice(["if", "else", "for", "while", "", ""]) if depth < 3 else ""
        number, name = f"n[{self.rng.randrange(8)}]", self.name()
        if kind == "for":
            self.line(depth, f"for {name} in {number} {{", f"for {name} in range({number}):")
        elif kind == "while":
            self.line(depth, f"var {name} = {number}", f"{name} = {number}")
            self.line(depth, f"while {name} > 0 {{", f"while {name} > 0:")
            self.line(depth + 1, f"{name} = {name} - 1")
        elif kind:
            test, name = f"({number} + {counter}) % 2 == 0", counter
            self.line(depth, f"if {test} {{", f"if {test}:")
        else:
            return self.assignment(depth)
        self.block(depth + 1, name)
        if kind == "else":
            self.line(depth, "} else {", "else:")
            self.block(depth + 1, name)
        return self.tes.append("}")

    def block(self, depth, counter):
        for _ in range(self.rng.randint(1, 3) if depth else 5):
            self.statement(depth, counter)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed, tmp_path):
    program = Program(seed)
    program.block(0, "0")
    width = [128, 256, 64][seed % 3]
    body = "\n".join(program.tes)
    source = f"""kernel k(n: i32[8] in SMEM, x: i32[3, 128, {width}] in VMEM)
        -> (y: i32[5, 128, {width}] in VMEM) {{
      var a = load(x[0]); var b = load(x[1]); var c = load(x[2])
      var s = reduce_min(a, 1); var t = reduce_max(b, 1)
      if n[0] > 1 {{ a = a + 1 }}
      {body}
      y[0] = a; y[1] = b; y[2] = c; y[3] = a + s; y[4] = b + t
    }}"""
    mosaic = shipped(tmp_path, steps.write(tmp_path, source))
    assert tiles_out_of_branches(mosaic) == []
    rng = np.random.default_rng(seed)
    x = rng.integers(-1000, 1000, (3, 128, width), np.int32)
    for n in rng.integers(0, 4, (3, 8), np.int32):
        v = {"n": n, "a": x[0] + np.int32(n[0] > 1), "b": x[1], "c": x[2]}
        v |= {"s": x[0].min(1, keepdims=True), "t": x[1].max(1, keepdims=True)}
        v |= {"max": np.maximum, "where": np.where}
        v["reduce_max"] = lambda tile, axis: tile.max(axis, keepdims=True)
        exec("\n".join(program.python), v)
        (y,) = cli.run(mosaic, tmp_path, inputs=[n, x], target="tpu_v5e")[-1:]
        np.testing.assert_array_equal(y, [v["a"], v["b"], v["c"], v["a"] + v["s"], v["b"] + v["t"]])


@pytest.mark.parametrize("bq, bk", [(128, 128), (128, 256), (256, 128)])
def test_causal_attention_as_it_ships(bq, bk, tmp_path):
    mosaic = shipped(tmp_path, ATTENTION, cases.ATTENTION | {"BQ": bq, "BK": bk})
    assert tiles_out_of_branches(mosaic) == []
    (o,) = steps.simulate(tmp_path, mosaic, "tpu_v5e", inputs=cases.QKV)
    expected = references.flash_attention(*cases.QKV)
    np.testing.assert_allclose(np.float32(o), np.float32(expected), atol=0.02)


def test_a_skipped_step_of_attention_moves_no_tile(tmp_path):
    mosaic = shipped(tmp_path, ATTENTION)
    assert tiles_out_of_branches(mosaic) == []
    # Three `var`s: each is set at first and in a step, and two are read at the end. The rest are
    # the loads of q, k and v and the store of o.
    assert count(mosaic, "tpu.vector_store") == 3 + 3 + 1
    assert count(mosaic, "vector.load") == 3 + 2 + 3
    assert count(mosaic, "vector.extract_strided_slice") == 0  # no column is loaded as one


def branch_on(tile, options=""):
    return f"""kernel k(n: i32[1] in SMEM, x: {tile} in VMEM) -> (y: {tile} in VMEM) {options} {{
      var sum = load(x)
      if n[0] > 0 {{ sum = sum * sum + sum; y[...] = sum }}
      y[...] = sum
    }}"""


@pytest.mark.parametrize(
    "tile, options, carried",
    [
        ("f32[128, 128]", "", []),
        ("bf16[2, 128, 128]", "", []),
        ("f32[64, 128]", "", ["64x128xf32"]),  # registers can hold it
        ("f32[128, 128]", "vmem_limit 140000", ["128x128xf32"]),  # a home would pass the limit
    ],
)
def test_which_tiles_get_a_home(tile, options, carried, tmp_path):
    mosaic = shipped(tmp_path, steps.write(tmp_path, branch_on(tile, options)))
    assert tiles_out_of_branches(mosaic) == carried
