"""Loops whose last product is in flight during the next step, and consumers that take turns."""

import numpy as np
import pytest

from examples.hopper import references
from tests.harness import cli
from tests.hopper import kernels
from tests.hopper.kernels import TYPES, check, defines, integers, normal, product, write

ATTENTION = "examples/hopper/flash_attention.tes"

# Whole numbers keep every value exact. STEP may use s, the first product, and `acc` and `total`.
KERNEL = """
param ROWS = 128, STAGES = 2
kernel k(q: f16[2 * ROWS, 32], a: f16[256, 32], b: f16[256, 32], steps: i32[2], order: i32[4])
    -> (c: f32[2 * ROWS, 32]) {options} {{
  parallel i in 2 {{
    let rows = load(q[i * ROWS +: ROWS])
    var acc = ones(f32[ROWS, 32]), total = zeros(f32[ROWS, 1]), at = 0
    for j in 1..steps[i] {{
      let s = dot(rows, a[j * 64 +: 64], transpose_b = true)
      {step}
    }}
    c[i * ROWS +: ROWS] = acc + total
  }}
}}"""
A, B = integers((256, 32), np.float16, 1, 1), integers((256, 32), np.float16, 2, 1)
ORDER = np.array([2, 0, 3, 1], np.int32)
PLAIN = "acc += dot(f16(s), b[j * 64 +: 64])"


def part(j):
    return B[j * 64 : (j + 1) * 64]


def row_sums(x):
    return x.sum(1, keepdims=True)


# The step, what it makes of (acc, total), and whether the compiler overlaps it.
STEPS = {
    "plain": (PLAIN, lambda acc, total, s, j: (acc + product(s, part(j)), total), True),
    "rescaled_first": (
        f"acc *= 2.0; total += reduce_sum(s, 1); {PLAIN}",
        lambda acc, total, s, j: (2 * acc + product(s, part(j)), total + row_sums(s)),
        True,
    ),
    "rescaled_in_a_branch": (
        f"if j == 2 {{ acc *= -1.0 }}\n{PLAIN}",
        lambda acc, total, s, j: ((-acc if j == 2 else acc) + product(s, part(j)), total),
        True,
    ),
    "reads_the_accumulator": (
        f"total += reduce_max(acc, 1); {PLAIN}",
        lambda acc, total, s, j: (acc + product(s, part(j)), total + acc.max(1, keepdims=True)),
        True,
    ),
    "reads_a_after_the_product": (
        "let p = f16(s); acc += dot(p, b[j * 64 +: 64]); total += reduce_sum(f32(p), 1)",
        lambda acc, total, s, j: (acc + product(s, part(j)), total + row_sums(s)),
        True,
    ),
    "position_from_a_table": (
        "acc += dot(f16(s), b[order[j] * 64 +: 64])",
        lambda acc, total, s, j: (acc + product(s, part(ORDER[j])), total),
        True,
    ),
    "three_products": (
        "let t = dot(f16(s), b[0 +: 64]); acc += dot(f16(t), b[j * 64 +: 32])",
        lambda acc, total, s, j: (acc + product(product(s, part(0)), part(j)[:32]), total),
        True,
    ),
    "position_that_is_carried": (
        "acc += dot(f16(s), b[at * 64 +: 64]); at += 1",
        lambda acc, total, s, j: (acc + product(s, part(j - 1)), total),
        False,
    ),
    "result_is_read_in_its_step": (
        f"{PLAIN}; acc *= 2.0",
        lambda acc, total, s, j: (2 * (acc + product(s, part(j))), total),
        False,
    ),
    "accumulator_is_stored": (
        f"c[i * ROWS +: ROWS] = acc; {PLAIN}",
        lambda acc, total, s, j: (acc + product(s, part(j)), total),
        False,
    ),
    "product_in_a_branch": (
        f"if j != 2 {{ {PLAIN} }}",
        lambda acc, total, s, j: (acc + (j != 2) * product(s, part(j)), total),
        False,
    ),
}


