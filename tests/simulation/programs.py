"""Exports a function in this process, to spare the command a Python of its own."""

import inspect
import json
import os

import jax
import jax.numpy as jnp
from tessera import _export, _target

from tests.harness import cli

CHIPS = {
    row["name"]: _target.Chip.from_row(row)
    for row in json.loads(cli.tessera("targets", "--json").stdout)
    if row["family"] == "tpu"
}


def shape(*dims, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(dims, dtype)


def export(folder, function, *arguments, target="tpu_v5e"):
    path = str(folder / "program.tsx")
    origin = _export.Origin(os.path.abspath(__file__), [os.getcwd()])
    _export.export(lambda: (function, arguments), CHIPS[target], path, {}, origin)
    return path


def run(folder, function, *arguments, target="tpu_v5e", status=0):
    path = export(folder, function, *arguments, target=target)
    return cli.tessera("run", path, "--target", target, "-o", folder, status=status)


def line_of(function, text):
    """The number of the one line of `function` that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    (number,) = [first + i for i, line in enumerate(lines) if text in line]
    return number


def on_each_device(function, mesh):
    spec = jax.P(mesh.axis_names)
    return jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)


def ring(devices):
    return jax.make_mesh((devices,), ("x",), axis_types=(jax.sharding.AxisType.Auto,))
