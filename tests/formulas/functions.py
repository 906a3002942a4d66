"""What preconditions and host code compute, in groups that are each lowered as one function.

Each takes `x` and `y` of i32[4, 6], `v` of i32[8], `i` of i32[5] and the scalar `k`.
"""

import importlib
import os

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

megablox = importlib.import_module("jax.experimental.pallas.ops.tpu.megablox.gmm")


def u32(a):
    return a.astype(np.uint32)


def f32(a):
    return a.astype(np.float32)


def arithmetic(x, y, v, i, k):
    return {
        "wrapping": (x + y, x - y, x * 3, -x, x * (y % 9)),
        "abs and sign": (abs(x), jnp.sign(x), jnp.sign(u32(x))),
        "division": (lax.div(x, y), lax.rem(x, y), x // 3, x % 5, lax.div(u32(x), u32(y))),
        "power": ((x % 50) ** 3, jnp.square(x % 1000), 2 ** (v % 8)),
        "bounds": (jnp.clip(x, -2, 5), lax.clamp(y, x, jnp.abs(y)), lax.clamp(0, v, k)),
        "bits": (x & y, x | y, x ^ y, ~x, ~u32(x), ~(x > y), (x > 0) ^ (y > 0)),
        "counts": (lax.population_count(v), lax.clz(v), lax.clz(v.astype(np.int8))),
        "shifts": (x << (y % 8), x >> y, lax.shift_right_logical(x, y), u32(x) >> 3),
        "signed shift": lax.shift_right_arithmetic(u32(x), u32(y)),
        "comparisons": (x == y, x != y, x < y, x <= y, x > y, x >= y, u32(x) < u32(y)),
        "booleans": ((x > 0) + (y > 0), (x > 0) * (y > 0), (x > 0) < (y > 0)),
        "select": (
            jnp.where(x > y, x, 1),
            lax.select(k > 0, x, y),
            lax.select_n(v % 3, v, -v, v * 2),
        ),
        "types": (x.astype(np.int8), x.astype(np.uint16) + 9, x.astype(bool), x.view(np.uint32)),
        "nibbles": (x.astype(jnp.int4).astype(np.int32), x.astype(jnp.uint4).astype(np.int32)),
    }


def moves(x, y, v, i, k):
    cube = x.reshape(2, 3, 4)
    return {
        "views": (x.T, cube.transpose(2, 0, 1), x[1:, ::2], x[::-1, 4:0:-3], jnp.flip(cube, 1)),
        "broadcast": (jnp.broadcast_to(v, (3, 8)), jnp.tile(x, (2, 1)), jnp.repeat(v, 2)),
        "join": (jnp.concatenate([x, y[:, :1]], 1), jnp.stack([x, y], 1), jnp.append(v[:0], i)),
        "pad": (jnp.pad(x, ((1, 0), (0, 2))), lax.pad(x, k, ((-1, 2, 1), (2, -3, 2)))),
        "pad nothing": lax.pad(v[:0], k, ((1, 2, 1),)),
        "edges": jnp.pad(v, 2, "edge"),
        "roll": (jnp.roll(x, 2, 1), jnp.roll(v, k % 8)),
        "dynamic slice": (
            lax.dynamic_slice(x, (k, i[0]), (2, 3)),
            lax.dynamic_slice(x, (9, 1), (2, 3)),
        ),
        "dynamic update": lax.dynamic_update_slice(x, y[:2, :3], (k, i[0])),
        "fixed update": (lax.dynamic_update_slice(x, y[:2, :3], (1, 9)), x.at[1:3, 2].set(v[:2])),
        "empty": (x[:0], x[:, :0].sum(1), v.at[i[:0]].set(v[:0])),
    }


def indexing(x, y, v, i, k):
    narrow = i.astype(np.int8)
    window = lax.ScatterDimensionNumbers((1,), (), (0,))
    return {
        "gather": (v[i], x[i], x[:, i], x[i, i[::-1]], v[narrow], v[u32(i)], x[k]),
        "modes": (v.at[i].get(mode="clip"), v.at[i].get(mode="fill", fill_value=-7)),
        "along": (jnp.take_along_axis(x, y % 6, 1), jax.vmap(lambda a, b: a[b])(x, y)),
        "windows": jax.vmap(lambda at: lax.dynamic_slice(x, (at, at + 1), (2, 2)))(i),
        "set": (v.at[i].set(x[0, :5]), x.at[i[:2]].set(y[:2]), x.at[:, k].set(v[:4])),
        "combine": (v.at[i].add(i), v.at[i].max(3), v.at[narrow].min(i), v.at[i].multiply(2)),
        "subtract": (v.at[i].subtract(i), x.at[1:3].add(y[:2]), x.at[i, i].add(1, mode="clip")),
        "batched": jax.vmap(lambda a, b: a.at[b].add(1))(x, y),
        "straddling": lax.scatter_add(v, jnp.append(6, i[0])[:, None], x[1:3, 2:5], window),
        "flags": jnp.zeros(8, bool).at[i].max(i > 0),
    }


def _through_windows(rng, source, numbers):
    """A gather and two scatters, with dimension numbers that are drawn."""
    whole = source.reshape(rng.permutation([2, 3, 4]))
    roles = rng.choice(["window", "dropped", "batching"], 3, p=[0.5, 0.3, 0.2])
    window, dropped, batching = (
        tuple(np.flatnonzero(roles == role).tolist()) for role in ("window", "dropped", "batching")
    )
    indexed = tuple(
        d for d in rng.permutation(3).tolist() if d not in batching and rng.random() < 0.7
    )
    if not indexed:
        return ()
    sizes = [int(rng.integers(1, n + 1)) if d in window else 1 for d, n in enumerate(whole.shape)]
    order = rng.permutation(len(batching) + 1)
    batch = np.zeros(len(order), int)
    batch[order] = [*(whole.shape[d] for d in batching), 2]
    indices = jnp.resize(numbers % 5 - 1, (*batch, len(indexed)))
    inside = tuple(sorted(rng.permutation(len(batch) + len(window))[: len(window)].tolist()))
    dims = inside, dropped, indexed, batching, tuple(order[:-1].tolist())
    taken = lax.gather(whole, indices, lax.GatherDimensionNumbers(*dims), sizes, mode="clip")
    arguments = whole, indices, taken + 1, lax.ScatterDimensionNumbers(*dims)
    return taken, lax.scatter_add(*arguments), lax.scatter_max(*arguments, mode="clip")


def windows(x, y, v, i, k):
    count = int(os.environ.get("TESSERA_SEEDS", 7))
    return {seed: _through_windows(np.random.default_rng(seed), x, v) for seed in range(count)}


def reductions(x, y, v, i, k):
    padding = ((1, 0), (1, 1))
    return {
        "folds": (
            x.sum(),
            x.sum(0),
            x.max(1),
            x.min(),
            (v % 4).prod(),
            jnp.bitwise_or.reduce(x, 1),
        ),
        "truth": (jnp.all(x > 0, 1), jnp.any(x == y), jnp.count_nonzero(x), jnp.array_equal(x, y)),
        "first value": (x.max(initial=3), lax.reduce(x, k, lax.max, [1]), x.sum(where=y > 0)),
        "arg": (x.argmax(1), x.argmin(0), x.argmax(), (v > 0).argmax(), jnp.argmin(v[:1])),
        "scans": (x.cumsum(0), x.cumsum(1), lax.cummax(v), lax.cummin(v, reverse=True)),
        "associative scan": lax.associative_scan(jnp.add, v),
        "windows": lax.reduce_window(x, 0, lax.add, (2, 3), (2, 1), padding),
        "dilated": lax.reduce_window(
            x, np.int32(-(2**31)), lax.max, (2, 2), (1, 2), padding, (2, 1), (1, 2)
        ),
        "products": ((x % 9) @ (y % 9).T, jnp.einsum("ab,ab->a", x, y % 3), jnp.outer(v, i % 4)),
        "differences": (jnp.diff(v), jnp.diff(x, axis=0, prepend=0)),
    }


def orders(x, y, v, i, k):
    return {
        "sort": (jnp.sort(v), jnp.sort(x, 0), jnp.sort(v, descending=True), jnp.sort(v > 0)),
        "argsort": (jnp.argsort(v), jnp.argsort(x, 1), jnp.argsort(v, descending=True)),
        "two keys": (jnp.lexsort((y[0], x[0] % 2)), lax.sort((x % 2, y), num_keys=2)),
        "pairs": lax.sort((y, x), num_keys=1),
        "top": lax.top_k(x, 2),
        "distinct": (jnp.all(jnp.diff(jnp.sort(v)) > 0), jnp.unique(v, size=8, fill_value=-1)),
        "members": (jnp.isin(i, v), jnp.nonzero(v > 0, size=4), jax.nn.one_hot(i, 4, dtype=int)),
        "search": [
            jnp.searchsorted(jnp.sort(v), i, side, method=method)
            for side, method in (("left", "scan"), ("right", "compare_all"), ("right", "sort"))
        ],
        "repeat": jnp.repeat(jnp.arange(5), i % 4, total_repeat_length=9),
        "counts": (jnp.bincount(v % 7, length=6), jax.ops.segment_sum(v[:5], i, 4)),
    }


def floats(x, y, v, i, k):
    small = v % 100
    return {
        "whole": ((f32(small) * 2 - 7).astype(int), abs(-f32(small)).sum().astype(int)),
        "halved": (jnp.ceil(f32(small) / 8).astype(int), jnp.floor(f32(small) / 4).astype(int)),
        "against constants": (f32(v) < 2.5, f32(v) >= 2.0**30, f32(v) == 3, -1.5 >= f32(v)),
        "histogram": jnp.histogram(v, bins=7, range=(0, 6))[0].astype(int),
        "digitize": jnp.digitize(v, np.float32([-0.0, 0.5, 3, 2**24 + 2])),
        "search": jnp.searchsorted(jnp.sort(small).astype(np.float32), f32(i % 100)),
        "rounded constants": (jnp.linspace(0, 9, 8) * 1.7).astype(int) + v,
        "odd constants": v + np.arange(8).astype(jnp.bfloat16).astype(int),
    }


def control(x, y, v, i, k):
    arms = [lambda a: a + 1, lambda a: a[::-1], lambda a: a * 0]

    def nested(_, total):
        return lax.fori_loop(0, 2, lambda j, t: t + v[j], total)

    return {
        "branches": (lax.switch(k, arms, v), lax.cond(k > 0, *arms[:2], v)),
        "float branches": lax.switch(k, [lambda a, arm=arm: f32(arm(a)) for arm in arms], v % 9),
        "loops": (
            lax.fori_loop(0, 5, lambda j, t: t * 2 + i[j], k),
            lax.fori_loop(0, 3, nested, k),
        ),
        "scan": lax.scan(lambda c, row: (jnp.maximum(c, row), c - row), y[0], x, reverse=True),
        "constant loop": lax.fori_loop(0, 10**5, lambda j, t: (t + j) % 1009, 0) + k,
        "barrier": lax.optimization_barrier((v, k)),
    }


def group_metadata(x, y, v, i, k):
    return {
        f"empty groups visited: {visit}": megablox.make_group_metadata(
            group_sizes=v[:3] % 11,
            m=32,
            tm=8,
            start_group=k % 2,
            num_nonzero_groups=2,
            visit_empty_groups=visit,
        )
        for visit in (False, True)
    }


def data(x, y, v, i, k):
    """What is done to floats between kernels. The first two only move them."""
    a, b = f32(x), f32(y)
    return {
        "moved": (a.T[1:], jnp.pad(a, 1), jnp.concatenate([a, b]), a.astype(jnp.bfloat16)),
        "indexed": (a.at[1:3].set(b[:2]), lax.dynamic_update_slice(a, b[:2], (k, 0))),
        "masked": (jnp.where(jnp.arange(6) < k, a, 0), a[i % 4], a.at[i[:2]].add(b[:2])),
        "computed": (jnp.exp(a), a * 0, a / 3, a.sum(1), a.cumsum(0), a @ b.T, jnp.sort(a, 1)),
        "reinterpreted": (a.view(np.int32), a.view(np.int16), a.astype(np.complex64).real),
        "mixed": (jnp.fft.fft(a).real, lax.sort((x, b), num_keys=1), a.argmax(1)),
        "looped": lax.while_loop(lambda c: c[0] < k, lambda c: (c[0] + 1, c[1][::-1]), (0, a))[1],
    }


FOLLOWED = [arithmetic, moves, indexing, windows, reductions, orders, floats, control]
