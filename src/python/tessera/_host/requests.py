"""Answers one request to the worker, whose messages `_worker` describes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from tessera._host.following import Copies, Follower, Segment
from tessera._host.marks import Marks, TooIntricateError, worse
from tessera._host.nans import NanFollower
from tessera._host.replicas import TooManyReplicasError, evaluate
from tessera._json import Json

_parse = functools.lru_cache(maxsize=256)(Segment)


def _assemble(array: Json, runs: Sequence[bytes], replicas: int) -> Copies:
    """Where several devices hold an element, the worst of their marks counts."""
    parts = [Marks.from_runs(array["part"], np.frombuffer(r, "<i8").reshape(-1, 2)) for r in runs]
    if replicas > 1:
        return parts
    clean = whole = Marks.uniform(array["shape"])
    for part, offset in zip(parts, array["offsets"], strict=True):
        whole = worse(whole, clean.update(part, offset)) if part.worst else whole
    return [whole]


def _part_runs(array: Json, copies: Copies) -> list[bytes]:
    """The runs of each device's part. An array whose elements are all sound has none."""
    parts = (
        copies[i % len(copies)].slice(offset, array["part"])
        if copies[i % len(copies)].worst
        else None
        for i, offset in enumerate(array["offsets"])
    )
    return [b"" if part is None else part.runs().astype("<i8").tobytes() for part in parts]


def _answer(
    request: Json, stablehlo: str, values: list[Any], runs: list[list[bytes]]
) -> list[bytes]:
    replicas, outputs = request["replicas"], request["outputs"]
    marks = [_assemble(a, own, replicas) for a, own in zip(request["inputs"], runs, strict=True)]
    if not stablehlo:  # a reshape
        return [*_part_runs(outputs[0], [marks[0][0].reshape(outputs[0]["shape"])]), b"\0"]
    segment = _parse(stablehlo)
    kind = NanFollower if request["follows_nans"] else Follower
    follower = kind(segment, replicas, request["unknown"], evaluate)
    if request["follows_nans"] or segment.is_chip_specific or any(map(any, runs)):
        results = follower.follow(marks, [copies or None for copies in values])
    else:
        results = [[Marks.uniform(array["shape"])] for array in outputs]
    computed: list[list[Any]] = [[] for _ in outputs]
    if request["evaluates"] and follower.may_not_end and request["unknown"]:
        # Running a loop whose condition is marked might hang, so all its results are unknown.
        computed = [[np.zeros(array["shape"], array["dtype"])] * replicas for array in outputs]
        unknown = Marks.uniform((), request["unknown"])
        results = [[worse(own, unknown) for own in copies] for copies in results]
    elif request["evaluates"]:
        computed = evaluate(stablehlo, values, replicas)
    reply = []
    for array, arrays, copies in zip(outputs, computed, results, strict=True):
        reply += [*(own.tobytes() for own in arrays), *_part_runs(array, copies)]
    return [*reply, bytes(i in follower.missed for i in range(len(values)))]


def serve(request: Json, receive: Callable[[], bytes]) -> list[bytes]:
    """Takes the blobs that follow a request's JSON from `receive`, and gives those of the reply."""
    stablehlo = receive().decode()
    values, runs = [], []
    for array in request["inputs"]:
        blobs = [receive() for _ in range(request["replicas"] * array["has_values"])]
        values.append([np.frombuffer(b, array["dtype"]).reshape(array["shape"]) for b in blobs])
        runs.append([receive() for _ in array["offsets"]])
    try:
        return [b"", *_answer(request, stablehlo, values, runs)]
    except jax.errors.JaxRuntimeError as error:
        return [f"JAX cannot evaluate this on a CPU: {error}".encode()]
    except TooManyReplicasError as error:
        return [str(error).encode()]
    except TooIntricateError:
        return [b"the unwritten or unknown elements here are too intricate to follow"]
