"""Nothing turns an unwritten or out-of-range value into a sound one, but discarding it is fine."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax._src.pallas.mosaic import tpu_info
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli
from tests.machine.kernels import (
    HBM,
    SMEM,
    VMEM,
    call,
    expect_finding,
    line_of,
    shape,
    simulate,
    verify,
)

X = np.arange(16 * 128, dtype=np.float32).reshape(16, 128)


def rows(*dims):
    return jax.lax.broadcasted_iota(jnp.int32, dims, 0)


def verdict_of(folder, source, *flags, target="tpu_v5e"):
    (folder / "k.tes").write_text(source)
    return cli.verify(folder / "k.tes", *flags, target=target)["verdict"]


# --- Seeds ---


def drawing(steps):
    def kernel(out, seeds):
        seeds[0] = 7
        unwritten = seeds[1]
        out[...] = steps(seeds[0], unwritten, lambda: pltpu.prng_random_bits((8, 128)))

    return call(kernel, shape(8, 128, dtype=jnp.int32), [], scratch=[pltpu.SMEM((2,), jnp.int32)])


seed = pltpu.prng_seed
SOUND_DRAWS = {
    "seeded_again": lambda good, bad, draw: (seed(bad), seed(good), draw())[-1],
    "drawn_before": lambda good, bad, draw: (seed(good), draw(), seed(bad))[1],
    "masked": lambda good, bad, draw: (seed(bad), jnp.where(rows(8, 128) < 0, draw(), 0))[-1],
}
UNSOUND_DRAWS = {
    "second_word": lambda good, bad, draw: (seed(good, bad), draw())[-1],
    "second_draw": lambda good, bad, draw: (seed(bad + 1), draw(), draw())[-1],
}


@pytest.mark.parametrize("steps", SOUND_DRAWS)
def test_bits_of_an_unwritten_seed_that_are_not_used(steps):
    assert verify(drawing(SOUND_DRAWS[steps]))["verdict"] == "ok"


@pytest.mark.parametrize("steps", UNSOUND_DRAWS)
def test_bits_of_an_unwritten_seed(steps):
    expect_finding("uninit", line_of(drawing, "= seeds[1]"), drawing(UNSOUND_DRAWS[steps]))


def test_an_unwritten_seed_outlives_its_kernel():
    def sow(out, seeds):
        seed(seeds[0])
        out[...] = jnp.zeros_like(out)

    def draw(x, out):
        out[...] = x[...] + pltpu.prng_random_bits((8, 128))

    tile = shape(8, 128, dtype=jnp.int32)
    first = call(sow, tile, [], scratch=[pltpu.SMEM((1,), jnp.int32)])
    expect_finding("uninit", line_of(sow, "seeds[0]"), lambda: call(draw, tile, [VMEM])(first()))


# --- Vector loads out of range ---


def window(step):
    def kernel(at, x, out):
        taken = x[pl.ds(at[0], 8, step)]
        out[...] = jnp.where((rows(8, 128) >= at[1]) & (rows(8, 128) < at[2]), taken, -1)

    return call(kernel, shape(8, 128), [SMEM, VMEM])


@pytest.mark.parametrize(("first", "step"), [(13, 1), (-3, 1), (9, 2), (-5, 3), (16, 1)])
def test_only_the_rows_out_of_range_are_poison(first, step):
    indices = first + step * np.arange(8)
    inside = (indices >= 0) & (indices < len(X))
    low, high = inside.argmax(), inside.argmax() + inside.sum()
    at = np.int32([first, low, high])
    assert verify(window(step), at, X)["verdict"] == "ok"
    expected = np.where(inside[:, None], X[indices % len(X)], -1)
    np.testing.assert_array_equal(simulate(window(step), at, X), expected)

    one_more = at + np.int32([0, -1, 0] if low else [0, 0, 1])
    expect_finding("bounds", line_of(window, "taken ="), window(step), one_more, X)
    with pytest.raises(tessera.VerificationError, match="out of bounds"):
        simulate(window(step), one_more, X)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("sync_copy(x, a[8 +: 8])", "", "ok"),
        ("sync_copy(x, a[0 +: 8])", "", "uninit"),
        ("start(copy(x, a[8 +: 8], done))", "wait(copy(x, a[8 +: 8], done))", "race"),
        # The rows past the slice are discarded, whatever else happens to them.
        ("a[...] = 0.0; start(copy(x, a[16 +: 8], done))", "wait(copy(x, a[:8], done))", "ok"),
    ],
)
def test_the_rows_in_range_are_read(tmp_path, before, after, verdict):
    source = f"""kernel k(x: f32[8, 128]) -> (y: f32[16, 128] in VMEM) {{
      scratch a: f32[24, 128], done: dma_sem
      {before}
      let head = annotate(a[0 +: 16], no_bank_conflict = true)
      for i in 1..2 {{ y[...] = where(iota(i32[16, 128], 0) < 8, head[i * 8 +: 16], 0.0) }}
      {after}
    }}"""
    assert verdict_of(tmp_path, source) == verdict


# --- Padding ---


def rounding(dtype, dims, size, promise):
    """Copies `size` indices of the first dimension, which is promised to be a multiple."""

    def kernel(n, x, out):
        part = pl.ds(0, pl.multiple_of(n[0], promise))
        pltpu.sync_copy(x.at[part], out.at[part])

    array = shape(*dims, dtype=dtype)
    return call(kernel, array, [SMEM, HBM], HBM), np.int32([size]), array


@pytest.mark.parametrize(
    ("dtype", "dims"),
    [
        (jnp.float32, (35, 128)),
        (jnp.float32, (3, 128)),
        (jnp.bfloat16, (1, 128)),
        (jnp.bfloat16, (17, 128)),
        (jnp.int8, (2, 128)),
        (jnp.float32, (200,)),
        (jnp.bfloat16, (300,)),
        (jnp.float32, (3, 8, 128)),
    ],
)
def test_a_promise_reaches_as_far_as_jax_says_that_the_array_is_padded(dtype, dims, monkeypatch):
    with monkeypatch.context() as patch:
        chip = tpu_info.get_tpu_info_for_chip(tpu_info.ChipVersion.TPU_V5E, 1)
        patch.setattr(tpu_info, "get_tpu_info", lambda: chip)
        tile = tpu_info.infer_tiling(shape(*dims, dtype=dtype))[0]
    padded = -(-dims[0] // tile) * tile
    assert verify(*rounding(dtype, dims, padded, padded))["verdict"] == "ok"
    beyond = padded + 1
    expect_finding("bounds", line_of(rounding, "sync_copy"), *rounding(dtype, dims, beyond, beyond))


@pytest.mark.parametrize(
    ("source", "target", "verdict"),
    [
        ("x[0, 32 +: n]", "y[32 +: n]", "ok"),
        ("x[0, 32 +: n]", "z[32 +: n]", "uninit"),
        ("x[0, 0 +: 20][16 +: n]", "y[0 +: n]", "bounds"),
        ("x[32 +: n, 0]", "y[0 +: n]", "bounds"),
    ],
)
def test_padding_follows_only_the_rows_of_a_whole_array(tmp_path, source, target, verdict):
    text = f"""kernel k(x: f32[35, 35, 128]) -> (y: f32[35, 128], z: f32[40, 128]) {{
      for i in 1..2 {{ let n = multiple_of(i * 8, 8); sync_copy({source}, {target}) }}
    }}"""
    assert verdict_of(tmp_path, text) == verdict


# --- assume_unwritten, and what controls leave to be found, in the language ---

LIVE = "iota(i32[8, 128], 0) < used[0]"


def pooled(body):
    return f"""kernel k(used: i32[1] in SMEM, pool: f32[8, 128] in VMEM) -> (
        y: f32[8, 128] in VMEM) {{
      {body}
    }}"""


@pytest.mark.parametrize(
    ("body", "used", "verdict"),
    [
        (f"y[...] = pool * f32({LIVE})", 5, "uninit"),
        (f"y[...] = pool * f32({LIVE})", 8, "ok"),
        (f"y[...] = where({LIVE}, pool, 0.0)", 5, "ok"),
        (f"y[...] = where({LIVE} + 1, pool, 0.0)", 5, "uninit"),
        ("y[...] = 0.0", 9, "bounds"),
    ],
)
def test_stale_rows(tmp_path, body, used, verdict):
    source = pooled(f"assume_unwritten(pool[used[0] +: 8 - used[0]]); {body}")
    inputs = cli.input_flags(tmp_path, [np.int32([used]), X[:8]])
    assert verdict_of(tmp_path, source, *inputs) == verdict


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p", "gpu_h100"])
def test_stale_rows_of_a_portable_kernel_change_nothing_that_ships(tmp_path, target):
    source = """param STALE = true, ROWS = 32
    kernel k(x: f32[32, 128]) -> (y: f32[ROWS, 128]) {
      if STALE { assume_unwritten(x[16 +: 16]) }
      parallel i in ROWS / 8 { y[i * 8 +: 8] = x[i * 8 +: 8] }
    }"""
    assert verdict_of(tmp_path, source, target=target) == "uninit"
    report = cli.verify(tmp_path / "k.tes", "-D", "ROWS=16", target=target)
    assert report["verdict"] == "ok"
    assert [place["text"] for place in report["scope"]["assumptions"]] == ["assume_unwritten"]
    shipped = []
    for stale in ("true", "false"):
        flags = "--target", target, "-D", f"STALE={stale}", "-o", stale
        cli.tessera("compile", "k.tes", *flags, cwd=tmp_path)
        shipped.append((tmp_path / stale / ("k.ptx" if "gpu" in target else "k.mlir")).read_bytes())
    assert shipped[0] == shipped[1]


def test_stale_rows_that_are_written_first(tmp_path):
    source = """kernel k(x: f32[16, 128], new: f32[8, 128]) -> (
        cache: f32[16, 128] aliases x, y: f32[16, 128]) {
      assume_unwritten(cache[8 +: 8])
      if FILL { sync_copy(new, cache[8 +: 8]) }
      sync_copy(cache, y)
    }
    param FILL = true"""
    assert verdict_of(tmp_path, source, "--launches", "2") == "ok"
    assert verdict_of(tmp_path, source, "-D", "FILL=false") == "uninit"


def test_stale_pages_of_a_huge_cache_take_no_memory(tmp_path):
    source = """param PAGE = 0
    kernel k(cache: f32[500000, 32, 128]) -> (y: f32[32, 128]) {
      assume_unwritten(cache[3:])
      sync_copy(cache[PAGE], y)
    }"""
    for page, verdict in ((2, "ok"), (3, "uninit"), (499999, "uninit")):
        flags = "-D", f"PAGE={page}", "--max-memory", 64 << 20, "--launches", 2
        assert verdict_of(tmp_path, source, *flags) == verdict


def test_assuming_an_output_unwritten_does_not_clear_it(tmp_path):
    body = "scratch acc: f32[8, 128]; y[...] = acc; assume_unwritten(y)"
    assert verdict_of(tmp_path, pooled(body)) == "uninit"


@pytest.mark.parametrize(("early", "verdict"), [("true", "race"), ("false", "ok")])
def test_the_load_that_assume_replaces_is_still_checked(tmp_path, early, verdict):
    source = """param EARLY = true
    kernel k(n: i32[1]) -> (y: f32[8, 128] in VMEM) {
      scratch count: i32[1] in SMEM, done: dma_sem
      start(copy(n, count, done))
      if !EARLY { wait(copy(n, count, done)) }
      for i in assume(count[0], when_verifying = 2) { y[...] = 1.0 }
      if EARLY { wait(copy(n, count, done)) }
    }"""
    assert verdict_of(tmp_path, source, "-D", f"EARLY={early}") == verdict


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p", "gpu_h100"])
def test_assume_of_a_loaded_value_in_a_portable_kernel(tmp_path, target):
    source = """kernel k(n: i32[2] in SMEM, x: f32[32, 128]) -> (y: f32[32, 128]) {
      parallel b in 2 {
        var total = assume(x[0 +: 16], when_verifying = 0.0)
        pipeline i in assume(n[0], when_verifying = 2) (
            a = x[assume(n[1], when_verifying = i) * 16 +: 16]) {
          total += a
        }
        y[b * 16 +: 16] = total
      }
    }""".replace(" in SMEM", "" if "gpu" in target else " in SMEM")
    assert verdict_of(tmp_path, source, target=target) == "ok"
