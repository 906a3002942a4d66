"""The ops that drive an MXU: their values against NumPy, and each way to misuse them."""

import numpy as np
import pytest

from tests.harness import cli
from tests.machine import modules
from tests.machine.modules import vector


def whole_numbers(seed, *shape, dtype=np.float32):
    """Their products are exact in any order."""
    return np.random.default_rng(seed).integers(-8, 8, shape).astype(dtype)


X, A, B = whole_numbers(0, 16, 256), whole_numbers(1, 256, 256), whole_numbers(2, 256, 256)


def attributes(**numbers):
    return ", ".join(f"{name} = {n} : i32" for name, n in numbers.items() if n is not None)


def push(value="%in1", like=A, mxu=0, register=0, transpose=False):
    own = attributes(mxu_index=mxu, staging_register=register)
    own += f", transpose = {str(transpose).lower()}"
    return f'"tpu.matmul_push_rhs"({value}) {{{own}}} : ({vector(like)}) -> ()'


def multiply(value="%in0", like=X, mxu=0, load=0, acc=0):
    """With no accumulator, into the FIFO."""
    name = "lhs_fifo" if acc is None else "acc_lhs"
    own = attributes(mxu_index=mxu, load_staged_rhs=load, acc=acc)
    return f'"tpu.matmul_{name}"({value}) {{{own}}} : ({vector(like)}) -> ()'


def pop(result="%out0", like=X, mxu=0, acc=0):
    name = "pop_fifo" if acc is None else "pop"
    own = attributes(mxu_index=mxu, acc=acc)
    return f'{result} = "tpu.matmul_{name}"() {{{own}}} : () -> {vector(like)}'


def check(folder, inputs, expected, lines, target="tpu_7x"):
    module = modules.write(folder, inputs, expected, lines)
    found = cli.run(module, folder, inputs=inputs, target=target)
    for output, value in zip(found, expected, strict=True):
        np.testing.assert_array_equal(output, value)
    report = cli.report_of(module, target=target)
    assert report["verdict"] == "ok", report["text"]
    return report


def test_registers_weights_accumulators_and_mxus_each_keep_their_own(tmp_path):
    lines = [
        push("%in1"),
        push("%in2", register=1, transpose=True),
        push("%in2", mxu=1),
        multiply(load=1, acc=4),
        multiply(load=0, acc=0),
        multiply(mxu=1),
        multiply(load=None, acc=4),
        pop("%out0", acc=0),
        pop("%out1", acc=4),
        pop("%out2", mxu=1),
        multiply(load=None, acc=4),
        pop("%out3", X[8:], acc=6),
        pop("%out4", X[:8], acc=4),
    ]
    expected = [X @ A, X @ B.T + X @ A, X @ B, X[8:] @ A, X[:8] @ A]
    check(tmp_path, [X, A, B], expected, lines)


@pytest.mark.parametrize("target, columns", [("tpu_v5e", 128), ("tpu_v6e", 256)])
def test_a_fifo_gives_its_rows_in_order(target, columns, tmp_path):
    x = whole_numbers(3, 600, columns, dtype=np.int8)
    a, b = (whole_numbers(seed, columns, columns, dtype=np.int8) for seed in (4, 5))
    both = np.concatenate([x.astype(np.int32) @ a, x.astype(np.int32) @ b])
    lines = [
        push("%in1", a),
        multiply(like=x, acc=None),
        pop("%out0", both[:400], acc=None),
        push("%in2", b),
        multiply(like=x, acc=None),
        pop("%out1", both[400:], acc=None),
    ]
    report = check(tmp_path, [x, a, b], [both[:400], both[400:]], lines, target)
    assert "FIFO has room" in str(report["scope"]["assumptions"])


MISUSES = {
    "nothing pushed": ([multiply(), pop()], "uninit", 0, "staging register 0 of MXU 0"),
    "another register": ([push(), multiply(load=1), multiply(), pop()], "uninit", 1, "is empty"),
    "another MXU": ([push(), multiply(mxu=1), multiply(), pop()], "uninit", 1, "of MXU 1"),
    "loaded twice": ([push(), multiply(), multiply(), pop()], "uninit", 2, "is empty"),
    "never loaded": ([push(), multiply(load=None), multiply(), pop()], "uninit", 1, "no right"),
    "nothing multiplied": ([pop()], "uninit", 0, "no product"),
    "popped twice": ([push(), multiply(), pop("%t"), pop()], "uninit", 3, "no product"),
    "pushed twice": ([push(), push(), multiply(), pop()], "leftover", 1, "line 10 pushed"),
    "left staged": ([push(), multiply(), push(), pop()], "leftover", 2, "kernel ends"),
    "left unpopped": ([push(), multiply(), pop(), multiply(load=None)], "leftover", 3, "pop all"),
    "past the end": ([push(), multiply(acc=254), pop()], "bounds", 1, "254 to 257"),
    "no such MXU": ([push(mxu=2), pop()], "bounds", 0, "MXUs 0 to 1"),
}


@pytest.mark.parametrize("name", MISUSES)
def test_a_misuse_is_reported_at_its_line(name, tmp_path):
    lines, kind, index, words = MISUSES[name]
    module = modules.write(tmp_path, [X, A], [X], lines)
    report = cli.report_of(module, target="tpu_7x")
    (finding,) = [finding for finding in report["findings"] if finding["kind"] == kind]
    assert finding["locations"][0]["line"] == 10 + index and words in report["text"]
    flags = cli.input_flags(tmp_path, [X, A])
    done = cli.tessera("run", module, "--target", "tpu_7x", "-o", tmp_path, *flags, status=None)
    assert words in done.stderr


def test_an_empty_fifo_cannot_be_popped(tmp_path):
    lines = [push(), multiply(acc=None), pop("%t", X[:8], acc=None), pop(acc=None)]
    report = cli.report_of(modules.write(tmp_path, [X, A], [X], lines), target="tpu_v6e")
    assert report["verdict"] == "uninit" and "pops 16 rows" in report["text"]


def test_an_empty_accumulator_may_be_popped_and_thrown_away(tmp_path):
    check(tmp_path, [X, A], [X @ A], [pop("%unused"), push(), multiply(), pop()])


@pytest.mark.parametrize("rows, verdict", [(0, "ok"), (8, "uninit")])
def test_poison_stays_in_its_rows(rows, verdict, tmp_path):
    lines = [
        push(),
        multiply(),
        pop("%half", acc=2),
        pop("%rest", X[:8]),
        multiply("%half", load=None),
        pop("%out0", X[:8], acc=rows // 4),
        pop("%other", X[:8], acc=2 - rows // 4),
    ]
    report = cli.report_of(modules.write(tmp_path, [X, A], [X[:8]], lines), target="tpu_7x")
    assert report["verdict"] == verdict, report["text"]


@pytest.mark.parametrize(
    "lines, target, words",
    [
        ([push(), multiply(), pop()], "tpu_v6e", "no accumulators"),
        ([push(), multiply(acc=None), pop(acc=None)], "tpu_7x", "no FIFO"),
        ([push(), pop(acc=None)], "tpu_v5e", "128 columns"),
        ([push(register=2), pop()], "tpu_7x", "staging registers 0 to 1"),
        ([push(), multiply(), pop("%t", X.astype(np.int32)), pop()], "tpu_7x", "and integers"),
    ],
)
def test_what_is_not_known_is_inconclusive(lines, target, words, tmp_path):
    module = modules.write(tmp_path, [X, A], [X], lines)
    assert words in cli.tessera("verify", module, "--target", target, status=3).stderr
