"""Vector subcores have their own memories, share VMEM_SHARED, and meet at barriers."""

import jax
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.sparse_core.harness import CHIPS, proved_outputs, report, shape, vectors

ROWS = np.arange(2 * 16 * 16, dtype=np.int32).reshape(2, 16, 16)


def place():
    return jax.lax.axis_index("core"), jax.lax.axis_index("subcore")


def shifted_copy(shift):
    def kernel(x_hbm, o_hbm, row):
        core, subcore = place()
        pltpu.sync_copy(x_hbm.at[core, subcore + shift], row)
        pltpu.sync_copy(row, o_hbm.at[core, subcore])

    scratch = [pltpu.VMEM((16,), np.int32)]
    return pl.kernel(kernel, shape(2, 16, 16), mesh=vectors(2, 16), scratch_types=scratch), (ROWS,)


@pytest.mark.parametrize("target", CHIPS)
def test_each_subcore_has_its_own_scratch(target):
    np.testing.assert_array_equal(proved_outputs(lambda: shifted_copy(0), target), ROWS)


def test_the_last_subcore_overruns():
    found = report(lambda: shifted_copy(1))
    assert found["verdict"] == "bounds"
    assert "subcore 15 of SparseCore 0" in found["text"]
