"""record_calibration OUTPUT.c FILTER: runs the emulator's calibration tests that `-k FILTER`
selects, and writes each launch that they make as a case of the bundle."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.emulator import stand_in
from tests.harness import cli

SWIZZLES = [0, 32, 64, 128]


def type_name(dtype):
    return f"{dtype.kind}{8 * dtype.itemsize}"


def describe(params):
    """The arrays, and the `params` of a launch description."""
    arrays, described = [], []
    for param in params:
        if isinstance(param, np.generic):
            described.append({"bytes": param.tobytes().hex()})
            continue
        is_map = isinstance(param, stand_in.TensorMap)
        array = param.array if is_map else param
        place = {"array": f"array{len(arrays)}"}
        arrays.append(array.copy())
        if is_map:
            tiling = {
                "dtype": f"u{8 * array.itemsize}",
                "shape": array.shape[::-1],
                "strides": array.strides[-2::-1],
                "box": list(param.box[::-1]),
                "swizzle": SWIZZLES[param.swizzle_code],
            }
            place = {"tensor_map": place | tiling}
        described.append(place)
    return arrays, described


class Recording:
    def __init__(self, folder):
        self.folder, self.definitions, self.rows = folder, [], []

    def compile(self, symbol, ptx, description):
        # Triton states a newer PTX version than it needs, and than the pinned ptxas reads.
        source = self.folder / f"{symbol}.ptx"
        source.write_text(re.sub(r"\.version 9\.\d+", ".version 9.0", ptx).rstrip("\0"))
        source.with_suffix(".launch.json").write_text(json.dumps(description))
        cli.tessera("compile", source, "--target", "gpu_h100", "-o", self.folder / "built")
        self.definitions.append((self.folder / f"built/{symbol}.h").read_text())

    def add(self, ptx, description, arrays):
        test = re.search(r"::test_(.*) \(", os.environ["PYTEST_CURRENT_TEST"])[1]
        symbol = f"calibration{len(self.rows)}"
        self.compile(symbol, ptx, description)
        shapes, contents = [], []
        for i, array in enumerate(arrays):
            data = ",".join(map(str, array.tobytes()))
            self.definitions.append(f"static const uint8_t {symbol}_{i}[] = {{{data}}};")
            contents.append(f"{symbol}_{i}")
            sizes = ", ".join(map(str, array.shape))
            shapes.append(f"{{TES_{type_name(array.dtype).upper()}, {array.ndim}, {{{sizes}}}}}")
        # The card's approximate instructions and its order of summing are its own.
        tolerance = 0 if "exact" in test else 2e-3
        # Triton's last array is its scratch, where a card keeps tensor maps in a form of its own.
        compared = len(arrays) - ("cute" not in test)
        name = "calibration_" + re.sub(r"\W+", "_", test).strip("_")
        self.rows.append(
            f'{{"{name}", {symbol}_kernel, {{{", ".join(shapes)}}}, {{{tolerance}, {tolerance}}}, '
            f".contents = {{{', '.join(contents)}}}, .compared = {compared}}},"
        )

    def text(self):
        table = ["const case_t calibration_cases[] = {", *self.rows, "{0}};\n"]
        return "\n".join(['#include "tests/hardware/case.h"', *self.definitions, *table])


def record_launches(recording):
    plain = stand_in.Driver.launch

    def launch(driver, ptx, entry, params, *, grid, threads, shared, cluster=1, lenient=False):
        arrays, described = describe(params)
        sizes = {"grid": grid, "threads": threads, "shared": shared, "cluster": cluster}
        plain(driver, ptx, entry, params, **sizes, lenient=lenient)  # one that fails is not kept
        description = {
            "entry": entry,
            "grid": grid,
            "block": [threads],
            "cluster": [cluster],
            "shared_bytes": shared,
            "arrays": [
                {"name": f"array{i}", "dtype": type_name(a.dtype), "shape": a.shape, "use": "inout"}
                for i, a in enumerate(arrays)
            ],
            "params": described,
        }
        recording.add(ptx, description, arrays)

    stand_in.Driver.launch = launch


def main(output, selection):
    with tempfile.TemporaryDirectory() as folder:
        recording = Recording(Path(folder))
        record_launches(recording)
        options = ["-q", "--rootdir=.", "-p", "no:cacheprovider", "-c", os.devnull, "-k", selection]
        status = pytest.main(
            [*options, f"--basetemp={folder}/pytest", "tests/emulator/calibration_test.py"]
        )
    if status == 0:
        Path(output).write_text(recording.text())
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
