"""What the tests' Pallas kernels have in common."""

import inspect

import jax
import jax.numpy as jnp
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

TARGET = "tpu_v5e"
HBM = pl.BlockSpec(memory_space=pl.ANY)
VMEM = pl.BlockSpec(memory_space=pltpu.VMEM)
SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)
DMA = pltpu.SemaphoreType.DMA


def shape(*dims, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(dims, dtype)


def call(kernel, out_shape, in_specs, out_specs=VMEM, scratch=(), **options):
    return pl.pallas_call(
        kernel, out_shape, in_specs=in_specs, out_specs=out_specs, scratch_shapes=scratch, **options
    )


def simulate(fn, *args):
    return tessera.simulate(fn, *args, target=TARGET)


def verify(fn, *args, **options):
    return tessera.verify(fn, *args, target=TARGET, **options)


def line_of(function, text):
    """The number of the one line of `function` that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    (number,) = [first + i for i, line in enumerate(lines) if text in line]
    return number


def expect_finding(verdict, line, fn, *args):
    """Returns the finding of this kind that names the line."""
    with pytest.raises(tessera.VerificationError) as raised:
        verify(fn, *args)
    report = raised.value.report
    assert report["verdict"] == verdict, raised.value
    matches = [
        finding
        for finding in report["findings"]
        if finding["kind"] == verdict and line in [place["line"] for place in finding["locations"]]
    ]
    assert matches, f"line {line} is not named in:\n{raised.value}"
    return matches[0]
