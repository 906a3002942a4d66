"""Gathers and scatters are checked, and simulated, by their real indices."""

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
from tests.sparse_core.harness import CHIPS, proved_outputs, report, shape, vectors

TABLE = np.arange(40 * 16, dtype=np.int32).reshape(40, 16)
ROWS = 1000 + TABLE[:16]
# Stretches that rise, fall and grow at both ends, and rows that stand alone.
IDS = np.int32([7, 8, 9, 3, 2, 1, 30, 31, 29, 32, 0, 39, 20, 12, 25, 15])
OTHER_IDS = np.int32(sorted(set(range(40)) - set(IDS.tolist()))[:16])


def changed(ids, position, value):
    return np.where(np.arange(ids.size) == position, value, ids).astype(np.int32)


def subcore():
    return jax.lax.axis_index("subcore")


def program(body, out, data=TABLE, ids=IDS, subcores=1, shared=False):
    """Runs `body(data_hbm, ids_hbm, o_hbm, ids, rows, sem[, shared])` on each subcore."""
    row = data.shape[1:]

    def build():
        scratch = [
            pltpu.VMEM((16,), np.int32),
            pltpu.VMEM((16, *row), data.dtype),
            pltpu.SemaphoreType.DMA,
            *[pltpu.VMEM_SHARED((40, *row), data.dtype)] * shared,
        ]
        result = shape(out, *row, dtype=data.dtype)
        kernel = pl.kernel(body, result, mesh=vectors(1, subcores), scratch_types=scratch)
        return kernel, (data, ids)

    return build


def gather(between, **options):
    """`between(table, ids, rows, sem)` has the indices, and must fill `rows`."""

    def body(table, ids_hbm, o_hbm, ids, rows, sem):
        pltpu.sync_copy(ids_hbm, ids)
        between(table, ids, rows, sem)
        pltpu.sync_copy(rows, o_hbm)

    return program(body, 16, **options)


def plain(table, ids, rows, sem):
    pltpu.sync_copy(table.at[ids], rows)


def scatter(ids, data=ROWS, add=False, **options):
    """Each subcore has a row of `ids`."""
    ids = np.atleast_2d(ids)

    def body(x_hbm, ids_hbm, o_hbm, ids, rows, sem):
        pltpu.sync_copy((x_hbm, ids_hbm.at[subcore()]), (rows, ids))
        pltpu.sync_copy(rows, o_hbm.at[ids], add=add)

    return program(body, 40, data, ids, len(ids), **options)


def expect(verdict, build, *phrases, **options):
    found = report(build, **options)
    assert found["verdict"] == verdict, found["text"]
    for phrase in phrases:
        assert phrase in found["text"]
    return found


def waiver(tmp_path, text):
    (tmp_path / "waivers").write_text(f"{text} because of a test\n")
    return tmp_path / "waivers"


# --- Values ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("target", CHIPS)
def test_a_gather_may_repeat_an_index(target):
    ids = changed(IDS, 3, 8)
    np.testing.assert_array_equal(proved_outputs(gather(plain, ids=ids), target), TABLE[ids])


@pytest.mark.parametrize("data", [TABLE[:, 0].copy(), TABLE.astype(jnp.bfloat16)])
def test_elements_and_narrow_rows_are_gathered_by_a_register(data):
    def by_register(table, ids, rows, sem):
        pltpu.sync_copy(table.at[ids[...]], rows)

    np.testing.assert_array_equal(proved_outputs(gather(by_register, data=data)), data[IDS])


def test_pairs_of_narrow_rows_are_gathered_as_words():
    def pairs(table, ids, rows, sem):
        pltpu.sync_copy(table.bitcast(np.int32).at[ids.at[:8]], rows.bitcast(np.int32))

    data, ids = TABLE.astype(np.int16), IDS % 20
    expected = data.reshape(20, 2, 16)[ids[:8]].reshape(16, 16)
    np.testing.assert_array_equal(proved_outputs(gather(pairs, data=data, ids=ids)), expected)


def test_a_gather_adds_to_all_but_the_rows_that_it_skips():
    def adding(table, ids, rows, sem):
        pltpu.sync_copy(table.at[:16], rows)
        pltpu.sync_copy(table.at[plsc.Indices(ids, ignored_value=-1)], rows, add=True)

    data, ids = TABLE.astype(np.float32), changed(IDS, 1, -1)
    expected = data[:16] + np.where(ids[:, None] < 0, 0, data[ids])
    np.testing.assert_array_equal(proved_outputs(gather(adding, data=data, ids=ids)), expected)


