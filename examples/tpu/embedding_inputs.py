"""Inputs for embedding.tes: any table, and ids that lie within it."""


def generate(rng, shapes):
    table, ids = shapes
    return [None, rng.integers(0, table.shape[0], ids.shape)]
