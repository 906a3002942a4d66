"""A kernel that is not modelled hides no finding in the others, and causes none."""

import functools
import json
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from tessera import _installation
from tessera._export import mosaic

from tests.pallas import exported

X = np.ones((8, 128), np.float32)
TILE = jax.ShapeDtypeStruct(X.shape, X.dtype)
INDEX = jax.ShapeDtypeStruct((1,), np.int32)
ANY = pl.BlockSpec(memory_space=pl.ANY)
SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)
SEMAPHORE = pl.BlockSpec(memory_space=pltpu.SEMAPHORE)
P = jax.sharding.PartitionSpec


def stage(x, *, is_racy=False):
    def kernel(x_hbm, o_ref, tile, sem):
        copy = pltpu.async_copy(x_hbm, tile, sem)
        if not is_racy:
            copy.wait()
        o_ref[...] = tile[...]
        if is_racy:
            copy.wait()

    scratch = [pltpu.VMEM(X.shape, X.dtype), pltpu.SemaphoreType.DMA]
    return pl.pallas_call(kernel, TILE, in_specs=[ANY], scratch_shapes=scratch, name="stage")(x)


def racy(x):
    return stage(x, is_racy=True)


def peek(sem):
    """Makes a kernel inconclusive as it runs."""
    pl.when(pl.semaphore_read(sem) > 0)(lambda: pl.semaphore_wait(sem))


def odd(x, *, peeks=True, name="odd", out=TILE, **options):
    def kernel(x_ref, o_ref, sem):
        if peeks:
            peek(sem)
        if out is INDEX:
            o_ref[0] = 0
        else:
            o_ref[...] = jnp.exp(x_ref[...])

    spec = SMEM if out is INDEX else pl.BlockSpec()
    scratch = [pltpu.SemaphoreType.REGULAR]
    return pl.pallas_call(
        kernel, out, out_specs=spec, scratch_shapes=scratch, name=name, **options
    )(x)


def report_of(fn, *args, **options):
    with pytest.raises((tessera.VerificationError, tessera.InconclusiveError)) as caught:
        tessera.verify(fn, *args, target="tpu_v5e", **options)
    return caught.value.report


def outcome(report):
    """The kinds of the findings, and the kernels that are not checked."""
    findings = report["findings"]
    kinds = {each["kind"] for each in findings} - {"inconclusive"}
    assert report["verdict"] in (kinds or {"inconclusive"})
    return kinds, [each.get("kernel") for each in findings if each["kind"] == "inconclusive"]


def command(*arguments):
    return subprocess.run(
        [_installation.command(), *map(str, arguments), "--target=tpu_v5e"],
        capture_output=True,
        text=True,
        check=False,
    )


def verified(path, *flags):
    done = command("verify", path, "--json", *flags)
    kinds, listed = outcome(json.loads(done.stdout))
    assert done.returncode == (1 if kinds else 3)
    return kinds, listed


def launches(block):
    for step in block["steps"]:
        yield from [step] * (step["kind"] == "launch")
        for inner in step.get("blocks", []):
            yield from launches(inner)


def spoil(path, old, new):
    """Edits the modules of the kernels called `odd`; or, without `old`, adds to their configs."""
    header, blobs = exported.split(path)
    for step in (step for step in launches(header["program"]) if step["name"] == "odd"):
        if not old:
            step["config"]["custom_call_config"][new] = 1
            continue
        start, size = step["body"]
        body = blobs[start : start + size]
        assert old.encode() in body
        body = body.replace(old.encode(), new.encode())
        step["body"] = [len(blobs), len(body)]
        blobs += body + b"\0"
    version = int.from_bytes(path.read_bytes()[8:16], "little")
    return exported.join(path, header, blobs, version)


