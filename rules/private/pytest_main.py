"""pytest_main.py [--on-chip KIND COUNT | --on-gpu SM] ARGUMENT...: runs pytest as Bazel asks.

With `--on-chip` it first makes sure that JAX has so many such devices, since tests that skip or
fall back to the CPU without them would pass. With `--on-gpu` it asks the CUDA driver, as the tests
need not use JAX.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

try:
    import pytest
except ModuleNotFoundError:
    sys.exit(f"error: {sys.executable} has no pytest; add it to the `deps` of the test")

_LIST_DEVICES = "import jax; print(*(device.device_kind for device in jax.devices()), sep='\\n')"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # of CUdevice_attribute


class _Selection:
    """A pytest plugin that keeps this shard's share of the tests."""

    def __init__(self) -> None:
        self.collected = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        self.collected = len(items)
        yield
        first = int(os.environ.get("TEST_SHARD_INDEX", "0"))
        items[:] = items[first :: int(os.environ.get("TEST_TOTAL_SHARDS", "1"))]


def _require_devices(kind: str, count: int) -> None:
    """Asks in another process, so that the tests are the first to start JAX in this one."""
    command = [sys.executable, "-c", _LIST_DEVICES]
    kinds = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    if kinds.count(kind) < count:
        found = f"{len(kinds)} x {kinds[0]}" if kinds else "no device"
        sys.exit(
            f"error: this test needs {count} x {kind}, but the JAX of {sys.executable} finds "
            f"{found}; $TESSERA_TPU_PYTHON names a Python that has libtpu"
        )


def _require_gpu(generation: int) -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        sys.exit(
            f"error: this test needs a GPU of sm_{generation}, but there is no driver: {error}"
        )
    major, minor = ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, 0)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, 0)
    found = 10 * major.value + minor.value
    if found != generation:
        what = f"one of sm_{found}" if found else "none"
        sys.exit(f"error: this test needs a GPU of sm_{generation}, but the driver finds {what}")


def _protocol_options() -> list[str]:
    templates = {
        "TEST_TMPDIR": "--basetemp={}/pytest",
        "XML_OUTPUT_FILE": "--junitxml={}",
        "TESTBRIDGE_TEST_ONLY": "-k={}",
    }
    return [text.format(os.environ[name]) for name, text in templates.items() if name in os.environ]


def main(arguments: list[str]) -> int:
    is_sharded = "TEST_TOTAL_SHARDS" in os.environ
    if is_sharded:
        Path(os.environ["TEST_SHARD_STATUS_FILE"]).touch()
    if arguments[0] == "--on-chip":
        _, kind, count, *arguments = arguments
        _require_devices(kind, int(count))
    elif arguments[0] == "--on-gpu":
        _, generation, *arguments = arguments
        _require_gpu(int(generation))
    elif outputs := os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR"):
        arguments = [f"--tessera-report={outputs}/tessera.json", *arguments]

    selection = _Selection()
    options = ["-p", "pytest_tessera", "-p", "no:cacheprovider", "--rootdir=.", "--confcutdir=."]
    status = pytest.main([*options, *_protocol_options(), *arguments], plugins=[selection])

    # Bazel's filter and shards may leave a target nothing to do, but a file must have some test.
    is_divided = is_sharded or "TESTBRIDGE_TEST_ONLY" in os.environ
    if status == pytest.ExitCode.NO_TESTS_COLLECTED and is_divided and selection.collected:
        return 0
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
