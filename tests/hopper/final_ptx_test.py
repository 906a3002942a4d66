"""The PTX that ships is proved like another compiler's, with the verdict that its IR has."""

from pathlib import Path

import pytest

from tests.harness import cli
from tests.hopper import explicit_test, faults_test, kernels, registers_test, scope_test
from tests.hopper.kernels import defines

PRODUCT = {"M": 200, "N": 264, "K": 328}
ATTENTION = {"HEADS": 1, "LENGTH": 300}
# Sizes that leave partial tiles, and wrap each ring of stages.
EXAMPLES = {
    "matmul": [PRODUCT, {"M": 256, "N": 512, "K": 328, "CLUSTER": 2}],
    "explicit_matmul": [PRODUCT],
    "flash_attention": [ATTENTION, ATTENTION | {"CAUSAL": True, "D": 64}],
    "layer_norm": [{"ROWS": 20}],
    "rms_norm": [{"ROWS": 20}],
    "softmax": [{"ROWS": 20}],
    "swiglu": [{"N": 10000}],
}
SOURCES = {path.stem: path for path in [Path(kernels.MATMUL), *Path("examples/hopper").glob("*.tes")]}

PLANTED = {
    "correct": faults_test.CORRECT,
    **{name: faults_test.CORRECT.replace(*fault[:2]) for name, fault in faults_test.FAULTS.items()},
    **{name: registers_test.KERNEL.format(case[1]) for name, case in registers_test.ROLES.items()},
    **{name: scope_test.KERNEL.format(case[0]) for name, case in scope_test.HAND_OVERS.items()},
    **{f"multicast_{n}": explicit_test.MULTICAST.replace("ARRIVALS", n) for n in "12"},
}


def verify_ptx(source, folder, *flags):
    kernels.compile_kernel(source, folder, *flags)
    return cli.report_of(folder / f"built/{source.stem}.ptx", target="gpu_h100")


def test_every_example_is_listed():
    assert SOURCES.keys() == EXAMPLES.keys()


@pytest.mark.parametrize(("name", "sizes"), [(n, s) for n, each in EXAMPLES.items() for s in each])
def test_example(tmp_path, name, sizes):
    report = verify_ptx(SOURCES[name], tmp_path, *defines(**sizes))
    assert (report["verdict"], report["warnings"]) == ("ok", []), report["text"]


@pytest.mark.parametrize("name", PLANTED)
def test_the_verdicts_agree(tmp_path, name):
    source = kernels.write(tmp_path, PLANTED[name])
    of_ir = cli.report_of(source, target="gpu_h100")
    of_ptx = verify_ptx(source, tmp_path)
    assert of_ptx["verdict"] == of_ir["verdict"], of_ptx["text"]
