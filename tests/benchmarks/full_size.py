"""Times proofs at the sizes that ship, and how their cost grows, under the default budgets.

Times are CPU seconds, those of SPIN's programs and of the export from Python included; memory is
the peak of the largest process. Every verdict is checked. Arguments, if any, select the rows whose
names contain them. The rows of the mixture of experts need $TPU_INFERENCE, a checkout of that
project.
"""

import os
import sys
import tempfile
from pathlib import Path

from verifier import ROOT, Case, measure

HERE = Path(__file__).parent
KERNELS = ROOT / "tests/scale/kernels"
PALLAS = KERNELS / "pallas.py"
TORUS = KERNELS / "torus_reduce.tes"
RING = ROOT / "examples/tpu/all_reduce.tes"
MATMUL = ROOT / "examples/matmul.tes"
POD = {"X": 16, "Y": 24, "Z": 24}


def case(name, source, seconds=None, verdict="ok", target="tpu_v5p", flags=(), **params):
    settings = [f"-D{key}={value}" for key, value in params.items()]
    return Case(name, source, [verdict], [*flags, *settings], target, seconds)


def full_sizes(folder):
    yield case("torus all-reduce, 16 x 24 x 24", TORUS, 20, **POD)
    yield case("torus all-gather, 16 x 24 x 24", KERNELS / "torus_gather.tes", 20, **POD)
    yield case("torus, one device reads before its wait", TORUS, 40, "race", LATE=5000, **POD)
    late = {"LATE": 5000, "OVERTAKES": "true"}
    yield case("torus, one device sends before its wait", TORUS, 40, "race", **late, **POD)
    yield case("ring all-reduce, 1,024 devices", RING, 20, D=1024)
    for m, n, k in (8192, 28672, 8192), (16384,) * 3:
        yield case(f"Hopper matmul, {m} x {n} x {k}", MATMUL, 20, target="gpu_h100", M=m, N=n, K=k)
    attention = ROOT / "examples/hopper/flash_attention.tes"
    sizes = {"HEADS": 32, "LENGTH": 32768, "CAUSAL": "true"}
    yield case("Hopper causal attention, 32 x 32k", attention, 20, target="gpu_h100", **sizes)
    yield case("Pallas flash attention, 8 x 128k", PALLAS, 20, kernel="attention")
    yield case("Pallas grid of 10^6 steps", PALLAS, 20, kernel="grid")
    pod = {"flags": ["--devices=16384"], "kernel": "torus", "shape": "(16,32,32)"}
    yield case("Pallas torus, 16,384 devices", PALLAS, **pod)
    if "TPU_INFERENCE" in os.environ:
        source, flags = HERE / "fused_moe.py", ["--devices=8"]
        yield case("fused MoE, 4,096 tokens on 8 devices", source, 60, "race", flags=flags)
        (folder / "waivers").write_text("race on a2a_s_acc_x2_vmem because the rest is timed\n")
        flags += ["--waivers", folder / "waivers"]
        yield case("fused MoE, with its race waived", source, 60, flags=flags)


def growths():
    """The second of a pair has ten times the events. Each is timed as the least of three runs."""
    all_to_all = ROOT / "tests/verify/kernels/all_to_all.tes"
    pipeline = ROOT / "tests/verify/kernels/plain_pipeline.tes"
    yield [case("growth of a ring", RING, D=size) for size in (324, 1024)]
    yield [case("growth of a torus", TORUS, X=x, Y=y, Z=y) for x, y in [(10, 13), (16, 24)]]
    yield [case("growth of all-to-all", all_to_all, FIXED="true", D=size) for size in (256, 810)]
    yield [case("growth of a TPU's grid", pipeline, STEPS=steps) for steps in (10**5, 10**6)]
    blocks = {"target": "gpu_h100", "source": KERNELS / "blocks.tes"}
    yield [case("growth of a GPU's grid", BLOCKS=count, **blocks) for count in (10**4, 10**5)]


def run(one):
    report, seconds, memory = measure(one, one.source)
    assert report["verdict"] in one.verdicts, f"{one.name}: {report['summary']}"
    return report, seconds, memory


def is_wanted(name):
    return len(sys.argv) == 1 or any(word in name for word in sys.argv[1:])


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main(folder):
    print("| Case | Verdict | Events | Orderings swept | s | Target, s | MiB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for one in filter(lambda one: is_wanted(one.name), full_sizes(folder)):
        report, seconds, memory = run(one)
        counts = f"{report['events']:,}", f"{report['orderings']['swept']:,}"
        print_row(one.name, report["verdict"], *counts, f"{seconds:.1f}", one.seconds or "", memory)
    print("\n| Case | Events | s | Times the events | Times the time |\n|---|--:|--:|--:|--:|")
    for pair in filter(lambda pair: is_wanted(pair[0].name), growths()):
        rounds = [[run(one) for one in pair] for _ in range(3)]
        (small, before, _), (large, after, _) = (
            min(runs, key=lambda each: each[1]) for runs in zip(*rounds)
        )
        events = f"{small['events']:,} to {large['events']:,}"
        ratios = f"{large['events'] / small['events']:.1f}", f"{after / before:.1f}"
        print_row(pair[0].name, events, f"{before:.2f} to {after:.2f}", *ratios)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
