"""Budgets are kept, each limit names its flag, and a long run shows that it is alive."""

import os
import pty
import re
import resource
import subprocess

import pytest

from tests.harness import cli

MIB = 2**20
LARGE = {
    "ring": "examples/tpu/all_reduce.tes -DD=300",
    "race": "tests/scale/kernels/torus_reduce.tes -DX=10 -DY=12 -DZ=12 -DLATE=7",
    "all_to_all": "tests/verify/kernels/all_to_all.tes -DD=200 -DFIXED=true",
    "many_copies": "tests/verify/kernels/many_copies.tes -DSTEPS=1500",
    "blocks": "tests/scale/kernels/blocks.tes -DBLOCKS=30000",
}


def verify_under_a_cap(arguments, budget):
    """The cap is on address space that can be written, so passing it would end the process."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (budget, budget))

    command = [os.environ["TESSERA"], "verify", *arguments, f"--max-memory={budget}"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=cap, **pipes) as process:
        report = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, report, usage.ru_maxrss * 1024


@pytest.mark.skipif("SANITIZER_FLAGS" in os.environ, reason="ASan keeps freed memory")
@pytest.mark.parametrize("name", LARGE)
def test_the_memory_budget_is_kept_wherever_it_runs_out(name):
    arguments = *LARGE[name].split(), "--target", "gpu_h100" if name == "blocks" else "tpu_v5e"
    for budget in range(80 * MIB, 1000 * MIB, 16 * MIB):
        status, report, peak = verify_under_a_cap(arguments, budget)
        assert peak <= budget
        if status != 3:
            break
        assert "raise --max-memory" in report
    assert status == (name == "race"), report
    assert budget > 100 * MIB, "the kernel is too small to show anything"


def test_a_budget_that_ends_while_padding_is_followed_makes_no_finding():
    flags = "-DBLOCKS=600", "-DFAULT=masks_scratch"
    source = "tests/scale/kernels/blocks.tes"
    reports = [
        cli.report_of(source, *flags, f"--max-memory={size}M", target="gpu_h100")
        for size in range(4, 40, 2)
    ]
    assert {report["verdict"] for report in reports} == {"inconclusive", "ok"}
    assert all("--max-memory" in each["text"] for each in reports if each["verdict"] != "ok")


LOOPS = {
    "counted": "for i in 1000000000 { if i % 7 == 9 { y[...] = x[...] } }",
    "open": "var i = 0\n while i >= 0 { i = (i + 1) % 5\n if i == 9 { y[...] = x[...] } }",
    "counted_stores": "for i in 1000000000 { sync_copy(x, y) }",
    "open_stores": "var i = 0\n while i >= 0 { i = (i + 1) % 5\n sync_copy(x, y) }",
}


def write_loop(folder, body):
    source = folder / "loop.tes"
    source.write_text(
        f"kernel spin(x: f32[8, 128] in VMEM) -> (y: f32[8, 128] in VMEM) {{\n{body}\n}}"
    )
    return source


@pytest.mark.parametrize("name", LOOPS)
def test_only_a_loop_that_may_not_end_is_asked_about(tmp_path, name):
    flag = "--max-memory=8M" if name.endswith("stores") else "--max-steps=100000"
    report = cli.report_of(write_loop(tmp_path, LOOPS[name]), flag)
    assert report["verdict"] == "inconclusive"
    assert f"raise {flag.split('=')[0]}" in report["text"]
    assert ("never end" in report["text"]) == name.startswith("open"), report["text"]


def test_the_limit_of_a_while_loop_rises_with_the_budget(tmp_path):
    source = write_loop(
        tmp_path, "var i = 0\n while i < 4200000 { i += 1 }\n if i > 0 { y[...] = x[...] }"
    )
    assert "raise --max-steps" in cli.report_of(source)["text"]
    assert cli.report_of(source, "--max-steps=2000000000")["verdict"] == "ok"


def test_unrolling_shows_progress_on_a_terminal_alone(tmp_path):
    source = write_loop(tmp_path, "for i in 8000000 { if i % 1000000 == 9 { y[...] = x[...] } }")
    command = [os.environ["TESSERA"], "verify", source, "--target=tpu_v5e"]
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"\r\x1b\[Kunrolling spin: \d+ events", shown) and shown.endswith("\r\x1b[K")
    assert cli.tessera(*command[1:]).stderr == ""
