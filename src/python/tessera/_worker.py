"""Evaluates a program's host segments with JAX on the CPU.

The driver runs this file alone, as `python -c`, and talks to it over file descriptor 3. A message
is a series of blobs, each behind its length in 8 bytes. The first has the package's sources: a name
and a text for each, then an empty blob. After that:

    request: {"replicas", "evaluates", "unknown", "inputs", "outputs"}; StableHLO, or nothing for a
             reshape; and for each input, its values on each replica if it "has_values", and the
             runs of marks of each of its parts
    reply:   why JAX refused; or an empty blob, for each output its values on each replica if the
             request "evaluates" and the runs of each part, and a byte for each input: whether its
             values were missed

An array is {"dtype", "shape", "part", "offsets"}, with an offset for each part. Several replicas
have one part each, and a single replica has them all. A run is two int64: its end and its mark.
"""

import functools
import importlib
import importlib.abc
import importlib.util
import json
import os
import socket
import struct
import sys
from collections.abc import Sequence
from typing import Any

import jax
import jax.extend
import numpy as np


@functools.cache
def _compile(stablehlo: str, replicas: int) -> Any:
    devices = jax.devices("cpu")[:replicas]
    options = jax.extend.backend.get_compile_options(num_replicas=replicas, num_partitions=1)
    return devices[0].client.compile_and_load(stablehlo, devices, options)


def _spread(copies: Sequence[Any]) -> Any:
    """One array with a different value on each device, which is how replicas take an argument."""
    devices = jax.devices("cpu")[: len(copies)]
    mesh = jax.sharding.Mesh(np.array(devices), ("replica",))
    return jax.make_array_from_single_device_arrays(
        copies[0].shape,
        jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec()),
        [jax.device_put(copy, device) for copy, device in zip(copies, devices, strict=True)],
    )


def evaluate(stablehlo: str, inputs: Sequence[Sequence[Any]], replicas: int) -> list[list[Any]]:
    """Takes and gives one list for each array, of its value on each replica."""
    with jax.enable_x64():
        arguments = [_spread(copies) for copies in inputs]
        results = _compile(stablehlo, replicas).execute_sharded(arguments)
        return [
            [np.asarray(copy) for copy in copies]
            for copies in results.disassemble_into_single_device_arrays()
        ]


def _receive(channel: Any) -> bytes:
    length = channel.read(8)
    return bytes(channel.read(struct.unpack("<Q", length)[0])) if length else b""


class _Package(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the package's modules from their sources, without its `__init__`."""

    def __init__(self, channel: Any) -> None:
        self._sources = {"tessera": b""}
        while path := _receive(channel).decode():
            self._sources[path.removesuffix(".py").replace("/", ".")] = _receive(channel)

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> Any:
        if fullname not in self._sources:
            return None
        return importlib.util.spec_from_loader(fullname, self, is_package=fullname == "tessera")

    def exec_module(self, module: Any) -> None:
        exec(compile(self._sources[module.__name__], module.__name__, "exec"), module.__dict__)


def _serve(channel: Any, request: dict[str, Any]) -> list[bytes]:
    stablehlo = _receive(channel).decode()
    values, runs = [], []
    for array in request["inputs"]:
        blobs = [_receive(channel) for _ in range(request["replicas"] * array["has_values"])]
        values.append([np.frombuffer(b, array["dtype"]).reshape(array["shape"]) for b in blobs])
        runs.append([_receive(channel) for _ in array["offsets"]])
    answer = importlib.import_module("tessera._requests").answer
    return list(answer(request, stablehlo, values, runs, evaluate))


def _main() -> None:
    connection = socket.socket(fileno=os.dup(3))  # 3 stays open until any traceback is printed
    channel = connection.makefile("rb")
    sys.meta_path.insert(0, _Package(channel))
    while request := _receive(channel):
        for blob in _serve(channel, json.loads(request)):
            connection.sendall(struct.pack("<Q", len(blob)))
            connection.sendall(blob)


if __name__ == "__main__":
    _main()
