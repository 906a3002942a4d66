"""`pytest --tessera`, on test files that know nothing of Tessera but its marker."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pytest_tessera
from tessera._options import Keywords

from tests.harness import cli
from tests.plugin.kernels import X, flag

CONFTEST = """
import jax
jax.config.update("jax_platforms", "tpu")
assert jax.default_backend() == "tpu"
KIND = jax.devices()[0].device_kind
"""

TESTS = """
import unittest

import jax
import numpy as np
import pytest
import tessera
from jax.experimental.pallas import tpu as pltpu
from conftest import KIND
from tests.plugin.kernels import X, double, flag, racy_if, staged

needs_a_tpu = pytest.mark.skipif(jax.devices()[0].platform != "tpu", reason="no TPU")
shared = jax.jit(lambda x: staged(x, early=True))

@needs_a_tpu
def test_right():
    assert (KIND, jax.device_count()) == ("TPU v6 lite", 2)
    np.testing.assert_array_equal(double(X), X * 2)

def test_racy():
    np.testing.assert_array_equal(shared(X), X)

def test_racy_again():
    shared(X)

def test_racy_and_swallowed():
    try:
        staged(X, hang=True)
    except Exception:
        pass

def test_racy_then_skipped():
    shared(X)
    pytest.skip("too late")

def test_racy_and_wrong():
    assert shared(X)[0, 0] == 1

class Unit(unittest.TestCase):
    def test_racy_in_a_class(self):
        shared(X)

@pytest.fixture
def prepared():
    return shared(X)

def test_racy_fixture(prepared):
    pass

@pytest.mark.xfail(strict=True)
def test_known_race():
    shared(X)

@pytest.mark.tessera(findings="warn")
def test_only_listed():
    shared(X)

@pytest.mark.tessera(waivers="known.waivers")
def test_waived():
    shared(X)
    double(X)

@pytest.mark.tessera(max_steps=1)
def test_no_budget():
    staged(X)

@pytest.mark.tessera(launches=3)
def test_three_launches():
    staged(X)

@pytest.mark.tessera(input_sets=[(flag(1), X)])
def test_other_inputs():
    racy_if(flag(0), X)

@pytest.mark.tessera(input_sets=[(flag(1), X.T)])
def test_unfit_inputs():
    racy_if(flag(0), X)

@pytest.mark.tessera(launch=3)
def test_misspelt():
    pass

def test_given_inputs():
    racy_if(flag(0), X)

def test_caught():
    with pytest.raises(jax.errors.JaxRuntimeError):
        double(X, compiler_params=pltpu.CompilerParams(vmem_limit_bytes=1024))
    with pytest.raises(tessera.VerificationError):
        tessera.verify(shared, X, launches=2)
    with pytest.raises(tessera.VerificationError), tessera.target("tpu_v5e"):
        shared(X)