def test_a_nan_that_an_add_makes_is_blamed_on_it(tmp_path):
    def adding(table, ids, rows, sem):
        pltpu.sync_copy(table.at[:16], rows)
        pltpu.sync_copy(table.at[ids], rows, add=True)

    data = TABLE.astype(np.float32)
    data[6, 2], data[IDS[6], 2] = np.inf, -np.inf
    chips = json.loads(cli.tessera("targets", "--json").stdout)
    (chip,) = [_target.Chip.from_row(row) for row in chips if row["name"] == "tpu_7x"]
    path = str(tmp_path / "program.tsx")
    _export.export(gather(adding, data=data), chip, path, {}, _export.Origin(__file__, []))
    done = cli.tessera("run", path, "--target", "tpu_7x", "-o", tmp_path)
    assert f":{adding.__code__.co_firstlineno + 2}:" in done.stderr
    assert "this makes a NaN, by a DMA that adds; it reaches out0[6, 2]" in done.stderr


def test_subcores_scatter_to_different_rows():
    out = proved_outputs(scatter([IDS, OTHER_IDS]))
    np.testing.assert_array_equal(out[IDS], ROWS)
    np.testing.assert_array_equal(out[OTHER_IDS], ROWS)


# --- Indices --------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("build", "value"),
    [(gather(plain, ids=changed(IDS, 5, 40)), 40), (scatter(changed(IDS, 5, -1)), -1)],
)
def test_an_index_out_of_range(build, value):
    expect("bounds", build, f"position 5 of ids is {value}, but there are 40 rows")


def test_an_index_must_stay_in_the_slice_that_it_indexes():
    def sliced(table, ids, rows, sem):
        pltpu.sync_copy(table.at[:32].at[ids], rows)

    expect("bounds", gather(sliced), "position 9 of ids is 32, but there are 32 rows")


def test_the_other_rows_are_checked_after_a_waived_index(tmp_path):
    waivers = waiver(tmp_path, "bounds on o_hbm")
    wild = changed(IDS, 0, 99)
    expect("ok", scatter(wild), waivers=waivers)
    expect("race", scatter(changed(wild, 15, 8)), waivers=waivers)


def test_indices_that_nothing_has_written():
    def body(table, ids_hbm, o_hbm, ids, rows, sem):
        pltpu.sync_copy(ids_hbm.at[:8], ids.at[:8])
        pltpu.sync_copy(table.at[ids], rows)

    expect("uninit", program(body, 16), "elements of ids that nothing has written")


def test_the_verdict_takes_the_indices_and_not_the_table():
    def build():
        return gather(plain)()[0], (shape(40, 16), IDS)

    found = expect("ok", build, input_sets=[(TABLE, OTHER_IDS)])
    assert found["scope"]["inputs"] == "given"
    assert found["scope"]["inputs_taken"] == ["ids_hbm"]
    assert "for the 2 given input sets only (ids_hbm);" in found["summary"]


@pytest.mark.parametrize(
    "call, names",
    [
        (lambda take: lambda table, a, b: take(table, a) + take(table, b), ["a", "b"]),
        (
            lambda take: lambda *args: take(*args[:2]) + take(*args[::2]),
            ["ids_hbm as input 1", "ids_hbm as input 2"],
        ),
    ],
)
def test_the_verdict_names_inputs_as_the_caller_knows_them(call, names):
    def build():
        return call(gather(plain)()[0]), (TABLE, IDS, OTHER_IDS)

    assert expect("ok", build)["scope"]["inputs_taken"] == names


def test_indices_that_are_only_a_shape():
    expect("inconclusive", gather(plain, ids=shape(16)), "which were not given")


def test_indices_that_were_gathered_take_their_table():
    def twice(table, ids, rows, sem):
        pltpu.sync_copy(table.at[ids], rows)
        ids[...] = rows[...]
        pltpu.sync_copy(table.at[ids], rows)

    links = np.arange(40, dtype=np.int32)[::-1].copy()
    assert expect("ok", gather(twice, data=links))["scope"]["inputs_taken"] == ["table", "ids_hbm"]
    expect("bounds", gather(twice, data=links + 1), "position 10 of ids is 40")


