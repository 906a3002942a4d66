"""Kernels of one vector subcore, whose inputs and outputs are copied to and from its VMEM."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.sparse_core.harness import proved_outputs, report, shape, vectors

LANES = 16  # of 7x
IOTA = np.arange(LANES, dtype=np.int32)
VECTOR = shape(LANES)


def builder(body, inputs, outputs, scratch=(), layout_passes=False):
    """`body` takes a reference for each input, output and scratch array."""
    arrays = [*inputs, *outputs]

    def kernel(*refs):
        far, near = refs[: len(arrays)], refs[len(arrays) :]
        for i in range(len(inputs)):
            pltpu.sync_copy(far[i], near[i])
        body(*near)
        for i in range(len(inputs), len(arrays)):
            pltpu.sync_copy(near[i], far[i])

    def build():
        function = pl.kernel(
            kernel,
            list(outputs),
            mesh=vectors(),
            scratch_types=[pltpu.VMEM(a.shape, a.dtype) for a in [*arrays, *scratch]],
            compiler_params=pltpu.CompilerParams(needs_layout_passes=layout_passes),
        )
        return function, inputs

    return build


def check(body, inputs, expected, target="tpu_7x", **options):
    """The kernel is proved, and gives the `expected` arrays."""
    outputs = [jax.ShapeDtypeStruct(e.shape, e.dtype) for e in expected]
    found = proved_outputs(builder(body, inputs, outputs, **options), target)
    for i, (actual, wanted) in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_array_equal(actual, wanted, err_msg=f"output {i}")


def judge(body, *inputs, scratch=(), output=VECTOR):
    """The report on a kernel with one output."""
    return report(builder(body, inputs, [output], scratch))


def i32(values):
    return np.asarray(values, np.int32)
