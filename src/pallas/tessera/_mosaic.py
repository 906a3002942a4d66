"""Brings Mosaic modules to the one version that src/pallas/mosaic.c reads."""

import io

from jax._src.lib import tpu
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

from tessera import _stablehlo as hlo

_VERSION = 11
_VERSION_ATTRIBUTE = "stable_mosaic.version"


def normalise(source: bytes | str) -> bytes:
    """Bytecode. A module that jaxlib cannot convert keeps its version, and C refuses it."""
    with mlir.make_ir_context() as context:
        tpu.register_dialect(context)
        context.allow_unregistered_dialects = True
        module = ir.Module.parse(source).operation
        passes = [f"mosaic-serde{{serialize=true target-version={_VERSION}}}"]
        if any(op.name.startswith("stable_mosaic.") for op in hlo.children(module)):
            version = ir.IntegerAttr(module.attributes[_VERSION_ATTRIBUTE]).value
            if version == _VERSION and isinstance(source, bytes):
                return source
            passes.insert(0, "mosaic-serde{serialize=false}")
        try:
            PassManager.parse(f"builtin.module({','.join(passes)})").run(module)
        except ir.MLIRError:
            if isinstance(source, bytes):
                return source
            raise
        bytecode = io.BytesIO()
        module.write_bytecode(bytecode, desired_version=0)
        return bytecode.getvalue()
