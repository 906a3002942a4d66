"""Builds and proves every sample in the language's manual.

A sample's fence names its targets; with none, it is for both back ends.
"""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

MANUAL = Path("docs/language.md").read_text()
SAMPLES = {
    re.findall(r"^(?:kernel|program) (\w+)", text, re.M)[-1]: (text, targets.split())
    for targets, text in re.findall(r"^```tes(.*?)\n(.*?)^```", MANUAL, re.M | re.S)
}
CASES = [
    (name, target)
    for name, (_, targets) in SAMPLES.items()
    for target in targets or ["tpu_v5e", "gpu_h100"]
]


def test_the_manual_has_samples():
    assert {"matmul", "all_gather"} <= SAMPLES.keys()


@pytest.mark.parametrize(("name", "target"), CASES)
def test_sample(tmp_path, name, target):
    source = tmp_path / f"{name}.tes"
    source.write_text(SAMPLES[name][0])
    cli.tessera("compile", source, "--target", target, "-o", tmp_path / "out")
    scale_inputs = [
        np.int32([990]),
        np.ones((1000, 128), np.float32),
        np.ones((8, 128), np.float32),
    ]
    flags = {
        "matmul": ["-D", "M=256", "-D", "N=512", "-D", "K=1024"],
    }
    inputs = {
        "scale": scale_inputs,
        "lookup": [np.ones((1000, 128), np.float32), np.arange(512, dtype=np.int32)],
    }
    given = cli.input_flags(tmp_path, inputs.get(name, []))
    report = cli.verify(source, *flags.get(name, []), *given, target=target)
    assert report["verdict"] == "ok", report["text"]
