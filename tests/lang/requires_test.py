"""A `requires` clause holds for just those inputs for which the same condition holds in NumPy."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.harness.cli import report_of, tessera

DRAWS = 300
LOWEST = -(2**31)
EDGES = [LOWEST, LOWEST + 1, -1, 0, 1, 31, 32, 255, 2**31 - 1]
HELPERS = """
param N = 3
fn total(x) {
  var sum = 0
  for i in x.shape[0] { if x[i] > 0 { sum += x[i] } else { sum -= 1 } }
  return sum
}
"""


def judge(folder, text, stacks):
    (folder / "k.tes").write_text(text)
    paths = [folder / f"{i}.npy" for i in range(len(stacks))]
    for path, stack in zip(paths, stacks):
        np.save(path, stack)
    done = subprocess.run(
        [os.environ["JUDGE_INPUTS"], folder / "k.tes", *paths], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return [digit == "1" for digit in done.stdout]


def draw(shapes, low=-1, high=4, edges=0.0):
    random = np.random.default_rng(0)
    return [
        np.where(
            random.random((DRAWS, *shape)) < edges,
            random.choice(EDGES, (DRAWS, *shape)),
            random.integers(low, high, (DRAWS, *shape)),
        ).astype(np.int32)
        for shape in shapes
    ]


def check(folder, text, condition, stacks):
    expected = [bool(condition(*inputs)) for inputs in zip(*stacks)]
    assert any(expected) and not all(expected), "the draws must fall on both sides"
    assert judge(folder, text, stacks) == expected


def towards_zero(a, b):
    return np.trunc(a.astype(np.float64) / b).astype(np.int64)


def is_distinct(x):
    return len(set(np.ravel(x))) == np.size(x)


def u32(x):
    return x.astype(np.uint32)


VALUES = {
    "t + a * 3 - 7": lambda a, t: t + a * 3 - 7,
    "t / 3 + t % 3 * 5 + t / -2": lambda a, t: (
        towards_zero(t, 3) + np.fmod(t, 3) * 5 + towards_zero(t, -2)
    ),
    "cdiv(t & 255, N)": lambda a, t: -(-(t & 255) // 3),
    "(t >> 3) ^ (a << 2) | ~t & 5": lambda a, t: ((t >> 3) ^ (a << 2)) | (~t & 5),
    "i32(u32(t) / 3 + (u32(a) >> 30) + u32(t) % 7)": lambda a, t: (
        u32(t) // 3 + (u32(a) >> 30) + u32(t) % 7
    ),
    "i32(u32(t) < u32(a)) + i32(max(u32(t), u32(a)) >= 4000000000) * 2": lambda a, t: (
        (u32(t) < u32(a)) + (np.maximum(u32(t), u32(a)) >= 4000000000) * 2
    ),
    "i32(i8(t)) + i32(u8(a)) + i32(u16(i8(t) * 3))": lambda a, t: (
        t.astype(np.int8).astype(int) + a.astype(np.uint8) + (t.astype(np.int8) * 3).astype("u2")
    ),
    "i32(min(u8(t), 200)) + i32(bitcast(i8(a), u8) > 127)": lambda a, t: (
        np.minimum(t.astype(np.uint8), 200).astype(int) + (a.astype(np.uint8) > 127)
    ),
    "abs(t) + clamp(-a, 0, 2)": lambda a, t: np.abs(t) + np.clip(-a, 0, 2),
    "where((t > a) ^ (t != 1), t, a[1])": lambda a, t: np.where((t > a) ^ (t != 1), t, a[1]),
    "i32((t <= a) == (t >= 0)) + i32((t < 1) > (a < 1))": lambda a, t: (
        ((t <= a) == (t >= 0)).astype(int) + ((t < 1) > (a < 1))
    ),
    "iota(i32[2, 3], 0) * 10 + iota(i32[2, 3], 1) + t": lambda a, t: (
        t + np.array([[0, 1, 2], [10, 11, 12]])
    ),
    "reduce_sum(t, 0) * 2 + reduce_max(t, 1) - reduce_min(t)": lambda a, t: (
        t.sum(0) * 2 + t.max(1, keepdims=True) - t.min()
    ),
    "i32(reduce_min(u32(t), 0)) + i32(reduce_max(u32(t), 1))": lambda a, t: (
        u32(t).min(0) + u32(t).max(1, keepdims=True)
    ),
    "cumsum(t, 0) + cumsum(t, -1) * 3 + cumsum(a)": lambda a, t: (
        t.cumsum(0) + t.cumsum(1) * 3 + a.cumsum()
    ),
    "cumsum(reshape(concat([t, t + a], 0), [2, 2, 3]), 1)[:, 1]": lambda a, t: (
        np.concatenate([t, t + a]).reshape(2, 2, 3).cumsum(1)[:, 1]
    ),
    "i32(any(t > 1, 0)) + i32(all(t > 0, 1)) * 2": lambda a, t: (
        (t > 1).any(0) + (t > 0).all(1, keepdims=True) * 2
    ),
    "reshape(transpose(t), [2, 3])": lambda a, t: t.T.reshape(2, 3),
    "concat([t[:, 1:], load(t)[:, :1]], 1)": lambda a, t: np.roll(t, -1, 1),
    "t[1] + (t + 1)[0, 2] + broadcast(a[2], [2, 3])": lambda a, t: t[1] + t[0, 2] + 1 + a[2],
    "t[a[0] & 1] + t[1, a[1] & 1 +: 2][1]": lambda a, t: t[a[0] & 1] + t[1, (a[1] & 1) + 1],
    "t + total(a)": lambda a, t: t + np.where(a > 0, a, -1).sum(),
    "a[0] > 1 ? t[0] : t[1] * 2": lambda a, t: t[0] if a[0] > 1 else t[1] * 2,
}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("expression", VALUES)
def test_values(tmp_path, expression):
    a, t = draw([(3,), (2, 3)], -9, 9, edges=0.2)
    right = np.stack([np.broadcast_to(VALUES[expression](*pair), (2, 3)) for pair in zip(a, t)])
    given = right.astype(np.int32)
    given[1::2, 1, 2] ^= 1
    text = f"""{HELPERS}
    kernel k(a: i32[3], t: i32[2, 3], given: i32[2, 3])
        requires all(({expression}) == given) {{}}"""
    assert judge(tmp_path, text, [a, t, given]) == [True, False] * (DRAWS // 2)


CONDITIONS = {
    "all((a >= 0) & (a <= N)) && reduce_sum(a) == 4": lambda a, t: (a >= 0).all() and a.sum() == 4,
    "a[0] == 1 || !any(t[0] == 2) requires a[1] != 0": lambda a, t: (
        (a[0] == 1 or 2 not in t[0]) and a[1] != 0
    ),
    "!(all(a > 0) || a[0] < 0 || !all((t < 3) | (t < a)))": lambda a, t: (
        not ((a > 0).all() or a[0] < 0) and ((t < 3) | (t < a)).all()
    ),
    "all(a[1:] - a[:N - 1] >= 0)": lambda a, t: (np.diff(a) >= 0).all(),
    "distinct(a)": lambda a, t: is_distinct(a),
    "distinct(t, iota(i32[2, 3], 1) < reshape(a[:2], [2, 1]))": lambda a, t: is_distinct(
        t[np.arange(3) < a[:2, None]]
    ),
    # What has no result makes the clause false, unless the result does not need it.
    "6 / a[0] != 100": lambda a, t: a[0] != 0,
    "!(6 % a[0] == 100)": lambda a, t: a[0] != 0,
    "(i32.min + a[1]) / a[0] != 5": lambda a, t: a[0] != 0 and (a[0], a[1]) != (-1, 0),
    "1 << a[0] * 16 != 3": lambda a, t: a[0] in (0, 1),
    "t[a[0], a[1]] < 100": lambda a, t: 0 <= a[0] < 2 and 0 <= a[1] < 3,
    "all(a[a[0] +: 2] < 100)": lambda a, t: 0 <= a[0] < 2,
    "cumsum(6 / a)[t[0, 0]] < 9": lambda a, t: (
        0 <= t[0, 0] < 3 and a[: t[0, 0] + 1].all() and (6 // a[: t[0, 0] + 1]).sum() < 9
    ),
    "a[0] == 0 || 6 / a[0] > 2": lambda a, t: a[0] in (0, 1, 2),
    "a[0] < 0 || a[0] > 1 || t[a[0], 0] > 0": lambda a, t: a[0] not in (0, 1) or t[a[0], 0] > 0,
    "all((a == 0) | (6 / a > 2))": lambda a, t: np.isin(a, (0, 1, 2)).all(),
    "!any((a != 0) & (6 / a == 2))": lambda a, t: 3 not in a,
    "all(where(a > 1, 6 / a, 6 / t[0]) < 9)": lambda a, t: ((a > 1) | (t[0] != 0)).all(),
    "any(6 / a == 3)": lambda a, t: 2 in a,
    "!all(6 / a == 3)": lambda a, t: np.isin(a, (-1, 1, 3)).any(),
    "cumsum(6 / a)[1] < 100": lambda a, t: a[0] and a[1],
    "concat([6 / a, a], 0)[2 +: 2][0] < 100": lambda a, t: a[2],
    "where(6 / a[0] > 0, 1, 1) == 1": lambda a, t: a[0],
}


@pytest.mark.parametrize("clause", CONDITIONS)
def test_conditions(tmp_path, clause):
    text = f"{HELPERS} kernel k(a: i32[3], t: i32[2, 3]) requires {clause} {{}}"
    check(tmp_path, text, CONDITIONS[clause], draw([(3,), (2, 3)]))


def test_inputs_of_other_types(tmp_path):
    a, b, c = draw([(2,), (2,), (2,)], -2, 2)
    check(
        tmp_path,
        """kernel k(a: u32[2], b: i8[2], c: bool[2])
           requires all((a + 1 > 1) | c) && reduce_sum(b) < 0 && any(u32(b) != a) {}""",
        lambda a, b, c: ((a + 1 > 1) | c).all() and b.sum() < 0 and (u32(b) != a).any(),
        [u32(a), b.astype(np.int8), c > 0],
    )


def test_it_holds_on_each_device_for_its_own_part(tmp_path):
    check(
        tmp_path,
        """kernel k(a: i32[2], most: i32[1] replicated) devices [2, 2]
           requires reduce_sum(a) <= most[0] + 2 && a[0] != device_id(1) {}""",
        lambda a, most: (
            (a.reshape(4, 2).sum(1) <= most + 2).all() and (a[::2] != [0, 1, 0, 1]).all()
        ),
        draw([(8,), (1,)]),
    )


PICK = """
kernel pick(at: i32[1] in SMEM, x: f32[4, 8, 128]) -> (y: f32[8, 128])
    requires at[0] >= 0 && // no row is before the first
      at[0] < x.shape[0] {
  sync_copy(x[at[0]], y)
}
"""
TWO_PICKS = f"""{PICK}
program two(i: i32[1] in SMEM, j: i32[1] in SMEM, x: f32[4, 8, 128]) -> (y: f32[8, 128])
    requires i[0] == 1 || j[0] > i[0] {{
  for again in 2 {{ pick(j, x, y) }}
}}
"""


def test_a_program_takes_on_the_clauses_of_the_kernels_that_it_launches(tmp_path):
    i, j, x = draw([(1,), (1,), (1,)], -2, 6)
    check(
        tmp_path,
        TWO_PICKS,
        lambda i, j, x: (i == 1 or j > i) and 0 <= j < 4,
        [i, j, np.zeros((DRAWS, 4, 8, 128), np.float32)],
    )
    scope = report_of(tmp_path / "k.tes")["scope"]
    assert scope["inputs"] == "valid"
    assert scope["requires"] == (
        "(i[0] == 1 || j[0] > i[0]) && at[0] >= 0 && at[0] < x.shape[0] (with at = j)"
    )


def test_requires_is_still_a_name(tmp_path):
    check(
        tmp_path,
        """param requires = 1
           fn twice(requires) { return 2 * requires }
           kernel k(a: i32[1]) cores requires requires a[0] < twice(requires)
               { let b = requires }""",
        lambda a: a < 2,
        draw([(1,)]),
    )


@pytest.mark.parametrize("target", ["tpu_v5e", "gpu_h100"])
def test_a_clause_changes_nothing_that_ships(tmp_path, target):
    def compiled(name, clause):
        (tmp_path / "k.tes").write_text(
            f"""kernel k(n: i32[1] in SMEM, x: f32[64, 128]) -> (y: f32[64, 128]) {clause} {{
                  parallel i in n[0] {{ y[i * 8 +: 8] = x[i * 8 +: 8] * 2.0 }}
                }}"""
        )
        tessera("compile", tmp_path / "k.tes", "--target", target, "-o", tmp_path / name)
        files = {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}
        return {**files, "k.json": json.loads(files["k.json"])}

    plain = compiled("plain", "\n\n\n")  # the code holds the numbers of its lines
    assert plain["k.json"]["code_sha256"]
    other = compiled("with", "\n requires all(n >= 0)\n requires n[0] <= 8\n")
    assert "n[0] <= 8" in other["k.json"].pop("requires")
    assert other == plain


@pytest.mark.parametrize(
    "old, new, shows_it",
    [
        ("lengths >= 1", "lengths >= 0", lambda given: 0 in given["lengths"]),
        ("< CACHE_PAGES", "<= CACHE_PAGES", lambda given: 32 in np.ravel(given["table"])),
    ],
)
def test_the_paged_example_needs_each_bound(tmp_path, old, new, shows_it):
    source = Path("examples/tpu/paged_attention.tes")
    assert report_of(source)["scope"]["inputs"] == "valid"
    (tmp_path / "k.tes").write_text(source.read_text().replace(old, new))
    assert shows_it(report_of(tmp_path / "k.tes")["findings"][0]["counterexample"])
