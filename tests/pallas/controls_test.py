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
          pretend = lambda refs: None
          skip = lambda f: f
          define_model = lambda model: lambda f: f
        def build(controlled):
          controls = tessera if controlled else plain
          def kernel(x_ref, o_ref):
            controls.pretend([x_ref])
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
