"""Each kind of fault is found, though one valid input in a million has it, and only then."""

import numpy as np
import pytest

from tests.harness import cli
from tests.valid_inputs.tes_kernel import RARE, failing_input, outcome, verify

FILL = "a[...] = 0.0; sync_copy(a, y[0]); sync_copy(a, y[1])\n"
TWO_CORES = {"options": "cores 2", "target": "tpu_v5p"}

FAULTS = {
    "a read before the wait": (
        "race",
        """let c = copy(x[0], a, done[0])
        start(c); if rare { b[...] = a }; wait(c)""",
    ),
    "a source that is overwritten": (
        "race",
        """let c = copy(a, y[0], done[0])
        start(c); if rare { a[...] = 1.0 }; wait(c)""",
    ),
    "two copies on one semaphore": (
        "race",
        """let c = copy(x[0], a, done[0]), d = copy(x[1], b, done[rare ? 0 : 1])
        start(c); start(d); wait(c); sync_copy(a, y[0]); wait(d)""",
    ),
    "two copies that overlap": (
        "race",
        """let c = copy(x[0], y[0], done[0]), d = copy(x[1], y[rare ? 0 : 1], done[1])
        start(c); start(d); wait(c); wait(d)""",
    ),
    "a wait for more rows": (
        "deadlock",
        """start(copy(x[0 +: 1], y[0 +: 1], done[0]))
        wait(copy(x[0 +: 1 + i32(rare)], y[0 +: 1 + i32(rare)], done[0]))""",
    ),
    "a wait for a signal": ("deadlock", "signal(ready, n[0]); wait(ready, n[0] + i32(rare))"),
    "a wait before its signal": (
        "deadlock",
        "signal(ready, n[0]); wait(ready, n[0] + i32(rare)); signal(ready, i32(rare))",
    ),
    "a copy that is not awaited": (
        "leftover",
        "let c = copy(x[0], b, done[0]); start(c); if !rare { wait(c) }",
    ),
    "a signal that is not awaited": ("leftover", "signal(ready, i32(rare))"),
    "an index": ("bounds", "sync_copy(x[3 + i32(rare)], b)"),
    "a negative size": (
        "bounds",
        "sync_copy(x[0 +: 1 - 2 * i32(rare)], y[0 +: 1 - 2 * i32(rare)])",
    ),
    "a division by zero": ("bounds", "sync_copy(x[3 / (1 - i32(rare))], b)"),
    "a false multiple": ("bounds", "sync_copy(x[multiple_of(2 + i32(rare), 2)], b)"),
    "a sum that wraps": ("bounds", "sync_copy(x[i32(2147483647 + i32(rare) < n[0]) * 4], b)"),
    "a buffer that is not filled": ("uninit", "if !rare { b[...] = 1.0 }; sync_copy(b, y[0])"),
    "a mask that is one row too long": (
        "uninit",
        """b[0:4] = 1.0
        a[...] = where(iota(i32[8, 128], 0) < 4 + i32(rare), b, 0.0); sync_copy(a, y[0])""",
    ),
    "an unwritten branch": (
        "uninit",
        "if !rare { cell[0] = 1 }; if cell[0] > 0 { signal(ready, 0) }",
    ),
    "the last trip of a loop": (
        "bounds",
        "for i in n[1] % 4 + 4 * i32(rare) + 1 { sync_copy(x[i], b) }",
    ),
}


def check(folder, verdict, body, **options):
    report = verify(folder, body, **options)
    assert report["verdict"] == verdict, report["text"]
    assert failing_input(report) == RARE
    assert f"for the valid input n = {RARE}" in report["text"]
    report = verify(folder, body, "-DIS_RARE_VALID=false", **options)
    assert outcome(report) == ("ok", "valid"), report["text"]


@pytest.mark.parametrize("name", FAULTS)
def test_one_core(name, tmp_path):
    verdict, body = FAULTS[name]
    check(tmp_path, verdict, FILL + body)


@pytest.mark.parametrize(
    "body",
    [
        "sync_copy(x[core_id()], y[rare ? 0 : core_id()])",
        "sync_copy(x[0], y[core_id()]); if rare && core_id() == 0 { sync_copy(y[1], a) }",
        "sync_copy(x[0], y[core_id()]); if rare && core_id() == 1 { sync_copy(y[0], a) }",
    ],
)
def test_two_cores(body, tmp_path):
    check(tmp_path, "race", body, **TWO_CORES)


def test_the_input_is_the_simplest(tmp_path):
    report = verify(tmp_path, FILL + "if n[1] > 40 { signal(ready) }")
    assert failing_input(report) == [0, 41]


def test_an_output_that_a_valid_input_leaves_unwritten_is_a_warning(tmp_path):
    body = "sync_copy(x[0], y[0]); if !rare { sync_copy(x[0], y[1]) }"
    report = verify(tmp_path, body)
    assert outcome(report) == ("ok", "valid")
    assert [warning["kind"] for warning in report["warnings"]] == ["unwritten_output"]
    assert not verify(tmp_path, body, "-DIS_RARE_VALID=false")["warnings"]


def test_several_launches(tmp_path):
    report = verify(tmp_path, FILL + "sync_copy(x[n[0] % 4], b)", "--launches=3")
    assert (*outcome(report), report["scope"]["launches"]) == ("ok", "valid", 3)


def test_a_kernel_that_reads_no_input_is_proved_for_all(tmp_path):
    assert outcome(verify(tmp_path, FILL)) == ("ok", "all")


def test_a_waiver_hides_no_other_fault(tmp_path):
    (tmp_path / "waivers").write_text("race on b because it is never used\n")
    flags = "--waivers", tmp_path / "waivers"
    body = FILL + "let c = copy(x[0], b, done[0]); start(c); if n[0] == 5 { b[...] = 1.0 }; wait(c)"
    report = verify(tmp_path, body, *flags)
    assert outcome(report) == ("ok", "valid"), report["text"]
    assert report["scope"]["waivers"][0]["used"]
    report = verify(tmp_path, body + "; signal(ready, i32(rare))", *flags)
    assert (report["verdict"], failing_input(report)) == ("leftover", RARE)


def test_each_output_gets_its_warning(tmp_path):
    outputs = [f"y{i}" for i in range(20)]
    (tmp_path / "k.tes").write_text(
        f"""kernel k(n: i32[1] in SMEM, x: f32[8, 128])
            -> ({", ".join(f"{name}: f32[8, 128]" for name in outputs)}) requires n[0] >= 0 {{
          {"; ".join(f"if n[0] != {100 + i} {{ sync_copy(x, y{i}) }}" for i in range(20))}
        }}"""
    )
    report = cli.report_of(tmp_path / "k.tes")
    assert outcome(report) == ("ok", "valid")
    assert sorted(warning["text"].split()[2] for warning in report["warnings"]) == sorted(outputs)


@pytest.mark.parametrize(
    ("clause", "given", "error"),
    [
        ("n[0] * n[0] == 2 && n[0] >= 0 && n[0] < 9", [], "no input meets the precondition"),
        ("n[0] > 4", [np.int32([4])], "the given inputs break this precondition"),
    ],
)
def test_a_precondition_that_is_not_met_is_an_error(clause, given, error, tmp_path):
    (tmp_path / "k.tes").write_text(f"kernel k(n: i32[1] in SMEM) requires {clause} {{}}")
    flags = "--target=tpu_v5e", *cli.input_flags(tmp_path, given)
    assert f"error: {error}" in cli.tessera("verify", tmp_path / "k.tes", *flags, status=2).stderr
