"""One launch on several kinds of core, with signals and DMAs between them and across devices."""

import jax
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli
from tests.sparse_core.harness import CHIPS, proved_outputs, report, scalars, shape, vectors

ROWS = np.arange(2 * 4 * 16, dtype=np.int32).reshape(2, 4, 16)
REGULAR = pltpu.SemaphoreType.REGULAR(())
DMA = pltpu.SemaphoreType.DMA(())


def staging(fault=None, scalar_first=True):
    """A scalar subcore stages rows, its vector subcores double one each, and it sends them out."""
    scalar_mesh, vector_mesh = scalars(2), vectors(2, 4)

    def scalar(x_hbm, o_hbm, shared, _, filled, done, sem):
        core = jax.lax.axis_index("core")
        fill = pltpu.async_copy(x_hbm.at[core], shared, sem)
        if fault != "signals before the wait":
            fill.wait()
        for subcore in range(4):
            if fault == "forgets a subcore" and subcore == 3:
                continue
            peer = {
                "core": 1 - core if fault == "tells the other core" else core,
                "subcore": subcore + (fault == "counts from one"),
            }
            pl.semaphore_signal(filled, 1 + (fault == "signals twice"), device_id=peer)
        if fault == "signals before the wait":
            fill.wait()
        pl.semaphore_wait(done, 3 if fault == "waits for three" else 4)
        pltpu.sync_copy(shared, o_hbm.at[core])
        if fault == "waits for three":
            pl.semaphore_wait(done)

    def vector(_x, _o, shared, row, filled, done, _):
        subcore = jax.lax.axis_index("subcore")
        pl.semaphore_wait(filled)
        pltpu.sync_copy(shared.at[subcore], row)
        for half in (pl.ds(0, 8), pl.ds(8, 8)) if row_is_two_registers() else (pl.ds(0, 16),):
            row[half] *= 2
        pltpu.sync_copy(row, shared.at[subcore])
        pl.semaphore_signal(done, device_id={"core": jax.lax.axis_index("core")})

    scratch = [
        pltpu.VMEM_SHARED((4, 16), np.int32),
        pltpu.VMEM((16,), np.int32) @ vector_mesh,
        REGULAR @ vector_mesh,
        REGULAR @ scalar_mesh,
        DMA @ scalar_mesh,
    ]
    order = slice(None, None, 1 if scalar_first else -1)
    bodies, meshes = [scalar, vector][order], [scalar_mesh, vector_mesh][order]
    return pl.kernel(bodies, shape(2, 4, 16), mesh=meshes, scratch_types=scratch), (ROWS,)


def row_is_two_registers():
    return pltpu.get_tpu_info().sparse_core.num_lanes == 8


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("scalar_first", [True, False])
def test_scalar_and_vector_subcores_work_together(target, scalar_first):
    outputs = proved_outputs(lambda: staging(scalar_first=scalar_first), target, launches=2)
    np.testing.assert_array_equal(outputs, 2 * ROWS)


@pytest.mark.parametrize(
    "fault, verdict, named",
    [
        ("signals before the wait", "race", "shared"),
        ("tells the other core", "race", "shared"),
        ("waits for three", "race", "shared"),
        ("forgets a subcore", "deadlock", "subcore 3 of SparseCore"),
        ("signals twice", "leftover", "filled"),
        ("counts from one", "bounds", "subcore 4"),
    ],
)
@pytest.mark.parametrize("scalar_first", [True, False])
def test_faults_between_kinds_of_core(fault, verdict, named, scalar_first):
    found = report(lambda: staging(fault, scalar_first))
    assert found["verdict"] == verdict, found["text"]
    assert named in found["text"]


