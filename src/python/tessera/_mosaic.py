"""Brings Mosaic modules to the one form that src/pallas/mosaic.c reads."""

import contextlib

from jax._src.lib import tpu
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

from tessera import _stablehlo as hlo

_VERSION = 11
_SERIALISE = f"mosaic-serde{{serialize=true target-version={_VERSION}}}"
_DESERIALISE = "mosaic-serde{serialize=false}"


def _convert(module: hlo.Op, *passes: str) -> hlo.Op:
    copy = module.clone(ip=False).operation
    PassManager.parse(f"builtin.module({','.join(passes)})").run(copy)
    return copy


def normalise(source: bytes) -> bytes:
    """The module as generic text, which every MLIR reads; bytecode changes with each.

    A module that jaxlib cannot take back to our version keeps its own, and C judges it.
    """
    with mlir.make_ir_context() as context:
        tpu.register_dialect(context)
        context.allow_unregistered_dialects = True
        parsed = ir.Module.parse(source)
        module = parsed.operation
        if not any(op.name.startswith("stable_mosaic.") for op in hlo.children(module)):
            module = _convert(module, _SERIALISE)
        elif module.attributes["stable_mosaic.version"].value != _VERSION:
            with contextlib.suppress(ir.MLIRError):
                module = _convert(module, _DESERIALISE, _SERIALISE)
        return str(module.get_asm(enable_debug_info=True, print_generic_op_form=True)).encode()
