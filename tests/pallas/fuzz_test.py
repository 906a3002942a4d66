"""Seeded damage to Mosaic modules and exported programs never crashes or hangs.

$FUZZ_SECONDS makes each test go on for that long.
"""

import itertools
import os
import random
import re
import time
from pathlib import Path

import pytest

from tests.harness import cli
from tests.pallas.exported import join, split

V5E = "--target", "tpu_v5e"
BUDGET = "--max-steps=10000000", "--max-memory=256M"
MODULES = sorted(Path("tests/pallas/modules").glob("*.mlir"))
NUMBERS = ["0", "1", "-1", "2", "3", "7", "128", "65536", "2147483647", "-9223372036854775808"]
OTHER_OPS = [
    f"tpu.{name}"
    for name in (
        "annotate assume_multiple bitcast concatenate iota iteration_bound log memref_bitcast "
        "memref_reshape region sem_alloc strided_load strided_store transpose wait_dma yield"
    ).split()
]
TOKEN = re.compile(r'"[^"\n]*"|[%!#@]?[A-Za-z_][\w.]*|%\d+|-?\d+|->|\S')


def rounds(count):
    end = time.monotonic() + float(os.environ.get("FUZZ_SECONDS", 0))
    for seed in itertools.takewhile(
        lambda i: i < count or time.monotonic() < end, itertools.count()
    ):
        yield random.Random(seed)


def survives(path, *arguments):
    done = cli.tessera(*arguments, *V5E, status=None, timeout=120)
    assert done.returncode in (0, 1, 2, 3), f"{path}: status {done.returncode}\n{done.stderr}"
    assert done.returncode == 0 or done.stderr
    return done.returncode


def damage_text(text, rng):
    """Swaps a token for another of its kind, which mostly leaves a module that parses."""
    tokens = list(TOKEN.finditer(text))
    victim = rng.choice([token for token in tokens if len(token[0]) > 1 or token[0].isdigit()])
    if victim[0].lstrip("-").isdigit():
        new = rng.choice(NUMBERS)
    else:
        kin = [
            t[0]
            for t in tokens
            if t[0][0] == victim[0][0] or t[0][0].isalpha() and victim[0][0].isalpha()
        ]
        new = rng.choice(kin)
    if rng.random() < 0.3:
        return text.replace(victim[0], new)
    return text[: victim.start()] + new + text[victim.end() :]


def damage_op(text, rng):
    """Gives an op another op's name, or drops its last operand or its attributes."""
    ops = list(re.finditer(r'"([\w.]+)"\(([^)]*)\)( <?\{.*\}>?)? : \((.*)\) ->', text))
    op = rng.choice(rng.choice([ops, [op for op in ops if "tpu." in op[1]] or ops]))
    name, operands, attributes, types = op[1], op[2], op[3] or "", op[4]
    match rng.randrange(3):
        case 0:
            name = rng.choice([other[1] for other in ops] + OTHER_OPS)
        case 1:
            operands = ", ".join(operands.split(", ")[:-1])
            types = ", ".join(re.split(r", (?![#\d])", types)[:-1])
        case 2:
            attributes = ""
    return f'{text[: op.start()]}"{name}"({operands}){attributes} : ({types}) ->{text[op.end() :]}'


def test_mosaic_modules(tmp_path):
    statuses = set()
    for rng in rounds(150):
        text = rng.choice(MODULES).read_text()
        for _ in range(rng.randint(1, 2)):
            text = rng.choice([damage_text, damage_op])(text, rng)
        path = tmp_path / "damaged.mlir"
        path.write_text(text)
        command = rng.choice(
            [("verify", "--devices=4", *BUDGET), ("compile", "-o", tmp_path / "out")]
        )
        statuses.add(survives(path, command[0], path, *command[1:]))
    assert {0, 2} <= statuses


def damage_json(node, rng):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85:
        damage_json(node[key], rng)
    else:
        node[key] = rng.choice(
            [None, -1, 0, 1, 2, 7, 1 << 40, "", "view", [], [0, 0], [[0, 0]], {}]
        )


def test_exported_programs(tmp_path):
    statuses = set()
    for rng in rounds(150):
        header, blobs = split(Path("tests/pallas/format1.tsx"))
        damage_json(header if rng.random() < 0.2 else header["program"], rng)
        path = join(tmp_path / "damaged.tsx", header, blobs)
        statuses.add(survives(path, "run", path, "-o", tmp_path, *BUDGET))
    assert {0, 2} <= statuses


def test_exported_control_flow(tmp_path):
    """With neither inputs nor constants, no condition is computed, so JAX is not started."""
    statuses = set()
    for rng in rounds(80):
        header, blobs = split(Path("tests/pallas/format2.tsx"))
        header["examples"] = []
        for step in header["program"]["steps"]:
            step["kind"] = step["kind"].replace("constant", "unknown")
        damage_json(rng.choice([header["program"], header["program"]["steps"][-1]]), rng)
        path = join(tmp_path / "damaged.tsx", header, blobs, version=2)
        statuses.add(survives(path, "verify", path, *BUDGET))
    assert {0, 2} <= statuses


def test_exported_formulas(tmp_path, monkeypatch):
    """Where a proof would start JAX, it ends with an error instead."""
    monkeypatch.setenv("TESSERA_PYTHON", "/no/python")
    statuses = set()
    for rng in rounds(100):
        header, blobs = split(Path("tests/pallas/format2_requires.tsx"))
        formula = rng.choice([header["precondition"], header["program"]["steps"][0]])["formula"]
        damage_json(rng.choice([formula, header["precondition"], *formula["nodes"]]), rng)
        path = join(tmp_path / "damaged.tsx", header, blobs, version=2)
        statuses.add(survives(path, "verify", path, "--samples=3", *BUDGET))
    assert {0, 2} <= statuses


@pytest.mark.parametrize("opening", ['"a.b"() ({', '"a.b"() {x = ' + "[" * 50])
def test_deep_nesting_is_refused_by_name(opening, tmp_path):
    (tmp_path / "deep.mlir").write_text(opening * 100_000)
    assert "nesting limit" in cli.tessera("verify", tmp_path / "deep.mlir", *V5E, status=2).stderr


REF = "memref<8x128xf32, #tpu.memory_space<vmem>>"


@pytest.mark.parametrize(
    "op",
    [
        f'%v = "tpu.memref_slice"(%x) : ({REF}) -> {REF}',
        f'%v = "tpu.memref_squeeze"() : () -> {REF}',
        f'"tpu.vector_store"(%x) : ({REF}) -> ()',
        '"tpu.delay"() {sizes = array<index: 1>} : () -> ()',
    ],
)
def test_malformed_ops_are_located_errors(op, tmp_path):
    (tmp_path / "k.mlir").write_text(f"func.func @k(%x: {REF}) {{\n  {op}\n  return\n}}")
    assert "k.mlir:2" in cli.tessera("verify", tmp_path / "k.mlir", *V5E, status=2).stderr
