"""What a vector subcore computes across lanes matches NumPy, and poison stays in its lanes."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.pallas import tpu_sc as plsc

from tests.sparse_core.one_subcore import IOTA, LANES, VECTOR, check, i32, judge

pytestmark = pytest.mark.filterwarnings("ignore:plsc.bitcast is deprecated")

CHIPS = [("tpu_7x", 16, np.int32), ("tpu_v6e", 8, np.uint32), ("tpu_v5p", 8, np.float32)]


def sample(lanes, dtype):
    """Values of both signs with duplicates, and a mask that leaves the first lane out."""
    random = np.random.default_rng(lanes)
    return random.integers(-3, 4, lanes).astype(dtype), i32(np.resize([0, 1, 1, 0, 1], lanes))


def running_extreme(function, x, mask):
    so_far = [x[: i + 1][mask[: i + 1] != 0] for i in range(len(x))]
    return np.array([function(s) if s.size else x[i] for i, s in enumerate(so_far)], x.dtype)


@pytest.mark.parametrize(("target", "lanes", "dtype"), CHIPS)
def test_scans_and_counts(target, lanes, dtype):
    x, mask = sample(lanes, dtype)

    def body(x_ref, mask_ref, values, counts):
        x, mask = x_ref[...], mask_ref[...] != 0
        values[0] = plsc.cumsum(x, mask=mask)
        values[1] = plsc.cummax(x, mask=mask)
        values[2] = jnp.full(lanes, jnp.min(x))
        counts[0], last = plsc.scan_count(x, mask)
        counts[1] = last.astype(jnp.int32)
        counts[2] = plsc.all_reduce_population_count(mask)
        counts[3] = plsc.all_reduce_ffs(mask)
        counts[4] = plsc.all_reduce_ffs(mask_ref[...] > 1)

    same = (x[:, None] == x) & (mask[:, None] & mask).astype(bool)
    values = [
        np.cumsum(np.where(mask, x, 0), dtype=dtype),
        running_extreme(np.max, x, mask),
        np.full(lanes, x.min()),
    ]
    counts = [np.maximum(np.tril(same).sum(1), 1), np.triu(same).sum(1) == 1]
    counts += [np.full(lanes, n) for n in (mask.sum(), 1, lanes)]
    check(body, (x, mask), [np.stack(values), i32(counts)], target)


@pytest.mark.parametrize(("target", "lanes", "dtype"), CHIPS)
def test_sorts_are_stable_and_put_masked_lanes_last(target, lanes, dtype):
    x, mask = sample(lanes, dtype)

    def body(x_ref, mask_ref, keys, values):
        x, lane = x_ref[...], jnp.arange(lanes)
        keys[0], values[0] = plsc.sort_key_val(x, lane)
        keys[1], values[1], kept = plsc.sort_key_val(
            x, lane, mask=mask_ref[...] != 0, descending=True
        )
        values[2] = kept.astype(jnp.int32)

    up = np.argsort(x, kind="stable")
    down = np.argsort(np.where(mask, -x.astype(float), np.inf), kind="stable")
    check(body, (x, mask), [np.stack([x[up], x[down]]), i32([up, down, mask[down]])], target)


@pytest.mark.parametrize(("wide", "narrow"), [(np.float32, jnp.bfloat16), (np.int32, np.int16)])
def test_packs_and_bitcasts(wide, narrow):
    x = (np.random.default_rng(0).standard_normal((2, LANES)) * 1e5).astype(wide)
    interleaved, compressed = plsc.PackFormat.INTERLEAVED, plsc.PackFormat.COMPRESSED

    def body(x_ref, packed, unpacked, words, pieces):
        packed[...] = plsc.pack(x_ref[0], x_ref[1], format=interleaved)
        unpacked[0], unpacked[1] = plsc.unpack(packed[...], format=interleaved)
        both = plsc.pack(x_ref[0], x_ref[1], format=compressed)
        unpacked[2], unpacked[3] = plsc.unpack(both, format=compressed)
        words[...] = plsc.bitcast(packed[...], jnp.int32)
        pieces[...] = plsc.bitcast(x_ref[0], jnp.int8)

    rounded = x.astype(narrow)
    packed = rounded.T.ravel()
    unpacked = np.concatenate([rounded, rounded]).astype(wide)
    check(body, (x,), [packed, unpacked, packed.view(np.int32), x[0].view(np.int8)])


def first(count):
    return jnp.arange(LANES) < count


def take(x, indices):
    return x.at[indices].get(mode="promise_in_bounds")


def unpacked_half(x, half):
    packed = plsc.pack(jnp.arange(LANES), x, format=plsc.PackFormat.INTERLEAVED)
    return plsc.unpack(packed, format=plsc.PackFormat.INTERLEAVED)[half]


# Each takes a vector whose lanes from 8 on are unwritten, and relies on those below `n`.
USES = {
    "sum": lambda x, n: plsc.cumsum(x, mask=first(n)),
    "prefix": lambda x, n: jnp.where(first(n), plsc.cummax(x), 0),
    "passed_through": lambda x, n: jnp.where(first(n), plsc.cummax(x, mask=~first(15)), 0),
    "keys": lambda x, n: plsc.sort_key_val(x, jnp.arange(LANES), mask=first(n))[1],
    "values": lambda x, n: jnp.where(
        first(LANES - n), 0, plsc.sort_key_val(jnp.arange(LANES), x, descending=True)[1]
    ),
    "counts": lambda x, n: jnp.where(first(n), plsc.scan_count(x)[0], 0),
    "last": lambda x, n: plsc.scan_count(x, first(n))[1].astype(jnp.int32),
    "population": lambda x, n: plsc.all_reduce_population_count((x > 0) & first(n)),
    "search": lambda x, n: plsc.all_reduce_ffs(x >= n - 1),
    "pack": lambda x, n: unpacked_half(x, n - 8),
    "take": lambda x, n: jnp.where(first(n), take(jnp.arange(LANES), x), 0),
}


def judge_uses(uses, n):
    def body(x_ref, o_ref, partial):
        plsc.store_compressed(partial.at[...], x_ref[...], mask=first(8))
        o_ref[...] = sum(use(partial[...], n) for use in uses)

    return judge(body, IOTA, scratch=[VECTOR])


def test_unwritten_lanes_that_are_left_out_do_no_harm():
    found = judge_uses(USES.values(), 8)
    assert found["verdict"] == "ok", found["text"]


@pytest.mark.parametrize("name", USES)
def test_one_unwritten_lane_that_counts_is_found(name):
    assert judge_uses([USES[name]], 9)["verdict"] == "uninit"


def test_register_ops_are_proved_for_all_inputs():
    def body(x_ref, o_ref):
        x = x_ref[...]
        o_ref[...] = plsc.cumsum(jnp.sort(x), mask=x > 0) + plsc.all_reduce_ffs(x > 0)

    assert judge(body, VECTOR)["scope"]["inputs"] == "all"
