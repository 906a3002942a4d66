"""Kernels on vector subcores: what ships is what Pallas writes, and planted faults are found.

kernels_test.py proves and runs the same cases on a v5p.
"""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.interpreters import mlir
from jax._src.lib import tpu
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

from src.runtime import tessera_jax
from tests.harness import cli
from tests.tpu import cases, steps

CASES = {Path(case.source).stem: case for case in cases.ON_VECTOR_SUBCORES}
CHIPS = {"tpu_v5p": ("TPU v5p", 2), "tpu_v6e": ("TPU v6 lite", 1), "tpu_7x": ("TPU7x", 1)}


@pytest.mark.parametrize("target", ["tpu_v6e", "tpu_7x"])
@pytest.mark.parametrize("name", CASES)
def test_is_proved_and_matches_numpy(name, target, tmp_path):
    case = CASES[name]
    report = steps.verify(tmp_path, case.source, target, case.params, case.inputs)
    assert report["verdict"] == "ok", report["text"]
    (output,) = steps.simulate(tmp_path, case.source, target, case.params, case.inputs)
    np.testing.assert_array_equal(output, case.reference(*case.inputs))


@pytest.mark.parametrize("name", CASES)
def test_what_ships_computes_the_same(name, tmp_path):
    case = CASES[name]
    path = steps.compile_to(tmp_path, case.source, "tpu_7x", case.params)
    (output,) = cli.run(
        path.with_suffix(".mosaic.mlir"), tmp_path, inputs=case.inputs, target="tpu_7x"
    )
    np.testing.assert_array_equal(output, case.reference(*case.inputs))


def mesh(**counts):
    return plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore", **counts)


def pallas_embedding(table, ids):
    def kernel(table, ids, rows):
        pltpu.emit_pipeline(
            lambda wanted, found: pltpu.sync_copy(table.at[wanted], found),
            grid=(ids.shape[0] // 128,),
            in_specs=[pl.BlockSpec((128,), lambda i: (i,))],
            out_specs=[pl.BlockSpec((128, 128), lambda i: (i, 0))],
            core_axis_name=("core", "subcore"),
            dimension_semantics=(pltpu.PARALLEL,),
        )(ids, rows)

    rows = jax.ShapeDtypeStruct((*ids.shape, 128), table.dtype)
    return pl.kernel(kernel, rows, mesh=mesh())(table, ids)


def pallas_segment_sum(x, ids):
    def kernel(x, ids, sums, total, rows, places):
        lanes = plsc.get_sparse_core_info().num_lanes
        me = jax.lax.axis_index("subcore")

        @pl.when(me == 0)
        def _():
            @pl.loop(0, 8)
            def _(row):
                @pl.loop(0, 128, step=lanes)
                def _(column):
                    rows[row, pl.ds(column, lanes)] = jnp.zeros(lanes, jnp.int32)

            pltpu.sync_copy(rows, total)

        plsc.subcore_barrier()
        pltpu.sync_copy([x.at[pl.ds(me * 8, 8)], ids.at[pl.ds(me * 8, 8)]], [rows, places])
        pltpu.sync_copy(rows, total.at[places], add=True)
        plsc.subcore_barrier()
        pl.when(me == 0)(lambda: pltpu.sync_copy(total, sums))

    sums = jax.ShapeDtypeStruct((8, 128), jnp.int32)
    spaces = [(pltpu.VMEM_SHARED, (8, 128)), (pltpu.VMEM, (8, 128)), (pltpu.VMEM, (8,))]
    scratch = [space(shape, jnp.int32) for space, shape in spaces]
    subcores = mesh(num_cores=1, num_subcores=4)
    return pl.kernel(kernel, sums, mesh=subcores, scratch_types=scratch)(x, ids)


REGISTERS = """let LANES = target.subcore_lanes
kernel k(x: i32[8, 128]) -> (y: i32[8, 128]) on vector_subcore {
  scratch v: i32[8, 128]
  sync_copy(x, v)
  for i in 8 { v[i, i +: LANES] += iota(i32[LANES], 0) }
  sync_copy(v, y)
}"""


def pallas_registers(x):
    def kernel(x, y, v):
        lanes = plsc.get_sparse_core_info().num_lanes
        pltpu.sync_copy(x, v)

        @pl.loop(0, 8)
        def _(i):
            v[i, pl.ds(i, lanes)] += jnp.arange(lanes)

        pltpu.sync_copy(v, y)

    scratch = [pltpu.VMEM(x.shape, x.dtype)]
    return pl.kernel(kernel, x, mesh=mesh(num_cores=1, num_subcores=1), scratch_types=scratch)(x)


def lower(function, shapes, target):
    device = jax.sharding.AbstractDevice(*CHIPS[target], "tpu")
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device)):
        return jax.export.export(jax.jit(function), platforms=["tpu"])(*shapes).mlir_module()


