"""server.py ADDRESS FOLDER: runs BuildGrid from FOLDER/server.yml, with the worker that it lacks.

An action gets a new folder with only its declared inputs, as real files, and only its own
environment.
"""

import os
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

import grpc
from buildgrid._protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as execution
from buildgrid._protos.google.devtools.remoteworkers.v1test2 import bots_pb2 as bots
from buildgrid._protos.google.devtools.remoteworkers.v1test2.bots_pb2_grpc import BotsStub
from buildgrid.server.app import cli
from buildgrid.server.client.cas import upload


class Blobs:
    """Reads the server's storage where it lies. That spares a call for each input."""

    def __init__(self, folder):
        self._objects = Path(folder, "storage/cas/objects")
        self._empty = Path(folder, "empty")  # Bazel never uploads that one.
        self._empty.touch()

    def path(self, digest):
        return (
            self._objects / digest.hash[:2] / digest.hash[2:] if digest.size_bytes else self._empty
        )

    def message(self, digest, kind):
        return kind.FromString(self.path(digest).read_bytes())


def lay_out(blobs, digest, folder):
    folder.mkdir(exist_ok=True)
    directory = blobs.message(digest, execution.Directory)
    assert not directory.symlinks, f"a link among the inputs: {directory.symlinks}"
    for file in directory.files:
        blob = blobs.path(file.digest)
        blob.chmod(0o555)
        os.link(blob, folder / file.name)
    for child in directory.directories:
        lay_out(blobs, child.digest, folder / child.name)


def report(channel, process, root, outputs):
    result = execution.ActionResult(
        exit_code=process.returncode, stdout_raw=process.stdout, stderr_raw=process.stderr
    )
    with upload(channel, instance="") as storage:
        for output in outputs:
            path = root / output
            if path.is_dir():
                result.output_directories.add(
                    path=output, tree_digest=storage.upload_tree(str(path))
                )
            elif path.exists():
                digest = storage.upload_file(str(path))
                result.output_files.add(
                    path=output, digest=digest, is_executable=os.access(path, os.X_OK)
                )
    return result


def execute(channel, action, root, blobs):
    command = blobs.message(action.command_digest, execution.Command)
    lay_out(blobs, action.input_root_digest, root)
    outputs = command.output_paths or [*command.output_files, *command.output_directories]
    for output in outputs:
        (root / output).parent.mkdir(parents=True, exist_ok=True)
    env = {variable.name: variable.value for variable in command.environment_variables}
    process = subprocess.run(list(command.arguments), cwd=root, env=env, capture_output=True)
    return report(channel, process, root, outputs)


def work(address, folder):
    blobs = Blobs(folder)
    channel = grpc.insecure_channel(address)
    grpc.channel_ready_future(channel).result(timeout=60)
    server = BotsStub(channel)
    session = bots.BotSession(bot_id="worker", status=bots.OK)
    session = server.CreateBotSession(bots.CreateBotSessionRequest(bot_session=session))
    Path(folder, "ready").touch()
    while True:
        for lease in session.leases:
            if lease.state == bots.PENDING:
                lease.state = bots.ACTIVE
            elif lease.state == bots.ACTIVE:
                action = execution.Action()
                lease.payload.Unpack(action)
                with tempfile.TemporaryDirectory(dir=folder) as root:
                    lease.result.Pack(execute(channel, action, Path(root), blobs))
                lease.state = bots.COMPLETED
        request = bots.UpdateBotSessionRequest(name=session.name, bot_session=session)
        session = server.UpdateBotSession(request, timeout=30)


def work_or_exit(address, folder):
    """Bazel would wait for ever on a server whose worker has died."""
    try:
        work(address, folder)
    except Exception:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=work_or_exit, args=sys.argv[1:], daemon=True).start()
    cli(["server", "start", f"{sys.argv[2]}/server.yml"])
