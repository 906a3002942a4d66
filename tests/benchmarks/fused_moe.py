"""tpu-inference's fused mixture of experts. Its control reads the gates, which are seeded."""

import jax
import jax.numpy as jnp
import numpy as np
from checkout import import_kernel

kernel = import_kernel("fused_moe.v1")


def build(tokens=4096, experts=128, top_k=8, hidden=1024, width=1024, bt=32):
    mesh = jax.sharding.Mesh(np.array(jax.devices())[None], ("data", "model"))
    blocks = {"bt": bt, "btc": bt} | dict.fromkeys(["bf", "bd1", "bd2"], 1024)
    blocks |= dict.fromkeys(["bfc", "bd1c", "bd2c"], 256)

    def mix(x, w1, w2, gates):
        return kernel.fused_ep_moe(mesh, x, w1, w2, gates, top_k, **blocks)

    shapes = (tokens, hidden), (experts, 2, hidden, width), (experts, width, hidden)
    gates = np.random.default_rng(0).standard_normal((tokens, experts)).astype(jnp.bfloat16)
    return mix, (*(jax.ShapeDtypeStruct(shape, jnp.bfloat16) for shape in shapes), gates)
