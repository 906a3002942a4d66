"""Racing writes that are equal, and kernels that only look as if theirs were."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import PartitionSpec as P

from tests.harness import cli

BLOCK = (8, 128)
SHAPE = jax.ShapeDtypeStruct(BLOCK, jnp.float32)
HBM = pl.BlockSpec(memory_space=pl.ANY)
DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR
ONES = np.ones(BLOCK, np.float32)
NOISE = np.random.default_rng(0).standard_normal(BLOCK).astype(np.float32)


def prove(fn, *arguments, allow=True, **options):
    try:
        return tessera.verify(fn, *arguments, target="tpu_v5p", allow_equal_writes=allow, **options)
    except tessera.VerificationError as error:
        return error.report


def outcome(fn, *arguments, **options):
    """The scope of an `ok` that lists equal writes, or else the verdict."""
    report = prove(fn, *arguments, **options)
    if report["verdict"] != "ok":
        return report["verdict"]
    assert report["scope"]["equal_writes"]
    return report["scope"]["inputs"]


def on_one_core(kernel, *scratch, out=SHAPE, **options):
    """The kernel's inputs are in VMEM, and its output in HBM."""
    return pl.pallas_call(
        kernel, out, out_specs=HBM, scratch_shapes=[DMA((4,)), *scratch], **options
    )


def on_both_cores(body, *scratch, out=SHAPE):
    mesh = pltpu.create_tensorcore_mesh("core", num_cores=2)
    return pl.kernel(body, out, mesh=mesh, scratch_types=list(scratch))


def at_once(sems, *pairs):
    copies = [pltpu.async_copy(*pair, sems.at[i]) for i, pair in enumerate(pairs)]
    for copy in copies:
        copy.wait()


def core():
    return lax.axis_index("core")


def computing(compute):
    """Both cores write compute(x) to the one output."""

    def body(x, o, v):
        pltpu.sync_copy(x, v)
        v[...] = compute(v[...])
        pltpu.sync_copy(v, o)

    return on_both_cores(body, pltpu.VMEM(BLOCK, jnp.float32))


def two_ways(first, second):
    """Two DMAs write first(x, y) and second(x, y) to the one output."""

    def kernel(x, y, o, sems, a, b):
        a[...] = first(x[...], y[...])
        b[...] = second(x[...], y[...])
        at_once(sems, (a, o), (b, o))

    return on_one_core(kernel, *[pltpu.VMEM(BLOCK, jnp.float32)] * 2)


TWICE = on_one_core(lambda x, o, sems: at_once(sems, (x, o), (x, o)))
X_AND_Y = on_one_core(lambda x, y, o, sems: at_once(sems, (x, o), (y, o)))


@pytest.mark.parametrize("fn", [TWICE, on_both_cores(pltpu.sync_copy)], ids=["dmas", "cores"])
def test_equal_writes_stay_a_race_that_says_so_until_they_are_allowed(fn):
    (finding,) = prove(fn, ONES, allow=False)["findings"]
    assert (finding["kind"], finding["equal_writes"]) == ("race", True)
    assert any("are equal, so --allow-equal-writes" in note for note in finding["notes"])
    assert outcome(fn, ONES) == "all"
    assert outcome(fn, SHAPE, launches=2) == "all"


def test_equal_inputs_narrow_the_scope():
    report = prove(X_AND_Y, NOISE, NOISE.copy())
    assert (report["verdict"], report["scope"]["inputs"]) == ("ok", "given")
    assert "for the given inputs" in report["scope"]["equal_writes"][0]["text"]
    (finding,) = prove(X_AND_Y, NOISE, NOISE, allow=False)["findings"]
    assert any("equal for the given inputs" in note for note in finding["notes"])
    assert outcome(X_AND_Y, SHAPE, SHAPE) == outcome(X_AND_Y, ONES, SHAPE) == "race"


def bits(word):
    array = ONES.copy()
    array.view(np.uint32)[7, 127] = word
    return array


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [(0, 0x80000000, "race"), (0x7FC00000, 0x7FC00001, "race"), (0x7FC00001, 0x7FC00001, "given")],
)
def test_values_are_compared_bit_for_bit(x, y, expected):
    assert outcome(X_AND_Y, bits(x), bits(y)) == expected


@pytest.mark.parametrize("allow", [False, True])
def test_every_input_set_counts(allow):
    for first, second in [(ONES, NOISE), (NOISE, ONES)]:
        sets = [(ONES, second)] if allow else [(ONES, first), (ONES, second)]
        report = prove(X_AND_Y, ONES, first, input_sets=sets, allow=allow)
        assert [finding["equal_writes"] for finding in report["findings"]] == [False]


