"""Reports call buffers and semaphores what the user's source does."""

import dataclasses
import functools
import re
import warnings
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu import paged_attention

from tests.reports.proving import ANY, DMA, TILE, TensorCoreMesh, X, in_hbm, objects, prove

RAW = r"allocations|window_ref|sem_(recv|send)s|(array|input|output|scratch)\d|args\[|refs\[|@\d"
ROWS = pl.BlockSpec((8, 128), lambda i: (i, 0))


def early_read(source, target, buffer, semaphore):
    """Copies `source` to `target`, but reads `buffer` before the first copy has ended."""
    copy = pltpu.make_async_copy(source, buffer, semaphore)
    copy.start()
    buffer[...] += 1
    copy.wait()
    pltpu.sync_copy(buffer, target)


def story(report):
    """All that the findings say in their own words."""
    parts = [(each["locations"], each["schedule"]) for each in report["findings"]]
    told = [part for places, events in parts for part in places + events]
    return "".join(f"{part.get('message') or part['action']} \n" for part in told)


def expect(report, name, *others):
    assert objects(report) == {name}, report["text"]
    for other in others:
        assert re.search(rf"(from|to|on) {re.escape(other)}(\[\S*\])?[ ,]", story(report))
    assert not re.search(RAW, story(report))


def unpacking(*refs):
    x_hbm, o_hbm, stage, done = refs
    early_read(x_hbm, o_hbm, stage, done)


def unpacking_in_steps(*args):
    x_hbm, *args = args
    _, stage = args[:2]
    done = args[2]
    early_read(x_hbm, args[0], stage, done)


def only_using(*refs):
    count = len(refs) - 2
    (x_hbm, o_hbm), (stage, done) = refs[:count], refs[count:]

    def fetch():
        return pltpu.make_async_copy(x_hbm.at[:8], stage.at[:8], done)

    fetch().start()
    stage[...] = jnp.zeros(X.shape)
    fetch().wait()
    pltpu.sync_copy(stage, o_hbm)


def forwarding(*args):
    def inner(x_hbm, o_hbm, stage, done):
        copy = pltpu.async_copy(x_hbm, stage, done)
        stage[...] = jnp.zeros(X.shape)
        copy.wait()
        pltpu.sync_copy(stage, o_hbm)

    inner(*args)


def with_options(scale, x_hbm, o_hbm, stage, done, *, shift):
    early_read(x_hbm, o_hbm, stage, done)


def scoped(x_hbm, o_hbm, *unused):
    def body(*scratch):
        stage, done = scratch
        early_read(x_hbm, o_hbm, stage, done)

    pl.run_scoped(body, TILE, DMA)


def scoped_by_keyword(x_hbm, o_hbm, *unused):
    pl.run_scoped(lambda stage, done: early_read(x_hbm, o_hbm, stage, done), stage=TILE, done=DMA)


@pytest.mark.parametrize(
    "kernel",
    [
        unpacking,
        unpacking_in_steps,
        only_using,
        forwarding,
        functools.partial(with_options, 2, shift=1),
        scoped,
        scoped_by_keyword,
    ],
)
def test_however_a_kernel_takes_its_references(kernel):
    expect(prove(in_hbm(kernel, TILE, DMA)), "stage", "x_hbm", "done")


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Scratch:
    stage: object
    done: object


def test_trees_of_references():
    def in_a_class(x_hbm, o_hbm, state):
        early_read(x_hbm, o_hbm, state.stage, state.done)

    def in_a_tuple(x_hbm, o_hbm, state):
        stage, done = state
        early_read(x_hbm, o_hbm, stage, done)

    expect(prove(in_hbm(in_a_class, Scratch(TILE, DMA))), "state.stage", "state.done")
    expect(prove(in_hbm(in_a_tuple, (TILE, DMA))), "stage", "done")


def test_a_name_that_stands_for_several_references_names_none():
    def kernel(x_hbm, o_hbm, *tiles):
        for tile in tiles:
            pltpu.sync_copy(tile, o_hbm)

    assert objects(prove(in_hbm(kernel, TILE, TILE))) == {"tiles[1]"}


