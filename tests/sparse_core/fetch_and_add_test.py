"""Atomic adds to another subcore's SMEM, and what may be done with the value that they fetch."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc

from tests.sparse_core.harness import proved_outputs, report, shape, vectors

SUBCORES = 4
FETCHES = "the value that one of them fetches"


def program(body, cores=1):
    """`body` gets the subcore's number and two counters, and gives a row and its value."""

    def kernel(o_hbm, counters, row):
        place, value = body(jax.lax.axis_index("subcore"), counters)
        row[...] = jnp.full((16,), value)
        pltpu.sync_copy(row, o_hbm.at[jax.lax.axis_index("core"), place])

    scratch = [pltpu.SMEM((2,), np.int32), pltpu.VMEM((16,), np.int32)]
    return lambda: (
        pl.kernel(
            kernel, shape(cores, SUBCORES, 16), mesh=vectors(cores, SUBCORES), scratch_types=scratch
        ),
        (),
    )


def add(counters, amount, index=0, subcore=0):
    return plsc.fetch_and_add(counters.at[index], jnp.int32(amount), subcore_id=subcore)


def clear(counters):
    counters[0] = 0
    plsc.subcore_barrier()


def sum_that_steers(skipped=None):
    def body(me, counters):
        counters[0] = 0
        if skipped != "first":
            plsc.subcore_barrier()
        add(counters, me + 1)
        if skipped != "second":
            plsc.subcore_barrier()
        total = add(counters, 0)
        return (me + total) % SUBCORES, 100 * total + me

    return program(body, cores=2)


def test_a_sum_between_barriers_may_steer():
    expected = [1002, 1003, 1000, 1001]
    np.testing.assert_array_equal(proved_outputs(sum_that_steers())[:, :, 0], [expected] * 2)


def test_an_add_races_with_the_clearing():
    found = report(sum_that_steers("first"))
    assert found["verdict"] == "race"
    assert "adds to it" in found["text"]
    assert "a subcore barrier between the two would order them" in found["text"]


def test_a_sum_that_may_be_partial_proves_nothing():
    found = report(sum_that_steers("second"))
    assert found["verdict"] == "inconclusive"
    assert FETCHES in found["text"]


def test_a_plain_load_races_with_an_add():
    def body(me, counters):
        clear(counters)
        add(counters, 1)
        return me, counters[0]

    assert report(program(body))["verdict"] == "race"


def test_an_add_is_no_equal_write():
    def body(me, counters):
        clear(counters)
        counters[0] = 0
        add(counters, 0)
        return me, me

    assert report(program(body), allow_equal_writes=True)["verdict"] == "race"


def test_tickets_may_be_stored():
    def body(me, counters):
        clear(counters)
        return me, add(counters, 1)

    assert sorted(proved_outputs(program(body))[0, :, 0]) == [0, 1, 2, 3]


def as_address(me, counters):
    return add(counters, 1), me


def through_memory(me, counters):
    counters[1] = add(counters, 1)
    return counters[1], me


def through_another_add(me, counters):
    counters[1] = 0
    add(counters, add(counters, 1), index=1, subcore=me)
    return counters[1], me


def as_condition(me, counters):
    pl.when(add(counters, 1) != me)(plsc.subcore_barrier)
    return me, me


def to_poll(me, counters):
    add(counters, 1)
    jax.lax.while_loop(lambda seen: seen < SUBCORES, lambda _: add(counters, 0), 0)
    return me, me


@pytest.mark.parametrize(
    "use", [as_address, through_memory, through_another_add, as_condition, to_poll]
)
def test_tickets_may_not_steer(use):
    def body(me, counters):
        clear(counters)
        return use(me, counters)

    found = report(program(body))
    assert found["verdict"] == "inconclusive"
    assert FETCHES in found["text"]


def test_tickets_that_are_taken_in_turn_may_steer():
    def body(me, counters):
        clear(counters)
        for turn in reversed(range(SUBCORES)):

            @pl.when(me == turn)
            def _():
                counters[1] = add(counters, 1)

            plsc.subcore_barrier()
        return counters[1], me

    np.testing.assert_array_equal(proved_outputs(program(body))[0, :, 0], [3, 2, 1, 0])


def test_a_ticket_cannot_mask_what_is_unwritten():
    def body(me, counters):
        clear(counters)
        return me, jnp.where(add(counters, 1) == me, 0, counters[1])

    assert FETCHES in report(program(body))["text"]


def test_a_total_can_mask_what_is_unwritten():
    def body(me, counters):
        clear(counters)
        add(counters, 1)
        plsc.subcore_barrier()
        return me, jnp.where(add(counters, 0) == SUBCORES, 0, counters[1])

    assert report(program(body))["verdict"] == "ok"


def test_an_unwritten_amount_may_reach_any_ticket():
    def body(me, counters):
        clear(counters)
        return me, add(counters, jnp.where(me == SUBCORES - 1, counters[1], 1))

    assert FETCHES in report(program(body))["text"]


def test_the_counter_must_have_been_written():
    found = report(program(lambda me, counters: (me, add(counters, 1))))
    assert found["verdict"] == "uninit"


@pytest.mark.parametrize(("index", "subcore"), [(1, 0), (0, 2)])
def test_the_element_must_exist(index, subcore):
    def body(me, counters):
        counters[1] = 0
        clear(counters)
        add(counters, 1, index * me, subcore * me)
        return me, me

    assert report(program(body))["verdict"] == "bounds"


@pytest.mark.parametrize(("meets_at_end", "verdict"), [(True, "ok"), (False, "race")])
def test_scoped_memory_must_outlast_the_adds(meets_at_end, verdict):
    def scoped(counters):
        clear(counters)
        add(counters, 1)
        if meets_at_end:
            plsc.subcore_barrier()

    def body(me, _):
        pl.loop(0, 2)(lambda _: pl.run_scoped(scoped, pltpu.SMEM((1,), np.int32)))
        return me, me

    assert report(program(body))["verdict"] == verdict


def test_the_owner_must_have_entered_the_scope():
    def scoped(counters):
        counters[0] = 0
        add(counters, 1)
        plsc.subcore_barrier()

    def body(me, _):
        pl.run_scoped(scoped, pltpu.SMEM((1,), np.int32))
        return me, me

    assert report(program(body))["verdict"] == "race"
