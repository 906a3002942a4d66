"""Where there is no proof for all valid inputs, the verdict says why, and some are drawn."""

import pytest

from tests.harness import cli
from tests.valid_inputs.tes_kernel import RARE, failing_input, outcome, verify

COPY = "sync_copy(x[n[0] % 4], y[0]); sync_copy(x[0], y[1])\n"
WITHOUT_PROOF = {
    "the program runs on 2 devices": (COPY, {"options": "devices 2"}),
    "this reaches another core": (
        "sync_copy(x[n[0] % 4], y[core_id()]); signal(ready, core = 1 - core_id()); wait(ready)\n",
        {"options": "cores 2", "target": "tpu_v5p"},
    ),
    "prove it at a smaller shape": (
        COPY + "if n[0] * n[1] == 524287 { for i in 5000000 { signal(ready, 0) } }\n",
        {},
    ),
}


def check_sampled(report, reason, count):
    assert outcome(report) == ("ok", "given"), report["text"]
    assert report["scope"]["samples"] == count
    assert reason in report["scope"]["no_proof"]["text"]
    assert "no_proof" in [warning["kind"] for warning in report["warnings"]]
    assert f"{count} drawn from the precondition" in report["summary"]


@pytest.mark.parametrize("reason", WITHOUT_PROOF)
def test_the_verdict_says_why_and_strict_refuses_it(reason, tmp_path):
    body, options = WITHOUT_PROOF[reason]
    check_sampled(verify(tmp_path, body, "--samples=6", **options), reason, 6)
    assert verify(tmp_path, body, "--samples=6", "--strict", **options)["verdict"] == "inconclusive"


def test_a_semaphore_that_may_overflow_has_no_proof(tmp_path):
    def body(factor):
        amounts = f"n[0] * {factor}", f"n[1] * {factor}"
        return COPY + "; ".join(f"{op}(ready, {n})" for op in ("signal", "wait") for n in amounts)

    assert outcome(verify(tmp_path, body(1000001))) == ("ok", "valid")
    check_sampled(verify(tmp_path, body(2000001), "--samples=4"), "beyond 2^31", 4)


def test_the_default_number(tmp_path):
    check_sampled(verify(tmp_path, COPY, options="devices 2"), "2 devices", 64)


def test_the_budget_counts_conflicts(tmp_path):
    body = COPY + "if n[0] * n[1] == 524287 { signal(ready) }"  # a prime
    proved = verify(tmp_path, body)
    assert outcome(proved) == ("ok", "valid")
    needed = proved["scope"]["solver"]["conflicts"]
    assert verify(tmp_path, body) == proved
    assert outcome(verify(tmp_path, body, f"--max-conflicts={2 * needed}")) == ("ok", "valid")
    report = verify(tmp_path, body, f"--max-conflicts={needed // 2}", "--samples=4")
    check_sampled(report, "--max-conflicts gives it more", 4)


@pytest.mark.parametrize(
    ("condition", "is_simplest"),
    [
        ("n[0] == 999", lambda n: n == [999, 0]),
        ("n[0] > 0 && n[0] == n[1]", lambda n: n[0] == n[1] > 0),
    ],
)
def test_draws_favour_edges_and_repeats(condition, is_simplest, tmp_path):
    """There is no branch to aim at, and plain draws would need a thousand tries."""
    report = verify(tmp_path, COPY + f"signal(ready, i32({condition}))", "--max-conflicts=0")
    assert report["verdict"] == "leftover"
    assert is_simplest(failing_input(report))


def test_draws_aim_at_unreached_branches(tmp_path):
    report = verify(tmp_path, COPY + "if rare { signal(ready) }", options="devices 2")
    assert (report["verdict"], failing_input(report)[:2]) == ("leftover", RARE)


def test_a_fault_that_rests_on_a_guess_is_no_finding(tmp_path):
    """The proof takes an integer that comes from a float to be anything."""
    report = verify(tmp_path, COPY + "sync_copy(x[i32(f32(n[0]) * 0.004)], a)")
    check_sampled(report, "it would have to follow", 64)
    assert verify(tmp_path, COPY + "sync_copy(x[i32(f32(n[0]) * 0.005)], a)")["verdict"] == "bounds"


GATHER = """param LAST = 99
kernel k(table: f32[100, 128], ids: i32[8]) -> (y: f32[8, 128]) on vector_subcore
    requires all((ids >= 0) & (ids <= LAST)) {
  scratch wanted: i32[8], rows: f32[8, 128]
  sync_copy(ids, wanted); sync_copy(table[wanted], rows); sync_copy(rows, y)
}
"""
BLOCKS = """param LAST = 99
kernel k(at: i32[2] in SMEM, x: f32[64, 128]) -> (y: f32[128, 128])
    requires all((at >= 0) & (at <= LAST)) {
  parallel i in 2 { y[(at[i] / 100 + i) % 2 * 64 +: 64] = x[...] }
}
"""


@pytest.mark.parametrize(
    ("text", "target", "reason", "verdict"),
    [(GATHER, "tpu_v5p", "on a SparseCore", "bounds"), (BLOCKS, "gpu_h100", "for a GPU", "race")],
    ids=["SparseCore", "GPU"],
)
def test_other_kinds_of_core(text, target, reason, verdict, tmp_path):
    (tmp_path / "k.tes").write_text(text)
    check_sampled(cli.report_of(tmp_path / "k.tes", target=target), reason, 64)
    assert cli.report_of(tmp_path / "k.tes", "-DLAST=100", target=target)["verdict"] == verdict
