"""Triton and Gluon kernels through the command, the API and the plugin, in a Python with no JAX."""

import importlib.util
import re
import shutil

import numpy as np
import pytest
import tessera

from tests.gpu_python import exported
from tests.gpu_python.exported import GPU, KERNELS, line_of
from tests.gpu_python.kernels import triton_hosts as hosts
from tests.gpu_python.kernels import triton_kernels
from tests.harness import cli

TRANSPOSE = KERNELS / "triton_transpose.py"
HOSTS = KERNELS / "triton_hosts.py"
X = np.arange(512, dtype=np.float32)


@pytest.fixture(scope="module", autouse=True)
def h100():
    assert not importlib.util.find_spec("jax")
    with tessera.target(GPU):
        yield


def report(host, **options):
    try:
        return tessera.verify(lambda x: host(x, **options), X.copy())
    except tessera.VerificationError as error:
        return error.report


@pytest.mark.parametrize("case", triton_kernels.CASES)
def test_a_kernel_matches_numpy_and_is_proved_for_all_inputs(case):
    fn, args, reference = triton_kernels.CASES[case]
    expected = reference(*map(np.float32, args))
    np.testing.assert_allclose(tessera.simulate(fn, *args), expected, rtol=2e-3, atol=2e-3)
    assert tessera.verify(fn, *args)["scope"]["inputs"] == "all"


def test_two_blocks_that_write_one_tile_race():
    proof = cli.report_of(TRANSPOSE, target=GPU)
    assert proof["verdict"] == "ok" and "the host's Python makes the same launches" in str(proof)
    proof = cli.report_of(TRANSPOSE, "-D", "fixed=False", target=GPU)
    assert proof["verdict"] == "race" and cli.lines_named(proof) >= {line_of(TRANSPOSE, "tl.store")}
    assert "race on y" in proof["text"] and "tl.store(y + columns" in proof["text"]


def test_run_takes_inputs_and_gives_what_the_function_returns(tmp_path):
    (y,) = cli.run(HOSTS, tmp_path, "-D", "host=until_large", inputs=[3 * X], target=GPU)
    np.testing.assert_array_equal(y, np.r_[1, 3 * X[1:] + 2])
    flags = "-D", "host=strided", "-o", tmp_path, *cli.input_flags(tmp_path, [X[:8]])
    message = cli.tessera("run", HOSTS, "--target", GPU, *flags, status=2).stderr
    assert "holds float32[8], but the function takes float32[512]" in message


def test_views_share_their_base():
    np.testing.assert_array_equal(tessera.simulate(hosts.strided, X), X[::-2] + 1)
    halves = tessera.simulate(hosts.within_one_base, X.copy())
    np.testing.assert_array_equal(halves, np.r_[X[:256], X[:256] + 1])
    assert report(hosts.within_one_base)["verdict"] == "ok"
    assert report(hosts.within_one_base, shift=128)["verdict"] == "race"


def test_what_a_launch_leaves_unwritten_is_followed_through_the_next():
    assert report(hosts.through_scratch)["verdict"] == "ok"
    assert report(hosts.through_scratch, stride=256)["verdict"] == "uninit"


def test_a_launch_that_only_a_result_leads_to_is_proved():
    assert report(hosts.until_large)["verdict"] == "ok"
    assert report(hosts.until_large, stride=64)["verdict"] == "race"


def test_every_configuration_of_an_autotuner_is_proved():
    np.testing.assert_array_equal(tessera.simulate(hosts.tuned, X), X + 1)
    assert report(hosts.tuned)["verdict"] == "ok"
    assert report(hosts.tuned, strides=(128, 32))["verdict"] == "race"


def test_a_launch_that_cannot_be_simulated_is_reported(tmp_path):
    assert report(hosts.past_the_end)["verdict"] == "bounds"
    flags = "--target", GPU, "-D", "host=past_the_end", "-o", tmp_path
    assert "triton_hosts.py:" in cli.tessera("run", HOSTS, *flags, status=1).stderr


def test_the_last_launch_is_not_simulated_for_a_proof():
    y = np.zeros_like(X)
    tessera.verify(hosts.plus_one, X, y)
    assert not y.any()


def test_an_export_is_the_same_from_any_folder(tmp_path):
    files = []
    for folder in (tmp_path / "here", tmp_path / "and/there"):
        folder.mkdir(parents=True)
        header = exported.header(shutil.copy(TRANSPOSE, folder), folder)
        files.append((folder / "program.tsx").read_bytes())
    assert files[0] == files[1]
    (step,) = exported.launches(header["program"])
    assert [(a["name"], a["use"]) for a in step["launch"]["arrays"]] == [
        ("x", "in"),
        ("y", "inout"),
    ]


def test_the_code_of_tritons_library_has_the_line_that_calls_it(tmp_path):
    exported.header(KERNELS / "triton_kernels.py", tmp_path, "-D", "case=softmax")
    parts = re.split(rb"\.loc\s+\d+ (\d+)", (tmp_path / "program.tsx").read_bytes())
    lines = {int(line) for line, code in zip(parts[1::2], parts[2::2]) if b"shfl.sync" in code}
    calls = ("tl.max(row, 0)", "tl.sum(powers, 0)")
    assert lines == {line_of(triton_kernels.__file__, call) for call in calls}


def test_a_pointer_that_is_a_number_is_refused():
    def fn(x):
        compiled = hosts.add_one.warmup(x, x, 2, 512, 128, 128, grid=(4,))
        compiled[4, 1, 1](x.ctypes.data, x, 2, 512, 128, 128)

    with pytest.raises(tessera.InconclusiveError, match="a pointer that is given as int"):
        tessera.verify(fn, X)


def test_the_plugin_fails_only_the_test_with_a_race(tmp_path):
    printed = exported.run_pytest(
        tmp_path,
        """
import numpy as np, triton
from tests.gpu_python.kernels.triton_transpose import build

assert triton.runtime.driver.active.get_current_target().arch == 90

def test_right():
    fn, (x,) = build()
    np.testing.assert_array_equal(fn(x), x.T)

def test_racy():
    fn, (x,) = build(fixed=False)
    fn(x)
""",
    )
    assert "1 failed, 1 passed" in printed and "race on y" in printed, printed


def test_a_recording_takes_no_precondition(tmp_path):
    source = tmp_path / TRANSPOSE.name
    source.write_text(TRANSPOSE.read_text() + "def requires(*args): return True\n")
    refused = cli.tessera("verify", source, "--target", GPU, status=2).stderr
    assert f".py:{line_of(source, 'def requires')}:1: error: a function that launches" in refused
    fn, args, _ = next(iter(triton_kernels.CASES.values()))
    with pytest.raises(tessera.TesseraError, match="takes no precondition"):
        tessera.verify(fn, *args, requires=lambda *_: True)
    with pytest.raises(tessera.TesseraError, match="fitted no computation"):
        with tessera.target(GPU, requires=lambda *_: True):
            fn(*args)
