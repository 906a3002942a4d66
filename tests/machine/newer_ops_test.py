"""Ops and versions that newer releases of JAX write, in modules that are written by hand."""

import ml_dtypes
import numpy as np
import pytest
from jax import lax

from tests.harness import cli
from tests.machine import modules
from tests.machine.modules import vector

RANDOM = np.random.default_rng(0)
FLOATS = (RANDOM.normal(size=(8, 128)) * 10.0 ** RANDOM.integers(-7, 7, (8, 128))).astype("f4")
FLOATS[0, :6] = [0, np.inf, -np.inf, np.nan, 65520, 1 + 2**-11]
BITS, MORE_BITS = RANDOM.integers(-(2**31), 2**31, (2, 8, 128)).astype(np.int32)
F, I = vector(FLOATS), vector(BITS)  # noqa: E741


def run(folder, inputs, outputs, lines, **options):
    module = modules.write(folder, inputs, outputs, lines, **options)
    return cli.run(module, folder, inputs=inputs, target="tpu_7x")


def refusal(module):
    return cli.tessera("verify", module, "--target", "tpu_v5e", status=3).stderr


def test_logistic(tmp_path):
    (found,) = run(tmp_path, [FLOATS], [FLOATS], [f'%out0 = "tpu.logistic"(%in0) : ({F}) -> {F}'])
    np.testing.assert_allclose(found, lax.logistic(FLOATS), rtol=1e-6, atol=1e-37)


def test_reduce_precision(tmp_path):
    formats = [(5, 10), (8, 7), (4, 3), (8, 0), (2, 23), (11, 52)]
    lines = [
        f'%out{i} = "tpu.reduce_precision"(%in0) '
        f"{{exponent_bits = {exponent} : i32, mantissa_bits = {mantissa} : i32}} : ({F}) -> {F}"
        for i, (exponent, mantissa) in enumerate(formats)
    ]
    found = run(tmp_path, [FLOATS], [FLOATS] * len(formats), lines)
    np.testing.assert_array_equal(found, [lax.reduce_precision(FLOATS, *f) for f in formats])


@pytest.mark.parametrize("name, narrow, wide", [("mulsi", "i4", "i8"), ("mului", "u4", "u8")])
def test_both_halves_of_a_wide_product(name, narrow, wide, tmp_path):
    lines = [f"%out0, %out1 = arith.{name}_extended %in0, %in1 : {I}"]
    product = BITS.view(narrow).astype(wide) * MORE_BITS.view(narrow).astype(wide)
    found = run(tmp_path, [BITS, MORE_BITS], [BITS, BITS], lines)
    np.testing.assert_array_equal(found, [product.astype("i4"), (product >> 32).astype("i4")])


@pytest.mark.parametrize(
    "layout, kernel, features, batches",
    [
        (("NHWC", "HWIO", "NHWC"), (3, 2, 4, 6), 1, 1),
        (("NHWC", "OIHW", "CNWH"), (6, 2, 3, 2), 2, 1),
        (("CHWN", "HWOI", "NCHW"), (3, 2, 6, 2), 1, 2),
    ],
)
def test_convolution(layout, kernel, features, batches, tmp_path):
    random = np.random.default_rng(1)
    x, w = (random.integers(-9, 9, dims).astype("f4") for dims in ((2, 7, 6, 4), kernel))
    numbers = lax.conv_dimension_numbers(x.shape, w.shape, layout)
    reversed_w = np.flip(w, layout[1].index("W"))
    product = lax.conv_general_dilated(
        x, reversed_w, (2, 1), ((1, 2), (-1, 3)), (1, 2), (2, 1), numbers, features, batches
    )
    start = random.integers(-9, 9, product.shape).astype("f4")
    lhs, rhs, out = numbers
    specs = (lhs, (rhs[1], rhs[0], *rhs[2:]), out)
    named = ", ".join(f"{a}, {b}, {rest}" for a, b, *rest in specs)
    line = (
        f'%out0 = "tpu.conv"(%in0, %in1, %in2) {{'
        f"dimension_numbers = #tpu.conv_dimension_numbers<{named}>, "
        "window_strides = array<i64: 2, 1>, padding = array<i64: 1, 2, -1, 3>, "
        "lhs_dilation = array<i64: 1, 2>, rhs_dilation = array<i64: 2, 1>, "
        "window_reversal = array<i1: false, true>, "
        f"feature_group_count = {features}, batch_group_count = {batches}}} : "
        f"({vector(x)}, {vector(w)}, {vector(start)}) -> {vector(start)}"
    )
    (found,) = run(tmp_path, [x, w, start], [start], [line])
    np.testing.assert_array_equal(found, start + product)


