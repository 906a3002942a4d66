"""Pallas Mosaic GPU kernels through the command, the API and the plugin."""

import re
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mgpu
from jax.experimental.pallas import mosaic_gpu as plgpu
from tessera._jax import mlir, private

from tests.gpu_python import exported
from tests.gpu_python.exported import GPU, KERNELS, line_of
from tests.gpu_python.kernels import pipeline, staged_matmul, stream
from tests.harness import cli

X = np.arange(128, dtype=np.float32)


def increment(x_gmem, y_gmem):
    y_gmem[...] = x_gmem[...] + 1


def finding(fn, args):
    with pytest.raises(tessera.VerificationError) as raised:
        tessera.verify(fn, *args, target=GPU)
    return raised.value


@pytest.mark.parametrize("semantics", ["Lane", "Warpgroup"])
def test_a_stream_is_right_until_its_wait_is_dropped(semantics):
    fn, (x,) = stream.build(semantics=semantics)
    np.testing.assert_array_equal(tessera.simulate(fn, x, target=GPU), 2 * np.asarray(x) + 1)
    assert tessera.verify(fn, x, target=GPU)["scope"]["inputs"] == "all"
    error = finding(*stream.build(waits=False, semantics=semantics))
    lines = {line_of(stream.__file__, text) for text in ("gmem_to_smem(", "x_smem[...] * 2")}
    assert error.report["verdict"] == "race" and lines <= cli.lines_named(error.report)
    assert re.search("race on .*x_smem", str(error))


def test_a_stage_that_is_refilled_under_a_wgmma_is_a_race(tmp_path):
    source = KERNELS / "staged_matmul.py"
    a, b = map(np.float32, staged_matmul.build()[1])
    np.testing.assert_array_equal(cli.run(source, tmp_path, target=GPU)[0], a @ b)
    assert cli.report_of(source, target=GPU)["verdict"] == "ok"
    report = cli.report_of(source, "-D", "in_flight=2", target=GPU)
    assert report["verdict"] == "race"
    assert line_of(source, "plgpu.wgmma(") in cli.lines_named(report)
    assert "plgpu.wgmma(acc, a_smem.at[slot]" in report["text"]


def test_host_ops_and_a_loop_stand_around_a_launch():
    fn, (x, _) = pipeline.build()
    expected = 2 * (2 * (2 * (np.asarray(x) + 1) + 1) + 1)
    np.testing.assert_array_equal(tessera.simulate(fn, x, 3, target=GPU), expected.sum(axis=1))
    assert tessera.verify(fn, x, 2, target=GPU)["verdict"] == "ok"


def test_an_export_has_the_users_names_and_lines_and_is_the_same_from_any_folder(tmp_path):
    files = []
    for folder in (tmp_path / "here", tmp_path / "and/there"):
        folder.mkdir(parents=True)
        header = exported.header(shutil.copy(KERNELS / "pipeline.py", folder), folder)
        files.append((folder / "program.tsx").read_bytes())
    assert files[0] == files[1] and list(header["sources"]) == ["pipeline.py"]
    (step,) = exported.launches(header["program"])
    assert [array["name"] for array in step["launch"]["arrays"]] == ["x_gmem", "y_gmem"]
    assert {"x_tile", "y_tile"} <= {part["name"] for part in step["launch"]["shared"]}
    parts = re.split(rb"\.loc\s+\d+ (\d+)", files[0])
    lines = {
        int(n)
        for n, code in zip(parts[1::2], parts[2::2])
        if re.search(rb"cp\.async|try_wait", code)
    }
    assert lines == {line_of(pipeline.__file__, "plgpu.emit_pipeline(")}


def test_a_reference_is_updated_in_place_and_its_old_value_is_kept():
    def fn(x):
        total = jax.new_ref(x)

        def add(x_gmem, y_gmem):
            total[...] += x_gmem[...]
            y_gmem[...] = x_gmem[...] + 1

        y = plgpu.kernel(add, out_type=x)(x)
        return x, y, total[...]

    np.testing.assert_array_equal(tessera.simulate(fn, X, target=GPU), [X, X + 1, 2 * X])


