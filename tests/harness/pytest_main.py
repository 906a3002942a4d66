"""Runs pytest by Bazel's test protocol: filter, shards and XML report."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest


class Shards:
    """A pytest plugin that keeps this shard's share of the tests."""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if "TEST_TOTAL_SHARDS" in os.environ:
            Path(os.environ["TEST_SHARD_STATUS_FILE"]).touch()
            first, step = (int(os.environ[f"TEST_{x}"]) for x in ("SHARD_INDEX", "TOTAL_SHARDS"))
            items[:] = items[first::step]


class Seeds:
    """A pytest plugin that keeps, of each test that takes a `seed`, one in $TESSERA_SEED_STEP."""

    def pytest_collection_modifyitems(self, items):
        step = int(os.environ.get("TESSERA_SEED_STEP", "1"))
        items[:] = [item for item in items if self.position(item) % step == 0]

    @staticmethod
    def position(item):
        seed = item.callspec.params.get("seed") if hasattr(item, "callspec") else None
        return seed if isinstance(seed, int) else 0


def main():
    env = os.environ
    for name in env.pop("PYTEST_TOOLS").split():
        env[name] = os.path.abspath(env[name])
    roots = [os.path.abspath(root) for root in [".", *env.pop("PYTEST_IMPORTS").split()]]
    sys.path[:0] = roots
    sys.dont_write_bytecode = True
    env.update(PYTHONPATH=os.pathsep.join(roots), PYTHONDONTWRITEBYTECODE="1", JAX_PLATFORMS="cpu")
    env.setdefault("TESSERA_PYTHON", sys.executable)

    if env.get("TESSERA_ALL_CHANGES") and importlib.util.find_spec("tessera"):
        importlib.import_module("tests.harness.pallas_changes").change_what_the_api_finds()

    options = ["-ra", "--tb=short", "--rootdir=.", "-p", "no:cacheprovider", "-c", os.devnull]
    if "TEST_TMPDIR" in env:
        options.append(f"--basetemp={env['TEST_TMPDIR']}/pytest")
    if "XML_OUTPUT_FILE" in env:
        options.append(f"--junitxml={env['XML_OUTPUT_FILE']}")
    if "TESTBRIDGE_TEST_ONLY" in env:
        options += ["-k", env["TESTBRIDGE_TEST_ONLY"]]
    return pytest.main(options + sys.argv[1:], plugins=[Seeds(), Shards()])


if __name__ == "__main__":
    sys.exit(main())
