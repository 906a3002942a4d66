"""Brings Mosaic modules to a form that src/pallas/mosaic.c reads."""

import re
from typing import Any

from tessera import _stablehlo as hlo
from tessera._export.places import place_of
from tessera._jax import mlir
from tessera._jax.mlir import ir

# The versions that src/pallas/versions.c knows.
OLDEST = 11
NEWEST = 20


def _version(module: Any) -> int:
    return int(module.attributes["stable_mosaic.version"].value)


def _convert(module: Any, known: int) -> Any:
    """The module in that version; or as it is, if jaxlib fails and blames none of its ops."""
    try:
        return mlir.reserialise_mosaic(module, known)
    except ir.MLIRError as error:
        for each in error.error_diagnostics:
            blamed = re.search(
                r'"(?:stable_mosaic\.)?([\w.]+)"\(', " ".join(n.message for n in each.notes)
            )
            if blamed and blamed[1] != "builtin.module":
                there = (op for op in hlo.descendants(module) if op.location == each.location)
                raise hlo.UnsupportedError(
                    f"this {blamed[1]} is not modelled, since it has no form in Mosaic version "
                    f"{known}: {each.message}",
                    place_of(next(there, module)),
                ) from None
    return module


def normalise(source: bytes) -> bytes:
    """The module as generic text, which every MLIR reads; bytecode changes with each.

    A module of a version that C knows is left in it. Any other is taken to the nearest that C
    knows. An op that prevents that is refused here, and a version that jaxlib lacks by C.
    """
    with mlir.mosaic_context():
        parsed = ir.Module.parse(source)
        module = parsed.operation
        if not any(op.name.startswith("stable_mosaic.") for op in hlo.children(module)):
            module = mlir.serialise_mosaic(module)
        known = min(max(_version(module), OLDEST), NEWEST)
        if known != _version(module):
            module = _convert(module, known)
        return str(module.get_asm(enable_debug_info=True, print_generic_op_form=True)).encode()