CAUSES = {
    "op": ("math.exp", "tpu.novel", "tpu.novel"),
    "attribute": ("scalar_prefetch =", "novel = 1, scalar_prefetch =", "attribute novel"),
    "type": ("#tpu.memory_space<vmem>", "#tpu.memory_space<novel>", "<novel>"),
    "version": ("stable_mosaic.version = ", "stable_mosaic.version = 9", "Mosaic version 9"),
    "key": ("", "novel", "config key 'novel'"),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_each_cause_is_named_beside_the_finding(cause, tmp_path):
    old, new, words = CAUSES[cause]
    path = exported.export(tmp_path, lambda x: racy(odd(x, peeks=False)), X)
    done = command("verify", spoil(path, old, new), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, outcome(report)) == (1, ({"race"}, ["odd"]))
    assert words in report["findings"][-1]["message"]
    assert report["findings"][-1]["locations"][0]["file"].endswith("unmodelled_test.py")
    assert "the kernel odd is not checked" in done.stderr
    for refusing in (command("run", path, "-o", tmp_path), command("promela", path)):
        assert refusing.returncode == 3
        assert words in refusing.stderr


LAYOUTS = {
    "after": lambda u, k, x: u(k(x)),
    "beside": lambda u, k, x: u(x) + k(x),
    "loop": lambda u, k, x: jax.lax.fori_loop(0, 100, lambda _, y: k(u(y)), x),
    "branch": lambda u, k, x: k(jax.lax.cond(x[0, 0] > 0, u, stage, x)),
    "decides": lambda u, k, x: jax.lax.cond(u(x)[0, 0] > 0, k, lambda y: y, x),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_its_place_does_not_matter(layout, tmp_path):
    path = exported.export(tmp_path, lambda x: LAYOUTS[layout](odd, racy, x), X)
    assert verified(path) == ({"race"}, ["odd"])
    assert verified(spoil(path, *CAUSES["type"][:2])) == ({"race"}, ["odd"])


def test_all_are_listed_however_many():
    names = [f"odd{i}" for i in range(12)]

    def fn(x):
        for name in names:
            x = odd(x, name=name)
        return racy(x)

    assert outcome(report_of(fn, X)) == ({"race"}, names)


def test_a_waived_finding_leaves_it_inconclusive(tmp_path):
    (tmp_path / "waivers").write_text("race on tile because it is a test\n")
    report = report_of(lambda x: racy(odd(x)), X, waivers=tmp_path / "waivers")
    assert outcome(report) == (set(), ["odd"])
    assert report["scope"]["waivers"][0]["used"]


def pick(index, x):
    def kernel(i_ref, x_hbm, o_ref):
        pltpu.sync_copy(x_hbm.at[pl.ds(i_ref[0] - 8, 8)], o_ref)

    return pl.pallas_call(kernel, TILE, in_specs=[SMEM, ANY], name="pick")(index, x)


@pytest.mark.parametrize("through_host", [False, True])
def test_control_on_its_result_stops_that_kernel_alone(through_host):
    def fn(x):
        index = odd(x, out=INDEX)
        return racy(pick(index * 2 if through_host else index, x))

    report = report_of(fn, X)
    assert outcome(report) == ({"race"}, ["odd", "pick"])
    assert "a result of odd" in report["findings"][-1]["message"]


def test_a_budget_hides_no_earlier_finding():
    def kernel(x_ref, o_ref):
        @pl.loop(0, 10**6)
        def _(_):
            o_ref[...] = x_ref[...]

    long = pl.pallas_call(kernel, TILE, name="long")
    report = report_of(lambda x: long(long(long(racy(x)))), X, max_steps=10**5)
    assert outcome(report) == ({"race"}, ["long"])
    assert "from this launch on" in report["scope"]["remarks"][0]["text"]


def test_a_missing_input_stops_that_kernel_alone():
    assert outcome(report_of(lambda i, x: racy(pick(i, x)), INDEX, X)) == ({"race"}, ["pick"])


def unwritten(x):
    return pl.pallas_call(lambda x_ref, o_ref: None, TILE)(x)


def test_it_may_write_what_it_aliases():
    def fn(x):
        return stage(odd(unwritten(x), input_output_aliases={0: 0})) + 1

    assert outcome(report_of(fn, X)) == (set(), ["odd"])
    assert outcome(report_of(lambda x: odd(x) + unwritten(x), X)) == ({"uninit"}, ["odd"])


def test_its_result_may_mask_what_is_unwritten():
    def kernel(n_ref, x_ref, o_ref):
        rows = jax.lax.broadcasted_iota(np.int32, X.shape, 0)
        o_ref[...] = jnp.where(rows < n_ref[0], x_ref[...] + 1, 0)

    masked = pl.pallas_call(kernel, TILE, in_specs=[SMEM, pl.BlockSpec()])
    report = report_of(lambda x: masked(odd(x, out=INDEX), unwritten(x)), X)
    assert outcome(report) == (set(), ["odd"])


def test_it_may_never_choose_the_arm_that_leaves_memory_unwritten():
    def fn(x):
        return jax.lax.cond(odd(x)[0, 0] > 0, unwritten, stage, x) + 1

    assert outcome(report_of(fn, X)) == (set(), ["odd"])


def split_copy(x, odd_half):
    """One kernel starts a copy, and another waits for it."""

    def start(x_hbm, o_hbm, sem, own):
        if odd_half == "start":
            peek(own)
        pltpu.async_copy(x_hbm, o_hbm, sem)

    def finish(x_hbm, y_hbm, sem, o_hbm, own):
        if odd_half == "finish":
            peek(own)
        pltpu.make_async_copy(x_hbm, y_hbm, sem).wait()

    names = {"start": "start", "finish": "finish", odd_half: "odd"}
    own = [pltpu.SemaphoreType.REGULAR]
    y, sem = pl.pallas_call(
        start,
        (TILE, pltpu.SemaphoreType.DMA(())),
        in_specs=[ANY],
        out_specs=(ANY, SEMAPHORE),
        scratch_shapes=own,
        name=names["start"],
    )(x)
    return pl.pallas_call(
        finish,
        TILE,
        in_specs=[ANY, ANY, SEMAPHORE],
        out_specs=ANY,
        scratch_shapes=own,
        input_output_aliases={1: 0},
        name=names["finish"],
    )(x, y, sem)


@pytest.mark.parametrize("half, listed", [("start", ["odd", "finish"]), ("finish", ["odd"])])
def test_it_may_start_or_await_a_copy(half, listed, tmp_path):
    path = exported.export(tmp_path, lambda x: racy(split_copy(x + 1, half)), X)
    assert verified(path, "--launches=2") == ({"race"}, listed)
    (tmp_path / "waivers").write_text("race on tile because nothing else is to be found\n")
    path = spoil(path, *CAUSES["version"][:2])
    assert verified(path, "--waivers", tmp_path / "waivers") == (set(), listed)


def on_ring(fn):
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    return jax.shard_map(fn, mesh=mesh, in_specs=P(), out_specs=P(), check_vma=False)


def meet(x, name, *, signals=0, waits=0, is_stuck=False):
    def kernel(x_ref, o_ref, own):
        if name == "odd":
            peek(own)
        right = (jax.lax.axis_index("x") + 1) % jax.device_count()
        barrier = pltpu.get_barrier_semaphore()
        pl.semaphore_signal(barrier, signals, device_id={"x": right})
        pl.semaphore_wait(barrier, waits)
        pl.semaphore_wait(own, int(is_stuck))
        o_ref[...] = x_ref[...]

    return pl.pallas_call(
        kernel,
        TILE,
        scratch_shapes=[pltpu.SemaphoreType.REGULAR],
        compiler_params=pltpu.CompilerParams(collective_id=0),
        name=name,
    )(x)


@pytest.mark.parametrize(
    "fn, expected",
    [
        (lambda x: meet(meet(x, "k", signals=1), "odd", waits=1), (set(), ["odd"])),
        (lambda x: racy(meet(meet(x, "odd", signals=1), "k", waits=1)), ({"race"}, ["odd", "k"])),
        (lambda x: meet(meet(x, "odd"), "k", is_stuck=True), ({"deadlock"}, ["odd"])),
        (lambda x: odd(meet(x, "k", signals=1)), ({"leftover"}, ["odd"])),
        (lambda x: meet(odd(x), "k", waits=1), ({"deadlock"}, ["odd"])),
    ],
)
def test_only_its_own_barrier_semaphore_is_in_doubt(fn, expected):
    assert outcome(report_of(on_ring(fn), X)) == expected


def test_on_some_devices_its_first_cause_is_the_only_one():
    def fn(x):
        is_first = jax.lax.axis_index("x") == 0
        x = jax.lax.cond(is_first, lambda y: meet(y, "odd", signals=1, waits=1), lambda y: y, x)
        return meet(x, "k", signals=1, waits=1)

    assert outcome(report_of(on_ring(fn), X)) == (set(), ["odd"])


def test_what_comes_before_the_host_gives_up_is_searched():
    def fn(x):
        return jax.lax.cond(racy(x)[0, 0] > 0, lambda y: meet(y, "k"), lambda y: y, x)

    assert outcome(report_of(on_ring(fn), TILE)) == ({"race"}, [None])


def rewriting_the_odd_kernel(monkeypatch, old, new):
    normalise = mosaic.normalise

    def rewritten(source):
        text = normalise(source)
        return text.replace(old, new) if b"math.exp" in text else text

    monkeypatch.setattr(mosaic, "normalise", rewritten)


def test_a_reference_with_a_layout_of_its_own(monkeypatch):
    """Mosaic that is written by hand may have one."""
    space = b", #tpu.memory_space<vmem>>"
    rewriting_the_odd_kernel(monkeypatch, space, b", #tpu.tiled<(8,128),[1,1]>" + space)
    report = report_of(lambda x: racy(odd(x, peeks=False)), X)
    assert outcome(report) == ({"race"}, ["odd"])
    assert "#tpu.tiled" in report["findings"][-1]["message"]


def test_a_module_that_does_not_parse_is_not_blamed_on_a_line_of_python(monkeypatch):
    rewriting_the_odd_kernel(monkeypatch, b"memref<", b"memref<<")
    with pytest.raises(
        tessera.TesseraError, match=r"<the Mosaic of \S*unmodelled_test.py:\d+>:\d+"
    ):
        tessera.verify(lambda x: odd(x, peeks=False), X, target="tpu_v5e")


def test_an_array_of_an_unknown_type():
    small = jax.ShapeDtypeStruct(X.shape, jnp.float8_e5m2fnuz)

    def kernel(x_hbm, o_hbm):
        pltpu.sync_copy(x_hbm, o_hbm)

    def fn(x, y):
        y = pl.pallas_call(kernel, small, in_specs=[ANY], out_specs=ANY, name="odd")(y)
        return racy(x + y.astype(x.dtype)), y

    report = report_of(on_ring(fn), X, X.astype(small.dtype))
    assert outcome(report) == ({"race"}, ["odd"])
    assert "f8E5M2FNUZ" in report["findings"][-1]["message"]


def test_a_shard_map_over_part_of_its_mesh():
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, -1)), ("a", "b"))
    mapped = functools.partial(jax.shard_map, in_specs=P(), out_specs=P(), check_vma=False)
    nested = mapped(mapped(stage, axis_names={"b"}), mesh=mesh, axis_names={"a"})
    report = report_of(lambda x: mapped(racy, mesh=mesh)(nested(x)), X)
    assert outcome(report) == ({"race"}, ["stage"])


