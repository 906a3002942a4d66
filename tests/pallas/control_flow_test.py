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

verify = functools.partial(tessera.verify, target="tpu_v5e")
simulate = functools.partial(tessera.simulate, target="tpu_v5e")
ANY = pl.BlockSpec(memory_space=pl.ANY)
TILE = jax.ShapeDtypeStruct((8, 128), jnp.float32)
X = np.arange(4 * 8 * 128, dtype=np.float32).reshape(4, 8, 128) % 251
RING = 5
ROWS = np.arange(RING * 8 * 128, dtype=np.float32).reshape(-1, 128)

jax.config.update("jax_num_cpu_devices", RING)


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

OPEN = {
    "bound_from_data": lambda x: repeat(0, x[0, 0, 3].astype(jnp.int32), add_one, x[0]),
    "test_on_data": lambda x: lax.while_loop(lambda c: c[0, 0] < 3, add_one, x[0]),
    "stride": lambda x: while_below(6, 2, add_one, x[0]),
    "moving_bound": lambda x: lax.while_loop(
        lambda s: s[0] < s[1], lambda s: (s[0] + 1, s[1] - 1, add_one(s[2])), (0, 6, x[0])
    )[2],
    "branch_on_data": lambda x: lax.cond(x[0, 0, 0] > 0, add_one, jnp.negative, x[0]),
    "too_long": lambda x: repeat(0, 130, add_one, x[0]),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_fixed_course_is_followed(name):
    fn = functools.partial(FIXED[name], add_one)
    assert not verify(fn, X)["scope"]["remarks"]
    expected = FIXED[name](lambda x: x + 1, jnp.asarray(X))
    jax.tree.map(np.testing.assert_array_equal, simulate(fn, X), expected)


@pytest.mark.parametrize("name", OPEN)
def test_any_other_launch_is_verified_alone(name):
    assert "verified alone" in str(verify(OPEN[name], X))
    with pytest.raises(tessera.InconclusiveError, match="host control flow"):
        simulate(OPEN[name], X)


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


def shift(x):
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
        compiler_params=pltpu.CompilerParams(collective_id=0),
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


def test_a_bound_that_differs_by_device_is_not_fixed():
    fn = on_a_ring(lambda x: repeat(0, lax.axis_index("x"), add_one, x))
    assert "verified alone" in str(verify(fn, ROWS))
