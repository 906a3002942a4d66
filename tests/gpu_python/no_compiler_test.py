"""What needs neither JAX's CUDA plugin nor Triton."""

import ctypes
import subprocess
import sys

import jax
import pytest
import tessera
from tessera import _launches
from tessera._jax import gpu_compiler
from tessera._triton import tails, writes

from tests.gpu_python.exported import GPU, KERNELS
from tests.harness import cli


def test_a_python_with_no_cuda_plugin_is_told_what_to_install():
    message = cli.tessera("verify", KERNELS / "stream.py", "--target", GPU, status=2).stderr
    assert f"pip install jax-cuda13-plugin=={jax.__version__} jax-cuda13-pjrt==" in message
    assert "nvidia-cuda-nvcc" in message and "Traceback" not in message


@pytest.mark.parametrize("target, advice", [("tpu_v5e", "has it\n"), (GPU, "Triton and NumPy\n")])
def test_a_python_with_no_packages_is_told_what_it_needs(tmp_path, monkeypatch, target, advice):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    monkeypatch.setenv("TESSERA_PYTHON", str(bare))
    message = cli.tessera("verify", KERNELS / "stream.py", "--target", target, status=2).stderr
    assert "has no JAX" in message and message.endswith(advice)


def test_jax_sees_an_h100_only_inside_a_target():
    with tessera.target(GPU):
        (device,) = jax.devices("cuda")
        assert (jax.default_backend(), device.platform) == ("gpu", "gpu")
        assert (device.compute_capability, device.core_count) == ("9.0", 132)
        assert "H100" in device.device_kind
        assert (
            "negate"
            in jax.jit(lambda x: -x).trace(1.0).lower(lowering_platforms=("gpu",)).as_text()
        )
        with pytest.raises(RuntimeError):
            jax.devices("tpu")
    assert jax.default_backend() == "cpu" and not hasattr(jax.devices()[0], "core_count")
    with pytest.raises(RuntimeError):
        jax.devices("cuda")


def test_the_made_library_exports_callbacks(tmp_path):
    """In a process of its own, since it takes the name of the driver."""
    script = f"""
import ctypes, runpy
library = runpy.run_path({gpu_compiler.__file__!r})["_library"]
functions = {{"twice": lambda x: 2 * x, "negated": lambda x: -x}}
kept = {{name: ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(f) for name, f in functions.items()}}
with open("made.so", "wb") as file:
    file.write(library({{name: ctypes.cast(f, ctypes.c_void_p).value for name, f in kept.items()}}))
ctypes.CDLL("./made.so")
driver = ctypes.CDLL("libcuda.so.1")
print(driver.twice(21), driver.negated(3), hasattr(driver, "cuInit"))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "42 -3 False\n"
    assert not hasattr(ctypes.CDLL(None), "twice")


def test_parts_of_shared_memory_that_overlap_become_one():
    parts = [("b", 0, 64), ("a", 0, 32), ("c", 48, 32), ("a", 80, 8), ("a", 88, 8), ("none", 96, 0)]
    assert [tuple(part.values()) for part in _launches.shared_parts(parts)] == [
        ("a|b|c", 0, 80),
        ("a", 80, 8),
        ("a_2", 88, 8),
    ]


def test_files_of_ptx_are_renamed_whatever_they_hold():
    ptx = '\t.file\t1 "/a/caf\\303\\251.py", 17, 4\n.file 2 "/b" "q\\"uote.py"\nret;'
    assert _launches.files_in(ptx) == ["/a/café.py", '/b/q"uote.py']
    renamed = _launches.with_files_renamed(ptx, lambda path: path[3:])
    assert renamed == '\t.file\t1 "café.py"\n.file 2 "q\\"uote.py"\nret;'


@pytest.mark.parametrize(
    "body, expected",
    [
        ("%p = tt.splat %y : T\n%q = tt.addptr %p, %n : T\ntt.store %q, %v : T", {1}),
        ("%v = tt.load %y : T\n%old = tt.atomic_rmw fadd, acq_rel, gpu, %x, %v : T", {0}),
        ("%v = tt.load %x : T", set()),
        ("%p = arith.select %c, %x, %y : !tt.ptr<f32>\ntt.store %p, %v : T", None),
        (
            "%p = tt.splat %y : T\n%r = scf.for %i = %a iter_args(%p = %x) {\ntt.store %p, %v",
            None,
        ),
        ("%i = tt.ptr_to_int %x : !tt.ptr<f32> -> i64", None),
    ],
)
def test_a_pointer_is_written_unless_it_is_shown_not_to_be(body, expected):
    head = "tt.func public @k(%x: !tt.ptr<f32>, %y: !tt.ptr<f32> {tt.d = 16 : i32}, %n: i32) {"
    assert writes.written_parameters(f"{head}\n{body}") == expected


@pytest.mark.parametrize(
    "body, is_last",
    [
        ("launch(); return y", True),
        ("launch(); z = y.reshape(-1, 2); return z, y[0]", True),
        ("return inner()", True),
        ("launch(); return str(y)", False),
        ("launch(); assert y[0] == 0", False),
        ("launch(); y.tolist()", False),
        ("str(inner())", False),
        ("for _ in range(1): launch()", False),
        ("launch()\n if y[0]: return 1", False),
    ],
)
def test_a_launch_is_the_last_only_if_nothing_can_follow(body, is_last):
    answers, outermost = [], sys._getframe()
    names = {"y": jax.numpy.zeros(2), "launch": lambda: answers.append(tails.is_last(outermost))}
    names["launch"].__code__ = names["launch"].__code__.replace(co_filename=tails.__file__)
    exec(f"def inner():\n launch()\ndef host():\n {body}", names)
    names["host"]()
    assert answers == [is_last]
