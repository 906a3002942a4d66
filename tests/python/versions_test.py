"""An older JAX is refused, a newer one is taken with a note, and the manual gives the range."""

import re
from pathlib import Path

import jax
import pytest
import tessera
from tessera._jax import versions

from tests.harness import cli
from tests.python import changed_jax, stage

STAGE = "tests/python/stage.py"
RANGE = "Tessera supports JAX 0.10.1 to 0.12.1"


def pinned(group):
    lock = Path(f"third_party/locks/{group}.lock").read_text()
    return tuple(map(int, re.search(r"^\w+ jax (\S+)", lock, re.MULTILINE)[1].split(".")))


def test_the_range_is_that_of_the_locks_and_the_manual():
    assert (
        versions.OLDEST
        == pinned("jax_oldest")
        <= pinned("jax")
        <= pinned("jax_newest")
        == versions.NEWEST
    )
    assert versions.SUPPORTED == RANGE and RANGE in Path("docs/pallas.md").read_text()


@pytest.mark.parametrize("version", ["0.10.0", "0.9.2", "0.4.38.dev20250101+abc"])
def test_the_api_refuses_an_older_jax(version, monkeypatch):
    changed_jax.set_version(monkeypatch, version)
    function, arguments = stage.build()
    with pytest.raises(tessera.TesseraError) as raised:
        tessera.verify(function, *arguments, target="tpu_v5e")
    assert str(raised.value) == f"JAX {version} is too old; {RANGE}"


def test_the_command_line_refuses_an_older_jax_but_the_controls_load(monkeypatch, tmp_path):
    changed_jax.in_new_processes(monkeypatch, tmp_path, changed_jax.set_version, "0.9.2")
    message = cli.tessera("verify", STAGE, "--target=tpu_v5e", status=2).stderr
    assert message == f"{STAGE}: error: JAX 0.9.2 is too old; {RANGE}\n"
    script = "import tessera; print(tessera.assume(1, when_verifying=2))"
    assert changed_jax.python(script) == ("1\n", "")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "version, notes",
    [(jax.__version__, 0), ("0.11.2", 0), ("0.12.1.1", 0), ("0.12.2.dev1", 1), ("1.0.0", 1)],
)
def test_the_api_notes_a_newer_jax_once_and_still_proves(version, notes, monkeypatch, caplog):
    changed_jax.set_version(monkeypatch, version)
    function, arguments = stage.build()
    for _ in range(2):
        proof = tessera.verify(function, *arguments, target="tpu_v5e", strict=True)
        assert (proof["verdict"], proof["warnings"]) == ("ok", [])
    assert caplog.text.count(f"JAX {version} is untested") == notes


def test_the_command_line_notes_a_newer_jax_and_still_proves(monkeypatch, tmp_path):
    changed_jax.in_new_processes(monkeypatch, tmp_path, changed_jax.set_version, "0.13.0")
    report = cli.verify(STAGE, "--strict")
    assert (report["verdict"], report["warnings"]) == ("ok", [])
    assert report["text"].startswith(f"{STAGE}: note: JAX 0.13.0 is untested")
