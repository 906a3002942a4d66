"""What production kernels do raises no alarm, and the faulty twin of each idiom is caught."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.machine.kernels import (
    DMA,
    HBM,
    SMEM,
    VMEM,
    call,
    expect_finding,
    line_of,
    shape,
    simulate,
    verify,
)


def ramp(*dims):
    return np.arange(np.prod(dims), dtype=np.float32).reshape(dims)


def rows(*dims):
    return jax.lax.broadcasted_iota(jnp.int32, dims, 0)


# --- Sizes and device ids from an argmax, sent by another device, copied to SMEM ---


def routed(extra_rows):
    """Each device sends rows where, and as many as, its left neighbour's scores say."""

    def kernel(scores, x, out, route, inbox, table, sems):
        right = (jax.lax.axis_index("d") + 1) % 4
        best = jnp.argmax(scores[...], axis=1, keepdims=True)
        route[...] = jnp.broadcast_to(best, route.shape)
        tell = pltpu.make_async_remote_copy(
            route, inbox, sems.at[0], sems.at[1], device_id=(right,)
        )
        tell.start()
        tell.wait()
        pltpu.sync_copy(inbox, table)
        target, sent, due = table[0, 0], table[1, 0] + extra_rows, table[2, 0]

        def copy(count):
            part = pl.ds(0, count)
            return pltpu.make_async_remote_copy(
                x.at[part], out.at[part], sems.at[2], sems.at[3], device_id=(target,)
            )

        copy(sent).start()
        copy(sent).wait_send()
        copy(due).wait_recv()

    scratch = [pltpu.VMEM((8, 128), jnp.int32)] * 2 + [pltpu.SMEM((8, 128), jnp.int32), DMA((4,))]
    spec = jax.P("d")
    launch = call(kernel, shape(8, 8, 128), [VMEM, HBM], HBM, scratch)
    mesh = jax.make_mesh((4,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))
    return jax.shard_map(launch, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)


TARGETS, COUNTS = [2, 3, 1, 0], [1, 2, 3, 4]


def routing_scores():
    scores = np.zeros((4, 8, 128), np.float32)
    for device, (target, count) in enumerate(zip(TARGETS, COUNTS)):
        scores[device - 1, 0, target] = scores[device - 1, 1, count] = scores[
            target - 1, 2, count
        ] = 1
    return scores.reshape(32, 128)


def test_routing_by_another_devices_argmax():
    x = ramp(32, 8, 128)
    report = verify(routed(0), routing_scores(), shape(32, 8, 128))
    assert report["verdict"] == "ok"
    out = simulate(routed(0), routing_scores(), x).reshape(4, 8, 8, 128)
    for device, (target, count) in enumerate(zip(TARGETS, COUNTS)):
        np.testing.assert_array_equal(out[target, :count], x[8 * device :][:count])
        assert np.isnan(out[target, count:]).all()


def test_routing_that_sends_more_than_is_awaited():
    line = line_of(routed, "copy(sent).start()")
    with pytest.raises(tessera.VerificationError) as raised:
        verify(routed(1), routing_scores(), shape(32, 8, 128))
    assert {finding["kind"] for finding in raised.value.report["findings"]} <= {"leftover", "race"}
    assert f"idioms_test.py:{line}:" in str(raised.value)


def test_routing_without_the_scores_is_inconclusive():
    with pytest.raises(tessera.InconclusiveError, match="values of .* which were not given"):
        verify(routed(0), shape(32, 128), shape(32, 8, 128))


# --- A scalar load out of range, then discarded ---


def looking_ahead(use):
    def kernel(table, x, out):
        @pl.loop(0, 4)
        def _(i):
            following = table[i + 1]
            out[i] = use(x, i < 3, following)

    return call(kernel, shape(4, 8, 128), [SMEM, VMEM])


TABLE = np.array([3, 2, 0, 1], np.int32)
DISCARDING_USES = {
    "index": lambda x, valid, n: x[jnp.where(valid, n, 0)],
    "value": lambda x, valid, n: x[0] + jnp.where(valid, n, 0),
    "branch": lambda x, valid, n: jax.lax.cond(valid & (n > 0), lambda: x[1], lambda: x[2]),
}
KEEPING_USES = {
    "index": lambda x, valid, n: x[jnp.clip(n, 0, 3)],
    "value": lambda x, valid, n: x[0] + n * valid,
    "branch": lambda x, valid, n: jax.lax.cond(valid | (n > 0), lambda: x[1], lambda: x[2]),
}


