"""The attributes of tessera_kernel that shape a proof reach it."""

import json
from pathlib import Path


def scope(kernel):
    (path,) = Path("tests/rules", kernel, "tpu_v5e").glob("*.json")
    proof = json.loads(path.read_text())
    assert proof["verdict"] == "ok"
    return proof["scope"]


def test_launches_params_and_waivers():
    covered = scope("waived")
    assert (covered["launches"], covered["devices"]) == (2, 3)
    assert [waiver["used"] for waiver in covered["waivers"]] == [True, True]


def test_every_input_set_is_checked():
    covered = scope("lookup")
    assert covered["inputs"] == "given"
    assert sorted(covered["input_sets"]) == ["three.npy, zero.npy", "zero.npy, three.npy"]
    assert not covered.get("unreached_branches")
