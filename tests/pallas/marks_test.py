"""Marks through host ops, against JAX: exactly the elements that a NaN reaches must be marked."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jaxlib.mlir import ir
from tessera import _stablehlo as hlo
from tessera._host.following import Follower, Segment
from tessera._host.marks import UNWRITTEN, Marks
from tessera._jax import execution

SHAPE = (6, 4, 8)
ROWS = np.int32([5, 0, 2, 9, -1])
MASK = np.random.default_rng(0).random(SHAPE) < 0.5
DEVICES = 4

jax.config.update("jax_num_cpu_devices", DEVICES)


def window_sum(x):
    return lax.reduce_window(x, 0.0, lax.add, (2, 3, 1), (2, 1, 3), ((1, 0), (1, 1), (0, 0)))


def spread(x):
    """NaN wherever the last dimension has one. Sorting moves a NaN, but spoils the whole line."""
    return jnp.broadcast_to(x.sum(-1, keepdims=True), x.shape)


# Each takes the marked array, some indices and a mask.
MOVES = {
    "slice": lambda x, i, m: x[1:, ::3, 2:7:2],
    "reverse": lambda x, i, m: x[::-1, :, ::-1],
    "reshape": lambda x, i, m: x.reshape(3, 2, 32)[1:].reshape(16, 8),
    "transpose": lambda x, i, m: x.transpose(2, 0, 1),
    "broadcast": lambda x, i, m: lax.broadcast_in_dim(x[:, :1], (6, 2, 5, 8), (0, 2, 3)),
    "concatenate": lambda x, i, m: jnp.concatenate([x, m * 1.0, x[:, 1:]], 1),
    "pad": lambda x, i, m: lax.pad(x, x[2, 1, 3], ((1, -2, 0), (-1, 2, 2), (0, 0, 0))),
    "convert": lambda x, i, m: x.astype(jnp.bfloat16),
    "bitcast": lambda x, i, m: lax.bitcast_convert_type(
        lax.bitcast_convert_type(x, jnp.uint8), jnp.float32
    ),
    "dynamic_slice": lambda x, i, m: lax.dynamic_slice(x, (i[0], i[2], i[2]), (2, 1, 4)),
    "update_slice": lambda x, i, m: lax.dynamic_update_slice(x, x[:2, :, :3], (i[3], 0, i[2])),
    "gather_rows": lambda x, i, m: x[i],
    "gather_elements": lambda x, i, m: x[i[:, None], :, i[None, :3]],
    "gather_windows": lambda x, i, m: jax.vmap(lambda k: lax.dynamic_slice_in_dim(x, k, 3, 2))(i),
    "gather_batched": lambda x, i, m: jax.vmap(lambda row, k: row[k])(x[:5], i),
    "set_head": lambda x, i, m: x.at[:2, 1:3].set(0),
    "set_rows": lambda x, i, m: x.at[i[:4]].set(x[2:]),
    "set_batched": lambda x, i, m: jax.vmap(lambda row, k: row.at[:, k].set(0))(x[:5], i[:5]),
    "branch": lambda x, i, m: lax.switch(i[2], [lambda: x, lambda: x * 0, lambda: x[::-1]]),
    "map": lambda x, i, m: lax.map(lambda row: row[1:], x),
    "while": lambda x, i, m: lax.fori_loop(0, i[2], lambda _, c: jnp.roll(c, 1, 0), x),
}
COMPUTES = {
    "times_zero": lambda x, i, m: x * m.astype(x.dtype),
    "where": lambda x, i, m: jnp.where(m, x, x[::-1]),
    "where_rows": lambda x, i, m: jnp.where(jnp.arange(6)[:, None, None] < i[2], x, 0),
    "where_scalar": lambda x, i, m: lax.select(i[0] > 0, x, x[::-1]),
    "sum": lambda x, i, m: x[:2, :, :2].sum((0, 2)),
    "sum_where": lambda x, i, m: x.sum(1, where=m),
    "cumsum": lambda x, i, m: jnp.cumsum(x, 0),
    "cumsum_back": lambda x, i, m: lax.cumsum(x, 2, reverse=True),
    "window": lambda x, i, m: window_sum(x),
    "dot": lambda x, i, m: jnp.einsum("abk,ack->acb", x[..., :2], x[:, 1:, 6:]),
    "add_rows": lambda x, i, m: jnp.ones_like(x).at[i].add(x[1:]),
    "sort": lambda x, i, m: jnp.sort(x) + spread(jnp.sort(x)),
    "scan": lambda x, i, m: lax.scan(lambda c, row: (c + row, c), jnp.zeros_like(x[0]), x)[1],
}
COLLECTIVES = {
    "psum": lambda x: lax.psum(x, "a"),
    "all_gather": lambda x: lax.all_gather(x, "b", axis=1, tiled=True),
    "ppermute": lambda x: lax.ppermute(x, "a", [(0, 1)]),
    "all_to_all": lambda x: lax.all_to_all(x, ("a", "b"), 2, 0, tiled=True),
    "psum_scatter": lambda x: lax.psum_scatter(x, "b", scatter_dimension=1, tiled=True),
    "own_mask": lambda x: jnp.where(jnp.arange(8) < lax.axis_index("a") * 3, x, 0),
    "own_loop": lambda x: lax.fori_loop(0, lax.axis_index("b"), lambda _, c: c[::-1], x),
    "own_branch": lambda x: lax.cond(lax.axis_index("a") > 0, lambda: x[::-1], lambda: x),
}


def patterns(seed, count):
    """A few boxes each, as kernels leave them, and one of single elements."""
    rng = np.random.default_rng(seed)
    yield rng.random(SHAPE) < 0.1
    for _ in range(count - 1):
        pattern = np.zeros(SHAPE, bool)
        for _ in range(rng.integers(1, 3)):
            pattern[tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False))) for n in SHAPE)] = (
                True
            )
        yield pattern


def to_marks(pattern):
    ends = np.append(np.flatnonzero(np.diff(pattern.ravel())) + 1, pattern.size)
    return Marks.from_runs(
        pattern.shape, np.stack([ends, pattern.ravel()[ends - 1] * UNWRITTEN], 1)
    )


def to_array(marks):
    ends, values = marks.runs().T
    return np.repeat(values, np.diff(ends, prepend=0)).reshape(marks.shape)


def segment_of(fn, *args):
    exported = jax.export.export(jax.jit(fn, keep_unused=True), platforms=["tpu"])(*args)
    return Segment(exported.mlir_module())


def follow(segment, pattern, values):
    follower = Follower(segment, 1, 1, execution.evaluate)
    marks = [[to_marks(pattern)], [Marks.uniform(ROWS.shape)], [Marks.uniform(SHAPE)]]
    return to_array(follower.follow(marks, values)[0][0]), follower.missed


@pytest.mark.parametrize("name", MOVES | COMPUTES)
def test_exactly_the_elements_that_depend_on_a_marked_one_are_marked(name):
    fn = (MOVES | COMPUTES)[name]
    segment = segment_of(fn, MASK * np.float32(1), ROWS, MASK)
    # Compiled, a multiplication by a mask may become a select.
    with jax.disable_jit(name == "times_zero"):
        oracle = jax.jit(fn)
        for pattern in patterns(1, 8):
            x = np.where(pattern, np.nan, 1).astype(np.float32)
            expected = np.isnan(oracle(x, ROWS, MASK))
            marks, missed = follow(segment, pattern, [None, [ROWS], [MASK]])
            np.testing.assert_array_equal(marks != 0, expected)
            assert not missed
            assert np.all((marks[expected] == UNWRITTEN) == (name in MOVES))

            blind, missed = follow(segment, pattern, [None] * 3)
            assert np.all(blind[expected] != 0)
            assert missed or np.array_equal(blind, marks)


@pytest.mark.parametrize("name", COLLECTIVES)
def test_marks_on_several_devices(name):
    mesh = Mesh(np.array(jax.devices()[:DEVICES]).reshape(2, 2), ("a", "b"))
    spec = P(("a", "b"))
    fn = jax.shard_map(COLLECTIVES[name], mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    parts = list(patterns(2, DEVICES))
    x = np.where(np.concatenate(parts), np.nan, 1).astype(np.float32)
    whole = segment_of(fn, x)
    with whole.context, ir.Location.unknown():
        (inner,) = (op for op in hlo.children(whole.main) if op.name == "sdy.manual_computation")
        *ops, end = hlo.children(inner)
        text = hlo.segment(
            list(hlo.body(inner).arguments), ops, list(end.operands), {"a": 2, "b": 2}
        )
    follower = Follower(Segment(text), DEVICES, 1, execution.evaluate)
    (marks,) = follower.follow([list(map(to_marks, parts))], [None])
    found = np.concatenate(list(map(to_array, marks))) != 0
    np.testing.assert_array_equal(found, np.isnan(jax.jit(fn)(x)))


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, i, m: jnp.fft.fft(x).real,
        lambda x, i, m: jnp.convolve(x.ravel(), jnp.ones(3), "same"),
        lambda x, i, m: m.ravel()[x.astype(jnp.int32)],
        lambda x, i, m: jnp.zeros(4).at[x.astype(jnp.int32)].set(1),
        lambda x, i, m: lax.cond(x.sum() > 0, lambda: i, lambda: i + 1),
        lambda x, i, m: lax.while_loop(lambda n: n < x.sum(), lambda n: n + 1, 0.0),
        lambda x, i, m: jax.random.uniform(jax.random.key(x.sum().astype(jnp.int32)), (3,)),
        lambda x, i, m: jax.random.bits(jax.random.key(x.sum().astype(int), impl="rbg"), (3,)),
    ],
)
def test_what_a_marked_element_steers_or_seeds_is_marked(fn):
    segment = segment_of(fn, MASK * np.float32(1), ROWS, MASK)
    marks, _ = follow(segment, np.ones(SHAPE, bool), [[MASK * np.float32(1)], [ROWS], [MASK]])
    assert np.all(marks > UNWRITTEN)


def test_a_sound_false_decides_an_and():
    segment = segment_of(lambda x, i, m: (x > 0) & m, MASK * np.float32(1), ROWS, MASK)
    marks, _ = follow(segment, np.ones(SHAPE, bool), [None, None, [MASK]])
    np.testing.assert_array_equal(marks != 0, MASK)


def test_runs_are_the_same_when_they_are_made_piece_by_piece(monkeypatch):
    monkeypatch.setattr("tessera._host.marks._MAX_CELLS", 256)
    for pattern in patterns(3, 20):
        np.testing.assert_array_equal(to_array(to_marks(pattern)) != 0, pattern)