@pytest.mark.parametrize("use", DISCARDING_USES)
def test_a_load_out_of_range_that_is_discarded(use):
    x, use = ramp(4, 8, 128), DISCARDING_USES[use]
    assert verify(looking_ahead(use), TABLE, x)["verdict"] == "ok"
    expected = [use(jnp.asarray(x), jnp.bool(i < 3), TABLE[(i + 1) % 4]) for i in range(4)]
    np.testing.assert_array_equal(simulate(looking_ahead(use), TABLE, x), expected)


@pytest.mark.parametrize("use", KEEPING_USES)
def test_a_load_out_of_range_that_is_used(use):
    line = line_of(looking_ahead, "table[i + 1]")
    expect_finding("bounds", line, looking_ahead(KEEPING_USES[use]), TABLE, ramp(4, 8, 128))


# --- Unwritten padding read, then masked ---


def padded(mask):
    def kernel(length, x, out, buffer):
        part = pl.ds(0, pl.multiple_of(length[0], 8))
        pltpu.sync_copy(x.at[part], buffer.at[part])
        tile = buffer[...]
        out[...] = mask(tile, rows(32, 128) < length[0])

    return call(kernel, shape(32, 128), [SMEM, HBM], scratch=[pltpu.VMEM((32, 128), jnp.float32)])


def and_mask(tile, valid):
    bits = pltpu.bitcast(tile, jnp.int32) & jnp.where(valid, -1, 0)
    return pltpu.bitcast(bits, jnp.float32)


def across(tile):
    return jnp.broadcast_to(tile.sum(axis=1, keepdims=True), tile.shape)


def down(tile):
    return jnp.broadcast_to(tile.sum(axis=0, keepdims=True), tile.shape)


def mixing_columns(tile):
    return tile @ jnp.ones((128, 128))


def mixing_rows(tile):
    return jnp.ones((32, 32)) @ tile


LENGTH = np.array([16], np.int32)
SOUND_MASKS = {
    "select": lambda tile, valid: jnp.where(valid, tile, 0),
    "and": and_mask,
    "row_sums": lambda tile, valid: jnp.where(valid, across(tile), 0),
    "matmul_rows": lambda tile, valid: jnp.where(valid, mixing_columns(tile), 0),
    "moved": lambda tile, valid: jnp.concatenate([tile.T.T[:16], pltpu.roll(tile, 16, 0)[16:]]),
}
LEAKING_MASKS = {
    "times_zero": lambda tile, valid: tile * valid,
    "one_row_late": lambda tile, valid: jnp.where(rows(32, 128) <= 16, tile, 0),
    "column_sums": lambda tile, valid: jnp.where(valid, down(tile), 0),
    "matmul_columns": lambda tile, valid: jnp.where(valid, mixing_rows(tile), 0),
    "matmul_sum": lambda tile, valid: tile + mixing_columns(jnp.where(valid, tile, 0)),
    "moved": lambda tile, valid: jnp.where(valid, pltpu.roll(tile, 1, 0), 0),
    "own_condition": lambda tile, valid: jnp.where(tile > 0, 1.0, 0.0),
}


@pytest.mark.parametrize("mask", SOUND_MASKS)
def test_padding_that_is_masked(mask):
    program = padded(SOUND_MASKS[mask])
    assert verify(program, LENGTH, shape(32, 128))["verdict"] == "ok"
    assert not np.isnan(simulate(program, LENGTH, ramp(32, 128))).any()


@pytest.mark.parametrize("mask", LEAKING_MASKS)
def test_padding_that_leaks(mask):
    line = line_of(padded, "tile = buffer[...]")
    expect_finding("uninit", line, padded(LEAKING_MASKS[mask]), LENGTH, shape(32, 128))


def test_a_mask_made_of_an_input_narrows_the_verdict_to_that_input():
    def kernel(length, x, out, buffer):
        buffer[:16] = x[...]
        out[...] = jnp.where(rows(32, 128) < length[0], buffer[...], 0)

    scratch = [pltpu.VMEM((32, 128), jnp.float32)]
    program, x = call(kernel, shape(32, 128), [SMEM, VMEM], scratch=scratch), shape(16, 128)
    assert verify(program, LENGTH, x)["scope"]["inputs"] == "given"
    for length in (LENGTH + 1, shape(1, dtype=jnp.int32)):
        expect_finding("uninit", line_of(kernel, "jnp.where"), program, length, x)


