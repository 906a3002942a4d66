"""Deletes and moves each wait, arrival and fence in another compiler's PTX.

A mutant must be reported, or else be harmless. Then the emulator's own checks must pass it too,
and it must give the original's outputs. Those checks go by vector clocks over every 16 bytes, and
compute every value, so they share neither the slice nor the search with the proof.
"""

import collections
import json
import re

import numpy as np

from tests.gpu_python import exported
from tests.gpu_python.exported import GPU
from tests.harness import cli

KINDS = {
    "wait": r"mbarrier\.try_wait|wait_group|wait_all|bar(rier)?(\.cta)?\.sync",
    "arrival": r"mbarrier\.(arrive|expect_tx)|bar(rier)?(\.cta)?\.arrive|commit_group",
    "fence": r"fence\.proxy\.async|wgmma\.fence",
}
ACCESS = r"\b(ld|st)\.shared|(ld|st)matrix|cp\.async\.(c[ag]|bulk\.tensor)|wgmma\.mma|mbarrier\.in"
STATEMENT = re.compile(r"(?s:\s*// begin inline asm.*?// end inline asm\n)|.*\n")
LEAVES_BLOCK = re.compile(r"^\s*(@\S+\s+)?(bra|ret)\b|^\$?\w+:")


def exported_launch(source, folder, *flags):
    """The PTX and the description of a program's one launch."""
    header, blobs = exported.export(source, folder, *flags)
    (step,) = exported.launches(header["program"])
    start, size = step["ptx"]
    return blobs[start : start + size].decode(), step["launch"]


def _kind(statement):
    return next((kind for kind, pattern in KINDS.items() if re.search(pattern, statement)), None)


def _next_effect(statements, at):
    """The next access or synchronisation in the same basic block."""
    for index in range(at + 1, len(statements)):
        if _kind(statements[index]) or re.search(ACCESS, statements[index]):
            return index
        if LEAVES_BLOCK.search(statements[index]):
            break
    return None


def mutants(ptx):
    """Gives the kind of what was changed, how, and the new text."""
    statements = STATEMENT.findall(ptx)
    for at, statement in enumerate(statements):
        kind = _kind(statement)
        if kind:
            yield kind, f"delete {at}", "".join(statements[:at] + statements[at + 1 :])
        after = _next_effect(statements, at) if kind or re.search(ACCESS, statement) else None
        if after and (kind or _kind(statements[after])):
            moved = [
                *statements[:at],
                *statements[at + 1 : after + 1],
                statement,
                *statements[after + 1 :],
            ]
            yield kind or _kind(statements[after]), f"move {at} past {after}", "".join(moved)


def check(source, folder, *flags):
    ptx, launch = exported_launch(source, folder, *flags)
    kernel = folder / "k.ptx"
    kernel.with_suffix(".launch.json").write_text(json.dumps(launch))
    rng = np.random.default_rng(0)
    inputs = [
        rng.integers(-2, 3, each["shape"]).astype(each["dtype"].replace("f", "float"))
        for each in launch["arrays"]
        if each["use"] != "out"
    ]
    kernel.write_text(ptx)
    assert cli.report_of(kernel, target=GPU)["verdict"] == "ok"
    expected = cli.run(kernel, folder, "--on", "emulator", inputs=inputs, target=GPU)
    counts = collections.Counter()
    for kind, change, text in mutants(ptx):
        kernel.write_text(text)
        report = cli.report_of(kernel, target=GPU)
        assert report["verdict"] != "inconclusive", f"{change}\n{report['text']}"
        if report["verdict"] == "ok":
            outputs = cli.run(kernel, folder, "--on", "emulator", inputs=inputs, target=GPU)
            np.testing.assert_array_equal(outputs, expected, err_msg=change)
        counts[
            kind, change.split()[0], "harmless" if report["verdict"] == "ok" else "reported"
        ] += 1
    print(sorted(counts.items()))
    assert all(counts[kind, "delete", "reported"] for kind in KINDS)
