"""toolchain/fetch.sh, against package managers that are played by shell scripts."""

import hashlib
import shutil
import signal
import subprocess
import time

import pytest

GOOD, OTHER = "a" * 64, "b" * 64

# Plans one package with the hash $SERVED, and installs it after running $DURING.
MICROMAMBA = """#!/bin/bash
echo "$*" >>"$CALLS"
record='"sha256": "'$SERVED'"'
[[ $* == *--dry-run* ]] && { echo "$record"; exit; }
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" "$2/conda-meta" "$2/share"
echo tool >"$2/bin/tool"
eval "$DURING"
echo "$record" >"$2/conda-meta/tool.json"
"""

APT_GET = """#!/bin/bash
eval "$DURING"
echo archive >spin.deb
"""

DPKG_DEB = '#!/bin/bash\ntouch "$3/spin"\n'

UTILITIES = (
    "awk basename bash cat cut dirname find flock grep mkdir mv rm sed sha256sum sleep tail touch"
)


class Machine:
    """A PATH with only the basic utilities, and an empty cache."""

    def __init__(self, root):
        self.root, self.cache, self.calls = root, root / "the cache", root / "calls"
        (root / "bin").mkdir()
        for name in UTILITIES.split():
            (root / "bin" / name).symlink_to(shutil.which(name))

    def install(self, name, script):
        (self.root / "bin" / name).write_text(script)
        (self.root / "bin" / name).chmod(0o755)

    def start(self, row=f"conda tool 1.0 h0 {GOOD}", trim="", **env):
        (self.root / "tools.lock").write_text(row + "\n")
        (self.root / "trim.sh").write_text(trim)
        return subprocess.Popen(
            ["toolchain/fetch.sh", self.root / "tools.lock", self.cache, self.root / "trim.sh"],
            env={"PATH": self.root / "bin", "CALLS": self.calls, "SERVED": GOOD, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def fetch(self, **options):
        process = self.start(**options)
        output, errors = process.communicate(timeout=30)
        assert process.returncode == 0, errors
        return self.cache / output.strip()

    def failure(self, **options):
        process = self.start(**options)
        output, errors = process.communicate(timeout=30)
        assert process.returncode != 0 and not output
        assert not list(self.cache.iterdir())
        return errors


@pytest.fixture
def bare(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def machine(bare):
    for name, script in {
        "micromamba": MICROMAMBA,
        "apt-get": APT_GET,
        "dpkg-deb": DPKG_DEB,
    }.items():
        bare.install(name, script)
    return bare


def test_installs_the_pinned_build_once_and_trims_it(machine):
    folder = machine.fetch(trim="rm -r share")
    assert [path.name for path in folder.iterdir()] == ["bin"]
    calls = machine.calls.read_text()
    assert "tool=1.0=h0" in calls
    assert machine.fetch(trim="rm -r share") == folder
    assert machine.calls.read_text() == calls


def test_another_lock_gets_another_folder(machine):
    assert machine.fetch() != machine.fetch(row=f"conda tool 1.1 h0 {GOOD}")


def test_missing_micromamba_says_what_to_install(bare):
    message = bare.failure()
    assert "micromamba was not found" in message and "TESSERA_CONDA" in message


def test_failed_download_shows_the_cause_and_can_be_retried(machine):
    message = machine.failure(DURING="echo connection reset; exit 1")
    assert "could not download" in message and "connection reset" in message
    assert (machine.fetch() / "bin/tool").exists()


def test_wrong_hash_is_refused_before_anything_is_installed(machine):
    message = machine.failure(SERVED=OTHER)
    assert "tool 1.0" in message and GOOD in message and "relock tools" in message
    assert all("--dry-run" in call for call in machine.calls.read_text().splitlines())


def test_wrong_hash_is_refused_with_conda_too(bare):
    bare.install("conda", MICROMAMBA)
    assert "does not have the sha256" in bare.failure(SERVED=OTHER)


def test_failed_trim_leaves_nothing(machine):
    assert "missing" in machine.failure(trim="rm missing")


def test_debian_package_is_checked(machine):
    assert "does not have the sha256" in machine.failure(row=f"deb spin 6 amd64 {GOOD}")
    sha256 = hashlib.sha256(b"archive\n").hexdigest()
    row = f"deb spin 6 amd64 {sha256}"
    assert "could not download" in machine.failure(row=row, DURING="exit 100")
    assert (machine.fetch(row=row) / "spin").exists()


def test_missing_apt_names_the_way_round(bare):
    assert "TESSERA_SPIN=" in bare.failure(row=f"deb spin 6 amd64 {GOOD}")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_interrupted_fetch_is_never_taken_for_a_whole_one(machine, how):
    started = machine.root / "started"
    process = machine.start(DURING=f'touch {started} "$2/stale"; sleep 0.3')
    while not started.exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(how)
    process.communicate(timeout=30)
    assert how == signal.SIGKILL or not list(machine.cache.iterdir())
    folder = machine.fetch(DURING="")
    assert list(machine.cache.iterdir()) == [folder] and not (folder / "stale").exists()