def test_a_branch_on_unwritten_memory():
    def kernel(out, flags):
        flags[0] = 1
        flag = flags[1]
        out[...] = jnp.zeros(out.shape)
        pl.when(flag > 0)(lambda: out.__setitem__(..., jnp.ones(out.shape)))

    program = call(kernel, shape(8, 128), [], scratch=[pltpu.SMEM((2,), jnp.int32)])
    expect_finding("uninit", line_of(kernel, "flags[1]"), program)


# --- Zero-size DMAs by the ten thousand, at indices out of range ---


def paging(pages):
    def kernel(count, x, out, semaphore):
        @pl.loop(0, pages)
        def _(page):
            part = pl.ds(page, jnp.where(page < count[0], 1, 0))
            copy = pltpu.make_async_copy(x.at[part], out.at[part], semaphore)
            copy.start()
            copy.wait()

    return call(kernel, shape(4, 8, 128), [SMEM, HBM], HBM, [DMA(())])


def test_empty_dmas_may_point_anywhere():
    x, count = ramp(4, 8, 128), np.array([4], np.int32)
    assert verify(paging(30_000), count, x)["verdict"] == "ok"
    np.testing.assert_array_equal(simulate(paging(30_000), count, x), x)


def test_a_dma_that_is_not_empty_may_not():
    line = line_of(paging, "copy.start()")
    expect_finding("bounds", line, paging(30_000), np.array([5], np.int32), ramp(4, 8, 128))


# --- One wait, through a dummy descriptor, for 257 DMAs ---


def batched(awaited):
    """Rows of 3 x 128 in bf16 fill a fraction of a tile, and count as what they hold."""

    def kernel(x, out, buffer, semaphore):
        @pl.loop(0, 257)
        def _(i):
            pltpu.make_async_copy(x.at[256 - i], buffer.at[i], semaphore).start()

        dummy = x.at[pl.ds(0, awaited)]
        pltpu.make_async_copy(dummy, dummy, semaphore).wait()
        pltpu.sync_copy(buffer.at[pl.ds(0, 257)], out)

    scratch = [pltpu.VMEM((300, 3, 128), jnp.bfloat16), DMA(())]
    return call(kernel, shape(257, 3, 128, dtype=jnp.bfloat16), [HBM], HBM, scratch)


def test_one_wait_for_many_dmas():
    x = ramp(300, 3, 128).astype(jnp.bfloat16)
    assert verify(batched(257), x)["verdict"] == "ok"
    np.testing.assert_array_equal(simulate(batched(257), x), x[256::-1])


@pytest.mark.parametrize(
    ("awaited", "verdict", "text"), [(256, "race", ".start()"), (258, "deadlock", ".wait()")]
)
def test_one_wait_of_the_wrong_size(awaited, verdict, text):
    x = shape(300, 3, 128, dtype=jnp.bfloat16)
    expect_finding(verdict, line_of(batched, text), batched(awaited), x)


# --- Overlapping writes of equal or unwanted values; every DMA issued from one helper line ---


def start(source, target, semaphore):
    pltpu.make_async_copy(source, target, semaphore).start()


def spilling(second_slot):
    def kernel(x, out, semaphore):
        start(x.at[0], out.at[0], semaphore)
        start(x.at[0], out.at[second_slot], semaphore)
        pltpu.make_async_copy(x, out, semaphore).wait()

    return call(kernel, shape(2, 8, 128), [HBM], HBM, [DMA(())])


def test_writes_that_do_not_overlap():
    assert verify(spilling(1), shape(2, 8, 128))["verdict"] == "ok"


def test_overlapping_writes_show_the_callers_of_the_helper():
    finding = expect_finding("race", line_of(start, ".start()"), spilling(0), shape(2, 8, 128))
    callers = {caller["line"] for at in finding["locations"] for caller in at.get("callers", [])}
    assert {line_of(spilling, "out.at[0]"), line_of(spilling, "second_slot]")} <= callers


def test_overlapping_writes_can_be_waived(tmp_path):
    waivers, line = tmp_path / "waivers.txt", line_of(start, ".start()")
    waivers.write_text(f"race at idioms_test.py:{line} because both write x[0]\n")
    assert verify(spilling(0), shape(2, 8, 128), waivers=waivers)["verdict"] == "ok"