def test_a_kernel_where_the_exporter_cannot_follow():
    def add(a, b):
        return odd(jnp.full(X.shape, a + b), peeks=False)[0, 0]

    report = report_of(lambda x: racy(x + jax.lax.reduce(x, 0.0, add, (0, 1))), X)
    assert outcome(report) == ({"race"}, ["odd"])
    assert "inside stablehlo.reduce" in report["findings"][-1]["message"]


def test_a_kernel_that_a_custom_call_launches():
    """No JAX makes one for a TPU, so this primitive borrows a target that may be exported."""

    def lower(context, x):
        (result,) = mlir.lower_fun(jax.jit(stage), multiple_results=False)(context, x)
        call = result.owner
        callees = ir.ArrayAttr.get([call.attributes["callee"]])
        call.erase()
        return stablehlo.CustomCallOp(
            [x.type], [x], "ApproxTopK", called_computations=callees
        ).results

    launcher = Primitive("launcher")
    launcher.def_abstract_eval(lambda x: x)
    mlir.register_lowering(launcher, lower)
    report = report_of(lambda x: racy(launcher.bind(x)), X)
    assert outcome(report) == ({"race"}, ["stage"])
    assert "a custom call launches" in report["findings"][-1]["message"]


def test_the_op_that_needs_a_newer_mosaic_is_named(monkeypatch):
    monkeypatch.setattr(mosaic, "OLDEST", 1)
    monkeypatch.setattr(mosaic, "NEWEST", 1)

    def kernel(x_hbm, o_hbm, sem):
        pltpu.async_copy(x_hbm, o_hbm, sem).wait()

    dma = [pltpu.SemaphoreType.DMA]
    fn = pl.pallas_call(kernel, TILE, in_specs=[ANY], out_specs=ANY, scratch_shapes=dma)
    (finding,) = report_of(fn, X)["findings"]
    assert "tpu.enqueue_dma" in finding["message"]
    assert "async_copy" in finding["locations"][0]["source"]


