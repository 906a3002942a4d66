"""JAX's own kernels for the jobs of the TPU examples, with the examples' parameters."""

import functools

import jax
from jax.experimental.pallas.ops.tpu import flash_attention, matmul, splash_attention

DIM = 128


def shape(*dims):
    return jax.ShapeDtypeStruct(dims, jax.numpy.bfloat16)


def flash(HEADS, LENGTH, BQ, BK, CAUSAL):
    blocks = flash_attention.BlockSizes(block_q=BQ, block_k_major=BK, block_k=BK, block_b=1)
    options = {"causal": CAUSAL, "sm_scale": DIM**-0.5, "block_sizes": blocks}
    function = functools.partial(flash_attention.flash_attention, **options)
    return function, [shape(1, HEADS, LENGTH, DIM)] * 3


def splash(HEADS, LENGTH, BQ, BK, CAUSAL):
    head = (splash_attention.CausalMask if CAUSAL else splash_attention.FullMask)((LENGTH, LENGTH))
    kernel = splash_attention.make_splash_mha_single_device(
        splash_attention.MultiHeadMask([head] * HEADS),
        block_sizes=splash_attention.BlockSizes(block_q=BQ, block_kv=BK, block_kv_compute=BK),
    )
    return functools.partial(kernel), [shape(HEADS, LENGTH, DIM)] * 3


def product(BM, BN, BK):
    function = functools.partial(matmul.matmul, block_shape=(BM, BN), block_k=BK)
    return function, [shape(4096, 4096)] * 2


def build(kind, **params):
    return {"flash": flash, "splash": splash, "matmul": product}[kind](**params)
