import pytest

from tests.cost import mock_libtpu


@pytest.fixture
def mock(tmp_path, monkeypatch):
    """Gives the command's Python the mock of libtpu."""
    mock_libtpu.install(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return monkeypatch
