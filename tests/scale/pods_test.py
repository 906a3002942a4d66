"""Meshes of a pod's size. The rows that take seconds are in the benchmark."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

KERNELS = Path("tests/scale/kernels")
TORUS = "-DX=4", "-DY=6", "-DZ=6"


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (KERNELS / "torus_reduce.tes", TORUS),
        (KERNELS / "torus_gather.tes", TORUS),
        ("examples/tpu/all_reduce.tes", ["-DD=48"]),
        ("examples/tpu/all_gather.tes", ["-DD=100"]),
        (KERNELS / "torus_reduce.tes", ["-DX=8", "-DY=8", "-DZ=8", "--launches=2"]),
        ("tests/verify/kernels/all_to_all.tes", ["-DD=48", "-DFIXED=true"]),
        ("tests/verify/kernels/plain_pipeline.tes", ["-DSTEPS=500"]),
    ],
)
def test_a_collective_leaves_nothing_to_sweep(source, flags):
    spared, swept = cli.report_of(source, *flags), cli.report_of(source, *flags, "--no-shortcut")
    assert spared["verdict"] == swept["verdict"] == "ok"
    total = swept["orderings"]["swept"]
    assert total > 0 and swept["orderings"]["forced"] == 0
    assert spared["orderings"] == {"swept": 0, "forced": total, "repeated": 0}


@pytest.mark.parametrize("overtakes", ["false", "true"])
@pytest.mark.parametrize("device", [0, 77, 143])
def test_one_late_wait_is_found_and_spoils_few_matches(device, overtakes):
    flags = *TORUS, f"-DLATE={device}", f"-DOVERTAKES={overtakes}"
    report = cli.verify(KERNELS / "torus_reduce.tes", *flags)
    assert report["verdict"] == "race"
    assert device in [place["device"] for place in report["findings"][0]["locations"]]
    assert 0 < report["orderings"]["swept"] < report["orderings"]["forced"] / 10


def test_the_largest_mesh(tmp_path):
    source = tmp_path / "shift.tes"
    source.write_text("""param D = 2, WAITS = true
kernel shift(x: f32[8, 128]) -> (y: f32[8, 128]) devices D {
  scratch sent: dma_sem, landed: dma_sem
  let pass = remote_copy(x, y, sent, landed, device = (device_id() + 1) % D)
  start(pass)
  if WAITS || device_id() != D - 1 { wait(pass) }
}""")
    report = cli.verify(source, "--devices=16384", "-DD=16384")
    assert (report["verdict"], report["scope"]["devices"]) == ("ok", 16384)
    report = cli.report_of(source, "-DD=16384", "-DWAITS=false")
    assert report["verdict"] == "leftover" and "device 16383" in report["text"]


@pytest.mark.parametrize("mesh", ["make_mesh", "abstract"])
def test_a_pallas_pod_needs_no_thread_for_each_device(mesh):
    flags = ["-Dkernel=torus", "-Dshape=(16,24,24)", f"-Dmesh={mesh}", "-Dmost_threads=200"]
    devices = ["--devices=9216"] if mesh == "make_mesh" else []
    report = cli.verify(KERNELS / "pallas.py", *flags, *devices, target="tpu_v5p")
    assert (report["verdict"], report["scope"]["devices"]) == ("ok", 9216)


def test_devices_on_paper_give_the_program_that_real_ones_do(tmp_path):
    """Putting an array on them makes the export take real devices."""
    source = tmp_path / "placing.py"
    source.write_text("""import os, jax, pallas

def build():
    if os.environ["PLACES"]:
        jax.device_put(1, jax.devices()[-1])
    mesh = jax.make_mesh((8, 8, 8), ("x", "y", "z"))
    with open(os.environ["LOG"], "w") as log:
        print(isinstance(jax.devices()[-1], jax.Device), file=log)
        for each in mesh.devices.flat:
            print(repr(each), each, each.platform, each.device_kind, each.num_cores, file=log)
    return pallas.torus((8, 8, 8))
""")
    logs, programs = [], []
    for places in "", "yes":
        environment = {**os.environ, "PLACES": places, "LOG": str(tmp_path / "log")}
        flags = "--target=tpu_v5p", "--devices=512", "-I", KERNELS, "-o", tmp_path / "p.tsx"
        cli.tessera("export", source, *flags, env=environment)
        logs.append((tmp_path / "log").read_text().splitlines())
        programs.append((tmp_path / "p.tsx").read_bytes())
    assert [log[0] for log in logs] == ["False", "True"]
    assert logs[0][1:] == logs[1][1:] and programs[0] == programs[1]


ROUTED = """import jax, numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

def build(devices, route):
    def shift(right, x, y, sent, landed):
        logical = pl.DeviceIdType.LOGICAL
        pltpu.async_remote_copy(x, y, sent, landed, right[0], logical).wait()

    anywhere = pl.BlockSpec(memory_space=pl.ANY)
    call = pl.pallas_call(
        shift, jax.ShapeDtypeStruct((1, 128), np.float32), out_specs=anywhere,
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), anywhere],
        scratch_shapes=[pltpu.SemaphoreType.DMA] * 2)

    def fn(x):
        me = lax.axis_index("x")
        step = {"ring": 1, "twice": 1 + (me == 2050), "psum": lax.psum(me % 2, "x")}[route]
        return call(((me + step) % devices).reshape(1), x) + 1

    mesh, rows = jax.sharding.AbstractMesh((devices,), ("x",)), jax.P("x")
    x = np.arange(devices * 128, dtype=np.float32).reshape(-1, 128)
    return jax.shard_map(fn, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False), (x,)
"""


@pytest.mark.parametrize(
    ("route", "verdict"), [("ring", "ok"), ("twice", "deadlock"), ("psum", "inconclusive")]
)
def test_the_host_computes_routes_for_more_devices_than_xla_can_run(tmp_path, route, verdict):
    source = tmp_path / "routed.py"
    source.write_text(ROUTED)
    flags = "-Ddevices=2100", f"-Droute={route}"
    report = cli.report_of(source, *flags)
    assert report["verdict"] == verdict, report["text"]
    assert ("XLA can use 2048 at most" in report["text"]) == (route == "psum")
    if verdict == "ok":
        x = np.arange(2100 * 128, dtype=np.float32).reshape(-1, 128)
        np.testing.assert_array_equal(cli.run(source, tmp_path, *flags)[0], np.roll(x, 1, 0) + 1)
