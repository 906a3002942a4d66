from arithmetic import FACTOR, rows


def generate(rng, shapes):
    return [rng.integers(0, 9, (rows.ROWS, 128))]


def reference(x):
    assert FACTOR == 3
    return 3 * x + 5
