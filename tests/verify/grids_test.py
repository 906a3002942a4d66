"""BlockSpec grids, whose copies Pallas leaves to the TPU compiler."""

import jax
import jax.numpy as jnp
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BLOCK = (8, 128)
ROWS = pl.BlockSpec(BLOCK, lambda i: (i, 0))
HBM = pl.BlockSpec(memory_space=pl.ANY)


def array(rows, columns=128):
    return jax.ShapeDtypeStruct((rows, columns), jnp.float32)


def semantics(*kinds):
    return pltpu.CompilerParams(dimension_semantics=kinds)


def report(fn, argument, target="tpu_v5e"):
    try:
        return tessera.verify(fn, argument, target=target)
    except tessera.VerificationError as error:
        return error.report


def texts(proof, kind):
    return [note["text"] for note in proof["scope"].get(kind, [])]


def copy(x, y):
    y[...] = x[...]


@pytest.mark.parametrize(("kind", "expected"), [("arbitrary", "ok"), ("parallel", "race")])
def test_a_dimension_that_is_summed_over_is_not_parallel(kind, expected):
    def kernel(x, y):
        @pl.when(pl.program_id(0) % 2 == 0)
        def _():
            y[...] = jnp.zeros_like(y)

        y[...] += x[...]

    total = pl.BlockSpec(BLOCK, lambda i: (0, 0))
    fn = pl.pallas_call(
        kernel, array(8), grid=4, in_specs=[ROWS], out_specs=total, compiler_params=semantics(kind)
    )
    assert report(fn, array(32), "tpu_v5p")["verdict"] == expected


@pytest.mark.parametrize(("shift", "expected"), [(0, "ok"), (1, "race")])
def test_a_grid_in_place_must_not_write_the_block_that_it_prefetches(shift, expected):
    shifted = pl.BlockSpec(BLOCK, lambda i: ((i + shift) % 4, 0))
    fn = pl.pallas_call(
        copy, array(32), grid=4, in_specs=[ROWS], out_specs=shifted, input_output_aliases={0: 0}
    )
    assert report(fn, array(32))["verdict"] == expected


@pytest.mark.parametrize(
    ("mask", "expected"), [(lambda m, v: jnp.where(m, v, 0), "ok"), (jnp.multiply, "uninit")]
)
def test_an_edge_blocks_padding_is_dropped_by_a_select_but_not_by_a_product(mask, expected):
    def kernel(x, y):
        rows = pl.program_id(0) * 8 + lax.broadcasted_iota(jnp.int32, BLOCK, 0)
        y[...] = mask(rows < 20, x[...])

    fn = pl.pallas_call(kernel, array(24), grid=3, in_specs=[ROWS], out_specs=ROWS)
    proof = report(fn, array(20))
    assert proof["verdict"] == expected
    assert all("is padding" in finding["message"] for finding in proof["findings"])


@pytest.mark.parametrize(("is_late", "expected"), [(False, "ok"), (True, "race")])
def test_a_copy_out_of_a_window_must_end_before_the_window_is_refilled(is_late, expected):
    def kernel(x, y, done):
        step = pl.program_id(0)
        out = pltpu.async_copy(x, y.at[pl.ds(step * 8, 8)], done)
        if is_late:
            pl.when(step == 3)(lambda: lax.fori_loop(0, 4, lambda *_: out.wait(), None))
        else:
            out.wait()

    scratch = [pltpu.SemaphoreType.DMA]
    fn = pl.pallas_call(
        kernel, array(32), grid=4, in_specs=[ROWS], out_specs=HBM, scratch_shapes=scratch
    )
    assert report(fn, array(32))["verdict"] == expected


def test_a_report_explains_the_copies_that_the_compiler_adds():
    def skips_a_step(x, y):
        pl.when(pl.program_id(0) != 2)(lambda: copy(x, y))

    fn = pl.pallas_call(skips_a_step, array(32), grid=4, in_specs=[ROWS], out_specs=ROWS)
    (finding,) = report(fn, array(32))["findings"]
    assert "an output's block is never read in" in finding["message"]
    place = finding["locations"][0]
    assert place["purpose"] == "the compiler's copy that writes a block of y back"
    assert place["source"].startswith("ROWS = pl.BlockSpec")
    store = finding["locations"][-1]
    assert store["message"] == "the last write to y before that is here"
    assert (store["source"].strip(), store["step"]) == ("y[...] = x[...]", "program_id(0) = 1")


