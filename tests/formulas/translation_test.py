"""Formulas give what JAX gives, and doubt at least what the host's marks do."""

import functools
import json
import os
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from tessera._container import Container
from tessera._export import formulas
from tessera._export.formulas import nodes
from tessera._host.following import Follower, Segment
from tessera._host.marks import UNWRITTEN, Marks
from tessera._jax import execution

from tests.formulas import functions

SHAPES = [(4, 6), (4, 6), (8,), (5,), ()]
EDGES = [-(2**31), -(2**31) + 1, -129, -1, 0, 1, 31, 32, 255, 2**24 + 1, 2**30 - 1, 2**31 - 1]


def drawn(seed):
    """Small numbers, with repeats; from seed 4 on, a third of them are edges."""
    rng = np.random.default_rng(seed)

    def draw(shape):
        is_edge = rng.random(shape) < (seed >= 4) / 3
        return np.int32(np.where(is_edge, rng.choice(EDGES, shape), rng.integers(-3, 10, shape)))

    return list(map(draw, SHAPES))


def lowered(function, *arguments):
    jitted = jax.jit(function, keep_unused=True)
    return jax.export.export(jitted, platforms=["tpu"])(*arguments)


@functools.cache
def lowered_group(group):
    return lowered(group, *drawn(0))


def names_of(exported):
    tree = jax.tree.unflatten(exported.out_tree, exported.out_avals)
    return [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(tree)]


