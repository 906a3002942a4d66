"""Visibility says who may use a folder. This says what a folder may use."""

from pathlib import Path


def test_the_trace_depends_on_base_alone():
    packages = Path("tests/architecture/below_trace").read_text().split()
    assert sorted(packages) == ["src/base", "src/trace"]
