"""A finding is at the kernel's own lines, however JAX came to trace the kernel."""

import jax
import jax.extend.core
import numpy as np
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.interpreters import mlir

from tests.sparse_core.harness import report, vectors

X = np.ones((2, 16), np.float32)


def both_write_one_row(x):
    def kernel(x_hbm, o_hbm, row):
        pltpu.sync_copy(x_hbm.at[jax.lax.axis_index("subcore")], row)
        pltpu.sync_copy(row, o_hbm.at[0])

    scratch = [pltpu.VMEM((16,), x.dtype)]
    out = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.kernel(kernel, out_type=out, mesh=vectors(1, 2), scratch_types=scratch)(x)


def in_a_lowering_rule():
    primitive = jax.extend.core.Primitive("rows")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, mlir.lower_fun(both_write_one_row, multiple_results=False))
    return lambda x: primitive.bind(x)  # noqa: PLW0108 (the call needs a line of the user's)


def in_a_backward_rule():
    function = jax.custom_vjp(lambda x: x)
    function.defvjp(lambda x: (x, None), lambda _, g: (both_write_one_row(g),))
    return lambda x: jax.vjp(function, x)[1](x)[0]


def assert_names_the_copy(text):
    heading, quoted = text.splitlines()[:2]
    assert "lines_test.py" in heading and "error: race" in heading
    assert quoted.endswith("pltpu.sync_copy(row, o_hbm.at[0])")


@pytest.mark.parametrize("way", [in_a_lowering_rule, in_a_backward_rule])
def test_a_kernel_that_a_rule_makes_keeps_its_lines(way):
    assert_names_the_copy(report(lambda: (way(), [X]))["text"])
    with tessera.target("tpu_7x"), pytest.raises(tessera.VerificationError) as raised:
        jax.jit(way())(X)
    assert_names_the_copy(str(raised.value))