@pytest.mark.parametrize("waits_first", [True, False])
def test_a_race_names_the_wait_of_a_third_core_that_passes_too_soon(waits_first):
    """Two copies share a semaphore, and the vector subcore is told of the first."""

    def build():
        scalar_mesh, vector_mesh = scalars(), vectors()

        def scalar(x_hbm, _, shared, ready, sem):
            first, second = (pltpu.async_copy(x_hbm.at[i], shared.at[i], sem) for i in range(2))
            if waits_first:
                first.wait()
            pl.semaphore_signal(ready, device_id={"core": 0, "subcore": 0})
            if not waits_first:
                first.wait()
            second.wait()

        def vector(_x, o_hbm, shared, ready, _):
            pl.semaphore_wait(ready)
            pltpu.sync_copy(shared.at[0], o_hbm)

        scratch = [pltpu.VMEM_SHARED((2, 16), np.int32), REGULAR @ vector_mesh, DMA @ scalar_mesh]
        meshes = [scalar_mesh, vector_mesh]
        kernel = pl.kernel([scalar, vector], shape(16), mesh=meshes, scratch_types=scratch)
        return kernel, (ROWS[0],)

    found = report(build)
    assert found["verdict"] == "race"
    blame = "this wait of SparseCore 0 of device 0 on sem can pass on the bytes of other DMAs"
    assert (blame in found["text"]) == waits_first
    assert ("no wait puts" in found["text"]) != waits_first


@pytest.mark.parametrize("scalar_first", [True, False])
@pytest.mark.parametrize("row, verdict", [(3, "ok"), (4, "bounds")])
def test_control_is_followed_from_one_part_to_another(scalar_first, row, verdict):
    """The scalar subcore copies the input. Only the vector one's code shows that it is an index."""

    def build():
        scalar_mesh, vector_mesh = scalars(), vectors()

        def scalar(index_hbm, x_hbm, o_hbm, shared, index, ready):
            pltpu.sync_copy(index_hbm, shared)
            pl.semaphore_signal(ready, device_id={"core": 0, "subcore": 0})

        def vector(index_hbm, x_hbm, o_hbm, shared, index, ready):
            pl.semaphore_wait(ready)
            pltpu.sync_copy(shared, index)
            pltpu.sync_copy(x_hbm.at[index[...][0]], o_hbm)

        scratch = [
            pltpu.VMEM_SHARED((16,), np.int32),
            pltpu.VMEM((16,), np.int32) @ vector_mesh,
            REGULAR @ vector_mesh,
        ]
        order = slice(None, None, 1 if scalar_first else -1)
        bodies, meshes = [scalar, vector][order], [scalar_mesh, vector_mesh][order]
        launch = pl.kernel(bodies, shape(16), mesh=meshes, scratch_types=scratch)
        return launch, (np.full(16, row, np.int32), ROWS[0])

    found = report(build)
    assert found["verdict"] == verdict
    assert found["scope"]["inputs"] == "given"


def across_devices(fault=None):
    """Each scalar subcore sends rows to the next device's VMEM_SHARED, for the subcores there."""
    scalar_mesh, vector_mesh = scalars(2), vectors(2, 4)

    def scalar(x_hbm, o_hbm, shared, sent, received, filled):
        core, right = jax.lax.axis_index("core"), (jax.lax.axis_index("x") + 1) % 4
        copy = pltpu.async_remote_copy(x_hbm.at[core], shared, sent, received, device_id=right)
        copy.wait_send()
        if fault is None:
            copy.wait_recv()
        for subcore in range(4):
            peer = {"core": core, "subcore": subcore}
            if fault == "tells the receiver that it was sent":
                peer["x"] = right
            pl.semaphore_signal(filled, device_id=peer)
        if fault is not None:
            copy.wait_recv()

    def vector(x_hbm, o_hbm, shared, sent, received, filled):
        core, subcore = jax.lax.axis_index("core"), jax.lax.axis_index("subcore")
        pl.semaphore_wait(filled)
        pltpu.sync_copy(shared.at[subcore], o_hbm.at[core, subcore])

    scratch = [
        pltpu.VMEM_SHARED((4, 16), np.int32),
        DMA @ scalar_mesh,
        DMA @ scalar_mesh,
        REGULAR @ vector_mesh,
    ]
    launch = pl.kernel(
        [scalar, vector], shape(2, 4, 16), mesh=[scalar_mesh, vector_mesh], scratch_types=scratch
    )
    mesh = jax.sharding.Mesh(jax.devices()[:4], "x")
    sharded = jax.shard_map(
        launch, mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"), check_vma=False
    )
    return sharded, (np.arange(8 * 4 * 16, dtype=np.int32).reshape(8, 4, 16),)


