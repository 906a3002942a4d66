"""A precondition, from the Python that states it to the verdict."""

import functools
import inspect
import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import PartitionSpec as P
from tessera import _requires

from tests.harness import cli
from tests.pallas import walk
from tests.pallas.exported import join, split

WALK = Path(walk.__file__)
FIXTURE = Path("tests/pallas/format2_requires.tsx")
V5E = "--target", "tpu_v5e"
STEPS, TILES = walk.build()[1]


def below(limit):
    return lambda steps, tiles: jnp.all((steps >= 0) & (steps < 6)) & (steps.sum() < limit)


def verify(fn=walk.walk, *args, **options):
    return tessera.verify(fn, *(args or (STEPS, TILES)), target="tpu_v5e", **options)


def export(folder, text, *flags):
    folder.mkdir(exist_ok=True)
    (folder / "walk.py").write_text(text)
    return cli.tessera("export", "walk.py", *V5E, "-o", "k.tsx", *flags, cwd=folder, status=None)


def test_a_file_is_proved_for_all_valid_inputs():
    scope = cli.verify(WALK)["scope"]
    assert scope["inputs"] == "valid"
    assert scope["requires"] == inspect.getsource(walk.requires).strip()


def test_parameters_reach_the_precondition():
    report = cli.report_of(WALK, "-D", "count=40", "-D", "slack=1")
    assert report["verdict"] == "bounds"
    assert sum(report["findings"][0]["counterexample"]["steps"]) == 40


def test_what_ships_is_the_same_without_it(tmp_path):
    """And another thing of that name is no precondition."""
    plain = WALK.read_text() + "\nfrom importlib.metadata import requires\n"
    shipped = []
    for name, text in (("with", WALK.read_text()), ("without", plain)):
        assert export(tmp_path / name, text).returncode == 0
        header, blobs = split(tmp_path / name / "k.tsx")
        assert ("precondition" in header) == ("formula" in json.dumps(header)) == (name == "with")
        start, size = header["stablehlo"]
        shipped.append(blobs[start : start + size])
    assert shipped[0] == shipped[1]


def test_the_functions_own_wins_and_its_errors_have_a_line(tmp_path):
    text = WALK.read_text() + "walk.requires = lambda steps, tiles: 0 <= steps[0] < 6\n"
    done = export(tmp_path, text)
    line = text.count("\n")
    assert done.returncode == 2 and not (tmp_path / "k.tsx").exists()
    assert done.stderr.startswith(f"walk.py:{line}:38: error: in the precondition, Python's `and`")


def test_an_exported_precondition_still_opens():
    report = cli.verify(FIXTURE)
    assert (report["verdict"], report["scope"]["inputs"]) == ("ok", "valid")


DROPS_WHAT_IS_UNWRITTEN = """
def kernel(flag, out):
    @pl.when(flag[0] == 0)
    def _():
        out[...] = jnp.ones_like(out)

def fn(flag, x):
    out = jax.ShapeDtypeStruct(x.shape, x.dtype)
    y = pl.pallas_call(kernel, out, in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM)])(flag)
    return jnp.where(flag[0] == 0, y, x) * 2

build = lambda: (fn, (np.int32([0]), np.ones((8, 128), np.float32)))
requires = lambda flag, x: flag[0] >= 0
"""


def test_a_failing_input_whose_replay_passes_is_inconclusive(tmp_path):
    """The solver alone is told that the host's `where` keeps what is unwritten."""
    assert export(tmp_path, WALK.read_text() + DROPS_WHAT_IS_UNWRITTEN).returncode == 0
    path = tmp_path / "k.tsx"
    assert cli.verify(path)["scope"]["inputs"] == "valid"
    header, blobs = split(path)
    nodes = header["program"]["steps"][-1]["formula"]["nodes"]
    (select,) = [node for node in nodes if node["op"] == "select"]
    select["arguments"][1:] = select["arguments"][:0:-1]
    report = cli.report_of(join(path, header, blobs, 2))
    assert report["verdict"] == "inconclusive"
    assert "its replay finds none" in report["text"]


def test_a_reader_that_ignores_it_says_given(tmp_path):
    header, blobs = split(FIXTURE)
    del header["precondition"]
    assert cli.verify(join(tmp_path / "k.tsx", header, blobs, 2))["scope"]["inputs"] == "given"


@pytest.mark.parametrize(
    "damage",
    [
        lambda formula: formula["nodes"][-1].update(arguments=[0, 99]),
        lambda formula: formula["nodes"][-1].update(op="nand"),
        lambda formula: formula.update(results=[]),
        lambda formula: formula["nodes"][-1].update(dtype="int8"),
        lambda formula: formula["nodes"][0].update(count=2),
    ],
)
def test_a_damaged_formula_is_refused(damage, tmp_path):
    for pick in (lambda h: h["precondition"], lambda h: h["program"]["steps"][0]):
        header, blobs = split(FIXTURE)
        damage(pick(header)["formula"])
        path = join(tmp_path / "k.tsx", header, blobs, 2)
        assert "is damaged" in cli.tessera("verify", path, *V5E, status=2).stderr


