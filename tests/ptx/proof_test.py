"""What the driver adds to the proof of a launch: its inputs, and what passes between launches."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli
from tests.ptx import launches
from tests.ptx.launches import GATHER, RACY, REVERSED, Program, add_one, line_of, verify

EXAMPLE = Path("examples/hopper/transpose.ptx")
ROWS = np.arange(64, dtype=np.int32)


def summary(source, *flags):
    return cli.tessera("verify", source, *launches.TARGET, *flags).stdout.splitlines()[-1]


def warnings(report):
    return [warning["text"] for warning in report["warnings"]]


def test_the_example_holds_for_all_inputs():
    assert "transpose: ok on gpu_h100, for all inputs;" in summary(EXAMPLE)


def test_the_example_needs_its_barrier(tmp_path):
    ptx, count = re.subn(r"bar(rier)?\.sync\s+0;", "", EXAMPLE.read_text())
    assert count == 1
    (tmp_path / "k.ptx").write_text(ptx)
    report = verify(tmp_path / "k.ptx", "--launch", EXAMPLE.with_suffix(".launch.json"))
    assert report["verdict"] == "race"
    assert "tile[i][lane] = x[" in report["text"]
    assert "= tile[lane][i];" in report["text"]


def test_ptx_may_end_in_a_nul_but_hide_nothing_behind_one(tmp_path):
    text = launches.PTX.read_text() + "\0"
    assert verify(launches.write(tmp_path, REVERSED, text))["verdict"] == "ok"
    source = launches.write(tmp_path, REVERSED, text + ";")
    assert "holds a NUL byte" in cli.tessera("verify", source, *launches.TARGET, status=2).stderr


def test_a_source_may_be_renamed(tmp_path):
    (tmp_path / "mine.cu").write_text(launches.SOURCE.read_text())
    files = {str(launches.SOURCE): "mine.cu"}
    text = verify(launches.write(tmp_path, RACY | {"files": files}))["text"]
    assert f"mine.cu:{line_of('the racing read')}:" in text
    assert "// the racing write" in text


def test_no_array_is_allocated(tmp_path):
    description = add_one()
    description["arrays"][0]["shape"] = [1 << 33]
    assert verify(launches.write(tmp_path, description), "--max-memory", "64M")["verdict"] == "ok"


@pytest.mark.parametrize("use", ["in", "inout"])
def test_only_the_array_that_steers_is_taken(tmp_path, use):
    source = launches.write(tmp_path, launches.launch("gather", rows=use, x="in", y="out"))
    report = verify(source)
    assert report["verdict"] == "inconclusive"
    assert "the values of rows" in report["text"]
    for x in [cli.input_flags(tmp_path, [ROWS, ROWS])[-1], ""]:
        flags = ["--in", tmp_path / "in0.npy", "--in", x]
        assert "for the given inputs only (rows)" in summary(source, *flags)


def test_each_input_set_is_traced(tmp_path):
    np.save(tmp_path / "good.npy", ROWS)
    np.save(tmp_path / "bad.npy", ROWS + 1)
    sets = [word for name in ["good", "bad"] for word in ["--in-set", f"{tmp_path}/{name}.npy,"]]
    report = verify(launches.write(tmp_path, GATHER), *sets)
    assert report["verdict"] == "bounds"
    assert "found with the input set bad.npy" in report["text"]


def test_the_examples_are_a_set_beside_the_others(tmp_path):
    program = Program()
    y = program.launch(GATHER, program.input("rows", ROWS + 1), program.input("x"))
    np.save(tmp_path / "good.npy", ROWS)
    report = verify(program.write(tmp_path, y), "--in-set", f"{tmp_path}/good.npy,")
    assert report["verdict"] == "bounds"


@pytest.mark.parametrize("is_shifted", [False, True])
def test_earlier_launches_are_computed_for_control(tmp_path, is_shifted):
    program = Program()
    rows = program.launch(REVERSED)
    rows = program.launch(add_one(), rows) if is_shifted else rows
    source = program.write(tmp_path, program.launch(GATHER, rows, program.input("x", ROWS)))
    if is_shifted:
        assert verify(source)["verdict"] == "bounds"
    else:
        assert "for all inputs" in summary(source)
        assert "control reads results of reversed" in str(verify(source)["scope"]["assumptions"])


def test_one_order_of_atomics_proves_nothing_later(tmp_path):
    program = Program()
    tickets = launches.launch("tickets", counter="inout", y="out")
    rows = program.launch(tickets, program.input("counter", ROWS * 0))
    report = verify(program.write(tmp_path, program.launch(GATHER, rows, program.input("x"))))
    assert report["verdict"] == "inconclusive"
    assert "a result of tickets" in report["text"]


def half_written(program):
    """Its first half is sound, and its second is made from unwritten elements."""
    return program.launch(add_one(), program.launch(add_one(32), program.input("x")))


@pytest.mark.parametrize(("kept", "verdict"), [(32, "ok"), (33, "uninit")])
def test_an_unwritten_read_matters_if_the_host_keeps_it(tmp_path, kept, verdict):
    program = Program()
    report = verify(program.write(tmp_path, program.first(kept, half_written(program))))
    assert report["verdict"] == verdict, report["text"]
    assert verdict == "ok" or line_of("add_one's read") in cli.lines_named(report)
    assert not warnings(report)


@pytest.mark.parametrize(("count", "verdict"), [(32, "ok"), (33, "uninit")])
def test_poison_passes_through_a_launch(tmp_path, count, verdict):
    program = Program()
    report = verify(program.write(tmp_path, program.launch(add_one(count), half_written(program))))
    assert report["verdict"] == verdict, report["text"]


def test_an_unwritten_read_may_be_waived(tmp_path):
    program = Program()
    source = program.write(tmp_path, half_written(program))
    (tmp_path / "waivers").write_text("uninit on x because the padding is never looked at\n")
    report = verify(source, "--waivers", tmp_path / "waivers")
    assert report["verdict"] == "ok", report["text"]


@pytest.mark.parametrize(("count", "start"), [(64, None), (63, "part of the"), (0, "the")])
def test_an_unwritten_output_is_a_warning(tmp_path, count, start):
    report = verify(launches.write(tmp_path, add_one(count)))
    assert report["verdict"] == "ok"
    assert [text.split(" output y")[0] for text in warnings(report)] == [start] * bool(start)


def test_an_input_may_not_be_written(tmp_path):
    report = verify(launches.write(tmp_path, launches.launch("reversed", y="in")))
    assert report["verdict"] == "inconclusive"
    assert 'writes to y, whose use is "in"' in report["text"]


def test_equal_launches_are_searched_once(tmp_path):
    def events(*counts):
        program = Program()
        x = program.input("x")
        outputs = [program.launch(add_one(count), x) for count in counts]
        return verify(program.write(tmp_path, *outputs))["events"]

    assert events(64, 64, 64) < events(64, 65, 64) < events(64, 65, 66)


def test_a_launch_that_is_not_modelled_hides_no_finding(tmp_path):
    program = Program()
    x = program.launch(REVERSED, ptx=launches.UNKNOWN_PTX)
    report = verify(program.write(tmp_path, program.launch(RACY, x)))
    assert [finding["kind"] for finding in report["findings"]] == ["race", "inconclusive"]
    assert "so the kernel reversed is not checked" in report["text"]


def test_a_recording_names_its_assumption(tmp_path):
    program = Program()
    source = program.write(tmp_path, program.launch(REVERSED), recorded=True)
    done = cli.tessera("verify", source, *launches.TARGET)
    assert "the host's Python makes the same launches" in done.stdout


def test_the_step_budget():
    assert verify(EXAMPLE, "--max-steps", 20)["verdict"] == "inconclusive"
