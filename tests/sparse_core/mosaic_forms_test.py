"""Spellings that the pinned JAX does not write, and wrong ones, in modules written by hand."""

import numpy as np
import pytest

from tests.harness import cli

X = np.random.default_rng(0).integers(-99, 99, (2, 16)).astype(np.int32)
ROW, MASK, TILE = "vector<16xi32>", "vector<16xi1>", "vector<2x16xi32>"
MEMORY = "memref<2x16xi32, #tpu.memory_space<vmem>>"
PLACE = f"{MEMORY}, index, index"
WHOLE = f"sublane_mask = array<i1: {', '.join(['true'] * 16)}>"


def write(folder, *lines, core="sc_vector_subcore"):
    """The lines see the first row of `%in` as `%x`, `%x > 0` as `%mask`, and zeros in `%out`."""
    path = folder / "kernel.mlir"
    path.write_text(f"""module attributes {{stable_mosaic.version = 20 : i64}} {{
        func.func @kernel(%in: {MEMORY}, %out: {MEMORY})
            attributes {{tpu.core_type = #tpu.core_type<{core}>}} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zeros = arith.constant dense<0> : {TILE}
          %zero = arith.constant dense<0> : {ROW}
          vector.store %zeros, %out[%c0, %c0] : {MEMORY}, {TILE}
          %x = vector.load %in[%c0, %c0] : {MEMORY}, {ROW}
          %mask = arith.cmpi sgt, %x, %zero : {ROW}
          {" ".join(lines)}
          return
        }}
        }}""")
    return path


def run(folder, *lines):
    return cli.run(write(folder, *lines), folder, inputs=[X], target="tpu_7x")[0]


def compressed(row):
    return np.pad(row[row > 0], (0, (row <= 0).sum()))


def expanded(values, row):
    return np.where(row > 0, values[np.cumsum(row > 0) - 1], 0)


def test_accesses_of_one_register(tmp_path):
    found = run(
        tmp_path,
        f'%y = "tpu.load"(%in, %c0, %c0) {{{WHOLE}}} : ({PLACE}) -> {ROW}',
        f'"tpu.compress_store_vreg"(%y, %out, %c0, %c0, %mask) : ({ROW}, {PLACE}, {MASK}) -> ()',
        f'%z = "tpu.expand_load_vreg"(%in, %c1, %c0, %mask) : ({PLACE}, {MASK}) -> {ROW}',
        f"%kept = arith.select %mask, %z, %zero : {MASK}, {ROW}",
        *[
            f'"tpu.store"(%kept, %out, %c1, %c0) {{{WHOLE}, add = {add}, '
            f"operandSegmentSizes = array<i32: 1, 1, 2, 0>}} : ({ROW}, {PLACE}) -> ()"
            for add in ("false", "true")
        ],
    )
    np.testing.assert_array_equal(found, [compressed(X[0]), 2 * expanded(X[1], X[0])])


def test_each_row_of_a_tile_is_compressed_and_expanded_by_itself(tmp_path):
    masks = "vector<2x16xi1>"
    found = run(
        tmp_path,
        f"%y = vector.load %in[%c0, %c0] : {MEMORY}, {TILE}",
        f"%masks = arith.cmpi sgt, %y, %zeros : {TILE}",
        '%z = "tpu.vector_expand_load"(%in, %c0, %c0, %masks) {expand_dim = 1 : i32}',
        f": ({PLACE}, {masks}) -> {TILE}",
        f"%sum = arith.addi %y, %z : {TILE}",
        '"tpu.vector_compress_store"(%sum, %out, %c0, %c0, %masks) {compress_dim = 1 : i32}',
        f": ({TILE}, {PLACE}, {masks}) -> ()",
    )
    expected = [compressed(row) + np.where(compressed(row), row, 0) for row in X]
    np.testing.assert_array_equal(found, expected)


def scan(kind, more=""):
    return f'"tpu.scan"(%x) {{kind = #tpu.reduction_kind<{kind}>{more}}} : ({ROW}) -> {ROW}'


def test_scans_that_know_the_sign(tmp_path):
    found = run(
        tmp_path,
        f"%most = {scan('maxsi')} vector.store %most, %out[%c0, %c0] : {MEMORY}, {ROW}",
        f"%least = {scan('minsi')} vector.store %least, %out[%c1, %c0] : {MEMORY}, {ROW}",
    )
    np.testing.assert_array_equal(found, [np.maximum.accumulate(X[0]), np.minimum.accumulate(X[0])])


def test_a_mask_may_not_split_a_word(tmp_path):
    halves = "memref<4x16xi16, #tpu.memory_space<vmem>>"
    module = write(
        tmp_path,
        f'%halves = "tpu.memref_bitcast"(%out) : ({MEMORY}) -> {halves}',
        "%y = arith.constant dense<1> : vector<16xi16>",
        f"%odd = arith.constant dense<[{', '.join(['false', 'true'] * 8)}]> : {MASK}",
        '"tpu.compress_store_vreg"(%y, %halves, %c0, %c0, %odd)',
        f": (vector<16xi16>, {halves}, index, index, {MASK}) -> ()",
    )
    assert "only some of the elements in a word" in refusal(module)


def refusal(module):
    result = cli.tessera("verify", module, "--target", "tpu_7x", status=3)
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    ("op", "text"),
    [
        (scan("maxf"), "its kind is not modelled for these types"),
        (scan("sum", ", dimension = 1"), "along the last dimension"),
        (f'"tpu.load"(%in, %c0, %c0) {{sublane_stride = 2}} : ({PLACE}) -> {ROW}', "or stride"),
        (f'"tpu.vector_load_idx"(%in, %x) : ({MEMORY}, {ROW}) -> {ROW}', "do not fit i32[2, 16]"),
        (
            f'"tpu.unpack_subelements"(%x) {{index = 0 : i32}} : ({ROW}) -> {ROW}',
            "its format and types are not modelled",
        ),
    ],
)
def test_other_forms_are_refused(op, text, tmp_path):
    store = f"vector.store %y, %out[%c0, %c0] : {MEMORY}, {ROW}"
    assert text in refusal(write(tmp_path, f"%y = {op}", store))


def test_only_a_vector_subcore_scans(tmp_path):
    store = f"vector.store %y, %out[%c0, %c0] : {MEMORY}, {ROW}"
    module = write(tmp_path, f"%y = {scan('sum')}", store, core="tc")
    assert "it is modelled on a vector subcore" in refusal(module)