# --- DMAs in flight across grid steps ---


def prefetching(last_start):
    def kernel(x, out, slots, semaphores):
        step = pl.program_id(0)

        def fetch(i):
            return pltpu.make_async_copy(x.at[i % 4], slots.at[i % 2], semaphores.at[i % 2])

        pl.when(step == 0)(fetch(0).start)

        @pl.when(step + 1 <= last_start)
        def _():
            fetch(step + 1).start()

        fetch(step).wait()
        out[...] = slots[step % 2]

    block = pl.BlockSpec((None, 8, 128), lambda i: (i, 0, 0))
    scratch = [pltpu.VMEM((2, 8, 128), jnp.float32), DMA((2,))]
    return call(kernel, shape(4, 8, 128), [HBM], block, scratch, grid=(4,))


def test_a_dma_may_cross_grid_steps():
    x = ramp(4, 8, 128)
    assert verify(prefetching(3), x)["verdict"] == "ok"
    np.testing.assert_array_equal(simulate(prefetching(3), x), x)


def test_a_dma_may_not_outlive_the_kernel():
    line = line_of(prefetching, "fetch(step + 1)")
    expect_finding("leftover", line, prefetching(4), ramp(4, 8, 128))


# --- multiple_of, disable_bounds_checks ---


def unchecked():
    def kernel(start, x, out):
        first = pl.multiple_of(start[0], 8)
        pltpu.sync_copy(x.at[pl.ds(first, 8)], out)

    params = pltpu.CompilerParams(disable_bounds_checks=True)
    return call(kernel, shape(8, 128), [SMEM, HBM], compiler_params=params)


def test_a_true_promise():
    assert verify(unchecked(), np.array([24], np.int32), shape(32, 128))["verdict"] == "ok"


@pytest.mark.parametrize(("start", "text"), [(4, "multiple_of"), (32, "sync_copy")])
def test_promises_and_bounds_are_checked_all_the_same(start, text):
    line = line_of(unchecked, text)
    expect_finding("bounds", line, unchecked(), np.array([start], np.int32), shape(32, 128))


# --- Edge blocks of emit_pipeline, whose DMAs run into the array's tile padding ---


def edged(body):
    def kernel(x, out):
        block = pl.BlockSpec((16, 128), lambda i: (i, 0))
        pltpu.emit_pipeline(body, grid=(3,), in_specs=[block], out_specs=[block])(x, out)

    return call(kernel, shape(35, 128), [HBM], HBM)


def test_an_edge_block_may_reach_into_the_padding():
    def double(x, out):
        out[...] = 2 * x[...]

    assert verify(edged(double), shape(35, 128))["verdict"] == "ok"
    np.testing.assert_array_equal(simulate(edged(double), ramp(35, 128)), 2 * ramp(35, 128))


def test_the_padding_holds_nothing():
    def sum_eight_rows(x, out):
        out[...] = jnp.broadcast_to(x[:8].sum(axis=0, keepdims=True), out.shape)

    line = line_of(sum_eight_rows, "x[:8]")
    expect_finding("uninit", line, edged(sum_eight_rows), shape(35, 128))


# --- An array that control does not read is just a shape ---


def test_a_cache_of_eight_gigabytes_takes_no_memory():
    def kernel(page, new, _, cache, buffer):
        pltpu.sync_copy(new, buffer.at[pl.ds(0, 8)])
        pltpu.sync_copy(cache.at[page[0] - 1, pl.ds(0, 8)], buffer.at[pl.ds(8, 8)])
        buffer[...] = jnp.where(rows(32, 128) < 16, buffer[...], 0)
        pltpu.sync_copy(buffer, cache.at[page[0]])

    cache = shape(1 << 19, 32, 128)
    scratch = [pltpu.VMEM((32, 128), jnp.float32)]
    program = call(kernel, cache, [SMEM, HBM, HBM], HBM, scratch, input_output_aliases={2: 0})
    page = np.array([(1 << 19) - 1], np.int32)
    assert verify(program, page, shape(8, 128), cache)["verdict"] == "ok"


def top_left_quarter_only(x, out, buffer):
    buffer[:16, :128] = x[...]
    out[...] = buffer[...]


