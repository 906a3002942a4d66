"""Times proofs for all valid inputs, and samples, from the exported program to the verdict.

Times are CPU seconds, those of SPIN's programs included; memory is the peak of the largest process.
Every verdict is checked. Arguments, if any, select the rows whose names contain them. The rows of
ragged attention v3 need $TPU_INFERENCE, a checkout of that project.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from verifier import ROOT, Case, measure

KERNELS = ROOT / "tests/valid_inputs/kernels"
PAGED = KERNELS / "paged_attention.py"
RAGGED = Path(__file__).parent / "ragged_attention_v3.py"


def case(name, source, seconds, verdict="ok", flags=(), **params):
    settings = [f"-D{key}={value}" for key, value in params.items()]
    return Case(name, source, [verdict], [*flags], seconds=seconds, export_flags=settings)


def cases():
    for name, verdict in [("page_sum", "race"), ("segment_sum", "uninit")]:
        yield case(name, KERNELS / f"{name}.py", 1)
        yield case(f"{name} with its fault", KERNELS / f"{name}.py", 1, verdict, is_right=False)
    yield case("paged attention, 4 x 4", PAGED, 2, sequences=4, pages=4)
    yield case("paged attention, 8 x 64", PAGED, 30, sequences=8, pages=64, block=8)
    yield case("gmm, 8 x 8", KERNELS / "gmm.py", 30, groups=8, tiles=8)
    samples = {"flags": ["--samples=200"], "sequences": 64}
    yield case("200 samples of paged attention", PAGED, 30, pages=256, block=32, heads=8, **samples)
    if "TPU_INFERENCE" in os.environ:
        yield case("ragged attention v3, 3 x 4", RAGGED, 60, sequences=3, pages=4)
        sizes = {"pages": 32, "page": 128, "tokens": 2048, "block": 8, "queries": 128}
        name = "200 samples of ragged attention v3"
        yield case(name, RAGGED, 30, heads=32, kv_heads=8, **sizes, **samples)


def run(case, exported):
    export = [os.environ["TESSERA"], "export", case.source, "--target", case.target]
    subprocess.run([*export, *case.export_flags, "-o", exported], check=True)
    report, seconds, memory = measure(case, exported)
    scope = report["scope"]
    assert report["verdict"] in case.verdicts, f"{case.name}: {report['summary']}"
    if case.flags:
        assert scope["samples"] == 200, report["summary"]
    elif report["verdict"] == "ok":
        assert scope["inputs"] == "valid", scope["no_proof"]
    work = [scope.get("solver", {}).get(key, "") for key in ("questions", "conflicts")]
    cells = [case.name, report["verdict"], *work, report["events"], f"{seconds:.2f}", case.seconds]
    print("| " + " | ".join(map(str, [*cells, memory])) + " |", flush=True)


def main():
    print("| Case | Verdict | Questions | Conflicts | Events | s | Target, s | MiB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for one in cases():
            if len(sys.argv) == 1 or any(word in one.name for word in sys.argv[1:]):
                run(one, Path(folder, "exported.tsx"))


if __name__ == "__main__":
    main()
