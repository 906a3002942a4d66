"""No change of tests/harness/changes.py turns the finding of a case in the tables into `ok`.

A Pallas case gets one of them in a seeded rotation, or all if $TESSERA_ALL_CHANGES is set.
"""

import functools
import itertools
import os
import random
import tempfile
from pathlib import Path

import pytest

from tests.faults import tables
from tests.harness import changes


def combinations():
    rotation = itertools.cycle(random.Random(0).sample(changes.CHANGES, len(changes.CHANGES)))
    for param in tables.faults() + tables.corpus():
        case, right = param.values
        if not set(right) <= set(changes.FINDINGS):
            continue
        chosen = changes.CHANGES
        if case.source.suffix == ".py" and not os.environ.get("TESSERA_ALL_CHANGES"):
            chosen = [next(rotation)]
        yield from (pytest.param(case, change, id=f"{param.id} {change}") for change in chosen)


@functools.cache
def unchanged(case):
    with tempfile.TemporaryDirectory() as folder:
        return tables.verify(case, Path(folder))


@pytest.mark.parametrize(("case", "change"), list(combinations()))
def test_a_finding_survives(case, change):
    report = unchanged(case)
    assert report["verdict"] in changes.FINDINGS, report["text"]
    try:
        changes.count(case, report, change, export=tables.export)
    except changes.Refused:
        raise
    except changes.DoesNotApply as reason:
        pytest.skip(f"does not apply: {reason}")


# A change that made every program faulty, or inconclusive, would pass the test above unnoticed.
CORRECT = [
    changes.Case(tables.CASES / "two_launches.py", "tpu_v5e", ()),
    changes.Case(tables.CASES / "promise_is_no_padding.tes", "tpu_v5e", ("-D", "ROWS=128")),
]


@pytest.mark.parametrize("change", changes.CHANGES)
@pytest.mark.parametrize("case", CORRECT, ids=lambda case: case.source.name)
def test_a_correct_kernel_stays_correct(case, change):
    try:
        with pytest.raises(AssertionError, match="into ok"):
            changes.verdict_after(case, unchanged(case), change, export=tables.export)
    except changes.DoesNotApply as reason:
        assert case.source.suffix == ".tes" and not isinstance(reason, changes.Refused)
        pytest.skip(f"does not apply: {reason}")