def test_sizes_that_are_given_at_run_time():
    def first(extra):
        def between(table, ids, rows, sem):
            count = 8 + subcore()
            pltpu.sync_copy(table.at[:16], rows)
            pltpu.sync_copy(table.at[ids.at[pl.ds(0, count)]], rows.at[pl.ds(0, count + extra)])

        return gather(between, ids=changed(IDS, 8, 99))

    np.testing.assert_array_equal(proved_outputs(first(0)), TABLE[[*IDS[:8], *range(8, 16)]])
    expect("bounds", first(1), "has 8 indices")


# --- What is in flight ----------------------------------------------------------------------------


@pytest.mark.parametrize(("in_register", "verdict"), [(False, "race"), (True, "ok")])
def test_indices_are_read_until_the_wait(in_register, verdict):
    def overwriting(table, ids, rows, sem):
        copy = pltpu.async_copy(table.at[ids[...] if in_register else ids], rows, sem)
        ids[...] = jnp.zeros_like(ids)
        copy.wait()

    phrases = [] if in_register else ["race on ids", "while a gather from", "reads its indices"]
    expect(verdict, gather(overwriting), *phrases)


def test_a_gather_starts_before_its_indices_have_come():
    def body(table, ids_hbm, o_hbm, ids, rows, sem):
        copy = pltpu.async_copy(ids_hbm, ids, sem)
        pltpu.sync_copy(table.at[ids], rows)
        copy.wait()

    expect("race", program(body, 16), "race on ids")


def test_a_gather_overwrites_its_own_indices():
    def in_place(table, ids, rows, sem):
        pltpu.sync_copy(table.at[ids], ids)
        rows[...] = ids[...]

    expect("race", gather(in_place, data=TABLE[:, 0].copy()), "race on ids")


@pytest.mark.parametrize("dma_order", ["any", "route"])
def test_half_a_wait_covers_no_row(dma_order):
    def body(table, ids_hbm, o_hbm, ids, rows, sem):
        pltpu.sync_copy(ids_hbm, ids)
        pltpu.async_copy(table.at[ids], rows, sem)
        half = pltpu.make_async_copy(table.at[ids.at[:8]], rows.at[:8], sem)
        half.wait()
        pltpu.sync_copy(rows.at[0], o_hbm.at[0])
        half.wait()

    found = expect("race", program(body, 1), "comes only here", dma_order=dma_order)
    assert "out of order" not in found["text"]


def test_a_scatter_that_is_never_awaited():
    def body(x_hbm, ids_hbm, o_hbm, ids, rows, sem):
        pltpu.sync_copy((x_hbm, ids_hbm), (rows, ids))
        pltpu.async_copy(rows, o_hbm.at[ids], sem)

    expect("leftover", program(body, 40, ROWS), f"ends at {ROWS.nbytes} bytes", "starts a scatter")


@pytest.mark.parametrize(("row", "verdict"), [(10, "ok"), (29, "race")])
def test_a_gather_reads_only_its_rows_of_a_table_that_is_written(row, verdict):
    def body(table, ids_hbm, o_hbm, ids, rows, sem):
        pltpu.sync_copy(ids_hbm, ids)
        copy = pltpu.async_copy(o_hbm.at[ids], rows, sem)
        pltpu.sync_copy(table.at[0], o_hbm.at[row])
        copy.wait()

    expect(verdict, program(body, 40))


@pytest.mark.parametrize(("row", "verdict"), [(10, "ok"), (29, "race")])
def test_a_gather_reads_only_its_rows_of_a_table_that_an_earlier_kernel_is_writing(row, verdict):
    hbm, semaphore = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SEMAPHORE)

    def start(x, table, _, sem):
        pltpu.async_copy(x.at[0], table.at[row], sem)

    def finish(x, table, sem, _rows, _):
        pltpu.make_async_copy(x.at[0], table.at[row], sem).wait()

    def function(x, table, ids):
        table, sem = pl.pallas_call(
            start,
            (shape(40, 16), pltpu.SemaphoreType.DMA(())),
            in_specs=[hbm, hbm],
            out_specs=(hbm, semaphore),
            input_output_aliases={1: 0},
        )(x, table)
        rows = gather(plain)()[0](table, ids)
        return pl.pallas_call(
            finish,
            shape(16, 16),
            in_specs=[hbm, hbm, semaphore, hbm],
            out_specs=hbm,
            input_output_aliases={3: 0},
        )(x, table, sem, rows)

    expect(verdict, lambda: (function, (ROWS, TABLE, IDS)))


