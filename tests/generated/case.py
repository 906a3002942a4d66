"""A generated kernel with NumPy's results, and the check that everything agrees with them."""

from dataclasses import dataclass

import numpy as np

from tests.harness import cli

HOPPER = [("gpu_h100", "machine"), ("gpu_h100", "emulator")]


@dataclass
class Case:
    text: str
    inputs: list
    expected: list
    places: list  # (target, what runs it)
    tolerance: float = 0  # relative and absolute


def as_numbers(array):
    """Equal only if the values are: a NaN equals a NaN, and -0 does not equal 0."""
    wide = array.astype(np.float64)
    return np.where(np.isnan(wide), np.nan, wide).view(np.int64)


def check(case, folder):
    """Each place computes what NumPy does, and the proof for each target raises no alarm."""
    source = folder / "generated.tes"
    source.write_text(case.text)
    for target, place in case.places:
        outputs = cli.run(source, folder, "--on", place, inputs=case.inputs, target=target)
        for i, (raw, wanted) in enumerate(zip(outputs, case.expected, strict=True)):
            actual = raw.view(wanted.dtype)
            differs = as_numbers(actual) != as_numbers(wanted)
            if case.tolerance:
                largest = np.finfo(wanted.dtype).max  # a close result may overflow
                clipped = (np.clip(array, -largest, largest) for array in (actual, wanted))
                differs &= ~np.isclose(*clipped, case.tolerance, case.tolerance)
            wrong = np.argwhere(differs)
            assert len(wrong) == 0, (
                f"{target} on the {place}: {len(wrong)} wrong in output {i}; at {wrong[0]} it has "
                f"{actual[*wrong[0]]} for {wanted[*wrong[0]]}\n{case.text}"
            )
        if place == "machine":
            report = cli.verify(source, target=target)
            assert report["verdict"] == "ok", report["text"] + case.text
