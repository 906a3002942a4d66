"""Runs the `tessera` command, and evaluates its host ops in this process.

A second Python would take a second to import JAX. So the command is handed one end of a socket, in
$TESSERA_WORKER_SOCKET, and the requests that `_worker` describes are answered at the other.
"""

import concurrent.futures
import contextlib
import dataclasses
import functools
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tessera import _installation
from tessera._chip import Chip
from tessera._errors import InconclusiveError, TesseraError, VerificationError
from tessera._json import Json

_T = TypeVar("_T")

FINDING, INVALID, INCONCLUSIVE = 1, 2, 3  # exit statuses


@dataclasses.dataclass(frozen=True)
class Done:
    """A command that has ended."""

    status: int
    stdout: str
    stderr: str

    def error(self, report: Json | None = None) -> TesseraError:
        """What to raise for a status other than 0."""
        message = self.stdout + self.stderr
        if self.status == FINDING:
            return VerificationError(message, report or {})
        if self.status < 0:
            message += f"the tessera command was ended by signal {-self.status}"
        if self.status == INCONCLUSIVE:
            return InconclusiveError(message, report)
        return TesseraError(message)


@contextlib.contextmanager
def _new_thread() -> Iterator[concurrent.futures.Executor]:
    """It has none of the caller's frames, nor the mesh and the options that JAX keeps by thread."""
    thread = concurrent.futures.ThreadPoolExecutor(1, "tessera")
    try:
        yield thread
    finally:
        thread.shutdown(wait=False)  # so that an interrupt is not held up


def apart(work: Callable[[], _T]) -> _T:
    """Does `work` where the caller's contexts of JAX do not reach."""
    with _new_thread() as thread:
        return thread.submit(work).result()


def _serve(connection: socket.socket) -> None:
    with connection, contextlib.suppress(ConnectionError):  # then the command's status tells why
        if connection.recv(1, socket.MSG_PEEK):  # only a program of JAX's has host ops
            from tessera._host import channel  # noqa: PLC0415

            channel.serve(connection)


def run(*arguments: str) -> Done:
    ours, theirs = socket.socketpair()
    with _new_thread() as thread, theirs:
        served = thread.submit(_serve, ours)
        environment = {
            "TESSERA_PYTHON": sys.executable,
            **os.environ,
            "TESSERA_WORKER_SOCKET": str(theirs.fileno()),
        }
        try:
            process = subprocess.Popen(
                [_installation.command(), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=environment,
                pass_fds=[theirs.fileno()],
            )
        except OSError as error:
            raise TesseraError(f"cannot run the tessera command: {error}") from None
    with process:
        try:
            stdout, stderr = process.communicate()
        finally:
            process.terminate()  # on an interrupt, it ends its engines and removes their files
    served.result()
    return Done(process.returncode, stdout, stderr)


@functools.cache
def _chips(_command: str) -> dict[str, Any]:
    done = run("targets", "--json")
    if done.status:
        raise done.error()
    return {row["name"]: row for row in json.loads(done.stdout)}


def find_chip(target: str) -> Chip:
    rows = _chips(_installation.command())
    if target not in rows:
        raise TesseraError(f"no target is called {target!r}; there are {list(rows)}")
    return Chip.from_row(rows[target])


@contextlib.contextmanager
def program_path(name: str) -> Iterator[str]:
    """Where to write a program for the command, in a folder that is removed afterwards."""
    try:
        directory = tempfile.TemporaryDirectory(prefix="tessera.")
    except OSError as error:
        raise TesseraError(f"cannot create a temporary directory: {error}") from None
    with directory:
        yield os.path.join(directory.name, f"{name if name.isidentifier() else 'program'}.tsx")
