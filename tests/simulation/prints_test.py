"""`debug_print` prints in `run`, in the forms that JAX's tests expect of a TPU."""

import jax
import jax.numpy as jnp
import numpy as np
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli
from tests.simulation.programs import export, on_each_device, ring, run, shape

SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)
X = np.ones((16, 128), np.float32)


def test_scalars(tmp_path):
    def kernel(n_ref, f_ref, u_ref, o_ref):
        pl.debug_print("It works! $0 100%s")
        pl.debug_print("DONE ", n_ref[0])
        pl.debug_print("both", f_ref[0], n_ref[1])
        pl.debug_print("{}0 and {} cost $5", n_ref[0], n_ref[1])
        if jax.__version_info__ >= (0, 11):  # an older one has placeholders only for int32
            pl.debug_print("{} {} {}", f_ref[0], f_ref[1], u_ref[0])
        o_ref[...] = jnp.zeros_like(o_ref)

    call = pl.pallas_call(kernel, shape(8, 128), in_specs=[SMEM] * 3)
    arguments = np.int32([123, -42]), np.float32([1 / 3, 42]), np.uint32([2**32 - 1])
    assert run(tmp_path, call, *arguments).stdout.splitlines() == [
        "It works! $0 100%s",
        "DONE s32[] 123",
        "both f32[] 0.333333343, s32[] -42",
        "1230 and -42 cost $5",
        *(["0.333333343 42.0 4294967295"] if jax.__version_info__ >= (0, 11) else []),
    ]


def test_arrays(tmp_path):
    def kernel(x_ref, y_ref, o_ref):
        pl.debug_print("x: {}", x_ref[...])
        pl.debug_print("{}", y_ref[...])
        o_ref[...] = jnp.zeros_like(o_ref)

    x, y = np.arange(6, dtype=np.int32).reshape(2, 1, 3), jnp.bfloat16(np.float32([1000, -0.5]))
    assert run(tmp_path, pl.pallas_call(kernel, shape(8, 128)), x, y).stdout == (
        "x: s32[2,1,3] {\n  {\n    { 0, 1, 2 }\n  },\n  {\n    { 3, 4, 5 }\n  }\n}\n"
        "bf16[2] { 1000, -0.5 }\n"
    )


def stepping(semantics):
    def index_map(i):
        pl.debug_print("map {}", i)
        return i, 0

    def kernel(x_ref, o_ref):
        pl.debug_print("step {}", pl.program_id(0))
        o_ref[...] = jnp.log(-x_ref[...]) * tessera.assume(2, when_verifying=3)

    return pl.pallas_call(
        kernel,
        shape(16, 128),
        grid=(2,),
        in_specs=[pl.BlockSpec((8, 128), index_map)],
        out_specs=pl.BlockSpec((8, 128), lambda i: (i, 0)),
        compiler_params=pltpu.CompilerParams(dimension_semantics=[semantics]),
    )


def test_each_step_prints_once_though_a_nan_makes_it_run_again(tmp_path):
    done = run(tmp_path, stepping("arbitrary"), X)
    assert done.stdout.splitlines() == ["map 0", "step 0", "map 1", "step 1"]
    assert "makes a NaN" in done.stderr
    proof = cli.tessera("verify", tmp_path / "program.tsx", "--target", "tpu_v5e")
    assert "step 0" not in proof.stdout + proof.stderr


def test_several_cores_and_devices_are_named(tmp_path):
    function = on_each_device(stepping("parallel"), ring(2))
    lines = run(tmp_path, function, -np.vstack([X, X]), target="tpu_v4").stdout.splitlines()
    assert sorted(lines) == [
        f"core {core} of device {device}: {what} {core}"
        for core in range(2)
        for device in range(2)
        for what in ("map", "step")
    ]


def test_what_was_printed_before_a_deadlock_appears(tmp_path):
    def kernel(o_ref, semaphore):
        pl.debug_print("before")
        pl.semaphore_wait(semaphore)
        pl.debug_print("after")
        o_ref[...] = jnp.zeros_like(o_ref)

    call = pl.pallas_call(kernel, shape(8, 128), scratch_shapes=[pltpu.SemaphoreType.REGULAR])
    done = run(tmp_path, call, status=1)
    assert done.stdout == "before\n" and "deadlock" in done.stderr


def test_printing_an_input_does_not_narrow_a_proof(tmp_path):
    def kernel(n_ref, o_ref):
        pl.when(n_ref[0] > 0)(lambda: pl.debug_print("{}", n_ref[0]))
        o_ref[...] = jnp.zeros_like(o_ref)

    call = pl.pallas_call(kernel, shape(8, 128), in_specs=[SMEM])
    assert cli.verify(export(tmp_path, call, shape(1, dtype=jnp.int32)))["verdict"] == "ok"