@pytest.mark.parametrize(
    ("host", "is_sound"),
    [
        (lambda y: y[:16, :128], True),
        (lambda y: y[3:16, 127] * 2, True),
        (lambda y: y[:8, :64] + y[8:16, 64:128], True),
        (lambda y: y[:17, :128], False),
        (lambda y: y[:16, 128], False),
        (lambda y: y[:8, :64] + y[12:20, :64], False),
        (lambda y: y[:16, :128] + y.sum(), False),
    ],
)
def test_padding_that_the_host_slices_off(host, is_sound):
    scratch = [pltpu.VMEM((32, 256), jnp.float32)]
    kernel = call(top_left_quarter_only, shape(32, 256), [VMEM], scratch=scratch)
    program, x = lambda x: host(kernel(x)), ramp(16, 128)
    if is_sound:
        assert verify(program, x)["verdict"] == "ok"
        np.testing.assert_array_equal(simulate(program, x), host(np.asarray(x)))
    else:
        expect_finding("uninit", line_of(top_left_quarter_only, "= buffer[...]"), program, x)


@pytest.mark.parametrize(("rows", "is_sound"), [(slice(64, 80), True), (slice(63, 80), False)])
def test_a_slice_of_a_sharded_output_takes_its_part_of_each_device(rows, is_sound):
    scratch = [pltpu.VMEM((32, 256), jnp.float32)]
    kernel = call(top_left_quarter_only, shape(32, 256), [VMEM], scratch=scratch)
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    specs = {"in_specs": jax.P("x"), "out_specs": jax.P("x"), "check_vma": False}
    sharded = jax.shard_map(kernel, mesh=mesh, **specs)
    program, x = lambda x: sharded(x)[rows, :128], shape(64, 128)
    if is_sound:
        assert verify(program, x)["verdict"] == "ok"
    else:
        expect_finding("uninit", line_of(top_left_quarter_only, "= buffer[...]"), program, x)


@pytest.mark.parametrize(("rows", "is_sound"), [(8, True), (16, False)])
def test_a_slice_inside_a_shard_map_is_of_each_devices_own_part(rows, is_sound):
    def kernel(x, out, buffer):
        buffer[:8] = x[:8]

        @pl.when(jax.lax.axis_index("x") == 0)
        def _():
            buffer[8:] = x[8:]

        out[...] = buffer[...]

    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    specs = {"mesh": mesh, "in_specs": jax.P("x"), "out_specs": jax.P("x"), "check_vma": False}
    scratch = [pltpu.VMEM((32, 128), jnp.float32)]
    produce = jax.shard_map(call(kernel, shape(32, 128), [VMEM], scratch=scratch), **specs)
    cut = jax.shard_map(lambda y: y[:rows], **specs)
    program, x = lambda x: cut(produce(x)), shape(128, 128)
    if is_sound:
        assert verify(program, x)["verdict"] == "ok"
    else:
        expect_finding("uninit", line_of(kernel, "= buffer[...]"), program, x)


# --- A result that takes the place of an operand, which the simulator does for speed ---


@pytest.mark.parametrize("kept_rows", [(2, 6), (0, 6), (2, 8)])
@pytest.mark.parametrize("outlives_the_sum", [0, 1])
def test_a_sum_keeps_the_poison_of_both_operands(outlives_the_sum, kept_rows):
    def kernel(x, top, bottom, out):
        parts = jax.lax.div(x[...], top[...]), jax.lax.div(2 * x[...], bottom[...])
        row = rows(8, 128)
        total = jnp.where((row >= kept_rows[0]) & (row < kept_rows[1]), parts[0] + parts[1], 0)
        out[...] = total + jnp.where(row == 3, parts[outlives_the_sum], 0)

    fn = call(kernel, jax.ShapeDtypeStruct((8, 128), jnp.int32), [VMEM] * 3)
    x, row = ramp(8, 128).astype(np.int32), np.indices((8, 128))[0]
    divisors = np.int32(row < 6), np.int32(row >= 2)
    if kept_rows != (2, 6):
        with pytest.raises(tessera.TesseraError, match="by zero"):
            simulate(fn, x, *divisors)
        return
    factors = np.array([0, 0, 3, 4 + outlives_the_sum, 3, 3, 0, 0])
    np.testing.assert_array_equal(simulate(fn, x, *divisors), x * factors[:, None])
