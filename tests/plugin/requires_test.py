"""A precondition in the marker and in `tessera.target`, where there are many computations."""

import json
import re
import subprocess
import sys

import jax
import numpy as np
import pytest
import tessera
from tessera import _proofs

from tests.plugin.kernels import X, double, flag, racy_if

TESTS = """
import pytest
import tessera
from tests.plugin.kernels import X, double, flag, racy_if

@pytest.mark.tessera(requires=lambda flag: flag[0] > 1)
def test_valid():
    double(X)
    racy_if(flag(2), X)

@pytest.mark.tessera(requires=lambda flag: flag[0] > 0)
def test_racy_for_another_input():
    racy_if(flag(2), X)

@pytest.mark.tessera(requires=lambda flag: flag[0] > 1)
def test_input_that_is_not_valid():
    racy_if(flag(0), X)

@pytest.mark.tessera(requires=lambda flag: flag[0] > 1, max_conflicts=0, samples=3)
def test_drawn():
    racy_if(flag(2), X)

@pytest.mark.tessera(requires=lambda lengths, table: True)
def test_fits_nothing():
    double(X)

@pytest.mark.tessera(requires=lambda flag: flag[0] > 1)
def test_inherited():
    assert tessera.verify(racy_if, flag(2), X)["scope"]["inputs"] == "valid"

def test_unmarked():
    racy_if(flag(2), X)
"""


def test_the_marker(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    flags = ["--tessera=tpu_v5e", "--tessera-report=report.json", "--tessera-counterexample=bad"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "pytest_tessera", "-rf", *flags, "test_it.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    rows = json.loads((tmp_path / "report.json").read_text())["kernels"]
    found = {
        (test.partition("::test_")[2], row["kernel"]): (
            row["verdict"],
            re.sub(r", \d warnings?", "", row["scope"]),
        )
        for row in rows
        for test in row["tests"]
    }
    assert found.pop(("racy_for_another_input", "choosing"))[0] == "race", done.stdout
    assert found == {
        ("valid", "doubling"): ("ok", "all inputs"),
        ("valid", "choosing"): ("ok", "valid inputs"),
        ("input_that_is_not_valid", "choosing"): ("error", ""),
        ("drawn", "choosing"): ("ok", "given inputs, 3 drawn"),
        ("fits_nothing", "doubling"): ("ok", "all inputs"),
        ("inherited", "choosing"): ("ok", "valid inputs"),
        ("unmarked", "choosing"): ("ok", "given inputs"),
    }
    assert "3 failed, 4 passed" in done.stdout and "FAILED test_it.py::test_fits" in done.stdout
    assert "takes (lengths, table), but the computation (args[0])" in done.stdout
    (saved,) = (tmp_path / "bad").glob("racy_if.*/in0.npy")
    assert np.load(saved).tolist() == [1]


def test_a_proof_is_kept_while_its_precondition_is_the_same_and_is_met(monkeypatch):
    made, prove, least = [], _proofs.prove, [2]
    monkeypatch.setattr(_proofs, "prove", lambda *args: made.append(1) or prove(*args))
    with tessera.target("tpu_v5e", requires=lambda f, x: f[0] >= least[0]) as proofs:
        for value in (2, 3, 4):
            racy_if(flag(value), X)
        assert len(made) == 1 and proofs[-1].report["scope"]["inputs"] == "valid"
        with pytest.raises(tessera.TesseraError, match="precondition"):
            racy_if(flag(0), X)
        racy_if(flag(2), X)
        least[0] = 1
        with pytest.raises(tessera.VerificationError, match="race"):
            racy_if(flag(2), X)


def test_names_find_the_inputs_of_a_larger_computation():
    larger = jax.jit(lambda x, unused, count: double(racy_if(count + 2, x)))
    with tessera.target(
        "tpu_v5e", requires=lambda count: (count[0] >= 0) & (count[0] < 9)
    ) as proofs:
        larger(X, X, flag(0))
    assert proofs[0].report["scope"]["inputs"] == "valid"


def test_parameters_in_another_order_do_not_fit_by_position():
    with pytest.raises(tessera.TesseraError, match="fitted no computation"):
        with tessera.target("tpu_v5e", requires=lambda other, flag: True):
            racy_if(flag(2), X)