def test_a_gather_reads_only_its_rows_of_a_table_with_gaps():
    def build(ids):
        fill, (rows, filled) = scatter(IDS)()
        take, _ = gather(plain)()
        return lambda rows, filled, ids: take(fill(rows, filled), ids), (rows, filled, ids)

    expect("ok", lambda: build(IDS[::-1].copy()))
    expect("uninit", lambda: build(changed(IDS, 4, 10)))


@pytest.mark.parametrize("add", [False, True])
def test_rows_that_are_skipped_or_added_to_are_not_made_written(add):
    def between(table, ids, rows, sem):
        pltpu.sync_copy(table.at[ids if add else plsc.Indices(ids, ignored_value=8)], rows, add=add)

    expect("uninit", gather(between), "elements of rows that nothing has written")


# --- Scatters to one row --------------------------------------------------------------------------


def test_two_subcores_scatter_to_one_row():
    build = scatter([IDS, changed(OTHER_IDS, 15, 8)])
    expect("race", build, "race on o_hbm[8]", "a scatter from")


def test_an_index_occurs_twice_in_one_scatter():
    build = scatter(changed(IDS, 14, 8))
    expect("race", build, "race on o_hbm[8]", "sends both rows[1] and rows[14] there")
    expect("race", build, allow_equal_writes=True)
    same = np.where(np.arange(16)[:, None] == 14, ROWS[1], ROWS)
    found = expect("ok", scatter(changed(IDS, 14, 8), same), allow_equal_writes=True)
    assert sorted(found["scope"]["inputs_taken"]) == ["ids_hbm", "x_hbm"]


def sums(data=ROWS, add=lambda: True, cleared=True, barrier=True):
    """Four subcores add their rows into VMEM_SHARED, each to some rows twice."""
    zeros = np.zeros((40, 16), data.dtype)

    def body(x_hbm, ids_hbm, o_hbm, ids, rows, sem, total):
        pltpu.sync_copy((x_hbm.at[40:], ids_hbm), (rows, ids))
        pl.when(cleared & (subcore() == 0))(lambda: pltpu.sync_copy(x_hbm.at[:40], total))
        plsc.subcore_barrier()
        pl.when(add())(lambda: pltpu.sync_copy(rows, total.at[ids], add=True))
        pl.when(jnp.logical_not(add()))(lambda: pltpu.sync_copy(rows.at[0], total.at[3]))
        if barrier:
            plsc.subcore_barrier()
        pl.when(subcore() == 0)(lambda: pltpu.sync_copy(total, o_hbm))

    return program(body, 40, np.concatenate([zeros, data]), IDS // 2, subcores=4, shared=True)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_adds_to_shared_memory_are_atomic(dtype):
    expected = np.zeros((40, 16), dtype)
    np.add.at(expected, IDS // 2, 4 * ROWS.astype(dtype))
    np.testing.assert_array_equal(proved_outputs(sums(ROWS.astype(dtype))), expected)


@pytest.mark.parametrize(
    ("verdict", "options"),
    [
        ("race", {"barrier": False}),
        ("race", {"add": lambda: subcore() < 3}),
        ("uninit", {"cleared": False}),
    ],
)
def test_atomic_adds_excuse_nothing_else(verdict, options):
    expect(verdict, sums(**options), "total")


def test_narrow_adds_race_even_if_they_add_the_same():
    expect("race", sums(ROWS.astype(jnp.bfloat16)), "both add, but only", allow_equal_writes=True)


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="JAX itself refuses to add to HBM")
def test_adds_to_hbm_race():
    expect("race", scatter([IDS, IDS], add=True), "both add, but only")


def test_two_gathers_add_to_one_block():
    def both(table, ids, rows, sem):
        pltpu.sync_copy(table.at[:16], rows)
        for copy in [pltpu.async_copy(table.at[ids], rows, sem, add=True) for _ in range(2)]:
            copy.wait()

    expect("race", gather(both), "both add, but only")