def test_a_reference_made_inside_a_kernel():
    def kernel(x_ref, o_ref):
        total = jax.empty_ref(jax.core.ShapedArray(X.shape, X.dtype), memory_space=pltpu.VMEM)
        o_ref[...] = total[...]

    expect(prove(pl.pallas_call(kernel, X)), "total")


def test_a_kernel_that_closes_over_references():
    def program(x):
        table = jax.new_ref(x)
        result = jax.new_ref(2 * x)

        @pl.kernel(out_type=X, mesh=mesh, scratch_types=[TILE, DMA])
        def kernel(x_hbm, o_hbm, stage, done):
            early_read(table, result, stage, done)
            pltpu.sync_copy(x_hbm, o_hbm)

        return kernel(x + 1), result[...]

    mesh = TensorCoreMesh(axis_name="core", num_cores=1)
    expect(prove(program), "stage", "table", "done")
    mesh = TensorCoreMesh(axis_name="core", num_cores=2)
    assert objects(prove(program, target="tpu_v5p")) == {"stage", "result", "o_hbm"}


def test_core_map():
    def program(x):
        x_hbm, o_hbm = jax.new_ref(x), jax.new_ref(0 * x)
        mesh = TensorCoreMesh(axis_name="core", num_cores=2)

        @pl.core_map(mesh, scratch_shapes=[TILE, DMA])
        def _(stage, done):
            early_read(x_hbm, o_hbm, stage, done)

        return o_hbm[...]

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        report = prove(program, target="tpu_v5p")
    assert objects(report) == {"stage", "o_hbm"}
    assert "from x_hbm to stage, on done" in story(report)


def two_pipelines(x_hbm, o_hbm, spare_hbm):
    """Each reads the window of its output, which nothing has written."""

    def add(x_ref, o_ref):
        o_ref[...] += x_ref[...]

    def scale(o_ref):
        o_ref[...] *= 2

    pltpu.emit_pipeline(add, grid=(4,), in_specs=[ROWS], out_specs=[ROWS])(x_hbm, o_hbm)
    pltpu.emit_pipeline(scale, grid=(4,), out_specs=[ROWS])(spare_hbm)


PIPELINES = pl.pallas_call(two_pipelines, (X, X), in_specs=[ANY], out_specs=(ANY, ANY))


def test_a_pipelines_windows_and_semaphores():
    assert objects(prove(PIPELINES)) == {"o_hbm_window", "spare_hbm_window"}

    def in_place(x_hbm, o_hbm):
        def copy(x_ref, o_ref):
            o_ref[...] = x_ref[...]

        backwards = pl.BlockSpec((8, 128), lambda i: (3 - i, 0))
        pltpu.sync_copy(x_hbm, o_hbm)
        pltpu.emit_pipeline(copy, grid=(4,), in_specs=[ROWS], out_specs=[backwards])(o_hbm, o_hbm)

    report = prove(in_hbm(in_place))
    expect(report, "o_hbm")
    assert re.search(
        r"from o_hbm\[\S+ to o_hbm_window\[\d\], on o_hbm_window_in_sem", story(report)
    )


@pytest.mark.parametrize(
    ("waived", "left"),
    [
        ("allocations[1].window_ref", {"spare_hbm_window"}),
        ("allocations[0].window_ref", {"o_hbm_window"}),
        ("o_hbm_window", {"spare_hbm_window"}),
        ("allocations", set()),
    ],
)
def test_a_waiver_may_use_the_raw_name(waived, left):
    assert objects(prove(PIPELINES, waivers=[f"uninit on {waived}"])) == left


def test_a_raw_name_covers_only_what_has_it():
    def first(*refs):
        x_hbm, o_hbm, stage, done = refs
        early_read(x_hbm, o_hbm, stage, done)

    def second(x_hbm, o_hbm, stage, done):
        early_read(x_hbm, o_hbm, stage, done)

    def program(x):
        return in_hbm(second, TILE, DMA)(in_hbm(first, TILE, DMA)(x))

    assert objects(prove(program)) == {"stage", "stage#2"}
    assert objects(prove(program, waivers=["race on refs[2]"])) == {"stage"}
    assert objects(prove(program, waivers=["race on stage"])) == {"stage#2"}


