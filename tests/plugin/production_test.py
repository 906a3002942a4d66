"""What the tests of production libraries do beside their kernels."""

import inspect
import sysconfig

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera

from tests.plugin import kernels
from tests.plugin.kernels import X, double

SIZES = np.array([3, 5], np.int32)


@pytest.fixture(autouse=True)
def proofs():
    with tessera.target("tpu_v5e", devices=4) as heard:
        yield heard


def test_a_ragged_dot_and_its_gradient_beside_a_kernel(proofs):
    weights = np.arange(2 * 128 * 4, dtype=np.float32).reshape(2, 128, 4) % 3

    @jax.jit
    def both(x, weights):
        doubled = double(x)
        product, pull_back = jax.vjp(lambda w: jax.lax.ragged_dot(doubled, w, SIZES), weights)
        return product, *pull_back(jnp.ones_like(product))

    product, gradient = both(X, weights)
    groups = 2 * X[:3], 2 * X[3:]
    np.testing.assert_array_equal(product, np.concatenate(list(map(np.dot, groups, weights))))
    np.testing.assert_array_equal(gradient, [rows.T @ np.ones((len(rows), 4)) for rows in groups])
    assert [proof.verdict for proof in proofs] == ["ok"]


def test_an_inverse_beside_a_kernel():
    x = np.random.default_rng(0).random(X.shape, np.float32) + 4 * np.eye(*X.shape, dtype=X.dtype)
    inverse = jax.jit(lambda x: jnp.linalg.inv(double(x)[:, :8]))(x)
    np.testing.assert_allclose(inverse, np.linalg.inv(2 * x[:, :8]), atol=1e-6)


def test_a_kernel_that_is_installed_beside_the_standard_library_has_its_own_lines():
    source = inspect.getsource(kernels)
    path = f"{sysconfig.get_path('stdlib')}/site-packages/library/installed.py"
    library = {}
    exec(compile(source, path, "exec"), library)
    line = source.splitlines().index("        if early:") + 2
    with pytest.raises(tessera.VerificationError, match=rf"^library/installed.py:{line}:.* race"):
        library["staged"](X, early=True)
