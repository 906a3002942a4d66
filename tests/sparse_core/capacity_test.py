"""A vector subcore's buffers must fit its own VMEM, whose size is that in JAX's tpu_info.py."""

import numpy as np
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.sparse_core.harness import report, scalars, shape, vectors

ROW = np.zeros(16, np.int32)


def holding(*scratch, scoped=()):
    def build():
        def kernel(x_hbm, o_hbm, *_):
            for each in scoped:
                pl.run_scoped(lambda buf: pltpu.sync_copy(x_hbm, buf.at[0]), each)
            pltpu.sync_copy(x_hbm, o_hbm)

        return pl.kernel(kernel, shape(16), mesh=vectors(1, 1), scratch_types=scratch), (ROW,)

    return build


def rows(kib, space=pltpu.VMEM):
    """Narrow enough that a TensorCore's tiles would pad it to eight times the size."""
    return space((16 * kib, 16), np.int32)


@pytest.mark.parametrize("target, kib", [("tpu_v5p", 512), ("tpu_v6e", 256), ("tpu_7x", 512)])
def test_the_limit_is_the_chips(target, kib):
    assert report(holding(rows(kib - 1), rows(1)), target)["verdict"] == "ok"
    with pytest.raises(tessera.TesseraError, match=f"a vector subcore of {target} has {kib} KiB"):
        report(holding(rows(kib), rows(1)), target)


def test_scopes_count_while_they_last():
    assert report(holding(rows(200), scoped=[rows(300), rows(300)]))["verdict"] == "ok"
    with pytest.raises(tessera.TesseraError, match="needs 600 KiB of VMEM"):
        report(holding(rows(300), scoped=[rows(300)]))


def test_shared_memory_is_not_a_subcores():
    assert report(holding(rows(1024, pltpu.VMEM_SHARED)))["verdict"] == "ok"


@pytest.mark.parametrize("scalar_first", [True, False])
def test_each_kind_of_core_counts_its_own_buffers(scalar_first):
    def copy(x_hbm, o_hbm, _):
        pltpu.sync_copy(x_hbm, o_hbm)

    def idle(*_):
        pass

    def build(kib):
        scalar_mesh, vector_mesh = scalars(), vectors()
        order = slice(None, None, 1 if scalar_first else -1)
        kernel = pl.kernel(
            [copy, idle][order],
            shape(16),
            mesh=[scalar_mesh, vector_mesh][order],
            scratch_types=[rows(kib) @ vector_mesh],
        )
        return kernel, (ROW,)

    assert report(lambda: build(512))["verdict"] == "ok"
    with pytest.raises(tessera.TesseraError, match="a vector subcore of tpu_7x has 512 KiB"):
        report(lambda: build(513))
