"""JAX's own Hopper matmul and attention, as build() files take them."""

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.gpu import attention_mgpu, hopper_matmul_mgpu


def _halves(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float16)


def matmul(m, n, k, tile_n=128, stages=4):
    config = hopper_matmul_mgpu.TuningConfig(128, tile_n, 64, stages, epi_tile_n=64, epi_tile_m=64)
    return lambda a, b: hopper_matmul_mgpu.matmul(a, b, None, config), (
        _halves(m, k),
        _halves(k, n),
    )


def attention(length, heads, depth, block_kv=128):
    config = attention_mgpu.TuningConfig(64, block_kv, 2)
    inputs = (_halves(1, length, heads, depth),) * 3
    return lambda q, k, v: attention_mgpu.attention(q, k, v, config), inputs


def build(kernel, **sizes):
    return {"matmul": matmul, "attention": attention}[kernel](**sizes)
