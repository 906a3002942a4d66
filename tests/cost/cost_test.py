"""`tessera cost`, with the mock of libtpu. Trips and bytes are held to closed forms."""

import json
import os
import re
import tarfile

import numpy as np
import pytest

from tests.cost import mock_libtpu
from tests.cost.reports import (
    ATTENTION,
    KERNELS,
    MATMUL,
    TPUS,
    kernel,
    line_of,
    report,
    run,
    step_bundles,
    trips_at,
)
from tests.harness import cli

GRID, NESTED, SCALE = (f"{KERNELS}/{name}" for name in ("grid.py", "nested.tes", "scale.tes"))
WIDE = f"{KERNELS}/wide_stride.py"
COUNTS = [5, 0, 1, 2, 3, 4, 7]
MIB = 1 << 20

pytestmark = pytest.mark.usefixtures("mock")


def test_a_refusal_is_status_1_at_the_users_line():
    done = run(WIDE, "--json", status=1)
    place = f"{WIDE}:{line_of(WIDE, '# refused')}:18: error: the TPU compiler refuses this: "
    assert done.stderr.startswith(place), done.stderr
    assert "not 128" in done.stderr.splitlines()[0]
    assert "o_ref[...] = x_ref[" in done.stderr.splitlines()[1]
    assert "not 128" in json.loads(done.stdout)["refusal"]
    assert report(WIDE, width=128)["refusal"] is None


def test_a_refusal_without_a_line_is_at_the_kernel():
    done = run(SCALE, BLOCK=4096, status=1)
    assert done.stderr.startswith(f"{SCALE}:{line_of(SCALE, 'kernel scale')}:")
    assert "exceeded scoped vmem limit" in done.stderr
    assert done.stdout == ""


def test_loops_and_branches_that_only_compute_have_their_trips():
    entry = kernel(NESTED)
    loops, arms = entry["loops"], entry["branches"]
    assert trips_at(loops, NESTED, "// outer") == [6]
    assert trips_at(loops, NESTED, "// triangle") == [sum(range(6))]
    assert trips_at(loops, NESTED, "// fixed") == [24]
    assert trips_at(arms, NESTED, "// second") == [6, 18]
    outer, triangle, fixed = (loop["bundles"] for loop in loops)
    then, otherwise = (arm["bundles"] for arm in arms)
    assert entry["executed_bundles"] == (
        (entry["bundles"] - outer)
        + 6 * (outer - triangle - fixed)
        + 15 * triangle
        + 24 * (fixed - then - otherwise)
        + 6 * then
        + 18 * otherwise
    )
    assert entry["estimated_compute_seconds"] == pytest.approx(entry["executed_bundles"] / 1.5e9)


def test_the_copies_of_an_unrolled_branch_share_its_trips(mock):
    mock.setenv("MOCK_LIBTPU_UNROLLS", "3")
    entry = kernel(NESTED)
    assert [loop["trips"] for loop in entry["loops"]] == [6]
    assert trips_at(entry["branches"], NESTED, "// second") == [2, 6] * 3


def trips_by_data(entry):
    """Some versions of JAX add a second loop, for the steps that unrolling would leave over."""
    return sum(trips_at(entry["loops"], GRID, "# by data"))


def test_a_pallas_grid_and_a_loop_that_data_steers(tmp_path):
    entry = kernel(GRID)
    assert (entry["loops"][0]["trips"], trips_by_data(entry)) == (7, sum(COUNTS))
    assert 3 in trips_at(entry["branches"], GRID, "# every third")
    assert (entry["loops"][1]["spills"], entry["loops"][1]["fills"]) == (1, 1)
    assert entry["spills"] == entry["fills"] == len(entry["loops"]) - 1
    assert entry["dma_bytes"] == 2 * 7 * 128 * 128 * 4
    np.save(tmp_path / "counts.npy", np.int32([2] * 7))
    assert trips_by_data(kernel(GRID, "--in", tmp_path / "counts.npy", "--in", "")) == 14


@pytest.mark.parametrize("form, launches", [("twice", 2), ("looped", 3)])
def test_all_launches_count(form, launches):
    entries = report(GRID, form=form)["kernels"]
    assert sum(entry["launches"] for entry in entries) == launches
    assert sum(map(trips_by_data, entries)) == launches * sum(COUNTS)


def test_two_kernels_of_one_source_keep_their_own_counts():
    whole = report(GRID, form="two_sizes")
    assert [entry["loops"][0]["trips"] for entry in whole["kernels"]] == [2, 7]
    total = sum(entry["estimated_seconds"] for entry in whole["kernels"])
    assert whole["estimated_seconds"] == pytest.approx(total)


