"""Seeded pipelines against a plain loop, and the faults that expansion must not hide."""

import itertools
import random

import numpy as np
import pytest

from tests.tpu import cases, steps

RANDOM = """
kernel walk(table: i32[{m}, {n}] in SMEM, count: i32[1] in SMEM,
            x: f32[{rows}, 128], old: f32[{m}, {out_rows}, 128])
    -> (y: f32[{m}, {out_rows}, 128] aliases old) cores target.cores {{
  {outer}(a = x[table[i, j] * 8 +: 8] buffers {reads},
          out o = y[i, j / {run} * 8 +: 8] buffers {writes}) {options} {{
    if j % {run} == 0 {{ o[...] = 0.0 }}
    o[...] += where(table[i, j] * 8 + iota(i32[8, 128], 0) < {rows}, a, 0.0)
  }}{close}
}}
"""


@pytest.mark.parametrize("seed", range(40))
def test_random_pipeline(seed, tmp_path):
    pick = random.Random(seed)
    m, n, run, rows = (
        pick.randint(1, 4),
        pick.randint(1, 7),
        pick.randint(1, 3),
        pick.randint(9, 32),
    )
    out_rows = -(-n // run) * 8 - pick.choice([0, 3])
    count = pick.choice([n, pick.randint(0, n)])
    extent = n if count == n else "count[0]"
    nested = pick.random() < 0.5
    source = RANDOM.format(
        outer=f"parallel i in {m} {{ pipeline j in {extent} "
        if nested
        else f"pipeline i in {m}, j in {extent} ",
        close=" }" if nested else "",
        options=("" if nested else "split i ") + pick.choice(["", "", "trace", "unpipelined"]),
        reads=pick.randint(1, 5),
        writes=pick.randint(1, 4),
        m=m,
        n=n,
        run=run,
        rows=rows,
        out_rows=out_rows,
    )
    table = np.random.default_rng(seed).integers(0, -(-rows // 8), (m, n), np.int32)
    x, old = cases.numbers(rows, 128), cases.numbers(m, out_rows, 128)
    padded, expected = np.pad(x, ((0, 8), (0, 0))), np.pad(old, ((0, 0), (0, 8), (0, 0)))
    for i, j in itertools.product(range(m), range(count)):
        block = expected[i, j // run * 8 :][:8]
        block[...] = (block if j % run else 0) + padded[table[i, j] * 8 :][:8]

    arguments = (tmp_path, steps.write(tmp_path, source), pick.choice(cases.ONE_AND_TWO_CORES), {})
    inputs = [table, np.int32([count]), x, old]
    assert steps.verify(*arguments, inputs)["verdict"] == "ok", source
    np.testing.assert_array_equal(steps.simulate(*arguments, inputs)[0], expected[:, :out_rows])


def faulty(pipeline, body, rows=64):
    return f"""kernel faulty(x: f32[{rows}, 128]) -> (y: f32[64, 128]) cores target.cores {{
  pipeline {pipeline} {{
    {body}
  }}
}}"""


WINDOWS = "a = x[i * 8 +: 8], out o = y[i * 8 +: 8]"
FAULTS = {
    "revisited output": (
        faulty(
            f"k in 2, i in 8 ({WINDOWS}) split i", "if k == 0 { o[...] = a } else { o[...] += a }"
        ),
        "uninit",
    ),
    "late block partly written": (
        faulty(f"i in 8 ({WINDOWS}) split i", "if i < 7 { o[...] = a } else { o[0 +: 4] = 0.0 }"),
        "uninit",
    ),
    "padding reaches the output": (
        faulty(f"i in 8 ({WINDOWS}) split i", "o[...] = a", 60),
        "uninit",
    ),
    "block past the end": (faulty(f"i in 8 ({WINDOWS}) split i", "o[...] = a", 52), "bounds"),
    "block before the start": (
        faulty("i in 8 (a = x[(i - 1) * 8 +: 8], out o = y[i * 8 +: 8]) split i", "o[...] = a"),
        "bounds",
    ),
    "two cores write one block": (
        faulty(f"k in 2, i in 8 ({WINDOWS}) split k", "o[...] = a"),
        "race",
    ),
    "iterations of parallel depend on each other": (
        """kernel faulty(x: f32[64, 128]) -> (y: f32[64, 128] aliases x) {
             parallel i in 7 { y[i * 8 + 8 +: 8] = x[i * 8 +: 8] }
           }""",
        "race",
    ),
    "prefetched and never awaited": (
        """kernel double(x: f32[64, 128]) -> (y: f32[64, 128]) {
             pipeline i in 8 (a = x[i * 8 +: 8] prefetched 1, out o = y[i * 8 +: 8]) { o[...] = a }
           }
           program faulty(x: f32[64, 128]) -> (y: f32[64, 128]) {
             let finish = prefetch(double, x, y)
             kernel other { sync_copy(x, y) }
           }""",
        "leftover",
    ),
    "input changed after its prefetch": (
        """kernel double(x: f32[64, 128]) -> (y: f32[64, 128]) {
             pipeline i in 8 (a = x[i * 8 +: 8] prefetched 1, out o = y[i * 8 +: 8]) { o[...] = a }
           }
           program faulty(x: f32[64, 128], w: f32[64, 128]) -> (y: f32[64, 128]) {
             scratch t: f32[64, 128]
             kernel first { sync_copy(x, t) }
             let finish = prefetch(double, t, y)
             kernel other { sync_copy(w, t) }
             finish()
           }""",
        "race",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_found(name, tmp_path):
    source, verdict = FAULTS[name]
    report = steps.verify(tmp_path, steps.write(tmp_path, source), "tpu_v5p")
    assert verdict in [finding["kind"] for finding in report["findings"]], report
