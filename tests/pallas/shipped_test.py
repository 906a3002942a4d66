"""Every kernel in jax.experimental.pallas.ops.tpu, unchanged, against JAX's own references."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental.pallas.ops.tpu import (
    all_gather,
    example_kernel,
    flash_attention,
    matmul,
    megablox,
    paged_attention,
    ragged_paged_attention,
    splash_attention,
)
from jax.experimental.pallas.ops.tpu.paged_attention import quantization_utils, util
from jax.experimental.pallas.ops.tpu.random import philox, threefry
from jax.experimental.pallas.ops.tpu.splash_attention import splash_attention_kernel
from jax.sharding import Mesh


def normal(*shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]


def assert_close(outputs, expected, tolerance):
    for output, wanted in zip(jax.tree.leaves(outputs), jax.tree.leaves(expected), strict=True):
        assert output.shape == wanted.shape
        output, wanted = (np.asarray(array, np.float64) for array in (output, wanted))
        np.testing.assert_allclose(output, wanted, tolerance, tolerance, equal_nan=False)


def check(kernel, reference, *args, target="tpu_v5e", tolerance=1e-4, **options):
    proof = tessera.verify(kernel, *args, target=target, **options)
    assert_close(tessera.simulate(kernel, *args, target=target), reference(*args), tolerance)
    return proof


def with_gradients(attention):
    def forward_and_backward(q, k, v, cotangent):
        output, pull_back = jax.vjp(attention, q, k, v)
        return output, pull_back(cotangent)

    return forward_and_backward


def test_example_kernel():
    check(example_kernel.double, lambda x: 2 * x, *normal((8, 128)), tolerance=0)


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p"])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.int8])
def test_matmul(dtype, target):
    rng = np.random.default_rng(0)
    x, y = (rng.integers(-1, 2, shape).astype(dtype) for shape in [(256, 256), (256, 256)])
    kernel = functools.partial(matmul.matmul, block_shape=(128, 128), block_k=128)
    check(kernel, lambda x, y: np.float32(x) @ np.float32(y), x, y, target=target, tolerance=0)


@pytest.mark.parametrize("shape", [(4, 1), (2, 2)])
def test_all_gather_needs_its_dmas_in_order(shape):
    mesh = Mesh(np.array(jax.devices()[:4]).reshape(shape), ("x", "y"))
    kernel = functools.partial(all_gather.all_gather, mesh=mesh, axis_name="x")
    (x,) = normal((64, 128))
    check(kernel, lambda x: x, x, dma_order="route", tolerance=0)
    if shape == (4, 1):
        with pytest.raises(tessera.VerificationError, match="all_gather.py") as raised:
            tessera.verify(kernel, x, target="tpu_v5e")
        assert raised.value.report["verdict"] == "race"


@pytest.mark.parametrize("causal, target", [(False, "tpu_v5e"), (True, "tpu_v5p")])
def test_flash_attention_and_its_backward_pass(causal, target):
    kernel = functools.partial(flash_attention.flash_attention, causal=causal)
    reference = functools.partial(flash_attention.mha_reference_no_custom_vjp, causal=causal)
    args = [array / 3 for array in normal(*[(1, 2, 256, 128)] * 4)]
    check(with_gradients(kernel), with_gradients(reference), *args, target=target)


def test_flash_attention_with_segments_and_bias():
    q, k, v, bias = (a / 3 for a in normal(*[(1, 1, 256, 128)] * 3, (1, 1, 256, 256)))
    ids = np.int32(np.arange(256)[None] // 100)
    args = q, k, v, bias, flash_attention.SegmentIds(ids, ids)
    check(flash_attention.flash_attention, flash_attention.mha_reference_no_custom_vjp, *args)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("local", [False, True])
def test_splash_attention_and_its_backward_pass(local, fused):
    shape = (384, 384)
    head = (
        splash_attention.LocalMask(shape, (100, 20), 0)
        if local
        else splash_attention.CausalMask(shape)
    )
    mask = splash_attention.MultiHeadMask([head] * 2)
    blocks = {name: 128 for name in ("block_q", "block_kv", "block_q_dkv", "block_kv_dkv")}
    blocks |= {"use_fused_bwd_kernel": True} if fused else {"block_q_dq": 128, "block_kv_dq": 128}
    kernel = splash_attention.make_splash_mha_single_device(
        mask, block_sizes=splash_attention.BlockSizes(**blocks)
    )
    reference = splash_attention_kernel.make_masked_mha_reference(mask, backward_impl="custom")
    args = [array / 3 for array in normal(*[(2, 384, 128)] * 4)]
    check(with_gradients(kernel), with_gradients(reference), *args)


@pytest.mark.parametrize(
    "megacore_mode, quantized", [(None, False), (None, True), ("batch", False), ("kv_head", False)]
)
def test_paged_attention(megacore_mode, quantized):
    q, k, v = (a / 3 for a in normal((4, 16, 128), (2, 32, 16, 128), (2, 32, 16, 128)))
    k, v = (np.float32(cache.astype(jnp.bfloat16)) for cache in (k, v))  # as the kernel does
    if quantized:
        k, v = map(quantization_utils.quantize_to_int8, (k, v))
    lengths = np.int32([128, 1, 70, 33])
    pages = np.int32(np.random.default_rng(1).permutation(32).reshape(4, 8))

    def reference(q, k, v, lengths, pages):
        def unpage(cache):
            if quantized:
                cache = quantization_utils.unquantize_from_int8(cache, jnp.float32)
            return cache[:, pages].swapaxes(0, 1).reshape(4, 2, 128, 128)

        return util.grouped_query_attention_reference(q, unpage(k), unpage(v), lengths)

    kernel = functools.partial(
        paged_attention.paged_attention, pages_per_compute_block=2, megacore_mode=megacore_mode
    )
    target = "tpu_v5p" if megacore_mode else "tpu_v5e"
    check(
        kernel,
        reference,
        q,
        k,
        v,
        lengths,
        pages,
        target=target,
        tolerance=1e-2 if quantized else 1e-4,
    )


@pytest.mark.parametrize("dtype, tolerance", [(jnp.float32, 1e-4), (jnp.bfloat16, 3e-2)])
def test_ragged_paged_attention(dtype, tolerance):
    q, cache = (a / 3 for a in normal((64, 8, 128), (24, 16, 4, 128), dtype=dtype))
    pages = np.int32(np.random.default_rng(1).permutation(24).reshape(3, 8))
    args = q, cache, np.int32([100, 17, 40]), pages, np.int32([0, 30, 31, 64]), np.int32([3])
    kernel = functools.partial(
        ragged_paged_attention.ragged_paged_attention,
        num_kv_pages_per_block=2,
        num_queries_per_block=16,
    )
    check(kernel, ragged_paged_attention.ref_ragged_paged_attention, *args, tolerance=tolerance)


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p"])
def test_gmm_and_tgmm_as_its_backward_pass(target):
    def both(multiply):
        def forward_and_backward(lhs, rhs, sizes, cotangent):
            output, pull_back = jax.vjp(lambda a, b: multiply(a, b, sizes), lhs, rhs)
            return output, pull_back(cotangent)

        return forward_and_backward

    lhs, rhs, cotangent = normal((384, 256), (4, 256, 256), (384, 256))
    args = lhs, rhs, np.int32([100, 0, 200, 84]), cotangent
    check(both(megablox.gmm), both(jax.lax.ragged_dot), *args, target=target, tolerance=1e-3)


def test_threefry():
    def bits(impl):
        return lambda data: jax.random.bits(jax.random.wrap_key_data(data, impl=impl), (64, 256))

    check(bits(threefry.plthreefry_prng_impl), bits("threefry2x32"), np.uint32([1, 2]), tolerance=0)


def test_philox():
    def reference(key):
        counts = jnp.arange(64 * 256, dtype=jnp.uint32).reshape(64, 256)
        zero = jnp.zeros_like(counts)
        first, second, _, _ = philox.philox_4x32(zero, counts, zero, zero, key[0], key[1])
        return first ^ second

    def kernel(key):
        return philox.philox_random_bits(key, 32, (64, 256))

    check(kernel, reference, np.uint32([1, 2]), tolerance=0)