@pytest.mark.parametrize(
    "params, why", [({"values": False}, "counts"), ({"form": "guessed"}, "how often the host")]
)
def test_without_counts_there_is_no_estimate_but_all_the_rest(params, why):
    done = run(GRID, "--json", **params)
    assert "warning: there is no estimate" in done.stderr
    assert why in done.stderr
    whole = json.loads(done.stdout)
    (entry,) = whole["kernels"]
    assert whole["estimated_seconds"] is entry["estimated_seconds"] is entry["bound"] is None
    assert entry["vmem_bytes"] == 2 * 128 * 128 * 4
    assert {loop["trips"] for loop in entry["loops"]} == {None}
    assert trips_at(entry["loops"], GRID, "# by data")


def test_a_kernel_that_tessera_does_not_model_is_still_built():
    done = run(GRID, "--json", form="unmodelled")
    assert "there is no estimate: Tessera does not model" in done.stderr
    (entry,) = json.loads(done.stdout)["kernels"]
    assert (entry["vmem_bytes"], entry["bound"]) == (2 * 128 * 128 * 4, None)
    assert [loop["file"] for loop in entry["loops"]] == [GRID]


def test_a_sparse_core_kernel_is_built_but_has_no_estimate():
    done = run("examples/tpu/embedding.tes", target="tpu_v5p")
    assert "SparseCore" in done.stderr
    assert "estimate  none" in done.stdout


