"""The PTX that ships is proved like another compiler's, with the verdict that its IR has."""

import csv
from pathlib import Path

import pytest

from tests.harness import cli
from tests.hopper import explicit_test, faults_test, kernels, registers_test, scope_test
from tests.hopper.kernels import defines

PRODUCT = {"M": 200, "N": 264, "K": 328}
ATTENTION = {"HEADS": 1, "LENGTH": 300}
# Sizes that leave partial tiles, and wrap each ring of stages.
EXAMPLES = {
    "fp8_matmul": [{"M": 200, "N": 264, "K": 656}],
    "matmul": [
        PRODUCT,
        PRODUCT | {"BM": 128, "BN": 256, "BK": 64},
        {"M": 256, "N": 512, "K": 328, "CLUSTER": 2},
    ],
    "explicit_matmul": [PRODUCT],
    "flash_attention": [ATTENTION, ATTENTION | {"CAUSAL": True, "D": 64}],
    "layer_norm": [{"ROWS": 20}],
    "rms_norm": [{"ROWS": 20}],
    "softmax": [{"ROWS": 20}],
    "swiglu": [{"N": 10000}],
}
SOURCES = {
    path.stem: path for path in [Path(kernels.MATMUL), *Path("examples/hopper").glob("*.tes")]
}

PLANTED = {
    "correct": faults_test.CORRECT,
    **{name: faults_test.CORRECT.replace(*fault[:2]) for name, fault in faults_test.FAULTS.items()},
    **{name: registers_test.KERNEL.format(case[1]) for name, case in registers_test.ROLES.items()},
    **{name: scope_test.KERNEL.format(case[0]) for name, case in scope_test.HAND_OVERS.items()},
    **{f"multicast_{n}": explicit_test.MULTICAST.replace("ARRIVALS", n) for n in "12"},
    "overlapping_tiles": faults_test.OVERLAPPING,
}

CASES = Path("tests/faults/cases")
ROWS = csv.DictReader(Path("tests/faults/cases.tsv").read_text().splitlines(), delimiter="\t")
TABLE = [row for row in ROWS if row["target"] == "gpu_h100" and row["file"].endswith(".tes")]


def verify_ptx(source, folder, *flags):
    kernels.compile_kernel(source, folder, *flags)
    return cli.report_of(folder / f"built/{source.stem}.ptx", target="gpu_h100")


def test_every_example_is_listed():
    assert SOURCES.keys() == EXAMPLES.keys()


@pytest.mark.parametrize(("name", "sizes"), [(n, s) for n, each in EXAMPLES.items() for s in each])
def test_example(tmp_path, name, sizes):
    report = verify_ptx(SOURCES[name], tmp_path, *defines(**sizes))
    assert (report["verdict"], report["warnings"]) == ("ok", []), report["text"]


@pytest.fixture
def no_ptxas(tmp_path, monkeypatch):
    """The real one refuses some of the faults, and then no PTX is written."""
    script = tmp_path / "ptxas"
    script.write_text(
        "#!/bin/sh\n[ $1 = --version ] || : >kernel.cubin\necho 0 bytes spill stores\n"
    )
    script.chmod(0o755)
    monkeypatch.setenv("TESSERA_PTXAS", str(script))


@pytest.mark.parametrize("name", PLANTED)
def test_the_verdicts_agree(tmp_path, no_ptxas, name):
    source = kernels.write(tmp_path, PLANTED[name])
    of_ir = cli.report_of(source, target="gpu_h100")["verdict"]
    # A fault that is both a race and a deadlock may show as either.
    alike = faults_test.FAULTS[name][2] if name in faults_test.FAULTS else {of_ir}
    report = verify_ptx(source, tmp_path)
    assert {of_ir, report["verdict"]} <= alike, report["text"]


@pytest.mark.parametrize("source", faults_test.WRONG_INDICES)
def test_a_wrong_index_is_clipped_and_so_shows_only_in_the_ir(tmp_path, no_ptxas, source):
    assert verify_ptx(kernels.write(tmp_path, source), tmp_path)["verdict"] == "ok"


@pytest.mark.parametrize("row", TABLE, ids=lambda row: f"{row['file']} {row['flags']}")
def test_the_table_of_faults(tmp_path, no_ptxas, row):
    flags = [CASES / word if word.endswith(".npy") else word for word in row["flags"].split()]
    kernels.compile_kernel(CASES / row["file"], tmp_path, *flags)
    (ptx,) = tmp_path.glob("built/*.ptx")
    report = cli.report_of(ptx, *(flags if "--in" in flags else []), target="gpu_h100")
    assert report["verdict"] in row["right"].split("|"), report["text"]
