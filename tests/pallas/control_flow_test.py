"""Kernels inside host loops and branches. JAX gives the expected values, without the kernel."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from tests.harness import cli
from tests.pallas.exported import export, verdict

verify = functools.partial(tessera.verify, target="tpu_v5e")
simulate = functools.partial(tessera.simulate, target="tpu_v5e")
ANY = pl.BlockSpec(memory_space=pl.ANY)
SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)
VMEM = pl.BlockSpec(memory_space=pltpu.VMEM)
SEMAPHORE = pl.BlockSpec(memory_space=pltpu.SEMAPHORE)
NUMBER = jax.ShapeDtypeStruct((), jnp.int32)
TILE = jax.ShapeDtypeStruct((8, 128), jnp.float32)
X = np.arange(4 * 8 * 128, dtype=np.float32).reshape(4, 8, 128) % 251
RING = 5
ROWS = np.arange(RING * 8 * 128, dtype=np.float32).reshape(-1, 128)

jax.config.update("jax_num_cpu_devices", RING)


def shape_of(x):
    return jax.ShapeDtypeStruct(x.shape, x.dtype)


def add_one(x):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] + 1

    return pl.pallas_call(kernel, TILE, input_output_aliases={0: 0})(x)


def repeat(start, end, step, x):
    return lax.fori_loop(start, end, lambda i, value: step(value) + i, x)


def while_below(end, stride, step, x):
    return lax.while_loop(lambda s: s[0] < end, lambda s: (s[0] + stride, step(s[1])), (0, x))[1]


def choose(index, step, x):
    return lax.switch(index, [step, jnp.negative, lambda value: step(value * 2)], x)


FIXED = {
    "scan": lambda step, x: lax.scan(lambda c, row: (step(c + row), step(c)), x[0], x),
    "reverse": lambda step, x: lax.scan(lambda c, row: (step(c) * 2, row), x[0], x, reverse=True),
    "partly_unrolled": lambda step, x: lax.scan(
        lambda c, _: (step(c), c), x[0], length=7, unroll=3
    ),
    "map": lax.map,
    "fori": lambda step, x: repeat(2, 5, step, x[0]),
    "computed_bound": lambda step, x: repeat(1, jnp.arange(4).sum(), step, x[0]),
    "no_steps": lambda step, x: step(repeat(jnp.int32(5) * 1, 2, step, x[0])),
    "while": lambda step, x: while_below(3, 1, step, x[0]),
    "nested": lambda step, x: lax.fori_loop(0, 4, lambda i, c: repeat(0, i, step, c), x[0]),
    "branch_on_the_step": lambda step, x: lax.fori_loop(
        -1, 4, lambda i, c: choose(i, step, c), x[0]
    ),
    "branch_past_checkpoints": lambda step, x: lax.fori_loop(
        0, 24, lambda i, c: choose(i // 22, step, c + i), x[0]
    ),
    "operand_from_outside": lambda step, x: repeat(0, 3, lambda c: c + step(x[1]), x[0]),
    "platform": lambda step, x: lax.platform_dependent(x[0], tpu=step, cpu=lambda v: v + 1),
    "longest": lambda step, x: lax.fori_loop(0, 129, lambda _, c: step(c), x[0]),
}


def float_counter(end, step, x):
    def body(state):
        return state[0] + 1, step(state[1]) + state[0]

    return lax.while_loop(lambda s: s[0] < end, body, (jnp.float32(0), x))[1]


def swap_for(count, step, x):
    """Both carried values start as one array, which is also read in the body and afterwards."""
    pair = lax.fori_loop(0, count, lambda _, s: (step(s[1]), s[0] + step(x)), (x, x))
    return *pair, x


def same_twice(is_taken, step, x):
    first, second = lax.cond(is_taken, lambda: (x, x), lambda: (step(x), x * 2))
    return step(first), second


def count(x):
    return x[0, 0, 3].astype(jnp.int32)


# These run in one program each, which spares starting JAX for every one.
COMPUTED = {
    "all": lambda step, x: [
        while_below(6, 2, step, x[0]),
        float_counter(2.5, step, x[0]),
        lax.while_loop(
            lambda s: s[0] < s[1], lambda s: (s[0] + 1, s[1] - 1, step(s[2])), (0, 6, x[0])
        ),
        lax.scan(lambda c, _: (step(c), c[0]), x[0], length=200),
    ],
    "given": lambda step, x: [
        repeat(0, count(x), step, x[0]),
        repeat(5, count(x), step, x[0]),
        lax.while_loop(lambda c: c[0, 0] < 3, step, x[0]),
        lax.cond(x[0, 0, 1] > 0, step, jnp.negative, x[0]),
        lax.fori_loop(0, count(x), lambda i, c: repeat(0, i, step, choose(i, step, c)), x[0]),
        swap_for(count(x), step, x[1]),
        same_twice(x[0, 0, 1] > 0, step, x[2]),
    ],
}


@pytest.mark.parametrize("name", FIXED)
def test_a_fixed_course_is_followed(name):
    fn = functools.partial(FIXED[name], add_one)
    assert not verify(fn, X)["scope"]["remarks"]
    expected = FIXED[name](lambda x: x + 1, jnp.asarray(X))
    jax.tree.map(np.testing.assert_array_equal, simulate(fn, X), expected)


@pytest.mark.parametrize("scope", COMPUTED)
def test_a_course_that_can_be_computed_is_followed(scope):
    fn = functools.partial(COMPUTED[scope], add_one)
    assert verify(fn, X, launches=2)["scope"]["inputs"] == scope
    expected = COMPUTED[scope](lambda x: x + 1, jnp.asarray(X))
    jax.tree.map(np.testing.assert_array_equal, simulate(fn, X), expected)


def test_kernels_that_keep_to_themselves_are_proved_for_every_course():
    fn = functools.partial(COMPUTED["given"], add_one)
    assert verify(fn, shape_of(X))["scope"]["inputs"] == "all"


def pick_row(index, x):
    def kernel(i_ref, x_ref, o_ref):
        o_ref[...] = x_ref[i_ref[0]]

    return pl.pallas_call(kernel, TILE, in_specs=[SMEM, VMEM])(index.reshape(1), x)


def test_a_counter_is_known_only_while_the_loop_is_followed():
    def fn(end, x):
        return lax.fori_loop(0, end, lambda i, total: total + pick_row(i, x), x[0])

    assert verdict(fn, np.int32(4), shape_of(X)) == "ok"
    assert verdict(fn, np.int32(5), shape_of(X)) == "bounds"
    assert verdict(fn, NUMBER, shape_of(X)) == "inconclusive"


def test_a_loop_that_is_too_long_is_proved_only_if_its_steps_are_alike(tmp_path):
    def long_loop(step):
        fn = lambda x: lax.fori_loop(0, 1 << 30, lambda i, c: step(i, c, x), x[0])  # noqa: E731
        return cli.verify(export(tmp_path, fn, shape_of(X)), "--max-steps=1000000")["verdict"]

    assert long_loop(lambda i, c, x: add_one(c)) == "ok"
    assert long_loop(lambda i, c, x: pick_row(i >> 20, x)) == "inconclusive"


def test_arms_that_no_input_set_reaches_are_listed(tmp_path):
    program = export(tmp_path, lambda n, x: choose(n, add_one, x), NUMBER, TILE)
    for index in range(3):
        np.save(tmp_path / f"{index}.npy", np.int32(index))

    def unreached(*indices):
        sets = [f"--in-set={tmp_path / f'{index}.npy'}," for index in indices]
        return [arm["text"] for arm in cli.verify(program, *sets)["scope"]["unreached_branches"]]

    assert unreached(1) == ["case 0", "case 2"]
    assert unreached(0, 2) == []
    strict = cli.verify(program, f"--in-set={tmp_path / '0.npy'},", "--strict")
    assert strict["verdict"] == "inconclusive"


def test_one_call_of_a_helper_does_not_cover_the_arms_of_another():
    def fn(n, x):
        first = choose(n, add_one, x)
        return choose(2 - n, add_one, first)

    assert len(verify(fn, np.int32(0), TILE)["scope"]["unreached_branches"]) == 2


def test_values_that_a_tpu_computes_differently_are_unknown_to_control():
    def drawn(impl, x):
        return jax.random.randint(jax.random.key(1, impl=impl), (), 0, 4)

    def nearly_greatest(x):
        return lax.approx_max_k(x[:, 0, 0], 1)[1][0]

    def branch(x):
        return lax.cond(drawn("rbg", x) < 9, lambda: x[0], lambda: pick_row(jnp.int32(4), x))

    assert verdict(lambda x: pick_row(drawn("threefry2x32", x), x), X) == "ok"
    assert verdict(lambda x: pick_row(drawn("rbg", x), x), X) == "inconclusive"
    assert verdict(lambda x: pick_row(nearly_greatest(x), x), X) == "inconclusive"
    assert verdict(branch, X) == "bounds"


def start_copy(x):
    def kernel(x_ref, _, y_ref, sem):
        pltpu.make_async_copy(x_ref, y_ref, sem).start()

    shapes = TILE, TILE, pltpu.SemaphoreType.DMA(())
    return pl.pallas_call(
        kernel, shapes, in_specs=[ANY], out_specs=(ANY, ANY, SEMAPHORE), input_output_aliases={0: 0}
    )(x)


def finish_copy(x, y, sem):
    def kernel(x_ref, y_ref, sem, _):
        pltpu.make_async_copy(x_ref, y_ref, sem).wait()

    return pl.pallas_call(
        kernel, TILE, in_specs=[ANY, ANY, SEMAPHORE], out_specs=ANY, input_output_aliases={1: 0}
    )(x, y, sem)


def test_a_dma_stays_in_flight_from_one_iteration_to_the_next():
    def fn(end, x):
        body = lambda _, flight: start_copy(add_one(finish_copy(*flight)))  # noqa: E731
        return finish_copy(*lax.fori_loop(0, end, body, start_copy(x)))

    verify(fn, np.int32(3), TILE)
    np.testing.assert_array_equal(simulate(fn, np.int32(3), X[0]), X[0] + 3)
    assert verdict(fn, NUMBER, TILE) == "inconclusive"


def test_each_arm_must_wait_for_a_dma_by_itself():
    def fn(other, index, x):
        return lax.cond(index > 0, finish_copy, other, *start_copy(x))

    assert (
        verdict(functools.partial(fn, lambda *flight: -finish_copy(*flight)), NUMBER, TILE) == "ok"
    )
    assert verdict(functools.partial(fn, lambda x, y, sem: x), NUMBER, TILE) == "leftover"


def test_the_number_of_courses_has_a_flag():
    def fn(index, x):
        for bound in range(3):
            arms = finish_copy, lambda *flight: -finish_copy(*flight)
            x = lax.cond(index > bound, *arms, *start_copy(x))
        return x

    verify(fn, NUMBER, TILE, max_courses=8)
    with pytest.raises(tessera.InconclusiveError, match="over 7 courses.*raise --max-courses"):
        verify(fn, NUMBER, TILE, max_courses=7)


def test_each_step_is_proved_on_its_own_table():
    def pick(table):
        spec = pltpu.PrefetchScalarGridSpec(
            1,
            grid=(1,),
            in_specs=[pl.BlockSpec((None, 8, 128), lambda _, table: (table[0], 0, 0))],
            out_specs=pl.BlockSpec((8, 128), lambda *_: (0, 0)),
        )

        def kernel(_, x_ref, o_ref):
            o_ref[...] = x_ref[...]

        return pl.pallas_call(kernel, TILE, grid_spec=spec)(table, X)

    tables = np.array([[3], [0], [2]], np.int32)
    assert verify(jax.vmap(pick), tables)["scope"]["inputs"] == "given"
    np.testing.assert_array_equal(simulate(jax.vmap(pick), tables), X[tables[:, 0]])
    with pytest.raises(tessera.VerificationError) as error:
        verify(jax.vmap(pick), np.array([[3], [0], [4]], np.int32))
    assert error.value.report["verdict"] == "bounds"


@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_residual_chain_is_not_recomputed_for_every_layer(is_sharded):
    def model(layers, step):
        def layer(state, _):
            state = (state * 3 + step(state % 7)) % 11
            return state, state[:, 0]

        fn = functools.partial(lax.scan, layer, length=layers)
        return on_a_ring(fn) if is_sharded else lambda x: fn(x[:8])

    few, many = (verify(model(layers, add_one), ROWS)["events"] for layers in (16, 64))
    assert many < 5 * few
    expected = jax.jit(model(16, lambda x: x + 1))(ROWS)
    jax.tree.map(np.testing.assert_array_equal, simulate(model(16, add_one), ROWS), expected)


def on_a_ring(fn):
    mesh = Mesh(np.array(jax.devices()[:RING]), ("x",))
    return jax.shard_map(fn, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False)


def shift(x, collective_id=0):
    """Meets both neighbours once, which is enough for one launch and not for two."""

    def kernel(x_ref, o_ref, sent, landed):
        left, right = ((lax.axis_index("x") + offset) % RING for offset in (RING - 1, 1))
        for neighbour in (left, right):
            pl.semaphore_signal(pltpu.get_barrier_semaphore(), device_id=(neighbour,))
        pl.semaphore_wait(pltpu.get_barrier_semaphore(), 2)
        pltpu.async_remote_copy(x_ref, o_ref, sent, landed, (right,)).wait()

    return pl.pallas_call(
        kernel,
        TILE,
        in_specs=[ANY],
        out_specs=ANY,
        scratch_shapes=[pltpu.SemaphoreType.DMA] * 2,
        compiler_params=pltpu.CompilerParams(collective_id=collective_id),
    )(x)


@pytest.mark.parametrize("loop_is_inside", [False, True])
def test_a_loop_shows_a_neighbour_that_enters_early(loop_is_inside):
    def shifted(times):
        if loop_is_inside:
            return on_a_ring(lambda x: lax.fori_loop(0, times, lambda _, c: shift(c), x))
        return lambda x: lax.fori_loop(0, times, lambda _, c: on_a_ring(shift)(c), x)

    verify(shifted(1), ROWS)
    np.testing.assert_array_equal(simulate(shifted(3), ROWS), np.roll(ROWS, 24, axis=0))
    with pytest.raises(tessera.VerificationError, match="race"):
        verify(shifted(3), ROWS)


def test_each_device_takes_its_own_course():
    def program(step):
        def local(x):
            here = lax.axis_index("x")
            inner = lambda c: repeat(0, here, lambda v: choose(here % 3, step, v), c)  # noqa: E731
            return lax.cond(here != 3, inner, step, x) + x

        return lambda x: repeat(0, x[0, 2].astype(jnp.int32), on_a_ring(local), x)

    verify(program(add_one), ROWS)
    expected = jax.jit(program(lambda x: x + 1))(ROWS)
    np.testing.assert_array_equal(simulate(program(add_one), ROWS), expected)


def on_first_device(first, others):
    return on_a_ring(lambda x: lax.cond(lax.axis_index("x") == 0, first, others, x))


def send_behind_the_default_barrier(x):
    def kernel(x_ref, o_ref, sent, landed):
        right = (lax.axis_index("x") + 1) % RING
        pltpu.async_remote_copy(x_ref, o_ref, sent, landed, (right,)).wait()

    semaphores = [pltpu.SemaphoreType.DMA] * 2
    return pl.pallas_call(kernel, TILE, in_specs=[ANY], out_specs=ANY, scratch_shapes=semaphores)(x)


@pytest.mark.parametrize("send", [shift, send_behind_the_default_barrier])
def test_a_collective_that_only_some_devices_launch(send):
    assert verdict(on_first_device(send, add_one), ROWS) == "deadlock"
    with pytest.raises(tessera.VerificationError, match="deadlock"):
        simulate(on_first_device(send, add_one), ROWS)
    assert verdict(on_first_device(send, lambda x: send(-x)), ROWS) == "inconclusive"


def test_a_collective_of_the_host_that_only_some_devices_reach():
    fn = on_first_device(lambda x: lax.psum(x, "x"), lambda x: x)
    assert verdict(lambda x: on_a_ring(add_one)(fn(x)), shape_of(ROWS)) == "inconclusive"


def test_control_may_not_read_a_replicated_array_that_differs_between_devices():
    def fn(x):
        mesh = Mesh(np.array(jax.devices()[:RING]), ("x",))
        index = jax.shard_map(
            lambda: lax.axis_index("x"), mesh=mesh, in_specs=(), out_specs=P(), check_vma=False
        )()
        return repeat(0, index + 1, on_a_ring(shift), x)

    with pytest.raises(tessera.InconclusiveError, match="should be replicated"):
        verify(fn, shape_of(ROWS))


def test_an_unknown_condition_must_be_the_same_on_all_devices_to_guard_a_collective():
    def guarded(agree):
        return on_a_ring(lambda x: lax.cond(agree(x[0, 0]) > 0, shift, add_one, x))

    assert verdict(guarded(lambda own: own), shape_of(ROWS)) == "inconclusive"
    assert verdict(guarded(lambda own: lax.pmax(own, "x")), shape_of(ROWS)) == "ok"


def test_collectives_are_proved_in_every_order_that_an_unknown_condition_allows():
    first, second = (on_a_ring(functools.partial(shift, collective_id=i)) for i in (0, 1))

    def maybe_between(n, x):
        return first(lax.cond(n > 0, lambda v: v, second, first(x)))

    def loop(body):
        return lambda n, x: lax.fori_loop(0, n, lambda _, c: body(c), x)

    assert verdict(maybe_between, np.int32(0), shape_of(ROWS)) == "ok"
    assert verdict(maybe_between, NUMBER, shape_of(ROWS)) == "race"
    assert verdict(loop(first), NUMBER, shape_of(ROWS)) == "race"
    proof = verify(loop(lambda x: second(first(x))), NUMBER, shape_of(ROWS))
    assert "later iterations" in str(proof["scope"])
