"""jaxlib 0.7.2 is the last with Mosaic's layout passes, and they accept every case it can read."""

from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager
from jaxlib.mosaic.python import tpu

from tests.tpu import cases, steps

GENERATION = "hardware-generation=5"
PASSES = [
    "mosaic-serde{serialize=false}",
    f"func.func(tpu-infer-memref-layout{{{GENERATION}}})",
    f"func.func(tpu-canonicalize-mosaic{{{GENERATION}}})",
    "canonicalize",
    "cse",
    f"func.func(tpu-infer-vector-layout{{{GENERATION}}})",
    f"func.func(tpu-relayout-insertion{{{GENERATION}}})",
    f"func.func(tpu-apply-vector-layout{{{GENERATION} max-sublanes-in-scratch=16}})",
]
NEWEST_READABLE_VERSION = 8
TOO_NEW = ("annotate",)


def downgrade(text):
    """Versions 9 to 11 only added two flags, both false in what we write."""
    for flag in (", strict_ordering = false", "add = false, "):
        text = text.replace(flag, "")
    return text.replace("version = 11 :", f"version = {NEWEST_READABLE_VERSION} :")


def is_readable(case):
    on_sparse_core = case.targets == cases.SPARSE
    return not on_sparse_core and not any(name in case.source for name in TOO_NEW)


@cases.each_case(cases.ONE_AND_TWO_CORES, is_readable)
def test_layout_passes(case, target, tmp_path):
    path = steps.compile_to(tmp_path, case.source, target, case.params)
    for body in steps.bodies(path.read_text()):
        with mlir.make_ir_context() as context:
            tpu.register_dialect(context)
            context.allow_unregistered_dialects = True
            module = ir.Module.parse(downgrade(str(ir.Module.parse(body))))
            PassManager.parse(f"builtin.module({','.join(PASSES)})").run(module.operation)
            assert module.operation.verify()
