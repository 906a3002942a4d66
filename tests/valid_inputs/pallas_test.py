"""Pallas kernels are proved for all valid inputs, or an input is found that fails by itself too."""

from pathlib import Path

import pytest

from tests.harness import cli

KERNELS = Path(__file__).parent / "kernels"


def verify(name, settings, *flags):
    return cli.verify(KERNELS / f"{name}.py", *[f"-D{setting}" for setting in settings], *flags)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("page_sum", []),
        ("segment_sum", []),
        ("gmm", []),
        ("paged_attention", []),
        ("paged_attention", ["inline_seq_dim=False", "shortest=1"]),
        ("ragged_attention", []),
    ],
)
def test_proved(name, settings):
    report = verify(name, settings, "--strict")
    assert (report["verdict"], report["scope"]["inputs"]) == ("ok", "valid"), report["text"]
    assert report["scope"]["samples"] == 0


def has_a_last_sequence_with_no_query(starts, count, **_):
    return starts[count[0]] == starts[count[0] - 1]


@pytest.mark.parametrize(
    ("name", "setting", "verdict", "is_the_cause"),
    [
        ("page_sum", "is_right=False", "race", lambda lengths, **_: lengths == [0, 0, 0]),
        ("segment_sum", "is_right=False", "uninit", lambda sizes: sum(sizes) == 1024),
        ("ragged_attention", "fewest_queries=0", "leftover", has_a_last_sequence_with_no_query),
        ("paged_attention", "inline_seq_dim=False", "uninit", lambda lengths, **_: 0 in lengths),
        (
            "paged_attention",
            "has_valid_padding=False",
            "bounds",
            lambda table, **_: not all(0 <= page < 8 for row in table for page in row),
        ),
        ("gmm", "covers_all_rows=False", "uninit", lambda sizes: sum(sizes) == 1),
    ],
)
def test_a_fault_that_the_examples_miss(name, setting, verdict, is_the_cause, tmp_path):
    no_proof = "--max-conflicts=0", "--samples=0"
    assert verify(name, [setting], *no_proof)["verdict"] == "ok"
    report = verify(name, [setting], "--counterexample", tmp_path)
    assert report["verdict"] == verdict, report["text"]
    assert is_the_cause(**report["findings"][0]["counterexample"])
    replay = verify(name, [setting], "--in", tmp_path, *no_proof)
    assert replay["findings"][0]["message"] == report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("fewest", "error"),
    [(9, "the example arguments break this precondition"), (17, "no input meets the precondition")],
)
def test_a_precondition_that_is_not_met_is_an_error(fewest, error):
    """The examples give each of two sequences 8 of the 16 queries."""
    flags = "--target=tpu_v5e", f"-Dfewest_queries={fewest}"
    assert error in cli.tessera("verify", KERNELS / "ragged_attention.py", *flags, status=2).stderr
