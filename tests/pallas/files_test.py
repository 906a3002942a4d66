"""The files that the Pallas front end reads and writes, good and bad."""

import base64
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from jax._src.lib import tpu
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

from tests.harness import cli
from tests.pallas.exported import join, split

CORPUS = Path("tests/corpus").absolute()
V5E = "--target", "tpu_v5e"


def export(folder, name, *flags):
    folder.mkdir(exist_ok=True)
    shutil.copy(CORPUS / f"{name}.py", folder)
    cli.tessera("export", f"{name}.py", *V5E, "-o", f"{name}.tsx", *flags, cwd=folder)
    return folder / f"{name}.tsx"


@pytest.fixture(scope="module")
def matmul(tmp_path_factory):
    return export(tmp_path_factory.mktemp("matmul"), "matmul_a")


def examples(exported):
    header, blobs = split(exported)
    return [
        np.frombuffer(blobs[start : start + size], value["dtype"]).reshape(value["shape"])
        for (start, size), value in zip(header["examples"], header["program"]["values"])
    ]


def test_an_export_is_the_same_from_any_folder(matmul, tmp_path):
    assert export(tmp_path / "ein Ordner mit ü", "matmul_a").read_bytes() == matmul.read_bytes()
    assert not re.search(rb"/tmp/|site-packages|pytest", matmul.read_bytes())


def test_no_folder_of_the_exporter_counts_among_the_sources(matmul):
    assert list(split(matmul)[0]["source_sha256"]) == ["<main>"]


def test_an_exported_program_needs_no_python(matmul, monkeypatch, tmp_path):
    monkeypatch.setenv("TESSERA_PYTHON", "/no/python")
    assert cli.verify(matmul)["verdict"] == "ok"
    np.testing.assert_array_equal(
        cli.run(matmul, tmp_path)[0], np.load(CORPUS / "matmul_a.out0.npy")
    )


def test_format_1_still_opens(tmp_path):
    fixture = Path("tests/pallas/format1.tsx")
    assert cli.verify(fixture)["verdict"] == "ok"
    np.testing.assert_array_equal(
        cli.run(fixture, tmp_path)[0], np.load(CORPUS / "shift_a.out0.npy")
    )


def test_format_1_reports_what_a_launch_under_control_flow_leaves():
    assert cli.verify("tests/pallas/format1_alone.tsx")["verdict"] == "uninit"


def test_format_2_still_opens(tmp_path):
    fixture = Path("tests/pallas/format2.tsx")
    assert cli.verify(fixture)["verdict"] == "ok"
    x = np.arange(8 * 128, dtype=np.float32).reshape(8, 128)
    np.testing.assert_array_equal(cli.run(fixture, tmp_path)[0], -(x + 2) + 1)


def in_mosaics_own_syntax(stablehlo):
    body = base64.b64decode(re.search(r"body\\22: \\22([^\\]*)", stablehlo)[1])
    with mlir.make_ir_context() as context:
        tpu.register_dialect(context)
        context.allow_unregistered_dialects = True
        module = ir.Module.parse(body)
        PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(module.operation)
        return str(module)


@pytest.mark.parametrize("name", ["matmul_a.mlir", "matmul_a.mosaic.mlir", "own.mlir"])
def test_mlir_is_a_source_too(matmul, name, tmp_path):
    cli.tessera("compile", matmul, *V5E, "-o", tmp_path)
    (tmp_path / "own.mlir").write_text(
        in_mosaics_own_syntax((tmp_path / "matmul_a.mlir").read_text())
    )
    assert cli.verify(tmp_path / name)["verdict"] == "ok"
    (output,) = cli.run(tmp_path / name, tmp_path, inputs=examples(matmul))
    np.testing.assert_array_equal(output, np.load(CORPUS / "matmul_a.out0.npy"))
    cli.tessera("compile", tmp_path / name, *V5E, "-o", tmp_path / "again")


@pytest.mark.parametrize(
    "old, new, named",
    [
        ("tpu.matmul", "tpu.novelty", "tpu.novelty"),
        ("scalar_prefetch =", "novelty = 1, scalar_prefetch =", "novelty"),
        ("window_bounds =", "novelty = 1, window_bounds =", "novelty"),
        ("<vmem>", "<novelty>", "novelty"),
        ("core_type<tc>", "core_type<novelty>", "novelty"),
    ],
)
def test_what_is_not_modelled_is_inconclusive(matmul, old, new, named, tmp_path):
    cli.tessera("compile", matmul, *V5E, "-o", tmp_path)
    module = tmp_path / "matmul_a.mosaic.mlir"
    assert old in module.read_text()
    module.write_text(module.read_text().replace(old, new))
    report = cli.verify(module)
    assert report["verdict"] == "inconclusive"
    assert named in report["text"]


def test_an_unknown_config_key_is_inconclusive_but_ships(matmul, tmp_path):
    header, blobs = split(matmul)
    header["program"]["steps"][0]["config"]["custom_call_config"]["novelty"] = True
    changed = join(tmp_path / "changed.tsx", header, blobs)
    report = cli.verify(changed)
    assert (report["verdict"], "novelty" in report["text"]) == ("inconclusive", True)
    assert "warning" in cli.tessera("compile", changed, *V5E, "-o", tmp_path).stderr


def test_another_format_or_target_is_refused_by_name(matmul, tmp_path):
    newer = join(tmp_path / "newer.tsx", *split(matmul), version=3)
    assert "format 3" in cli.tessera("verify", newer, *V5E, status=2).stderr
    assert "for tpu_v5e" in cli.tessera("verify", matmul, "--target=tpu_v4", status=2).stderr


