"""Evaluates a segment on all its replicas, even if they outnumber JAX's devices, as a pod's do."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tessera import _stablehlo as hlo
from tessera._jax import execution, mlir
from tessera._jax.mlir import ir


class TooManyReplicasError(Exception):
    """They would have to run together."""


@functools.lru_cache(maxsize=256)
def _taking_its_id(stablehlo: str) -> str | None:
    """The segment for one replica, whose id is a last argument; None if replicas talk in it."""
    with mlir.new_context(), ir.Location.unknown():
        module = ir.Module.parse(stablehlo)
        main = hlo.flat_main(module)
        if any(map(hlo.is_collective, hlo.descendants(main))):
            return None
        block = hlo.body(main)
        own_id = block.add_argument(ir.Type.parse("tensor<ui32>"), ir.Location.unknown())
        for op in [op for op in hlo.descendants(main) if op.name == "stablehlo.replica_id"]:
            hlo.replace(op, [own_id])
        return hlo.segment(list(block.arguments), hlo.children(main)[:-1], hlo.yielded(main, 0), {})


def evaluate(stablehlo: str, inputs: Sequence[Sequence[Any]], replicas: int) -> list[list[Any]]:
    """Takes and gives one list for each array, of its value on each replica."""
    if replicas <= execution.most_replicas():
        return execution.evaluate(stablehlo, inputs, replicas)
    if (alone := _taking_its_id(stablehlo)) is None:
        raise TooManyReplicasError(
            f"a collective outside the kernels is computed here, which takes a CPU device for each "
            f"of {replicas} devices; XLA can use {execution.MOST_REPLICAS} at most"
        )
    each = [
        execution.evaluate(alone, [*([own[i]] for own in inputs), [np.array(i, np.uint32)]], 1)
        for i in range(replicas)
    ]
    return [[value for (value,) in values] for values in zip(*each, strict=True)]
