"""//:wheel is what its name and its metadata say, and works where there is only JAX and pytest."""

import base64
import csv
import email
import hashlib
import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from packaging.metadata import Metadata
from packaging.utils import parse_wheel_filename

WHEEL = Path(os.environ["WHEEL"])
PYTHON_WITH_PIP = os.environ["PYTHON_WITH_PIP"]  # and with no JAX
NAME, VERSION, _, (TAG,) = parse_wheel_filename(WHEEL.name)
INFO = f"rules_tessera-{VERSION}.dist-info"


def run(*command, status=0, cwd=None, **env):
    """Runs a command with only `env` in its environment."""
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def archive():
    with zipfile.ZipFile(WHEEL) as opened:
        yield opened


def test_the_metadata_agrees_with_the_name_and_asks_for_no_package(archive):
    metadata = Metadata.from_email(archive.read(f"{INFO}/METADATA"), validate=True)
    assert (metadata.name, metadata.version) == (NAME.replace("-", "_"), VERSION)
    assert not metadata.requires_dist
    assert email.message_from_bytes(archive.read(f"{INFO}/WHEEL")).get_all("Tag") == [str(TAG)]
    tops = {name.split("/")[0] for name in archive.namelist()}
    assert tops == {INFO, "_tessera_command.py", "pytest_tessera", "tessera"}


def test_the_record_has_the_hash_of_every_file(archive):
    rows = csv.reader(archive.read(f"{INFO}/RECORD").decode().splitlines())
    recorded = {name: digest for name, digest, _ in rows}
    assert recorded.keys() == set(archive.namelist())
    for name in recorded.keys() - {f"{INFO}/RECORD"}:
        digest = base64.urlsafe_b64encode(hashlib.sha256(archive.read(name)).digest())
        assert recorded[name] == "sha256=" + digest.decode().rstrip("="), name


def test_every_package_inside_has_its_licence(archive):
    linked = "".join(
        Path(f"third_party/locks/{name}.lock").read_text() for name in ("libs", "llvm", "solver")
    )
    packages = {*re.findall(r"^conda (\S+)", linked, re.M), "spin", "tcc", "musl"}
    files = Metadata.from_email(archive.read(f"{INFO}/METADATA")).license_files
    assert {file.split("/")[0] for file in files} == {"NOTICE", *packages}
    assert all(archive.read(f"{INFO}/licenses/{file}") for file in files)
    notice = archive.read(f"{INFO}/licenses/NOTICE").decode()
    assert packages <= set(re.findall(r"[\w-]+", notice))


def test_the_binaries_need_no_more_of_the_system_than_the_tag_says(archive, tmp_path):
    """auditwheel's own tag is no guide: it takes the wheel's C++ library for the system's."""
    report = run(PYTHON_WITH_PIP, "-IBm", "auditwheel", "show", WHEEL)
    needed = max(map(int, re.findall(r"GLIBC_2\.(\d+)", report)))
    assert needed <= int(re.fullmatch(r"manylinux_2_(\d+)_x86_64", TAG.platform)[1])
    archive.extractall(tmp_path)
    program = tmp_path / "tessera/_native/bin/tessera"
    program.chmod(0o755)
    loaded = re.findall(r"(\S+) => (\S+)", run(program, LD_TRACE_LOADED_OBJECTS="1"))
    systems = {name.split(".")[0] for name, path in loaded if not path.startswith(str(tmp_path))}
    assert "libstdc++.so.6" in dict(loaded)
    assert systems <= {"libc", "libdl", "libm", "libpthread", "librt"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a program of a new venv that is not activated, with nothing on PATH and no variable."""
    folder = tmp_path_factory.mktemp("user")
    venv = folder / "a venv"
    run(PYTHON_WITH_PIP, "-IBm", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "jax_and_pytest.pth").write_text(str(Path(pytest.__file__).resolve().parents[1]))
    pip = [PYTHON_WITH_PIP, "-IBm", "pip", "--isolated", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-index", WHEEL)
    for source in (
        "wheel/suite.py",
        "wheel/negative_signal.tes",
        "verify/kernels/neighbour_barrier.tes",
    ):
        shutil.copy(Path("tests", source), folder)

    def start(program, *arguments, status=0, **env):
        env = {"PATH": "/nonexistent", **env}
        return run(venv / "bin" / program, *arguments, status=status, cwd=folder, **env)

    return start


def verify(installed, *arguments, status):
    flags = "--target=tpu_v5e", "--json"
    return json.loads(installed("tessera", "verify", *flags, *arguments, status=status))


def test_the_command_has_the_version_of_the_wheel(installed):
    assert str(VERSION) in installed("tessera", "--version").split()


def test_the_command_exports_with_the_python_of_its_venv(installed):
    assert verify(installed, "suite.py", "-D", "waits=False", status=1)["verdict"] == "race"


def test_another_python_can_still_be_named(installed):
    arguments = "verify", "suite.py", "--target=tpu_v5e"
    installed("tessera", *arguments, status=2, TESSERA_PYTHON=PYTHON_WITH_PIP)


@pytest.mark.parametrize("launches, verdict", [(1, "ok"), (2, "race")])
def test_the_full_engine_needs_no_compiler(installed, launches, verdict):
    # SPIN's default hash table alone would be over this budget.
    flags = "--engine=full", f"--launches={launches}", "--max-memory=100M"
    size = ["-D", "D=3"] if verdict == "ok" else []
    report = verify(installed, "neighbour_barrier.tes", *flags, *size, status=int(verdict != "ok"))
    assert (report["engine"], report["verdict"]) == ("full", verdict)


@pytest.mark.parametrize("taken, verdict", [(1, "ok"), (2, "deadlock")])
def test_the_default_falls_back_to_the_full_engine(installed, taken, verdict):
    flags = "-D", f"TAKEN={taken}"
    report = verify(installed, "negative_signal.tes", *flags, status=int(verdict != "ok"))
    assert (report["engine"], report["verdict"]) == ("full", verdict)


def test_pytest_passes_the_right_kernel_and_fails_the_racy_one(installed):
    output = installed("python", "-m", "pytest", "--tessera=tpu_v5e", "-rA", "suite.py", status=1)
    assert "PASSED suite.py::test_right" in output and "FAILED suite.py::test_racy" in output
    assert "race on tile" in output