NARROW = {
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "i4": ml_dtypes.int4,
}


@pytest.mark.parametrize("name", NARROW)
def test_stochastic_rounding_picks_a_neighbour_without_bias(name, tmp_path):
    dtype = np.dtype(NARROW[name])
    raw = f"u{dtype.itemsize}"
    x = np.repeat(np.float32([[0], [1e-3], [-0.3], [1.01], [-1.9], [2], [4.7], [-5.5]]), 128, 1)
    evenly = np.tile(np.arange(128, dtype=np.uint32) << 25, (8, 1)).view(np.int32)
    narrow = f"vector<8x128x{name}>"
    lines = [
        f'%n = "tpu.stochastic_convert"(%in0, %in1) : ({F}, {I}) -> {narrow}',
        f"%out0 = arith.{'sitofp' if name == 'i4' else 'extf'} %n : {narrow} to {F}",
        f'%out1 = "tpu.stochastic_convert_elementwise"(%in0, %in1) {{dst_type = {name}}}'
        f" : ({F}, {I}) -> {I}",
    ]
    found, bits = run(tmp_path, [x, evenly], [x, evenly], lines)
    np.testing.assert_array_equal(bits.astype(raw).view(dtype).astype("f4"), found)
    values = np.arange(16 if "4" in name[:2] else 256**dtype.itemsize).astype(raw).view(dtype)
    values = values.astype("f4")
    for row, exact in zip(found, x[:, 0], strict=True):
        lower, upper = values[values <= exact].max(), values[values >= exact].min()
        assert set(row) <= {lower, upper}
        assert abs(row.mean(dtype="f8") - exact) <= (upper - lower) / 128


@pytest.mark.parametrize("value, verdict", [(1.5, "ok"), (1.001, "inconclusive")])
def test_control_cannot_rely_on_the_neighbour_that_was_picked(value, verdict, tmp_path):
    lines = [
        f"%x = arith.constant dense<{value}> : {F}",
        f"%r = arith.constant dense<0> : {I}",
        f'%n = "tpu.stochastic_convert"(%x, %r) : ({F}, {I}) -> vector<8x128xbf16>',
        f"%out0 = arith.extf %n : vector<8x128xbf16> to {F}",
        f"%first = vector.extract %out0[0, 0] : f32 from {F}",
        "%one = arith.constant 1.0 : f32",
        "%is_more = arith.cmpf ogt, %first, %one : f32",
        '"cf.assert"(%is_more) {msg = "rounded down"} : (i1) -> ()',
    ]
    report = cli.report_of(modules.write(tmp_path, [], [FLOATS], lines))
    assert report["verdict"] == verdict
    assert ("rounds stochastically" in report["text"]) == (verdict == "inconclusive")


