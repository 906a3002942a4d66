"""A simulation says where the NaN in its output arose."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli
from tests.simulation.programs import line_of, on_each_device, ring, run, shape


def ones(*changes, rows=8):
    """Ones, but for the given pairs of an index and a value."""
    x = np.ones((rows, 128), np.float32)
    for index, value in changes:
        x[index] = value
    return x


def warning(done):
    """The line and the text of the one warning."""
    ((line, text),) = re.findall(r"^\S+:(\d+):\d+: warning: (.*)$", done.stderr, re.MULTILINE)
    return int(line), text


def call(kernel, dtype=jnp.float32, **options):
    return pl.pallas_call(kernel, shape(8, 128, dtype=dtype), **options)


def scale(x_ref, o_ref):
    largest = jnp.abs(x_ref[...]).max(1, keepdims=True)
    scaled = x_ref[...] / largest
    o_ref[...] = (scaled + 1).astype(o_ref.dtype)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2])
def test_a_row_of_zeros(dtype, tmp_path):
    assert warning(run(tmp_path, call(scale, dtype), ones((7, 0)))) == (
        line_of(scale, "/ largest"),
        "this makes a NaN, by arith.divf of 0 and 0; it reaches out0[7, 0]",
    )


def test_an_inputs_nan_is_no_news_and_hides_no_other(tmp_path):
    assert run(tmp_path, call(scale), ones()).stderr == ""
    assert run(tmp_path, call(scale), ones(((2, 5), np.nan))).stderr == ""
    assert np.isnan(np.load(tmp_path / "out0.npy")[2]).all()
    done = run(tmp_path, call(scale), ones(((2, 5), np.nan), (4, 0)))
    assert warning(done)[1].endswith("out0[4, 0]")


def test_one_that_is_masked_away_is_not_blamed_and_of_two_the_first_is(tmp_path):
    def kernel(x_ref, o_ref):
        x = x_ref[...]
        masked = jnp.sqrt(-x)
        first = jnp.log(x)
        second = jax.lax.rsqrt(x)
        kept = jnp.where(jnp.isnan(masked), 0, masked)
        o_ref[...] = jnp.dot(second + kept + first, jnp.ones((128, 128)))

    line, text = warning(run(tmp_path, call(kernel), ones(((3, 9), -2))))
    assert line == line_of(kernel, "first =") and text.endswith("log of -2; it reaches out0[3, 0]")


def test_through_bits_memory_and_a_second_kernel(tmp_path):
    def make(x_ref, o_ref):
        root = jnp.sqrt(x_ref[...])
        o_ref[...] = pltpu.bitcast(root, jnp.int32)

    def take(x_ref, o_ref, scratch):
        pltpu.sync_copy(x_ref, scratch)
        o_ref[...] = pltpu.bitcast(scratch[...], jnp.float32) * 2

    second = call(take, scratch_shapes=[pltpu.VMEM((8, 128), jnp.int32)])
    done = run(tmp_path, lambda x: second(call(make, jnp.int32)(x)), ones((1, -1)))
    assert warning(done)[0] == line_of(make, "sqrt")


def test_a_nan_that_decides_a_branch_is_no_fault(tmp_path):
    def kernel(x_ref, o_ref):
        o_ref[...] = jnp.log(x_ref[...])
        pl.when(jnp.sum(o_ref[...]) > 0)(lambda: o_ref.__setitem__(..., x_ref[...]))

    assert warning(run(tmp_path, call(kernel), ones((1, -1))))[0] == line_of(kernel, "log")


def test_a_constant(tmp_path):
    def kernel(x_ref, o_ref):
        filled = jnp.where(x_ref[...] > 0, x_ref[...], jnp.nan)
        o_ref[...] = filled + 1

    line, text = warning(run(tmp_path, call(kernel), ones((1, -1))))
    assert line == line_of(kernel, "where") and "constant NaN" in text


def test_a_function_of_jaxs_is_blamed_at_the_call_that_did_it(tmp_path):
    def kernel(x_ref, o_ref):
        sound = jnp.remainder(x_ref[...], x_ref[...] + 1)
        broken = jnp.remainder(sound, x_ref[...])
        o_ref[...] = broken + sound

    assert warning(run(tmp_path, call(kernel), ones((1, 0))))[0] == line_of(kernel, "broken =")


def test_unwritten_memory(tmp_path):
    def accumulates(x_ref, o_ref, total):
        total[...] += x_ref[...]
        o_ref[...] = total[...]

    def writes_half(x_ref, o_ref):
        o_ref[:4] = x_ref[:4]

    function = call(accumulates, scratch_shapes=[pltpu.VMEM((8, 128), jnp.float32)])
    line, text = warning(run(tmp_path, function, ones()))
    assert line == line_of(accumulates, "+=")
    assert "total that nothing has written" in text and "shows unwritten memory as NaN" in text
    text = warning(run(tmp_path, call(writes_half), ones()))[1]
    assert text.endswith("shows unwritten memory as NaN; it reaches out0[4, 0]")


def test_a_host_op_between_kernels(tmp_path):
    def function(x):
        y = call(scale)(x)  # its last row is NaN, and is dropped
        y = jnp.where(jnp.isnan(y), 2, y)
        masked = jnp.sqrt(-y)
        root = jnp.sqrt(y - 1)
        return x, call(scale)(jnp.where(y < 0, masked, root)[::-1] + 1) * 3

    assert warning(run(tmp_path, function, ones((7, 0), ((1, 1), -1)))) == (
        line_of(function, "root ="),
        "this makes a NaN, outside the kernels; it reaches out1[6, 0]",
    )


def test_a_kernels_nan_through_a_collective(tmp_path):
    def shifted(x):
        return jax.lax.ppermute(call(scale)(x), "x", [(0, 1), (1, 0)]) * 2

    done = run(tmp_path, on_each_device(shifted, ring(2)), ones((3, 0), rows=16))
    line, text = warning(done)
    assert line == line_of(scale, "/ largest")
    assert text.endswith("(on device 0); it reaches out0[11, 0]")


ROOTS = """\
kernel roots(a: f32[128, 128], b: bf16[128, 128]) -> (c: f32[128, 128]) {
  parallel i in 2 {
    pipeline k in 1 (x = a[i * 64 +: 64, 0 +: 128], y = b[0 +: 128, 0 +: 128]) {
      let root = sqrt(load(x))
      c[i * 64 +: 64, 0 +: 128] = dot(bf16(root), y)
    }
  }
}
"""


@pytest.mark.parametrize(
    "target, place", [("tpu_v5e", "machine"), ("gpu_h100", "machine"), ("gpu_h100", "emulator")]
)
def test_the_language(target, place, tmp_path):
    (tmp_path / "roots.tes").write_text(ROOTS)
    inputs = [ones(((70, 3), -4), rows=128), ones(rows=128).astype(jnp.bfloat16)]
    flags = "--target", target, "--on", place, "-o", tmp_path, *cli.input_flags(tmp_path, inputs)
    line, text = warning(cli.tessera("run", tmp_path / "roots.tes", *flags))
    assert line == 4 and "sqrt of -4" in text and text.endswith("out0[70, 0]")
