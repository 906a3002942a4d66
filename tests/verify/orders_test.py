"""XLA orders launches, and frees buffers, by dataflow alone."""

import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

BLOCK = jax.ShapeDtypeStruct((8, 128), jnp.float32)
ANY = pl.BlockSpec(memory_space=pl.ANY)
VMEM = pl.BlockSpec(memory_space=pltpu.VMEM)
SEMAPHORE = pl.BlockSpec(memory_space=pltpu.SEMAPHORE)
DMA = pltpu.SemaphoreType.DMA
RING = 5


def report(fn, **options):
    try:
        return tessera.verify(fn, BLOCK, target="tpu_v5e", **options)
    except tessera.VerificationError as error:
        return error.report


def double(x):
    def double(x, y):
        y[...] = x[...] * 2

    return pl.pallas_call(double, BLOCK)(x)


def start(x, pinned=False):
    def start(x, y, done):
        pltpu.make_async_copy(x, y, done).start()

    y = pltpu.HBM(BLOCK.shape, BLOCK.dtype) if pinned else BLOCK
    return pl.pallas_call(start, (y, DMA(())), in_specs=[ANY], out_specs=(ANY, SEMAPHORE))(x)


def finish(y, done, *kept):
    """Waits, and gives only a flag."""

    def finish(y, done, *refs):
        pltpu.make_async_copy(y, y, done).wait()
        refs[-1][...] = jnp.ones(BLOCK.shape)

    specs = [ANY, SEMAPHORE, *[ANY] * len(kept)]
    return pl.pallas_call(finish, BLOCK, in_specs=specs, out_specs=VMEM)(y, done, *kept)


def hand_on(y, done, *kept, pinned=False):
    def hand_on(y, done, *refs):
        pltpu.make_async_copy(y, y, done).wait()

    out = pltpu.HBM(BLOCK.shape, BLOCK.dtype) if pinned else BLOCK
    specs = {"in_specs": [ANY, SEMAPHORE, *[ANY] * len(kept)], "out_specs": ANY}
    return pl.pallas_call(hand_on, out, input_output_aliases={0: 0}, **specs)(y, done, *kept)


def after(value, flag):
    return lax.optimization_barrier((value, flag))[0]


def once_in_a_loop(fn):
    return lambda x: lax.while_loop(lambda s: s[0] < 1.0, lambda s: (s[0] + 1, fn(s[1])), (0.0, x))[
        1
    ]


def in_a_branch(fn):
    return lambda x: lax.cond(x[0, 0] > 0, fn, lambda x: x, x)


@pytest.mark.parametrize("wrap", [lambda fn: fn, once_in_a_loop, in_a_branch])
@pytest.mark.parametrize(
    ("read", "expected"),
    [
        (lambda y, flag: double(y) + flag, "race"),
        (lambda y, flag: y * 2 + flag, "race"),
        (lambda y, flag: y.reshape(-1).sum() + flag, "race"),
        (lambda y, flag: y + flag, "ok"),
        (lambda y, flag: double(after(y, flag)), "ok"),
        (lambda y, flag: after(y, flag * 2) * 2, "ok"),
        (lambda y, flag: double(y) + after(y, flag), "race"),
    ],
)
def test_a_reader_must_depend_on_the_wait(read, expected, wrap):
    def fn(x):
        y, done = start(x)
        return read(y, finish(y, done, x))

    assert report(wrap(fn))["verdict"] == expected


def test_a_finding_gives_the_order():
    def fn(x):
        y, done = start(x)
        return finish(y, done), double(y)

    notes = report(fn)["findings"][0]["notes"]
    assert any("XLA may choose: start, double, finish" in note for note in notes)


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (lambda source, y, done: hand_on(y, done), "leftover"),
        (lambda source, y, done: hand_on(y, done, source), "ok"),
        (lambda source, y, done: (hand_on(y, done), source), "ok"),
        (lambda source, y, done: (hand_on(y, done), double(source)), "leftover"),
        (lambda source, y, done: double(after(source, hand_on(y, done))), "ok"),
        (lambda source, y, done: after(hand_on(y, done), source), "ok"),
    ],
)
@pytest.mark.parametrize("make", [double, lambda x: x * 2])
def test_a_copy_must_not_outlive_its_source(make, end, expected):
    def fn(x):
        source = make(x)
        return end(source, *start(source))

    proof = report(fn)
    assert proof["verdict"] == expected
    assert all("when XLA frees it" in finding["message"] for finding in proof["findings"])


def test_the_number_of_orders_has_a_flag():
    def fn(x):
        y, done = start(x)
        return hand_on(y, done), *(glance(done) for _ in range(3))

    def glance(done):
        def glance(done, flag):
            flag[...] = jnp.ones(BLOCK.shape)

        return pl.pallas_call(glance, BLOCK, in_specs=[SEMAPHORE], out_specs=VMEM)(done)

    assert report(fn)["verdict"] == "ok"
    with pytest.raises(tessera.InconclusiveError, match="more than 2 orders.*raise --max-orders"):
        tessera.verify(fn, BLOCK, target="tpu_v5e", max_orders=2)


def test_a_copy_must_not_outlive_its_target():
    assert report(lambda x: finish(x, start(x)[1]))["verdict"] == "leftover"


def test_an_input_of_the_program_is_never_freed():
    assert report(lambda x: hand_on(*start(x)))["verdict"] == "ok"


