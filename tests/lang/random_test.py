"""Seeded programs give NumPy's result on the machine, for both back ends, and on the emulator."""

import os

import numpy as np
import pytest

from tests.harness import cli
from tests.lang import random_programs


@pytest.mark.parametrize("seed", range(int(os.environ.get("TESSERA_SEEDS", "20"))))
@pytest.mark.parametrize(
    ("target", "place"), [("tpu_v5p", "machine"), ("gpu_h100", "machine"), ("gpu_h100", "emulator")]
)
def test_agrees_with_numpy(tmp_path, seed, target, place):
    text, inputs, expected = random_programs.generate(seed)
    source = tmp_path / "generated.tes"
    source.write_text(text)
    (actual,) = cli.run(source, tmp_path, "--on", place, inputs=inputs, target=target)
    np.testing.assert_array_equal(actual, expected, err_msg=text)
