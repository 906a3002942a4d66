"""`tessera tune --card`, with a mock card whose launches take a set time for each block."""

import json
import os

from tests.harness import cli

BLOCK_SECONDS = 0.01
SOURCE = "tests/cost/kernels/double.tes"


def tune(driver, status):
    env = os.environ | {
        "LD_LIBRARY_PATH": os.path.dirname(os.environ[driver]),
        "MOCK_CARD_BLOCK_NANOSECONDS": str(int(BLOCK_SECONDS * 1e9)),
    }
    flags = ["--target", "gpu_h100", "--card", "--json", "--sweep", "BLOCKS=16,1"]
    return cli.tessera("tune", SOURCE, *flags, env=env, status=status)


def test_candidates_are_ranked_by_their_time_on_the_card():
    """Only the order and a floor are held, so that a busy machine changes nothing."""
    candidates = json.loads(tune("MOCK_CARD", 0).stdout)["candidates"]
    times = [each["seconds"] for each in candidates]
    assert times == sorted(times)
    assert len(times) == 2
    for each in candidates:
        assert each["seconds"] >= int(each["sweep"]["BLOCKS"]) * BLOCK_SECONDS


def test_the_emulator_is_no_card():
    done = tune("LIBCUDA", 2)
    assert "is the emulator" in done.stderr
    assert done.stdout == ""
