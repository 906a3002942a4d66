"""`pip install` of a git repository. tests/wheel tests the wheel itself."""

import contextlib
import hashlib
import os
import shlex
from pathlib import Path

from workspace import CHECKOUT, installed, succeed


def running_commands():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):  # it has just ended
            yield path.read_text(errors="replace")


def test_pip_builds_the_same_wheel_and_leaves_nothing_behind(repository, tmp_path):
    python, venv, scratch = installed("wheel") / "bin/python", tmp_path / "venv", tmp_path / "tmp"
    scratch.mkdir()
    succeed([python, "-m", "venv", "--without-pip", venv])

    # The compiler's outputs may come from the cache that .ci/run filled, but not the wheel.
    cache = f"--disk_cache={os.environ.get('TESSERA_DISK_CACHE', '')}"
    flags = shlex.join([cache, "--modify_execution_info=Wheel=+no-cache"])
    pip = [python, "-m", "pip", "--python", venv / "bin/python", "install", "--no-cache-dir"]
    output = succeed(
        [
            *pip,
            "--no-index",
            f"--config-settings=bazel-flags={flags}",
            f"git+{repository.as_uri()}",
        ],
        env=os.environ | {"TMPDIR": str(scratch)},
        umask=0o077,
    )
    assert not list(scratch.iterdir())
    assert not [command for command in running_commands() if str(scratch) in command]

    kernel = CHECKOUT / "examples/matmul.tes"
    succeed([venv / "bin/tessera", "verify", kernel, "--target=tpu_v5e"], env={})
    succeed(["./bazelw", "build", "//:wheel"], cwd=CHECKOUT)
    wheel = max((CHECKOUT / "bazel-bin").glob("*.whl"), key=os.path.getmtime)
    assert f"sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}" in output
