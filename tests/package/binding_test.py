"""Proofs, test records and compiled files are tied to one compile by their hashes."""

import hashlib
import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.harness import cli

FIRST_RELEASE = Path("tests/package/first_release").resolve()
V5E = "--target", "tpu_v5e"
EVIDENCE = "--proof", "proof.json", "--test", "test.json"
TES = """import "lib/factor.tes"
param N = 64
kernel k(x: f32[N, 128]) -> (y: f32[N, 128]) {
  parallel j in N / 64 {
    pretend(x)
    y[j * 64 +: 64] = x[j * 64 +: 64] * FACTOR
  }
}
"""
PALLAS = """import jax
from jax.experimental import pallas as pl
from lib.body import scale

def build(N=64):
    x = jax.ShapeDtypeStruct((N, 128), "float32")
    return pl.pallas_call(scale, x), (x,)
"""
BODY = """from lib.factor import FACTOR

def scale(x_ref, y_ref):
    y_ref[...] = x_ref[...] * FACTOR
"""


def write_sources(factor="2.0"):
    Path("src/lib").mkdir(parents=True, exist_ok=True)
    for name, text in {
        "k.tes": TES,
        "lib/factor.tes": f"let FACTOR = {factor}\n",
        "k.py": PALLAS,
        "lib/body.py": BODY,
        "lib/factor.py": f"FACTOR = {factor}\n",
        "reference.py": f"def reference(x):\n    return x * {factor}\n",
    }.items():
        Path("src", name).write_text(text)
        os.utime(Path("src", name), (0, 0))  # so that only its text tells of an edit


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for name in [name for name in os.environ if name.startswith(("TEST_SHARD", "TEST_TOTAL"))]:
        monkeypatch.delenv(name)
    for name in ["XML_OUTPUT_FILE", "TESTBRIDGE_TEST_ONLY"]:
        monkeypatch.delenv(name, raising=False)
    write_sources()


def read(path):
    return json.loads(Path(path).read_text())


def compile_(source, *flags, out="out"):
    cli.tessera("compile", source, *flags, "-o", out)
    return read(f"{out}/k.json")


def prove(source, *flags, **options):
    cli.tessera("verify", source, *flags, "--proof", Path("proof.json").absolute(), **options)
    return read("proof.json")


def run_test(source, *flags):
    own = "--reference", "src/reference.py", "--record", "test.json"
    cli.tessera("test", "out/k.json", *own, "--", source, *flags)
    return read("test.json")


def package(*evidence, kernel="out/k.json"):
    cli.tessera("package", "-o", "p.tar.gz", "--kernel", kernel, *evidence)
    with tarfile.open("p.tar.gz") as archive:
        return json.load(archive.extractfile("manifest.json"))["kernels"][0]


def refusal(*evidence):
    done = cli.tessera("package", "-o", "no.tar.gz", "--kernel", "out/k.json", *evidence, status=2)
    assert not Path("no.tar.gz").exists()
    return done.stderr


@pytest.mark.parametrize(
    "source, target", [("k.tes", "tpu_v5e"), ("k.tes", "gpu_h100"), ("k.py", "tpu_v5e")]
)
def test_evidence_fits_from_any_folder_until_an_import_changes(source, target):
    flags = "--target", target
    compile_(f"src/{source}", *flags)
    prove(source, *flags, cwd="src")
    shutil.copytree("src", "moved/on")
    run_test(Path("moved/on", source).absolute(), *flags)
    kernel = package(*EVIDENCE)
    assert {part["binding"] for part in (kernel, kernel["proof"], *kernel["tests"])} == {"bound"}

    write_sources(factor="3.0")
    compile_(f"src/{source}", *flags)
    assert "about other code" in refusal("--proof", "proof.json")
    assert "about other code" in refusal("--unproved", "--test", "test.json")
    table = cli.tessera(
        "matrix", "--kernel", "out/k.json", "--proof", "proof.json", "--test", "test.json", status=1
    )
    assert "NO: other code" in table.stdout and "ran other code" in table.stdout