def outline(stablehlo):
    """The config, and once jaxlib has upgraded and verified the module, its function's attributes
    and the form of each op that moves data, waits or is a register's."""
    (config,), (body,) = steps.configs(stablehlo), steps.bodies(stablehlo)
    del config["custom_call_config"]["body"]
    forms = set()

    def attributes(op):
        return {name: str(op.attributes[name]) for name in op.attributes if name != "sym_name"}

    def note(op):
        if re.search("dma|barrier|load|store|iota", op.name):
            types = [str(value.type) for value in (*op.operands, *op.results)]
            forms.add(str((op.name, attributes(op), types)))
        return ir.WalkResult.ADVANCE

    with mlir.make_ir_context() as context:
        tpu.register_dialect(context)
        context.allow_unregistered_dialects = True
        module = ir.Module.parse(body)
        PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(module.operation)
        assert module.operation.verify()
        module.operation.walk(note)
        return config, attributes(module.body.operations[0].operation), forms


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize(
    ("source", "pallas"),
    [
        (CASES["embedding"].source, pallas_embedding),
        (CASES["subcore_segment_sum"].source, pallas_segment_sum),
        (None, pallas_registers),
    ],
)
def test_ships_as_pallas_does(source, pallas, target, tmp_path):
    path = steps.compile_to(tmp_path, source or steps.write(tmp_path, REGISTERS), target)
    kernel = tessera_jax.load_compiled(path.with_suffix(".json"))
    config, function, forms = outline(path.read_text())
    their_config, their_function, their_forms = outline(lower(pallas, kernel.inputs, target))
    assert config == their_config
    assert function == their_function
    if any("'tpu.wait_dma'" in form for form in their_forms):  # newer than the version that ships
        forms, their_forms = ({f for f in fs if "wait_dma" not in f} for fs in (forms, their_forms))
    assert forms and forms <= their_forms
    # Pallas loads what a store replaces, whether it is used or not.
    assert all("tpu.vector_load" in form for form in their_forms - forms)
    assert steps.configs(lower(kernel, kernel.inputs, target)) == steps.configs(path.read_text())


