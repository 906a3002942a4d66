"""Vector subcores have their own memories, share VMEM_SHARED, and meet at barriers."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc

from tests.sparse_core.harness import CHIPS, lanes, proved_outputs, report, scalars, shape, vectors

ROWS = np.arange(2 * 16 * 16, dtype=np.int32).reshape(2, 16, 16)


def place():
    return jax.lax.axis_index("core"), jax.lax.axis_index("subcore")


def shifted_copy(shift):
    def kernel(x_hbm, o_hbm, row):
        core, subcore = place()
        pltpu.sync_copy(x_hbm.at[core, subcore + shift], row)
        pltpu.sync_copy(row, o_hbm.at[core, subcore])

    scratch = [pltpu.VMEM((16,), np.int32)]
    return pl.kernel(kernel, shape(2, 16, 16), mesh=vectors(2, 16), scratch_types=scratch), (ROWS,)


@pytest.mark.parametrize("target", CHIPS)
def test_each_subcore_has_its_own_scratch(target):
    np.testing.assert_array_equal(proved_outputs(lambda: shifted_copy(0), target), ROWS)


def test_the_last_subcore_overruns():
    found = report(lambda: shifted_copy(1))
    assert found["verdict"] == "bounds"
    assert "subcore 15 of SparseCore 0" in found["text"]


def test_subcores_that_write_one_place_race():
    def build():
        def kernel(x_hbm, o_hbm):
            core, subcore = place()
            pltpu.sync_copy(x_hbm.at[core, subcore], o_hbm.at[core, subcore // 2 * 2])

        return pl.kernel(kernel, shape(2, 16, 16), mesh=vectors(2, 16)), (ROWS,)

    found = report(build)
    assert found["verdict"] == "race"
    assert "subcore 0 of SparseCore" in found["text"] and "subcore 1 of SparseCore" in found["text"]


def test_a_subcore_cannot_read_what_another_put_in_its_own_scratch():
    def build():
        def kernel(x_hbm, o_hbm, row):
            core, subcore = place()
            pl.when(subcore == 0)(lambda: pltpu.sync_copy(x_hbm.at[0, 0], row))
            plsc.subcore_barrier()
            pltpu.sync_copy(row, o_hbm.at[subcore])

        scratch = [pltpu.VMEM((16,), np.int32)]
        return pl.kernel(kernel, shape(2, 16), mesh=vectors(1, 2), scratch_types=scratch), (ROWS,)

    assert report(build)["verdict"] == "uninit"


def rotation(rounds=2, fault=None, cores=2, subcores=16):
    """In each round, every subcore passes its row on through VMEM_SHARED."""

    def kernel(x_hbm, o_hbm, row, shared, sem):
        core, subcore = place()
        pltpu.sync_copy(x_hbm.at[core, subcore], row)

        @pl.loop(0, rounds)
        def _(_):
            put = pltpu.async_copy(row, shared.at[subcore], sem)
            if fault != "barrier before the wait":
                put.wait()
            if fault == "one subcore skips":
                pl.when(subcore != 3)(plsc.subcore_barrier)
            elif fault != "no first barrier":
                plsc.subcore_barrier()
            if fault == "barrier before the wait":
                put.wait()
            pltpu.sync_copy(shared.at[(subcore + 1) % subcores], row)
            if fault != "no second barrier":
                plsc.subcore_barrier()

        pltpu.sync_copy(row, o_hbm.at[core, subcore])

    scratch = [
        pltpu.VMEM((16,), np.int32),
        pltpu.VMEM_SHARED((subcores, 16), np.int32),
        pltpu.SemaphoreType.DMA,
    ]
    mesh = vectors(cores, subcores)
    launch = pl.kernel(kernel, shape(cores, subcores, 16), mesh=mesh, scratch_types=scratch)
    return launch, (ROWS[:cores, :subcores],)


@pytest.mark.parametrize("target", CHIPS)
def test_each_sparse_core_has_its_own_shared_memory(target):
    np.testing.assert_array_equal(proved_outputs(rotation, target), np.roll(ROWS, -2, axis=1))


def test_all_four_sparse_cores_of_a_v5p_run():
    def build():
        def kernel(x_hbm, o_hbm):
            core, subcore = place()
            pltpu.sync_copy(x_hbm.at[3 - core, subcore], o_hbm.at[core, subcore])

        return pl.kernel(kernel, shape(4, 16, 8), mesh=vectors(4, 16)), (ROWS.reshape(4, 16, 8),)

    np.testing.assert_array_equal(proved_outputs(build, "tpu_v5p"), ROWS.reshape(4, 16, 8)[::-1])


@pytest.mark.parametrize(
    "fault, verdicts",
    [
        (None, {"ok"}),
        ("no first barrier", {"race"}),
        ("no second barrier", {"race"}),
        ("barrier before the wait", {"race"}),
        ("one subcore skips", {"race", "deadlock"}),
    ],
)
@pytest.mark.parametrize("launches", [1, 2])
def test_a_rotation_needs_its_barriers(fault, verdicts, launches):
    assert report(lambda: rotation(fault=fault), launches=launches)["verdict"] in verdicts


@pytest.mark.parametrize("fault, verdict", [(None, "ok"), ("no second barrier", "race")])
def test_the_full_engine_agrees(fault, verdict):
    found = report(lambda: rotation(fault=fault, cores=1, subcores=2), engine="full")
    assert found["verdict"] == verdict


def test_a_barrier_does_not_order_two_sparse_cores():
    def build(reader):
        def kernel(x_hbm, o_hbm, p_hbm):
            core, subcore = place()
            pltpu.sync_copy(x_hbm.at[core, subcore], o_hbm.at[core, subcore])
            plsc.subcore_barrier()
            pltpu.sync_copy(o_hbm.at[reader(core), 1 - subcore], p_hbm.at[core, subcore])

        return pl.kernel(kernel, [shape(2, 2, 16)] * 2, mesh=vectors(2, 2)), (ROWS,)

    assert report(lambda: build(lambda core: core))["verdict"] == "ok"
    assert report(lambda: build(lambda core: 1 - core))["verdict"] == "race"


def test_a_barrier_that_one_subcore_skips_is_a_deadlock_when_simulated_too():
    def build():
        def kernel(x_hbm, o_hbm):
            core, subcore = place()
            pl.when(subcore != 2)(plsc.subcore_barrier)
            pltpu.sync_copy(x_hbm.at[core, subcore], o_hbm.at[subcore])

        return pl.kernel(kernel, shape(4, 16), mesh=vectors(1, 4)), (ROWS,)

    assert report(build)["verdict"] == "deadlock"
    with tessera.target("tpu_7x"), pytest.raises(tessera.TesseraError, match="3 of 4 subcores"):
        function, arguments = build()
        tessera.simulate(function, *arguments)


def test_shared_memory_keeps_nothing_from_the_launch_before():
    def build():
        def kernel(fills, x_hbm, o_hbm, flag, shared):
            pltpu.sync_copy(fills, flag)
            pl.when(flag[...][0] == 1)(lambda: pltpu.sync_copy(x_hbm, shared))
            pltpu.sync_copy(shared, o_hbm)

        scratch = [pltpu.VMEM((16,), np.int32), pltpu.VMEM_SHARED((16,), np.int32)]
        launch = pl.kernel(kernel, shape(16), mesh=vectors(), scratch_types=scratch)

        def twice(x):
            return jax.lax.fori_loop(0, 2, lambda i, x: launch(jnp.full(16, 1 - i), x), x)

        return twice, (ROWS[0, 0],)

    assert report(build)["verdict"] == "uninit"


def test_shared_memory_may_not_be_in_flight_when_its_launch_ends():
    def build(is_awaited):
        mesh = scalars()

        def start(x_hbm, sem, shared):
            copy = pltpu.async_copy(x_hbm, shared, sem)
            if is_awaited:
                copy.wait()

        def finish(x_hbm, sem, o_hbm):
            if not is_awaited:
                pltpu.make_async_copy(x_hbm, o_hbm, sem).wait()
            pltpu.sync_copy(x_hbm, o_hbm)

        def function(x):
            scratch = [pltpu.VMEM_SHARED((16,), np.int32)]
            lasting = pltpu.SemaphoreType.DMA(()) @ mesh
            sem = jax.new_ref(pl.kernel(start, lasting, mesh=mesh, scratch_types=scratch)(x))
            return pl.kernel(finish, shape(16), mesh=mesh)(x, sem)

        return function, (ROWS[0, 0],)

    assert report(lambda: build(True))["verdict"] == "ok"
    found = report(lambda: build(False))
    assert found["verdict"] not in ("ok", "inconclusive") and "shared" in found["text"]


@pytest.mark.parametrize(
    "rounds, meets, verdict", [(1, True, "ok"), (1, False, "race"), (2, True, "inconclusive")]
)
def test_scoped_shared_memory_is_shared_too(rounds, meets, verdict):
    def build():
        def kernel(x_hbm, o_hbm):
            core, subcore = place()

            def swap(shared):
                pltpu.sync_copy(x_hbm.at[core, subcore], shared.at[subcore])
                if meets:
                    plsc.subcore_barrier()
                pltpu.sync_copy(shared.at[1 - subcore], o_hbm.at[subcore])

            pl.loop(0, rounds)(lambda _: pl.run_scoped(swap, pltpu.VMEM_SHARED((2, 16), np.int32)))

        return pl.kernel(kernel, shape(2, 16), mesh=vectors(1, 2)), (ROWS,)

    assert report(build)["verdict"] == verdict


def pipelined(semantics):
    def kernel(x_hbm, o_hbm):
        def body(x, o):
            @pl.loop(0, 16, step=lanes())
            def _(i):
                o[0, pl.ds(i, lanes())] = x[0, pl.ds(i, lanes())] * 3

        spec = pl.BlockSpec((1, 16), lambda i: (i, 0))
        pltpu.emit_pipeline(body, grid=(96,), in_specs=[spec], out_specs=[spec], **semantics)(
            x_hbm, o_hbm
        )

    x = np.arange(96 * 16, dtype=np.int32).reshape(96, 16)
    return pl.kernel(kernel, shape(96, 16), mesh=vectors(2, 16)), (x,)


@pytest.mark.parametrize("target", CHIPS)
def test_a_pipeline_that_is_shared_among_all_subcores(target):
    semantics = {"core_axis_name": ("core", "subcore"), "dimension_semantics": (pltpu.PARALLEL,)}
    outputs = proved_outputs(lambda: pipelined(semantics), target)
    np.testing.assert_array_equal(outputs, 3 * np.arange(96 * 16).reshape(96, 16))


def test_a_pipeline_that_forgets_the_core_axis_runs_on_both_sparse_cores():
    semantics = {"core_axis_name": "subcore", "dimension_semantics": (pltpu.PARALLEL,)}
    found = report(lambda: pipelined(semantics))
    assert found["verdict"] == "race" and "SparseCore 1" in found["text"]
    assert report(lambda: pipelined(semantics), allow_equal_writes=True)["verdict"] == "ok"


def test_subcores_that_write_their_own_numbers_do_not_write_equal_values():
    def build(axis):
        def kernel(o_hbm, row):
            row[...] = jnp.full(16, jax.lax.axis_index(axis))
            pltpu.sync_copy(row, o_hbm)

        scratch = [pltpu.VMEM((16,), np.int32)]
        return pl.kernel(kernel, shape(16), mesh=vectors(1, 4), scratch_types=scratch), ()

    assert report(lambda: build("core"), allow_equal_writes=True)["verdict"] == "ok"
    assert report(lambda: build("subcore"), allow_equal_writes=True)["verdict"] == "race"


@pytest.mark.parametrize(
    "has_tensor_tiles, rounded_to, verdict",
    [(True, 128, "ok"), (False, 128, "bounds"), (False, 8, "ok")],
)
def test_a_dma_may_be_rounded_up_only_into_the_padding_of_the_kernels_tiling(
    has_tensor_tiles, rounded_to, verdict
):
    def build():
        def kernel(x_hbm, o_hbm, row):
            size = pl.cdiv(100 + place()[1], rounded_to) * rounded_to
            part = pl.ds(0, pl.multiple_of(size, rounded_to))
            pltpu.sync_copy(x_hbm.at[part], row.at[part])
            pltpu.sync_copy(row.at[:16], o_hbm.at[place()[1]])

        launch = pl.kernel(
            kernel,
            shape(2, 16),
            mesh=vectors(1, 2),
            scratch_types=[pltpu.VMEM((128,), np.int32)],
            compiler_params=pltpu.CompilerParams(use_tc_tiling_on_sc=has_tensor_tiles),
        )
        return launch, (np.arange(102, dtype=np.int32),)

    assert report(build)["verdict"] == verdict


@pytest.mark.skipif(
    "src_sem" not in inspect.signature(pltpu.make_async_copy).parameters,
    reason="this JAX gives every copy a semaphore for its target",
)
@pytest.mark.parametrize(
    "steps, verdict",
    [
        ("wait_read refill wait_write read_back", "ok"),
        ("refill wait_read wait_write read_back", "race"),
        ("wait_read refill read_back wait_write", "race"),
    ],
)
def test_a_copy_out_of_vmem_needs_no_semaphore_for_its_target(steps, verdict):
    def build():
        def kernel(x_hbm, o_hbm, p_hbm, row, sem):
            pltpu.sync_copy(x_hbm.at[0], row)
            copy = pltpu.async_copy(row, o_hbm, src_sem=sem)
            actions = {
                "wait_read": copy.wait_read,
                "wait_write": copy.wait_write,
                "refill": lambda: pltpu.sync_copy(x_hbm.at[1], row),
                "read_back": lambda: pltpu.sync_copy(o_hbm, p_hbm),
            }
            for step in steps.split():
                actions[step]()

        scratch = [pltpu.VMEM((16,), np.int32), pltpu.SemaphoreType.DMA]
        return pl.kernel(kernel, [shape(16)] * 2, mesh=vectors(), scratch_types=scratch), (ROWS[0],)

    assert report(build)["verdict"] == verdict
    if verdict == "ok":
        np.testing.assert_array_equal(proved_outputs(build)[1], ROWS[0, 0])
