"""Evaluates a program's host segments with JAX on the CPU.

The driver runs this file alone, as `python -c`, and talks to it over file descriptor 3. A message
is a series of blobs, each behind its length in 8 bytes:

    request: {"replicas", "inputs": [{"dtype", "shape"}]}, StableHLO, each input of each replica
    reply:   an empty blob and each output of each replica; or why JAX refused
"""

import functools
import json
import os
import socket
import struct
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


def _serve(channel: Any, request: dict[str, Any]) -> list[bytes]:
    stablehlo = _receive(channel).decode()
    inputs = [
        [
            np.frombuffer(_receive(channel), array["dtype"]).reshape(array["shape"])
            for _ in range(request["replicas"])
        ]
        for array in request["inputs"]
    ]
    try:
        outputs = evaluate(stablehlo, inputs, request["replicas"])
    except jax.errors.JaxRuntimeError as error:
        return [str(error).encode() or b"no reason given"]
    return [b"", *(copy.tobytes() for copies in outputs for copy in copies)]


def _main() -> None:
    connection = socket.socket(fileno=os.dup(3))  # 3 stays open until any traceback is printed
    channel = connection.makefile("rb")
    while request := _receive(channel):
        for blob in _serve(channel, json.loads(request)):
            connection.sendall(struct.pack("<Q", len(blob)))
            connection.sendall(blob)


if __name__ == "__main__":
    _main()
