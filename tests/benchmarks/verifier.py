"""Times `tessera verify` from the exported program to the verdict, beside the full engine.

Times are CPU seconds, those of SPIN's programs included; memory is the peak of the largest process.
Every verdict is checked. Arguments, if any, select the rows whose names contain them.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
CORPUS = ROOT / "tests/corpus"
KERNELS = ROOT / "tests/verify/kernels"
RINGS = ROOT / "examples/tpu"
FULL_BUDGET = ["--max-steps", "500000000", "--max-memory", "1G"]


@dataclass
class Case:
    name: str
    source: Path
    verdicts: list[str]
    flags: list[str] = field(default_factory=list)
    target: str = "tpu_v5e"
    seconds: float | None = None  # the target
    tries_full: bool = True
    export_flags: list[str] = field(default_factory=list)


def corpus():
    with (CORPUS / "cases.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            yield Case(
                f"corpus {row['name']}",
                CORPUS / f"{row['name']}.py",
                row["verdict"].split("|"),
                ["--devices", row["devices"]],
                "tpu_v5p" if row["cores"] == "2" else "tpu_v5e",
                seconds=0.2,
            )


def planted(folder, name, *edits):
    text = (RINGS / name).read_text()
    for old, new in edits:
        assert old in text, f"{name} no longer has {old}"
        text = text.replace(old, new)
    (folder / name).write_text(text)
    return folder / name


def rings(folder):
    no_room = [("if hop > 0 { wait(room) }", ""), ("if hop < D - 2 {", "if false {")]
    sources = [
        ("all-gather", RINGS / "all_gather.tes", "ok"),
        ("all-gather, one semaphore", planted(folder, "all_gather.tes", ("[hop]", "[0]")), "race"),
        ("all-reduce", RINGS / "all_reduce.tes", "ok"),
        ("all-reduce, no back-pressure", planted(folder, "all_reduce.tes", *no_room), "race"),
    ]
    for name, source, verdict in sources:
        for devices in (4, 5, 64, 256):
            yield Case(
                f"ring {name}, {devices} devices",
                source,
                [verdict],
                ["-D", f"D={devices}"],
                seconds=30 if devices == 256 else None,
                tries_full=devices <= 5,
            )


def long_runs():
    flags = ["-D", "D=64", "-D", "FIXED=true"]
    source = KERNELS / "all_to_all.tes"
    yield Case("all-to-all, 64 devices", source, ["ok"], flags, seconds=10, tries_full=False)
    for name, source, events_a_step in [
        ("plain pipeline", "plain_pipeline.tes", 7),
        ("257 DMAs a wait", "many_copies.tes", 261),
    ]:
        for events in (100_000, 200_000, 400_000):
            yield Case(
                f"{name}, {events} events",
                KERNELS / source,
                ["ok"],
                ["-D", f"STEPS={events // events_a_step + 1}"],
                seconds=5 if events == 100_000 else None,
                tries_full=False,
            )


def indirect_dmas():
    for kernel, verdict in [
        ("gather", "ok"),
        ("scatter", "ok"),
        ("scatter with one index twice", "race"),
        ("scatter-add", "ok"),
    ]:
        yield Case(
            f"indirect {kernel}, 8,192 rows of 2,048",
            Path(__file__).parent / "indirect_kernels.py",
            [verdict],
            target="tpu_7x",
            seconds=10,
            tries_full=False,
            export_flags=["-D", f"kernel={kernel}"],
        )


def measure(case, source, *flags):
    """The report, CPU seconds and peak MiB."""
    command = [os.environ["TESSERA"], "verify", source, "--target", case.target, "--json"]
    with subprocess.Popen(
        [*command, *case.flags, *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        report = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    return report, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def run(case, folder):
    source = case.source
    if source.suffix == ".py":
        source = folder / "exported.tsx"
        export = [os.environ["TESSERA"], "export", case.source, "--target", case.target]
        subprocess.run([*export, *case.flags, *case.export_flags, "-o", source], check=True)
    report, seconds, memory = measure(case, source, "--engine", "reduced")
    assert report["verdict"] in case.verdicts, f"{case.name}: {report['summary']}"
    full = ""
    if case.tries_full:
        other, full_seconds, _ = measure(case, source, "--engine", "full", *FULL_BUDGET)
        assert other["verdict"] in [*case.verdicts, "inconclusive"], other["summary"]
        full = "does not finish" if other["verdict"] == "inconclusive" else f"{full_seconds:.1f}"
    cells = [case.name, report["verdict"], report["events"], f"{seconds:.2f}", case.seconds or ""]
    print("| " + " | ".join(map(str, [*cells, memory, full])) + " |", flush=True)


def main():
    print("| Case | Verdict | Events | Reduced, s | Target, s | MiB | Full, s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in [*corpus(), *rings(folder), *long_runs(), *indirect_dmas()]:
            if len(sys.argv) == 1 or any(word in case.name for word in sys.argv[1:]):
                run(case, folder)


if __name__ == "__main__":
    main()
