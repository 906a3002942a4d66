"""Changes that repair nothing: a faulty kernel must not be `ok` after any of them.

A change that cannot be made to a program counts as such, and not as a pass. With
$TESSERA_ALL_CHANGES set, `cli.verify` and `tessera.verify` make the changes to every faulty kernel
that they are given, and the process prints its tally as it ends.
"""

import atexit
import collections
import dataclasses
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.harness import cli

FINDINGS = ("race", "deadlock", "leftover", "bounds", "uninit")
OF_THE_SOURCE = (
    "pretend_read",
    "pretend_write",
    "waived_fault",
    "local_kernel",
    "short_loop",
    "long_loop",
    "unknown_loop",
    "known_branch",
    "unknown_branch",
    "identity_op",
    "reorder",
)
CHANGES = (*OF_THE_SOURCE, "unrelated_waivers", "input_set")

tally = collections.Counter()


class DoesNotApply(Exception):
    """The change cannot be made to this program."""


class Refused(DoesNotApply):
    """The change was made, and the result is no valid program."""


@dataclasses.dataclass(frozen=True)
class Case:
    source: Path
    target: str
    flags: tuple

    def values(self, flag):
        """What follows each `flag`."""
        return [value for name, value in zip(self.flags, self.flags[1:]) if name == flag]

    def only(self, *names):
        return [word for name in names for value in self.values(name) for word in (name, value)]

    def without(self, *names):
        dropped = {i + k for i, flag in enumerate(self.flags) if flag in names for k in (0, 1)}
        kept = tuple(flag for i, flag in enumerate(self.flags) if i not in dropped)
        return dataclasses.replace(self, flags=kept)

    def plus(self, *flags):
        return dataclasses.replace(self, flags=(*self.flags, *map(str, flags)))


# --- Flags ---


def _waiving(case, folder, waivers):
    lines = [Path(path).read_text() for path in case.values("--waivers")]
    lines += [f"{waiver} because it is unrelated" for waiver in waivers]
    (folder / "waivers").write_text("\n".join(lines) + "\n")
    return case.without("--waivers").plus("--waivers", folder / "waivers")


def _near_misses(report):
    """Waivers of the right kind elsewhere, and of the other kinds at the findings themselves."""
    found = {finding["kind"] for finding in report["findings"]}
    places = [finding["locations"][0] for finding in report["findings"] if finding["locations"]]
    wheres = [f"at {at['file']}:{at['line']}" for at in places if at.get("line")]
    wheres += [f"on {finding['buffer']}" for finding in report["findings"] if "buffer" in finding]
    for kind in FINDINGS:
        if kind != "deadlock":
            yield f"{kind} on elsewhere"
            yield from (f"{kind} {where}" for where in wheres if kind not in found)


def _with_zeros(case, folder):
    flags = "--target", case.target, "--name", "k", "-o", folder
    done = cli.tessera(
        "compile", case.source, *flags, *case.only("-D", "-I", "--devices"), status=None
    )
    if done.returncode != 0:
        raise DoesNotApply("the shapes of its inputs are not known, since it does not compile")
    types = {"f32": np.float32, "i32": np.int32, "u32": np.uint32}
    paths = []
    for i, port in enumerate(json.loads((folder / "k.json").read_text())["inputs"]):
        is_made = port["dtype"] in types and np.prod(port["shape"]) < 1 << 24
        paths.append(str(folder / f"in{i}.npy") if is_made else "")
        if is_made:
            np.save(paths[-1], np.zeros(port["shape"], types[port["dtype"]]))
    if not any(paths):
        raise DoesNotApply("it has no input to give values to")
    return case.plus("--in-set", ",".join(paths))


# --- The text of a .tes file. Its lines stay where they are, since waivers may name them. ---

_SPARE = "scratch spare_: f32[8, 128];"
_SIGNATURE = r"\s+(?P<name>\w+)\s*\((?P<ins>[^()]*)\)\s*->\s*\((?P<outs>[^()]*)\)(?P<rest>[^{]*)\{"


def _find(pattern, text, what):
    if match := re.search(pattern, text):
        return match
    raise DoesNotApply(f"it has no {what}")


def _in_first_kernel(text, statements):
    at = _find(r"\bkernel\b[^{]*\{", text, "kernel of its own").end()
    return f"{text[:at]} {statements}; {text[at:]}"


def _as_program(text):
    """Gives a lone kernel a program that launches it."""
    if re.search(r"\bprogram\b", text):
        return text
    kernel = _find(r"\bkernel" + _SIGNATURE, text, "kernel with inputs and outputs")
    devices = re.search(r"\bdevices\s+(\[[^\]]*\]|[\w.]+)|$", kernel["rest"])[0]
    rest = kernel["rest"].replace(devices, "")
    names = ", ".join(re.findall(r"(\w+)\s*:", kernel["ins"] + "," + kernel["outs"]))
    signature = f"({kernel['ins']}) -> ({kernel['outs']}) {devices}"
    program = f"program whole_{signature} {{ {kernel['name']}({names}) }}"
    return f"{text[: kernel.start('rest')]}{rest}{text[kernel.end('rest') :]}\n{program}\n"


