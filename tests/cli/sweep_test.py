"""`verify --sweep` proves each combination of parameters."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

# It leaves a DMA in flight if it waits for fewer than it starts, and hangs if for more.
COPIES = """param STARTS = 1, WAITS = 1, SHAPE = [8, 128], SIGNALS = 0
static_assert(STARTS < 5, "too many")
kernel k(x: f32[SHAPE]) {
  scratch to: f32[4, SHAPE], done: dma_sem
  for i in STARTS { start(copy(x, to[i], done)) }
  for i in WAITS { wait(copy(x, to[0], done)) }
  scratch spare: sem
  for i in SIGNALS { signal(spare) }
}
"""
PALLAS = """import jax
from jax.experimental import pallas as pl

def build(shape=(8, 128), writes=False):
    def kernel(x, y):
        y[...] = x[...] if writes else y[...] + 1
    x = jax.ShapeDtypeStruct(shape, "float32")
    return pl.pallas_call(kernel, x), (x,)
"""


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.tes").write_text(COPIES)
    Path("k.py").write_text(PALLAS)


def verify(*flags, source="k.tes", status):
    return cli.tessera("verify", source, "--target", "tpu_v5e", *flags, status=status)


def rows(table):
    return [re.split(r"  +", line) for line in table.splitlines()]


def test_every_combination_gets_a_row_and_each_failure_its_report():
    done = verify("--sweep", "STARTS=1,2,3", "--sweep=WAITS=3,2", "-DWAITS=9", status=1)
    title, *table = rows(done.stdout)
    assert title == ["STARTS", "WAITS", "VERDICT", "SCOPE"]
    assert [row[:3] for row in table] == [
        [str(s), str(w), "ok" if s == w else "leftover" if s > w else "deadlock"]
        for s, w in itertools.product([1, 2, 3], [3, 2])
    ]
    assert all(row[3].startswith("for all inputs; 1 device") for row in table)
    assert re.findall(r"^== -D STARTS=(\d) -D WAITS=(\d)", done.stderr, re.M) == [
        (s, w) for s, w, verdict, _ in table if verdict != "ok"
    ]
    assert done.stderr.count("error: deadlock") == 3


def test_json_and_the_timeline():
    flags = "--sweep", "STARTS=2,3,1", "-DWAITS=2", "--proof", "p.json", "--html", "t.html"
    done = verify(*flags, "--json", status=1)
    assert done.stdout == Path("p.json").read_text()
    sweep = json.loads(done.stdout)
    assert sweep["verdict"] == "leftover"
    for combination, starts in zip(sweep["combinations"], "231", strict=True):
        assert combination.pop("sweep") == {"STARTS": starts}
        alone = verify(f"-DSTARTS={starts}", "-DWAITS=2", "--json", status=None)
        assert combination == json.loads(alone.stdout)
    verify("-DSTARTS=3", "-DWAITS=2", "--html", "alone.html", status=1)
    assert Path("t.html").read_text() == Path("alone.html").read_text()


def test_the_status_is_the_gravest():
    assert not verify("--sweep", "SHAPE=[8, 128], [16,128]", status=0).stderr
    done = verify("--sweep", "STARTS=2,5,1", status=2)
    assert [row[1] for row in rows(done.stdout)[1:]] == ["leftover", "error", "ok"]
    assert "static_assert failed: too many" in done.stdout and "k.tes:2:1" in done.stderr
    verify("--sweep", "SIGNALS=0,100000", "--max-steps=1000", status=3)
    verify("--sweep", "SIGNALS=100000,1,100001", "--max-steps=1000", status=1)


def test_each_combination_is_given_the_inputs():
    np.save("x.npy", np.zeros((8, 128), np.float32))
    done = verify("--sweep", "SHAPE=[16, 128],[8, 128]", "--in", "x.npy", status=2)
    assert [row[:2] for row in rows(done.stdout)[1:]] == [
        ["[16, 128]", "error"],
        ["[8, 128]", "ok"],
    ]


def test_a_waiver_is_unused_only_if_no_combination_uses_it():
    Path("w").write_text("leftover on spare because the next kernel waits\n")
    flags = "--waivers", "w", "--proof", "p.json", "--sweep"
    verify(*flags, "SIGNALS=0,1,0", status=0)
    done = verify(*flags, "SHAPE=[8, 128],[16, 128]", status=2)
    assert done.stderr.count("w:1:1: error: this waiver is no longer needed") == 1
    assert not done.stdout and not Path("p.json").exists()
    verify(*flags, "SHAPE=[8, 128],[16, 128]", "--allow-unused-waivers", status=0)


def test_python_is_exported_for_each_combination():
    flags = "--sweep", "shape=(16, 128)", "--sweep", "writes=False,True"
    table = rows(verify(*flags, source="k.py", status=1).stdout)
    assert [row[:3] for row in table[1:]] == [
        ["(16, 128)", "False", "uninit"],
        ["(16, 128)", "True", "ok"],
    ]


MANY = ",".join(map(str, range(101)))


@pytest.mark.parametrize(
    "source, sweeps, error",
    [
        ("k.tes", ["START=1,2"], "--sweep START: there is no such param; did you mean 'STARTS'?"),
        ("k.py", ["size=1,2"], "--sweep does not fit build("),
        ("k.tsx", ["N=1,2"], "this file has no parameters"),
        ("k.tes", ["WAITS=1", "WAITS=2"], "--sweep WAITS is given twice"),
        ("k.tes", ["WAITS"], "takes NAME=A,B,..., not 'WAITS'"),
        ("k.tes", ["=1"], "takes NAME=A,B,..."),
        ("k.tes", ["WAITS="], "value 1 is empty"),
        ("k.tes", ["WAITS=1, ,2"], "value 2 is empty"),
        ("k.tes", ["WAITS=1,"], "value 2 is empty"),
        ("k.tes", ["SHAPE=[8, 128"], "lacks its partner"),
        ("k.tes", ["SHAPE=8],[8"], "lacks its partner"),
        ("k.py", ["shape='a,b"], "lacks its partner"),
        ("k.tes", [f"STARTS={MANY}", f"WAITS={MANY}"], "10201 combinations, over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes(source, sweeps, error):
    done = verify(*[f"--sweep={sweep}" for sweep in sweeps], source=source, status=2)
    assert done.stderr.count(error) == 1 and not done.stdout
