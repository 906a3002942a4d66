"""Builds the Hopper bundle: one program that holds its kernels."""

load("//rules:defs.bzl", "tessera_kernel")
load("//toolchain:c.bzl", "c_binary")

_TYPES = [("bf16", "f32"), ("f16", "f32"), ("f16", "f16"), ("f32", "f32")]

# tf32 cannot be transposed in shared memory.
_FORMS = [
    struct(source = source, result = result, swizzle = swizzle, a = a, transpose_b = transpose_b)
    for source, result in _TYPES
    for swizzle in [0, 32, 64, 128]
    for a in ["rows", "columns", "registers"]
    for transpose_b in [False, True]
    if source != "f32" or (a != "columns" and transpose_b)
]

_SCHEDULES = {
    "128x256x64_4": {},
    "128x256x64_3": {"STAGES": 3},
    "128x256x64_4_multicast": {"CLUSTER": 2},
    "256x128x64_4": {"BM": 256, "BN": 128},
    "128x128x64_6": {"BN": 128, "STAGES": 6},
}

def _spell(value):
    return str(value).lower() if type(value) == "bool" else str(value)

def _product(name, label, src, params, types, shape, widths, tags):
    """Declares a kernel, and returns its name and its row of the C table."""
    tessera_kernel(
        name = name,
        src = src,
        params = {key: _spell(value) for key, value in params.items()},
        tags = tags,
        targets = ["gpu_h100"],
        verify = False,
    )
    fields = ['"%s"' % label, name + "_kernel"] + ["TES_" + t.upper() for t in types] + shape
    fields += [params.get("TRANSPOSE_A", False), params.get("TRANSPOSE_B", False), len(widths)]
    row = "{%s, {%s}}," % (", ".join([_spell(f) for f in fields]), str(widths)[1:-1])
    return struct(name = name, row = row)

def _sweep(prefix, form, widths, tags):
    label = "wgmma_%s_%s_swizzle%d_a_%s_b_%s" % (
        form.source,
        form.result,
        form.swizzle,
        form.a,
        "columns" if form.transpose_b else "rows",
    )
    params = {
        "ACC": form.result,
        "A_IN_REGISTERS": form.a == "registers",
        "SWIZZLE": form.swizzle,
        "T": form.source,
        "TRANSPOSE_A": form.a == "columns",
        "TRANSPOSE_B": form.transpose_b,
        "WIDTHS": widths,
    }
    src = "//tests/hopper:wgmma_sweep.tes"
    return _product(prefix + label, label, src, params, [form.source, form.result], [64, 256, 64], widths, tags)

def _gemm(prefix, schedule, shape, tags):
    label = "gemm_%dx%dx%d_tile_%s" % tuple(shape + [schedule])
    params = dict(zip(["M", "N", "K"], shape)) | _SCHEDULES[schedule]
    return _product(prefix + label, label, "//examples:matmul.tes", params, ["bf16", "bf16"], shape, [shape[1]], tags)

def hopper_bundle(name, timed_shapes, widths_per_form = 32, tags = []):
    """Declares the program.

    Args:
      name: The program.
      timed_shapes: [M, N, K] of each GEMM that is timed.
      widths_per_form: How many of the 32 values of N each form of wgmma gets; they take turns.
      tags: For every target.
    """
    stride = 32 // widths_per_form
    checked = [
        _sweep(name + "_", form, list(range(8 + 8 * (i % stride), 257, 8 * stride)), tags)
        for i, form in enumerate(_FORMS)
    ] + [_gemm(name + "_", schedule, [200, 392, 456], tags) for schedule in _SCHEDULES]
    timed = [_gemm(name + "_", schedule, shape, tags) for shape in timed_shapes for schedule in _SCHEDULES]
    lines = ['#include "%s.h"' % product.name for product in checked + timed]
    lines.append('#include "tests/hardware/product.h"')
    for table, products in [("checked", checked), ("timed", timed)]:
        lines += ["const product_t %s_products[] = {" % table] + [p.row for p in products] + ["{0}};"]
    native.genrule(
        name = name + "_table",
        outs = [name + "_table.c"],
        cmd = "cat >$@ <<'END'\n%s\nEND" % "\n".join(lines),
        tags = tags,
    )
    c_binary(
        name = name,
        srcs = [name + "_table.c"],
        linkopts = ["-s"],
        tags = tags,
        deps = [":bundle_main"] + [product.name for product in checked + timed],
    )
