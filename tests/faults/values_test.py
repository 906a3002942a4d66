"""The cases whose outputs are at stake, against NumPy."""

import numpy as np
import pytest

from tests.faults import tables
from tests.harness import changes, cli

ROWS, X, Y = (np.load(tables.CASES / f"{name}.npy") for name in ("rows48", "bytes_x", "bytes_y"))
ROW = np.arange(48)[:, None]

PORTABLE = {
    "signed_bytes_compared": ([X, Y], [(X < Y).astype(np.int32)]),
    "scratch_across_parallels": ([ROWS], [ROWS.reshape(6, 8, 128)[::-1].reshape(48, 128)]),
    "window_leaves_its_slice": ([ROWS], [np.where(ROW < 24, ROWS + 100, ROWS)]),
    "window_is_a_copy": ([ROWS], [np.full_like(ROWS, -1), ROWS]),
}
PALLAS = {
    "isnan": ((), np.arange(8 * 128).reshape(8, 128) == 1),
    "host_masks_unwritten": ((), np.broadcast_to(np.where(ROW[:8] < 5, 2, 0), (8, 128))),
    "host_sums_written": ((), np.full(128, 32)),
    "stale_rows_replaced": (("-D", "stale=True"), np.full((1, 128), 5)),
    "stale_rows_weighted": (("-D", "stale=True"), np.full((1, 128), np.nan)),
}


@pytest.mark.parametrize("name", PORTABLE)
@pytest.mark.parametrize("where", ["tpu_v5e machine", "gpu_h100 machine", "gpu_h100 emulator"])
def test_a_portable_kernel_is_right_or_refused(name, where, tmp_path):
    (target, on), source = where.split(), tables.CASES / f"{name}.tes"
    if target == "gpu_h100":
        done = cli.tessera("compile", source, "--target", target, "-o", tmp_path, status=None)
        if done.returncode != 0:
            assert done.returncode == 2 and f"{name}.tes:" in done.stderr
            return
    inputs, expected = PORTABLE[name]
    flags = ["--on", on] if target == "gpu_h100" else []
    outputs = cli.run(source, tmp_path, *flags, inputs=inputs, target=target)
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(output, wanted)


@pytest.mark.parametrize("name", PALLAS)
def test_a_pallas_program(name, tmp_path):
    flags, expected = PALLAS[name]
    case = tables.export(
        changes.Case(tables.CASES / f"{name}.py", "tpu_v6e", flags), None, tmp_path
    )
    (output,) = cli.run(case.source, tmp_path, target=case.target)
    np.testing.assert_array_equal(output, expected)
