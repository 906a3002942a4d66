"""Running `cost`, and finding things in its report."""

import json
from pathlib import Path

from tests.harness import cli

KERNELS = "tests/cost/kernels"
ATTENTION = "examples/tpu/flash_attention.tes"
MATMUL = "examples/matmul.tes"
TPUS = ["tpu_v4", "tpu_v5e", "tpu_v5p", "tpu_v6e", "tpu_7x"]


def run(source, *flags, target="tpu_v5e", status=0, **params):
    defines = [f"-D{name}={value}" for name, value in params.items()]
    return cli.tessera("cost", source, "--target", target, *defines, *flags, status=status)


def report(source, *flags, **options):
    return json.loads(run(source, "--json", *flags, **options).stdout)


def kernel(source, *flags, **options):
    (only,) = report(source, *flags, **options)["kernels"]
    return only


def line_of(source, text):
    (line,) = [i for i, each in enumerate(Path(source).read_text().splitlines(), 1) if text in each]
    return line


def trips_at(spans, source, text):
    return [span["trips"] for span in spans if span["line"] == line_of(source, text)]


def is_within(inner, outer):
    offset = inner["first_bundle"] - outer["first_bundle"]
    return inner is not outer and 0 <= offset <= outer["bundles"] - inner["bundles"]


def step_bundles(entry):
    """The innermost loop that holds the products, less its branches that hold none."""
    loops = [loop for loop in entry["loops"] if loop["products"] == entry["products"]]
    step = min(loops, key=lambda loop: loop["bundles"])
    idle = [arm for arm in entry["branches"] if is_within(arm, step) and not arm["products"]]
    outermost = [arm for arm in idle if not any(is_within(arm, other) for other in idle)]
    return step["bundles"] - sum(arm["bundles"] for arm in outermost)
