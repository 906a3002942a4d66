"""Small kernels with faults that have been reported in public, and their repairs."""

import resource
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

KERNELS = Path("tests/verify/kernels")


def marked(kernel, mark):
    lines = (KERNELS / kernel).read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}")}


def expect_fault(kernel, verdict, *flags):
    report = cli.verify(KERNELS / kernel, *flags)
    assert report["verdict"] == verdict, report["text"]
    assert marked(kernel, "fault") <= cli.lines_named(report), report["text"]
    return report


def expect_ok(kernel, *flags):
    report = cli.verify(KERNELS / kernel, *flags)
    assert report["verdict"] == "ok", report["text"]
    return report


def input_sets(folder, *tables):
    flags = []
    for i, table in enumerate(tables):
        np.save(folder / f"set{i}.npy", np.array(table, np.int32))
        flags += ["--in-set", f"{folder}/set{i}.npy,"]
    return flags


def test_one_semaphore_for_two_operands_and_both_slots():
    report = expect_fault("shared_semaphore.tes", "race")
    assert report["findings"][0]["needs_out_of_order_dmas"]
    expect_ok("shared_semaphore.tes", "-D", "FIXED=true")


def test_all_to_all_without_a_barrier():
    report = expect_fault("all_to_all.tes", "race")
    assert "may not have entered the kernel" in report["text"]
    expect_ok("all_to_all.tes", "-D", "FIXED=true")


def test_offsets_that_do_not_increase(tmp_path):
    rising, falling = [0, 16, 16, 64], [0, 32, 16, 64]
    scope = expect_ok("ragged_copy.tes", *input_sets(tmp_path, rising))["scope"]
    assert scope["inputs"] == "given"
    assert scope["depends_on"]["line"] >= min(marked("ragged_copy.tes", "depends"))
    report = expect_fault("ragged_copy.tes", "leftover", *input_sets(tmp_path, rising, falling))
    assert report["findings"][0]["input"] == "set1.npy"
    assert f"ends at {16 * 128 * 4} bytes" in report["text"]


def test_index_out_of_range_in_a_cache_that_takes_no_memory(tmp_path):
    last = 2**21 - 1
    expect_ok("page_table.tes", *input_sets(tmp_path, [0, last, 7, 7]))
    expect_fault("page_table.tes", "bounds", *input_sets(tmp_path, [0, last + 1, 7, 7]))
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 1024**2


def test_branches_that_no_input_set_reaches_are_named(tmp_path):
    full, holed = [0, 1, 2, 3], [0, -1, 2, 3]
    scope = expect_ok("page_table.tes", *input_sets(tmp_path, full, full))["scope"]
    unreached = [(branch["line"], branch["text"]) for branch in scope["unreached_branches"]]
    assert unreached == [(*marked("page_table.tes", "branch"), "else")]
    scope = expect_ok("page_table.tes", *input_sets(tmp_path, full, holed))["scope"]
    assert scope["unreached_branches"] == []
    assert scope["input_sets"] == ["set0.npy", "set1.npy"]


def test_control_data_that_is_not_given_is_inconclusive():
    report = cli.verify(KERNELS / "page_table.tes")
    assert report["verdict"] == "inconclusive"
    assert "all inputs" not in report["text"]


@pytest.mark.parametrize("engine", ["reduced", "full"])
def test_a_neighbour_that_reenters_early_defeats_one_barrier(engine):
    expect_ok("neighbour_barrier.tes", "--engine", engine, "-D", "D=3")
    report = expect_fault("neighbour_barrier.tes", "race", "--engine", engine, "--launches", 2)
    assert report["scope"]["launches"] == 2
    assert report["engine"] == engine


def test_the_schedule_shows_the_signal_from_the_next_launch():
    report = expect_fault("neighbour_barrier.tes", "race", "--launches", 2)
    signals = [event for event in report["findings"][0]["schedule"] if "signals" in event["action"]]
    assert [event["step"] for event in signals] == ["launch 1", "launch 2"]
    assert len({event["lane"] for event in signals}) == 1


@pytest.mark.parametrize("devices", [3, 5, 16])
def test_a_double_barrier_holds(devices):
    expect_ok("neighbour_barrier.tes", "-D", "DOUBLE=true", "--devices", devices, "--launches", 4)


def test_a_mesh_of_rank_three():
    expect_fault("torus.tes", "race")
    assert expect_ok("torus.tes", "-D", "FIXED=true")["scope"]["devices"] == 12


def test_the_search_grows_linearly_with_many_dmas_behind_each_wait():
    """Steps are the same on every machine, so they can stand in for time."""
    for steps in (10, 100):
        budget = 40 * 257 * steps
        flags = ["-D", f"STEPS={steps}", "--engine=reduced", "--no-shortcut", "--max-steps", budget]
        expect_ok("many_copies.tes", *flags)


def test_a_waiver_file_passes_a_finding_and_fails_once_it_is_repaired(tmp_path):
    waivers = tmp_path / "waivers"
    line = min(marked("all_to_all.tes", "fault"))
    waivers.write_text(f"race at all_to_all.tes:{line} because the host starts all devices first\n")
    scope = expect_ok("all_to_all.tes", "--waivers", waivers)["scope"]
    assert [waiver["used"] for waiver in scope["waivers"]] == [True]
    flags = ["--target", "tpu_v5e", "--waivers", waivers, "-D", "FIXED=true"]
    done = cli.tessera("verify", KERNELS / "all_to_all.tes", *flags, status=2)
    assert "waivers:1:1: error: this waiver is no longer needed" in done.stderr
