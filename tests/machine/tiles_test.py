"""The simulator's numbers against NumPy's: each op, each type, and random programs."""

import random

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.machine.kernels import HBM, SMEM, VMEM, call, shape, simulate


def evaluate(functions, *inputs):
    """Runs all the functions in one kernel, and returns their results by name."""

    def compute(*values):
        return {name: function(*values) for name, function in functions.items()}

    def kernel(*refs):
        results = compute(*[ref[...] for ref in refs[: len(inputs)]])
        for ref, result in zip(jax.tree.leaves(refs[len(inputs) :]), jax.tree.leaves(results)):
            ref[...] = result

    shapes = jax.eval_shape(compute, *inputs)
    specs = dict.fromkeys(shapes, VMEM)
    return simulate(call(kernel, shapes, [VMEM] * len(inputs), specs), *inputs)


def assert_same(actual, expected, name, rtol=0.0):
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-44 * bool(rtol), err_msg=name)


def check(cases, *inputs, rtol=0.0):
    """Each case is a function of a NumPy-like module and the inputs, or a pair of functions."""
    pairs = {
        name: case
        if isinstance(case, tuple)
        else (lambda *v, f=case: f(jnp, *v), lambda *v, f=case: f(np, *v))
        for name, case in cases.items()
    }
    results = evaluate({name: pair[0] for name, pair in pairs.items()}, *inputs)
    with np.errstate(all="ignore"):
        for name, (_, reference) in pairs.items():
            assert_same(results[name], reference(*inputs), name, rtol)


def floats(seed, *dims, scale=3.0):
    return (scale * np.random.default_rng(seed).standard_normal(dims)).astype(np.float32)


def integers(seed, dtype, *dims):
    info = ml_dtypes.iinfo(dtype)
    values = np.random.default_rng(seed).integers(info.min, info.max, dims, endpoint=True)
    values.flat[:3] = info.min, info.max, 0
    return values.astype(dtype)


def test_float_functions():
    a, b = floats(0, 16, 128), floats(1, 16, 128)
    a[0, :6] = np.nan, np.inf, -np.inf, 0, 2.5, -0.5
    a[1] = np.linspace(-110, 95, 128)
    names = "exp exp2 log log1p sqrt sin cos tan tanh abs floor ceil rint negative sign".split()
    cases = {name: lambda xp, a, b, name=name: getattr(xp, name)(a) for name in names}
    for name in "add subtract multiply divide maximum minimum".split():
        cases[name] = lambda xp, a, b, name=name: getattr(xp, name)(a, b)
    for name in "less less_equal greater greater_equal equal".split():
        cases[name] = lambda xp, a, b, name=name: xp.where(getattr(xp, name)(a, xp.rint(b)), 1, 0)
    # Pallas lowers != to an ordered comparison, which unlike NumPy's is false of a NaN.
    cases["not_equal"] = lambda xp, a, b: xp.where(xp.rint(b) != 1, 1, 0)
    cases["power"] = lambda xp, a, b: xp.abs(b) ** xp.clip(a, -4, 4)
    cases["isfinite"] = lambda xp, a, b: xp.where(xp.isfinite(a), 1, 0)
    cases["rsqrt"] = (lambda a, b: jax.lax.rsqrt(a), lambda a, b: 1 / np.sqrt(a))
    cases["reciprocal"] = (lambda a, b: pl.reciprocal(a), lambda a, b: 1 / a)
    check(cases, a, b, rtol=5e-7)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int16, np.uint8])
def test_integer_arithmetic(dtype):
    a, b = integers(0, dtype, 32, 128), integers(1, dtype, 32, 128)[::-1]
    names = "add subtract multiply maximum minimum bitwise_and bitwise_or bitwise_xor".split()
    cases = {name: lambda xp, a, b, name=name: getattr(xp, name)(a, b) for name in names}
    for name in "less less_equal greater greater_equal equal not_equal".split():
        cases[name] = lambda xp, a, b, name=name: xp.where(getattr(xp, name)(a, b), 1, 0)
    cases["floor_divide"] = lambda xp, a, b: a // (b >> 3 | 2)
    cases["remainder"] = lambda xp, a, b: a % (b >> 3 | 2)
    cases["left_shift"] = lambda xp, a, b: a << (b & 7)
    cases["right_shift"] = lambda xp, a, b: a >> (b & 7)
    check(cases, a, b)


SMALL_FLOATS = [jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float4_e2m1fn]
SMALL_INTEGERS = [jnp.int16, jnp.uint16, jnp.int8, jnp.uint8, jnp.int4, jnp.uint4]


