"""A command that fails leaves no old evidence, and one that cannot write ends with status 2."""

import os
import resource
from pathlib import Path

import pytest

from tests.harness import cli

V5E = "--target", "tpu_v5e"
OUTPUTS = "--proof", "proof.json", "--html", "timeline.html"
KERNEL = """kernel k(x: f32[64, 128]) -> (y: f32[64, 128]) {
  parallel i in 1 { y[i * 64 +: 64] = x[i * 64 +: 64] * 2.0 }
}
"""


@pytest.fixture(autouse=True)
def kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XML_OUTPUT_FILE", raising=False)
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    Path("k.tes").write_text(KERNEL)
    Path("broken.tes").write_text("kernel {")
    Path("broken.py").write_text("raise SystemExit")
    Path("unused").write_text("race on x because it once raced\n")
    Path("reference.py").write_text("def reference(x):\n    return 2 * x\n")


@pytest.mark.parametrize(
    "arguments",
    [
        ["broken.tes", *V5E],
        ["broken.py", *V5E],
        ["missing.tes", *V5E],
        ["k.tes"],
        [*V5E],
        ["k.tes", "--target", "tpu_v1"],
        ["k.tes", *V5E, "--no-such-flag"],
        ["k.tes", *V5E, "--launches", "0"],
        ["k.tes", *V5E, "--engine", "steam"],
        ["k.tes", *V5E, "-DUNKNOWN=1"],
        ["k.tes", *V5E, "--in", "missing.npy"],
        ["k.tes", *V5E, "--waivers", "unused"],
    ],
    ids=" ".join,
)
def test_a_failed_verify_leaves_no_old_proof_or_timeline(arguments):
    cli.tessera("verify", "k.tes", *V5E, *OUTPUTS)
    cli.tessera("verify", *arguments, *OUTPUTS, status=2)
    assert not Path("proof.json").exists() and not Path("timeline.html").exists()


def test_no_proof_is_written_if_the_timeline_cannot_be():
    cli.tessera("verify", "k.tes", *V5E, "--proof", "proof.json", "--html", "no/t.html", status=2)
    assert not Path("proof.json").exists()


def test_inputs_are_not_taken_for_old_proofs():
    cli.tessera("verify", "--proof", "k.tes", *V5E, status=2)
    cli.tessera("verify", "k.tes", "--proof", "k.tes", *V5E, status=2)
    cli.tessera("verify", "k.tes", *V5E, "--waivers", "unused", "--proof", "unused", status=2)
    assert Path("k.tes").read_text() == KERNEL and Path("unused").exists()


def test_a_test_that_cannot_start_leaves_no_old_record():
    Path("test.json").write_text('{"result": "passed"}')
    cli.tessera("test", "missing.json", "--record", "test.json", status=2)
    assert not Path("test.json").exists()


COMMANDS = [
    ["verify", "k.tes", *V5E, "--engine", "full"],
    ["verify", "broken.py", *V5E],
    ["compile", "k.tes", "--target", "gpu_h100", "-o", "gpu"],
    ["test", "out/k.json", "--reference", "reference.py", "--", "k.tes", *V5E],
]


def with_file_size_limit(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def assert_cannot_write(done):
    assert "cannot" in done.stdout + done.stderr and "File too large" in done.stdout + done.stderr
    assert not os.listdir("temporary")


@pytest.mark.parametrize("command", [*COMMANDS, ["verify", "k.tes", *V5E]], ids=" ".join)
def test_a_write_error_in_the_temporary_folder_is_status_2(command, monkeypatch):
    cli.tessera("compile", "k.tes", *V5E, "-o", "out")
    assert_cannot_write(cli.tessera(*command, status=2, **with_file_size_limit(64)))
    monkeypatch.setenv("TMPDIR", "missing")
    done = cli.tessera(*command, status=2)
    assert "cannot create a temporary directory" in done.stdout + done.stderr


def test_a_childs_write_error_is_status_2():
    # The model fits, and the C that SPIN makes of it does not.
    done = cli.tessera(*COMMANDS[0], status=2, **with_file_size_limit(100_000))
    assert "spin cannot write" in done.stderr
    assert_cannot_write(done)


def test_a_compiler_that_ran_out_of_space_is_status_2(monkeypatch):
    Path("cc").write_text("#!/bin/sh\necho 'ld: No space left on device' >&2\nexit 1\n")
    Path("cc").chmod(0o755)
    monkeypatch.setenv("TESSERA_CC", "./cc")
    assert "cc cannot write here" in cli.tessera(*COMMANDS[0], status=2).stderr
