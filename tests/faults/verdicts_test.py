import pytest

from tests.faults import tables
from tests.harness import cli

TWO_FILES = tables.CASES.absolute() / "two_files_of_one_name.py"


@pytest.mark.parametrize(("case", "right"), tables.faults())
def test_verdict(case, right, tmp_path):
    report = tables.verify(case, tmp_path)
    assert report["verdict"] in right, report["text"]


def test_every_case_has_a_row():
    sources = {*tables.CASES.glob("*.py"), *tables.CASES.glob("*.tes")}
    assert sources == {param.values[0].source for param in tables.faults()}


def test_two_files_of_one_name_stay_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli.tessera("export", TWO_FILES, "--target", "tpu_7x", "-o", "k.tsx")

    def races(*flags):
        report = cli.verify("k.tsx", *flags, target="tpu_7x")
        places = [finding["locations"][0] for finding in report["findings"]]
        return sorted((place["file"].split("/")[-2:], place["source"].strip()) for place in places)

    both = [([name, "kernel.py"], f"o_ref[...] = {name}_tile[...]") for name in ("one", "two")]
    assert races() == both
    for file, left in (("one/kernel.py", both[1:]), ("kernel.py", [])):
        (tmp_path / "waivers").write_text(f"race at {file}:7 because it is a test\n")
        assert races("--waivers", "waivers") == left
