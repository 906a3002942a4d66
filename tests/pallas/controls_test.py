import functools
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli

verify = functools.partial(tessera.verify, target="tpu_v5e")
X = np.arange(16 * 128, dtype=np.float32).reshape(16, 128)


def around_a_copy(meanwhile):
    """A kernel that calls `meanwhile` while the upper half of its tile is being filled."""

    def kernel(x_hbm, o_ref, tile, sem):
        tile[8:] = jnp.ones((8, 128))
        copy = pltpu.async_copy(x_hbm.at[:8], tile.at[:8], sem)
        meanwhile(tile)
        copy.wait()
        o_ref[...] = tile[...]

    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(X.shape, X.dtype),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM(X.shape, X.dtype), pltpu.SemaphoreType.DMA],
    )


def clobber(tile):
    tile[:8] = jnp.zeros((8, 128))


def double_lower_half(tile):
    tile[8:] *= 2


def assert_races(meanwhile):
    with pytest.raises(tessera.VerificationError, match="race on tile") as raised:
        verify(around_a_copy(meanwhile), X)
    assert "_controls.py" not in str(raised.value)


def test_pretend_checks_exactly_its_views():
    assert "pretend" in str(verify(around_a_copy(lambda tile: tessera.pretend([tile.at[8:]])), X))
    assert_races(lambda tile: tessera.pretend([tile.at[:8]]))
    assert_races(lambda tile: tessera.pretend(write_refs=[tile]))


def test_skip_hides_a_function_and_the_verdict_says_so():
    assert_races(clobber)
    assert "skip" in str(verify(around_a_copy(tessera.skip(clobber)), X))


def test_the_verifier_sees_the_model_and_the_simulator_the_function():
    modelled = tessera.define_model(clobber)(double_lower_half)
    assert_races(modelled)
    output = tessera.simulate(around_a_copy(modelled), X, target="tpu_v5e")
    np.testing.assert_array_equal(output, np.concatenate([X[:8], np.full((8, 128), 2)]))


def test_assume_chooses_the_value_that_is_verified():
    def at(normally, when_verifying):
        def store(tile):
            row = tessera.assume(normally, when_verifying=when_verifying)
            tile[pl.ds(row, 8)] = jnp.zeros((8, 128))

        return store

    assert "assume" in str(verify(around_a_copy(at(0, 8)), X))
    assert_races(at(8, 0))


def test_controls_change_no_byte_that_ships(tmp_path):
    source = textwrap.dedent("""
        import jax, tessera
        from jax.experimental import pallas as pl
        class plain:
          assume = lambda normally, when_verifying: normally
          pretend = assume_unwritten = lambda refs: None
          skip = lambda f: f
          define_model = lambda model: lambda f: f
        def build(controlled):
          controls = tessera if controlled else plain
          def kernel(x_ref, o_ref):
            controls.pretend([x_ref])
            controls.assume_unwritten(x_ref.at[4:])
            @controls.define_model(lambda: x_ref[...])
            def load(): return x_ref[...] * controls.assume(2, when_verifying=3)
            @controls.skip
            def store(value): o_ref[...] = value
            store(load())
          shape = jax.ShapeDtypeStruct((8, 128), "float32")
          return pl.pallas_call(kernel, shape), (shape,)
    """)
    (tmp_path / "k.py").write_text(source)
    for controlled in ("True", "False"):
        flags = "--target", "tpu_v5e", "-D", f"controlled={controlled}", "-o", controlled
        cli.tessera("compile", "k.py", *flags, cwd=tmp_path)
    assert (tmp_path / "True/k.mlir").read_bytes() == (tmp_path / "False/k.mlir").read_bytes()


def summing_live_rows(mask):
    def kernel(used, pool_hbm, o_ref, pool):
        tessera.assume_unwritten(pool_hbm.at[pl.ds(used[0], len(X) - used[0])])
        pltpu.sync_copy(pool_hbm, pool)
        live = jax.lax.broadcasted_iota(jnp.int32, X.shape, 0) < used[0]
        o_ref[...] = mask(pool[...], live).sum(0, keepdims=True)

    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((1, 128), X.dtype),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM(X.shape, X.dtype)],
    )


def test_rows_that_are_assumed_unwritten_must_be_replaced_and_not_weighted():
    used = np.int32([5])
    replaced = summing_live_rows(lambda pool, live: jnp.where(live, pool, 0))
    scope = verify(replaced, used, X)["scope"]
    assert [place["text"] for place in scope["assumptions"]] == ["assume_unwritten"]
    assert scope["inputs"] == "given"

    weighted = summing_live_rows(lambda pool, live: pool * live)
    with pytest.raises(tessera.VerificationError, match="pool_hbm that nothing has written"):
        verify(weighted, used, X)
    assert verify(weighted, np.int32([len(X)]), X)["verdict"] == "ok"
    output = tessera.simulate(weighted, used, X, target="tpu_v5e")
    np.testing.assert_array_equal(output, X[:5].sum(0, keepdims=True))


@pytest.mark.parametrize("early", [True, False])
def test_the_load_that_assume_replaces_is_still_checked(early):
    def kernel(n_hbm, o_ref, count, sem):
        copy = pltpu.async_copy(n_hbm, count, sem)
        if not early:
            copy.wait()
        o_ref[...] = jnp.full(X.shape, tessera.assume(count[0] + 1, when_verifying=2), X.dtype)
        if early:
            copy.wait()

    program = pl.pallas_call(
        kernel,
        X,
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.SMEM((1,), jnp.int32), pltpu.SemaphoreType.DMA],
    )
    if early:
        with pytest.raises(tessera.VerificationError, match="race on count"):
            verify(program, np.int32([1]))
    else:
        assert verify(program, np.int32([1]))["verdict"] == "ok"
