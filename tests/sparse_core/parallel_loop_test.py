"""The iterations of a `parallel_loop` must be independent."""

import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc

from tests.sparse_core.harness import proved_outputs, report, scalars, shape, vectors

X = np.arange(128, dtype=np.int32)


def in_place(body, *scratch, on_scalars=False, x=X):
    """A kernel that copies `x` in, runs `body(buf, x_hbm, *scratch)`, and copies `buf` out."""

    def build():
        def kernel(x_hbm, o_hbm, buf, *rest):
            pltpu.sync_copy(x_hbm, buf)
            body(buf, x_hbm, *rest)
            pltpu.sync_copy(buf, o_hbm)

        space, mesh = (pltpu.SMEM, scalars()) if on_scalars else (pltpu.VMEM, vectors())
        types = [space(x.shape, x.dtype), *scratch]
        return pl.kernel(kernel, shape(*x.shape, dtype=x.dtype), mesh=mesh, scratch_types=types), (
            x,
        )

    return build


def chunk(start):
    return pl.ds(start, 16)


def overlapping(buf, _):
    @plsc.parallel_loop(0, 64, 8)
    def _(at):
        buf[chunk(at)] = jnp.full(16, at)


def test_independent_iterations_with_a_carry():
    def body(buf, _):
        @plsc.parallel_loop(0, 128, 16, unroll=2, carry=jnp.int32(0))
        def _(i, count):
            buf[chunk(i)] += count
            return count + 1

    np.testing.assert_array_equal(proved_outputs(in_place(body)), X + X // 16)


def test_the_report_names_the_elements_and_the_iterations():
    found = report(in_place(overlapping))
    assert found["verdict"] == "race"
    assert len(found["findings"]) == 1
    for words in ["race on buf[8:16] (VMEM of", "writes it here, in at = 8", "in at = 0"]:
        assert words in found["text"]


def test_a_waiver_hides_only_its_own_race(tmp_path):
    def also_reads(buf, x_hbm):
        @plsc.parallel_loop(0, 32, 16)
        def _(i):
            overlapping(buf.at[pl.ds(0, 80)], x_hbm)
            buf[chunk(96)] += i

    waivers = tmp_path / "waivers"
    waivers.write_text("race in overlapping because either value will do\n")
    assert report(in_place(overlapping), waivers=waivers)["verdict"] == "ok"
    assert "race on buf[96:112]" in report(in_place(also_reads), waivers=waivers)["text"]


def test_writes_of_one_value_race_too():
    def body(buf, _):
        @plsc.parallel_loop(0, 2)
        def _(i):
            buf[chunk(0)] = jnp.zeros(16, jnp.int32)

    assert report(in_place(body), allow_equal_writes=True)["verdict"] == "race"


def test_the_promise_outlives_simplification_in_a_pipeline():
    def build():
        def step(x_ref, o_ref):
            # One carry is dead and one never changes, so the loop is rebuilt without them.
            @plsc.parallel_loop(0, 2, carry=(jnp.int32(0), jnp.int32(1)))
            def _(i, carry):
                o_ref[...] = x_ref[...] + i + carry[1]
                return carry[0] + 1, carry[1]

        def kernel(x_hbm, o_hbm):
            spec = pl.BlockSpec((16,), lambda block: (block,))
            pltpu.emit_pipeline(step, grid=(8,), in_specs=[spec], out_specs=[spec])(x_hbm, o_hbm)

        return pl.kernel(kernel, shape(128), mesh=vectors()), (X,)

    assert "in another iteration" in report(build)["text"]


@pytest.mark.parametrize(
    "outer, inner, index, verdict",
    [
        (plsc.parallel_loop, plsc.parallel_loop, lambda i, j: 4 * i + j, "ok"),
        (pl.loop, plsc.parallel_loop, lambda i, j: j, "ok"),
        (plsc.parallel_loop, pl.loop, lambda i, j: i, "ok"),
        (plsc.parallel_loop, plsc.parallel_loop, lambda i, j: j, "race"),
        (plsc.parallel_loop, plsc.parallel_loop, lambda i, j: i, "race"),
        (plsc.parallel_loop, pl.loop, lambda i, j: 3 * i + j, "race"),
    ],
)
def test_nested_loops(outer, inner, index, verdict):
    def body(buf, _):
        @outer(0, 4)
        def _(i):
            @inner(0, 4)
            def _(j):
                buf[index(i, j)] += 1

    assert report(in_place(body, on_scalars=True))["verdict"] == verdict


def test_two_runs_of_an_inner_loop_are_not_compared():
    def body(buf, _):
        @plsc.parallel_loop(0, 2)
        def _(i):
            @pl.loop(0, 2)
            def _(shift):
                @plsc.parallel_loop(0, 4)
                def _(j):
                    buf[8 * i + j + shift] += 1

    assert report(in_place(body, on_scalars=True))["verdict"] == "ok"


def branch(i, even, odd):
    return jax.lax.cond(i % 2 == 0, lambda: even + 1, lambda: odd + 2)


# Each iteration overwrites what the one before it has read, or reads what that one has written.
@pytest.mark.parametrize(
    "carried, shift, verdict",
    [
        (lambda total, value, i: total + value, -1, "ok"),
        (lambda total, value, i: total + i, -1, "race"),
        (lambda total, value, i: total + value, 1, "race"),
        (lambda total, value, i: branch(i, total + value, total - value), -1, "ok"),
        (lambda total, value, i: branch(i, total + value, total), -1, "race"),
        (lambda total, value, i: branch(i, total, total + value), -1, "race"),
        # The load reaches only the next iteration, and the store is in the one after that.
        (lambda total, value, i: value, -2, "race"),
    ],
)
def test_a_carry_orders_a_load_before_the_stores_that_need_it(carried, shift, verdict):
    def body(buf, _):
        @plsc.parallel_loop(2, 8, carry=jnp.int32(0))
        def _(i, total):
            value = buf[i]
            buf[i + shift] = total
            buf[64 + i] = value
            return carried(total, value, i)

    assert report(in_place(body, on_scalars=True))["verdict"] == verdict


def test_compaction_in_place():
    def body(buf, _):
        @plsc.parallel_loop(0, 128, 16, carry=jnp.int32(0))
        def _(i, kept):
            values = buf[chunk(i)]
            is_kept = values % 3 == 0
            plsc.store_compressed(buf.at[chunk(kept)], values, mask=is_kept)
            return kept + plsc.all_reduce_population_count(is_kept)[0]

    np.testing.assert_array_equal(proved_outputs(in_place(body))[:43], X[::3])


@pytest.mark.parametrize("looks, verdict", [(False, "ok"), (True, "race")])
def test_adds_race_only_with_other_accesses(looks, verdict):
    def body(buf, _):
        @plsc.parallel_loop(16, 128, 16)
        def _(i):
            plsc.addupdate_scatter(buf, [15 - jnp.arange(16)], buf[chunk(0 if looks else i)])

    assert report(in_place(body))["verdict"] == verdict


@pytest.mark.parametrize("uses_result, verdict", [(False, "ok"), (True, "race")])
def test_a_fetch_finds_what_other_iterations_added(uses_result, verdict):
    def body(buf, _, counter):
        counter[0] = 0

        @plsc.parallel_loop(0, 128, 16)
        def _(i):
            before = plsc.fetch_and_add(counter.at[0], i, subcore_id=0)
            buf[chunk(i)] += before if uses_result else 1

    assert report(in_place(body, pltpu.SMEM((1,), jnp.int32)))["verdict"] == verdict


@pytest.mark.parametrize("step, verdict", [(16, "ok"), (8, "race")])
def test_scatters_race_by_their_indices(step, verdict):
    def build():
        def kernel(x_hbm, o_hbm, buf):
            pltpu.sync_copy(x_hbm, buf)

            @plsc.parallel_loop(0, 128 - 16 + step, step)
            def _(i):
                pltpu.sync_copy(buf.at[chunk(0)], o_hbm.at[buf.at[chunk(i)]])

        scratch = [pltpu.VMEM((128,), jnp.int32)]
        return pl.kernel(kernel, shape(128), mesh=vectors(), scratch_types=scratch), (X[::-1],)

    assert report(build)["verdict"] == verdict


def own_copies(buf, x_hbm, sems):
    @plsc.parallel_loop(0, 128, 16)
    def _(i):
        pltpu.sync_copy(x_hbm.at[chunk(112 - i)], buf.at[chunk(i)])


def scratch_of_each_iteration(buf, x_hbm, sems):
    @plsc.parallel_loop(0, 4)
    def _(i):
        def scoped(row):
            pltpu.async_copy(x_hbm.at[chunk(0)], row, sems.at[i]).wait()
            buf[chunk(16 * i)] = row[...]

        pl.run_scoped(scoped, pltpu.VMEM((16,), jnp.int32))


def copy_of(buf, x_hbm, sem, i):
    return pltpu.make_async_copy(x_hbm.at[chunk(16 * i)], buf.at[chunk(16 * i)], sem)


def start_all_then_wait_all(buf, x_hbm, sems):
    plsc.parallel_loop(0, 4)(lambda i: copy_of(buf, x_hbm, sems.at[0], i).start())
    plsc.parallel_loop(0, 4)(lambda i: copy_of(buf, x_hbm, sems.at[0], i).wait())


def copies_to_one_place(buf, x_hbm, sems):
    @plsc.parallel_loop(0, 128, 16)
    def _(i):
        pltpu.sync_copy(x_hbm.at[chunk(i)], buf.at[chunk(0)])


def one_semaphore_for_all(buf, x_hbm, sems):
    @plsc.parallel_loop(0, 4)
    def _(i):
        copy = copy_of(buf, x_hbm, sems.at[0], i)
        copy.start()
        copy.wait()


def the_first_waits_for_all(buf, x_hbm, sems):
    copy = pltpu.async_copy(x_hbm, buf, sems.at[0])

    @plsc.parallel_loop(0, 128, 16)
    def _(i):
        pl.when(i == 0)(copy.wait)
        buf[chunk(i)] += 1


def barriers(buf, x_hbm, sems):
    @plsc.parallel_loop(0, 128, 16)
    def _(i):
        buf[chunk(i)] += 1
        plsc.subcore_barrier()


@pytest.mark.parametrize(
    "body, verdict, words",
    [
        (own_copies, "ok", ""),
        (scratch_of_each_iteration, "ok", ""),
        (start_all_then_wait_all, "ok", ""),
        (copies_to_one_place, "race", "while a DMA from"),
        (one_semaphore_for_all, "inconclusive", "[0], which another iteration uses too"),
        (the_first_waits_for_all, "inconclusive", "not for a DMA of its own iteration"),
        (barriers, "inconclusive", "a barrier in a parallel loop"),
    ],
)
def test_dmas_and_synchronisation(body, verdict, words):
    found = report(in_place(body, pltpu.SemaphoreType.DMA((4,))))
    assert found["verdict"] == verdict
    assert words in found["text"]


def test_a_signal_that_announces_a_write():
    def body(buf, _, sem):
        @plsc.parallel_loop(0, 2)
        def _(i):
            buf[i] = i
            pl.semaphore_signal(sem)

        pl.semaphore_wait(sem, 2)

    found = report(in_place(body, pltpu.SemaphoreType.REGULAR, on_scalars=True))
    assert found["verdict"] == "inconclusive"
    assert "a signal in a parallel loop" in found["text"]


# --- Against an oracle that compares sets of elements ---------------------------------------------

STEPS, ROWS, COLUMNS = 4, 24, 96
BOXES = {"load": (1, 16), "store": (1, 16), "copy": (3, 8), "other copy": (2, 24)}


def random_corners(rng):
    """For each step and each access, where its box starts."""
    rows, columns = rng.choice([6, 12, ROWS]), rng.choice([32, COLUMNS])
    return [
        [
            (rng.integers(rows - h + 1), 8 * rng.integers((columns - w) // 8 + 1))
            for h, w in BOXES.values()
        ]
        for _ in range(STEPS)
    ]


def racing_pairs(corners):
    touched = [
        (step, name, set(itertools.product(range(r, r + h), range(c, c + w))))
        for step, each in enumerate(corners)
        for (name, (h, w)), (r, c) in zip(BOXES.items(), each, strict=True)
    ]
    return {
        frozenset((a, b))
        for (i, a, first), (j, b, second) in itertools.combinations(touched, 2)
        if i != j and {a, b} != {"load"} and first & second
    }


def boxes_kernel(corners):
    def kernel(x_hbm, corners_hbm, o_hbm, buf, table):
        pltpu.sync_copy(x_hbm, buf)
        pltpu.sync_copy(corners_hbm, table)

        @plsc.parallel_loop(0, STEPS)
        def _(i):
            at = table[i]
            boxes = [
                (pl.ds(at[2 * k], h), pl.ds(at[2 * k + 1], w))
                for k, (h, w) in enumerate(BOXES.values())
            ]
            value = buf[at[0], boxes[0][1]]  # load
            buf[at[2], boxes[1][1]] = value  # store
            pltpu.sync_copy(x_hbm.at[boxes[2]], buf.at[boxes[2]])  # copy
            pltpu.sync_copy(x_hbm.at[boxes[3]], buf.at[boxes[3]])  # other copy

        pltpu.sync_copy(buf, o_hbm)

    table = np.zeros((STEPS, 16), np.int32)
    table[:, : 2 * len(BOXES)] = np.reshape(corners, (STEPS, -1))
    scratch = [pltpu.VMEM((ROWS, COLUMNS), np.int32), pltpu.VMEM(table.shape, np.int32)]
    function = pl.kernel(kernel, shape(ROWS, COLUMNS), mesh=vectors(), scratch_types=scratch)
    return function, (np.zeros((ROWS, COLUMNS), np.int32), table)


@pytest.mark.parametrize("seed", range(12))
def test_random_boxes(seed):
    corners = random_corners(np.random.default_rng(seed))
    found = report(lambda: boxes_kernel(corners))
    expected = racing_pairs(corners)
    assert found["verdict"] == ("race" if expected else "ok")
    # A report quotes the two lines of each race, and each line ends with its name.
    names = re.findall(r"  # ([a-z ]+)$", found["text"], re.MULTILINE)
    assert set(map(frozenset, zip(names[::2], names[1::2], strict=True))) == expected
