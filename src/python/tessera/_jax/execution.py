"""Runs StableHLO text on JAX's CPU devices, for which JAX has no stable API.

Each text is compiled once for each number of replicas, and the latest are kept.
"""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from tessera._jax import callbacks, mlir, private

MOST_REPLICAS = 2048  # XLA takes a CPU device with a higher id for one of another process


def most_replicas() -> int:
    """How many can run together."""
    return min(len(jax.devices("cpu")), MOST_REPLICAS)


@functools.lru_cache(maxsize=256)
def _compile(stablehlo: str, replicas: int) -> Any:
    devices = jax.devices("cpu")[:replicas]
    options = private.GET_COMPILE_OPTIONS.get()(num_replicas=replicas, num_partitions=1)
    client = devices[0].client
    if not (called := callbacks.functions_for(stablehlo)):
        return client.compile_and_load(stablehlo, devices, options)
    with mlir.new_context():  # the form that takes functions takes no text
        listed = private.DEVICE_LIST.get()(tuple(devices))
        return client.compile_and_load(mlir.ir.Module.parse(stablehlo), listed, options, called)


def ask_for_cpu_only() -> None:
    """Has JAX make no other devices. It must not have made any yet."""
    jax.config.update("jax_platforms", "cpu")


def ask_for_cpu_devices(count: int) -> None:
    """Has JAX make this many CPU devices, and no others. It must not have made any yet."""
    jax.config.update("jax_num_cpu_devices", count)
    ask_for_cpu_only()


def kept_to_the_cpu() -> contextlib.AbstractContextManager[None]:
    """Inside, JAX makes only CPU devices, even for a test that tells it to use a TPU."""
    update = jax.config.update

    def update_all_but_the_platform(name: str, value: Any) -> None:
        update(name, "cpu" if name in ("jax_platforms", "jax_platform_name") else value)

    update("jax_platforms", "cpu")
    return private.added(jax.config, "update", update_all_but_the_platform)


def _spread(copies: Sequence[Any]) -> Any:
    """One array with a different value on each device, which is how replicas take an argument."""
    devices = jax.devices("cpu")[: len(copies)]
    mesh = jax.sharding.Mesh(np.array(devices), ("replica",))
    return jax.make_array_from_single_device_arrays(
        copies[0].shape,
        jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec()),
        [jax.device_put(copy, device) for copy, device in zip(copies, devices, strict=True)],
    )


@private.naming_missing_fields()
def evaluate(stablehlo: str, inputs: Sequence[Sequence[Any]], replicas: int) -> list[list[Any]]:
    """Takes and gives one list for each array, of its value on each replica."""
    with jax.enable_x64():
        arguments = [_spread(copies) for copies in inputs]
        results = _compile(stablehlo, replicas).execute_sharded(arguments)
        return [
            [np.asarray(copy) for copy in copies]
            for copies in results.disassemble_into_single_device_arrays()
        ]
