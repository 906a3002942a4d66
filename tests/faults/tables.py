"""The cases of the tables, and a way to export them that imports JAX only once."""

import ast
import csv
import dataclasses
from pathlib import Path
from unittest import mock

import jax
import pytest
from tessera import _command, _export

from tests.harness import changes, cli, pallas_changes

CASES = Path("tests/faults/cases")


def _rows(path):
    return csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t")


def _case(folder, file, target, flags):
    words = [str(folder / word) if (folder / word).is_file() else word for word in flags.split()]
    return changes.Case(folder / file, target, tuple(words))


def _param(case, verdicts):
    name = " ".join([case.source.name, *(Path(flag).name for flag in case.flags)])
    return pytest.param(case, verdicts.split("|"), id=name)


def faults():
    """Each case, with the verdicts that are right for it."""
    return [
        _param(_case(CASES, row["file"], row["target"], row["flags"]), row["right"])
        for row in _rows("tests/faults/cases.tsv")
    ]


def corpus():
    params = []
    for row in _rows("tests/corpus/cases.tsv"):
        target = {"1": "tpu_v5e", "2": "tpu_v5p"}[row["cores"]]
        case = _case(
            Path("tests/corpus"), f"{row['name']}.py", target, f"--devices {row['devices']}"
        )
        params.append(_param(case, row["verdict"]))
    return params


def export(case, change, folder):
    """The case as an exported program, with one of pallas_changes or None."""
    devices = jax.devices()[: int([1, *case.values("--devices")][-1])]
    defines = dict(define.split("=") for define in case.values("-D"))
    params = {name: ast.literal_eval(value) for name, value in defines.items()}
    build = pallas_changes.changed(case.source.absolute(), change)
    path = folder / f"{case.source.stem}.tsx"
    chip = _command.find_chip(case.target)
    origin = _export.Origin(str(case.source.absolute()), [str(Path.cwd())])
    jax.clear_caches()
    with mock.patch.object(jax, "devices", lambda *_: devices):
        _export.export(lambda: build(**params), chip, str(path), defines, origin)
    return dataclasses.replace(case.without("-D", "--devices"), source=path)


def verify(case, folder):
    if case.source.suffix == ".py":
        case = export(case, None, folder)
    return cli.report_of(case.source, *case.flags, target=case.target)
