"""CuTe's PTX is proved from a launch description, as its author would write one."""

import json
import re

import pytest

from tests.emulator.cute_kernels import Gemm, K, M, N
from tests.harness import cli


def verdict(folder, ptx, blocks):
    tiling = {"shape": [K, N], "strides": [2 * K], "box": [K, N // 2], "swizzle": 128}
    b = {"tensor_map": {"array": "b", "dtype": "f16", **tiling}} if blocks > 1 else {"array": "b"}
    description = {
        "grid": [blocks],
        "cluster": [blocks],
        "block": [128],
        "shared_bytes": 32768,
        "arrays": [
            {"name": "a", "dtype": "f16", "shape": [blocks * M, K], "use": "in"},
            {"name": "b", "dtype": "f16", "shape": [N, K], "use": "in"},
            {"name": "c", "dtype": "f32", "shape": [blocks * M, N], "use": "out"},
        ],
        "params": [{"array": "a"}, b, {"array": "c"}, {"u8": 0}],
    }
    (folder / "k.launch.json").write_text(json.dumps(description))
    (folder / "k.ptx").write_text(ptx)
    return cli.report_of(folder / "k.ptx", target="gpu_h100")


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_gemm_is_proved_until_it_loses_its_barrier_or_its_fence(tmp_path, blocks):
    ptx = Gemm("K", multicast=blocks > 1).ptx
    proof = verdict(tmp_path, ptx, blocks)
    assert (proof["verdict"], proof["scope"]["inputs"]) == ("ok", "all"), proof["text"]
    for statement in [r"bar(rier)?\.sync[^;]*;", r"fence\.proxy\.async[^;]*;"]:
        assert verdict(tmp_path, re.sub(statement, "", ptx), blocks)["verdict"] == "race"
