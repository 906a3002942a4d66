"""The matmul that ships with JAX, unchanged."""

import functools

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu.matmul import matmul


def build(M=4096, N=4096, K=4096, BLOCK=512):
    a = jax.ShapeDtypeStruct((M, K), jnp.bfloat16)
    b = jax.ShapeDtypeStruct((K, N), jnp.bfloat16)
    return functools.partial(matmul, block_shape=(BLOCK, BLOCK), block_k=BLOCK), (a, b)
