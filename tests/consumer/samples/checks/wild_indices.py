def generate(rng, shapes):
    return [rng.integers(0, 5, shapes[0].shape), None]