WAIT = "      wait(copy(table[wanted[last * BLOCK +: BLOCK]], found[last], landed[last]))\n"
LEAVE = "      sync_copy(found[last], rows[(first + step - 1) * BLOCK +: BLOCK])\n"
FAULTS = {
    "wait dropped": ("subcore_lookup", WAIT, "", "race"),
    "wait too late": ("subcore_lookup", WAIT + LEAVE, LEAVE + WAIT, "race"),
    "indices refilled early": ("subcore_lookup", "wanted[slot * BLOCK", "wanted[0", "race"),
    "other slot leaves": ("subcore_lookup", "copy(found[last]", "copy(found[1 - last]", "race"),
    "other slot awaited": ("subcore_lookup", "landed[last]", "landed[1 - last]", "race"),
    "one share for both cores": ("subcore_lookup", "core_id() * num_subcores() + ", "", "race"),
    "block off by one": (
        "subcore_lookup",
        "ids[(first + step)",
        "ids[(first + step + 1)",
        "bounds",
    ),
    "table too short": ("embedding", "table[wanted]", "table[:32][wanted]", "bounds"),
    "no split": ("embedding", " split i", "", "race"),
    "no gather": ("embedding", "sync_copy(table[wanted], found)", "", "uninit"),
    "adds to a fresh block": ("embedding", "found)", "found, add = true)", "uninit"),
    "scatters overwrite": ("subcore_segment_sum", ", add = true", "", "race"),
    "adds before the clearing": ("subcore_segment_sum", "subcore_barrier() // cleared", "", "race"),
    "reads before the adds": ("subcore_segment_sum", "subcore_barrier() // complete", "", "race"),
    "barrier for one": (
        "subcore_segment_sum",
        "sync_copy(total, sums)",
        "subcore_barrier(); sync_copy(total, sums)",
        "deadlock",
    ),
    "index off by one": ("subcore_permute", "y[to]", "y[to + 1]", "bounds"),
    "two rows in one place": ("subcore_permute", "y[to]", "y[to / 2]", "race"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_found(fault, tmp_path):
    name, right, wrong, kind = FAULTS[fault]
    case = CASES[name]
    text = Path(case.source).read_text()
    assert right in text
    source = steps.write(tmp_path, text.replace(right, wrong))
    report = steps.verify(tmp_path, source, "tpu_7x", case.params, case.inputs)
    assert kind in {finding["kind"] for finding in report["findings"]}, report["text"]


def test_the_proof_needs_the_ids(tmp_path):
    case = CASES["embedding"]
    report = steps.verify(tmp_path, case.source, "tpu_7x", case.params)
    assert report["verdict"] == "inconclusive"
    assert "ids" in report["text"]


def source(body, arguments="x: f32[64, 256]"):
    """The body is line 3."""
    return f"""kernel k({arguments}) -> (y: f32[64, 256]) on vector_subcore subcores 2 {{
  scratch v: f32[8, 256], line: f32[64], ids: i32[8], common: f32[8, 256] in VMEM_SHARED
  {body}
}}"""


PREFETCHED = """kernel k(x: f32[64, 128]) -> (y: f32[64, 128]) on vector_subcore {
  // Its first block would have to stay in the subcore's VMEM.
  pipeline i in 8 (a = x[i * 8 +: 8] prefetched 1, out o = y[i * 8 +: 8]) { o[...] = a }
}
program p(x: f32[64, 128]) -> (y: f32[64, 128]) { let finish = prefetch(k, x, y); finish() }"""
ERRORS = [
    (source("v[...] = common"), ":3:.*common is in VMEM_SHARED, which a subcore cannot load"),
    (source("common[...] = v"), ":3:.*common is in VMEM_SHARED"),
    (source("v[...] = x[:8]"), ":3:.*x is in ANY .HBM., which a core cannot load"),
    (source("ids[...] = iota(i32[8], 0)"), r":3:.*tpu_7x is i32\[16\], not i32\[8\]"),
    (source("v[:, :8] = dot(v, v, transpose_b = true)"), ":3:.*dot cannot be compiled"),
    (source("line[0] = reduce_sum(line)"), ":3:.*a reduction cannot be compiled"),
    (source("line[...] = sin(line)"), ":3:.*sin cannot be compiled for a vector subcore"),
    (source("sync_copy(x[4 +: 8], line[:8])", "x: f32[64]"), ":3:.*is 4, .* a multiple of 8"),
    (source("sync_copy(x[ids, 64 +: 128], v[:, :128])"), ":3:.*is 64, .* a multiple of 128"),
    (
        source("scratch thin: f32[8, 64]; sync_copy(x[ids], thin)", "x: f32[64, 64]"),
        ":3:.*a gather from x moves rows of a multiple of 128 columns, and these have 64",
    ),
    (
        source("scratch half: bf16[8, 128]; sync_copy(x[ids], half)", "x: bf16[64, 128]"),
        ":3:.*elements of 32 bits, and these have 16",
    ),
    (source("", "n: i32[1] in SMEM"), ":1:.*n is in SMEM, which each of the kernel's 2 vector"),
    (PREFETCHED, ":3:.*cannot be prefetched"),
]


@pytest.mark.parametrize(("text", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_is_refused(text, message, tmp_path):
    result = steps.try_compile(tmp_path, steps.write(tmp_path, text), "tpu_7x")
    assert result.returncode == 2
    assert re.search(message, result.stderr), result.stderr


def test_a_copy_cannot_outlive_its_kernel_here_or_in_pallas(tmp_path):
    text = """program p(x: f32[8, 128]) -> (y: f32[8, 128]) {
      scratch done: dma_sem
      kernel begin on vector_subcore { start(copy(x, y, done)) }
      kernel end { wait(copy(x, y, done)) }
    }"""
    result = steps.try_compile(tmp_path, steps.write(tmp_path, text), "tpu_7x")
    assert result.returncode == 2
    assert "done would outlive the kernel" in result.stderr

    def begin():
        return pl.kernel(lambda sem: None, pltpu.SemaphoreType.DMA(()), mesh=mesh())()

    with pytest.raises(ValueError, match="Invalid kernel type for semaphore"):
        lower(begin, (), "tpu_7x")


def test_without_subcores_the_body_runs_once_on_each_core(tmp_path):
    text = """kernel k() -> (y: i32[2, 8]) on vector_subcore cores 2 {
      scratch v: i32[8]
      v[...] = 10 * core_id() + num_subcores()
      sync_copy(v, y[core_id()])
    }"""
    path = steps.write(tmp_path, text)
    assert steps.verify(tmp_path, path, "tpu_v6e")["verdict"] == "ok"
    np.testing.assert_array_equal(steps.simulate(tmp_path, path, "tpu_v6e"), [[[1] * 8, [11] * 8]])


def test_a_program_mixes_subcores_and_the_tensor_core(tmp_path):
    text = """program p(table: f32[16, 128], ids: i32[24]) -> (y: f32[24, 128]) {
      scratch rows: f32[24, 128]
      kernel pick on vector_subcore cores 2 subcores 2 {
        pipeline i in 3 (wanted = ids[i * 8 +: 8], out found = rows[i * 8 +: 8]) split i {
          sync_copy(table[wanted], found)
        }
      }
      kernel negate { parallel i in 3 { y[i * 8 +: 8] = -rows[i * 8 +: 8] } }
    }"""
    path = steps.write(tmp_path, text)
    table, ids = inputs = [cases.numbers(16, 128), cases.indices(24, 16)]
    assert steps.verify(tmp_path, path, "tpu_v5p", {}, inputs)["verdict"] == "ok"
    (y,) = steps.simulate(tmp_path, path, "tpu_v5p", {}, inputs)
    np.testing.assert_array_equal(y, -table[ids])
    configs = steps.configs(steps.compile_to(tmp_path, path, "tpu_v5p").read_text())
    assert [config.get("device_type") for config in configs] == ["DEVICE_TYPE_SPARSECORE", None]


def test_names_that_the_language_has_gained_can_be_a_source_s_own(tmp_path):
    text = """let VMEM_SHARED = 2
    fn subcore_id() { return 3 }
    kernel k() -> (y: i32[1] in SMEM) {
      let subcores = 5, num_subcores = 7
      run_on_first_core { y[0] = VMEM_SHARED * subcore_id() * subcores * num_subcores }
    }"""
    (y,) = steps.simulate(tmp_path, steps.write(tmp_path, text), "tpu_v5e")
    assert y == 210
