"""Input sets add to the example arguments, and two files of one name stay apart."""

from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

V5E = "--target", "tpu_v5e"
WAITS_IF_LARGE = """import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

def kernel(n_ref, m_ref, x_ref, o_ref, sem):
    o_ref[...] = x_ref[...]
    pl.when(n_ref[0] + m_ref[0] > 4)(lambda: pl.semaphore_wait(sem))

def build(bare=False):
    x, scalars = jax.ShapeDtypeStruct((8, 128), "float32"), pl.BlockSpec(memory_space=pltpu.SMEM)
    m = jax.ShapeDtypeStruct((1,), "int32") if bare else np.int32([0])
    return pl.pallas_call(kernel, x, in_specs=[scalars, scalars, pl.BlockSpec()],
                          scratch_shapes=[pltpu.SemaphoreType.REGULAR]), (np.int32([5]), m, x)
"""
RACY = """from jax.experimental.pallas import tpu as pltpu
def body(x, o, {0}_tile, sem):
    copy = pltpu.async_copy(x, {0}_tile, sem)
    o[...] = {0}_tile[...]
    copy.wait()
"""
BOTH = """import os, runpy, sys, jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
here = os.path.dirname(__file__)
{}
def build():
    x = jax.ShapeDtypeStruct((8, 128), "float32")
    calls = [pl.pallas_call(body, x, in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
                            scratch_shapes=[pltpu.VMEM(x.shape, x.dtype), pltpu.SemaphoreType.DMA])
             for body in bodies]
    return lambda x: [call(x) for call in calls], (x,)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_input_sets_add_to_the_examples_and_inputs_replace_them():
    write("k.py", WAITS_IF_LARGE)
    for name in ["a", "b"]:
        Path(name).mkdir()
        np.save(f"{name}/n.npy", np.int32([1]))
    cli.tessera("export", "k.py", *V5E, "-o", "k.tsx")
    report = cli.verify("k.tsx", "--in-set=a/n.npy,,", "--in-set=b/n.npy,,")
    assert (report["verdict"], report["findings"][0]["input"]) == (
        "deadlock",
        "the example arguments",
    )
    assert report["scope"]["input_sets"] == ["the example arguments", "a/n.npy", "b/n.npy"]
    replaced = "--in=a/n.npy", "--in=", "--in=", "--in-set=b/n.npy,,"
    assert cli.verify("k.tsx", *replaced)["verdict"] == "ok"

    report = cli.verify("k.py", "-Dbare=True", "--in-set=a/n.npy,b/n.npy,")
    assert report["verdict"] == "ok" and "m_ref" in report["scope"]["remarks"][0]["text"]


def races(report):
    return sorted(
        (f["locations"][0]["file"], f["locations"][0]["source"]) for f in report["findings"]
    )


@pytest.mark.parametrize(
    "root, loading",
    [
        (
            "project",
            "import one.kernel, twö.kernel\nbodies = one.kernel.body, twö.kernel.body",
        ),
        (
            "outside",
            "bodies = [runpy.run_path(f'{here}/../outside/{name}/kernel.py')['body']"
            " for name in ('one', 'twö')]",
        ),
    ],
    ids=["modules", "scripts"],
)
def test_python_files_of_one_name(root, loading, monkeypatch):
    for name in ["one", "twö"]:
        write(f"{root}/{name}/kernel.py", RACY.format(name))
    write("project/both.py", BOTH.format(loading))
    quoted = {name: f"    o[...] = {name}_tile[...]" for name in ["one", "twö"]}
    from_above = cli.verify("project/both.py")
    assert races(from_above) == [(f"{root}/{n}/kernel.py", line) for n, line in quoted.items()]

    write("elsewhere/waivers", "race at one/kernel.py:4 because it is known\n")
    monkeypatch.chdir("elsewhere")
    report = cli.verify("../project/both.py", "--waivers", "waivers")
    assert races(report) == [("twö/kernel.py", quoted["twö"])]
    assert report["findings"][0]["buffer"] == "twö_tile"
    assert report["code_sha256"] == from_above["code_sha256"]


def test_a_waiver_may_give_more_of_a_path_than_an_export_keeps():
    source = RACY.format("one") + BOTH.format("bodies = [body]")
    write("project/kernels/k.py", source)
    write("other/k.py", source.replace("one_tile", "two_tile"))
    cli.tessera("export", "project/kernels/k.py", *V5E, "-o", "k.tsx")
    for path, verdict in [
        ("project/kernels/k.py", "ok"),
        ("other/k.py", "race"),
        ("absent/k.py", "race"),
    ]:
        write("waivers", f"race at {path}:4 because it is known\n")
        assert cli.verify("k.tsx", "--waivers", "waivers")["verdict"] == verdict, path


def test_tes_files_of_one_name_stay_apart_in_a_schedule():
    write("one/step.tes", "fn begin(x, tile, done) { start(copy(x, tile, done)) }\n")
    write("two/step.tes", "fn use(y, tile) { y[...] = tile[...] }\n")
    write(
        "k.tes",
        'import "one/step.tes"\nimport "two/step.tes"\n'
        "kernel k(x: f32[8, 128]) -> (y: f32[8, 128] in VMEM) {\n"
        "  scratch tile: f32[8, 128]\n  scratch done: dma_sem\n"
        "  begin(x, tile, done); wait(copy(x, tile, done))\n"
        "  begin(x, tile, done); use(y, tile); wait(copy(x, tile, done))\n}\n",
    )
    text = cli.verify("k.tes")["text"]
    assert "(one/step.tes:1)" in text and "(two/step.tes:1)" in text and "(k.tes:6)" in text
