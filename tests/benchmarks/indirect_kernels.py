"""Moves 8,192 rows of 2,048 floats by their indices, on 32 vector subcores with pipelines."""

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc

ROWS, WIDTH, TABLE_ROWS = 8192, 2048, 131072
SUM_ROWS = 128  # of the sums in a SparseCore's VMEM_SHARED
WINDOW = 16  # rows


def pipeline(move, rows_hbm, ids_hbm, *, writes_rows):
    ids = pl.BlockSpec((WINDOW,), lambda i: (i,))
    rows = pl.BlockSpec((WINDOW, WIDTH), lambda i: (i, 0))
    pltpu.emit_pipeline(
        move,
        grid=(ROWS // WINDOW,),
        in_specs=[ids] if writes_rows else [ids, rows],
        out_specs=[rows] if writes_rows else [],
        core_axis_name=("core", "subcore"),
        dimension_semantics=(pltpu.PARALLEL,),
    )(ids_hbm, rows_hbm)


def gather(table, ids_hbm, out):
    pipeline(lambda ids, rows: pltpu.sync_copy(table.at[ids], rows), out, ids_hbm, writes_rows=True)


def scatter(x, ids_hbm, out):
    pipeline(lambda ids, rows: pltpu.sync_copy(rows, out.at[ids]), x, ids_hbm, writes_rows=False)


def scatter_add(x, ids_hbm, zeros, out, sums):
    def add(ids, rows):
        pltpu.sync_copy(rows, sums.at[ids], add=True)

    is_first = jax.lax.axis_index("subcore") == 0
    core = jax.lax.axis_index("core")
    pl.when(is_first)(lambda: pltpu.sync_copy(zeros, sums))
    plsc.subcore_barrier()
    pipeline(add, x, ids_hbm, writes_rows=False)
    plsc.subcore_barrier()
    pl.when(is_first)(lambda: pltpu.sync_copy(sums, out.at[core]))


def floats(*dims):
    return jax.ShapeDtypeStruct((*dims, WIDTH), np.float32)


def build(kernel="gather"):
    random = np.random.default_rng(0)
    mesh = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore")
    if kernel == "gather":
        ids = random.integers(TABLE_ROWS, size=ROWS, dtype=np.int32)
        return pl.kernel(gather, floats(ROWS), mesh=mesh), (floats(TABLE_ROWS), ids)
    if kernel == "scatter-add":
        ids = random.integers(SUM_ROWS, size=ROWS, dtype=np.int32)
        sums = [pltpu.VMEM_SHARED((SUM_ROWS, WIDTH), np.float32)]
        out = floats(mesh.num_cores, SUM_ROWS)
        launch = pl.kernel(scatter_add, out, mesh=mesh, scratch_types=sums)
        return launch, (floats(ROWS), ids, floats(SUM_ROWS))
    ids = random.permutation(ROWS).astype(np.int32)
    if kernel == "scatter with one index twice":
        ids[-1] = ids[0]
    return pl.kernel(scatter, floats(ROWS), mesh=mesh), (floats(ROWS), ids)
