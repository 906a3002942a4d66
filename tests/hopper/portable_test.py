"""Windows, slices and scratch mean on Hopper what they mean on a TPU."""

import numpy as np
import pytest

from tests.harness import cli
from tests.hopper import kernels

X = kernels.integers((48, 128), np.float32, limit=100)
IN_PLACE = "kernel k(x: f32[48, 128]) -> (y: f32[48, 128] aliases x) {{\n{}\n}}"


def changed(*parts):
    """X with each (rows, values) put in."""
    result = X.copy()
    for rows, values in parts:
        result[rows] = values
    return result


BODIES = {
    "window_is_older_than_a_store": (
        """parallel b in 3 { pipeline i in 1 (old = y[b * 16 +: 8]) {
             y[b * 16 +: 8] = -1.0
             y[b * 16 + 8 +: 8] = old
           } }""",
        np.concatenate([part for b in (0, 16, 32) for part in (-np.ones((8, 128)), X[b : b + 8])]),
    ),
    "window_that_stays_is_not_read_again": (
        "pipeline i in 3 (first = y[0 +: 8], out o = y[i * 8 +: 8]) { o[...] = first + 1.0 }",
        changed((np.s_[:24], np.tile(X[:8] + 1, (3, 1)))),
    ),
    "window_is_read_again_in_a_loop": (
        """pipeline i in 6 (a = y[i * 8 +: 8], out o = y[i * 8 +: 8]) {
             for j in 2 { o[...] = a + 1.0 }
           }""",
        X + 1,
    ),
    "output_is_written_back_after_the_step": (
        """parallel b in 1 { pipeline i in 1 (out o = y[0 +: 8]) {
             o[...] = 5.0
             y[8 +: 8] = y[0 +: 8]
             y[0 +: 8] = 6.0
           } }""",
        changed((np.s_[:8], 5), (np.s_[8:16], X[:8])),
    ),
    "padding_keeps_what_is_stored": (
        """pipeline i in 2 (inout o = y[i * 32 +: 32]) {
             o[...] = -1.0
             o[...] = o + reduce_sum(o, 0)
           }""",
        np.full_like(X, -33),
    ),
    "rows_of_a_grid_with_a_carried_sum": (
        """var sum = zeros(f32[8, 128])
           pipeline i in 2, j in 3 (a = y[i * 24 +: 8], out o = y[(i * 3 + j) * 8 +: 8]) {
             sum += a
             o[...] = sum
           }""",
        np.cumsum([X[:8]] * 3 + [X[24:32]] * 3, axis=0).reshape(X.shape),
    ),
    "split_steps_have_their_own_copies": (
        """pipeline i in 2, j in 3 (a = y[i * 24 +: 8], out o = y[(i * 3 + j) * 8 +: 8]) split i {
             o[...] = a + 1.0
           }""",
        np.concatenate([X[:8]] * 3 + [X[24:32]] * 3) + 1,
    ),
    "one_row": (
        "pipeline i in 3 (row = y[0], out o = y[i * 8 +: 8]) { o[...] = row + 1.0 }",
        changed((np.s_[:24], X[0] + 1)),
    ),
    "no_steps": (
        """parallel b in 1 {
             pipeline i in b (inout o = y[0 +: 8]) { o[...] = 1.0; y[0 +: 8] = 2.0 }
           }""",
        X,
    ),
    "window_ends_with_its_slice": (
        """let middle = y[8 : 32]
           pipeline i in 2 (inout o = middle[i * 16 +: 16]) { o[...] = o + 100.0 }""",
        changed((np.s_[8:32], X[8:32] + 100)),
    ),
    "neighbouring_slices_do_not_race": (
        """parallel b in 2, i in 2 {
             let half = y[b * 24 +: 24]
             half[i * 16 +: 16] += 1.0
           }""",
        X + 1,
    ),
    "scratch_crosses_two_parallels": (
        """scratch s: f32[48, 128]
           s[...] = 0.0
           parallel i in 6 { s[i * 8 +: 8] = f32(i) }
           parallel i in 6 { y[i * 8 +: 8] = s[(5 - i) * 8 +: 8] }""",
        5 - np.indices(X.shape)[0] // 8,
    ),
    "scratch_gathers_for_a_later_parallel": (
        """scratch s: f32[8, 128]
           s[...] = 0.0
           parallel i in 8 { s[i] = f32(i) }
           let total = reduce_sum(s, 0)
           parallel i in 6 { y[i * 8 +: 8] = total }""",
        np.full_like(X, 28),
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_both_families(tmp_path, name):
    body, expected = BODIES[name]
    source = kernels.write(tmp_path, IN_PLACE.format(body))
    np.testing.assert_array_equal(cli.run(source, tmp_path, inputs=[X])[0], expected)
    assert cli.verify(source)["verdict"] == "ok"
    kernels.check(source, tmp_path, [X], [expected])


@pytest.mark.parametrize("options", ["", "grid [1]"])
@pytest.mark.parametrize("end", [70, 71, 96])
def test_columns_end_with_their_slice(tmp_path, end, options):
    text = f"""kernel k(x: f32[48, 128]) -> (y: f32[48, 128] aliases x) {options} {{
      let left = y[:, 0 : {end}]
      for j in 2 {{ left[0 +: 8, j * 64 +: 64] += 1.0 }}
    }}"""
    expected = changed((np.s_[:8, :end], X[:8, :end] + 1))
    kernels.check(kernels.write(tmp_path, text), tmp_path, [X], [expected])


def test_a_product_reads_zeros_past_its_slices_and_writes_nothing(tmp_path):
    text = """kernel k(a: f16[128, 128], b: f16[128, 64], old: f32[128, 64])
        -> (c: f32[128, 64] aliases old) {
      let left = a[:, 0 : 96], right = b[0 : 96], top = c[0 : 104]
      parallel i in 2 {
        var acc = zeros(f32[64, 64])
        pipeline k in 2 (x = left[i * 64 +: 64, k * 64 +: 64], y = right[k * 64 +: 64]) {
          acc += dot(x, y)
        }
        top[i * 64 +: 64] = acc
      }
    }"""
    a, b = kernels.integers((128, 128), "float16", 1), kernels.integers((128, 64), "float16", 2)
    old = kernels.integers((128, 64), "float32", 3)
    expected = np.concatenate([kernels.product(a[:104, :96], b[:96]), old[104:]])
    kernels.check(kernels.write(tmp_path, text), tmp_path, [a, b, old], [expected])


@pytest.mark.parametrize(("rows", "verdict"), [(32, "ok"), (24, "bounds")])
def test_tma_must_stay_in_its_slice(tmp_path, rows, verdict):
    text = f"""kernel k(x: f32[48, 32]) -> (y: f32[48, 32] aliases x) grid [2] {{
      scratch s: f32[16, 32]
      s[...] = 1.0
      tma_store(s, y[0 : {rows}][block_id() * 16 +: 16])
      tma_store_wait()
    }}"""
    assert cli.verify(kernels.write(tmp_path, text), target="gpu_h100")["verdict"] == verdict


@pytest.mark.parametrize(
    "body",
    [
        "pipeline i in 4 (a = x[i * 256 +: 256], out o = y[i * 256 +: 256]) { o[...] = a * 2.0 }",
        "pipeline i in 4 (inout o = y[i * 256 +: 256]) { for j in 2 { o[...] += 1.0 } }",
        "pipeline i in 2 (a = x[0 +: 256], inout o = y[256 +: 256]) { o[...] += a }",
        "pipeline i in 2 (out a = y[i * 512 +: 256], out b = y[i * 512 + 256 +: 256]) {"
        " a[...] = 1.0; b[...] = 2.0 }",
    ],
)
def test_a_window_is_not_copied_without_need(tmp_path, body):
    """A copy of one of these would not fit in shared memory."""
    text = f"kernel k(x: f32[1024, 256]) -> (y: f32[1024, 256] aliases x) {{ {body} }}"
    kernels.compile_kernel(kernels.write(tmp_path, text), tmp_path)


@pytest.mark.parametrize(
    ("rows", "table", "verdict"), [(128, [1, 0], "ok"), (128, [1, 1], "bounds"), (64, [1, 1], "ok")]
)
def test_a_window_that_follows_a_table(tmp_path, rows, table, verdict):
    text = f"""kernel k(n: i32[2], x: f32[256, 256]) -> (y: f32[256, 256] aliases x) {{
      pipeline i in 2 (a = x[n[i] * {rows} +: {rows}], out o = y[n[i] * {rows} +: {rows}]) {{
        o[...] = a + 1.0
      }}
    }}"""
    source, x = kernels.write(tmp_path, text), kernels.integers((256, 256), np.float32)
    inputs = [np.int32(table), x]
    report = cli.verify(source, *cli.input_flags(tmp_path, inputs), target="gpu_h100")
    assert report["verdict"] == verdict
    if verdict == "ok":
        kernels.check(
            source, tmp_path, inputs, [x + np.isin(np.indices(x.shape)[0] // rows, table)]
        )


def test_a_copied_window_feeds_a_product(tmp_path):
    text = """kernel k(x: bf16[192, 64]) -> (y: bf16[192, 64] aliases x) {
      pipeline i in 3 (w = y[0 +: 64], inout o = y[i * 64 +: 64]) unpipelined {
        o[...] = bf16(dot(o, w))
      }
    }"""
    x = kernels.integers((192, 64), kernels.TYPES["bf16"], limit=1)
    kernels.check(kernels.write(tmp_path, text), tmp_path, [x], [kernels.product(x, x[:64])])


def test_each_warpgroup_has_its_own_copy(tmp_path):
    text = """kernel k(x: f32[48, 128]) -> (y: f32[48, 128] aliases x) warpgroups 2 {
      let own = warpgroup_id() * 8
      pipeline i in 1 (old = y[0 +: 8]) {
        sync_block()
        y[own +: 8] = 5.0
        y[own + 16 +: 8] = old
      }
    }"""
    expected = changed((np.s_[:16], 5), (np.s_[16:32], np.tile(X[:8], (2, 1))))
    kernels.check(kernels.write(tmp_path, text), tmp_path, [X], [expected])


def test_scratch_of_one_step_leaves_the_steps_parallel(tmp_path):
    body = """scratch s: f32[8, 128], table: f32[8, 128]
      table[...] = 2.0
      parallel i in 6 { s[...] = x[i * 8 +: 8]; y[i * 8 +: 8] = s * table }"""
    source = kernels.write(tmp_path, IN_PLACE.format(body))
    assert "warning" not in kernels.compile_kernel(source, tmp_path).stderr
    kernels.check(source, tmp_path, [X], [2 * X])


def test_a_counter_that_would_wrap_ends_its_loop(tmp_path):
    text = """kernel k(n: i32[1]) -> (y: i32[1]) {
      var steps = 0
      for i in n[0] - 5 .. n[0] step 4 { steps += 1 }
      y[0] = steps
    }"""
    kernels.check(kernels.write(tmp_path, text), tmp_path, [np.int32([2**31 - 1])], [[2]])
