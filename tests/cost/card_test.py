"""`tessera tune --card`, with a mock card whose launches take a set time for each block."""

import json
import os

from tests.harness import cli

BLOCK_SECONDS = 0.01
SOURCE = """param BLOCKS = 1
kernel double(x: f32[1024, 64]) -> (y: f32[1024, 64]) blocks BLOCKS {
  parallel i in 16 { y[i * 64 +: 64] = x[i * 64 +: 64] * 2.0 }
}
"""


def tune(tmp_path, driver, status):
    (tmp_path / "double.tes").write_text(SOURCE)
    env = os.environ | {
        "LD_LIBRARY_PATH": os.path.dirname(os.environ[driver]),
        "MOCK_CARD_BLOCK_NANOSECONDS": str(int(BLOCK_SECONDS * 1e9)),
    }
    flags = ["--target", "gpu_h100", "--card", "--json", "--sweep", "BLOCKS=16,1"]
    return cli.tessera("tune", tmp_path / "double.tes", *flags, env=env, status=status)


def test_candidates_are_ranked_by_their_time_on_the_card(tmp_path):
    """Only the order and a floor are held, so that a busy machine changes nothing."""
    candidates = json.loads(tune(tmp_path, "MOCK_CARD", 0).stdout)["candidates"]
    times = [each["seconds"] for each in candidates]
    assert times == sorted(times)
    assert len(times) == 2
    for each in candidates:
        assert each["seconds"] >= int(each["sweep"]["BLOCKS"]) * BLOCK_SECONDS


def test_the_emulator_is_no_card(tmp_path):
    done = tune(tmp_path, "LIBCUDA", 2)
    assert "is the emulator" in done.stderr
    assert done.stdout == ""