def test_a_program_that_cannot_be_simulated_has_its_findings():
    small = jax.ShapeDtypeStruct(X.shape, jnp.float8_e5m2fnuz)
    make = pl.pallas_call(lambda x_ref, o_hbm: None, small, out_specs=ANY, name="odd")
    with pytest.raises(tessera.VerificationError) as caught, tessera.target("tpu_v5e"):
        jax.jit(lambda x: racy(make(x).astype(x.dtype)))(X)
    assert outcome(caught.value.report) == ({"race"}, ["odd"])


def test_a_tes_program(tmp_path):
    (tmp_path / "two.tes").write_text(
        """
kernel pick(i: i32[1] in SMEM, x: f32[4, 8, 128]) -> (y: f32[8, 128]) {
  scratch done: dma_sem
  start(copy(x[i[0]], y, done))
  wait(copy(x[i[0]], y, done))
}
kernel ahead(x: f32[4, 8, 128]) -> (y: f32[4, 8, 128]) {
  parallel i in 4 { if assume(true, when_verifying = i >= 0) { y[i] = x[i] } }
}
kernel racy(x: f32[8, 128]) -> (y: f32[8, 128] in VMEM) {
  scratch a: f32[8, 128], done: dma_sem
  start(copy(x, a, done))
  y[...] = load(a)
  wait(copy(x, a, done))
}
program two(i: i32[1] in SMEM, x: f32[4, 8, 128]) -> (y: f32[8, 128] in VMEM) {
  scratch rows: f32[4, 8, 128], row: f32[8, 128]
  ahead(x, rows)
  pick(i, rows, row)
  racy(row, y)
}
"""
    )
    assert verified(tmp_path / "two.tes") == ({"race"}, ["ahead", "pick"])