def test_conversions():
    a, n = (
        floats(0, 64, 128) * 2.0 ** np.arange(-16, 16, 0.25, np.float32),
        integers(0, "i4", 64, 128),
    )
    cases = {"to_int": lambda xp, a, n: a.astype("i4"), "to_float": lambda xp, a, n: n.astype("f4")}
    cases["unsigned_to_float"] = lambda xp, a, n: n.astype("u4").astype("f4")
    cases["to_bool"] = lambda xp, a, n: (n & 3).astype(bool)
    for dtype in SMALL_FLOATS:
        cases[f"to {dtype}"] = lambda xp, a, n, dtype=dtype: a.astype(dtype)
        cases[f"through {dtype}"] = lambda xp, a, n, dtype=dtype: a.astype(dtype).astype("f4")
    for dtype in SMALL_INTEGERS:
        cases[f"to {dtype}"] = lambda xp, a, n, dtype=dtype: n.astype(dtype)
        cases[f"through {dtype}"] = lambda xp, a, n, dtype=dtype: n.astype(dtype).astype("i4")
    check(cases, a, n)


def bits_of(dtype):
    is_float = jnp.issubdtype(dtype, jnp.floating)
    return (ml_dtypes.finfo if is_float else ml_dtypes.iinfo)(dtype).bits


def split_rows(words, dtype):
    """Each row of 32-bit words as the rows of `dtype` that a TPU packs into it."""
    bits = bits_of(dtype)
    parts = [words >> shift & (1 << bits) - 1 for shift in range(0, 32, bits)]
    rows = np.stack(parts, axis=-2).reshape(*words.shape[:-2], -1, words.shape[-1])
    return rows.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e5m2, jnp.int8, jnp.int4])
def test_bitcasts_pack_along_rows(dtype):
    words = integers(0, np.uint32, 2, 8, 128)
    narrow = split_rows(words, dtype)

    def kernel(words, narrow, outs, staged):
        outs[0][...] = pltpu.bitcast(narrow[...], jnp.uint32)
        outs[1][...] = narrow.bitcast(jnp.uint32)[...]
        outs[2].bitcast(dtype)[...] = pltpu.bitcast(words[...], dtype)
        outs[3].bitcast(dtype)[...] = words.bitcast(dtype)[...]
        flat = narrow.reshape(narrow.shape[0] * narrow.shape[1], 128).bitcast(jnp.uint32)
        outs[4][0], outs[4][1] = flat[0::2], flat[1::2]
        pltpu.sync_copy(words.bitcast(dtype), staged)
        pltpu.sync_copy(staged.bitcast(jnp.uint32), outs[5])

    out_shapes = [[shape(2, 8, 128, dtype=jnp.uint32)] * 6]
    scratch = [pltpu.VMEM(narrow.shape, dtype)]
    unpacking = lambda *refs: kernel(*refs[:2], jax.tree.leaves(refs[2:-1]), refs[-1])
    program = call(unpacking, out_shapes, [VMEM] * 2, [[VMEM] * 6], scratch)
    (outs,) = simulate(program, words, narrow)
    interleaved = words.reshape(8, 2, 128).swapaxes(0, 1)
    for i, out in enumerate(outs):
        np.testing.assert_array_equal(out, interleaved if i == 4 else words, err_msg=f"output {i}")


def test_moving_and_reducing():
    a, n = np.rint(floats(0, 4, 16, 128)), integers(0, np.int32, 16, 128)
    cases = {
        "transpose": lambda xp, a, n: a[1].T,
        "swap_major": lambda xp, a, n: xp.transpose(a, (1, 0, 2)),
        "slice": lambda xp, a, n: a[1:3, 8:, 5:70],
        "reshape": lambda xp, a, n: a.reshape(64, 128)[8:40],
        "tile": lambda xp, a, n: xp.tile(a[0], (2, 3)),
        "join_rows": lambda xp, a, n: xp.concatenate([a[0], a[2, :8]], axis=0),
        "join_columns": lambda xp, a, n: xp.concatenate([a, -a], axis=2),
        "broadcast": lambda xp, a, n: a[:, :1] + a[:1, :, :1],
        "take_columns": lambda xp, a, n: xp.take_along_axis(a[0], n & 127, axis=1),
        "take_rows": lambda xp, a, n: xp.take_along_axis(a[0], n & 15, axis=0),
        "whole_sum": lambda xp, a, n: a[0] + a[1].sum(),
        "integer_sum": lambda xp, a, n: n.sum(axis=1, keepdims=True, dtype="i4"),
        "integer_min": lambda xp, a, n: n.min(axis=0, keepdims=True),
        "any": lambda xp, a, n: (a[0] > 7).any(axis=1, keepdims=True),
        "roll": (lambda a, n: pltpu.roll(a[0], 5, 1), lambda a, n: np.roll(a[0], 5, 1)),
        "skewed_roll": (
            lambda a, n: pltpu.roll(a[0], 1, 1, stride=3, stride_axis=0),
            lambda a, n: [np.roll(row, 1 + 3 * i) for i, row in enumerate(a[0])],
        ),
        "iota": (
            lambda a, n: jax.lax.broadcasted_iota(jnp.int32, a.shape, 1),
            lambda a, n: np.indices(a.shape)[1],
        ),
        "pack": (
            lambda a, n: pltpu.unpack_elementwise(
                pltpu.pack_elementwise([a[0], a[1]], packed_dtype=jnp.bfloat16),
                index=1,
                packed_dtype=jnp.bfloat16,
                unpacked_dtype=jnp.float32,
            ),
            lambda a, n: a[1],
        ),
    }
    for name in "sum max min argmax argmin".split():
        for axis in range(3):
            cases[f"{name} {axis}"] = lambda xp, a, n, f=name, axis=axis: getattr(a, f)(axis=axis)
    check(cases, a, n)


