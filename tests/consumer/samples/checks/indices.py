def generate(rng, shapes):
    return [rng.integers(0, 4, shapes[0].shape), None]


def reference(index, table):
    return table[index[0]]