def test_a_dma_into_another_devices_shared_memory():
    outputs = proved_outputs(across_devices, devices=4, launches=2)
    np.testing.assert_array_equal(outputs, np.roll(np.arange(8 * 4 * 16).reshape(8, 4, 16), 2, 0))


@pytest.mark.parametrize(
    "fault", ["signals before it is received", "tells the receiver that it was sent"]
)
def test_races_across_devices(fault):
    found = report(lambda: across_devices(fault), devices=4)
    assert found["verdict"] == "race" and "VMEM_SHARED of SparseCore" in found["text"]


def prefetch_for_tensor_core(is_awaited=True, rows=8):
    """A SparseCore starts to fill a TensorCore's VMEM, and a later kernel there waits for it."""
    make_mesh = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh  # JAX 0.12
    tensor_mesh = make_mesh(axis_name="tensor", num_cores=1)
    x = np.arange(rows * 256, dtype=np.int32).reshape(rows, 256)

    def start(x_hbm, tile, received, sent):
        pltpu.async_remote_copy(x_hbm, tile, sent, received, device_id={"tensor": 0}).wait_send()

    def finish(x_hbm, tile, received):
        copy = pltpu.make_async_copy(x_hbm, tile, received)
        if is_awaited:
            copy.wait()
        tile[...] += 1
        if not is_awaited:
            copy.wait()

    def function(x):
        results = pltpu.VMEM(x.shape, x.dtype) @ tensor_mesh, DMA @ tensor_mesh
        tile, received = pl.kernel(start, results, mesh=scalars(), scratch_types=[DMA])(x)
        tile = jax.new_ref(tile, memory_space=pltpu.VMEM @ tensor_mesh)
        received = jax.new_ref(received, memory_space=pltpu.SEMAPHORE @ tensor_mesh)
        pl.kernel(finish, mesh=tensor_mesh)(x, tile, received)
        return jax.freeze(tile)

    return function, (x,)


@pytest.mark.parametrize("target", CHIPS)
def test_a_sparse_core_fills_a_tensor_cores_memory(target):
    outputs = proved_outputs(prefetch_for_tensor_core, target)
    np.testing.assert_array_equal(outputs, np.arange(8 * 256).reshape(8, 256) + 1)
    assert report(lambda: prefetch_for_tensor_core(is_awaited=False), target)["verdict"] == "race"


def test_a_size_that_the_two_kinds_count_differently_is_not_guessed():
    found = report(lambda: prefetch_for_tensor_core(rows=12))
    assert found["verdict"] == "inconclusive" and "with padding" in found["text"]


# No release of JAX puts a TensorCore in a launch with the others yet, so this is Mosaic. A row goes
# from the TensorCore to the scalar subcore, and from there into the second vector subcore's VMEM.
OPERANDS = [
    ("x", "128xi32", "hbm", None),
    ("middle", "128xi32", "hbm", None),
    ("out", "128xi32", "hbm", None),
    ("row", "128xi32", "vmem", "sc_vector_subcore"),
    ("tensor_dma", "!tpu.dma_semaphore", "semaphore_mem", "tc"),
    ("scalar_dma", "!tpu.dma_semaphore", "semaphore_mem", "sc_scalar_subcore"),
    ("vector_dma", "!tpu.dma_semaphore", "semaphore_mem", "sc_vector_subcore"),
    ("go", "!tpu.semaphore", "semaphore_mem", "sc_scalar_subcore"),
]
STEPS = {
    "tc": [
        ("enqueue_dma", "x middle tensor_dma", "1, 0, 1, 1, 0, 0, 0"),
        ("wait_dma2", "tensor_dma x middle", "1, 1, 1, 0, 0"),
        ("sem_signal", "go one zero", "1, 1, 0, 1, 0"),
    ],
    "sc_scalar_subcore": [
        ("sem_wait", "go one", None),
        ("enqueue_dma", "middle scalar_dma row vector_dma zero one", "1, 1, 1, 1, 0, 1, 1"),
        ("wait_dma2", "scalar_dma row middle", "1, 1, 1, 0, 0"),
    ],
    "sc_vector_subcore": [
        ("wait_dma2", "vector_dma middle row", "1, 1, 1, 0, 0"),
        ("enqueue_dma", "row out vector_dma", "1, 0, 1, 1, 0, 0, 0"),
        ("wait_dma2", "vector_dma row out", "1, 1, 1, 0, 0"),
    ],
}


