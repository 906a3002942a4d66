"""Proves small Pallas programs in this process, and gives the report whatever the verdict."""

import tempfile

import jax
import numpy as np
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

X = jax.ShapeDtypeStruct((32, 128), np.float32)
TILE = pltpu.VMEM(X.shape, X.dtype)
DMA = pltpu.SemaphoreType.DMA
ANY = pl.BlockSpec(memory_space=pl.ANY)
TensorCoreMesh = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh


def in_hbm(kernel, *scratch, **options):
    """A launch with one input and one output, both left in HBM."""
    return pl.pallas_call(
        kernel, X, in_specs=[ANY], out_specs=ANY, scratch_shapes=scratch, **options
    )


def prove(function, *arguments, waivers=(), target="tpu_v5e"):
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{waiver} because it is a test\n" for waiver in waivers)
        file.flush()
        try:
            return tessera.verify(function, *(arguments or [X]), target=target, waivers=file.name)
        except tessera.VerificationError as error:
            return {**error.report, "text": str(error)}


def objects(report):
    """The buffers and semaphores that the findings are about."""
    return {finding.get("buffer") or finding.get("semaphore") for finding in report["findings"]}