@pytest.mark.parametrize(
    "source, flags, expected",
    [
        ("def build(:\n", [], ['k.py", line 1', "SyntaxError"]),
        ("def helper():\n  1 / 0\ndef build():\n  helper()\n", [], ["line 4, in build", "1 / 0"]),
        ("x = 1\n", [], ["k.py: error:", "must define build()"]),
        ("def build(n=1): return 3\n", [], ["must return (fn, example_args)"]),
        ("def build(n=1): pass\n", ["-D", "m=2"], ["build(n=1)", "'m'"]),
        ("def build(): return (lambda x: x + 1), (1.0,)\n", [], ["launches no TPU kernel"]),
        ("import jax\nmesh = jax.make_mesh((4,), 'x')\n", [], ["line 2", "--devices N"]),
        ("import sys\nsys.exit(0)\n", [], ["SystemExit"]),
        ("import os\nos._exit(0)\n", [], ["the export failed"]),
    ],
)
def test_a_python_error_shows_the_users_own_traceback(source, flags, expected, tmp_path):
    (tmp_path / "k.py").write_text(source)
    message = cli.tessera("verify", tmp_path / "k.py", *V5E, *flags, status=2).stderr
    assert all(part in message for part in expected), message
    assert "__main__" not in message and "jax/_src" not in message


def test_a_function_that_does_nothing_is_ok_unless_its_kernel_was_dropped(tmp_path):
    (tmp_path / "k.py").write_text(
        "from jax.experimental import pallas as pl\n"
        "import numpy as np\n"
        "def kernel(o_ref): o_ref[...] = o_ref[...]\n"
        "def build(drops=False):\n"
        "    x = np.ones((8, 128), np.float32)\n"
        "    launch = pl.pallas_call(kernel, x) if drops else list\n"
        "    return (lambda x: (launch(), x)[1]), (x,)\n"
    )
    assert "0 events" in cli.tessera("verify", tmp_path / "k.py", *V5E).stdout
    dropped = cli.tessera("verify", tmp_path / "k.py", *V5E, "-Ddrops=true", status=2)
    assert "launches no TPU kernel" in dropped.stderr


def test_python_that_never_ends_is_stopped_at_its_line(tmp_path, monkeypatch):
    monkeypatch.setenv("TESSERA_EXPORT_SECONDS", "1")
    (tmp_path / "k.py").write_text("def build():\n  while True: pass\n")
    message = cli.tessera("verify", tmp_path / "k.py", *V5E, status=2).stderr
    assert "while True" in message and "export time limit" in message


@pytest.mark.parametrize("layout", ["fortran", "big-endian", "version 2", "version 3"])
def test_inputs_in_any_npy_layout(matmul, layout, tmp_path):
    flags = []
    for i, array in enumerate(examples(matmul)):
        array = np.asfortranarray(array) if layout == "fortran" else array
        array = array.astype(array.dtype.newbyteorder(">")) if layout == "big-endian" else array
        with open(tmp_path / f"{i}.npy", "wb") as file:
            version = (int(layout[-1]), 0) if "version" in layout else None
            np.lib.format.write_array(file, array, version)
        flags += ["--in", tmp_path / f"{i}.npy"]
    (output,) = cli.run(matmul, tmp_path, *flags)
    np.testing.assert_array_equal(output, np.load(CORPUS / "matmul_a.out0.npy"))


def test_a_wrong_input_names_both_shapes(matmul, tmp_path):
    a, b = examples(matmul)
    flags = cli.input_flags(tmp_path, [np.zeros((3, 5), np.int8), b])
    message = cli.tessera("run", matmul, *V5E, "-o", tmp_path, *flags, status=2).stderr
    assert "in0.npy" in message and "i8[3, 5]" in message and f"{list(a.shape)}" in message


@pytest.mark.parametrize(("target", "devices"), [("tpu_v5e", 32), ("tpu_v5p", 8), ("tpu_7x", 8)])
def test_a_mesh_is_made_on_the_chips_topology(target, devices, tmp_path):
    (tmp_path / "mesh.py").write_text("""
import jax
from jax.experimental import pallas as pl

def kernel(x, y):
    y[...] = x[...]

def build():
    mesh, spec = jax.make_mesh((2, jax.device_count() // 2), ("a", "b")), jax.P(("a", "b"))
    copy = lambda x: pl.pallas_call(kernel, x)(x)
    fn = jax.shard_map(copy, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    sharding = jax.NamedSharding(mesh, spec)
    return fn, (jax.ShapeDtypeStruct((8 * mesh.size, 128), "float32", sharding=sharding),)
""")
    report = cli.verify(tmp_path / "mesh.py", "--devices", devices, target=target)
    assert (report["verdict"], report["scope"]["devices"]) == ("ok", devices)


@pytest.mark.parametrize(
    "fn",
    [
        "pl.pallas_call(kernel, X, interpret=pltpu.InterpretParams())",
        "lambda x: (jax.debug.print('{}', x), pl.pallas_call(kernel, X)(x))[1]",
        "lambda x: pl.pallas_call(kernel, X)(jax.pure_callback(abs, X, x))",
    ],
)
def test_a_callback_that_was_left_in_is_named(fn, tmp_path):
    (tmp_path / "k.py").write_text(f"""
import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

X = jax.ShapeDtypeStruct((8, 128), "float32")

def kernel(x, y):
    y[...] = x[...]

def build():
    return {fn}, (X,)
""")
    assert (
        "take out `interpret=`" in cli.tessera("verify", tmp_path / "k.py", *V5E, status=2).stderr
    )
