"""The build back end (PEP 517) through which pip installs a checkout: it builds //:wheel.

Bazel runs with no server and in a temporary output folder, so it leaves nothing behind but the
pinned tools, and a server that already serves the checkout is not disturbed. The one setting,
`bazel-flags`, holds more options for `bazel build`, such as a --disk_cache.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

Settings = dict[str, str | list[str]] | None


class UnsupportedOperation(Exception):
    """PEP 517's way to tell a front end that it should build the wheel from the checkout."""


def _flags(settings: Settings) -> list[str]:
    given = (settings or {}).get("bazel-flags", [])
    return shlex.split(given if isinstance(given, str) else " ".join(given))


def _build(outputs: Path, flags: list[str]) -> Path:
    startup = ["./bazelw", "--batch", f"--output_base={outputs}"]
    command = [*startup, "build", "--experimental_convenience_symlinks=ignore", *flags, "//:wheel"]
    # pip isolates this process through PYTHONPATH, which would break a conda written in Python.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.run(command, env=environment, check=False).returncode != 0:
        sys.exit("error: Bazel could not build the wheel; docs/building.md says what it needs")
    (wheel,) = outputs.glob("execroot/*/bazel-out/*/bin/*.whl")
    return wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory(prefix="tessera.") as outputs:
        try:
            wheel = _build(Path(outputs), _flags(config_settings))
            shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        finally:
            # Bazel leaves folders that are read-only, and so cannot be emptied.
            for folder, _, _ in os.walk(outputs):
                os.chmod(folder, 0o700)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> NoReturn:
    raise UnsupportedOperation("Tessera has no source distribution; build a wheel from a checkout")
