"""Holds the worked example and the picture of docs/verification.md to the verifier.

The example's tables are read from the page. They are compared with what the tools say, and with a
walk through every schedule of the page's own trace, which shares no code with the verifier.
"""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.harness import cli

PAGE = Path("docs/verification.md").read_text()
EXAMPLE = re.search(r"### A worked example\n(.*?)\n### ", PAGE, re.S)[1]
TRACE, ORDERINGS, SWEEPS, FAULTY_SWEEPS = (
    [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]
    for table in re.findall(r"(?:^\|.*\n)+", EXAMPLE, re.M)
)
BLOCK_BYTES = 8 * 128 * 4
# The engine's tables leave out what nothing depends on, which before the end is only event 1.
EVENT_OF_FIRST_ACTION = 2


def numbers(table, columns):
    return [tuple(int(cell.split()[-1]) for cell in row[:columns]) for row in table]


def events(is_faulty):
    """From an event's number to its words."""
    semaphore = "done[0]" if is_faulty else "done[1]"
    return {int(number): text.replace("done[1]", semaphore) for number, _, text in TRACE}


@pytest.fixture
def kernel(tmp_path):
    path = tmp_path / "total.tes"
    path.write_text(re.search(r"```tes\n(.*?)```", EXAMPLE, re.S)[1])
    return path


def schedules(trace, position=1, flying=(), levels=None):
    """Every schedule, as the lane's next event and the DMAs in flight at each moment.

    A DMA delivers all but its last byte as it starts, which is the earliest that it can.
    """
    levels = levels or {"done[0]": 0, "done[1]": 0}

    def add(event, amount):
        semaphore = trace[event].split()[-1]
        return levels | {semaphore: levels[semaphore] + amount}

    moves = [(position, tuple(d for d in flying if d != dma), add(dma, 1)) for dma in flying]
    words = trace.get(position, "").split()
    if words[:1] == ["starts"]:
        moves.append((position + 1, (*flying, position), add(position, BLOCK_BYTES - 1)))
    elif words[:1] == ["waits"]:
        if levels[words[-1]] >= int(words[2]):
            moves.append((position + 1, flying, add(position, -int(words[2]))))
    elif words:
        moves.append((position + 1, flying, levels))
    if not moves:
        assert position > len(trace) and not any(levels.values()), "a deadlock or a leftover"
        yield [(position, flying)]
    for move in moves:
        yield from ([(position, flying), *rest] for rest in schedules(trace, *move))


def furthest_stops(trace):
    """For each DMA, the first event that no schedule begins before that DMA has ended."""
    stops = {}
    for position, flying in {moment for schedule in schedules(trace) for moment in schedule}:
        stops |= {dma: max(position, stops.get(dma, 0)) for dma in flying}
    return stops


def verify_with_sweeps(kernel, monkeypatch, *flags):
    """The report, and the (sweep, frozen event, event stopped at) of each standstill."""
    log, pan = kernel.with_name("log"), kernel.with_name("pan")
    pan.write_text(f'#!/bin/sh\n"{os.environ["NARRATING_PAN"]}" "$@" | tee "{log}"\n')
    pan.chmod(0o755)
    monkeypatch.setenv("TESSERA_PAN", str(pan))
    report = cli.report_of(kernel, "--engine", "reduced", "--no-shortcut", *flags)
    told = re.findall(
        r"^standstill in sweep (\d+) with (\d+) frozen at (\d+)$", log.read_text(), re.M
    )
    assert f"sweep covered {len(ORDERINGS)}\n" in log.read_text()
    return report, [
        (int(sweep), int(frozen) + EVENT_OF_FIRST_ACTION, int(stop) + EVENT_OF_FIRST_ACTION)
        for sweep, frozen, stop in told
    ]


