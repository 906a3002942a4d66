"""Inside a target, JAX's devices answer as that chip's do.

The expected values are from JAX's tpu_info.py, test_util.py and mesh_utils_test.py, and from
published lists of `jax.devices()`. This process has eight devices.
"""

import os
import re
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax._src import mesh_utils as jax_mesh_utils
from jax.experimental import mesh_utils
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from tessera import _target
from tessera._target import answers

from tests.harness import cli
from tests.simulation.programs import CHIPS, export, on_each_device, ring, run, shape

SQUARE = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
CUBE = SQUARE + [[x, y, 1] for x, y, _ in SQUARE]
STRIP = SQUARE + [[x, y + 2, 0] for x, y, _ in SQUARE]


def on(target):
    return _target.impersonating(CHIPS[target])


def ids(devices):
    return [device.id for device in np.ravel(devices)]


@pytest.mark.parametrize(
    "target, kind, cores, coords, core_on_chip",
    [
        ("tpu_v4", "TPU v4", 2, CUBE, [0] * 8),
        ("tpu_v5e", "TPU v5 lite", 1, STRIP, [0] * 8),
        ("tpu_v5p", "TPU v5", 2, CUBE, [0] * 8),
        ("tpu_v6e", "TPU v6 lite", 1, STRIP, [0] * 8),
        ("tpu_7x", "TPU7x", 1, [chip for chip in SQUARE for _ in range(2)], [0, 1] * 4),
    ],
)
def test_what_each_chip_says(target, kind, cores, coords, core_on_chip):
    jax.clear_caches()
    with on(target):
        devices, info = jax.devices(), pltpu.get_tpu_info()
        assert devices[0].device_kind == kind
        assert [device.coords for device in devices] == coords
        assert [device.core_on_chip for device in devices] == core_on_chip
        assert devices[0].num_cores == info.num_cores == cores
        assert not hasattr(devices[0], "slice_index")
        # JAX's figure is for one core, and includes what the runtime keeps for itself.
        share = devices[0].memory_stats()["bytes_limit"] / (info.hbm_capacity_bytes * cores)
        assert 0.95 < share < 1
        assert f"TFRT {devices[0].device_kind}\n" in devices[0].client.platform_version
    jax.clear_caches()


def test_how_a_device_prints():
    with on("tpu_7x"):
        device = jax.devices()[3]
        assert repr(device) == "TpuDevice(id=3, process_index=0, coords=(1,0,0), core_on_chip=1)"
        assert str(device) == "TPU_3(process=0,(1,0,0,1))"


def test_the_build_date_passes_a_gate_that_reads_it():
    with on("tpu_v4"), on("tpu_v6e"):
        api, chip, build = jax.devices()[0].client.platform_version.split("\n")
    assert (api, chip) == ("PJRT C API", "TFRT TPU v6 lite")
    (seconds,) = re.findall(r"\((.*?)\)", build)
    assert int(seconds) > os.path.getmtime(jax.__file__)


def test_memory_in_use_follows_the_arrays_on_that_device():
    with on("tpu_v5e"):
        first, second = jax.devices()[:2]
        before = [device.memory_stats()["bytes_in_use"] for device in (first, second)]
        array = jax.device_put(np.ones(1 << 18, np.float32), second)
        assert first.memory_stats()["bytes_in_use"] <= before[0]
        assert second.memory_stats()["bytes_in_use"] == before[1] + (1 << 20)
        array.delete()
        assert second.memory_stats()["bytes_in_use"] == before[1]
        assert second.memory_stats()["peak_bytes_in_use"] == before[1] + (1 << 20)


def test_outside_a_target_nothing_changes():
    def answers_now():
        device = jax.devices()[1]
        return (
            [hasattr(device, name) for name in ("coords", "core_on_chip", "num_cores")],
            (repr(device), str(device), device.device_kind, device.memory_stats()),
            device.client.platform_version,
            ids(ring(8).devices),
            dict(jax_mesh_utils.device_kind_handler_dict),
        )

    before = answers_now()
    assert before[0] == [False] * 3 and before[3] == list(range(8))
    with on("tpu_v5e"), on("tpu_7x"):
        assert all(a != b for a, b in zip(answers_now(), before, strict=True))
    assert answers_now() == before


