"""The real TPU compiler, in libtpu, for a slice of chips that is not attached."""

import math
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from tessera._chip import Chip
from tessera._jax import mlir, private


class RefusedError(Exception):
    """With the compiler's own words."""


def _topology(chip: Chip, devices: int) -> str:
    """The name of the smallest slice that has so many devices, such as "v5p:2x2x4"."""
    sides = [2, 2, 1][: chip.torus_rank]
    while math.prod(sides) * chip.devices_per_chip < devices:
        last_shortest = max(i for i, side in enumerate(sides) if side == min(sides))
        sides[last_shortest] *= 2
    generation = chip.name.removeprefix("tpu_")
    return f"{'' if generation[0] == 'v' else 'tpu'}{generation}:{'x'.join(map(str, sides))}"


def _devices(chip: Chip, count: int) -> list[Any]:
    options = {"chip_config_name": "megacore"} if chip.cores > 1 else {}
    return list(topologies.get_topology_desc(_topology(chip, count), "tpu", **options).devices)[
        :count
    ]


def build(stablehlo: str, chip: Chip, count: int) -> None:
    """Hands the text to the compiler as it is, for `count` devices."""
    devices = _devices(chip, count)
    with mlir.new_context():
        module = mlir.ir.Module.parse(stablehlo)
        stated = module.operation.attributes
        replicas, partitions = (
            int(stated[key]) if key in stated else 1
            for key in ("mhlo.num_replicas", "mhlo.num_partitions")
        )
        devices = devices[: replicas * partitions]
        layout = np.array(devices).reshape(replicas, partitions)
        options = private.GET_COMPILE_OPTIONS.get()(replicas, partitions, layout)
        options.executable_build_options.use_shardy_partitioner = True
        try:
            devices[0].client.compile(module, private.DEVICE_LIST.get()(tuple(devices)), options)
        except jax.errors.JaxRuntimeError as error:
            raise RefusedError(str(error)) from None
