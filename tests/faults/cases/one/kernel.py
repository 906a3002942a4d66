from jax.experimental.pallas import tpu as pltpu


def one(x_hbm, o_ref, one_tile, sem):
    copy = pltpu.async_copy(x_hbm, one_tile, sem)

    o_ref[...] = one_tile[...]
    copy.wait()
