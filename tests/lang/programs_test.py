"""Runs and proves the programs in programs/, and compares their outputs with NumPy's."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.harness import cli

PROGRAMS = Path("tests/lang/programs")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path):
    """Proves a program on these inputs, and gives its outputs."""

    def run(name, *inputs, flags=(), target="tpu_v5e"):
        source = PROGRAMS / f"{name}.tes"
        report = cli.verify(source, *flags, *cli.input_flags(tmp_path, inputs), target=target)
        assert report["verdict"] == "ok", report["text"]
        return cli.run(source, tmp_path, *flags, inputs=inputs, target=target)

    return run


def whole_numbers(rng, *shape):
    """Small enough that sums and products of them are exact."""
    return rng.integers(-4, 5, shape).astype(np.float32)


def test_elementwise(run, rng):
    x, y = rng.normal(size=(2, 8, 128)).astype(np.float32)
    x[0, :4] = y[0, :4] = [0.5, 1.5, -2.5, 3]
    m = rng.integers(-1000, 1000, (8, 128), dtype=np.int32)
    n = rng.choice(np.array([-7, -2, 1, 2, 3, 9], np.int32), (8, 128))
    floats, integers = run("elementwise", x, y, m, n)
    p, u, v = abs(x) + 0.5, m.astype(np.uint32), n.astype(np.uint32)
    # fmt: off
    expected_floats = [
        x + y, x - y, x * y, x / y, -x, np.minimum(x, y), np.maximum(x, y), x.clip(-1, 1),
        np.where(x < y, x, 2), np.exp(x), np.exp2(x), np.log(p), np.log2(p), np.log1p(p),
        np.sqrt(p), p**-0.5, np.tanh(x), np.sin(x), np.cos(x), 1 / (1 + np.exp(-x)), np.floor(x),
        np.ceil(x), np.round(x), p**y, x.astype(ml_dtypes.bfloat16).astype(np.float32), m + (x > 0),
    ]
    expected_integers = [
        m + n, m - n, m * n, np.trunc(m / n), np.fmod(m, n), -m, ~m, m & n, m | n, m ^ n, m << 3,
        m >> 3, abs(m), np.minimum(m, n), u >> 3, u // 7, u < v, np.maximum(u, v), x * 10,
        m.astype(np.int8), m.astype(np.uint8), (m + 8) % 16 - 8, x.view(np.int32),
        (m > 0) & (n <= 3), (m >= 0) | (n == 2), (x == y) ^ (x >= y), m & 1, u ^ 0xFFFF0000,
        np.minimum(m.astype(np.int8), 5), np.maximum(m.astype(np.uint8), n.astype(np.uint8)),
    ]
    # fmt: on
    for i, (actual, expected) in enumerate(zip(floats, expected_floats, strict=True)):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, err_msg=f"float {i}")
    for i, (actual, expected) in enumerate(zip(integers, expected_integers, strict=True)):
        np.testing.assert_array_equal(actual, expected.astype(np.int32), err_msg=f"integer {i}")


def test_shapes(run, rng):
    x, y = whole_numbers(rng, 2, 128, 128)
    x[:64], x[:, :64] = x[:64].clip(-4, 3), x[:, :64].clip(-3, 4)
    results, totals = run("shapes", x, y)
    rows, columns = np.indices(x.shape)
    # fmt: off
    expected = [
        x - x.max(1, keepdims=True), x.sum(0), x.min(1, keepdims=True) * y[3],
        x.mean(1, keepdims=True), (x > 3).any(1, keepdims=True) + 2 * (x > -4).all(0),
        rows - columns, x.T, x @ y, x.T @ y, y + x @ y.T, np.roll(x, 64, 0),
        x.reshape(2, 8, 8, 128).swapaxes(0, 1).reshape(128, 128), x[5] + 1, x @ y,
        np.pad(y[16:32], ((8, 104), (0, 0))), x @ y + 2 * x,
    ]
    # fmt: on
    for i, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
        np.testing.assert_array_equal(actual, np.broadcast_to(wanted, x.shape), err_msg=f"{i}")
    np.testing.assert_array_equal(totals, [x.sum(), x.max(), x.mean(), x[8, 0]])


@pytest.mark.parametrize("values", [[27, 10, 3, 50, -2, 0, 7, 1], [1, 0, 9, 8, 7, 6, 5, 40]])
def test_control(run, values):
    n, steps = values[0], 0
    while n != 1:
        n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1
    a, b = 0, 1
    for _ in range(values[1]):
        a, b = b, a + b
    expected = [
        steps,
        a,
        sum(j * values[i] for i in range(1, 8, 2) for j in range(i)),
        next((i for i, v in enumerate(values) if v < 0), 8),
        2**6,
        values[3] - values[2],
        np.sign(values).sum(),
        sum(v < 3 for v in values),
        sum(10 if v < 10 or i == 0 else 1 for i, v in enumerate(values) if v >= 3),
        12,
    ]
    np.testing.assert_array_equal(run("control", np.array(values, np.int32))[0], expected)


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p", "gpu_h100"])
def test_layer_norm(run, rng, target):
    x = rng.normal(3, 2, (200, 256)).astype(np.float32)
    gain, bias = rng.normal(size=(2, 1, 256)).astype(np.float32)
    (y,) = run("layer_norm", x, gain, bias, target=target)
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, normal * gain + bias, atol=1e-4)


@pytest.mark.parametrize("devices", [2, 5])
def test_bidirectional_all_gather(run, rng, devices):
    x = whole_numbers(rng, devices, 16, 128)
    (y,) = run("both_ways", x.reshape(-1, 128), flags=["--devices", devices])
    np.testing.assert_array_equal(y, np.tile(x, (devices, 1, 1)))


def test_mesh(run, rng):
    x, w = whole_numbers(rng, 2, 3, 8, 128), whole_numbers(rng, 8, 128)
    (y,) = run("mesh", x.reshape(-1, 128), w)
    expected = np.roll(x, 1, 1) + w * np.arange(6).reshape(2, 3, 1, 1)
    np.testing.assert_array_equal(y, expected.reshape(-1, 128))


@pytest.mark.parametrize(("count", "serial"), [(0, False), (5, False), (5, True), (8, False)])
def test_gather(run, rng, count, serial):
    order = np.array([3, 3, 0, 7, 1, 1, 2, 6], np.int32)
    x, before = whole_numbers(rng, 2, 8, 8, 256)
    counts = np.array([count], np.int32)
    y, total, head = run("gather", order, counts, x, before, flags=["-D", f"SERIAL={serial}"])
    picked = x[order[:count]]
    np.testing.assert_array_equal(y, np.concatenate([before[:count] + picked, before[count:]]))
    np.testing.assert_array_equal(total, picked.reshape(count, 8, 2, 128).sum((0, 2)))
    np.testing.assert_array_equal(head, np.concatenate([x[:count], before[count:]]))


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p"])
def test_two_cores(run, rng, target):
    x = whole_numbers(rng, 5, 8, 128)
    np.testing.assert_array_equal(run("two_cores", x, target=target)[1], x.sum(0))


@pytest.mark.parametrize("target", ["tpu_v5e", "tpu_v5p"])
def test_chain(run, rng, target):
    x = whole_numbers(rng, 64, 128)
    y, z = run("chain", np.array([3], np.float32), x, target=target)
    np.testing.assert_array_equal(y, x * 3)
    np.testing.assert_array_equal(z, (x + 3) * 3)


@pytest.mark.parametrize(
    ("flaw", "verdict", "line"),
    [
        ("model", "bounds", 11),
        ("assume", "bounds", 11),
        ("read", "race", 12),
        ("write", "race", 13),
        ("skip", "deadlock", 17),
    ],
)
def test_the_verifier_sees_each_control(flaw, verdict, line):
    report = cli.verify(PROGRAMS / "controls.tes", "-D", f"FLAW={flaw}")
    assert report["verdict"] == verdict, report["text"]
    assert line in cli.lines_named(report), report["text"]


def test_the_verdict_lists_the_controls():
    done = cli.tessera("verify", PROGRAMS / "controls.tes", "--target", "tpu_v5e")
    for control in ["define_model", "assume", "skip"]:
        assert control in done.stdout + done.stderr


def test_the_simulator_ignores_the_controls(tmp_path, rng):
    x = whole_numbers(rng, 4, 8, 128)
    inputs = [np.array([2, 1], np.int32), x]
    (y,) = cli.run(PROGRAMS / "controls.tes", tmp_path, "-D", "FLAW=assume", inputs=inputs)
    np.testing.assert_array_equal(y, 2 * x[3])


def without_controls(text):
    """Blanks them out, so that everything else keeps its line and column."""
    controls = r"define_model {.*}|assume\(|, when_verifying.*|pretend\(.*?\)"
    text = re.sub(controls, lambda found: " " * len(found[0]), text)
    return text.replace("skip {", "once {") + "fn once(body) { body() }\n"


def test_the_controls_leave_the_shipped_bytes_alone(tmp_path):
    text = (PROGRAMS / "controls.tes").read_text()
    shipped = []
    for name, source in [("with", text), ("without", without_controls(text))]:
        folder = tmp_path / name
        folder.mkdir()
        (folder / "controls.tes").write_text(source)
        cli.tessera("compile", "controls.tes", "--target", "tpu_v5e", "-o", "out", cwd=folder)
        shipped.append({path.name: path.read_bytes() for path in (folder / "out").iterdir()})
    assert shipped[0]
    assert shipped[0] == shipped[1]


@pytest.mark.parametrize("target", ["tpu_v5e", "gpu_h100"])
def test_a_loop_that_never_ends_is_not_proved(tmp_path, target):
    source = tmp_path / "endless.tes"
    source.write_text(
        "kernel k(x: f32[8, 128] in VMEM) -> (y: f32[8, 128] in VMEM) {\n"
        "  var i = 0\n"
        "  while i >= 0 { i = (i + 1) % 7 }\n"
        "  y[...] = x\n"
        "}\n"
    )
    report = cli.verify(source, "--max-steps=100000", target=target)
    assert report["verdict"] == "inconclusive"
    assert "endless.tes:3:" in report["text"]