@pytest.mark.parametrize("source", ["src/k.tes", "src/k.py"])
def test_a_test_with_other_parameters_is_bound_to_the_sources(source):
    compile_(source, *V5E)
    assert run_test(source, *V5E)["params"] != {"N": "128"}
    compile_(source, *V5E, "-DN=128")
    prove(source, *V5E, "-DN=128")
    for proof, binding in [("--proof=proof.json", "same_sources"), ("--unproved", "not_compared")]:
        assert package(proof, "--test", "test.json")["tests"][0]["binding"] == binding
    write_sources(factor="3.0")
    compile_(source, *V5E, "-DN=128")
    prove(source, *V5E, "-DN=128")
    assert "test.json: error: this is about other code" in refusal(*EVIDENCE)


def test_another_kernel_with_the_same_imports_is_no_evidence():
    compile_("src/k.tes", *V5E)
    prove("src/k.tes", *V5E)
    Path("src/j.tes").write_text("param SPARE = 1\n" + TES)
    run_test("src/j.tes", *V5E)
    assert "test.json: error: this is about other code" in refusal(*EVIDENCE)


def test_a_record_says_what_ran_and_not_what_was_compiled():
    Path("src/k.tes").write_text("param SPARE = 1\n" + TES)
    compile_("src/k.tes", *V5E)
    record = run_test("src/k.tes", "--target", "tpu_v4", "-DSPARE=2")
    assert (record["target"], record["params"]["SPARE"]) == ("tpu_v4", "2")
    assert "about 'tpu_v4'" in refusal("--unproved", "--test", "test.json")


def test_an_export_and_its_stablehlo_have_the_hash_of_their_source():
    cli.tessera("export", "src/k.py", *V5E, "-o", "k.tsx")
    cli.tessera("export", "k.py", *V5E, "-o", "../again.tsx", cwd="src")
    assert Path("k.tsx").read_bytes() == Path("again.tsx").read_bytes()
    compile_("src/k.py", *V5E)
    for source in ["k.tsx", "out/k.mlir"]:
        prove(source, *V5E)
        assert package("--proof", "proof.json")["proof"]["binding"] == "bound"


def test_a_mosaic_module_is_bound_with_its_devices():
    compile_("src/k.tes", *V5E, out="first")
    shutil.copy("first/k.mosaic.mlir", "k.mlir")
    hashes = [prove("k.mlir", *V5E, "--devices", count)["code_sha256"] for count in (2, 1)]
    assert hashes[0] != hashes[1] == compile_("k.mlir", *V5E)["code_sha256"]


def test_what_only_the_verifier_leaves_out_changes_the_hash():
    kernel = "kernel k() -> (y: f32[8, 128] in VMEM) {{ y[...] = 1.0; skip {{ y[...] = {} }} }}\n"
    Path("k.tes").write_text(kernel.format("2.0"))
    compile_("k.tes", *V5E)
    prove("k.tes", *V5E)
    package("--proof", "proof.json")
    for other in ["3.0", "y[9]"]:  # the second is proved, but does not compile
        Path("k.tes").write_text(kernel.format(other))
        prove("k.tes", *V5E)
        assert "about other code" in refusal("--proof", "proof.json")


@pytest.mark.parametrize("target", ["tpu_v5e", "gpu_h100"])
def test_a_folder_mixed_by_two_compiles_is_refused(target):
    hashes = compile_("src/k.tes", "--target", target, out="first")["file_sha256"]
    assert hashes == {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in Path("first").iterdir()
        if path.name != "k.json"
    }
    compile_("src/k.tes", "--target", target, "-DN=128", out="second")
    for name in [*hashes, "k.json"]:
        shutil.copytree("first", "out", dirs_exist_ok=True)
        shutil.copy(f"second/{name}", "out")
        assert "mixes two compiles" in refusal("--unproved")


def test_files_of_the_first_release_are_taken_and_called_unbound():
    old = "--proof", FIRST_RELEASE / "proof.json", "--test", FIRST_RELEASE / "test.json"
    kernel = package(*old, kernel=FIRST_RELEASE / "k.json")
    assert {part["binding"] for part in (kernel, kernel["proof"], *kernel["tests"])} == {"unbound"}
    assert "proof      ok (unbound)" in cli.tessera("inspect", "p.tar.gz").stdout

    compile_(FIRST_RELEASE / "k.tes", *V5E)
    kernel = package(*old)
    assert (kernel["binding"], kernel["proof"]["binding"]) == ("bound", "unbound")
    prove(FIRST_RELEASE / "k.tes", *V5E)
    kernel = package("--proof", "proof.json", kernel=FIRST_RELEASE / "k.json")
    assert kernel["proof"]["binding"] == "unbound"