@pytest.mark.parametrize("launch", [lambda fn: fn, lambda fn: lambda x: fn(x) + 1])
@pytest.mark.parametrize("wrong", ["in_specs", "out_specs"])
def test_a_block_out_of_bounds_is_reported_at_its_index_map(wrong, launch):
    def one_ahead(i):
        return i + 1, 0

    specs = {"in_specs": ROWS, "out_specs": ROWS, wrong: pl.BlockSpec(BLOCK, one_ahead)}
    fn = pl.pallas_call(
        copy, array(32), grid=4, in_specs=[specs["in_specs"]], out_specs=specs["out_specs"]
    )
    finding = report(launch(fn), array(32))["findings"][0]
    assert finding["kind"] == "bounds"
    assert "def one_ahead" in finding["locations"][0]["source"]


def test_a_kernel_that_no_line_launches_is_named_by_its_definition():
    def fills_half(x, y):
        pltpu.sync_copy(x.at[:4], y.at[:4])

    fn = pl.pallas_call(fills_half, array(8), in_specs=[HBM], out_specs=HBM)
    (remark,) = report(fn, array(8))["scope"]["remarks"]
    assert "def fills_half" in remark["source"]


@pytest.mark.parametrize("grid", [(2, 2, 2), (2, 3, 3), (3, 2, 3), (3, 3, 2)])
@pytest.mark.parametrize("kind", ["arbitrary", "parallel"])
def test_a_grid_is_proved_for_each_dimension_that_the_cores_could_split(kind, grid):
    def kernel(x, y):
        @pl.when(pl.program_id(2) == 0)
        def _():
            y[...] = jnp.zeros_like(y)

        y[...] += x[...]

    tiles = pl.BlockSpec(BLOCK, lambda i, j, k: (i, j))
    whole = array(8 * grid[0], 128 * grid[1])
    params = semantics("parallel", "parallel", kind)
    fn = pl.pallas_call(
        kernel, whole, grid=grid, in_specs=[tiles], out_specs=tiles, compiler_params=params
    )
    assert report(fn, whole, "tpu_v5e")["verdict"] == "ok"
    proof = report(fn, whole, "tpu_v5p")
    assert proof["verdict"] == ("race" if kind == "parallel" else "ok")
    assert texts(proof, "assumptions") == []
    if kind == "parallel" and grid != (3, 3, 2):  # there it is the likeliest split
        assert "the cores split program_id(2) of kernel" in proof["findings"][0]["notes"][-1]


@pytest.mark.parametrize(("host", "name"), [(lambda y: y, "y"), (jnp.transpose, "result")])
@pytest.mark.parametrize("steps", [3, 4])
def test_a_grid_that_is_too_short_is_remarked_on(steps, host, name):
    fn = pl.pallas_call(copy, array(32), grid=steps, in_specs=[ROWS], out_specs=ROWS)
    proof = report(lambda x: host(fn(x)), array(32))
    remark = f"part of the output {name} (HBM of device 0) is never written, and holds garbage"
    assert (proof["verdict"], texts(proof, "remarks")) == ("ok", [remark] * (steps < 4))


def test_summing_what_a_short_grid_leaves_out_is_a_finding():
    fn = pl.pallas_call(copy, array(32), grid=3, in_specs=[ROWS], out_specs=ROWS)
    assert report(lambda x: fn(x).sum(), array(32))["verdict"] == "uninit"


def test_rows_that_the_host_slices_off_need_not_be_written():
    fn = pl.pallas_call(copy, array(32), grid=3, in_specs=[ROWS], out_specs=ROWS)
    assert texts(report(lambda x: fn(x)[:24], array(32)), "remarks") == []
    assert len(texts(report(lambda x: fn(x)[:25], array(32)), "remarks")) == 1


def test_an_untouched_output_is_remarked_on_unless_it_is_dropped_or_aliases_an_input():
    def kernel(x, y, spare):
        pltpu.sync_copy(x, y)

    def remarks(keep, **options):
        fn = pl.pallas_call(kernel, [array(8)] * 2, in_specs=[HBM], out_specs=[HBM] * 2, **options)
        return texts(report(lambda x: fn(x)[:keep], array(8)), "remarks")

    assert remarks(2) == ["the output spare (HBM of device 0) is never written, and holds garbage"]
    assert remarks(1) == []
    assert remarks(2, input_output_aliases={0: 1}) == []
