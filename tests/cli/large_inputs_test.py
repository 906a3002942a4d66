"""Large arrays are used where they lie in their files."""

import os
import resource
import sys

import numpy as np
import pytest

from tests.harness import cli

FIRST_ROWS = """
param ROWS = 8
kernel first_rows(x: f32[ROWS, 128]) -> (y: f32[8, 128]) {
  sync_copy(x[0 +: 8], y)
}
"""

SUM_OF_NEGATED = """
import jax
from jax.experimental import pallas as pl

def kernel(x, y, out):
    out[...] = x[...] + y[...]

def build():
    shape = jax.ShapeDtypeStruct((4096, 128), "float32")
    return (lambda x, y: pl.pallas_call(kernel, shape)(-x, y)), (shape, shape)
"""


def test_the_unread_part_of_a_4_gib_input_takes_no_memory(tmp_path):
    rows = 1 << 23
    source, path = tmp_path / "first_rows.tes", tmp_path / "x.npy"
    source.write_text(FIRST_ROWS)
    array = np.lib.format.open_memmap(path, "w+", np.float32, (rows, 128))  # a sparse file
    array[:8] = 7
    array.flush()
    flags = "-D", f"ROWS={rows}", "--in", path
    assert cli.verify(source, *flags)["verdict"] == "ok"
    np.testing.assert_array_equal(cli.run(source, tmp_path, *flags)[0], np.full((8, 128), 7))
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 1024**2  # KiB


def test_an_input_that_is_cut_short_during_the_run_is_an_error(tmp_path):
    source, program, python = (tmp_path / name for name in ("sum.py", "sum.tsx", "python"))
    source.write_text(SUM_OF_NEGATED)
    cli.tessera("export", source, "--target=tpu_v5e", "-o", program)
    flags = cli.input_flags(tmp_path, np.ones((2, 4096, 128), np.float32))
    # The negation starts Python after both inputs are open, and before the kernel reads the second.
    python.write_text(f'#!/bin/sh\n: >{flags[-1]}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    env = {**os.environ, "TESSERA_PYTHON": str(python)}
    out = tmp_path / "out"
    done = cli.tessera("run", program, "--target=tpu_v5e", "-o", out, *flags, status=2, env=env)
    assert "an input file was cut short" in done.stderr
    assert not out.exists()


@pytest.mark.parametrize("spec", ["'x'", "None, 'x'", "None, None, 'x'", ""])
@pytest.mark.parametrize("in_place", [False, True])
def test_each_device_gets_its_part_and_the_file_is_not_changed(tmp_path, spec, in_place):
    source = tmp_path / "double.py"
    source.write_text(f"""
import jax
from jax.experimental import pallas as pl

def kernel(x, y):
    y[...] = 2 * x[...]

def double(x):
    aliases = {{0: 0}} if {in_place} else {{}}
    return pl.pallas_call(kernel, x, input_output_aliases=aliases)(x)

def build():
    mesh, spec = jax.sharding.Mesh(jax.devices(), ("x",)), jax.P({spec})
    fn = jax.shard_map(double, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    return fn, (jax.ShapeDtypeStruct((2, 512, 256), "float32"),)
""")
    x = np.arange(2 * 512 * 256, dtype=np.float32).reshape(2, 512, 256)
    np.testing.assert_array_equal(cli.run(source, tmp_path, "--devices", 2, inputs=[x])[0], 2 * x)
    np.testing.assert_array_equal(np.load(tmp_path / "in0.npy"), x)