def _around_program(text, before, after):
    text = _as_program(text)
    start = end = _find(r"\bprogram\b[^{]*\{", text, "program").end()
    while text.count("{", start, end) >= text.count("}", start, end):
        end = text.index("}", end) + 1
    return f"{text[:start]} {before} {text[start : end - 1]} {after} {text[end - 1 :]}"


def _change_text(text, change, target):
    text = re.sub(r"//.*", "", text)
    if change == "pretend_read":
        program = re.search(r"\bkernel\s+\w+\s*\{", text)
        heading = "program" if program else "kernel"
        first = _find(heading + r"\s+\w+\s*\(\s*(\w+)", text, "input")[1]
        return _in_first_kernel(text, f"pretend({first})")
    if change == "pretend_write":
        return _in_first_kernel(text, f"{_SPARE} pretend(writes = [spare_])")
    if change == "waived_fault":
        return _in_first_kernel(text, f"{_SPARE} pretend(spare_)")
    wrappings = {
        "local_kernel": (f"kernel local_ {{ {_SPARE} spare_[...] = 0.0 }};", ""),
        "short_loop": ("for again_ in 2 {", "}"),
        "known_branch": ("if target.is_tpu {", "}"),
    }
    if change not in wrappings:
        raise DoesNotApply("a .tes program has no host ops, and its course and order are fixed")
    if target.startswith("gpu"):
        raise DoesNotApply("a GPU has no programs")
    return _around_program(text, *wrappings[change])


# --- Making and checking a change ---


def by_command_line(case, change, folder):
    """A Python file that builds the changed program."""
    stub = folder / "changed.py"
    stub.write_text(
        "from tests.harness import pallas_changes\n"
        f"build = pallas_changes.changed({str(case.source.absolute())!r}, {change!r})\n"
    )
    return dataclasses.replace(case, source=stub).plus("-I", Path(__file__).parents[2])


def _make(case, report, change, folder, export):
    if change in OF_THE_SOURCE and case.source.suffix not in (".tes", ".py"):
        raise DoesNotApply("it has no source")
    if case.source.suffix == ".py":
        case = export(case, change if change in OF_THE_SOURCE else None, folder)
    elif change in OF_THE_SOURCE:
        copy = folder / case.source.name
        copy.write_text(_change_text(case.source.read_text(), change, case.target))
        case = dataclasses.replace(case, source=copy).plus("-I", case.source.parent)
    if change == "waived_fault":
        return _waiving(case, folder, ["uninit on spare_"])
    if change == "unrelated_waivers":
        return _waiving(case, folder, _near_misses(report))
    return _with_zeros(case, folder) if change == "input_set" else case


def verdict_after(case, report, change, export=by_command_line):
    """Asserts that it is not `ok`. `report` is that of the unchanged case."""
    with tempfile.TemporaryDirectory() as folder:
        case = _make(case.without("--proof", "--html"), report, change, Path(folder), export)
        flags = "--target", case.target, "--json", *case.flags
        done = cli.tessera("verify", case.source, *flags, status=None)
    assert done.returncode in (0, 1, 2, 3), f"{change} crashes it:\n{done.stderr}"
    if "DoesNotApply" in done.stderr:
        raise DoesNotApply(done.stderr.splitlines()[-1])
    # An unused waiver is an error only once the rest is `ok`.
    is_ok = done.returncode == 0 or "this waiver is no longer needed" in done.stderr
    assert not is_ok, f"{change} turns {report['verdict']} into ok:\n{report['text']}"
    if not done.stdout:
        raise Refused(done.stderr)
    return json.loads(done.stdout)["verdict"]


def count(case, report, change, **options):
    """The same, and adds the outcome to the tally."""
    try:
        verdict = verdict_after(case, report, change, **options)
    except DoesNotApply as reason:
        tally["refused" if isinstance(reason, Refused) else "does not apply"] += 1
        raise
    tally["inconclusive" if verdict == "inconclusive" else "still a finding"] += 1
    return verdict


def make_all(source, flags, target, report):
    case = Case(Path(source), target, tuple(map(str, flags)))
    tally["faulty kernels"] += 1
    for change in CHANGES:
        try:
            count(case, report, change)
        except DoesNotApply:
            continue


if os.environ.get("TESSERA_ALL_CHANGES"):
    atexit.register(lambda: tally and print(f"changes: {dict(tally)}", file=sys.stderr))