def mosaic_function(kind, steps):
    """Only the last core of its kind takes the steps."""
    types = {"zero": "i32", "one": "i32"}
    for name, elements, space, owner in OPERANDS:
        tag = "" if owner in (None, kind) else f", {owner}"
        types[name] = f"memref<{elements}, #tpu.memory_space<{space}{tag}>>"
    lines = []
    for op, operands, sizes in steps:
        names = operands.split()
        attribute = f"{{operandSegmentSizes = array<i32: {sizes}>}}" if sizes else ""
        values, signature = ", ".join("%" + n for n in names), ", ".join(map(types.get, names))
        lines.append(f'"tpu.{op}"({values}) {attribute} : ({signature}) -> ()')
    is_vector = kind == "sc_vector_subcore"
    semantics = "subcore_parallel" if is_vector else "core_parallel"
    parameters = ", ".join(f"%{name}: {types[name]}" for name, *_ in OPERANDS)
    body = "\n".join(lines)
    return f"""
      func.func @{kind}(%index: i32, {parameters}) attributes {{
          dimension_semantics = [#tpu.dimension_semantics<{semantics}>],
          iteration_bounds = array<i64: {1 + is_vector}>, scratch_operands = 5 : i64,
          tpu.core_type = #tpu.core_type<{kind}>}} {{
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %is_last = arith.cmpi eq, %index, {"%one" if is_vector else "%zero"} : i32
        scf.if %is_last {{
          {body}
        }}
        return
      }}"""


def three_kinds(folder, **changed):
    path = folder / "relay.mlir"
    functions = "".join(mosaic_function(kind, steps) for kind, steps in (STEPS | changed).items())
    path.write_text(f"module {{{functions}}}")
    return path


@pytest.mark.parametrize("target", CHIPS)
def test_all_three_kinds_in_one_launch(target, tmp_path):
    module = three_kinds(tmp_path)
    assert cli.verify(module, "--launches", "2", target=target)["verdict"] == "ok"
    row = np.arange(128, dtype=np.int32)
    np.testing.assert_array_equal(cli.run(module, tmp_path, inputs=[row], target=target)[1], row)


@pytest.mark.parametrize(
    "kind, order, verdict",
    [
        ("tc", [0, 2, 1], "race"),
        ("tc", [0, 1], "deadlock"),
        ("sc_scalar_subcore", [1, 0, 2], "race"),
        ("sc_vector_subcore", [1, 0, 2], "race"),
    ],
)
def test_each_kind_must_keep_its_order(kind, order, verdict, tmp_path):
    module = three_kinds(tmp_path, **{kind: [STEPS[kind][i] for i in order]})
    assert cli.verify(module, target="tpu_7x")["verdict"] == verdict


@pytest.mark.parametrize(
    "step, named",
    [
        (("sem_wait", "go one", None), "another kind of core's"),
        (("sem_signal", "go one", "1, 1, 0, 0, 0"), "does not say to which"),
        (("enqueue_dma", "row out tensor_dma", "1, 0, 1, 1, 0, 0, 0"), "which of them"),
        (("enqueue_dma", "x row tensor_dma", "1, 0, 1, 1, 0, 0, 0"), "which of them"),
    ],
)
def test_a_core_that_is_not_named_is_not_guessed(step, named, tmp_path):
    found = cli.verify(three_kinds(tmp_path, tc=[*STEPS["tc"], step]), target="tpu_7x")
    assert found["verdict"] == "inconclusive" and named in found["text"], found["text"]
