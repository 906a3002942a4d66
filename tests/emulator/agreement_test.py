"""The machine, which runs the expanded IR, and the emulator, which runs its PTX, must agree.

$TESSERA_PROGRAMS says how many programs to try.
"""

import os

import ml_dtypes
import numpy as np
import pytest

from tests.emulator import programs
from tests.harness import cli

TYPES = {"bf16": ml_dtypes.bfloat16, "f16": np.float16, "f32": np.float32, "i32": np.int32}


@pytest.mark.parametrize("seed", range(int(os.environ.get("TESSERA_PROGRAMS", "40"))))
def test_generated_program(tmp_path, seed):
    program = programs.generate(seed)
    source = tmp_path / "generated.tes"
    source.write_text(program.text)
    dice = np.random.default_rng(seed)
    inputs = [dice.integers(-4, 5, shape).astype(TYPES[name]) for name, shape in program.inputs]
    outputs = []
    for place in ("machine", "emulator"):
        (output,) = cli.run(source, tmp_path, "--on", place, inputs=inputs, target="gpu_h100")
        outputs.append(output.view(TYPES["bf16"]) if output.dtype.kind == "V" else output)
    by_machine, by_emulator = (output.astype(np.float64) for output in outputs)
    assert np.isfinite(by_machine).all()
    np.testing.assert_array_equal(by_emulator, by_machine, err_msg=program.text)
