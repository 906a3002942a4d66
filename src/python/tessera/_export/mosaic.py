"""Brings Mosaic modules to the one form that src/pallas/mosaic.c reads."""

import contextlib

from tessera import _stablehlo as hlo
from tessera._jax import mlir
from tessera._jax.mlir import ir

_VERSION = 11


def normalise(source: bytes) -> bytes:
    """The module as generic text, which every MLIR reads; bytecode changes with each.

    A module that jaxlib cannot take back to our version keeps its own, and C judges it.
    """
    with mlir.mosaic_context():
        parsed = ir.Module.parse(source)
        module = parsed.operation
        if not any(op.name.startswith("stable_mosaic.") for op in hlo.children(module)):
            module = mlir.serialise_mosaic(module, _VERSION)
        elif module.attributes["stable_mosaic.version"].value != _VERSION:
            with contextlib.suppress(ir.MLIRError):
                module = mlir.reserialise_mosaic(module, _VERSION)
        return str(module.get_asm(enable_debug_info=True, print_generic_op_form=True)).encode()
