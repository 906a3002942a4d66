"""`tessera test` simulates in its own process."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

V5E = "--target", "tpu_v5e"
TEST = "test", "out/k.json", "--reference", "reference.py", "--record", "record.json"
TWICE = """param ROWS = 64
kernel k(x: f32[ROWS, 128]) -> (y: f32[ROWS, 128]) {
  parallel i in 1 { y[i * 64 +: 64] = x[i * 64 +: 64] * 2.0 }
}
"""
STUCK = """kernel k(x: f32[64, 128]) -> (y: f32[64, 128]) {
  scratch never: sem
  wait(never, 1)
}
"""
ENDLESS = """kernel k(x: f32[64, 128]) -> (y: f32[64, 128]) {
  for i in 2000000000 { for j in 2000000000 { sync_copy(x, y) } }
}
"""
PALLAS = """import jax
from jax.experimental import pallas as pl

def kernel(x, y):
    y[...] = 2 * x[...]

def build():
    x = jax.ShapeDtypeStruct((64, 128), "float32")
    return pl.pallas_call(kernel, x), (x,)
"""


@pytest.fixture(autouse=True)
def compiled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "XML_OUTPUT_FILE", "TESTBRIDGE_TEST_ONLY", "TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX":
        monkeypatch.delenv(name, raising=False)
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    Path("k.tes").write_text(TWICE)
    Path("reference.py").write_text("def reference(x):\n    return 2 * x\n")
    cli.tessera("compile", "k.tes", *V5E, "-o", "out")


def test_the_exporter_is_a_child_of_the_test_itself(monkeypatch):
    Path("k.py").write_text(PALLAS)
    Path("python").write_text(f'#!/bin/sh\necho $PPID >>parents\nexec {sys.executable} "$@"\n')
    Path("python").chmod(0o755)
    monkeypatch.setenv("TESSERA_PYTHON", "./python")
    with subprocess.Popen([os.environ["TESSERA"], *TEST, "--", "k.py", *V5E]) as test:
        assert test.wait() == 0
    assert Path("parents").read_text().split() == [str(test.pid)] * 2  # and the reference


@pytest.mark.parametrize(
    "source, flags, status, has_run",
    [
        (STUCK, [], 1, True),
        ("kernel {", [], 2, False),
        (TWICE, ["--no-such-flag"], 2, False),
        (ENDLESS, ["--max-steps", "1000"], 3, True),
    ],
    ids=["deadlock", "syntax", "flag", "budget"],
)
def test_each_failed_case_says_what_run_says(source, flags, status, has_run):
    Path("k.tes").write_text(source)
    inputs = cli.input_flags(".", [np.zeros((64, 128), np.float32)])
    said = cli.tessera("run", "k.tes", *V5E, *flags, *inputs, "-o", "run", status=status).stderr
    log = cli.tessera(*TEST, "--seeds", 2, "--", "k.tes", *V5E, *flags, status=status).stdout
    reason = f"error: the simulation failed with status {status}:\n{said}\n"
    assert log.count(reason) == 2
    record = json.loads(Path("record.json").read_text())
    assert (record["result"], record["cases"], record["reason"]) == ("failed", 2, reason)
    assert ("source_sha256" in record) == has_run


def test_a_source_with_other_shapes_than_were_compiled_is_refused():
    other = "--", "k.tes", *V5E, "-DROWS=128"
    log = cli.tessera(*TEST, *other, status=2).stdout
    assert "input 0 (x) is f32[128, 128], but is given f32[64, 128]" in log
    inputs = cli.input_flags(".", [np.zeros((128, 128), np.float32)])
    log = cli.tessera(*TEST, *inputs, *other, status=2).stdout
    assert "y is f32[64, 128], but the source gave f32[128, 128]" in log


def test_an_interrupt_ends_a_simulation_and_leaves_no_file():
    Path("k.tes").write_text(ENDLESS)
    Path("generator.py").write_text(
        "def generate(rng, shapes):\n    open('generated', 'w').close()\n    return [None]\n"
    )
    command = *TEST, "--generator", "generator.py", "--", "k.tes", *V5E, f"--max-steps={2**62}"
    with subprocess.Popen([os.environ["TESSERA"], *command]) as test:
        try:
            # The generator's folder is removed just before the simulation starts.
            while not Path("generated").exists() or os.listdir("temporary"):
                assert test.poll() is None
                time.sleep(0.02)
            test.terminate()
            assert test.wait(timeout=120) == -signal.SIGTERM
        finally:
            test.kill()
    assert not os.listdir("temporary") and not Path("record.json").exists()


GATHER = """
kernel k(last: i32[1] in SMEM, at: i32[4] in SMEM, x: f32[99, 8, 128]) -> (y: f32[4, 8, 128])
    requires last[0] < 99 && all((at >= 50) & (at <= last[0])) && distinct(at) {
  for i in 4 { sync_copy(x[at[i]], y[i]) }
}
"""
LOGGING_REFERENCE = """def reference(last, at, x):
    print(*last, *at, file=open("seen", "a"))
    return x[at]
"""


def test_random_inputs_meet_the_precondition():
    def seen(*flags, status=0):
        Path("seen").write_text("")
        log = cli.tessera(*TEST, *flags, "--", "k.tes", *V5E, status=status).stdout
        return log if status else np.loadtxt("seen", int, ndmin=2)

    Path("k.tes").write_text(GATHER)
    Path("reference.py").write_text(LOGGING_REFERENCE)
    cli.tessera("compile", "k.tes", *V5E, "-o", "out")
    drawn = seen("--seeds=3")
    assert all(len(set(at)) == 4 and 50 <= min(at) <= max(at) <= last < 99 for last, *at in drawn)
    assert len(np.unique(drawn, axis=0)) == 3 and (seen()[0] == drawn[0]).all()

    generator = "import numpy\ndef generate(rng, shapes):\n  return [numpy.int32([%d]), None, None]"
    Path("fits.py").write_text(generator % 53)
    ((last, *at),) = seen("--generator=fits.py")
    assert (last, sorted(at)) == (53, [50, 51, 52, 53])
    Path("cannot.py").write_text(generator % 52)
    assert "the inputs that the generator made" in seen("--generator=cannot.py", status=2)


def test_a_tpu_is_given_valid_inputs_too(monkeypatch):
    Path("k.tes").write_text(GATHER)
    cli.tessera("compile", "k.tes", *V5E, "-o", "out")
    Path("tpu").write_text('#!/bin/sh\nfor x; do case $x in *.npy) cp "$x" .; esac; done; exit 1\n')
    Path("tpu").chmod(0o755)
    monkeypatch.setenv("TESSERA_TPU_PYTHON", "./tpu")
    cli.tessera(*TEST, "--hardware", "--", "k.tes", *V5E, status=None)
    at = np.load("in1.npy")
    assert len(set(at)) == 4 and 50 <= at.min() <= at.max() <= np.load("in0.npy")[0] < 99
