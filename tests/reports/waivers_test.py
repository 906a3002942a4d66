"""A waiver that names a function covers the findings in it and under its calls, and no others."""

import itertools

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from tests.harness import cli
from tests.reports.proving import DMA, TILE, X, in_hbm, objects, prove

ROWS = "f32[8, 128]"


def verify(source, folder, *waivers):
    """The verdict, what the findings are about, and which waivers were used."""
    (folder / "waivers").write_text("".join(f"{each} because it is a test\n" for each in waivers))
    report = cli.verify(source, "--waivers", folder / "waivers", "--allow-unused-waivers")
    used = [waiver["used"] for waiver in report["scope"]["waivers"]]
    return report["verdict"], objects(report), used


# --- Python's functions ---


def overwrite(tile):
    tile[...] = jnp.zeros(X.shape)


class Ring:
    def send(self, tile):
        overwrite(tile)


class Tree:
    def send(self, tile):
        @pl.loop(0, 1)
        def _(i):
            pl.when(i == 0)(lambda: overwrite(tile))


def resend(tile):
    tile[0] = jnp.zeros(128)


def three_races(x_hbm, o_hbm, ring, tree, other, done):
    def fetch(tile):
        return pltpu.async_copy(x_hbm, tile, done)

    for tile, write in [(ring, Ring().send), (tree, Tree().send), (other, resend)]:
        copy = fetch(tile)
        write(tile)
        copy.wait()
    pltpu.sync_copy(ring, o_hbm)


def build():
    return in_hbm(three_races, TILE, TILE, TILE, DMA), (X,)


