"""The explicit MXU ops, narrow types and pinned buffers, as each supported JAX writes them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax._src.state.primitives import pin, unpin
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from tessera._export import mosaic
from tessera._jax import mlir, versions

from tests.machine.kernels import DMA, HBM, VMEM, call, shape, simulate, verify

X = np.random.default_rng(0).integers(-8, 8, (32, 256)).astype(np.float32)
newest_only = pytest.mark.skipif(versions.installed() < (0, 12), reason="this JAX lacks the op")


def test_a_product_over_the_steps_of_a_grid():
    has_references = hasattr(pltpu, "ACC")
    w = np.random.default_rng(1).integers(-8, 8, (512, 256)).astype(jnp.bfloat16)
    x = np.concatenate([X, X[::-1]], 1).astype(jnp.bfloat16)

    def body(x_ref, w_ref, o_ref, *acc):
        pltpu.matmul_push_rhs(w_ref[...], 0, 1)
        if acc:
            pltpu.matmul_acc_lhs(*acc, x_ref[...], load_staged_rhs=0)
        else:
            pltpu.matmul_acc_lhs(0, x_ref[...], 1, load_staged_rhs=0)

        @pl.when(pl.program_id(0) == 1)
        def _():
            o_ref[...] = pltpu.matmul_pop(*(acc or (0, X.shape, X.dtype, 1)))

    def kernel(*refs):
        if has_references:
            pl.run_scoped(lambda acc: body(*refs, acc), pltpu.ACC(1)(X.shape, X.dtype))
        else:
            body(*refs)

    blocks = [pl.BlockSpec(X.shape, lambda k: (0, k)), pl.BlockSpec((256, 256), lambda k: (k, 0))]
    fn = call(kernel, shape(*X.shape), blocks, pl.BlockSpec(X.shape, lambda k: (0, 0)), grid=(2,))
    found = tessera.simulate(fn, x, w, target="tpu_7x")
    np.testing.assert_array_equal(found, x.astype("f4") @ w.astype("f4"))
    tessera.verify(fn, x, w, target="tpu_7x")


@pytest.mark.parametrize("left, right", [(jnp.int8, jnp.bfloat16), (jnp.float32, jnp.int32)])
def test_a_product_of_integers_with_floats(left, right):
    def kernel(x_ref, y_ref, o_ref):
        numbers = (((1,), (1,)), ((), ()))
        o_ref[...] = 1 + jax.lax.dot_general(
            x_ref[...], y_ref[...], numbers, preferred_element_type=jnp.float32
        )

    found = simulate(call(kernel, shape(32, 32), [VMEM] * 2), X.astype(left), X[::-1].astype(right))
    np.testing.assert_array_equal(found, 1 + X @ X[::-1].T)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_a_subnormal_number_compares_as_zero(dtype):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...].astype(bool).astype(jnp.int32)

    x = np.resize([0, 1e-39, -1e-39, 2e-38, -1, np.nan], X.shape).astype(dtype)
    found = simulate(call(kernel, shape(*X.shape, dtype=jnp.int32), [VMEM]), x)
    np.testing.assert_array_equal(found, np.resize([0, 0, 0, 1, 1, 1], X.shape))


def test_stochastic_round():
    def kernel(x_ref, bits_ref, o_ref):
        o_ref[...] = pltpu.stochastic_round(x_ref[...], bits_ref[...], target_dtype=jnp.bfloat16)

    x = np.full(X.shape, 1 + 2**-9, np.float32)  # a quarter of the way to the next bf16
    bits = np.random.default_rng(2).integers(0, 2**32, X.shape, np.uint32)
    found = simulate(call(kernel, shape(*X.shape, dtype=jnp.bfloat16), [VMEM] * 2), x, bits)
    values, counts = np.unique(np.asarray(found, "f4"), return_counts=True)
    assert list(values) == [1, 1 + 2**-7] and abs(counts[1] / x.size - 0.25) < 0.02


@pytest.mark.parametrize("dtype, least", [(jnp.int2, -2), (jnp.uint2, 0)])
def test_integers_of_two_bits(dtype, least):
    def kernel(x_ref, wide_ref, words_ref, narrow_ref):
        wide_ref[...] = x_ref[...].astype(jnp.int32)
        words_ref[...] = x_ref.bitcast(jnp.uint32)[...]
        narrow_ref[...] = (wide_ref[...] + 1).astype(dtype)

    x = np.random.default_rng(3).integers(least, least + 4, (128, 128), np.int32)
    shapes = [shape(128, 128, dtype=jnp.int32), shape(8, 128, dtype=jnp.uint32)]
    fn = call(kernel, [*shapes, shape(128, 128, dtype=dtype)], [VMEM], [VMEM] * 3)
    wide, words, narrow = simulate(fn, x.astype(dtype))
    np.testing.assert_array_equal(wide, x)
    np.testing.assert_array_equal(
        words, sum((x[i::16] & 3).astype("u4") << 2 * i for i in range(16))
    )
    np.testing.assert_array_equal(np.asarray(narrow, "i4"), (x + 1 - least) % 4 + least)


def test_a_pinned_buffer_is_an_array_that_kernels_hand_on():
    def double(_, o_ref, tile):
        pltpu.sync_copy(o_ref, tile)
        tile[...] *= 2
        pltpu.sync_copy(tile, o_ref)

    def fn(x):
        pinned = pin(x + 1)
        scratch = [pltpu.VMEM(X.shape, X.dtype)]
        pinned = call(double, pinned, [HBM], HBM, scratch, input_output_aliases={0: 0})(pinned)
        return unpin(pinned) - x

    np.testing.assert_array_equal(simulate(fn, X), X + 2)
    verify(fn, X)


def test_a_hint_that_version_11_cannot_hold():
    def kernel(x_ref, o_ref):
        o_ref[...] = jnp.einsum("km,kn->mn", x_ref[...], x_ref[...])

    params = pltpu.CompilerParams(fuse_transposed_lhs_in_matmul=True)
    with tessera.target("tpu_v5e"):
        found = call(kernel, shape(256, 256), [VMEM], compiler_params=params)(X)
    np.testing.assert_array_equal(found, X.T @ X)


def test_the_newest_version_that_jaxlib_writes_is_known():
    with mlir.mosaic_context():
        empty = mlir.ir.Module.parse("module {}")
        newest = mlir.serialise_mosaic(empty.operation).attributes["stable_mosaic.version"].value
    assert mosaic.OLDEST <= newest <= mosaic.NEWEST
    assert newest == mosaic.NEWEST or versions.installed() < versions.NEWEST


@pytest.mark.parametrize("written, kept", [(9, 11), (11, 11), (13, 13), (99, 99)])
def test_a_module_keeps_its_version_unless_that_is_too_old(written, kept):
    op = '%0 = "stable_mosaic.tpu.device_id"() : () -> i32'
    module = f"module attributes {{stable_mosaic.version = {written} : i64}} {{ {op} }}"
    assert f"version = {kept} :" in mosaic.normalise(module.encode()).decode()


@newest_only
def test_convolutions_wide_products_and_less_precision():
    def kernel(x_ref, w_ref, i_ref, sums_ref, high_ref, rounded_ref):
        sums_ref[...] = convolve(x_ref[...], w_ref[...])
        high_ref[...] = jax.lax.mulhi(i_ref[...], i_ref[...] + 1)
        rounded_ref[...] = jax.lax.reduce_precision(x_ref[...] / 7, 5, 2)

    def convolve(x, w):
        numbers = ("NWC", "WIO", "NWC")
        return jax.lax.conv_general_dilated(x, w, (1,), "SAME", (1,), (2,), numbers)

    x, w = X.reshape(4, 16, 128), np.resize(X[3:], (3, 128, 128))
    i = X.astype(np.int32) << 27
    outputs = [shape(*x.shape), shape(*i.shape, dtype=i.dtype), shape(*x.shape)]
    sums, high, rounded = simulate(call(kernel, outputs, [VMEM] * 3, [VMEM] * 3), x, w, i)
    np.testing.assert_array_equal(sums, convolve(x, w))
    np.testing.assert_array_equal(high, i.astype("i8") * (i + 1) >> 32)
    np.testing.assert_array_equal(rounded, jax.lax.reduce_precision(x / 7, 5, 2))


@newest_only
@pytest.mark.parametrize("space", [None, pltpu.HBM, pltpu.VMEM])
def test_a_kernel_that_asks_where_its_array_is(space):
    from jax._src.pallas.mosaic.primitives import has_memory_space

    def kernel(x_ref, o_ref, semaphore):
        @pl.when(has_memory_space(x_ref, pltpu.VMEM))
        def _():
            o_ref[...] = -x_ref.memory_space_cast(pltpu.VMEM)[...]

        @pl.when(has_memory_space(x_ref, pltpu.HBM))
        def _():
            pltpu.async_copy(x_ref.memory_space_cast(pltpu.HBM), o_ref, semaphore).wait()

    def fn(x):
        x = pltpu.with_memory_space_constraint(x, space) if space else x
        return call(kernel, shape(*X.shape), [HBM], scratch=[DMA])(x)

    np.testing.assert_array_equal(simulate(fn, X), -X if space == pltpu.VMEM else X)
    if space:
        verify(fn, X)
        return
    with pytest.raises(tessera.InconclusiveError, match="memory space that the compiler chooses"):
        verify(fn, X)