"""

OUTCOMES = {
    "right": "PASSED",
    "racy": "FAILED",
    "racy_again": "FAILED",
    "racy_and_swallowed": "FAILED",
    "racy_then_skipped": "FAILED",
    "racy_and_wrong": "FAILED",
    "racy_in_a_class": "FAILED",
    "racy_fixture": "ERROR",
    "known_race": "XFAIL",
    "only_listed": "PASSED",
    "waived": "PASSED",
    "no_budget": "FAILED",
    "three_launches": "PASSED",
    "other_inputs": "FAILED",
    "unfit_inputs": "FAILED",
    "misspelt": "ERROR",
    "given_inputs": "PASSED",
    "caught": "PASSED",
}


def run_pytest(folder, *flags, status=1):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "PYTEST_"))}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    done = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-p", "pytest_tessera", "-rA", *flags],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def outcomes(output):
    found = re.findall(r"^(PASSED|FAILED|ERROR|XFAIL) \S+::test_(\w+)", output, re.MULTILINE)
    return {name: outcome for outcome, name in reversed(found)}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_kernels.py").write_text(TESTS)
    (folder / "known.waivers").write_text("race on tile because the value is dropped\n")
    return folder


def run_suite(suite, *flags, **keywords):
    chip = "--tessera=tpu_v6e", "--tessera-devices=2", "--tessera-report=out/report.json"
    output = run_pytest(suite, *chip, *flags, **keywords)
    return output, json.loads((suite / "out/report.json").read_text())


@pytest.fixture(scope="module")
def plain(suite):
    return run_suite(suite)


def test_the_report_has_what_a_test_deals_with_itself(plain):
    proofs = plain[1]["proofs"]
    own = [each for each in proofs if each["test"].endswith("test_caught")]
    assert [each["verdict"] for each in own] == ["refused", "race", "race"]
    assert all(each["kernels"] for each in own)


def test_each_test_fails_for_its_own_verdicts(plain):
    assert outcomes(plain[0]) == OUTCOMES


@pytest.mark.parametrize("name", ["racy", "racy_and_wrong", "racy_then_skipped"])
def test_a_failure_shows_the_report(plain, name):
    own = re.search(rf"_ test_{name} _+\n(.*?)\n(___|===)", plain[0], re.DOTALL)[1]
    assert re.search(r"kernels.py:\d+:\d+: error: race on tile", own)


def test_the_run_ends_with_a_table(plain):
    table = plain[0].partition("tessera: tpu_v6e")[2]
    assert re.search(r"doubling +\S*kernels.py:\d+ +ok +2 +all inputs\n", table)
    assert re.search(r"staging +\S+ +ok +1 +all inputs, 3 launches\n", table)
    assert re.search(r"staging +\S+ +ok +1 +all inputs, 1 waiver\n", table)
    assert re.search(r"choosing +\S+ +ok +2 +given inputs", table)
    assert table.index(" race ") < table.index(" ok ")


def test_the_report_has_every_verdict(plain):
    verdicts = {(p["test"].rpartition("::test_")[2], p["verdict"]) for p in plain[1]["proofs"]}
    assert {("right", "ok"), ("racy_again", "race"), ("no_budget", "inconclusive")} <= verdicts
    assert ("racy_and_swallowed", "deadlock") in verdicts
    assert plain[1]["target"] == "tpu_v6e"


def test_under_xdist_all_is_the_same(suite, plain):
    output, report = run_suite(suite, "-n", "2")
    assert outcomes(output) == OUTCOMES
    assert report["kernels"] == plain[1]["kernels"]
    # The code's hash covers the calls that first traced it, which may be another test's.
    for own, other in zip(report["proofs"], plain[1]["proofs"], strict=True):
        assert {**own, "code_sha256": ""} == {**other, "code_sha256": ""}


def test_warn_lists_findings_and_flags_reach_every_proof(suite):
    np.save(suite / "flag.npy", flag(1))
    np.save(suite / "x.npy", X)
    flags = "--tessera-findings=warn", "--tessera-launches=2", "--tessera-dma-order=route"
    flags += "--tessera-in-set=flag.npy,x.npy", "--tessera-in-set=flag.npy", "--tessera-html=pages"
    output, report = run_suite(suite, *flags, "-k", "right or again or given or budget", status=0)
    assert "error: race on tile" in output.partition("tessera: tpu_v6e")[2]
    assert [p["verdict"] for p in report["proofs"]] == ["race", "inconclusive", "race", "ok"]
    scopes = {(p["scope"]["launches"], p["scope"]["dma_order"]) for p in report["proofs"]}
    assert scopes == {(2, "route")}
    assert re.findall(r"input set (\d) was not checked", output) == ["2"]
    assert len(list((suite / "pages").glob("*.html"))) == 2


def test_a_race_during_collection_is_an_error(tmp_path):
    source = "from tests.plugin.kernels import *\nY = staged(X, early=True)\ndef test_y(): pass\n"
    (tmp_path / "test_early.py").write_text(source)
    assert "race on tile" in run_pytest(tmp_path, "--tessera=tpu_v5e", status=2)


def test_without_the_flag_nothing_is_loaded(tmp_path):
    source = "import sys, pytest\n@pytest.mark.tessera(strict=True)\n"
    source += "def test_plain(): assert not {'jax', 'tessera'} & set(sys.modules)\n"
    (tmp_path / "test_plain.py").write_text(source)
    assert "tessera:" not in run_pytest(tmp_path, "--strict-markers", status=0)


def test_an_unknown_chip_is_a_usage_error(tmp_path):
    assert "no target is called 'v9'" in run_pytest(tmp_path, "--tessera=v9", status=4)


def test_every_option_of_verify_has_a_flag_and_a_keyword():
    def options(command):
        return set(
            re.findall(r"^  --([\w-]+)", cli.tessera(command, "--help").stdout, re.MULTILINE)
        )

    own = options("verify") - options("compile") - {"json", "proof"}  # those are --tessera-report
    own -= {"sweep"}  # of -D, which a test has none of
    assert own - {"allow-unused-waivers"} == set(pytest_tessera._VERIFY_FLAGS)
    keywords = {name.replace("_", "-") for name in Keywords.__annotations__}
    assert own - {"in-set"} == keywords - {"input-sets", "requires"}
    manual = Path("docs/pytest.md").read_text()
    assert [
        name for name in pytest_tessera._VERIFY_FLAGS if f"--tessera-{name}" not in manual
    ] == []
