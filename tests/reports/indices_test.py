"""Reports name each index of the loops around a fault, with the value that the source sees.

Each kernel stores out of bounds at one known value of its variables.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli
from tests.reports.proving import TILE, X, in_hbm, prove


def fail_if(condition, tile):
    tile[pl.ds(32 * condition.astype(np.int32), 1)] = jnp.zeros((1, 128))


def place(report):
    (finding,) = (each for each in report["findings"] if each["kind"] == "bounds")
    return finding["locations"][0]


def indices(report):
    found = [(index.get("name"), index["value"]) for index in place(report)["indices"]]
    assert report["findings"][0]["schedule"][0]["indices"] == place(report)["indices"]
    assert ", ".join(f"{n} = {v}" if n else f"step {v}" for n, v in found) in report["text"]
    return found


def test_a_grid_and_the_loops_inside_it():
    def kernel(x_hbm, o_hbm, tile):
        batch = pl.program_id(0)

        @pl.loop(10, 20, step=3)
        def _(row, batch=batch):
            def visit(column, total):
                is_here = (batch == 1) & (pl.program_id(1) == 2) & (row == 16)
                fail_if(is_here & (column == 5), tile)
                return total

            lax.fori_loop(3, row, visit, 0)

    report = prove(in_hbm(kernel, TILE, grid=(2, 3)))
    assert indices(report) == [("batch", 1), ("program_id(1)", 2), ("row", 16), ("column", 5)]
    assert place(report)["step"] == "program_id(0) = 1, program_id(1) = 2, step 2, step 5"


def test_a_grid_is_named_by_its_index_maps_also_under_vmap():
    def kernel(x_ref, o_ref, tile):
        fail_if(pl.program_id(1) == 3, tile)

    def mapped(x_ref, o_ref, tile):
        block = pl.program_id(1)
        fail_if(block == 3, tile)

    spec = pl.BlockSpec((8, 128), lambda head, block: (block, 0))
    options = {"grid": (1, 4), "in_specs": [spec], "out_specs": spec, "scratch_shapes": [TILE]}
    assert indices(prove(pl.pallas_call(kernel, X, **options))) == [("head", 0), ("block", 3)]
    batch = jax.ShapeDtypeStruct((2, *X.shape), X.dtype)
    assert indices(prove(jax.vmap(pl.pallas_call(mapped, X, **options)), batch))[2] == ("block", 3)


@pytest.mark.parametrize("unroll", [1, 2])
@pytest.mark.parametrize(("lower", "step"), [(0, 1), (1, 2)])
def test_each_copy_of_an_unrolled_body_has_its_own_index(unroll, lower, step):
    def kernel(x_hbm, o_hbm, tile):
        @pl.loop(lower, lower + 4 * step, step=step, unroll=unroll)
        def _(k):
            fail_if(k == 3, tile)

    assert indices(prove(in_hbm(kernel, TILE))) == [("k", 3)]


def test_loops_that_one_helper_runs_and_loops_with_no_index():
    def repeat(count, body):
        lax.fori_loop(0, count, body, None)

    def kernel(x_hbm, o_hbm, tile):
        def inner(chosen, j, _):
            fail_if(chosen & (j == 1), tile)

        def outer(i, _):
            def step(n):
                lax.fori_loop(0, 2, functools.partial(inner, (i == 2) & (n == 4)), None)
                return 2 * n

            lax.while_loop(lambda n: n * n < 50, step, 1)

        repeat(2, lambda other, _: fail_if(other < 0, tile))
        repeat(3, outer)

    assert indices(prove(in_hbm(kernel, TILE))) == [("i", 2), (None, 2), ("j", 1)]


@pytest.mark.parametrize(("rows", "target"), [(4, "tpu_v5e"), (4, "tpu_v5p"), (2, "tpu_v5p")])
def test_a_pipelines_grid_on_one_core_and_split_over_two(rows, target):
    spec = pl.BlockSpec((8, 128), lambda row, turn: (row, 0))

    def kernel(x_hbm, o_hbm, tile):
        def body(x_ref):
            is_last = (pl.program_id(0) == rows - 1) & (pl.program_id(1) == 2)
            fail_if(is_last, tile)

        semantics = (pltpu.PARALLEL, pltpu.ARBITRARY)
        pltpu.emit_pipeline(
            body, grid=(rows, 3), in_specs=[spec], core_axis=0, dimension_semantics=semantics
        )(x_hbm)

    cores = 2 if target == "tpu_v5p" else 1
    params = pltpu.CompilerParams(dimension_semantics=["parallel"])
    report = prove(in_hbm(kernel, TILE, grid=(cores,), compiler_params=params), target=target)
    assert indices(report)[-2:] == [("row", rows - 1), ("turn", 2)]
    assert place(report)["step"].endswith(f"step {3 * rows // cores - 1}")


def test_naming_an_index_does_not_make_a_proof_depend_on_the_inputs():
    def kernel(n_ref, o_ref):
        @pl.loop(1, n_ref[0], step=2, init_carry=0)
        def total(k, carry):
            return carry + k

        o_ref[0] = total

    def plain(n_ref, o_ref):
        o_ref[0] = lax.fori_loop(1, n_ref[0], lambda _, carry: carry + 1, 0)

    smem, n = pl.BlockSpec(memory_space=pltpu.SMEM), np.int32([5])
    scopes = [
        prove(pl.pallas_call(each, n, in_specs=[smem], out_specs=smem), n)["scope"]["inputs"]
        for each in (kernel, plain)
    ]
    assert scopes[0] == scopes[1]


def test_a_tes_kernel_in_text_html_and_json(tmp_path):
    (tmp_path / "k.tes").write_text("""
        kernel k(x: f32[8, 128] in VMEM) -> (y: f32[8, 128] in VMEM) {
          parallel p in 2 {
            for i in 2 { for j in 2..8 step 2 { y[i * j * 2 +: 1] = x[0 +: 1] } }
          }
        }""")
    report = cli.verify(tmp_path / "k.tes", "--html", tmp_path / "k.html")
    assert indices(report) == [("p", 0), ("i", 1), ("j", 4)]
    assert place(report)["step"] == "p = 0, step 1, step 4"
    assert (tmp_path / "k.html").read_text().count("p = 0, i = 1, j = 4") == 2


def test_unreached_branches_take_one_line_unless_they_are_asked_for(tmp_path):
    arms = "".join(f"  if n[0] == {i} {{ y[...] = x + {i}.0 }}\n" for i in range(1, 4))
    (tmp_path / "k.tes").write_text(
        "kernel k(n: i32[1] in SMEM, x: f32[8, 128] in VMEM) -> (y: f32[8, 128] in VMEM) {\n"
        f"  y[...] = x\n{arms}}}"
    )
    inputs = cli.input_flags(tmp_path, [np.int32([0]), np.zeros((8, 128), np.float32)])
    command = ["verify", tmp_path / "k.tes", "--target", "tpu_v5e", *inputs]
    lines = cli.tessera(*command).stdout.splitlines()
    assert [line for line in lines if "set reached" in line or "n[0] == 2" in line] == [
        "warning: no input set reached 3 branches, such as that at k.tes:3; "
        "--show-unreached lists them"
    ]
    assert cli.tessera(*command, "--show-unreached").stdout.count("reached this branch") == 3
    report = cli.verify(tmp_path / "k.tes", *inputs)
    assert len(report["scope"]["unreached_branches"]) == len(report["warnings"]) == 3
