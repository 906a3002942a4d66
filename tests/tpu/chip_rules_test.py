"""The TPU's rules for barriers, DMA sizes and scopes, and that controls leave schedules alone."""

import re

import numpy as np
import pytest

from tests.harness import cli
from tests.tpu import steps


def verify(folder, source, *flags, target="tpu_v5e"):
    return cli.verify(steps.write(folder, source), *flags, target=target)


def assumptions(report):
    return [note["text"] for note in report["scope"].get("assumptions", [])]


def counted_bytes(folder, array, cut=""):
    """What a copy leaves on a semaphore that nobody waits on."""
    source = f"""kernel k(x: {array}) -> (y: {array}) {{
      scratch done: dma_sem; start(copy(x{cut}, y{cut}, done))
    }}"""
    return int(re.search(r"ends at (\d+) bytes", verify(folder, source)["text"])[1])


# The sizes are those in the dumps of libtpu 0.0.53.3.
@pytest.mark.parametrize(
    ("array", "cut", "size"),
    [
        ("f32[8, 64]", "", 4096),
        ("f32[12, 256]", "", 16384),
        ("f32[20, 200]", "", 24576),
        ("bf16[1, 128]", "", 512),
        ("i32[3]", "", 512),
        ("f32[12, 256]", "[3 +: 1]", 1024),
        ("f32[12, 256]", "[11 +: 1]", 1024),
    ],
)
def test_a_dma_counts_its_padding(array, cut, size, tmp_path):
    assert counted_bytes(tmp_path, array, cut) == size


def copy_parts(array, parts, wait):
    starts = "; ".join(f"start(copy(x[{part}], y[{part}], done))" for part in parts)
    waits = "; ".join(f"wait(copy(x[{part}], y[{part}], done))" for part in wait)
    return f"kernel k(x: {array}) -> (y: {array}) {{ scratch done: dma_sem; {starts}; {waits} }}"


def rows(count):
    return [f"{row} +: 1" for row in range(count)]


@pytest.mark.parametrize(
    ("array", "parts", "wait", "verdict"),
    [
        ("f32[12, 256]", rows(12), [":"], "deadlock"),
        ("f32[12, 256]", [":"], rows(12), "leftover"),
        ("f32[16, 256]", rows(16), [":"], "ok"),
        ("f32[12, 256]", rows(12), rows(12), "ok"),
        ("f32[3, 12, 200]", rows(3), [":"], "ok"),
        ("f32[8, 200]", [":, 0 +: 128", ":, 128 +: 72"], [":"], "ok"),
        ("bf16[20, 256]", ["0 +: 16", "16 +: 4"], [":"], "deadlock"),
        ("i8[5, 72]", [":"], [":"], "ok"),
    ],
)
def test_one_wait_for_several_copies(array, parts, wait, verdict, tmp_path):
    report = verify(tmp_path, copy_parts(array, parts, wait))
    assert (report["verdict"], assumptions(report)) == (verdict, [])


@pytest.mark.parametrize(("array", "count"), [("f32[12, 128]", 12), ("f32[3, 256]", 3)])
def test_a_size_that_is_inferred_is_named_where_the_proof_needs_it(array, count, tmp_path):
    (text,) = assumptions(verify(tmp_path, copy_parts(array, rows(count), [":"])))
    assert "is inferred" in text
    assert assumptions(verify(tmp_path, copy_parts(array, [":"], [":"]))) == []


def test_a_simulation_counts_padding_too(tmp_path):
    source = steps.write(tmp_path, copy_parts("f32[12, 256]", rows(12), [":"]))
    flags = cli.input_flags(tmp_path, [np.zeros((12, 256), "f4")])
    done = cli.tessera("run", source, "--target=tpu_v5e", "-o", tmp_path, *flags, status=1)
    assert "waits for 16384 bytes on done, which has 12288" in done.stderr


