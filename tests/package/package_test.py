"""`tessera package` and `tessera inspect`, checked with Python's own tar, gzip and SHA-256."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path

import pytest

from tests.harness import cli

FIXTURE = Path("tests/package/format1.tar.gz").resolve()
KERNEL = "param N = 8\nkernel k(x: f32[N, 128]) -> (y: f32[N, 128]) { sync_copy(x, y) }\n"
MODULE = "kernels/k/tpu_v5e/k.mlir"


def tessera(*arguments, status=0):
    done = cli.tessera(*arguments, status=status)
    return done.stdout + done.stderr


def package(*arguments, status=0):
    output = tessera(
        "package", "-o", "p.tar.gz", "--kernel", "out/k.json", *arguments, status=status
    )
    assert Path("p.tar.gz").exists() == (status == 0)
    return output


def unpack(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def repack(files, extra=None):
    with tarfile.open("changed.tar.gz", "w:gz") as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
        if extra:
            archive.addfile(extra)
    return "changed.tar.gz"


def prove(*arguments):
    tessera("verify", "k.tes", "--proof", "proof.json", *arguments)


@pytest.fixture(autouse=True)
def compiled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.tes").write_text(KERNEL)
    tessera("compile", "k.tes", "--target", "tpu_v5e", "-o", "out")
    prove("--target", "tpu_v5e")


@pytest.fixture
def files():
    package("--proof", "proof.json")
    return unpack("p.tar.gz")


def test_manifest_describes_every_file_and_kernel(files):
    sums = files.pop("SHA256SUMS").decode().splitlines()
    digests = {name: hashlib.sha256(contents).hexdigest() for name, contents in files.items()}
    assert sums == [f"{digest}  {name}" for name, digest in digests.items()]
    manifest = json.loads(files.pop("manifest.json"))
    assert manifest["files"] == {
        n: {"size": len(c), "sha256": digests[n]} for n, c in files.items()
    }
    assert files[MODULE] == Path("out/k.mlir").read_bytes()
    assert [name for name in files if name.startswith("runtime/")] == ["runtime/tessera_jax.py"]

    assert manifest["format"] == 1 and {"tessera", "mlir", "spin"} <= set(manifest["tools"])
    (kernel,) = manifest["kernels"]
    assert (kernel["target"], kernel["params"]) == ("tpu_v5e", {"N": "8"})
    assert (kernel["inputs"][0]["dtype"], kernel["inputs"][0]["shape"]) == ("f32", [8, 128])
    assert kernel["proof"]["verdict"] == "ok" and kernel["proof"]["scope"]
    assert json.loads(tessera("inspect", "p.tar.gz", "--json")) == manifest
    assert "(x: f32[8, 128]) -> (y: f32[8, 128])" in tessera("inspect", "p.tar.gz")


def test_unproved_kernel_is_refused_unless_it_opts_out():
    assert "has no proof" in package(status=1)
    proof = json.loads(Path("proof.json").read_text())
    for verdict in ["race", "inconclusive"]:
        Path("proof.json").write_text(json.dumps(proof | {"verdict": verdict}))
        assert verdict in package("--proof", "proof.json", status=1)
    package("--unproved")
    assert "proof      unproved" in tessera("inspect", "p.tar.gz")


@pytest.mark.parametrize(
    "other",
    [
        ["--target", "tpu_v4"],
        ["--target", "tpu_v5e", "--name", "j"],
        ["--target", "tpu_v5e", "-DN=16"],
    ],
)
def test_proof_of_something_else_is_refused(other):
    prove(*other)
    assert "this is about" in package("--proof", "proof.json", status=2)


def test_two_kernels_of_one_name_are_refused():
    output = package("--unproved", "--kernel", "out/k.json", "--unproved", status=2)
    assert "already has a kernel named k" in output


@pytest.mark.parametrize(
    "name, contents, message",
    [
        (MODULE, b"changed", f"damaged: {MODULE} has sha256"),
        (MODULE, None, f"damaged: {MODULE} is missing"),
        ("extra", b"", "damaged: extra is not in the manifest"),
        ("../extra", b"", "must have a relative"),
        ("SHA256SUMS", None, "damaged: SHA256SUMS is missing"),
        ("manifest.json", None, "not a package"),
        ("manifest.json", b"{", "not valid JSON"),
        ("manifest.json", b'{"format": "1"}', "names no format"),
        ("manifest.json", b'{"format": 2}', "has format 2, and this Tessera reads up to format 1"),
    ],
)
def test_changed_package_is_refused_by_name(files, name, contents, message):
    tessera("inspect", repack(files))
    changed = {key: value for key, value in (files | {name: contents}).items() if value is not None}
    output = tessera("inspect", repack(changed), status=2)
    assert "changed.tar.gz" in output and message in output


def test_edited_manifest_is_refused(files):
    files["manifest.json"] = files["manifest.json"].replace(b'"8"', b'"9"')
    assert "manifest.json does not have the sha256" in tessera("inspect", repack(files), status=2)


def test_link_is_refused(files):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, "manifest.json"
    assert "not a regular file" in tessera("inspect", repack(files, link), status=2)


@pytest.mark.parametrize(
    "contents",
    [b"", b"text", gzip.compress(b""), gzip.compress(b"x" * 2000), FIXTURE.read_bytes()[:-3]],
    ids=len,
)
def test_other_files_are_refused(contents):
    Path("other").write_bytes(contents)
    assert "other" in tessera("inspect", "other", status=2)


def test_format_1_stays_readable():
    summary = tessera("inspect", FIXTURE)
    assert "format 1" in summary and "k for tpu_v5e" in summary
