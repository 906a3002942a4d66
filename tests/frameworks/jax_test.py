"""A packaged Hopper kernel, called from JAX on the emulator."""

import importlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.frameworks.release import K, M, N, integers, release, sample

__all__ = ["release"]

A, B = (jnp.asarray(x, jnp.bfloat16) for x in (integers(M, K, seed=1), integers(K, N, seed=2)))


@pytest.fixture(scope="module")
def tessera_jax(release):
    return importlib.import_module("tessera_jax")


@pytest.fixture(scope="module")
def load(release, tessera_jax):
    return lambda name: tessera_jax.load(release, name, "gpu_h100")


def test_the_manuals_lines(release):
    names = {"jax": jax, "a": A, "b": B}
    exec(sample(release, "tessera_jax"), names)
    np.testing.assert_array_equal(names["c"], A @ B)


def test_among_other_ops_that_change_the_layout(load):
    matmul = load("matmul")
    result = jax.jit(lambda a, b: matmul(a.T * 2, b).T + 1)(A.T, B)
    np.testing.assert_array_equal(result, (A * 2 @ B).T + 1)


def test_eagerly_and_under_vmap(load):
    matmul = load("matmul")
    np.testing.assert_array_equal(matmul(A, B), A @ B)
    batch = jnp.stack([A, -A])
    np.testing.assert_array_equal(jax.jit(jax.vmap(matmul, (0, None)))(batch, B), batch @ B)


def test_an_update_leaves_its_argument_alone_even_if_it_is_passed_twice(load):
    update = load("update")
    x = jnp.asarray(integers(8, 128))
    same, doubled = jax.jit(lambda x: update(x, x))(x)
    assert same.all()
    np.testing.assert_array_equal(doubled, 2 * integers(8, 128))
    np.testing.assert_array_equal(x, integers(8, 128))
    total = jax.lax.fori_loop(0, 3, lambda _, total: update(x, total)[1], x)
    np.testing.assert_array_equal(total, 4 * x)


def test_fp8_and_another_compilers_kernel(load):
    x = jnp.asarray(integers(128), jnp.float8_e4m3fn)
    np.testing.assert_array_equal(jax.jit(load("widen"))(x), integers(128))
    np.testing.assert_array_equal(
        jax.jit(load("transpose"))(integers(100, 72)), integers(100, 72).T
    )


@pytest.mark.parametrize("arguments", [(A,), (A, B.T), (A, B.astype(jnp.float16))])
def test_refuses_while_tracing(load, arguments):
    with pytest.raises(TypeError, match=r"takes \(a: bfloat16\[136, 96\], b: bfloat16\[96, 72\]\)"):
        jax.eval_shape(load("matmul"), *arguments)


def test_what_compile_wrote(release, tessera_jax):
    matmul = tessera_jax.load_compiled(release.parent / "built/matmul.json")
    np.testing.assert_array_equal(matmul(A, B), A @ B)


def test_a_kernel_that_is_not_there(load, tessera_jax):
    with pytest.raises(tessera_jax.PackageError, match="it has: matmul, transpose"):
        load("nothing")