@pytest.mark.parametrize(
    "target, mesh, expected",
    [
        ("tpu_v5e", (4,), [0, 1, 3, 2]),
        ("tpu_v6e", (2, 4), [0, 1, 2, 3, 7, 6, 5, 4]),
        ("tpu_7x", (4, 1, 2), [0, 1, 2, 3, 6, 7, 4, 5]),
        ("tpu_7x", (2,), [0, 1]),
        ("tpu_v4", (4,), [0, 2, 1, 3]),
        # No slice has so many.
        ("tpu_v4", (3,), [0, 1, 2]),
        ("tpu_7x", (2, 3), [0, 1, 2, 3, 4, 5]),
    ],
)
def test_the_order_of_a_mesh(target, mesh, expected):
    with on(target):
        devices = jax.devices()[: len(expected)]
        assert ids(mesh_utils.create_device_mesh(mesh, devices)) == expected
        assert ids(jax.make_mesh(mesh, tuple("abc"[: len(mesh)])).devices) == expected


@pytest.mark.parametrize(
    "target, shapes",
    [
        ("tpu_v6e", {1: "2x2x1", 5: "2x4x1", 16: "4x4x1", 32: "4x8x1", 256: "16x16x1"}),
        ("tpu_v5p", {4: "2x2x1", 16: "2x2x4", 32: "2x4x4", 64: "4x4x4", 128: "4x4x8"}),
        ("tpu_7x", {8: "2x2x1", 16: "2x2x2", 64: "2x4x4"}),
    ],
)
def test_larger_slices_have_the_shapes_that_are_rented(target, shapes):
    slices = answers.Slices(CHIPS[target].devices_per_chip, CHIPS[target].torus_rank)
    assert {count: "x".join(map(str, slices.shape(count))) for count in shapes} == shapes


@pytest.mark.parametrize("kind", [pl.DeviceIdType.MESH, pl.DeviceIdType.LOGICAL])
def test_a_ring_follows_the_mesh_and_not_the_devices_ids(kind, tmp_path):
    def kernel(x_ref, o_ref, sent, received):
        right = (jax.lax.axis_index("x") + 1) % 4
        peer = (right,) if kind == pl.DeviceIdType.MESH else right
        copy = pltpu.make_async_remote_copy(x_ref, o_ref, sent, received, peer, kind)
        copy.start()
        copy.wait()

    hbm = pl.BlockSpec(memory_space=pl.ANY)
    semaphores = [pltpu.SemaphoreType.DMA] * 2
    shift = pl.pallas_call(
        kernel, shape(8, 128), in_specs=[hbm], out_specs=hbm, scratch_shapes=semaphores
    )
    with on("tpu_v5e"):
        mesh = ring(4)
    assert ids(mesh.devices) == [0, 1, 3, 2]
    x = np.arange(32 * 128, dtype=np.float32).reshape(32, 128)
    placed = jax.device_put(x, jax.NamedSharding(mesh, jax.P("x")))
    run(tmp_path, on_each_device(shift, mesh), placed)
    np.testing.assert_array_equal(np.load(tmp_path / "out0.npy"), np.roll(x, 8, axis=0))
    assert cli.verify(export(tmp_path, on_each_device(shift, mesh), x))["verdict"] == "ok"


ASKS = """
import jax
import numpy as np


def build():
    device = jax.devices()[3]
    assert device.device_kind == "TPU v5" and device.coords == [1, 1, 0], device
    assert device.memory_stats()["bytes_limit"] >> 30 == 95
    return (lambda x: x), (np.ones(1, np.float32),)
"""


def test_the_commands_exporter_answers_alike(tmp_path):
    (tmp_path / "asks.py").write_text(ASKS)
    flags = "--target", "tpu_v5p", "--devices", 4, "-o", tmp_path / "asks.tsx"
    cli.tessera("export", tmp_path / "asks.py", *flags)


COUNTS_LATER = """
import jax
from tessera import _target

with _target.impersonating(_target.Chip("tpu_v5e", "TPU v5 lite", 1, 1 << 34, 1, 2)):
    jax.config.update("jax_num_cpu_devices", 16)
    print(jax.devices()[6].coords)
"""


def test_the_number_of_devices_may_be_set_inside_a_target():
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", COUNTS_LATER], env=environment)
    assert output == b"[2, 1, 0]\n"