def test_the_trace_is_the_kernels(kernel):
    assert cli.report_of(kernel)["events"] == len(TRACE)
    model = cli.tessera("promela", kernel, "--target", "tpu_v5e").stdout
    lane = re.search(r"proctype p0_.*?^}", model, re.S | re.M)[0]
    shown = re.findall(r'total.tes:(\d+): .*\n  /\* (.*) \*/\n.*"begin (\d+)', lane)
    # The full model too leaves out the kernel's edges, and the store that nothing conflicts with.
    assert [[str(int(action) + 1), line, text] for line, text, action in shown] == TRACE[1:-2]


def test_the_number_of_schedules():
    assert f"makes {len(list(schedules(events(False))))} schedules" in EXAMPLE


def test_each_read_is_ordered_after_the_last_dma_to_its_buffer():
    writers, expected = {}, []
    for number, text in events(False).items():
        if dma := re.match(r"starts .* to (\w+),", text):
            writers[dma[1]] = number
        elif read := re.match(r"reads (\w+)", text):
            expected.append([f"DMA {writers[read[1]]}", f"event {number}", read[1]])
    assert ORDERINGS == expected


def test_the_sweeps_are_the_engines(kernel, monkeypatch):
    report, sweeps = verify_with_sweeps(kernel, monkeypatch)
    assert (report["verdict"], report["scope"]["inputs"]) == ("ok", "all")
    assert sweeps == numbers(SWEEPS, 3)


def test_no_schedule_gets_further_than_the_sweeps():
    stops = furthest_stops(events(False))
    assert stops == {frozen: stop for _, frozen, stop in numbers(SWEEPS, 3)}
    assert all(stops[dma] <= event for dma, event in numbers(ORDERINGS, 2))


def test_one_standstill_finds_both_races(kernel, monkeypatch):
    report, sweeps = verify_with_sweeps(kernel, monkeypatch, "-DB=0")
    assert sweeps == numbers(FAULTY_SWEEPS, 3)
    stops = furthest_stops(events(True))
    assert set(stops.values()) == {sweeps[0][2]}
    broken = [(dma, event) for dma, event in numbers(ORDERINGS, 2) if stops[dma] > event]
    assert broken == [(2, 5), (3, 8)]
    line_of = dict(numbers(TRACE[1:-1], 2))
    found = [
        (finding["kind"], finding["locations"][1]["line"], finding["locations"][0]["line"])
        for finding in report["findings"]
    ]
    assert found == [("race", line_of[dma], line_of[event]) for dma, event in broken]


def test_a_simulation_hides_the_fault(kernel, tmp_path):
    x = np.arange(3 * 8 * 128, dtype=np.float32).reshape(3, 8, 128)
    (y,) = cli.run(kernel, tmp_path, "-DB=0", inputs=[x])
    np.testing.assert_array_equal(y, x.sum(0))


def test_the_picture_is_the_real_schedule():
    picture = ElementTree.parse("docs/pictures/timeline.svg").getroot()
    heads = {int(t.get("x")): t.text for t in picture.findall("{*}text[@class='head']")}
    drawn = []
    for box in picture.findall("{*}g"):
        left, top = map(int, re.findall(r"\d+", box.get("transform")))
        lane = heads[left + int(box.find("{*}rect").get("width")) // 2]
        words = " ".join(text.text for text in box.findall("{*}text"))
        drawn.append((top, lane, words, "culprit" in box.get("class")))
    schedule = cli.report_of("examples/race.tes")["findings"][0]["schedule"]
    assert [box[1:] for box in sorted(drawn)] == [
        (event["lane"], f"{event['action']} race.tes:{event['line']}", event["culprit"])
        for event in schedule
    ]
    lanes = {event[key] for event in schedule for key in ("lane", "target_lane") if key in event}
    assert list(heads.values()) == sorted(lanes)
    # The page says that the first DMA ends on no wait, and that the second lets the third box pass.
    assert [event.get("awaited_by") for event in schedule] == [None, 2, None, None]