SHIFTS = """
kernel shift(x: f32[8, 128]) -> (y: f32[8, 128]) collective 0 {
  scratch sent: dma_sem, got: dma_sem
  for hop in [1, 4] { signal(barrier_sem(), device = (device_id() + hop) % 5) }
  wait(barrier_sem(), 2)
  let c = remote_copy(x, y, sent, got, device = (device_id() + 1) % 5)
  start(c); wait(c)
}
program p(x: f32[8, 128]) -> (y: f32[8, 128]) devices 5 {
  scratch a: f32[8, 128], b: f32[8, 128]
  shift(x, a)
  kernel between OPTIONS { sync_copy(a, b); BODY }
  shift(b, y)
}"""
GREETING = "scratch s: sem; signal(s, device = device_id()); wait(s)"


@pytest.mark.parametrize(
    ("options", "body", "verdict"),
    [
        ("", "", "race"),
        ("", GREETING, "ok"),
        ("skip_device_barrier", GREETING, "race"),
        ("", f"skip {{ {GREETING} }}", "ok"),
    ],
)
def test_only_a_kernel_that_communicates_has_the_device_barrier(options, body, verdict, tmp_path):
    source = SHIFTS.replace("OPTIONS", options).replace("BODY", body)
    assert verify(tmp_path, source)["verdict"] == verdict


BOTH_CORES_SEND = """kernel k(x: f32[8, 128]) -> (y: f32[2, 8, 128]) devices 4 cores 2 {
  scratch sent: dma_sem, got: dma_sem
  let c = remote_copy(x, y[core_id()], sent, got, device = (device_id() + 1) % 4)
  start(c); wait(c)
}"""


@pytest.mark.parametrize("target", ["tpu_v4", "tpu_v5p"])
def test_the_second_core_is_held_at_the_device_barrier_in_what_ships(target, tmp_path):
    assert verify(tmp_path, BOTH_CORES_SEND, target=target)["verdict"] == "ok"
    shipped = steps.compile_to(tmp_path / "out", tmp_path / "kernel.tes", target)
    assert cli.verify(shipped, "--devices", 4, target=target)["verdict"] == "ok"


def test_a_kernel_for_one_core_of_two_declares_no_parallel_grid(tmp_path):
    steps.compile_to(tmp_path, "tests/tpu/kernels/copy.tes", "tpu_v5p")
    assert "<parallel>" not in (tmp_path / "copy.mosaic.mlir").read_text()


SIGNAL_LATER = """program p(x: f32[8, 128]) -> (y: f32[8, 128]) devices 2 {
  scratch s: sem
  kernel make FIRST { signal(s, 0); MEET }
  kernel use skip_device_barrier { signal(s, device = 1 - device_id()); wait(s); sync_copy(x, y) }
}"""
MEET = "signal(barrier_sem(), device = 1 - device_id()); wait(barrier_sem())"


@pytest.mark.parametrize("launches", [1, 2])
@pytest.mark.parametrize(
    ("first", "meet", "verdict"), [("collective 0", MEET, "ok"), ("", "", "race")]
)
def test_a_signal_needs_only_that_its_semaphore_exists(first, meet, verdict, launches, tmp_path):
    source = SIGNAL_LATER.replace("FIRST", first).replace("MEET", meet)
    assert verify(tmp_path, source, "--launches", launches)["verdict"] == verdict


def test_a_copy_still_needs_its_target_to_have_entered(tmp_path):
    source = f"""program p(x: f32[8, 128]) -> (y: f32[8, 128]) devices 2 {{
      scratch sent: dma_sem, got: dma_sem
      kernel make collective 0 {{ let unused = sem_value(sent) + sem_value(got); {MEET} }}
      kernel use skip_device_barrier {{
        let c = remote_copy(x, y, sent, got, device = 1 - device_id()); start(c); wait(c)
      }}
    }}"""
    assert "may not have entered" in verify(tmp_path, source)["text"]


SCOPES = """kernel k(x: f32[8, 128]) -> (y: f32[8, 128]) devices 2 {
  scratch ready: sem, sent: dma_sem, got: dma_sem
  let other = 1 - device_id()
  if other >= 0 { scratch early: EARLY; let c = copy(x, y, sent); start(c); wait(c) }
  BETWEEN
  LATER
}"""
SEND = "let c = remote_copy(x, inbox, sent, got, device = other)"
TO_BUFFER = f"if other >= 0 {{ scratch inbox: f32[8, 128]; {SEND}; start(c); wait(c) }}"
TO_SEMAPHORE = "if other >= 0 { scratch late: sem; signal(late, device = other); wait(late) }"
TO_UNOPENED = f"""if other == 1 {{ scratch inbox: f32[8, 128]; {SEND}; start(c); wait_send(c) }}
  else {{ wait(copy(x, y, got)) }}"""


