"""The process that evaluates a program's host segments for the driver, with `_host`.

The driver runs this file alone, as `python -c`, and talks to it over file descriptor 3. A message
is a series of blobs, each behind its length in 8 bytes. The first has the package's sources: a name
and a text for each, then an empty blob. After that:

    request: {"replicas", "evaluates", "unknown", "inputs", "outputs"}; StableHLO, or nothing for a
             reshape; and for each input, its values on each replica if it "has_values", and the
             runs of marks of each of its parts
    reply:   why JAX refused; or an empty blob, for each output its values on each replica if the
             request "evaluates" and the runs of each part, and a byte for each input: whether its
             values were missed

A caller that has JAX loaded may answer the requests itself, and is sent no sources; see `_command`.

An array is {"dtype", "shape", "part", "offsets"}, with an offset for each part. Several replicas
have one part each, and a single replica has them all. A run is two int64: its end and its mark.
"""

import importlib.abc
import importlib.util
import os
import socket
import struct
import sys
from typing import Any


def _receive(connection: socket.socket) -> bytes:
    """Reads nothing ahead, since `_host.channel` takes the connection over."""
    (length,) = struct.unpack("<Q", connection.recv(8, socket.MSG_WAITALL))
    return connection.recv(length, socket.MSG_WAITALL) if length else b""


class _Package(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the package's modules from their sources.

    Its own `__init__` is left out, as the worker needs neither Pallas nor the patches to JAX.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._sources = {}  # by path
        while path := _receive(connection).decode():
            self._sources[path] = _receive(connection)
        self._sources["tessera/__init__.py"] = b""

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> Any:
        stem = fullname.replace(".", "/")
        for path, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
            if path in self._sources:
                return importlib.util.spec_from_loader(
                    fullname, self, origin=path, is_package=is_package
                )
        return None

    def exec_module(self, module: Any) -> None:
        path = module.__spec__.origin
        exec(compile(self._sources[path], path, "exec"), module.__dict__)


def _main() -> None:
    connection = socket.socket(fileno=os.dup(3))  # 3 stays open until any traceback is printed
    sys.meta_path.insert(0, _Package(connection))
    from tessera._errors import UnsupportedJaxError
    from tessera._host import channel

    try:
        channel.serve(connection)
    except UnsupportedJaxError as error:
        sys.exit(str(error))  # an error, where a refusal would make the verdict inconclusive


if __name__ == "__main__":
    _main()
