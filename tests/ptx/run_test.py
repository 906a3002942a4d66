"""PTX gives NumPy's values, on the machine's buffers and under the launcher."""

import json

import ml_dtypes
import numpy as np
import pytest

from tests.harness import cli
from tests.ptx import launches
from tests.ptx.launches import TARGET, array

X = np.arange(64, dtype=np.int32) * 3
places = pytest.mark.parametrize("place", ["machine", "emulator"])


def fail(source, inputs, *flags, status):
    flags = [*flags, *cli.input_flags(source.parent, inputs), "-o", source.parent / "out"]
    return cli.tessera("run", source, *TARGET, *flags, status=status).stderr


@places
def test_scalars_offsets_and_structs(tmp_path, place):
    inputs = [np.arange(8, dtype=np.float32), np.arange(10, dtype=np.float32) ** 2]
    (y,) = launches.run(launches.write(tmp_path, launches.AFFINE), tmp_path, inputs, "--on", place)
    np.testing.assert_array_equal(y, launches.affine(*inputs))


@places
def test_small_types_are_packed(tmp_path, place):
    description = launches.launch("swap_nibbles", threads=8, x="in", y="out")
    description["arrays"] = [array("x", "in", 16, "i4"), array("y", "out", 16, "i4")]
    x = np.arange(-8, 8)
    source = launches.write(tmp_path, description)
    (y,) = launches.run(source, tmp_path, [x.astype(ml_dtypes.int4)], "--on", place)
    assert y.view(ml_dtypes.int4).astype(int).tolist() == x.reshape(8, 2)[:, ::-1].ravel().tolist()


@places
def test_several_launches_and_a_host_op(tmp_path, place):
    program = launches.Program()
    rows = program.launch(launches.REVERSED)
    y = program.launch(
        launches.add_one(40), program.launch(launches.GATHER, rows, program.input("x"))
    )
    whole, part = launches.run(
        program.write(tmp_path, y, program.first(8, y)), tmp_path, [X], "--on", place
    )
    assert whole.tolist() == [*(X[::-1][:40] + 1), *[-1] * 24]
    assert part.tolist() == whole[:8].tolist()


def test_only_the_emulator_looks_for_races(tmp_path):
    source = launches.write(tmp_path, launches.RACY)
    launches.run(source, tmp_path, [X])
    assert "race" in fail(source, [X], "--on", "emulator", status=1)


@places
def test_an_input_may_not_be_written(tmp_path, place):
    source = launches.write(tmp_path, launches.launch("reversed", y="in"))
    assert 'writes to y, whose use is "in"' in fail(source, [X], "--on", place, status=1)


def test_bounds_and_the_budget(tmp_path):
    source = launches.write(tmp_path, launches.GATHER)
    fail(source, [X, X], status=1)
    fail(source, [X // 3, X], "--max-steps", 3, status=3)
    assert not (tmp_path / "out").exists()


def test_a_tensor_map_fills_with_nan(tmp_path):
    kernel = tmp_path / "edge.tes"
    kernel.write_text("""kernel edge(x: f32[4, 32]) -> (y: f32[8, 32]) grid [1] {
      scratch s: f32[8, 32], filled: barrier
      arrive(filled, bytes = s.bytes); tma_load(x[0 +: 8], s, filled); wait(filled, 0)
      y[...] = s
    }""")
    cli.tessera("compile", kernel, *TARGET, "-o", tmp_path)
    compiled = json.loads((tmp_path / "edge.launch.json").read_text())
    own = compiled["params"][2]["map"]
    tensor_map = {"array": "x", "dtype": "f32", "shape": own["sizes"], "box": own["box"]}
    tensor_map |= {"strides": own["strides"][1:], "swizzle": own["swizzle_bytes"], "fill": "nan"}
    description = {key: compiled[key] for key in ["grid", "block", "shared_bytes"]}
    description["arrays"] = [array("x", "in", 128, "f32"), array("y", "out", 256, "f32")]
    description["params"] = [{"array": "x"}, {"array": "y"}, {"tensor_map": tensor_map}]
    source = launches.write(tmp_path, description, (tmp_path / "edge.ptx").read_text())
    x = np.arange(128, dtype=np.float32)
    for place in ["machine", "emulator"]:
        (y,) = launches.run(source, tmp_path, [x], "--on", place)
        np.testing.assert_array_equal(y, [*x, *[np.nan] * 128])
