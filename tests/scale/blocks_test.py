"""Blocks that are checked and dropped must give what the whole trace gives.

The kernel is too short for any to be dropped under the default budget, but not under a small one.
"""

import os

import pytest

from tests.harness import cli

SOURCE = "tests/scale/kernels/blocks.tes"
SMALL = "--max-memory=6M"

VERDICTS = {
    "none": "ok",
    "no_store": "ok",
    "masks_scratch": "ok",
    "no_wait": "deadlock",
    "wrong_slot_once": "race",
    "frees_early": "race",
    "overlaps_its_own": "race",
    "stores_twice": "race",
    "writes_a_neighbour": "race",
    "reads_a_neighbour": "race",
    "no_load": "deadlock",
    "ends_early": "leftover",
    "reads_scratch": "uninit",
    "reads_what_nobody_writes": "uninit",
    "leaves_bounds": "bounds",
}


def verify(*flags, **params):
    defines = [f"-D{name}={value}" for name, value in params.items()]
    return cli.report_of(SOURCE, *flags, *defines, target="gpu_h100")


def places(report):
    """The words may differ: of a block that was dropped, a TMA store is known only as a write."""
    return [
        (finding["kind"], {(place["line"], place.get("lane")) for place in finding["locations"]})
        for finding in report["findings"]
    ]


@pytest.mark.parametrize("varies", ["false", "true"])
@pytest.mark.parametrize("at", [0, 40, 63, -1])
@pytest.mark.parametrize("fault", VERDICTS)
def test_a_fault_is_found_wherever_it_is(fault, at, varies):
    params = {"FAULT": fault, "AT": at, "VARIES": varies}
    whole, parts = verify(**params), verify(SMALL, **params)
    assert whole["orderings"]["repeated"] == 0
    if fault != "writes_a_neighbour" or at > 0:  # the others write outside of the array
        assert whole["verdict"] == VERDICTS[fault], whole["text"]
    assert parts["verdict"] == whole["verdict"], parts["text"]
    assert parts["warnings"] == whole["warnings"]
    if at >= 0:
        assert places(parts) == places(whole)
    if whole["verdict"] == "ok":
        assert parts["orderings"]["repeated"] > 0
        assert parts["events"] == whole["events"]


@pytest.mark.parametrize(("reach", "verdict"), [(0, "ok"), (1, "race")])
def test_an_input_that_is_updated_in_place_counts_as_written(tmp_path, reach, verdict):
    source = tmp_path / "in_place.tes"
    source.write_text(f"""
kernel in_place(x: f32[900, 8, 128]) -> (y: f32[900, 8, 128] aliases x) grid [900] warpgroups 1 {{
  let me = block_id()
  y[me] = x[me + (me == 5 ? {reach} * 800 : 0)] * 2
}}""")
    assert cli.report_of(source, SMALL, target="gpu_h100")["verdict"] == verdict


def test_equal_writes_are_still_shown_in_a_launch_that_would_be_dropped(tmp_path):
    source = tmp_path / "equal.tes"
    source.write_text("""
kernel equal(x: f32[8, 128]) -> (y: f32[8, 128]) grid [3000] warpgroups 1 { y[...] = x[...] }""")
    flags = "--max-memory=32M", "--allow-equal-writes"
    assert cli.report_of(source, flags[0], target="gpu_h100")["verdict"] == "race"
    report = cli.report_of(source, *flags, target="gpu_h100")
    assert report["verdict"] == "ok", report["text"]


def test_a_waiver_for_one_block_hides_no_fault_of_another(tmp_path):
    (tmp_path / "waivers").write_text(
        "race on x because it is known\nrace on y because so is this\n"
    )
    flags = [SMALL, "--waivers", tmp_path / "waivers"]
    assert verify(*flags, FAULT="frees_early", AT=-1)["verdict"] == "ok"
    source = tmp_path / "blocks.tes"
    with open(SOURCE) as original:
        source.write_text(
            original.read().replace('is_at && FAULT == "stores_twice"', "block_id() == 60")
        )
    report = cli.report_of(source, *flags, "-DFAULT=frees_early", "-DAT=-1", target="gpu_h100")
    assert [finding["buffer"] for finding in report["findings"]] == ["c"], report["text"]


def test_memory_does_not_follow_the_length_of_the_run():
    """The events alone would take more than the budget."""
    sizes = "-DM=8192", "-DN=8192", "-DK=4096"
    report = cli.report_of("examples/matmul.tes", *sizes, "--max-memory=48M", target="gpu_h100")
    assert report["verdict"] == "ok", report["text"]
    assert report["events"] * 40 > 48 * 2**20


@pytest.mark.parametrize("fault", ["none", "frees_early"])
def test_one_core_gives_the_report_of_two(fault):
    command = (
        "verify",
        SOURCE,
        "--target=gpu_h100",
        "--json",
        SMALL,
        f"-DFAULT={fault}",
        "-DVARIES=true",
    )
    core = min(os.sched_getaffinity(0))
    alone = cli.tessera(*command, status=None, preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    together = cli.tessera(*command, status=alone.returncode)
    assert (alone.stdout, alone.stderr) == (together.stdout, together.stderr)
    assert alone.returncode == (fault != "none")