@pytest.mark.parametrize("first, verdict", [(0, "ok"), (4, "bounds")])
def test_the_padding_of_a_view_may_be_read_but_not_used(first, verdict, tmp_path):
    x = FLOATS[1:6]
    small, padded = (f"memref<{rows}x128xf32, #tpu.memory_space<vmem>>" for rows in (5, 8))
    lines = [
        f'%padded = "tpu.memref_pad"(%in0_ref) : ({small}) -> {padded}',
        f"%all = vector.load %padded[%zero, %zero] : {padded}, {F}",
        f'%out0 = "vector.extract_strided_slice"(%all) {{offsets = [{first}], sizes = [4], '
        f"strides = [1]}} : ({F}) -> {vector(x[:4])}",
    ]
    assert cli.report_of(modules.write(tmp_path, [x], [x[:4]], lines))["verdict"] == verdict
    if verdict == "ok":
        np.testing.assert_array_equal(run(tmp_path, [x], [x[:4]], lines)[0], x[:4])


def test_hints_change_no_value(tmp_path):
    lines = [
        '"tpu.request_p_state"() {p_state = 1 : i32} : () -> ()',
        "%one = arith.constant 1 : index",
        "%three = arith.constant 3 : index",
        f"%out0 = scf.for %i = %zero to %three step %one iter_args(%sum = %in0) -> {I} {{",
        f"%next = arith.addi %sum, %in0 : {I}",
        f"scf.yield %next : {I}",
        "} {tpu.late_unroll = 2 : i32}",
    ]
    np.testing.assert_array_equal(run(tmp_path, [BITS], [BITS], lines)[0], 4 * BITS)


@pytest.mark.parametrize("version, shape", [(19, (7,)), (20, (7, 1))])
def test_an_index_reduction_in_either_shape(version, shape, tmp_path):
    x = FLOATS[1:]
    expected = x.argmax(1).astype(np.int32).reshape(shape)
    line = (
        '%out0 = "tpu.reduce_index"(%in0) {axis = 1 : i32, kind = #tpu.reduction_kind<arg_max>}'
        f" : ({vector(x)}) -> {vector(expected)}"
    )
    (found,) = run(tmp_path, [x], [expected], [line], version=version)
    np.testing.assert_array_equal(found, expected)


def copying(folder, version, groups, awaited=True):
    """A kernel with a DMA. `groups` are the sizes of its operand groups from its semaphore on."""
    memory = "memref<8x128xi32, #tpu.memory_space<vmem>>"
    semaphore = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"
    rest = [("%s", semaphore)] * groups[0] + [("%id", "i32")] * sum(groups[1:])
    names, types = map(", ".join, zip(("%in0_ref", memory), ("%t", memory), *rest, strict=True))
    sizes = f"operandSegmentSizes = array<i32: 1, 0, 1, {', '.join(map(str, groups))}>"
    lines = [
        f'%s = "tpu.sem_alloc"() : () -> {semaphore}',
        f"%t = memref.alloca() : {memory}",
        "%id = arith.constant 0 : i32",
        f'"tpu.enqueue_dma"({names}) {{{sizes}}} : ({types}) -> ()',
        f'"tpu.wait_dma"({names}) {{{sizes}, wait_target = true}} : ({types}) -> ()' * awaited,
        f"%out0 = vector.load %t[%zero, %zero] : {memory}, {I}",
    ]
    return modules.write(folder, [BITS], [BITS], lines, version)


@pytest.mark.parametrize("version", range(11, 21))
def test_each_version_is_proved_and_run(version, tmp_path):
    groups = [1, 0, 0] + [0] * (version >= 14)
    assert cli.report_of(copying(tmp_path, version, groups, awaited=False))["verdict"] == "race"
    module = copying(tmp_path, version, groups)
    assert cli.report_of(module)["verdict"] == "ok"
    np.testing.assert_array_equal(cli.run(module, tmp_path, inputs=[BITS])[0], BITS)


@pytest.mark.parametrize(
    "version, groups, words",
    [
        (21, [1, 0, 0, 0], "Mosaic version 21, and only versions 11 to 20"),
        (12, [0, 0, 0], "no semaphore for its target"),
    ],
)
def test_what_a_version_adds_is_refused_by_name(version, groups, words, tmp_path):
    assert words in refusal(copying(tmp_path, version, groups))
