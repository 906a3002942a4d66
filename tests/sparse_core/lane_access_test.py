"""Gathers, scatters, compressed stores and stores that add touch exactly their lanes' elements."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc
from tessera import _export, _target

from tests.harness import cli
from tests.sparse_core.harness import report, shape, vectors
from tests.sparse_core.one_subcore import IOTA, LANES, VECTOR, builder, check, i32, judge

MASK = i32(np.resize([0, 1, 1, 0, 1], LANES))
COUNT = MASK.sum()


@pytest.mark.parametrize(("target", "lanes"), [("tpu_7x", 16), ("tpu_v5p", 8)])
def test_gathers_and_scatters(target, lanes):
    random = np.random.default_rng(lanes)
    table = random.standard_normal((3, lanes)).astype(np.float32)
    chosen = MASK[:lanes] != 0
    rows, columns = random.integers(0, 2, (2, lanes)) * [[1], [3]]
    where = i32([np.where(chosen, rows, -99), columns])
    x = table[0] * 1e3

    def body(table_ref, where_ref, x_ref, gathered, stored, added):
        where, mask = [where_ref[0], where_ref[1]], where_ref[0] >= 0
        gathered[...] = jnp.where(mask, plsc.load_gather(table_ref.at[1:], where, mask=mask), 0)
        for row in range(3):
            stored[row] = added[row] = table_ref[row]
        plsc.store_scatter(stored, where, x_ref[...], mask=mask)
        plsc.addupdate_scatter(added, where, x_ref[...], mask=mask)

    stored, added = table.copy(), table.copy()
    for lane in np.flatnonzero(chosen):
        stored[rows[lane], columns[lane]] = x[lane]
        added[rows[lane], columns[lane]] += x[lane]
    gathered = np.where(chosen, table[1:][rows, columns], 0)
    check(body, (table, where, x), [gathered, stored, added], target)


@pytest.mark.parametrize("layout_passes", [False, True])
def test_compressed_stores_and_expanded_loads(layout_passes):
    x = IOTA * 3 + 1

    def body(x_ref, mask_ref, stored, added, doubled, expanded):
        x, mask = x_ref[...], mask_ref[...] != 0
        stored[...] = added[...] = doubled[...] = x
        plsc.store_compressed(stored.at[pl.ds(x[0] + 1, LANES)], -x, mask=mask)
        plsc.addupdate_compressed(added.at[...], x, mask=mask)
        plsc.addupdate(doubled.at[...], x)
        expanded[...] = jnp.where(mask, plsc.load_expanded(x_ref.at[...], mask=mask), 0)

    expected = i32([x, x, 2 * x, 0 * x])
    expected[0, 2 : 2 + COUNT] = -x[MASK != 0]
    expected[1, :COUNT] += x[MASK != 0]
    expected[3, MASK != 0] = x[:COUNT]
    check(body, (x, MASK), list(expected), layout_passes=layout_passes)


def test_an_add_rounds_to_a_narrow_type():
    x = np.random.default_rng(0).standard_normal((2, 2 * LANES)).astype(jnp.bfloat16)

    def body(x_ref, o_ref):
        o_ref[...] = x_ref[0]
        plsc.addupdate(o_ref.at[...], x_ref[1])

    check(body, (x,), [x[0] + x[1]])


def test_a_nan_is_followed_from_an_add_through_a_sort_and_may_give_an_index(tmp_path):
    def body(x_ref, o_ref):
        plsc.addupdate(x_ref.at[...], -x_ref[...])
        x = jnp.sort(x_ref[...])
        lanes = jnp.arange(LANES) + (x.view(jnp.int32) & 0x100)
        o_ref[...] = plsc.load_gather(x_ref, [lanes]) + x

    x = np.where(IOTA == 6, np.inf, IOTA).astype(np.float32)
    chips = json.loads(cli.tessera("targets", "--json").stdout)
    (chip,) = [_target.Chip.from_row(row) for row in chips if row["name"] == "tpu_7x"]
    path = str(tmp_path / "program.tsx")
    build = builder(body, (x,), [shape(LANES, dtype=x.dtype)])
    _export.export(build, chip, path, {}, _export.Origin(__file__, []))
    warning = cli.tessera("run", path, "--target", "tpu_7x", "-o", tmp_path).stderr
    assert f":{body.__code__.co_firstlineno + 1}:" in warning
    assert "this makes a NaN, by a store that adds" in warning


def gather(ref, indices, mask=None):
    return plsc.load_gather(ref, [indices], mask=mask)


def first(count):
    return jnp.arange(LANES) < count


# Each touches the elements of `ref` from `at` up to `at + 4`, and may give a vector.
ACCESSES = {
    "gather": lambda ref, at: jnp.where(first(4), gather(ref, jnp.arange(LANES) + at, first(4)), 0),
    "expand": lambda ref, at: jnp.where(
        ~first(12), plsc.load_expanded(ref.at[pl.ds(at, LANES)], mask=~first(12)), 0
    ),
    "scatter": lambda ref, at: plsc.store_scatter(
        ref, [at + 3 - jnp.arange(LANES)], jnp.arange(LANES), mask=first(4)
    ),
    "scatter_add": lambda ref, at: plsc.addupdate_scatter(
        ref, [at + jnp.arange(LANES) % 4], jnp.arange(LANES)
    ),
    "compress": lambda ref, at: plsc.store_compressed(
        ref.at[pl.ds(at, LANES)], jnp.arange(LANES), mask=jnp.arange(LANES) % 4 == 1
    ),
}


def judge_accesses(accesses, at):
    """The accesses are to the middle third of an array."""

    def body(table, at_ref, o_ref):
        o_ref[...] = at_ref[...]
        for access in accesses:
            loaded = access(table.at[LANES : 2 * LANES], at_ref[...][0])
            if loaded is not None:
                o_ref[...] += loaded

    return judge(body, np.zeros(3 * LANES, np.int32), np.full(LANES, at, np.int32))


def test_only_selected_lanes_must_be_in_range():
    found = judge_accesses(ACCESSES.values(), 12)
    assert found["verdict"] == "ok", found["text"]
    assert found["scope"]["inputs"] == "given"


@pytest.mark.parametrize(
    ("name", "at", "index"), [*((name, 13, 16) for name in ACCESSES), ("gather", -1, -1)]
)
def test_a_selected_lane_out_of_range(name, at, index):
    found = judge_accesses([ACCESSES[name]], at)
    assert found["verdict"] == "bounds"
    assert f"index {index} of a dimension of size 16" in found["text"]


def test_each_index_is_held_to_its_own_dimension():
    def body(table, o_ref):
        o_ref[...] = plsc.load_gather(table, [jnp.zeros(LANES, jnp.int32), jnp.arange(LANES) + 1])

    assert judge(body, shape(2, LANES))["verdict"] == "bounds"


def test_indices_and_masks_need_the_inputs_that_they_come_from():
    def by_index(x_ref, o_ref):
        o_ref[...] = gather(x_ref, x_ref[...])

    def by_mask(x_ref, o_ref):
        o_ref[...] = x_ref[...]
        plsc.store_compressed(o_ref.at[...], x_ref[...], mask=x_ref[...] > 0)

    def by_neither(x_ref, o_ref):
        o_ref[...] = gather(x_ref, 15 - jnp.arange(LANES))

    assert judge(by_index, VECTOR)["verdict"] == "inconclusive"
    assert judge(by_mask, VECTOR)["verdict"] == "inconclusive"
    assert judge(by_neither, VECTOR)["scope"]["inputs"] == "all"


def undefined_lanes_are_used(x_ref, o_ref, _):
    o_ref[...] = gather(x_ref, x_ref[...], first(15))


def an_undefined_lane_is_an_index(x_ref, o_ref, _):
    o_ref[...] = gather(x_ref, plsc.load_expanded(x_ref.at[...], mask=first(15)) & 15)


def an_unwritten_mask(x_ref, o_ref, unwritten):
    o_ref[...] = x_ref[...]
    plsc.store_compressed(o_ref.at[...], x_ref[...], mask=unwritten[...] > 0)


def a_scatter_leaves_a_hole(x_ref, o_ref, _):
    plsc.store_scatter(o_ref, [jnp.maximum(x_ref[...], 1)], x_ref[...])


def a_gather_meets_the_hole(x_ref, o_ref, partial):
    plsc.store_compressed(partial.at[...], x_ref[...], mask=~first(1))
    o_ref[...] = gather(partial, x_ref[...])


def a_histogram_is_not_cleared(x_ref, o_ref, _):
    plsc.addupdate_scatter(o_ref, [x_ref[...]], x_ref[...])


def a_sum_is_not_cleared(x_ref, o_ref, _):
    plsc.addupdate(o_ref.at[...], x_ref[...])


def what_is_added_is_unwritten(x_ref, o_ref, unwritten):
    o_ref[...] = x_ref[...]
    plsc.addupdate(o_ref.at[...], unwritten[...])


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (undefined_lanes_are_used, "leaves undefined the lanes"),
        (an_undefined_lane_is_an_index, "decides an address"),
        (an_unwritten_mask, "decides what is stored"),
        (a_scatter_leaves_a_hole, "nothing has written"),
        (a_gather_meets_the_hole, "nothing has written"),
        (a_histogram_is_not_cleared, "nothing has written"),
        (a_sum_is_not_cleared, "nothing has written"),
        (what_is_added_is_unwritten, "nothing has written"),
    ],
)
def test_unwritten_and_undefined_values(body, text):
    found = judge(body, IOTA, scratch=[VECTOR])
    assert found["verdict"] == "uninit"
    assert text in found["text"]


@pytest.mark.parametrize("access", [plsc.load_gather, plsc.store_scatter, plsc.addupdate_scatter])
def test_an_access_races_with_a_dma_only_on_the_elements_that_it_touches(access):
    def verdict(indices):
        def kernel(x_hbm, o_hbm, x, out, semaphore):
            pltpu.sync_copy(x_hbm, x)
            where = x[:LANES]
            copy = pltpu.async_copy(x_hbm.at[32:40], x.at[32:40], semaphore)
            loaded = access(x, [where], *([] if access is plsc.load_gather else [where]))
            copy.wait()
            out[...] = where if loaded is None else loaded
            pltpu.sync_copy(out, o_hbm)

        scratch = [
            pltpu.VMEM((64,), np.int32),
            pltpu.VMEM((16,), np.int32),
            pltpu.SemaphoreType.DMA,
        ]
        return report(lambda: (launch(kernel, 1, scratch), (np.resize(indices, 64),)))["verdict"]

    around = i32([*range(40, 44), 31, 31, 22, 13, 4, 49, 58, 0, 1, 63, 30, 29])
    assert verdict(around) == "ok"
    assert verdict(np.where(around == 22, 39, around)) == "race"


def launch(kernel, subcores, scratch):
    parameters = pltpu.CompilerParams(needs_layout_passes=False)
    mesh = vectors(1, subcores)
    return pl.kernel(kernel, VECTOR, mesh=mesh, scratch_types=scratch, compiler_params=parameters)


def subcore():
    return jax.lax.axis_index("subcore")


def scatter(o_ref, x, by):
    plsc.store_scatter(o_ref, [(jnp.arange(LANES) + by) % LANES], x)


def rotate(o_ref, by):
    o_ref[...] = plsc.load_gather(o_ref, [(jnp.arange(LANES) + by) % LANES])


def expand(o_ref, mask, rest):
    loaded = plsc.load_expanded(o_ref.at[...], mask=mask)
    o_ref[...] = jnp.where(mask | rest, loaded, 0)


def add(o_ref, x, places, mask=None):
    plsc.addupdate_scatter(o_ref, [places], x, mask=mask)


def sort(o_ref, x, result):
    o_ref[...] = jnp.where(result == 0, *plsc.sort_key_val(x, -x))


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda o_ref, x: scatter(o_ref, x, 1), "ok"),
        (lambda o_ref, x: scatter(o_ref, x, subcore()), "race"),
        (lambda o_ref, x: plsc.addupdate(o_ref.at[...], x * subcore()), "race"),
        (
            lambda o_ref, x: plsc.store_compressed(o_ref.at[...], -x, mask=first(3 + subcore())),
            "race",
        ),
        (lambda o_ref, x: plsc.addupdate(o_ref.at[...], x), "ok"),
        (lambda o_ref, x: rotate(o_ref, 1), "ok"),
        (lambda o_ref, x: rotate(o_ref, subcore()), "race"),
        (lambda o_ref, x: expand(o_ref, ~first(3), False), "ok"),
        (lambda o_ref, x: expand(o_ref, ~first(3 + subcore()), False), "race"),
        (lambda o_ref, x: expand(o_ref, ~first(3), True), "race"),
        (lambda o_ref, x: add(o_ref, x, jnp.arange(LANES) // 2), "ok"),
        (lambda o_ref, x: add(o_ref, x, jnp.arange(LANES) // 2 + subcore()), "race"),
        # The last addend of the one element is the same for both, and an earlier one is not.
        (lambda o_ref, x: add(o_ref, x, jnp.full(LANES, 2), ~first(1 + subcore())), "race"),
        (lambda o_ref, x: pl.loop(0, 1 + subcore())(lambda _: add(o_ref, x, x * 0)), "race"),
        (lambda o_ref, x: sort(o_ref, x, 0), "ok"),
        (lambda o_ref, x: sort(o_ref, x, subcore()), "race"),
    ],
)
def test_two_subcores_write_equal_values_only_if_their_lanes_do(change, verdict):
    def kernel(x_hbm, o_hbm, x):
        pltpu.sync_copy(x_hbm, x)
        change(x, x[...])
        pltpu.sync_copy(x, o_hbm)

    def build():
        return launch(kernel, 2, [pltpu.VMEM((LANES,), np.int32)]), (VECTOR,)

    assert report(build, allow_equal_writes=True)["verdict"] == verdict
