"""Carries the requests that `_worker` describes, and their replies, over a socket."""

import functools
import json
import socket
import struct
from typing import Any

from tessera._host import requests


def _receive(incoming: Any) -> bytes:
    length = incoming.read(8)
    return bytes(incoming.read(struct.unpack("<Q", length)[0])) if length else b""


def serve(connection: socket.socket) -> None:
    """Answers until the other end closes."""
    with connection.makefile("rb") as incoming:
        while request := _receive(incoming):
            for blob in requests.serve(json.loads(request), functools.partial(_receive, incoming)):
                connection.sendall(struct.pack("<Q", len(blob)))
                connection.sendall(blob)
