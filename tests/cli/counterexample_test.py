"""The flags of a proof for valid inputs, and folders of inputs."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli

V5E = "--target", "tpu_v5e"
# Only at = [3, 7] is out of bounds, and only if LAST lets it be given.
PICK = """param LAST = 7, ROWS = 10
kernel k(at: i32[2] in SMEM, x: f32[ROWS, 8, 128]) -> (y: f32[8, 128])
    requires all(at >= 0) && at[0] <= 3 && at[1] <= LAST {
  sync_copy(x[ROWS - 10 + at[0] + at[1]], y)
}
"""


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.tes").write_text(PICK)


def verify(*flags, status):
    return cli.tessera("verify", "k.tes", *V5E, *flags, status=status)


def replay_flags(done):
    return shlex.split(done.stderr.split("replay them with ")[1])


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_the_saved_inputs_fail_again():
    flags = replay_flags(verify("--counterexample", "it's/new", status=1))
    assert flags == ["--in", "it's/new"] and names("it's/new") == ["in0.npy", "in1.npy"]
    assert np.load("it's/new/in0.npy").tolist() == [3, 7]
    assert np.array_equal(np.load("it's/new/in1.npy"), np.zeros((10, 8, 128), np.float32))
    verify(*flags, "--max-conflicts=0", "--samples=0", status=1)
    verify("--in-set", "it's/new", "--max-conflicts=0", "--samples=0", status=1)
    cli.tessera("run", "k.tes", *V5E, *flags, "-o", "out", status=1)


def test_a_large_bare_shape_takes_no_room():
    verify("-DROWS=262144", "--counterexample", "saved", status=1)
    file = Path("saved/in1.npy").stat()
    assert file.st_size > 2**30 and file.st_blocks * 512 < 2**20
    assert np.load("saved/in1.npy", mmap_mode="r").shape == (262144, 8, 128)


def test_a_shape_too_large_to_read_is_left_out():
    flags = replay_flags(verify("-DROWS=20000000", "--counterexample", "saved", status=1))
    assert flags == ["--in", "saved/in0.npy", "--in", ""] and names("saved") == ["in0.npy"]
    verify("-DROWS=20000000", *flags, status=1)


@pytest.mark.parametrize("flag, status", [("-DLAST=6", 0), ("-DLAST=x", 2), ("--bad", 2)])
def test_nothing_of_an_earlier_run_stays(flag, status):
    Path("saved").mkdir()
    for name in "in0.npy", "in12.npy", "index.npy", "in0.npy.txt":
        Path("saved", name).touch()
    verify(flag, "--counterexample", "saved", status=status)
    assert names("saved") == ["in0.npy.txt", "index.npy"]


def test_the_inputs_of_this_run_are_not_replaced():
    cli.input_flags(".", [np.int32([1, 1]), np.ones((10, 8, 128), np.float32)])
    for flags in ["--in", "."], ["--in-set", "in0.npy,"]:
        done = verify(*flags, "--counterexample", ".", status=2)
        assert "would replace this input" in done.stderr
    verify("--in", ".", "--counterexample", ".", "--bad", status=2)
    assert np.load("in0.npy").tolist() == [1, 1]
    assert "cannot list it" in verify("--counterexample", "k.tes", status=2).stderr


def test_a_folder_of_inputs_is_in_the_order_of_its_numbers():
    arguments = ", ".join(f"x{i}: f32[8, 128]" for i in range(12))
    Path("k.tes").write_text(f"kernel k({arguments}) -> (y: f32[8, 128]) {{ sync_copy(x10, y) }}")
    cli.input_flags(".", [np.full((8, 128), i, np.float32) for i in range(12)])
    assert (cli.run("k.tes", ".", "--in", ".")[0] == 10).all()
    Path("in4.npy").unlink()
    assert "but this has no in4.npy" in verify("--in", ".", status=2).stderr
    assert "but this has no in0.npy" in verify("--in", "out", status=2).stderr


def test_a_sweep_saves_the_first_and_says_which():
    flags = replay_flags(verify("--sweep", "LAST=6,7,9", "--counterexample", "saved", status=1))
    assert flags == ["-D", "LAST=7", "--in", "saved"]
    assert np.load("saved/in0.npy").tolist() == [3, 7]


def test_budgets_choose_between_a_proof_and_samples():
    def scope(*flags):
        found = json.loads(verify("-DLAST=6", "--json", *flags, status=0).stdout)["scope"]
        return found["inputs"], found.get("samples", 0)

    assert scope()[0] == "valid"
    assert scope("--max-conflicts=0", "--samples=5") == ("given", 5)
    assert scope("--max-conflicts=0", "--samples=0") == ("given", 0)
    for flag in "--samples=-1", "--seed=x", "--max-conflicts=1.5":
        assert "must be a whole number" in verify(flag, status=2).stderr


def test_the_seed_decides_the_samples():
    Path("k.tes").write_text(
        """kernel k(at: i32[8] in SMEM, x: f32[10, 8, 128]) -> (y: f32[8, 128])
               requires all((at >= 0) & (at < 1000)) {
             var sum = 0
             for i in 8 { sum += at[i] * (i + 1) }
             sync_copy(x[sum % 97 / 9], y)
           }"""
    )

    def report(seed):
        return verify("--max-conflicts=0", "--samples=200", f"--seed={seed}", status=1).stderr

    assert report(1) == report(1)
    assert len({report(seed) for seed in range(1, 6)}) > 1


def test_without_a_precondition_the_flags_change_nothing():
    Path("k.tes").write_text("kernel k(x: f32[8, 128]) { scratch never: sem; wait(never) }")
    flags = "--samples=9", "--seed=3", "--max-conflicts=0"
    assert verify("--json", *flags, status=1).stdout == verify("--json", status=1).stdout
    assert "no inputs are saved" in verify("--counterexample", "saved", status=1).stderr
    assert not Path("saved").exists()