def evaluate(exported, sets, folder):
    """For each set of arguments, what the driver says of each result."""
    container, values, steps = Container(), [], []

    def port(array):
        values.append({"name": "", "dtype": array.dtype.name, "shape": array.shape})
        return {"value": len(values) - 1, "shape": array.shape, "splits": []}

    segment = {"kind": "segment", "segment": container.add(b"unused")}
    segment["formula"] = formulas.describe(exported.mlir_module(), container)
    for arguments in sets:
        ports = list(map(port, arguments))
        for own, data in zip(ports, map(container.add_array, arguments), strict=True):
            steps.append({"kind": "constant", "operands": [], "results": [own], "data": data})
        steps.append({**segment, "operands": ports, "results": list(map(port, exported.out_avals))})
    true = nodes.to_json([nodes.constant(np.True_)], container)
    header = {
        "target": "tpu_v5e",
        "jax": "",
        "stablehlo": container.add(b""),
        "precondition": {"text": "", "formula": true},
        "run_program": {"mesh": [], "values": values, "inputs": [], "outputs": [], "steps": steps},
    }
    container.write(folder / "f.tsx", header)
    done = subprocess.run(
        [os.environ["EVALUATE"], folder / "f.tsx"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    lines, count = list(map(json.loads, done.stdout.splitlines())), len(exported.out_avals)
    return [lines[i * count :][:count] for i in range(len(sets))]


def computed(result, like):
    if result["computed"] is None:
        return None
    return np.frombuffer(bytes.fromhex(result["computed"]), like.dtype).tolist()


@pytest.mark.parametrize("group", [*functions.FOLLOWED, functions.group_metadata])
def test_values_and_terms_are_those_of_jax(group, tmp_path):
    exported, jitted = lowered_group(group), jax.jit(group)
    sets = list(map(drawn, range(int(os.environ.get("TESSERA_SEEDS", 7)))))
    wrong = {}
    for seed, results in enumerate(evaluate(exported, sets, tmp_path)):
        arrays = jax.tree.leaves(jitted(*sets[seed]))
        for name, result, array in zip(names_of(exported), results, arrays, strict=True):
            expected = np.ravel(array).tolist()
            if computed(result, array) != expected:
                wrong[name, "computed"] = seed, computed(result, array), expected
            if array.dtype.kind != "f" and result["terms"] != expected:
                wrong[name, "terms"] = seed, result["terms"], expected
    assert not wrong, "\n".join(map(str, wrong.items()))


def levels(marks):
    ends, values = marks.runs().T
    each = np.repeat(values, np.diff(ends, prepend=0))
    return (each >= UNWRITTEN).astype(int) + (each > UNWRITTEN)


def with_unwritten(operand):
    """Also gives the marks. A value of 77 is unwritten to the driver."""
    arguments = drawn(operand)
    own = arguments[operand] = np.array(arguments[operand])
    own.flat[[own.size // 3, own.size - 1]] = 77
    runs = [np.stack([np.arange(a.size) + 1, (a.ravel() == 77) * UNWRITTEN], 1) for a in arguments]
    return arguments, [[Marks.from_runs(a.shape, r)] for a, r in zip(arguments, runs, strict=True)]


@pytest.mark.parametrize("group", [*functions.FOLLOWED, functions.data])
def test_doubt_is_never_less_than_the_marks(group, tmp_path):
    exported = lowered_group(group)
    segment = Segment(exported.mlir_module())
    cases = list(map(with_unwritten, range(len(SHAPES))))
    found = evaluate(exported, [arguments for arguments, _ in cases], tmp_path)
    wrong = {}
    for operand, ((arguments, marks), results) in enumerate(zip(cases, found, strict=True)):
        followed = Follower(segment, 1, 1, execution.evaluate).follow(
            marks, [[a] for a in arguments]
        )
        for name, result, (own,) in zip(names_of(exported), results, followed, strict=True):
            doubts, expected = np.array(result["doubts"]), levels(own)
            is_exact = operand < 2 and name.startswith(
                ("['moved", "['indexed", "['masked", "['computed")
            )
            if (doubts != expected if is_exact else doubts < expected).any():
                wrong[name] = operand, doubts.tolist(), expected.tolist()
    assert not wrong, "\n".join(map(str, wrong.items()))


def test_what_a_chip_may_compute_otherwise_is_not_known(tmp_path):
    def unknown(x, y, v, i, k):
        bits = jax.random.bits(jax.random.key(0, impl="rbg"), (2,))
        return {
            "unstable pairs": lax.sort((x, y), num_keys=1, is_stable=False)[1],
            "random bits": bits,
            "float product": (functions.f32(x) @ functions.f32(y).T).astype(int),
            "by an inverse": (functions.f32(v * 41) / 41).astype(int),
            "in an open order": lax.reduce(x, 0, lax.sub, [1]),
            "with an open start": lax.reduce(x, 1, lax.add, [1]),
            "open loop": lax.while_loop(lambda n: n < k, lambda n: n + 2, 0),
            "long loop": lax.fori_loop(0, 10**6, lambda _, n: n + 1, k),
        }

    exported = lowered(unknown, *drawn(0))
    (results,) = evaluate(exported, [drawn(0)], tmp_path)
    for name, result in zip(names_of(exported), results, strict=True):
        assert result["computed"] is None and set(result["terms"]) == {None}, name


def test_bins_are_as_wrong_as_on_the_cpu(tmp_path):
    """With 5,000 of them, the rounded edges put some numbers into a neighbour's bin."""

    def bins(ids):
        return jnp.histogram(ids, bins=5000, range=(0, 4999))[0].astype(int)[4980:]

    ids = np.arange(4980, 5000, dtype=np.int32)
    ((counts,),) = evaluate(lowered(bins, ids), [[ids]], tmp_path)
    expected = jax.jit(bins)(ids)
    assert computed(counts, expected) == counts["terms"] == expected.tolist()


def test_size_follows_the_ops_and_not_the_arrays():
    def distinct(table, cache):
        apart = (table[:, None] != table) | np.eye(2048, dtype=bool) | np.tri(2048, dtype=bool)
        return jnp.all(apart), cache.at[table].set(0.0).reshape(-1, 128)[5:].cumsum(0)

    shapes = (
        jax.ShapeDtypeStruct((2048,), np.int32),
        jax.ShapeDtypeStruct((1 << 22, 1024), "float32"),
    )
    container = Container()
    formula = formulas.describe(lowered(distinct, *shapes).mlir_module(), container)
    assert len(formula["nodes"]) < 80 and container.size < 1 << 14


def test_large_constants_keep_their_values(tmp_path):
    rng = np.random.default_rng(0)
    constants = [
        np.eye(70, 90, 3, dtype=bool),
        np.tri(80, dtype=np.int8)[None, :, None, :].repeat(2, 2),
        np.arange(100, dtype=np.int32)[:, None].repeat(50, 1),
        rng.integers(0, 2, (70, 70)).astype(bool),
    ]
    exported = lowered(lambda k: [jnp.where(k > 0, c, c[::-1]) for c in constants], np.int32(1))
    (results,) = evaluate(exported, [[np.int32(1)]], tmp_path)
    for result, constant in zip(results, constants, strict=True):
        assert computed(result, constant) == constant.ravel().tolist()