def check_step(folder, name, steps, options="", rows=128):
    step, reference, _ = STEPS[name]
    q = integers((2 * rows, 32), np.float16, 3, 1)
    expected = []
    for tile, count in zip(np.split(q, 2), steps, strict=True):
        acc, total = np.ones((rows, 32)), 0
        for j in range(1, count):
            acc, total = reference(acc, total, product(tile, A[j * 64 : (j + 1) * 64].T), j)
        expected.append(acc + total)
    source = write(folder, KERNEL.format(step=step, options=options))
    inputs = [q, A, B, np.array(steps, np.int32), ORDER]
    check(source, folder, inputs, [np.concatenate(expected)], *defines(ROWS=rows))
    flags = cli.input_flags(folder, inputs)
    report = cli.report_of(folder / "built/kernel.ptx", *flags, target="gpu_h100")
    assert report["verdict"] == "ok", report["text"]
    return (folder / "built/kernel.ptx").read_text()


def overlaps(ptx):
    return "wgmma.wait_group.sync.aligned 1" in ptx


@pytest.mark.parametrize("name", STEPS)
def test_step(tmp_path, name):
    assert overlaps(check_step(tmp_path, name, [4, 3], "blocks 1")) == STEPS[name][2]


@pytest.mark.parametrize("steps", [[0, 4], [1, 2], [2, 1], [-(2**31), 3]], ids=str)
def test_a_block_goes_on_after_a_loop_of_no_step_or_one(tmp_path, steps):
    check_step(tmp_path, "rescaled_first", steps, "blocks 1")


@pytest.mark.parametrize(("rows", "consumers"), [(64, 1), (128, 1), (192, 3), (256, 4)])
def test_any_number_of_consumers(tmp_path, rows, consumers):
    options = f"blocks 1 consumers {consumers}"
    ptx = check_step(tmp_path, "plain", [3, 4], options, rows)
    assert overlaps(ptx) == (consumers < 4)  # four have too few registers each


def attend(folder, **params):
    inputs = [normal((1, 520, 64), TYPES["bf16"], seed) for seed in range(3)]
    flags = defines(HEADS=1, LENGTH=520, D=64, CAUSAL=True, **params)
    check(
        ATTENTION,
        folder,
        inputs,
        [references.causal_attention(*inputs)],
        *flags,
        rtol=2**-7,
        atol=2**-8,
    )
    (output,) = kernels.run(ATTENTION, folder, inputs, "emulator", *flags)
    ptx = (folder / "built/flash_attention.ptx").read_text()
    return output, overlaps(ptx), ptx.count("mbarrier.init")


def test_the_schedules_of_attention_give_the_same_bits(tmp_path):
    plain, overlapped, alternating = (
        attend(tmp_path, OVERLAP=overlap, ALTERNATE=alternate)
        for overlap, alternate in [(False, True), (True, False), (True, True)]
    )
    assert (plain[1], overlapped[1], alternating[1]) == (False, True, True)
    assert plain[2] == overlapped[2] == alternating[2] - 2  # a barrier for each consumer's turn
    np.testing.assert_array_equal(plain[0], overlapped[0])
    np.testing.assert_array_equal(plain[0], alternating[0])


@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize("cluster", [1, 2])
def test_any_ring(tmp_path, stages, cluster):
    source = f"""
kernel k(q: f16[512, 32], a: f16[256, 32], b: f16[256, 32]) -> (c: f32[512, 32])
    blocks 2 cluster {cluster} {{
  parallel i in 4 {{
    var acc = zeros(f32[128, 32])
    pipeline j in 4 (x = a[j * 64 +: 64], y = b[j * 64 +: 64]) buffers {stages} {{
      acc += dot(f16(dot(q[i * 128 +: 128], x, transpose_b = true)), y)
    }}
    c[i * 128 +: 128] = acc
  }}
}}"""
    q = integers((512, 32), np.float16, 3, 1)
    check(write(tmp_path, source), tmp_path, [q, A, B], [product(product(q, A.T), B)])
    assert overlaps((tmp_path / "built/kernel.ptx").read_text())


def test_tiles_that_leave_no_registers_for_it_still_build(tmp_path):
    kernels.compile_kernel(ATTENTION, tmp_path, *defines(BK=176))
    assert not overlaps((tmp_path / "built/flash_attention.ptx").read_text())