@pytest.mark.parametrize(
    ("early", "later", "verdict"),
    [
        ("f32[8, 128]", TO_BUFFER, "race"),
        ("f32[8, 128]", TO_UNOPENED, "race"),
        ("dma_sem", TO_SEMAPHORE, "race"),
        ("f32[8, 128]", TO_SEMAPHORE, "ok"),
        ("dma_sem", TO_BUFFER, "ok"),
    ],
)
def test_scopes_that_follow_one_another_share_addresses(early, later, verdict, tmp_path):
    use = (
        "early[...] = 0.0" if early != "dma_sem" else "let d = copy(x, y, early); start(d); wait(d)"
    )
    source = SCOPES.replace("EARLY", f"{early}; {use}").replace("LATER", later)
    assert verify(tmp_path, source.replace("BETWEEN", ""))["verdict"] == verdict
    meet = "signal(ready, device = other); wait(ready)"
    assert verify(tmp_path, source.replace("BETWEEN", meet))["verdict"] == "ok"


CONTROLS = ["pretend(x)", "skip { }", "let n = assume(1, when_verifying = 1)", "modelled()"]
MODELLED = "fn modelled() { } define_model { scratch s: sem; signal(s); wait(s) }\n"


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize("place", ["OUTSIDE", "INSIDE"])
def test_a_control_keeps_a_kernel_on_both_cores(control, place, tmp_path):
    source = """kernel k(x: f32[32, 128]) -> (y: f32[16, 128]) {
      OUTSIDE
      parallel i in 4 { INSIDE; y[i % 2 * 8 +: 8] = x[i * 8 +: 8] }
    }"""
    source = re.sub("OUTSIDE|INSIDE;", "", source.replace(place, control))
    assert verify(tmp_path, MODELLED + source, target="tpu_v5p")["verdict"] == "race"


@pytest.mark.parametrize("control", ["pretend(y[0 +: 8])", "modelled()"])
def test_a_control_keeps_copies_running_across_iterations(control, tmp_path):
    source = f"""kernel k(x: f32[32, 128]) -> (y: f32[8, 128]) {{
      parallel i in 4 {{ y[...] = x[i * 8 +: 8]; {control} }}
    }}"""
    assert verify(tmp_path, MODELLED + source)["verdict"] == "race"


def test_a_control_that_rules_out_the_shipped_schedule_is_inconclusive(tmp_path):
    source = """kernel k(x: f32[32, 128]) -> (y: f32[32, 128]) {
      parallel i in 4 { if assume(true, when_verifying = i >= 0) { y[i * 8 +: 8] = x[i * 8 +: 8] } }
    }"""
    assert "a verifier control keeps that" in verify(tmp_path, source)["text"]


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    ("view", "access", "verdict"),
    [
        ("a[0 +: 16]", "part[i * 8 +: 8] = 1.0", "bounds"),
        ("a[8 +: 16]", "part[8 - i * 8 +: 8] = 1.0", "bounds"),
        ("a[0 +: 16]", "y[...] = part[i * 8 +: 8]", "bounds"),
        ("a[0 +: 16]", "part[i * 8 +: 8][0 +: 8] = 1.0", "bounds"),
        ("a[0 +: 16 + last]", "part[i * 8 +: 8] = 1.0", "bounds"),
        ("a[0 +: 16]", "y[...] = where(i < 2, part[i * 8 +: 8], 0.0)", "ok"),
    ],
)
def test_an_access_must_stay_inside_the_slice_that_it_is_cut_from(
    view, access, verdict, count, tmp_path
):
    source = f"""kernel k(x: f32[8, 128]) -> (y: f32[8, 128] in VMEM) {{
      scratch a: f32[24, 128]
      a[...] = 0.0; y[...] = 0.0
      for last in 1 {{
        let part = {view}
        for i in {count} {{ {access} }}
      }}
    }}"""
    assert verify(tmp_path, source)["verdict"] == (verdict if count == 3 else "ok")