@pytest.mark.parametrize(("dtype", "total"), [(jnp.bfloat16, "f4"), (jnp.int8, "i4")])
def test_products(dtype, total):
    a, b = (
        np.rint(floats(0, 2, 32, 128)).astype(dtype),
        np.rint(floats(1, 2, 32, 128)).astype(dtype),
    )
    operands = {
        "mk,nk->mn": lambda a, b: (a[0], b[1, :16]),
        "km,kn->mn": lambda a, b: (a[0], b[1, :, :64]),
        "mk,kn->mn": lambda a, b: (a[0, :8, :32], b[1]),
        "bmk,bnk->bmn": lambda a, b: (a, b),
        "bmk,bkn->bmn": lambda a, b: (a[:, :, :32], b),
        "bmk,nk->bmn": lambda a, b: (a, b[0]),
    }
    cases = {
        spec: (
            lambda a, b, s=spec, f=pick: jnp.einsum(s, *f(a, b), preferred_element_type=total),
            lambda a, b, s=spec, f=pick: np.einsum(s, *f(a.astype(total), b.astype(total))),
        )
        for spec, pick in operands.items()
    }
    check(cases, a, b)


def test_strided_and_masked_accesses():
    def kernel(x, out):
        out[...] = jnp.zeros(out.shape)
        out[pl.ds(1, 8, stride=2)] = x[pl.ds(2, 8, stride=3)]
        pltpu.store(out.at[16:], x[:16], mask=x[:16] > 0)

    x = floats(0, 32, 128)
    expected = np.zeros_like(x)
    expected[1:16:2], expected[16:] = x[2:26:3], np.maximum(x[:16], 0)
    np.testing.assert_array_equal(simulate(call(kernel, shape(32, 128), [VMEM]), x), expected)


