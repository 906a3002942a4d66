"""The kernels that every oracle sees, each with its chips, inputs and NumPy reference."""

import dataclasses
from collections.abc import Callable

import ml_dtypes
import numpy as np
import pytest

from examples.tpu import references

ALL = ("tpu_v4", "tpu_v5e", "tpu_v5p", "tpu_v6e", "tpu_7x")
ONE_AND_TWO_CORES = ("tpu_v5e", "tpu_v5p")
SPARSE = ("tpu_v5p", "tpu_v6e", "tpu_7x")
BF16 = ml_dtypes.bfloat16


@dataclasses.dataclass
class Case:
    source: str
    inputs: list
    reference: Callable
    params: dict = dataclasses.field(default_factory=dict)
    targets: tuple = ONE_AND_TWO_CORES
    tolerance: float = 0


def numbers(*shape, dtype=np.float32):
    """Small integers, which every type adds and multiplies exactly."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def example(name, inputs, params=None, targets=ALL, tolerance=0):
    reference = getattr(references, name)
    return Case(f"examples/tpu/{name}.tes", inputs, reference, params or {}, targets, tolerance)


def kernel(name, inputs, reference, targets=ONE_AND_TWO_CORES, **params):
    return Case(f"tests/tpu/kernels/{name}.tes", inputs, reference, params, targets)


def _add_tiled(x, w):
    return x + np.tile(w, (8, 8))[: x.shape[0], : x.shape[1]]


def _gather(used, table, x, old):
    return np.concatenate([x[table[: used[0]]], old[used[0] :]])


def _staged(x, w):
    y = x * np.tile(w, (3, 1))[:20]
    return y, y[:, :8] + 1


def _counts(cores):
    return lambda: np.arange(1, cores * 256 + 1).reshape(cores, 1, 256)


def _host_update(x, old):
    return np.concatenate([x, old[8:]])


def _segment_sum(x, ids):
    return np.stack([x[ids == row].sum(0, dtype=x.dtype) for row in range(8)])


def _permute(x, bias, places):
    return (x + bias[places // 2])[np.argsort(places)]


def _lanes(x, w):
    place = np.arange(len(x))
    return np.maximum(x, 0) * w[place // 32 + place % 32] + place + w[place // 32]


def integers(*shape):
    return numbers(*shape, dtype=np.int32)


def indices(count, limit):
    return np.random.default_rng(count).integers(0, limit, count, np.int32)


BLOCK = numbers(8, 128)
TABLE = np.array([2, 2, 0, 3, 3, 1], np.int32)
HOST = [numbers(8, 128, dtype=np.int32), numbers(16, 128, dtype=np.int32)]
QKV = list((np.random.default_rng(0).standard_normal((3, 3, 256, 128))).astype(BF16))
ATTENTION = {"HEADS": 3, "LENGTH": 256, "BQ": 64, "BK": 128}
SPACES = ("VMEM", "SMEM", "HBM", "ANY")
PLACES = np.random.default_rng(0).permutation(112).astype(np.int32)

# 67 blocks of ids, so that every subcore has one and some have more.
EMBEDDING = {"VOCABULARY": 40, "TOKENS": 67 * 8, "BLOCK": 8}

ON_VECTOR_SUBCORES = [
    example("embedding", [numbers(40, 128), indices(67 * 8, 40)], EMBEDDING, SPARSE),
    kernel("subcore_lookup", [numbers(32, 128), indices(128, 32)], references.embedding, SPARSE),
    kernel("subcore_segment_sum", [integers(32, 128), indices(32, 8)], _segment_sum, SPARSE),
    kernel("subcore_permute", [numbers(112), numbers(56), PLACES], _permute, SPARSE),
    kernel("subcore_lanes", [integers(200), integers(64)], _lanes, SPARSE),
    kernel("subcore_ring", [integers(2, 3, 8, 128)], lambda x: np.roll(x[::-1], 1, 1), SPARSE),
]

CASES = [
    *ON_VECTOR_SUBCORES,
    Case(
        "examples/matmul.tes",
        [numbers(384, 1024, dtype=BF16), numbers(1024, 256, dtype=BF16)],
        lambda a, b: (a.astype(np.float32) @ b.astype(np.float32)).astype(BF16),
        {"M": 384, "N": 256, "K": 1024},
        ALL,
    ),
    example("all_gather", [numbers(32, 128)]),
    example("all_reduce", [numbers(32, 128)]),
    example("reduce_scatter", [numbers(16, 8, 128)]),
    example("flash_attention", QKV, ATTENTION, tolerance=0.02),
    example("flash_attention", QKV, ATTENTION | {"BQ": 128, "BK": 256}, tolerance=0.02),
    example("prefetch", [numbers(320, 256), numbers(320, 256)], {"ROWS": 320}, ALL[1:], 1e-5),
    example("two_core_sum", [numbers(9, 8, 128)]),
    *(kernel("copy", [BLOCK], np.copy, FROM=space) for space in SPACES),
    *(kernel("copy", [BLOCK], np.copy, TO=space) for space in ("VMEM", "SMEM", "HBM", "HOST")),
    *(kernel("copy", [BLOCK], np.copy, FROM=space, TO="VMEM") for space in ("VMEM", "SMEM")),
    *(kernel("copy_twice", [BLOCK], np.copy, FROM=space) for space in SPACES),
    kernel("two_outputs", [BLOCK], lambda x: (x, x)),
    *(kernel("same_space", [BLOCK, -BLOCK], lambda x, _: x, SPACE=s) for s in ("HBM", "ANY")),
    *(
        kernel("same_space", [BLOCK, -BLOCK], lambda x, _: x, ("tpu_v5e",), SPACE=space)
        for space in ("VMEM", "SMEM")
    ),
    kernel("smem_kernels", [], lambda: np.arange(1, 9)),
    kernel("smem_async_copy", [], _counts(1), ("tpu_v5e",)),
    kernel("smem_async_copy", [], _counts(2), ("tpu_v5p",)),
    kernel("host_update", HOST, _host_update),
    kernel("host_update", HOST, _host_update, SPARSE, SPARSE="true"),
    kernel("scalar_subcore", [numbers(128, dtype=np.int32)], np.cumsum, SPARSE),
    kernel("annotate", [numbers(8, 16)], np.copy),
    *(
        kernel("edges", [numbers(37, 328), numbers(16, 256)], _add_tiled, **params)
        for params in ({"BUFFERS": 1}, {}, {"BUFFERS": 4}, {"OFF": "true"})
    ),
    kernel(
        "edges", [numbers(37, 328, dtype=BF16), numbers(16, 256, dtype=BF16)], _add_tiled, T="bf16"
    ),
    kernel("edges", [numbers(5, 100), numbers(16, 256)], _add_tiled, ROWS=5, COLUMNS=100),
    *(
        kernel("gather", [np.int32([used]), TABLE, numbers(4, 8, 128), numbers(6, 8, 128)], _gather)
        for used in (0, 1, 5, 6)
    ),
    kernel("vectors", [numbers(3000)], lambda x: x + x),
    kernel("vectors", [numbers(3000, dtype=BF16)], lambda x: x + x, T="bf16"),
    kernel("staged", [numbers(3, 20, 128), BLOCK], _staged),
    kernel("row_sums", [numbers(3, 4, 8, 128)], lambda x: x.sum(1)),
    kernel(
        "mesh",
        [numbers(32, 128), BLOCK],
        lambda x, w: (x.reshape(4, 8, 128) * w)[[1, 0, 3, 2]].reshape(32, 128),
    ),
]


def each_case(targets=ALL, keep=lambda case: True):
    """Parametrises a test over `case` and `target`."""

    def name(case, target):
        stem = case.source.rsplit("/", 1)[1].removesuffix(".tes")
        return "-".join([stem, *(f"{key}={value}" for key, value in case.params.items()), target])

    return pytest.mark.parametrize(
        ("case", "target"),
        [
            pytest.param(case, target, id=name(case, target))
            for case in CASES
            for target in case.targets
            if target in targets and keep(case)
        ],
    )
