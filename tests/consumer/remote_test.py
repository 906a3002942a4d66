"""Every kind of action runs on a remote execution server, which sees only declared inputs."""

import os
import socket
import string
import subprocess
import time
from pathlib import Path

import pytest
from workspace import installed

REMOTE = Path(__file__).parent / "remote"


@pytest.fixture
def address(tmp_path):
    python = installed("buildgrid") / "bin/python"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    template = string.Template((REMOTE / "server.yml").read_text())
    (tmp_path / "server.yml").write_text(template.substitute(port=port, folder=tmp_path))

    command = [python, REMOTE / "server.py", f"127.0.0.1:{port}", tmp_path]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as server:
        try:
            while not (tmp_path / "ready").exists():
                assert server.poll() is None
                time.sleep(0.1)
            yield f"grpc://127.0.0.1:{port}"
        finally:
            server.kill()


def test_builds_and_tests_remotely(consumer, dist, address):
    options = [
        f"--remote_executor={address}",
        "--spawn_strategy=remote",
        "--jobs=2",
        "--remote_max_connections=1",  # See thread-pool-size in remote/server.yml.
        "--remote_timeout=1800",  # A busy machine must not cut off the upload of jaxlib.
        "--verbose_failures",
    ]
    targets = ["//tpu:package", "//gpu:package", "//pallas:add", "//checks:lookup"]
    with consumer(dist, options=options) as workspace:
        for sample in ["tpu", "pallas", "gpu", "checks"]:
            workspace.add_sample(sample)
        spawns = workspace.spawns(*targets)
        assert {spawn["runner"] for spawn in spawns} == {"remote"}
        kinds = "Compile Export Inputs Package Simulate Spin SpinVerdict".split()
        assert {spawn["mnemonic"] for spawn in spawns} == {"Tessera" + kind for kind in kinds}

        tests = ["//pallas:add_test_sim", "//gpu:add_test_sim", "//checks:newer_tpu_v5e_sim"]
        assert "3 tests pass" in workspace.bazel("test", *tests)

        workspace.bazel("clean")
        assert {spawn["runner"] for spawn in workspace.spawns(*targets)} == {"remote cache hit"}
