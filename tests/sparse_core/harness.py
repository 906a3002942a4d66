"""Proves and simulates a function in this process.

A mesh asks for the chip as it is made, so each of these takes a `build` that gives the function and
its arguments, as a file for the command does.
"""

import jax
import jax.numpy as jnp
import numpy as np
import tessera
from jax.experimental.pallas import tpu_sc as plsc

from tests.harness import cli  # noqa: F401 (it has the IR validated)

CHIPS = ["tpu_v5p", "tpu_v6e", "tpu_7x"]


def shape(*dims, dtype=jnp.int32):
    return jax.ShapeDtypeStruct(dims, dtype)


def lanes():
    return plsc.get_sparse_core_info().num_lanes


def vectors(cores=1, subcores=1):
    return plsc.VectorSubcoreMesh(
        core_axis_name="core", subcore_axis_name="subcore", num_cores=cores, num_subcores=subcores
    )


def scalars(cores=1):
    return plsc.ScalarSubcoreMesh(axis_name="core", num_cores=cores)


def report(build, target="tpu_7x", devices=None, **options):
    """The JSON verdict, whatever it is, with the message of any other than `ok` as "text"."""
    with tessera.target(target, devices=devices):
        function, arguments = build()
        try:
            return {**tessera.verify(function, *arguments, **options), "text": ""}
        except tessera.VerificationError as error:
            return {**error.report, "text": str(error)}
        except tessera.InconclusiveError as error:
            return {"verdict": "inconclusive", "text": str(error)}


def proved_outputs(build, target="tpu_7x", devices=None, **options):
    """What the simulation gives, as NumPy's arrays. It raises unless the proof is `ok` too."""
    with tessera.target(target, devices=devices, **options) as proofs:
        function, arguments = build()
        outputs = jax.tree.map(np.asarray, jax.jit(function)(*arguments))
    assert proofs
    return outputs