def test_an_array_that_is_closed_over_is_no_argument():
    table = jnp.asarray(X[::-1])
    y = tessera.simulate(lambda x: plgpu.kernel(increment, out_type=X)(x * table), X, target=GPU)
    np.testing.assert_array_equal(y, X * X[::-1] + 1)


def test_host_ops_need_none_of_cudas_libraries():
    def fn(key):
        matrix = jnp.linalg.cholesky(4 * jnp.eye(128))
        return plgpu.kernel(increment, out_type=X)(matrix @ jax.random.uniform(key, (128,)))

    expected = 2 * jax.random.uniform(jax.random.key(0), (128,)) + 1
    np.testing.assert_allclose(tessera.simulate(fn, jax.random.key(0), target=GPU), expected, 1e-6)


def test_a_kernel_that_is_written_without_pallas_has_its_lines_too():
    def body(context, source, target, scratch):
        tile, loaded = scratch
        context.async_copy(src_ref=source, dst_ref=tile, barrier=loaded)
        early = mgpu.FragmentedArray.load_strided(tile)
        loaded.wait()
        early.store_untiled(target)

    x = jax.ShapeDtypeStruct((64, 64), jnp.float32)
    with tessera.target(GPU), mlir.new_context(), mlir.ir.Location.unknown():
        fn = mgpu.as_gpu_kernel(body, (1, 1, 1), (128, 1, 1), x, x, (x, mgpu.TMABarrier()))
    first = body.__code__.co_firstlineno
    assert cli.lines_named(finding(fn, (x,)).report) >= {first + 2, first + 3}


def test_a_kernel_for_pallas_on_triton_is_refused_by_name():
    from jax.experimental.pallas import triton as pltriton

    fn = pl.pallas_call(increment, X, compiler_params=pltriton.CompilerParams())
    with pytest.raises(tessera.InconclusiveError, match="that XLA compiles with Triton"):
        tessera.verify(fn, X, target=GPU)


@pytest.mark.parametrize("name", private.GPU_NAMES, ids=str)
def test_a_private_name_that_is_gone_is_named(name, monkeypatch):
    fn, (x,) = stream.build()
    monkeypatch.delattr(*name.owner())
    with pytest.raises(tessera.TesseraError, match=f"has no {name}, "):
        tessera.verify(fn, x, target=GPU)


def test_the_plugin_runs_tests_that_ask_for_a_gpu(tmp_path):
    printed = exported.run_pytest(
        tmp_path,
        """
import jax, numpy as np, pytest
from tests.gpu_python.kernels import stream

pytestmark = pytest.mark.skipif(jax.devices("gpu")[0].compute_capability != "9.0", reason="no H100")

def test_right():
    fn, (x,) = stream.build()
    np.testing.assert_array_equal(fn(x), 2 * x + 1)

def test_racy():
    fn, (x,) = stream.build(waits=False)
    jax.jit(fn)(x)
""",
    )
    assert "1 failed, 1 passed" in printed and re.search("race on .*x_smem", printed), printed


def test_inputs_are_drawn_from_a_precondition():
    def pick(at_gmem, x_gmem, y_gmem):
        y_gmem[...] = x_gmem[at_gmem[1]]

    def fn(steps, x):
        return plgpu.kernel(pick, out_type=jax.ShapeDtypeStruct(X.shape, X.dtype))(
            steps.cumsum(), x
        )

    def verify(most):
        def requires(steps, x):
            return jnp.all((steps >= 0) & (steps <= most))

        return tessera.verify(
            fn, np.int32([0, 1]), np.stack([X] * 3), target=GPU, requires=requires
        )

    scope = verify(1)["scope"]
    assert (scope["inputs"], scope["samples"]) == ("given", 3)
    with pytest.raises(tessera.VerificationError) as raised:
        verify(2)
    assert raised.value.report["verdict"] == "bounds"
