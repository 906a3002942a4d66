"""What a run ends with: a table of kernels, verdicts and scopes, and the same as JSON."""

import collections
import json
import os
import pathlib
from collections.abc import Iterable, Iterator

import pytest
from tessera import Proof
from tessera._json import Json
from tessera._proofs import note_on_unused_sets

_MOST_ROWS = 20  # of kernels that are ok, without -v
_MOST_WARNINGS = 10  # reports in full, without -v


def record(test: str, proof: Proof, *, is_warning: bool) -> Json:
    """One entry of the report's `proofs`."""
    return {
        **proof.report,
        "test": test,
        "kernels": list(proof.kernels),
        "verdict": proof.verdict,
        "text": proof.text,
        "in_sets": list(proof.input_sets),
        "warned": is_warning and proof.verdict not in ("ok", "error"),
    }


def _scope(proof: Json) -> str:
    scope = proof.get("scope", {})
    if "inputs" not in scope:
        return ""
    waivers = sum(waiver["used"] for waiver in scope.get("waivers", []))
    counts = {"devices": scope["devices"], "launches": scope["launches"]}
    parts = [f"{scope['inputs']} inputs", *(f"{n} {what}" for what, n in counts.items() if n > 1)]
    parts += [f"{scope['samples']} drawn"] if scope.get("samples") else []
    parts += ["DMAs in route order"] * (scope["dma_order"] == "route")
    for what, count in (("waiver", waivers), ("warning", len(proof["warnings"]))):
        parts += [f"{count} {what}{'s' * (count > 1)}"] * (count > 0)
    return ", ".join(parts)


def _rows(proofs: Iterable[Json]) -> list[Json]:
    """One for each kernel, verdict and scope; those that are not ok come first."""
    tests: dict[tuple[str, str, str, str], set[str]] = collections.defaultdict(set)
    for proof in proofs:
        for kernel in proof["kernels"]:
            place = f"{kernel['file']}:{kernel['line']}" if "file" in kernel else ""
            tests[kernel["name"], place, proof["verdict"], _scope(proof)].add(proof["test"])
    return [
        dict(zip(("kernel", "place", "verdict", "scope"), key, strict=True), tests=sorted(own))
        for key, own in sorted(tests.items(), key=lambda row: (row[0][2] == "ok", row[0]))
    ]


def _table(rows: list[Json]) -> Iterator[str]:
    cells = [("kernel", "launched at", "verdict", "tests", "scope")]
    cells += [
        (r["kernel"], r["place"], r["verdict"], str(len(r["tests"])), r["scope"]) for r in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()


def _unused_waivers(proofs: Iterable[Json]) -> list[str]:
    used: dict[str, bool] = {}
    for proof in proofs:
        for waiver in proof.get("scope", {}).get("waivers", []):
            key = f"{waiver['kind']} ... because {waiver['reason']}"
            used[key] = used.get(key, False) or waiver["used"]
    return [waiver for waiver, is_used in used.items() if not is_used]


class Summary:
    """The verdicts of a whole run."""

    def __init__(self, target: str, report_path: str | None, input_sets: int) -> None:
        self._input_sets = input_sets
        self._target = target
        self._path = pathlib.Path(report_path).absolute() if report_path else None
        self._proofs: list[Json] = []

    def add(self, proofs: Iterable[Json]) -> None:
        self._proofs += proofs

    def clear_report(self) -> None:
        """So that an earlier run's does not outlive this one's failure."""
        if self._path is None or "PYTEST_XDIST_WORKER" in os.environ:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.unlink(missing_ok=True)
            self._path.touch()
            self._path.unlink()
        except OSError as error:
            raise pytest.UsageError(f"--tessera-report: {error}") from None

    def write_report(self) -> None:
        if self._path is None:
            return
        proofs = sorted(self._proofs, key=lambda proof: proof["test"])
        report = {"target": self._target, "kernels": _rows(proofs), "proofs": proofs}
        partial = self._path.with_name(f"{self._path.name}.partial")
        partial.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
        partial.replace(self._path)

    def _show_warnings(self, terminal: pytest.TerminalReporter, limit: int | None) -> None:
        tests = collections.defaultdict(list)
        for proof in self._proofs:
            if proof["warned"]:
                tests[proof["text"]].append(proof["test"])
        for text, own in list(tests.items())[:limit]:
            others = f" and {len(own) - 1} more" if len(own) > 1 else ""
            terminal.write_line(f"{own[0]}{others}", yellow=True)
            terminal.write_line(text)
        if limit and len(tests) > limit:
            terminal.write_line(f"and {len(tests) - limit} more reports, which -v shows\n")

    def show(self, terminal: pytest.TerminalReporter) -> None:
        is_verbose = terminal.verbosity > 0
        terminal.section(f"tessera: {self._target}")
        if not self._proofs:
            terminal.write_line("no kernel was launched, so nothing was proved")
            return
        self._show_warnings(terminal, None if is_verbose else _MOST_WARNINGS)
        rows = _rows(self._proofs)
        shown = rows if is_verbose else rows[: _MOST_ROWS + sum(r["verdict"] != "ok" for r in rows)]
        for line in _table(shown):
            terminal.write_line(line)
        if len(shown) < len(rows):
            terminal.write_line(f"and {len(rows) - len(shown)} more that are ok, which -v shows")
        for waiver in _unused_waivers(self._proofs):
            terminal.write_line(f"no test needed the waiver: {waiver}", yellow=True)
        used = (position for proof in self._proofs for position in proof["in_sets"])
        terminal.write(note_on_unused_sets(self._input_sets, used), yellow=True)
        counts = collections.Counter(proof["verdict"] for proof in self._proofs)
        terminal.write_line(", ".join(f"{n} {verdict}" for verdict, n in sorted(counts.items())))