@pytest.mark.parametrize("target, cores", [("tpu_v5e", 1), ("tpu_v5p", 2)])
def test_causal_attention_counts_only_the_steps_that_run(target, cores):
    entry = kernel(ATTENTION, target=target, HEADS=2, LENGTH=2048)
    assert trips_at(entry["loops"], ATTENTION, "pipeline j") == [2 * 8 * 8 // cores]
    assert trips_at(entry["branches"], ATTENTION, "j <= last") == [2 * (8 * 9 // 2) // cores]
    products = 2 * 256 * 256 * 128 // (4 * 128 * 128)
    assert entry["products"] == products < step_bundles(entry) < entry["bundles"]


@pytest.mark.parametrize("buffers, exposed_blocks", [(1, 32), (2, 2)])
def test_dmas_that_nothing_hides(buffers, exposed_blocks):
    entry = kernel(SCALE, BUFFERS=buffers)
    assert entry["vmem_bytes"] == buffers * 2 * 2 * MIB
    assert (entry["dma_bytes"], entry["bound"]) == (64 * MIB, "memory")
    assert entry["exposed_dma_bytes"] == exposed_blocks * 2 * MIB
    assert entry["estimated_memory_seconds"] == pytest.approx(64 * MIB / 820e9)
    waiting = entry["estimated_compute_seconds"] if buffers == 1 else 0
    assert entry["estimated_seconds"] == pytest.approx(64 * MIB / 820e9 + waiting)


def test_a_small_tile_is_bound_by_memory_and_a_large_one_by_compute():
    small = kernel(MATMUL, BM=128, BN=256, BK=512)
    assert small["dma_bytes"] == 2 * 4096**2 * (4096 // 128 + 4096 // 256 + 1)
    assert (small["bound"], kernel(MATMUL)["bound"]) == ("memory", "compute")


@pytest.mark.parametrize("target", TPUS)
def test_the_default_matmul_moves_too_little_for_hbm_to_cap_it(target):
    """By JAX's own peak rates, and so whatever schedule the compiler makes."""
    from jax._src.pallas.mosaic import tpu_info

    chip = tpu_info.ChipVersion(target.removeprefix("tpu_"))
    info = tpu_info.get_tpu_info_for_chip(chip, 2 if target in ("tpu_v4", "tpu_v5p") else 1)
    entry = kernel(MATMUL, target=target)
    memory_seconds = entry["dma_bytes"] / (info.mem_bw_bytes_per_second * info.num_cores)
    assert entry["estimated_memory_seconds"] == pytest.approx(memory_seconds, rel=0.01)
    assert memory_seconds < 2 * 4096**3 / (info.bf16_ops_per_second * info.num_cores)


def test_what_goes_to_other_devices_is_said_to_be_left_out():
    assert "sent to other devices" in run("examples/tpu/all_gather.tes").stdout


def test_each_time_is_called_an_estimate():
    entry = kernel(MATMUL)
    assert all(key.startswith("estimated_") for key in entry if key.endswith("seconds"))
    lines = run(MATMUL).stdout.splitlines()
    timed = [line for line in lines if " us" in line or " ms" in line]
    assert len(timed) == 2
    assert all("estimate" in line for line in timed)


@pytest.mark.parametrize(
    "target, devices, topology",
    [
        ("tpu_v4", 4, "v4:2x2x1"),
        ("tpu_v5e", 2, "v5e:2x2"),
        ("tpu_v5p", 16, "v5p:2x2x4"),
        ("tpu_v6e", 8, "v6e:2x4"),
        ("tpu_7x", 8, "tpu7x:2x2x1"),
    ],
)
def test_how_libtpu_is_loaded(target, devices, topology, mock, tmp_path):
    mock.setenv("MOCK_LIBTPU_LOG", str(tmp_path / "log"))
    mock.setenv("TPU_SKIP_MDS_QUERY", "0")
    mock.setenv("LIBTPU_INIT_ARGS", "--xla_tpu_scoped_vmem_limit_kib=65536")
    run("examples/tpu/all_gather.tes", "--devices", devices, target=target)
    seen = json.loads((tmp_path / "log").read_text())
    assert (seen["topology"], seen["env"]["TPU_SKIP_MDS_QUERY"]) == (topology, "1")
    assert bool(seen["options"]) == (target in ("tpu_v4", "tpu_v5p"))
    assert seen["env"]["LIBTPU_INIT_ARGS"].startswith("--xla_tpu_scoped_vmem_limit_kib=65536 ")


@pytest.mark.parametrize(
    "fault, status, text",
    [
        ("dies", 3, "died of signal 9"),
        ("does not load", 2, "Unable to initialize"),
        ("dumps nothing", 3, "dumped no schedule"),
        ("dumps no addresses", 3, "does not know"),
        ("dumps another form", 3, "does not know"),
    ],
)
def test_a_compiler_that_fails_leaves_no_record(fault, status, text, mock, tmp_path):
    mock.setenv("MOCK_LIBTPU_FAULT", fault)
    mock.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "old.json").write_text("{}")
    assert text in run(NESTED, "--record", tmp_path / "old.json", status=status).stderr
    assert os.listdir(tmp_path) == ["site"]


def test_a_python_without_libtpu(mock, tmp_path):
    script = tmp_path / "python"
    script.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path}/site exec "$TESSERA_PYTHON" "$@"\n')
    script.chmod(0o755)
    mock.delenv("PYTHONPATH")
    assert "has no libtpu" in run(NESTED, status=2).stderr
    mock.setenv("TESSERA_LIBTPU_PYTHON", str(script))
    assert report(NESTED)["libtpu"] == mock_libtpu.VERSION


def test_stablehlo_and_mosaic_as_sources(tmp_path):
    cli.tessera("compile", SCALE, "--target", "tpu_v5e", "-o", tmp_path)
    path = tmp_path / "scale.mlir"
    path.write_text(re.sub(r"attributes \{mhlo.num_partitions.*?\}", "", path.read_text()))
    for source in (path, tmp_path / "scale.mosaic.mlir"):
        assert kernel(source)["dma_bytes"] == 64 * MIB


def test_a_gpu_is_refused():
    assert "cost is for TPUs" in run(MATMUL, target="gpu_h100", status=2).stderr


def package(folder, source, *cost_flags, status):
    name = source.rsplit("/")[-1].split(".")[0]
    cli.tessera("compile", source, "--target", "tpu_v5e", "-o", folder)
    run(source, "--record", folder / "cost.json", *cost_flags, status=None)
    flags = ["--kernel", folder / f"{name}.json", "--unproved", "--cost", folder / "cost.json"]
    return cli.tessera("package", "-o", folder / "p.tar.gz", *flags, status=status)


@pytest.mark.parametrize("source", [NESTED, GRID])
def test_the_manifest_records_it(source, tmp_path):
    package(tmp_path, source, status=0)
    with tarfile.open(tmp_path / "p.tar.gz") as archive:
        cost = json.load(archive.extractfile("manifest.json"))["kernels"][0]["cost"]
    assert cost["kernels"] == report(source)["kernels"]
    assert (cost["binding"], cost["libtpu"]) == ("bound", mock_libtpu.VERSION)
    assert "of VMEM; an estimated" in cli.tessera("inspect", tmp_path / "p.tar.gz").stdout


def test_a_package_takes_no_refusal_and_no_cost_of_other_code(tmp_path):
    assert "TPU compiler refuses" in package(tmp_path, WIDE, status=1).stderr
    assert "other code" in package(tmp_path, NESTED, "-DOUTER=7", status=2).stderr
