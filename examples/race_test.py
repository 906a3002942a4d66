"""The planted race is found, with both of its lines, and moving the wait repairs it."""

from pathlib import Path

from tests.harness import cli

SOURCE = Path("examples/race.tes")


def test_report_shows_both_lines():
    report = cli.verify(SOURCE)["text"]
    assert "race on inbox" in report
    lines = list(enumerate(SOURCE.read_text().splitlines(), start=1))
    for code in ["start(pass)", "y[...] = inbox"]:
        ((number, line),) = [(number, line) for number, line in lines if code in line]
        assert f"{SOURCE}:{number}:" in report and line in report


def test_waiting_first_repairs_it(tmp_path):
    text = SOURCE.read_text().replace("  wait_recv(pass)\n", "").replace("wait_send(", "wait(")
    (tmp_path / "shift.tes").write_text(text)
    assert cli.verify(tmp_path / "shift.tes")["verdict"] == "ok"
