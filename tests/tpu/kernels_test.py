"""Every case is proved, computes what NumPy does, and is a module that jaxlib accepts."""

import numpy as np
import pytest
from jax._src.interpreters import mlir
from jax._src.lib import tpu
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

from tests.tpu import cases, steps


@cases.each_case(cases.ONE_AND_TWO_CORES)
def test_is_proved(case, target, tmp_path):
    report = steps.verify(tmp_path, case.source, target, case.params, case.inputs)
    assert report["verdict"] == "ok", report


@cases.each_case(cases.ONE_AND_TWO_CORES)
def test_matches_numpy(case, target, tmp_path):
    outputs = steps.simulate(tmp_path, case.source, target, case.params, case.inputs)
    expected = case.reference(*case.inputs)
    for output, wanted in zip(
        outputs, expected if isinstance(expected, tuple) else [expected], strict=True
    ):
        np.testing.assert_allclose(
            output.astype(np.float64), wanted.astype(np.float64), 0, case.tolerance, strict=True
        )


def deserialise(body):
    module = ir.Module.parse(body)
    PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(module.operation)
    assert module.operation.verify()
    return str(module)


@cases.each_case(cases.ONE_AND_TWO_CORES)
def test_jaxlib_accepts(case, target, tmp_path):
    path = steps.compile_to(tmp_path, case.source, target, case.params)
    readable = path.with_suffix(".mosaic.mlir").read_text().split("// -----")
    with mlir.make_ir_context() as context:
        tpu.register_dialect(context)
        context.allow_unregistered_dialects = True
        assert ir.Module.parse(path.read_text()).operation.verify()
        if "annotate" in case.source:  # newer than this jaxlib; libtpu_test.py compiles it
            assert readable[0].count("tpu.annotate") == 2
            assert all(
                f"{hint} = true" in readable[0]
                for hint in ("no_store", "no_bank_conflict", "no_hazard")
            )
            return
        shipped = {deserialise(body) for body in steps.bodies(path.read_text())}
        assert shipped == {deserialise(text) for text in readable}
        assert shipped


@pytest.mark.parametrize("name", ["edges", "gather", "staged"])
def test_what_ships_compiles_again(name, tmp_path):
    path = steps.compile_to(tmp_path / "first", f"tests/tpu/kernels/{name}.tes", "tpu_v5p")
    module = path.with_suffix(".mosaic.mlir").rename(tmp_path / "module.mlir")
    again = steps.compile_to(tmp_path / "again", module, "tpu_v5p")
    assert len(steps.bodies(again.read_text())) == 1


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16"])
def test_narrow_arithmetic_is_numpys(dtype, tmp_path):
    source = f"""let T = {dtype}
    kernel k(x: T[2, 32, 128] in VMEM, n: i32[2] in SMEM) -> (y: T[6, 32, 128] in VMEM) {{
      let a, b = [load(x[0]), load(x[1])]
      y[0] = a * b; y[1] = min(a, b); y[2] = max(a, b); y[3] = a >> 1; y[4] = T(a < b)
      y[5] = min(T(n[0]), T(n[1]))
    }}"""
    numpy_type = dtype.replace("i", "int").replace("u", "uint")
    x = np.random.default_rng(0).integers(0, 1 << 16, (2, 32, 128)).astype(numpy_type)
    n = np.int32([200, 3])
    (y,) = steps.simulate(tmp_path, steps.write(tmp_path, source), "tpu_v5e", {}, [x, n])
    a, b = x
    least = np.full_like(a, n.astype(numpy_type).min())
    np.testing.assert_array_equal(y, [a * b, x.min(0), x.max(0), a >> 1, a < b, least])