def test_the_raw_name_of_one_semaphore_among_several():
    def kernel(*refs):
        x_ref, o_ref, ready = refs
        o_ref[...] = x_ref[...]
        pl.semaphore_signal(ready.at[0])
        pl.semaphore_signal(ready.at[1])

    call = pl.pallas_call(kernel, X, scratch_shapes=[pltpu.SemaphoreType.REGULAR((2,))])
    assert objects(prove(call, waivers=["leftover on refs[2][0]"])) == {"ready[1]"}


def racing_in_hbm(x_hbm, o_hbm, stage, done):
    copy = pltpu.async_copy(x_hbm, stage, done)
    pltpu.sync_copy(o_hbm.at[:8], x_hbm.at[:8])
    copy.wait()
    pltpu.sync_copy(stage, o_hbm)


def test_arrays_that_a_kernel_sees_only_reshaped():
    launch = in_hbm(racing_in_hbm, TILE, DMA)
    flat = jax.ShapeDtypeStruct((4, 8, 128), X.dtype)

    def from_an_input(params):
        return launch(params["keys"].reshape(X.shape))

    def from_the_host(x):
        scores = pl.pallas_call(lambda x_ref, y_ref: y_ref.set(x_ref[...]), flat)(x)
        return launch(scores.reshape(X.shape))

    assert objects(prove(from_an_input, {"keys": flat})) == {"params['keys']"}
    assert objects(prove(from_an_input, {"keys": flat}, waivers=["race on array0"])) == set()
    assert objects(prove(from_the_host, flat)) == {"y_ref"}


def test_the_results_of_host_ops():
    def half(x_ref, y_ref):
        y_ref[:16] = x_ref[:16]

    def program(x):
        flipped = pl.pallas_call(half, X)(x)[::-1]
        return flipped, {"across": pl.pallas_call(half, X)(x + 1).T}

    texts = [warning["text"] for warning in prove(program)["warnings"]]
    names = {re.search(r"output (\S+)", text)[1] for text in texts}
    assert names == {"flipped", "result[1]['across']"}


def test_a_shipped_kernel_that_does_not_wait():
    queries = jax.ShapeDtypeStruct((1, 8, 128), np.float32)
    pages = jax.ShapeDtypeStruct((1, 4, 16, 128), np.float32)
    attention = functools.partial(paged_attention.paged_attention, pages_per_compute_block=2)
    descriptor = paged_attention.paged_attention_kernel.MultiPageAsyncCopyDescriptor

    def load_at_once(self):
        return self._vmem_buffer[...].reshape(-1, 128)

    with mock.patch.object(descriptor, "wait_and_get_loaded", load_at_once):
        report = prove(attention, queries, pages, pages, np.int32([64]), np.int32([[0, 1, 2, 3]]))
    assert {"k_vmem_buffer", "v_vmem_buffer"} <= objects(report)
    assert not re.search(RAW, story(report))


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_copy_from_a_selected_reference_misnames_nothing(is_remote):
    def kernel(*refs):
        first, second, _, tile, sent, received = (refs[i] for i in range(6))
        source = pl.select_ref(jnp.int32(0), first, second)
        if is_remote:
            copy = pltpu.async_remote_copy(source, tile, sent, received, 0, pl.DeviceIdType.LOGICAL)
        else:
            copy = pltpu.async_copy(source, tile, sent)
        tile[...] += 1
        copy.wait()

    launch = pl.pallas_call(kernel, X, in_specs=[ANY] * 2, scratch_shapes=[TILE, DMA, DMA])
    report = prove(launch, X, X)
    assert objects(report) == {"tile"}, report["text"]
    assert not re.search("from (source|tile|sent)|to sent", story(report))
