import csv
from pathlib import Path

import numpy as np
import pytest
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli

HERE = Path("tests/corpus")
CASES = list(csv.DictReader((HERE / "cases.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    target = {"1": "tpu_v5e", "2": "tpu_v5p"}[case["cores"]]
    source = HERE / f"{case['name']}.py"
    if "create_tensorcore_mesh" in source.read_text() and not hasattr(
        pltpu, "create_tensorcore_mesh"
    ):
        pytest.skip("the kernel calls a function that this JAX has removed")
    exported = tmp_path / "case.tsx"
    cli.tessera("export", source, "--target", target, "--devices", case["devices"], "-o", exported)

    report = cli.verify(exported, target=target)
    assert report["verdict"] in case["verdict"].split("|"), report["text"]
    if case["verdict"] != "ok":
        named = cli.lines_named(report) & {int(line) for line in case["lines"].split(",")}
        assert named, report["text"]
        assert source.read_text().splitlines()[min(named) - 1] in report["text"]
        return

    expected = [np.load(path) for path in sorted(HERE.glob(f"{case['name']}.out*.npy"))]
    for output, wanted in zip(cli.run(exported, tmp_path, target=target), expected, strict=True):
        np.testing.assert_array_equal(output, wanted, strict=True)
