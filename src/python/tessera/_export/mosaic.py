"""Brings Mosaic modules to a form that src/pallas/mosaic.c reads."""

import contextlib
from typing import Any

from tessera import _stablehlo as hlo
from tessera._jax import mlir
from tessera._jax.mlir import ir

# The versions that src/pallas/versions.c knows.
OLDEST = 11
NEWEST = 20


def _version(module: Any) -> int:
    return int(module.attributes["stable_mosaic.version"].value)


def normalise(source: bytes) -> bytes:
    """The module as generic text, which every MLIR reads; bytecode changes with each.

    A module of a version that C knows is left in it. Any other is taken to the nearest that C
    knows. If jaxlib cannot do that, it keeps its own, and C refuses it by name.
    """
    with mlir.mosaic_context():
        parsed = ir.Module.parse(source)
        module = parsed.operation
        if not any(op.name.startswith("stable_mosaic.") for op in hlo.children(module)):
            module = mlir.serialise_mosaic(module)
        known = min(max(_version(module), OLDEST), NEWEST)
        if known != _version(module):
            with contextlib.suppress(ir.MLIRError):
                module = mlir.reserialise_mosaic(module, known)
        return str(module.get_asm(enable_debug_info=True, print_generic_op_form=True)).encode()