def random_bits(x):
    pltpu.prng_seed(1)
    return pltpu.prng_random_bits(BLOCK).astype(jnp.float32)


ON_BOTH_CORES = {
    "the same computation": (lambda x: jnp.exp(x) / x.sum(1, keepdims=True), SHAPE, "all"),
    "constants made in two ways": (lambda x: x * 0 + (core() // 2).astype("f4"), SHAPE, "all"),
    "the core's number": (lambda x: x + core().astype("f4"), ONES, "race"),
    "a factor that zeros hide": (lambda x: x * (core() + 1).astype("f4"), ONES * 0, "given"),
    "a difference that rounding hides": (lambda x: x + core().astype("f4") * 1e-9, ONES, "race"),
    "random bits": (random_bits, ONES, "race"),
    "assume": (lambda x: tessera.assume(x + core().astype("f4"), when_verifying=x), ONES, "race"),
}


@pytest.mark.parametrize("name", ON_BOTH_CORES)
def test_what_both_cores_compute(name):
    compute, x, expected = ON_BOTH_CORES[name]
    assert outcome(computing(compute), x) == expected


def through(dtype):
    return lambda x, y: pltpu.bitcast(x, dtype)[:8].astype(jnp.float32)


TWO_WAYS = {
    "at two lines": (lambda x, y: x * y, lambda x, y: x * y, SHAPE, "all"),
    "operands swapped": (lambda x, y: x - y, lambda x, y: y - x, SHAPE, "race"),
    "one function of equal inputs": (lambda x, y: x @ jnp.tile(x, (16, 1)), None, NOISE, "given"),
    "exact arithmetic": (lambda x, y: x + x, lambda x, y: 2 * y, NOISE, "given"),
    "the simulator's exp": (lambda x, y: jnp.exp(x - y), lambda x, y: x, ONES, "race"),
    "attributes": (lambda x, y: 1.0 * (x < y), lambda x, y: 1.0 * (x > y), SHAPE, "race"),
    "types of the same bits": (through(jnp.bfloat16), through(jnp.int16), SHAPE, "race"),
    "signs of zero": (
        lambda x, y: jnp.zeros(BLOCK),
        lambda x, y: jnp.full(BLOCK, -0.0),
        ONES,
        "race",
    ),
}


@pytest.mark.parametrize("name", TWO_WAYS)
def test_two_computations(name):
    first, second, x, expected = TWO_WAYS[name]
    assert outcome(two_ways(first, second or (lambda x, y: first(y, x))), x, x) == expected


def test_the_hosts_rounding_shows_nothing():
    assert outcome(lambda x: X_AND_Y(x, x + 1e-9), ONES) == "race"


def test_an_input_that_xla_copies_keeps_its_values():
    def kernel(x, y, o, sems):
        at_once(sems, (x, o.at[0]), (y.at[1], o.at[0]))

    pair = np.stack([ONES, NOISE])
    fn = on_one_core(kernel, out=pair, in_specs=[HBM] * 2, input_output_aliases={1: 0})
    assert [outcome(fn, x, pair) for x in (NOISE, ONES)] == ["given", "race"]


@pytest.mark.parametrize("count", [2, jax.ShapeDtypeStruct((), "i4")], ids=["known", "unknown"])
def test_writes_that_are_equal_only_in_a_loops_first_iteration(count):
    def fn(x, count):
        return lax.fori_loop(0, count, lambda _, y: X_AND_Y(x, y) + 1, x)

    assert outcome(fn, SHAPE, count) == "race"


def test_both_cores_run_a_whole_pipeline():
    def step(x, y, o):
        @pl.when(pl.program_id(1) == 0)
        def _():
            o[...] = jnp.zeros_like(o)

        o[...] += x[...] @ y[...]

    def spec(index_map):
        return pl.BlockSpec((128, 128), index_map)

    pipeline = pltpu.emit_pipeline(
        step,
        grid=(3, 2),
        in_specs=[spec(lambda i, k: (i, k)), spec(lambda i, k: (k, 0))],
        out_specs=spec(lambda i, k: (i, 0)),
    )
    x, y, o = (jax.ShapeDtypeStruct(s, "f4") for s in [(384, 256), (256, 128), (384, 128)])
    assert outcome(on_both_cores(lambda *refs: pipeline(*refs), out=o), x, y) == "all"


@pytest.mark.parametrize(("seen_as", "held_as"), [("i2", "f4"), ("i4", "i2")])
@pytest.mark.parametrize(("step", "expected"), [(0, "all"), (1, "race")])
def test_views_of_another_width(seen_as, held_as, step, expected):
    def body(x, o, v):
        pltpu.sync_copy(x.bitcast(seen_as), v)
        v[...] += (step * core()).astype(seen_as)
        pltpu.sync_copy(v, o.bitcast(seen_as))

    x = jax.ShapeDtypeStruct((16, 128), held_as)
    rows = 16 * np.dtype(held_as).itemsize // np.dtype(seen_as).itemsize
    assert outcome(on_both_cores(body, pltpu.VMEM((rows, 128), seen_as), out=x), x) == expected


def test_padding_that_goes_nowhere_makes_no_difference():
    def step(x, o):
        o[...] = jnp.exp(x[...])

    rows = pl.BlockSpec((128, 128), lambda i: (i, 0))
    pipeline = pltpu.emit_pipeline(step, grid=(3,), in_specs=[rows], out_specs=rows)
    x = jax.ShapeDtypeStruct((300, 128), "f4")
    assert outcome(on_both_cores(lambda *refs: pipeline(*refs), out=x), x) == "all"


def test_both_cores_adding_to_the_output_is_a_race_even_if_they_add_zero():
    def body(x, o, v, w):
        pltpu.sync_copy((x, o), (v, w))
        w[...] += v[...]
        pltpu.sync_copy(w, o)

    def fn(x, o):
        ref = jax.new_ref(o)
        mesh = pltpu.create_tensorcore_mesh("core", num_cores=2)
        pl.kernel(body, (), mesh=mesh, scratch_types=[pltpu.VMEM(BLOCK, "f4")] * 2)(x, ref)
        return ref[...]

    report = prove(fn, ONES * 0, ONES)
    assert report["verdict"] == "race"
    assert not any(finding.get("equal_writes") for finding in report["findings"])


@pytest.mark.parametrize("awaited", [0, 1])
@pytest.mark.parametrize("third", ["writes", "reads"])
def test_a_third_access_must_follow_both_writes(third, awaited):
    def kernel(x, y, o, sems, v):
        copies = [pltpu.async_copy(x, o, sems.at[i]) for i in range(2)]
        copies[awaited].wait()
        pltpu.async_copy(*((y, o) if third == "writes" else (o, v)), sems.at[2]).wait()
        copies[1 - awaited].wait()

    assert outcome(on_one_core(kernel, pltpu.VMEM(BLOCK, "f4")), ONES, NOISE) == "race"


@pytest.mark.parametrize("engine", ["reduced", "full"])
def test_both_writes_must_follow_an_earlier_one(engine):
    def kernel(x, y, o, sems):
        earlier = pltpu.async_copy(y, o, sems.at[2])
        at_once(sems, (x, o), (x, o))
        earlier.wait()

    assert outcome(on_one_core(kernel), SHAPE, SHAPE, engine=engine) == "race"


def test_a_source_that_changes_between_the_copies():
    def body(x, o, v):
        pltpu.sync_copy(x, v)
        pltpu.sync_copy(v, o)
        v[...] += 1
        pltpu.sync_copy(v, o)

    fn = on_both_cores(body, pltpu.VMEM(BLOCK, "f4"))
    assert outcome(fn, ONES) == "race"
    assert not any(finding["equal_writes"] for finding in prove(fn, ONES, allow=False)["findings"])


def test_a_source_that_is_raced_on_is_equal_to_nothing_even_under_a_waiver(tmp_path):
    def kernel(x, o, sems, staged):
        staged[...] = jnp.zeros(BLOCK)
        late = pltpu.async_copy(x, staged, sems.at[2])
        at_once(sems, (staged, o), (staged, o))
        late.wait()

    fn = on_one_core(kernel, pltpu.VMEM(BLOCK, "f4"))
    findings = prove(fn, ONES, allow=False)["findings"]
    assert {finding.get("equal_writes") for finding in findings} == {None, False}
    (tmp_path / "waivers").write_text("race on staged because it is a test\n")
    assert outcome(fn, ONES, waivers=tmp_path / "waivers") == "race"


@pytest.mark.parametrize("pretends", [False, True])
def test_scratch_that_nothing_is_known_of(pretends):
    def body(x, o, v):
        if pretends:
            pltpu.sync_copy(x, v)
            tessera.pretend([], [v])
        pltpu.sync_copy(v, o)

    assert outcome(on_both_cores(body, pltpu.VMEM(BLOCK, "f4")), ONES) == "race"


@pytest.mark.parametrize(("last", "expected"), [(0, "all"), (1, "race")])
def test_many_equal_races_hide_no_other(last, expected):
    lines = ["def kernel(x, y, o, sems):"]
    for i in range(24):
        second = "y" if last and i == 23 else "x"
        lines.append(f"    at_once(sems, (x, o.at[{i}]), ({second}, o.at[{i}]))")
    names = {"at_once": at_once}
    exec("\n".join(lines), names)
    fn = on_one_core(names["kernel"], out=jax.ShapeDtypeStruct((24, *BLOCK), "f4"))
    assert outcome(fn, SHAPE, SHAPE) == expected


@pytest.mark.parametrize(("rows", "expected"), [(0, "all"), (1, "race")])
def test_a_masked_store_changes_only_what_it_selects(rows, expected):
    def body(x, o, v):
        pltpu.sync_copy(x, v)
        mask = lax.broadcasted_iota(jnp.int32, (16, 128), 0) >= 8 - rows * core()
        pltpu.store(v, v[...] + core().astype("f4"), mask=mask)
        pltpu.sync_copy(v.at[:8], o)

    x = jax.ShapeDtypeStruct((16, 128), "f4")
    assert outcome(on_both_cores(body, pltpu.VMEM(x.shape, "f4")), x) == expected


@pytest.mark.parametrize("seed", range(10))
def test_windows_that_overlap_are_equal_just_when_numpy_says_so(seed):
    pick = random.Random(seed)
    x = np.random.default_rng(seed).standard_normal((48, 128)).astype(np.float32)
    start = 8 * pick.randrange(2)
    windows = [(start, 16, 0, 1)]  # the first row written, the rows, and the first read and stride
    at = start + 8 * pick.randrange(2)
    windows.append((at, 8 * pick.randint(1, 2), at - start, 1))
    if seed % 2:
        windows[1] = (*windows[1][:2], *pick.choice([(at - start + 1, 1), (at - start, 2)]))

    def kernel(x, o, sems, *tiles):
        for tile, (_, rows, first, stride) in zip(tiles, windows, strict=True):
            tile[...] = jnp.tanh(x[pl.ds(first, rows, stride)]) * 3
        at_once(sems, *[(t, o.at[pl.ds(*w[:2])]) for t, w in zip(tiles, windows, strict=True)])

    written = np.full((2, 32, 128), np.nan)
    for out, (to, rows, first, stride) in zip(written, windows, strict=True):
        out[to : to + rows] = np.tanh(x[first::stride][:rows]) * 3
    differ = np.nanmax(abs(written[0] - written[1])) > 0
    tiles = [pltpu.VMEM((rows, 128), "f4") for _, rows, _, _ in windows]
    fn = on_one_core(kernel, *tiles, out=jax.ShapeDtypeStruct((32, 128), "f4"))
    assert outcome(fn, x) == ("race" if differ else "all")


@pytest.mark.parametrize(("x", "expected"), [(ONES, "given"), (NOISE, "race")])
def test_a_store_and_another_devices_dma(x, expected):
    def kernel(x, o, send, receive):
        other = 1 - lax.axis_index("x")
        copy = pltpu.async_remote_copy(x, o, send, receive, device_id=(other,))
        o[...] = x[...]
        copy.wait()

    call = pl.pallas_call(kernel, SHAPE, scratch_shapes=[DMA, DMA])
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("x",))
    fn = jax.shard_map(call, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False)
    assert outcome(fn, np.concatenate([ONES, x])) == expected


@pytest.mark.parametrize("target", ["tpu_v5p", "gpu_h100"])
@pytest.mark.parametrize(("addend", "expected"), [("1", "ok"), ("f32(i)", "race")])
def test_the_steps_of_a_portable_kernel(tmp_path, target, addend, expected):
    source = tmp_path / "steps.tes"
    source.write_text(f"""
kernel steps(x: f32[64, 128]) -> (y: f32[64, 128]) {{
  parallel i in 2 {{
    y[0 +: 64, 0 +: 128] = x[0 +: 64, 0 +: 128] + {addend}
  }}
}}
""")
    assert cli.report_of(source, target=target)["findings"][0]["equal_writes"] == (expected == "ok")
    assert cli.report_of(source, "--allow-equal-writes", target=target)["verdict"] == expected
