"""What stands around the kernels: host ops, sharding, aliases, dynamic grids."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from tests.harness import cli
from tests.pallas.exported import export, split

verify = functools.partial(tessera.verify, target="tpu_v5e")
simulate = functools.partial(tessera.simulate, target="tpu_v5e")
ANY = pl.BlockSpec(memory_space=pl.ANY)
X = np.arange(32 * 256, dtype=np.float32).reshape(32, 256)


def like(x):
    return jax.ShapeDtypeStruct(x.shape, x.dtype)


def add_one(x, **options):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] + 1

    return pl.pallas_call(kernel, out_shape=like(x), **options)(x)


def check(fn, expected, *args, target="tpu_v5e"):
    tessera.verify(fn, *args, target=target)
    outputs = tessera.simulate(fn, *args, target=target)
    jax.tree.map(np.testing.assert_array_equal, outputs, expected)


def test_host_ops_before_between_and_after_kernels():
    def fn(x, unused):
        y = add_one(jnp.sort(-x, axis=1).T + jnp.arange(32))
        return {"sum": add_one(y.reshape(32, 256) * 2).sum(0), "y": y, "x": x}

    y = np.sort(-X, axis=1).T + np.arange(32) + 1
    check(fn, {"sum": (y.reshape(32, 256) * 2 + 1).sum(0), "y": y, "x": X}, X, np.int32(3))


@pytest.mark.parametrize("spec", [P("x", "y"), P(("y", "x")), P(None, "x"), P()])
def test_sharding_on_a_mesh_of_rank_two(spec):
    mesh = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("x", "y"))

    def on_mesh(function, spec):
        return jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)

    def program(add):
        def local(x):
            index = lax.axis_index("x") * 2 + lax.axis_index("y") if spec == P("x", "y") else 0
            shifted = lax.ppermute(lax.psum(x, "y") + index, "x", [(0, 1), (1, 0)])
            return add(shifted)

        return lambda x: on_mesh(add, P("y"))(on_mesh(local, spec)(x * 2)) - 1

    check(program(add_one), jax.jit(program(lambda x: x + 1))(X), X)


def test_an_aliased_operand_that_is_used_again_is_copied():
    check(lambda x: (add_one(x, input_output_aliases={0: 0}), x * 2), (X + 1, X * 2), X)


def test_an_optimization_barrier_stays_in_the_dataflow(tmp_path):
    def fn(x):
        first, later = lax.optimization_barrier((add_one(x), x * 2))
        return first, add_one(later, input_output_aliases={0: 0})

    check(fn, (X + 1, X * 2 + 1), X)
    steps = split(export(tmp_path, fn, X))[0]["program"]["steps"]
    makers = {port["value"]: step for step in steps for port in step["results"]}
    first, second = (step for step in steps if step["kind"] == "launch")
    barrier = makers[second["operands"][0]["value"]]
    assert first in [makers[port["value"]] for port in barrier["operands"]]


def test_devices_without_a_mesh_are_not_taken_for_one(tmp_path):
    text = jax.export.export(jax.jit(add_one), platforms=["tpu"])(X).mlir_module()
    source = tmp_path / "partitioned.mlir"
    source.write_text(text.replace("num_partitions = 1", "num_partitions = 2"))
    report = cli.verify(source)
    assert (report["verdict"], "several devices" in report["text"]) == ("inconclusive", True)


def test_an_aliased_output_is_the_inputs_memory():
    def fn(x, aliases):
        def kernel(x_hbm, o_hbm, tile, other, sems):
            tile[...] = jnp.zeros_like(tile)
            store = pltpu.async_copy(tile, o_hbm.at[:8], sems.at[0])
            pltpu.async_copy(x_hbm, other, sems.at[1]).wait()
            store.wait()

        scratch = [pltpu.VMEM(x.shape, x.dtype)] * 2 + [pltpu.SemaphoreType.DMA((2,))]
        return pl.pallas_call(
            kernel,
            like(x),
            in_specs=[ANY],
            out_specs=ANY,
            scratch_shapes=scratch,
            input_output_aliases=aliases,
        )(x)

    verify(functools.partial(fn, aliases={}), X[:8])
    with pytest.raises(tessera.VerificationError, match="race on x_hbm"):
        verify(functools.partial(fn, aliases={0: 0}), X[:8])


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p"])
def test_edge_blocks_on_a_parallel_grid(target):
    block = pl.BlockSpec((8, 128), lambda i, j: (i, j))
    params = pltpu.CompilerParams(dimension_semantics=("parallel", "arbitrary"))
    fn = functools.partial(
        add_one, grid=(3, 2), in_specs=[block], out_specs=block, compiler_params=params
    )
    check(fn, X[:20, :200] + 1, X[:20, :200], target=target)


def test_two_cores_that_share_an_output_block_race():
    params = pltpu.CompilerParams(dimension_semantics=("parallel",))
    fn = functools.partial(add_one, grid=(2,), compiler_params=params)
    verify(fn, X)
    with pytest.raises(tessera.VerificationError, match="race on o_ref"):
        verify(fn, X, target="tpu_v5p")


def gather_rows(table, count, x):
    spec = pltpu.PrefetchScalarGridSpec(
        1,
        (count,),
        [pl.BlockSpec((8, 128), lambda i, table: (table[i], 0))],
        pl.BlockSpec((8, 128), lambda i, table: (0, 0)),
    )

    def kernel(table_ref, x_ref, o_ref):
        @pl.when(pl.program_id(0) == 0)
        def _():
            o_ref[...] = jnp.zeros_like(o_ref)

        o_ref[...] += x_ref[...]

    return pl.pallas_call(kernel, like(x[:8]), grid_spec=spec)(jnp.cumsum(table), x + 1)


def test_a_dynamic_grid_with_an_index_table_from_the_host():
    x = X[:, :128]
    check(gather_rows, x[8:16] + x[24:] + 2, np.int32([1, 2, 5]), np.int32(2), x)
    with pytest.raises(tessera.VerificationError) as raised:
        verify(gather_rows, np.int32([1, 2, 5]), np.int32(3), x)
    assert raised.value.report["verdict"] == "bounds"


def test_what_control_does_not_read_is_only_a_shape():
    cache = jax.ShapeDtypeStruct((1 << 24, 128), jnp.float32)  # 8 GiB
    verify(gather_rows, np.int32([1, 2, 5]), np.int32(3), cache)
    with pytest.raises(tessera.InconclusiveError):
        verify(gather_rows, jax.ShapeDtypeStruct((3,), jnp.int32), np.int32(3), cache)


@pytest.mark.parametrize("waits", [True, False])
def test_a_dma_from_one_kernel_to_the_next(waits):
    def start(x, y, sem):
        pltpu.make_async_copy(x, y, sem).start()

    def finish(x, y, sem, out):
        if waits:
            pltpu.make_async_copy(x, y, sem).wait()

    def fn(x):
        semaphore = pl.BlockSpec(memory_space=pltpu.SEMAPHORE)
        shapes = like(x), pltpu.SemaphoreType.DMA(())
        y, sem = pl.pallas_call(start, shapes, in_specs=[ANY], out_specs=(ANY, semaphore))(x)
        return pl.pallas_call(
            finish,
            like(x),
            in_specs=[ANY, ANY, semaphore],
            out_specs=ANY,
            input_output_aliases={1: 0},
        )(x, y, sem)

    if waits:
        check(fn, X, X)
        verify(fn, X, launches=2)
        return
    with pytest.raises(tessera.VerificationError):
        verify(fn, X)


@pytest.mark.parametrize(
    "dtype",
    [
        jnp.bool_,
        jnp.int4,
        jnp.uint8,
        jnp.int16,
        jnp.uint32,
        jnp.bfloat16,
        jnp.float8_e4m3fn,
        jnp.float8_e5m2,
        jnp.float4_e2m1fn,
    ],
)
def test_types_come_back_as_they_went_in(dtype):
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...]

    x = (X % 5).astype(dtype)
    output = simulate(pl.pallas_call(kernel, like(x)), x, target="tpu_v6e")
    assert output.dtype == x.dtype
    assert output.tobytes() == x.tobytes()


@pytest.mark.parametrize(
    "target, expected",
    [("tpu_v4", (4, 2)), ("tpu_v5e", (5, 1)), ("tpu_v6e", (6, 1)), ("tpu_7x", (7, 1))],
)
def test_the_kernel_sees_the_targets_chip(target, expected):
    seen = []

    def kernel(o_ref):
        device = jax.devices()[0]
        seen.append((pltpu.get_tpu_info().generation, device.num_cores))
        assert str(expected[0]) in device.device_kind
        assert device.platform == jax.default_backend() == "tpu"
        o_ref[...] = jnp.zeros_like(o_ref)

    verify(pl.pallas_call(kernel, like(X)), target=target)
    assert set(seen) == {expected}
    assert (jax.devices()[0].device_kind, jax.devices()[0].platform) == ("cpu", "cpu")


def test_a_report_names_the_very_load_and_its_callers():
    def load_when(tile, condition, o_ref):
        @pl.when(condition)
        def _():
            o_ref[...] = tile[...]  # racing

    def kernel(x_hbm, o_ref, tile, sem):
        tile[...] = jnp.zeros_like(tile)
        o_ref[...] = tile[...]
        copy = pltpu.async_copy(x_hbm, tile, sem)  # racing
        load_when(tile, pl.program_id(0) == 0, o_ref)  # caller
        copy.wait()

    scratch = [pltpu.VMEM(X.shape, X.dtype), pltpu.SemaphoreType.DMA]
    with pytest.raises(tessera.VerificationError) as raised:
        verify(
            pl.pallas_call(kernel, like(X), grid=(1,), in_specs=[ANY], scratch_shapes=scratch), X
        )

    def marked(word):
        lines = enumerate(Path(__file__).read_text().splitlines(), 1)
        return {number for number, line in lines if line.endswith(f"# {word}")}

    assert cli.lines_named(raised.value.report) >= marked("racing")
    assert (
        f"in load_when, called from tests/pallas/programs_test.py:{min(marked('caller'))}"
        in str(raised.value)
    )


def test_each_launch_and_core_has_its_own_copy_of_an_smem_input():
    def kernel(count, o_ref):
        count[0] += 1
        o_ref[...] = jnp.full(o_ref.shape, count[0] * pl.num_programs(0))

    def fn(count):
        call = pl.pallas_call(
            kernel,
            jax.ShapeDtypeStruct((32, 128), jnp.int32),
            grid=(4,),
            in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM)],
            out_specs=pl.BlockSpec((8, 128), lambda i: (i, 0)),
            compiler_params=pltpu.CompilerParams(dimension_semantics=("parallel",)),
        )
        return call(count)[::8, 0], call(count)[::8, 0]

    check(fn, (np.int32([44, 48, 44, 48]),) * 2, np.int32([10]), target="tpu_v5p")


def test_a_loop_that_never_ends_is_not_proved(tmp_path):
    source = tmp_path / 'endless "ü".py'
    source.write_text(
        "import jax\nfrom jax.experimental import pallas as pl\n"
        "def kernel(o):\n"
        "  jax.lax.while_loop(lambda i: i >= 0, lambda i: (pl.debug_check(i >= 0, 'x'), i)[1], 0)\n"
        "  o[...] = jax.numpy.zeros_like(o)\n"
        "def build(): return pl.pallas_call(kernel, jax.ShapeDtypeStruct((8, 128), 'int32')), ()\n"
    )
    report = cli.verify(source, "--max-steps=100000")
    assert report["verdict"] == "inconclusive"
    assert "jax.lax.while_loop" in report["text"]


def test_an_approximate_top_k_on_the_host_is_exact():
    x = X % 253
    check(lambda x: add_one(lax.approx_max_k(x, 8)[0]), np.sort(x)[:, :-9:-1] + 1, x)


def test_a_mesh_that_was_made_and_set_beforehand():
    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] + pltpu.get_tpu_info().generation

    mesh = jax.make_mesh((4,), ("x",))
    call = pl.pallas_call(kernel, like(X[:8]))
    fn = jax.shard_map(call, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False)
    x = jax.device_put(X, jax.NamedSharding(mesh, P("x")))
    check(fn, X + 5, x)
    with jax.set_mesh(mesh):
        check(fn, X + 6, x, target="tpu_v6e")
