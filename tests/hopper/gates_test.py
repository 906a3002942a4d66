"""What can be said of speed without a GPU, read from ptxas and nvdisasm themselves."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.harness import cli
from tests.hopper import triton_gemm

MATMUL = "examples/matmul.tes"
ATTENTION = "examples/hopper/flash_attention.tes"
EXAMPLES = [
    [MATMUL],
    [MATMUL, "-DCLUSTER=2"],
    *([MATMUL, f"-DM={m}", f"-DN={n}"] for m, n in [(1024, 1024), (16, 4096), (64, 28672)]),
    [ATTENTION, "-DCAUSAL=true"],
    [ATTENTION, "-DALTERNATE=false"],
    [ATTENTION, "-DOVERLAP=false"],
    [ATTENTION, "-DD=64"],
    [ATTENTION, "-DD=64", "-DCAUSAL=true"],
    *([str(path)] for path in sorted(Path("examples/hopper").glob("*.tes"))),
]


def tool(variable, *arguments):
    done = subprocess.run(
        [os.environ[variable], *arguments], capture_output=True, text=True, check=True
    )
    return done.stdout + done.stderr


def assemble(ptx, folder):
    """What ptxas says, and the labels and instructions of the SASS."""
    (folder / "kernel.ptx").write_text(ptx)
    cubin = folder / "kernel.cubin"
    log = tool("TESSERA_PTXAS", "-arch=sm_90a", "-v", folder / "kernel.ptx", "-o", cubin)
    lines = re.findall(r"^(\.L\w+):|^\s+/\*\w+\*/\s+(.*);", tool("NVDISASM", "-c", cubin), re.M)
    return log, [label or instruction for label, instruction in lines]


def our_ptx(folder, source, *flags):
    cli.tessera("compile", source, "--target", "gpu_h100", "-o", folder, *flags)
    return (folder / f"{Path(source).stem}.ptx").read_text()


def main_loop(sass):
    """The instructions of the shortest loop that multiplies."""
    loops = []
    for end, line in enumerate(sass):
        target = re.search(r"BRA.*`\((\.L\w+)\)", line)
        body = sass[sass.index(target[1]) : end + 1] if target else []
        if any("HGMMA" in instruction for instruction in body):
            loops.append([instruction for instruction in body if not instruction.startswith(".L")])
    return min(loops, key=len)


def per_hgmma(loop):
    return len(loop) / sum("HGMMA" in instruction for instruction in loop)


@pytest.mark.parametrize("example", EXAMPLES, ids=" ".join)
def test_no_remark_and_no_spill(tmp_path, example):
    log, sass = assemble(our_ptx(tmp_path, *example), tmp_path)
    assert "C75" not in log
    assert " 0 bytes spill stores, 0 bytes spill loads" in log
    assert not [line for line in sass if re.search(r"\b(STL|LDL)\b", line)]


@pytest.mark.parametrize("cluster", [1, 2])
def test_the_main_loop_is_no_longer_than_tritons(tmp_path, monkeypatch, cluster):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    # Triton states a newer PTX version than it needs, and than the pinned ptxas reads.
    ptx = re.sub(r"\.version \S+", ".version 9.0", triton_gemm.compile_gemm().asm["ptx"])
    theirs = main_loop(assemble(ptx, tmp_path)[1])
    ours = main_loop(assemble(our_ptx(tmp_path, MATMUL, f"-DCLUSTER={cluster}"), tmp_path)[1])
    print(f"SASS instructions per HGMMA: {per_hgmma(ours)}, Triton {per_hgmma(theirs)}")
    for loop in [ours, theirs]:
        assert all("64x256x16" in line for line in loop if "HGMMA" in line)
    assert per_hgmma(ours) <= per_hgmma(theirs)
    assert sum("HGMMA" in line and "gsb0" in line for line in ours) == 1


@pytest.mark.parametrize("causal", ["false", "true"])
def test_the_softmax_runs_while_a_product_is_in_flight(tmp_path, causal):
    sass = "\n".join(assemble(our_ptx(tmp_path, ATTENTION, f"-DCAUSAL={causal}"), tmp_path)[1])
    (between_waits,) = re.findall(r"DEPBAR.LE gsb0, 0x1(.*?)DEPBAR.LE gsb0, 0x0", sass, re.S)
    assert between_waits.count("MUFU.EX2") >= 64 * 128 / 128  # each of a thread's scores
