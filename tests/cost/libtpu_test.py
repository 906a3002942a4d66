"""`tessera cost` and `tune` with the real TPU compiler."""

import json
import socket

import pytest

from tests.cost.reports import ATTENTION, KERNELS, MATMUL, TPUS, kernel, line_of, run, trips_at
from tests.harness import cli


@pytest.fixture(autouse=True)
def no_network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]


def test_a_refusal_is_at_the_users_line():
    source = f"{KERNELS}/wide_stride.py"
    assert run(source, status=1).stderr.startswith(f"{source}:{line_of(source, '# refused')}:")
    assert kernel(source, width=128)["estimated_seconds"] > 0


def test_a_pallas_grid_and_a_loop_that_data_steers():
    entry = kernel(f"{KERNELS}/grid.py")
    assert entry["loops"][0]["trips"] == 7
    assert sum(loop["trips"] for loop in entry["loops"][1:]) == 22
    assert entry["vmem_bytes"] >= 4 * 128 * 128 * 4


def test_causal_attention_counts_only_the_steps_that_run():
    entry = kernel(ATTENTION, HEADS=2, LENGTH=2048)
    assert trips_at(entry["loops"], ATTENTION, "pipeline j") == [2 * 8 * 8]
    assert trips_at(entry["branches"], ATTENTION, "j <= last") == [2 * (8 * 9 // 2)]


@pytest.mark.parametrize("target", TPUS)
def test_the_default_matmul_is_bound_by_compute(target):
    assert kernel(MATMUL, target=target)["bound"] == "compute"


def test_tuning_drops_a_tile_that_hbm_caps():
    done = cli.tessera("tune", MATMUL, "--target=tpu_v6e", "--json", "--sweep", "BM=128,1024")
    assert json.loads(done.stdout)["best"] == {"BM": "1024"}