@pytest.fixture(scope="module")
def races(tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "races.tsx"
    cli.tessera("export", __file__, "--target", "tpu_v5e", "-I", ".", "-o", path)
    return path


@pytest.mark.parametrize(
    ("waiver", "covered"),
    [
        ("in overwrite", "ring tree"),
        ("in send", "ring tree"),
        ("in Ring.send", "ring"),
        ("in Tree.send", "tree"),
        ("in waivers_test.Tree.send", "tree"),
        ("in resend", "other"),
        ("in fetch", "ring tree other"),
        ("in three_races.fetch", "ring tree other"),
        ("in three_races.<locals>.fetch on tree", "tree"),
        ("in three_races", "ring tree other"),
        ("in send at waivers_test.py on ring", "ring"),
        ("at waivers_test.py in Ring.send", "ring"),
        ("on tree in send", "tree"),
        ("in send on other", ""),
        ("in send at test.py", ""),
        ("in send at waivers_test.py:1", ""),
        ("in end", ""),
        ("in sen", ""),
        ("in ing.send", ""),
        ("in Ring", ""),
        ("in Ring.overwrite", ""),
        ("in waivers_test", ""),
        ("in other_module.resend", ""),
        ("in <locals>", ""),
    ],
)
def test_what_a_function_covers(races, tmp_path, waiver, covered):
    _, left, used = verify(races, tmp_path, f"race {waiver}")
    assert (left, used) == ({"ring", "tree", "other"} - set(covered.split()), [bool(covered)])


def test_a_function_covers_one_kind(races, tmp_path):
    waivers = [f"{kind} in three_races" for kind in ("uninit", "bounds", "leftover")]
    assert verify(races, tmp_path, *waivers) == ("race", {"ring", "tree", "other"}, [False] * 3)


@pytest.mark.parametrize("run", ["jit", "loop", "cond", "scope"])
@pytest.mark.parametrize("waived", ["first", "second"])
def test_code_that_jax_traces_once_is_not_waived_for_another_caller(run, waived):
    def kernel(x_hbm, o_hbm, tile, done):
        def body(*_):
            overwrite(tile)

        jitted = jax.jit(body)
        shared = {
            "jit": lambda: lax.fori_loop(0, 2, jitted, None),
            "loop": lambda: lax.fori_loop(0, 2, body, None),
            "cond": lambda: lax.cond(pl.program_id(0) == 0, body, nothing),
            "scope": lambda: pl.run_scoped(body, DMA),
        }[run]

        def first():
            shared()

        def second():
            shared()

        for write in (first, second):
            copy = pltpu.async_copy(x_hbm, tile, done)
            write()
            copy.wait()

    def nothing():
        return None

    report = prove(in_hbm(kernel, TILE, DMA, grid=(1,)), waivers=[f"race in {waived}"])
    (finding,) = report["findings"]
    callers = {caller["function"] for caller in finding["locations"][0]["callers"]}
    assert callers & {"first", "second"} == {"first", "second"} - {waived}


def test_a_kernel_holds_its_unrolled_loops_and_jitted_helpers_and_its_maker_does_not():
    def unrolled(tile):
        lax.fori_loop(0, 2, lambda i, _: overwrite(tile), None, unroll=True)

    def kernel(x_hbm, o_hbm, looped, jitted, done):
        for tile, write in [(looped, unrolled), (jitted, jax.jit(overwrite))]:
            copy = pltpu.async_copy(x_hbm, tile, done)
            write(tile)
            copy.wait()

    def left(function):
        return objects(prove(in_hbm(kernel, TILE, TILE, DMA), waivers=[f"race in {function}"]))

    assert left("unrolled") == {"jitted"}
    assert left("kernel") == set()
    assert left(kernel.__qualname__.partition(".")[0]) == {"looped", "jitted"}


def test_the_copies_of_a_grid_are_in_its_kernel():
    def twice(x_ref, o_ref):
        o_ref[...] = x_ref[...]

    def also_twice(x_ref, y_ref):
        y_ref[...] = x_ref[...]

    whole = pl.BlockSpec(X.shape, lambda i: (0, 0))
    params = pltpu.CompilerParams(dimension_semantics=["parallel"])

    def program(x):
        for kernel in (twice, also_twice):
            x = pl.pallas_call(
                kernel, X, grid=(2,), in_specs=[whole], out_specs=whole, compiler_params=params
            )(x)
        return x

    assert objects(prove(program, waivers=["race in twice"], target="tpu_v5p")) == {"y_ref"}


def test_unwritten_reads_and_overruns_in_python():
    def padding(tile):
        return tile[...]

    def mistake(tile):
        return tile[...]

    def past_the_end(x_ref):
        return x_ref[pl.ds(pl.program_id(0) + 8, 32)]

    def kernel(x_ref, o_ref, tile):
        o_ref[...] = padding(tile) + mistake(tile) + past_the_end(x_ref)

    call = pl.pallas_call(kernel, X, grid=(1,), scratch_shapes=[TILE])
    waivers = {
        "padding": "uninit in padding",
        "mistake": "uninit in mistake",
        "past_the_end": "bounds in past_the_end",
    }
    for left in waivers:
        report = prove(call, waivers=[each for name, each in waivers.items() if name != left])
        assert {finding["locations"][0]["function"] for finding in report["findings"]} == {left}
    assert prove(call, waivers=waivers.values())["verdict"] == "ok"


# --- The functions of a .tes source ---

# Each is on the one line that the others are on, and makes the same fault on the same object.
FAULTS = {
    "race": (
        "(x, y, a, s) { start(copy(x, a, s)); a[...] = zeros(f32[8, 128]); wait(copy(x, a, s)) }"
    ),
    "uninit": "(x, y, a, s) { y[...] += a }",
    "bounds": "(x, y, a, s) { for i in 2 { y[i * 8 +: 8] = zeros(f32[8, 128]) } }",
}
CALLS = {
    "in turn": "f(x, y, a, s); g(x, y, a, s); h(x, y, a, s)",
    "in a loop": "for n in 3 { h(x, y, a, s); g(x, y, a, s); f(x, y, a, s) }",
}


@pytest.mark.parametrize("calls", CALLS)
@pytest.mark.parametrize("kind", FAULTS)
def test_every_function_with_a_fault_needs_its_own_waiver(kind, calls, tmp_path):
    source = tmp_path / "k.tes"
    source.write_text(
        "; ".join(f"fn {name}{FAULTS[kind]}" for name in "fgh")
        + f"\nkernel k(x: {ROWS}) -> (y: {ROWS} in VMEM) {{ scratch a: {ROWS}, s: dma_sem\n"
        + f"y[...] = zeros({ROWS})\n{CALLS[calls]} }}"
    )
    for count in range(4):
        for names in itertools.combinations("fgh", count):
            verdict, _, _ = verify(source, tmp_path, *(f"{kind} in {name}" for name in names))
            assert verdict == ("ok" if count == 3 else kind), names
    assert verify(source, tmp_path, f"{kind} in k") == ("ok", set(), [True])


@pytest.mark.parametrize(
    ("kind", "body"), [("uninit", "return load(a)"), ("bounds", "return x + f32(1 / (i - 1))")]
)
def test_equal_ops_of_two_functions_stay_two(kind, body, tmp_path):
    source = tmp_path / "k.tes"
    source.write_text(f"""
        fn f(x, a, i) {{ {body} }}
        fn g(x, a, i) {{ {body} }}
        kernel k(x: {ROWS} in VMEM) -> (y: {ROWS} in VMEM) {{ scratch a: {ROWS}
          for i in 2 {{ y[...] = f(x, a, i) + g(x, a, i) }}
        }}""")
    for names, verdict in [("f", kind), ("g", kind), ("fg", "ok")]:
        assert verify(source, tmp_path, *(f"{kind} in {name}" for name in names))[0] == verdict


def test_a_race_behind_a_waived_one_and_a_leftover(tmp_path):
    source = tmp_path / "k.tes"
    source.write_text(f"""
        fn clear(a) {{ a[...] = zeros({ROWS}) }}
        fn forget(s) {{ signal(s) }}
        kernel k(x: {ROWS}) -> (y: {ROWS} in VMEM) {{
          scratch a: {ROWS}, s: dma_sem, extra: sem, more: sem
          start(copy(x, a, s))
          clear(a)
          y[...] = a
          wait(copy(x, a, s))
          forget(extra)
          signal(more)
        }}""")
    waivers = ["race in clear", "leftover in forget"]
    assert verify(source, tmp_path, *waivers) == ("race", {"a", "more"}, [True, True])


def test_the_function_that_writes_a_buffer_too_late_is_only_a_hint(tmp_path):
    source = tmp_path / "k.tes"
    source.write_text(f"""
        fn fill(a) {{ a[...] = zeros({ROWS}) }}
        kernel k() -> (y: {ROWS} in VMEM) {{ scratch a: {ROWS}
          y[...] = a
          fill(a)
        }}""")
    assert verify(source, tmp_path, "uninit in fill") == ("uninit", {"a"}, [False])


# --- The file ---


@pytest.fixture
def sound(tmp_path):
    (tmp_path / "k.tes").write_text(
        f"kernel k() -> (y: {ROWS} in VMEM) {{ y[...] = zeros({ROWS}) }}"
    )
    return ["verify", tmp_path / "k.tes", "--target", "tpu_v5e", "--waivers", tmp_path / "waivers"]


def test_an_unused_waiver_is_an_error_unless_it_is_allowed(sound, tmp_path):
    (tmp_path / "waivers").write_text(
        "race in f at lib.py because b\nrace at a in b/c.py:3 because c"
    )
    assert cli.tessera(*sound, status=2).stderr.count("no longer needed") == 2
    report = cli.verify(sound[1], *sound[4:], "--allow-unused-waivers")
    assert report["scope"]["waivers"] == [
        {"kind": "race", "file": "lib.py", "function": "f", "reason": "b", "used": False},
        {"kind": "race", "file": "a in b/c.py", "line": 3, "reason": "c", "used": False},
    ]


@pytest.mark.parametrize(
    ("waiver", "message"),
    [
        ("race in f()", "'f()' is not a function's name"),
        ("race in f g", "'f g' is not a function's name"),
        ("race in .f", "'.f' is not a function's name"),
        ("race in  on x", "is not"),
        ("race at k.tes", "'k.tes' is not a place"),
        ("race in f at k.tes:0", "'k.tes:0' is not a place"),
        ("deadlock in f", "cannot be waived"),
    ],
)
def test_a_bad_waiver(sound, tmp_path, waiver, message):
    (tmp_path / "waivers").write_text(f"{waiver} because it is a test")
    error = cli.tessera(*sound, status=2).stderr
    assert "waivers:1:1: error: " in error and message in error
