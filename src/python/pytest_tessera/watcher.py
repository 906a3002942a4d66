"""Stands in for the chip during a run, and fails each test for the verdicts that fell in it.

A verdict raises nothing at the call, where the test might catch it. It is kept until pytest makes
the report of that phase, and travels in the report, which is how it leaves a worker of xdist.
"""

import argparse
import contextlib
import dataclasses
import os
from collections.abc import Generator
from typing import Any, cast

import numpy as np
import pytest
from tessera import Proof, TesseraError, _api, _stand_in
from tessera._json import Json
from tessera._options import Keywords
from tessera._proofs import note_on_unused_precondition, note_on_unused_sets

from pytest_tessera import summary

_CARRIED = "tessera_proofs"  # the attribute of a report, and the key of a worker's output


def _load_input_sets(lists: list[str] | None) -> list[list[Any]] | None:
    return lists and [[np.load(path) for path in paths.split(",")] for paths in lists]  # type: ignore[return-value]


def _failure(reports: list[str]) -> pytest.ExceptionInfo[BaseException]:
    try:
        pytest.fail("\n".join(dict.fromkeys(reports)), pytrace=False)
    except pytest.fail.Exception:
        return pytest.ExceptionInfo.from_current()


class Watcher:
    """One for each process of a run."""

    def __init__(self, config: pytest.Config, flags: argparse.Namespace, options: Json) -> None:
        self._config = config
        self._findings = self._run_findings = flags.tessera_findings
        self._heard: list[Proof] = []  # since the last report
        self._overheard: list[Proof] = []  # the same, of those that the test itself must act on
        self._outside_tests: list[Json] = []
        self._marked_sets = 0  # how many input sets this test's marker has
        self._used_sets: set[int] = set()
        self._offered: list[Proof] = []  # this test's, if its marker has a precondition
        self._is_required = False
        self._marked = contextlib.ExitStack()
        self._summary = summary.Summary(
            flags.tessera, flags.tessera_report, len(options["in_set"] or ())
        )
        self._summary.clear_report()
        run = contextlib.ExitStack()
        config.add_cleanup(run.close)
        try:
            options["input_sets"] = _load_input_sets(options.pop("in_set"))
            # One file of waivers serves many programs, so the summary says which were never used.
            keywords = cast(Keywords, {**options, "allow_unused_waivers": True})
            if options["waivers"]:
                os.stat(options["waivers"])
            run.enter_context(_api.kept_to_the_cpu())
            run.enter_context(
                _api.standing_in(
                    flags.tessera,
                    flags.tessera_devices,
                    keywords,
                    self._heard.append,
                    self._overheard.append,
                )
            )
        except (TesseraError, OSError, ValueError) as error:
            raise pytest.UsageError(f"--tessera: {error}") from None

    def _take(self, test: str) -> tuple[list[Json], list[str]]:
        """The records of what was heard, and the reports that are to fail `test`."""
        heard = list({id(proof.report): proof for proof in self._heard}.values())
        self._heard.clear()
        self._offered += (heard + self._overheard) * self._is_required
        self._used_sets.update(position for proof in heard for position in proof.input_sets)
        if self._marked_sets:  # a record's are the run's
            heard = [dataclasses.replace(proof, input_sets=()) for proof in heard]
        fails = self._findings == "fail"
        failing = [p.text for p in heard if p.verdict == "error" or (fails and p.verdict != "ok")]
        records = [summary.record(test, proof, is_warning=not fails) for proof in heard]
        for proof in {
            (proof.text, str(proof.kernels)): proof for proof in self._overheard
        }.values():
            own = dataclasses.replace(proof, input_sets=())
            records.append(summary.record(test, own, is_warning=False))
        self._overheard.clear()
        return records, failing

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, Any]:
        report = yield
        records, failing = self._take(report.nodeid)
        self._outside_tests += records
        if failing and not report.failed:
            report.outcome, report.longrepr = "failed", str(_failure(failing).value)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        given: Json = {}
        for marker in reversed(list(item.iter_markers("tessera"))):  # the closest comes last
            if marker.args:
                pytest.fail("the tessera marker takes only keywords", pytrace=False)
            given.update(marker.kwargs)
        findings = given.pop("findings", self._run_findings)
        if findings not in ("fail", "warn"):
            pytest.fail(f"findings is 'fail' or 'warn', not {findings!r}", pytrace=False)
        self._findings = findings
        self._marked_sets, self._used_sets = len(given.get("input_sets") or ()), set()
        self._is_required = given.get("requires") is not None
        if given.get("waivers"):  # from the test's own folder, wherever pytest was started
            given["waivers"] = item.path.parent / given["waivers"]
        if given and (run := _stand_in.current()):
            options = run.options.updated(cast(Keywords, given))
            self._marked.enter_context(_stand_in.applied(dataclasses.replace(run, options=options)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, Any]:
        try:
            with self._marked:
                return (yield)
        finally:
            self._findings, self._marked_sets = self._run_findings, 0
            self._offered, self._is_required = [], False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, Any]:
        records, failing = self._take(item.nodeid)
        if call.when == "call" and not call.excinfo:
            unused_sets = note_on_unused_sets(self._marked_sets, self._used_sets)
            failing += filter(None, [unused_sets, note_on_unused_precondition(self._offered)])
        failure = _failure(failing) if failing else None
        call.excinfo = call.excinfo or failure  # as if the test had raised it, so that xfail holds
        report = yield
        vars(report)[_CARRIED] = records
        if failure and report.skipped and "wasxfail" not in vars(report):
            report.outcome, report.longrepr = "failed", str(failure.value)
        elif report.failed and call.excinfo is not failure:  # a race may be why a value is wrong
            texts = (r["text"] for r in records if r["verdict"] != "ok")
            shown = str(call.excinfo.value) if call.excinfo else ""
            report.sections += [("tessera", text) for text in texts if text not in shown]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._summary.add(vars(report).get(_CARRIED, []))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Every worker of xdist collects every file."""
        records = vars(node).get("workeroutput", {}).get(_CARRIED, [])
        self._outside_tests += [each for each in records if each not in self._outside_tests]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        records, failing = self._take("")
        if failing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if (output := vars(self._config).get("workeroutput")) is not None:
            output[_CARRIED] = self._outside_tests + records
            return
        self._summary.add(self._outside_tests + records)
        self._summary.write_report()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        self._summary.show(terminalreporter)