def test_copies_from_one_input_leave_no_order_open():
    proof = report(lambda x: [hand_on(*start(x)) for _ in range(3)])
    assert (proof["verdict"], proof["scope"].get("remarks", [])) == ("ok", [])


@pytest.mark.parametrize("pinned", [False, True])
def test_a_proof_names_what_is_in_flight_and_not_pinned(pinned):
    def fn(x):
        x = pltpu.with_memory_space_constraint(x, pltpu.HBM) if pinned else x
        return hand_on(*start(x, pinned), x, pinned=pinned)

    assumptions = report(fn)["scope"].get("assumptions", [])
    assert any("leaves it where it is" in note["text"] for note in assumptions) != pinned


def ring(step):
    return ((lax.axis_index("x") + step) % RING,)


def shift(x):
    """Behind one barrier with both neighbours, which does not hold for two launches in a row."""

    def shift(x, y, sent, landed):
        for step in (1, RING - 1):
            pl.semaphore_signal(pltpu.get_barrier_semaphore(), device_id=ring(step))
        pl.semaphore_wait(pltpu.get_barrier_semaphore(), 2)
        pltpu.async_remote_copy(x, y, sent, landed, ring(1)).wait()

    params = pltpu.CompilerParams(collective_id=0)
    specs = {"in_specs": [ANY], "out_specs": ANY, "scratch_shapes": [DMA, DMA]}
    return pl.pallas_call(shift, BLOCK, compiler_params=params, **specs)(x)


def meet(x):
    """Has the barrier over all devices."""

    def meet(x, y, greeted):
        pl.semaphore_signal(greeted, device_id=ring(1))
        pl.semaphore_wait(greeted)
        y[...] = x[...]

    return pl.pallas_call(meet, BLOCK, scratch_shapes=[pltpu.SemaphoreType.REGULAR])(x)


def on_ring(fn):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:RING]), ("x",))
    return jax.shard_map(fn, mesh=mesh, in_specs=jax.P(), out_specs=jax.P(), check_vma=False)


def meets_aside(x):
    y = shift(x)
    return meet(y), shift(y)


def ends_aside(x):
    y = meet(shift(x))
    return shift(y), meet(y)


@pytest.mark.parametrize(
    ("fn", "launches", "expected"),
    [
        (lambda x: shift(meet(shift(x))), 1, "ok"),
        (meets_aside, 1, "race"),
        (ends_aside, 1, "ok"),
        (ends_aside, 2, "race"),
        (lambda x: meet(shift(meet(shift(x)))), 2, "ok"),
    ],
)
def test_a_barrier_between_two_collectives_must_be_in_their_dataflow(fn, launches, expected):
    assert report(on_ring(fn), launches=launches)["verdict"] == expected


@pytest.mark.parametrize(("ships", "expected"), [(True, "ok"), (False, "race")])
def test_a_control_neither_adds_nor_removes_the_barrier(ships, expected):
    def between(x, y, greeted):
        def greet():
            pl.semaphore_signal(greeted, device_id=ring(1))
            pl.semaphore_wait(greeted)

        (tessera.skip(greet) if ships else tessera.define_model(greet)(lambda: None))()
        y[...] = x[...]

    call = pl.pallas_call(between, BLOCK, scratch_shapes=[pltpu.SemaphoreType.REGULAR])
    assert report(on_ring(lambda x: shift(call(shift(x)))))["verdict"] == expected


def random_graph(pick):
    """Two copies, their waits, and readers. Each node lists the earlier ones that it depends on."""
    nodes = [("start", 0, ()), ("start", 1, ())]
    rest = [(kind, copy) for kind in ("finish", "read", "keep") for copy in (0, 1)]
    for kind, copy in sorted(pick.sample(rest, 6), key=lambda node: node[0] != "finish"):
        earlier = [i for i in range(2, len(nodes)) if pick.random() < (0.8 if i < 4 else 0.3)]
        nodes.append((kind, copy, (copy, *earlier)))
    return nodes


def is_safe_in_every_order(nodes):
    """A target is read after its wait, and a source is last used after that."""
    for order in itertools.permutations(range(len(nodes))):
        if any(order[before] > order[i] for i, node in enumerate(nodes) for before in node[2]):
            continue
        place = {(kind, copy): order[i] for i, (kind, copy, _) in enumerate(nodes)}
        if any(place[k, c] < place["finish", c] for k in ("read", "keep") for c in (0, 1)):
            return False
    return True


def program_of(nodes):
    def use(x, *flags):
        def use(x, *refs):
            refs[-1][...] = x[...]

        return pl.pallas_call(use, BLOCK, in_specs=[VMEM, *[ANY] * len(flags)])(x, *flags)

    def fn(x):
        sources = [double(x), double(x + 1)]
        copies = [start(source) for source in sources]
        flags = [y for y, _ in copies]
        for kind, copy, (_, *earlier) in nodes[2:]:
            taken = [flags[i] for i in earlier]
            if kind == "finish":
                flags.append(finish(*copies[copy], *taken))
            else:
                flags.append(use(copies[copy][0] if kind == "read" else sources[copy], *taken))
        return flags[2:]

    return fn


def test_the_verdict_is_that_of_a_search_of_all_orders():
    verdicts = []
    for seed in range(12):
        nodes = random_graph(random.Random(seed))
        verdicts.append(report(program_of(nodes))["verdict"])
        assert (verdicts[-1] == "ok") == is_safe_in_every_order(nodes), nodes
    assert set(verdicts) == {"ok", "race", "leftover"}
