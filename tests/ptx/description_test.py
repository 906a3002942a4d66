"""Each mistake in a launch description is refused, with the path of its field."""

import numpy as np
import pytest

from tests.harness import cli
from tests.ptx import launches
from tests.ptx.launches import TARGET, array

PTX = """.version 8.0
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 a, .param .u32 b, .param .align 64 .b8 c[192]) .maxntid 128 { ret; }
"""
MAP = {"array": "x", "dtype": "f16", "shape": [64, 8], "strides": [128], "box": [64, 8]}
GOOD = {
    "grid": [4],
    "block": [128],
    "shared_bytes": 64,
    "arrays": [array("x", "in", 512, "f16")],
    "params": [{"array": "x"}, {"i32": 1}, {"struct": [{"at": 64, "tensor_map": MAP}]}],
}


def param(index, value):
    return {"params": [value if i == index else p for i, p in enumerate(GOOD["params"])]}


def members(*items):
    return param(2, {"struct": items})


def tensor_map(**changes):
    return members({"at": 0, "tensor_map": MAP | changes})


def part(offset, size, **more):
    return {"name": "s", "offset": offset, "bytes": size, **more}


MISTAKES = [
    ({"blocks": [1]}, 'the launch description has the unknown key "blocks"'),
    ({"entry": "other"}, 'entry is "other"; it must be one of "k"'),
    ({"grid": None}, "grid is null; it must be a list of 1 to 3 items"),
    ({"grid": [1, 0]}, "grid[1] is 0; it must be a whole number from 1 to 65535"),
    ({"block": [64, 32]}, "block has 2048 threads"),
    ({"block": [256]}, "block is [256, 1, 1], but the entry's .maxntid is [128, 1, 1]"),
    ({"cluster": [3]}, "cluster is [3, 1, 1]; it must have at most 8 blocks, and divide the grid"),
    ({"shared_bytes": 1 << 20}, "shared_bytes is 1048576"),
    ({"arrays": [array("x", "read")]}, 'arrays[0].use is "read"'),
    ({"arrays": [array("x", "in", dtype="half")]}, 'arrays[0].dtype is "half"'),
    ({"arrays": [array("x", "in", -1)]}, "arrays[0].shape[0] is -1"),
    ({"arrays": [array("x", "in", 1 << 40)]}, "an array must be under 64 GiB"),
    ({"arrays": [array("x", "in"), array("x", "out")]}, "which arrays[0] is called too"),
    ({"params": GOOD["params"][:2]}, "params has 2, but the entry k takes 3"),
    (param(0, {"array": "z"}), 'params[0].array is "z", but none of the arrays has that name'),
    (param(0, {"array": "x", "offset": 1025}), "params[0].offset is 1025"),
    (param(0, {"i32": 0}), "params[0] has 4 bytes, but the entry's parameter has 8"),
    (param(1, 7), 'params[1] must be an object with "array"'),
    (param(1, {"i32": 1 << 31}), "params[1].i32 is 2147483648"),
    (param(1, {"u32": -1}), "params[1].u32 is -1"),
    (param(1, {"i32": 1.5}), "params[1].i32 is 1.5"),
    (param(1, {"f32": 1e39}), "params[1].f32 must be a number in the range of its type"),
    (param(1, {"i32": 1, "u32": 1}), 'params[1] has the unknown key "u32"'),
    (param(1, {"bytes": "0a0b0c0"}), "params[1].bytes must be two hexadecimal digits"),
    (members({"i32": 1}), "params[2].struct[0].at is missing"),
    (members({"at": 190, "i32": 1}), "ends at byte 194, but the entry's parameter has 192"),
    (members({"at": 0, "i32": 1}, {"at": 3, "u8": 1}), "struct[1] overlaps an earlier member"),
    (members({"at": 8, "tensor_map": MAP}), "at is 8; for this member it must be a multiple of 64"),
    (tensor_map(strides=[2, 128]), "tensor_map.strides is [2, 128]; it must be a list of 1"),
    (tensor_map(strides=[120]), "a stride of 120 bytes"),
    (tensor_map(box=[64, 300]), "tensor_map.box[1] is 300"),
    (tensor_map(swizzle=96), "tensor_map.swizzle must be 0, 32, 64 or 128"),
    (tensor_map(swizzle=64), "more than the swizzle's 64"),
    (tensor_map(offset=8), "multiple of 16"),
    (tensor_map(dtype="u16", fill="nan"), "only floats can be filled with NaN"),
    (tensor_map(dtype="i4"), "TMA moves whole bytes"),
    ({"shared": [part(32, 64)]}, "shared[0] ends at byte 96, but shared_bytes is 64"),
    ({"shared": [part(0, 32), part(16, 32)]}, "shared[1] overlaps shared[0]"),
    ({"shared": [part(0, 32, dtype="f32", shape=[4])]}, "has 32 bytes, but f32[4] takes 16"),
    ({"files": {"a": 'b"'}}, "files.a must have no quote"),
]


def run(source, *flags, status):
    inputs = cli.input_flags(source.parent, [np.zeros(512, "float16")])
    return cli.tessera("run", source, *TARGET, "-o", source.parent, *inputs, *flags, status=status)


def test_the_good_one_runs(tmp_path):
    run(launches.write(tmp_path, GOOD, PTX), status=0)


@pytest.mark.parametrize(("change", "message"), MISTAKES)
def test_mistake(tmp_path, change, message):
    error = run(launches.write(tmp_path, GOOD | change, PTX), status=2).stderr
    assert message in error
    assert error.startswith(f"{tmp_path}/k.launch.json: error: ")


def test_one_of_several_entries_must_be_named(tmp_path):
    description = {key: value for key, value in launches.REVERSED.items() if key != "entry"}
    error = run(launches.write(tmp_path, description), status=2).stderr
    assert "entry is missing" in error
    assert '"gather"' in error


def test_the_description_may_be_elsewhere(tmp_path):
    source = launches.write(tmp_path, GOOD, PTX)
    (tmp_path / "k.launch.json").rename(tmp_path / "other.json")
    assert "--launch" in run(source, status=2).stderr
    run(source, "--launch", tmp_path / "other.json", status=0)


@pytest.mark.parametrize("command", ["verify", "run", "compile"])
def test_malformed_is_not_unmodelled(tmp_path, command):
    flags = [] if command == "verify" else ["-o", tmp_path / "out"]
    source = launches.write(tmp_path, launches.REVERSED, launches.UNKNOWN_PTX)
    assert "brkpt" in cli.tessera(command, source, *TARGET, *flags, status=3).stderr
    source.write_text(PTX[:-4])
    cli.tessera(command, source, *TARGET, *flags, status=2)
    assert not (tmp_path / "out").exists()


def test_ptx_is_for_a_gpu(tmp_path):
    source = launches.write(tmp_path, GOOD, PTX)
    assert "one GPU" in cli.tessera("verify", source, "--target", "tpu_v5e", status=2).stderr
