"""The Python package finds the native command in each place that it is shipped with."""

import pytest
import tessera
from tessera import _installation


def program(path):
    path.parent.mkdir(parents=True)
    path.touch(0o755)
    return str(path)


def test_the_variable_comes_first_then_the_wheel_then_dist_then_path(tmp_path, monkeypatch):
    monkeypatch.setattr(
        _installation, "__file__", str(tmp_path / "python/tessera/_installation.py")
    )
    monkeypatch.setenv("PATH", str(tmp_path / "on_path"))
    monkeypatch.setenv("TESSERA", "")
    with pytest.raises(tessera.TesseraError, match="cannot find the tessera command"):
        _installation.command()
    for folder in ("on_path", "bin", "python/tessera/_native/bin"):
        added = program(tmp_path / folder / "tessera")
        assert _installation.command() == added
    monkeypatch.setenv("TESSERA", "named")
    assert _installation.command() == "named"
