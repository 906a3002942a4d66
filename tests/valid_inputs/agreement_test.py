"""On seeded programs, the proof for all valid inputs agrees with trying each input by itself.

Each input goes through the machine and SPIN alone. Then the precondition is made to admit just
those that pass, which must be proved; and those with one that fails, which must be found.

$TESSERA_SEEDS says how many `.tes` programs to try, from $TESSERA_FIRST_SEED on. A fifth as many
are Pallas's.
"""

import collections
import json
import os
import random

import numpy as np
import pytest
from tessera import _command

from tests.harness import cli
from tests.valid_inputs.generator import INPUTS
from tests.valid_inputs.pallas_programs import MARKERS, PallasGenerator
from tests.valid_inputs.tes_programs import TesGenerator

FIRST = int(os.environ.get("TESSERA_FIRST_SEED", "0"))
COUNT = int(os.environ.get("TESSERA_SEEDS", "25"))
FAILURES_TRIED = 4

seen = collections.Counter()


def compare(verify, folder, seed, others):
    """`verify` takes the valid inputs and flags. `others` is how many inputs follow `n`."""

    def given(values):
        np.save(folder / "n.npy", np.array(values, np.int32))
        return ["--in", folder / "n.npy", *["--in", ""] * others, "--samples", "0"]

    alone = {n: verify([n], *given(n), "--max-conflicts", "0")["verdict"] for n in INPUTS}
    passing = [n for n in INPUTS if alone[n] == "ok"]
    failing = [n for n in INPUTS if alone[n] not in ("ok", "inconclusive")]
    seen["programs"] += 1
    if not passing:
        seen["with no input that passes"] += 1
        return
    start = given(passing[0])
    report = verify(passing, *start)
    assert report["verdict"] == "ok", report["text"]
    assert report["scope"]["inputs"] != "given", report["scope"]["no_proof"]
    seen["proved"] += 1
    for n in random.Random(seed).sample(failing, min(len(failing), FAILURES_TRIED)):
        report = verify([*passing, n], *start)
        assert report["verdict"] == alone[n], (n, report["summary"], report["text"])
        assert list(report["findings"][0]["counterexample"].values())[0] == list(n)
        seen[alone[n]] += 1


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_tes(seed, tmp_path):
    text, target = TesGenerator(seed).program()
    source = tmp_path / "k.tes"
    source.write_text(text)

    def verify(valid, *flags):
        mask = sum(1 << INPUTS.index(n) for n in valid)
        return cli.report_of(source, "-D", f"VALID={mask}", *flags, target=target)

    compare(verify, tmp_path, seed, others=2)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT // 5))
def test_pallas(seed, tmp_path):
    """The program is exported once, and its precondition's table is changed in the file."""
    text, target = PallasGenerator(seed).program()
    (tmp_path / "k.py").write_text(text)
    cli.tessera("export", tmp_path / "k.py", "--target", target, "-o", tmp_path / "k.tsx")
    exported = (tmp_path / "k.tsx").read_bytes()
    table = np.array(MARKERS, np.int32)
    assert table.tobytes() in exported

    def verify(valid, *flags):
        changed = table - np.array([n not in valid for n in INPUTS], np.int32)
        (tmp_path / "k.tsx").write_bytes(exported.replace(table.tobytes(), changed.tobytes()))
        arguments = "verify", tmp_path / "k.tsx", "--target", target, "--json", *flags
        done = _command.run(*map(str, arguments))  # this process's JAX computes the host's ops
        assert done.stdout, done.stderr
        return {**json.loads(done.stdout), "text": done.stderr}

    compare(verify, tmp_path, seed, others=2)


def test_the_programs_both_pass_and_fail():
    print(dict(seen))
    assert seen["proved"] > seen["programs"] / 2
    assert sum(seen[kind] for kind in ("race", "bounds", "uninit")) > seen["programs"] / 2