def test_loops_carry_their_values_all_at_once():
    def kernel(count, x, out):
        def rotate(i, tiles):
            return tiles[1], tiles[2], tiles[0] + tiles[1] * i

        tiles = jax.lax.fori_loop(0, count[0], rotate, (x[0], x[1], x[2]))
        _, a, b = jax.lax.while_loop(
            lambda c: c[0] > 1, lambda c: (c[0] // 2, c[2], c[1] + 1), (count[0], *tiles[:2])
        )
        out[0], out[1], out[2] = a, b, tiles[2]

    x = np.rint(floats(0, 3, 8, 128))
    a, b, c = x
    for i in range(9):
        a, b, c = b, c, a + b * i
    for _ in range(3):
        a, b = b, a + 1
    out = simulate(call(kernel, shape(3, 8, 128), [SMEM, VMEM]), np.array([9], np.int32), x)
    np.testing.assert_array_equal(out, [a, b, c])


def test_unwritten_outputs_are_nan():
    def kernel(x, out):
        pltpu.sync_copy(x, out.at[1])

    out = simulate(call(kernel, shape(2, 8, 128), [HBM], HBM), np.ones((8, 128), np.float32))
    assert np.isnan(out[0]).all() and (out[1] == 1).all()


# --- Random programs. Values stay small whole numbers, so every order of summation agrees. ---


class NumPy:
    xp, roll = np, staticmethod(np.roll)

    @staticmethod
    def loop(count, body, carried):
        for i in range(count):
            carried = body(i, carried)
        return carried

    @staticmethod
    def branch(condition, then, otherwise):
        return then() if condition else otherwise()


class Pallas:
    xp, roll, branch = jnp, staticmethod(pltpu.roll), staticmethod(jax.lax.cond)

    @staticmethod
    def loop(count, body, carried):
        return jax.lax.fori_loop(0, count, body, carried)


def random_step(rng, on, pool, memory, depth):
    xp = on.xp
    a, b, c = (rng.choice(pool) for _ in range(3))
    seed, axis, slot = rng.random(), rng.randrange(2), rng.randrange(len(memory))

    def nested(extra, offset=0):
        return random_block(random.Random(seed + offset), on, pool + extra, memory, depth + 1, 3)

    def swap_with_memory():
        old = memory[slot] + 0
        memory[slot] = a
        return old

    steps = [
        lambda: a + b,
        lambda: a * b - c,
        lambda: xp.maximum(a, -b),
        lambda: xp.where(a < b, c, a),
        lambda: a.T,
        lambda: a @ b,
        lambda: a.T @ b + c,
        lambda: a - b.sum(axis=axis, keepdims=True),
        lambda: a + b.max(axis=axis, keepdims=True),
        lambda: on.roll(a, 1 + int(seed * 100), axis),
        lambda: xp.concatenate([a[64:], b[:64]]),
        lambda: (a * 37).astype(jnp.bfloat16).astype("f4"),
        lambda: (a.astype("i4") * 29 ^ b.astype("i4")).astype("i1").astype("i4").astype("f4"),
        swap_with_memory,
    ]
    if depth < 2:
        steps.append(lambda: on.loop(3, lambda i, t: (t[1], nested([t[0] + i])), (a, b))[axis])
        steps.append(lambda: on.branch(a.sum() > 0, lambda: nested([b]), lambda: nested([c], 1)))
    value = rng.choice(steps)()
    return value - 16 * xp.floor(value / 16 + 0.5)


def random_block(rng, on, pool, memory, depth, length):
    pool = list(pool)
    for _ in range(length):
        pool.append(random_step(rng, on, pool, memory, depth))
    return sum(pool[-length:]) % 8


class Slots:
    """The leading dimension of a reference, as a list."""

    def __init__(self, ref):
        self.ref = ref

    def __len__(self):
        return self.ref.shape[0]

    def __getitem__(self, index):
        return self.ref[index]

    def __setitem__(self, index, value):
        self.ref[index] = value


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed):
    def kernel(x, out, memory):
        memory[...] = x[...]
        out[...] = random_block(random.Random(seed), Pallas, [x[0], x[1]], Slots(memory), 0, 24)

    x = np.rint(floats(seed, 2, 128, 128))
    program = call(kernel, [shape(128, 128), shape(2, 128, 128)], [VMEM], [VMEM, VMEM])
    out, memory = simulate(program, x)
    expected_memory = x.copy()
    expected = random_block(random.Random(seed), NumPy, list(x), expected_memory, 0, 24)
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(memory, expected_memory)


def test_a_product_that_is_added_to():
    def used_twice(xp, a, b, c):
        product = a @ b
        return (product + c) * product

    def doubled(xp, a, b, c):
        product = a @ b
        return product + product

    cases = {
        "left": lambda xp, a, b, c: c + a @ b,
        "right": lambda xp, a, b, c: b @ c + a,
        "own_operand": lambda xp, a, b, c: a + a @ a,
        "chain": lambda xp, a, b, c: c @ a + c @ b + c @ c,
        "used_twice": lambda xp, a, b, c: used_twice(xp, b, a, c),
        "doubled": lambda xp, a, b, c: doubled(xp, b, b, c),
    }
    check(cases, *np.random.default_rng(0).integers(-4, 5, (3, 128, 128)).astype(np.float32))


def accumulate(total, a):
    total[0] += a[...] @ a[...]


def accumulate_own_square(total, a):
    total[0] += total[0] @ total[0]


def accumulate_strided(total, a):
    total[1, ::2] += a[:64] @ total[0]


def accumulate_elsewhere(total, a):
    total[1] = total[0] + a[...] @ a[...]


def accumulate_and_keep_the_old(total, a):
    old = total[0] * 1
    total[0] = old + a[...] @ a[...]
    total[1] = old


def accumulate_and_use_again(total, a):
    new = total[0] + a[...] @ a[...]
    total[0] = new
    total[0] = a[...]
    total[1] = new


@pytest.mark.parametrize(
    "update",
    [
        accumulate,
        accumulate_own_square,
        accumulate_strided,
        accumulate_elsewhere,
        accumulate_and_keep_the_old,
        accumulate_and_use_again,
    ],
)
def test_a_product_that_is_added_to_memory(update):
    def kernel(start, a, total):
        total[...] = start[...]
        update(total, a)

    values = np.random.default_rng(0).integers(-4, 5, (3, 128, 128)).astype(np.float32)
    expected, a = values[:2].copy(), values[2]
    update(expected, a)
    program = call(kernel, shape(2, 128, 128), [VMEM, VMEM])
    assert_same(simulate(program, values[:2], a), expected, update.__name__)
