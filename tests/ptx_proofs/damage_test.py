"""Seeded damage to sound PTX never crashes a proof, and what is still `ok` also runs cleanly.

The run computes every value and checks one schedule by vector clocks, so a fault there that the
proof passed is a wrong `ok`. $TESSERA_SEEDS runs more.
"""

import collections
import json
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli
from tests.ptx_proofs import bodies, schedules

SEEDS = range(
    0, int(os.environ.get("TESSERA_SEEDS", "300")), int(os.environ.get("TESSERA_SEED_STEP", "1"))
)
NUMBERS = [0, 1, 2, 3, 4, 8, 16, 31, 32, 64, 128, 512, 2048, 4096, 8192, -1, 1 << 31]
NUMBER = r"(?<![\w%.])\d+\b"
REGISTER = r"%\w+"


def pipeline(folder, _):
    def tiles(array, dtype, columns, box, swizzle):
        strides = [columns * np.dtype(dtype.replace("f", "float")).itemsize]
        tiling = {"shape": [columns, 64], "strides": strides, "box": [box, 64], "swizzle": swizzle}
        return {"tensor_map": {"array": array, "dtype": dtype, **tiling}}

    description = {
        "grid": [1],
        "block": [160],
        "shared_bytes": 8192,
        "arrays": [
            {"name": "x", "dtype": "f16", "shape": [64, 32], "use": "in"},
            {"name": "y", "dtype": "f32", "shape": [64, 8], "use": "out"},
        ],
        "params": [{"array": "y"}, tiles("x", "f16", 32, 16, 32), tiles("y", "f32", 8, 8, 0)],
    }
    (folder / "k.launch.json").write_text(json.dumps(description))
    head, start, body = Path("tests/emulator/pipeline.ptx").read_text().partition("%f<4>;")
    return head + start, body, [np.ones((64, 32), np.float16)]


def sound_program(folder, rng):
    program, counts = schedules.generate(rng)
    while schedules.fault_of(program, counts):
        program, counts = schedules.generate(rng)
    body = schedules.body(program, counts)
    text = bodies.write(folder, body, threads=32 * len(program), y="inout").read_text()
    x = np.arange(bodies.SIZE, dtype=np.int32)
    return bodies.HEAD, text.removeprefix(bodies.HEAD), [x, x]


def damaged(body, rng):
    """Changes a number or a register, or deletes, repeats or moves a statement."""
    pattern = rng.choice([NUMBER, REGISTER, r"[^;{}:\n]*(?:::?[\w.][^;]*|[^;:]*);"])
    matches = list(re.finditer(pattern, body))
    chosen, other = rng.choice(matches), rng.choice(matches)
    if pattern == NUMBER:
        replacement = str(rng.choice(NUMBERS))
    elif pattern == REGISTER:
        replacement = other[0]
    else:
        replacement = rng.choice(["", other[0] + chosen[0], other[0]])
    return body[: chosen.start()] + replacement + body[chosen.end() :]


@pytest.mark.parametrize("make", [pipeline, sound_program])
def test_what_is_proved_also_runs(tmp_path, make):
    kernel = tmp_path / "k.ptx"
    statuses = collections.Counter()
    for seed in SEEDS:
        rng = random.Random(seed)
        head, body, inputs = make(tmp_path, rng)
        for _ in range(rng.randint(1, 2)):
            body = damaged(body, rng)
        kernel.write_text(head + body)
        flags = kernel, "--target", "gpu_h100", "--max-steps", 20000
        proof = cli.tessera("verify", *flags, status=None)
        statuses[proof.returncode] += 1
        assert proof.returncode in (0, 1, 2, 3), f"seed {seed}\n{body}\n{proof.stderr}"
        assert "Sanitizer" not in proof.stderr and "runtime error" not in proof.stderr, proof.stderr
        if proof.returncode == 0:
            files = *cli.input_flags(tmp_path, inputs), "-o", tmp_path / "out"
            run = cli.tessera("run", *flags, "--on", "emulator", *files, status=None)
            assert run.returncode == 0, f"seed {seed}\n{body}\n{run.stderr}"
    assert min(statuses[0], statuses[1]) > len(SEEDS) / 20, statuses
