"""Counts the bundles of the TPU examples beside those of JAX's kernels, as libtpu builds them."""

import os
import socket
import sys

sys.path.insert(0, ".")
from tests.cost import reports

RIVALS = "tests/benchmarks/tpu_rivals.py"
STEP = {"HEADS": 4, "LENGTH": 4096, "BQ": 512, "BK": 512}


def attention(target, causal):
    ours = reports.kernel(reports.ATTENTION, target=target, CAUSAL=causal, **STEP)
    theirs = [
        reports.kernel(RIVALS, target=target, kind=kind, CAUSAL=causal, **STEP)
        for kind in ("flash", "splash")
    ]
    name = "causal" if causal == "true" else "full"
    yield f"A step of {name} attention", reports.step_bundles, ours, theirs, "0.90"
    if causal == "true":
        yield "All of causal attention", executed, ours, theirs, "below 1"


def executed(entry):
    return entry["executed_bundles"]


def matmul(target):
    whole = reports.report(reports.MATMUL, target=target)
    blocks = {name: whole["params"][name] for name in ("BM", "BN", "BK")}
    theirs = reports.kernel(RIVALS, target=target, kind="matmul", **blocks)
    (ours,) = whole["kernels"]
    yield f"matmul, bound by {ours['bound']}", executed, ours, [theirs], "1"


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("libtpu is not loaded while there is a network; use `unshare -rn`")
    # JAX's matmul asks for no limit of its own, and the largest default blocks pass libtpu's.
    os.environ["LIBTPU_INIT_ARGS"] = "--xla_tpu_scoped_vmem_limit_kib=49152"
    print("| Kernel | Chip | Our bundles | JAX's best | Ratio | Target |")
    print("|---|---|--:|--:|--:|--:|")
    for target in reports.TPUS:
        rows = [*matmul(target)]
        if target in ("tpu_v5e", "tpu_v6e"):
            rows += [*attention(target, "false"), *attention(target, "true")]
        for name, measure, ours, theirs, goal in rows:
            own, best = measure(ours), min(map(measure, theirs))
            print(f"| {name} | {target} | {own:,} | {best:,} | {own / best:.2f} | {goal} |")


if __name__ == "__main__":
    main()