def test_the_api_takes_a_keyword_or_an_attribute(tmp_path):
    def fn(steps, tiles):
        return walk.walk(steps, tiles)

    assert verify(fn)["scope"]["inputs"] == "given"
    fn.requires = below(7)
    with pytest.raises(tessera.VerificationError) as raised:
        verify(fn, counterexample=tmp_path)
    assert raised.value.report["verdict"] == "bounds" and np.load(tmp_path / "in0.npy").sum() == 6
    assert verify(fn, requires=below(6))["scope"]["inputs"] == "valid"


def test_the_api_draws_inputs_as_it_is_told():
    scope = verify(requires=below(6), max_conflicts=0, samples=5, seed=3)["scope"]
    assert (scope["inputs"], scope["samples"]) == ("given", 5)


def test_arguments_keep_their_structure():
    def fn(scale, arrays):
        return walk.walk(arrays["steps"] * scale, arrays["tiles"])

    def requires(scale, arrays):
        return (scale == 1) & below(6)(**arrays)

    proof = verify(fn, 1, {"tiles": TILES, "steps": STEPS}, requires=requires)
    assert proof["scope"]["inputs"] == "valid"


def test_host_ops_are_followed_in_the_verifiers_program_too(monkeypatch):
    def kernel(places, tiles, out):
        pltpu.sync_copy(tiles.at[tessera.assume(places[2], when_verifying=places[0])], out)

    monkeypatch.setattr(walk, "kernel", kernel)
    assert verify(requires=below(100))["scope"]["inputs"] == "valid"


def test_on_several_devices_it_takes_whole_arrays():
    mesh = jax.make_mesh((4,), ("x",), (jax.sharding.AxisType.Explicit,))
    fn = jax.shard_map(
        walk.walk, mesh=mesh, in_specs=(P("x"), P()), out_specs=P("x"), check_vma=False
    )
    steps = jax.device_put(np.tile(STEPS, 4), jax.NamedSharding(mesh, P("x")))

    def last_device_below(limit):
        return lambda steps, _: jnp.all(
            (steps >= 0) & (steps < jnp.array([3, 1, 3] * 3 + [limit, 1, 3]))
        )

    with jax.set_mesh(mesh):
        assert (
            verify(fn, steps, TILES, requires=last_device_below(4), samples=8)["scope"]["samples"]
            == 8
        )
        with pytest.raises(tessera.VerificationError, match="device 3"):
            verify(fn, steps, TILES, requires=last_device_below(100))


def test_inputs_must_meet_it():
    with pytest.raises(tessera.TesseraError, match="precondition") as raised:
        verify(requires=below(3))
    assert type(raised.value) is tessera.TesseraError


def test_a_python_boolean_will_do():
    with pytest.raises(tessera.VerificationError):
        verify(requires=lambda steps, tiles: len(steps) == 3)


def branching(steps, tiles):
    if steps[0] > 0:  # here
        return True
    return False


def failing(steps, tiles):
    limit = {}["limit"]  # here
    return steps.sum() < limit


def too_few(steps):  # here
    return True


def many(steps, tiles):  # here
    return steps > 0


def counting(steps, tiles):  # here
    return (steps > 0).sum()


def forgetful(steps, tiles):  # here
    jnp.all(steps > 0)


def in_numpy(steps, tiles):
    return np.array_equal(np.sort(steps), steps)  # here


def masking(steps, tiles):
    return jnp.all(steps[steps > 0] < 3)  # here


def sized(steps, tiles):
    return all(steps[i] > 0 for i in range(steps[0]))  # here


@pytest.mark.parametrize(
    ("requires", "words"),
    [
        (branching, "use `&`, `|`"),
        (failing, "KeyError: 'limit'"),
        (too_few, "takes (steps), but the function has 2 arguments"),
        (many, "not bool[3]; `jnp.all`"),
        (counting, "not int32[]"),
        (forgetful, "not None"),
        (in_numpy, "use `jax.numpy`"),
        (masking, "~mask"),
        (sized, "cannot be a Python number"),
    ],
)
def test_a_mistake_is_told_at_its_line(requires, words):
    lines, first = inspect.getsourcelines(requires)
    line = first + next(i for i, text in enumerate(lines) if "# here" in text)
    with pytest.raises(
        tessera.TesseraError, match=rf"requires_test.py:{line}:\d+: error: .*{re.escape(words)}"
    ):
        verify(requires=requires)


def test_it_must_be_a_function():
    with pytest.raises(TypeError, match="requires must be a function"):
        verify(requires=True)


def test_its_text_is_its_own_source():
    first, second = (lambda x: x > 1), (lambda x: (lambda: x > 2)())  # fmt: skip

    @jax.jit
    def nested(x):
        return x > 3

    class Callable:
        def __call__(self, x):
            return x > 4

    functions = first, second, nested, functools.partial(first), Callable(), eval("lambda a, b: a")
    assert [_requires.source_of(function).text for function in functions] == [
        "lambda x: x > 1",
        "lambda x: (lambda: x > 2)()",
        "def nested(x):\n    return x > 3",
        "lambda x: x > 1",
        "def __call__(self, x):\n    return x > 4",
        "<lambda>(a, b)",
    ]
