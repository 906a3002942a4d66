"""`tessera tune`, with the mock of libtpu."""

import json

import pytest

from tests.cost.reports import KERNELS, MATMUL, report
from tests.harness import cli

SCALE = f"{KERNELS}/scale.tes"

pytestmark = pytest.mark.usefixtures("mock")


def tune(source, *sweeps, flags=(), target="tpu_v5e", status=0):
    words = [word for sweep in sweeps for word in ("--sweep", sweep)]
    return cli.tessera("tune", source, "--target", target, *words, *flags, status=status)


def ranking(source, *sweeps, flags=(), **options):
    return json.loads(tune(source, *sweeps, flags=["--json", *flags], **options).stdout)


def outcomes(result):
    return [(*each["sweep"].values(), each["outcome"]) for each in result["candidates"]]


def test_what_is_refused_or_not_proved_is_dropped():
    result = ranking(SCALE, "BLOCK=100,4096,512", "RACY=true,false")
    assert outcomes(result) == [
        ("512", "false", "ranked"),
        ("4096", "true", "not proved"),
        ("512", "true", "not proved"),
        ("100", "true", "refused"),
        ("100", "false", "refused"),
        ("4096", "false", "refused"),
    ]
    reasons = [each.get("reason") for each in result["candidates"]]
    assert "race" in reasons[1]
    assert "BLOCK must divide ROWS" in reasons[3]
    assert "the TPU compiler refuses" in reasons[5]
    assert result["best"] == {"BLOCK": "512", "RACY": "false"}


def test_the_rest_are_ranked_by_the_estimate_of_cost():
    sizes = ["-DM=2048", "-DN=2048", "-DK=2048", "-DBM=256"]
    result = ranking(MATMUL, "STAGES=1,2", "BN=128,1024", flags=sizes)
    for each in result["candidates"]:
        alone = report(MATMUL, *sizes, **each["sweep"])
        assert each["estimated_seconds"] == alone["estimated_seconds"]
    times = [each["estimated_seconds"] for each in result["candidates"]]
    assert times == sorted(set(times))
    assert result["best"] == {"STAGES": "2", "BN": "1024"}


def test_the_table_and_the_record(tmp_path):
    lines = tune(SCALE, "BUFFERS=1,2", flags=["--record", tmp_path / "r.json"]).stdout.splitlines()
    assert lines[0].split() == ["BUFFERS", "ESTIMATE", "NOTE"]
    assert lines[1].endswith("bound by memory, 8 MiB of VMEM")
    assert lines[-1] == "-D BUFFERS=2 is the fastest by estimate"
    assert json.loads((tmp_path / "r.json").read_text())["best"] == {"BUFFERS": "2"}


def test_pallas():
    result = ranking(f"{KERNELS}/wide_stride.py", "width=256,128")
    assert outcomes(result) == [("128", "ranked"), ("256", "refused")]


def test_the_options_of_verify_hold():
    assert outcomes(ranking(SCALE, "BLOCK=512", flags=["--max-steps=9"], status=1)) == [
        ("512", "not proved")
    ]


@pytest.mark.parametrize(
    "sweeps, flags, status, text",
    [
        (["RACY=true"], [], 1, "no combination is both proved and built"),
        (["BLOCK=100,300"], [], 2, "no combination is both proved and built"),
        (["BLOK=128"], [], 2, "did you mean 'BLOCK'"),
        ([], [], 2, "list the values"),
        (["BLOCK=512"], ["--card"], 2, "--card is for a GPU"),
    ],
)
def test_mistakes(sweeps, flags, status, text):
    assert text in tune(SCALE, *sweeps, flags=flags, status=status).stderr


def test_a_missing_compiler_is_no_refusal(mock):
    mock.delenv("PYTHONPATH")
    done = tune(SCALE, "BLOCK=512,1024", status=2)
    assert "has no libtpu" in done.stderr
    assert done.stdout == ""


def test_without_a_card_a_gpus_candidates_are_only_sifted():
    sizes = ["-DM=256", "-DN=256", "-DK=128", "-DBM=128", "-DBN=128"]
    result = ranking(MATMUL, "STAGES=99,2", flags=sizes, target="gpu_h100")
    assert outcomes(result) == [("2", "unranked"), ("99", "refused")]
    assert result["best"] is None
    assert "seconds" not in result["candidates"][0]
