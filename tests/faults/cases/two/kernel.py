from jax.experimental.pallas import tpu as pltpu


def two(x_hbm, o_ref, two_tile, sem):
    copy = pltpu.async_copy(x_hbm, two_tile, sem)

    o_ref[...] = two_tile[...]
    copy.wait()
