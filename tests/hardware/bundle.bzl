"""Builds the Hopper bundle: one program that holds its kernels. case.h has the fields of a case."""

load("//rules:defs.bzl", "tessera_kernel")
load("//toolchain:c.bzl", "c_binary")

_TYPES = [("bf16", "f32"), ("f16", "f32"), ("f16", "f16"), ("f32", "f32"), ("f8e4m3fn", "f32"), ("f8e5m2", "f32")]

# Only 16-bit elements can be transposed in shared memory.
_FORMS = [
    struct(source = source, result = result, swizzle = swizzle, a = a, transpose_b = transpose_b)
    for source, result in _TYPES
    for swizzle in [0, 32, 64, 128]
    for a in ["rows", "columns", "registers"]
    for transpose_b in [False, True]
    if source.endswith("f16") or (a != "columns" and transpose_b)
]

def _tile(rows, columns, depth = 64, **more):
    return dict(BM = rows, BN = columns, BK = depth, **more)

_GEMM_SCHEDULES = {
    "128x256x64": _tile(128, 256),
    "128x256x64_3_stages": _tile(128, 256, STAGES = 3),
    "128x256x64_multicast": _tile(128, 256, CLUSTER = 2),
    "256x128x64": _tile(256, 128),
    "128x128x64": _tile(128, 128),
    "64x256x64": _tile(64, 256),
    "64x128x64": _tile(64, 128),
    "64x64x128": _tile(64, 64, 128),
    "64x32x128": _tile(64, 32, 128),
}

_ATTENTION_SCHEDULES = {
    "default": {},
    "no_turns": {"ALTERNATE": False},
    "no_overlap": {"OVERLAP": False},
}

# About two roundings to bf16.
_ROUNDED = [1.0 / 64, 1.0 / 512]

def _spell(value):
    return str(value).lower() if type(value) == "bool" else str(value)

def _in_c(value):
    return str(value).replace("[", "{").replace("]", "}") if type(value) == "list" else _spell(value)

def _case(name, src, params, arrays, reference, **fields):
    """Each of `arrays` is a type and then sizes. `fields` are further fields of the case_t."""
    shapes = ["{TES_%s, %d, %s}" % (array[0].upper(), len(array) - 1, _in_c(array[1:])) for array in arrays]
    fields.update(name = repr(name), reference = reference + "_row", shapes = "{%s}" % ", ".join(shapes))
    return struct(name = name, src = src, params = params, fields = fields)

def _timed(problem, schedule, flop, rival, target):
    return dict(problem = repr(problem), schedule = repr(schedule), flop = float(flop), rival = rival, target = target)

def _sweep(form, widths):
    b = "columns" if form.transpose_b else "rows"
    k = 128 if form.source.startswith("f8") else 64
    params = {
        "ACC": form.result,
        "A_IN_REGISTERS": form.a == "registers",
        "K": k,
        "SWIZZLE": form.swizzle,
        "T": form.source,
        "TRANSPOSE_A": form.a == "columns",
        "TRANSPOSE_B": form.transpose_b,
        "WIDTHS": widths,
    }
    return _case(
        "wgmma_%s_%s_swizzle%d_a_%s_b_%s" % (form.source, form.result, form.swizzle, form.a, b),
        "//tests/hopper:wgmma_sweep.tes",
        params,
        [[form.source, 64, k], [form.source] + ([256, k] if form.transpose_b else [k, 256]), [form.result, len(widths), 64, 256]],
        "product",
        has_whole_inputs = True,
        transpose_a = form.a == "columns",
        transpose_b = form.transpose_b,
        widths = widths,
    )

def _gemm(name, shape, params, src = "//examples:matmul.tes", **fields):
    m, n, k = shape
    arrays = [["bf16", m, k], ["bf16", k, n], ["bf16", m, n]]
    return _case(name, src, dict(params, M = m, N = n, K = k), arrays, "product", **fields)

def _fp8_gemm(name, shape, **fields):
    m, n, k = shape
    arrays = [["f8e4m3fn", m, k], ["f8e4m3fn", n, k], ["f32", m, 1], ["f32", 1, n], ["bf16", m, n]]
    return _case(name, "//examples/hopper:fp8_matmul.tes", dict(M = m, N = n, K = k), arrays, "scaled_product", **fields)

def _attention(name, shape, is_causal, params, **fields):
    params = dict(params, HEADS = shape[0], LENGTH = shape[1], D = shape[2], CAUSAL = is_causal)
    arrays = [["bf16"] + list(shape)] * 4
    src = "//examples/hopper:flash_attention.tes"
    return _case(name, src, params, arrays, "attention", is_causal = is_causal, tolerance = _ROUNDED, **fields)

def _examples(rows, columns):
    """Each has `rows` x `columns` tiles, and the last along each side is partial."""
    tiles = rows * columns

    def shape(schedule, depth):
        return [rows * schedule["BM"] - 24, columns * schedule["BN"] - 24, depth]

    large = _tile(128, 256)
    exact = dict(has_whole_inputs = True, tiles = tiles)
    cases = [_gemm("matmul_" + name, shape(s, 5 * s["BK"] + 8), s, **exact) for name, s in _GEMM_SCHEDULES.items()]
    cases.append(_gemm("explicit_matmul", shape(large, 328), {}, "//examples/hopper:explicit_matmul.tes", **exact))
    cases.append(_fp8_gemm("fp8_matmul", shape(large, 656), **exact))
    cases += [
        _attention("flash_attention_%d%s" % (size, "_causal" * int(is_causal)), [tiles // 3, 300, size], is_causal, {}, tiles = tiles)
        for size in [64, 128]
        for is_causal in [False, True]
    ]
    matrix = ["bf16", 8 * tiles - 3, 4096]
    for name, vectors, tolerance in [("softmax", 0, [1.0 / 64, 0]), ("rms_norm", 1, _ROUNDED), ("layer_norm", 2, _ROUNDED)]:
        arrays = [matrix] + [["bf16", 1, 4096]] * vectors + [matrix]
        cases.append(_case(name, "//examples/hopper:%s.tes" % name, {"ROWS": matrix[1]}, arrays, name, tolerance = tolerance))
    count = 4096 * tiles - 5
    cases.append(_case("swiglu", "//examples/hopper:swiglu.tes", {"N": count}, [["bf16", count]] * 3, "swiglu", tolerance = _ROUNDED))
    return cases + [_case("transpose", None, {}, [["f32", 100, 72], ["f32", 72, 100]], "transpose")]

def _timings(gemms, attentions):
    cases = []
    for shape in gemms:
        problem = "gemm_%dx%dx%d" % tuple(shape)
        flop = 2 * shape[0] * shape[1] * shape[2]
        target = 1.0 if min(shape) == max(shape) else 0.9
        for name, schedule in ({"default": {}} | _GEMM_SCHEDULES).items():
            timed = _timed(problem, name, flop, "RIVAL_CUBLAS", target)
            cases.append(_gemm(problem + "_" + name, shape, schedule, tolerance = [1.0 / 64, 1.0 / 16], **timed))

    # A card sums fp8 products with about 14 bits.
    m, n, k = gemms[0]
    problem = "fp8_gemm_%dx%dx%d" % (m, n, k)
    timed = _timed(problem, "default", 2 * m * n * k, "RIVAL_NONE", 0)
    cases.append(_fp8_gemm(problem, gemms[0], tolerance = [1.0 / 16, 1.0], **timed))
    for shape in attentions:
        for is_causal in [False, True]:
            problem = "attention_%dx%dx%d" % tuple(shape) + "_causal" * int(is_causal)
            flop = (2 if is_causal else 4) * shape[0] * shape[1] * shape[1] * shape[2]
            for name, schedule in _ATTENTION_SCHEDULES.items():
                timed = _timed(problem, name, flop, "RIVAL_CUDNN", 0.9)
                cases.append(_attention(problem + "_" + name, shape, is_causal, schedule, **timed))
    return cases

def _declare_kernel(prefix, case, tags):
    """Returns its label and its header's stem. A case with no source is an example as it stands."""
    if not case.src:
        return "//examples/hopper:" + case.name, case.name
    tessera_kernel(
        name = prefix + case.name,
        src = case.src,
        params = {key: _spell(value) for key, value in case.params.items()},
        tags = tags,
        targets = ["gpu_h100"],
        verify = False,
    )
    return prefix + case.name, prefix + case.name

def _record_calibration(name, selection, tags):
    tools = {
        "LIBCUDA": "//src/emulator:libcuda.so.1",
        "TESSERA": "//src/cli:tessera",
        "TESSERA_PTXAS": "//third_party:ptxas",
    }
    python = "@tessera_triton//:bin/python"
    native.genrule(
        name = name,
        srcs = ["record_calibration.py", "//tests/emulator:calibration", "//tests/harness:cli.py"] +
               tools.values() + [python, "@tessera_triton//:files", "@tessera_cuda//:runtime"],
        outs = [name + ".c"],
        cmd = " ".join(["%s=$$PWD/$(execpath %s)" % tool for tool in tools.items()] + [
            "CUTE_DSL_DISABLE_FILE_CACHING=1 HOME=$$PWD PYTHONPATH=.",
            "$(execpath %s) -B -s $(execpath record_calibration.py) $@ '%s' >&2" % (python, selection),
        ]),
        tags = tags,
    )

def hopper_bundle(name, tiles, gemms, attentions, calibration, widths_per_form = 32, tags = []):
    """Declares the program.

    Args:
      name: The program.
      tiles: [rows, columns] of the tiles that each example is checked with. The columns are even,
        and 3 divides the product.
      gemms: [M, N, K] of each GEMM that is timed.
      attentions: [heads, length, size of a head] of each attention that is timed.
      calibration: Which of the calibration tests to take, as for pytest's `-k`.
      widths_per_form: How many of the 32 values of N each form of wgmma gets; they take turns.
      tags: For every target.
    """
    stride = 32 // widths_per_form
    sweeps = [_sweep(form, list(range(8 + 8 * (i % stride), 257, 8 * stride))) for i, form in enumerate(_FORMS)]
    headers = ['#include "tests/hardware/case.h"']
    lines = []
    kernels = []
    for table, cases in [("checked", _examples(*tiles) + sweeps), ("timed", _timings(gemms, attentions))]:
        lines.append("const case_t %s_cases[] = {" % table)
        for case in cases:
            label, stem = _declare_kernel(name + "_", case, tags)
            kernels.append(label)
            headers.append('#include "%s.h"' % stem)
            fields = dict(case.fields, kernel = stem + "_kernel_for_any_card")
            lines.append("{%s}," % ", ".join([".%s = %s" % (key, _in_c(value)) for key, value in fields.items()]))
        lines.append("{0}};")
    native.genrule(
        name = name + "_table",
        outs = [name + "_table.c"],
        cmd = "cat >$@ <<'END'\n%s\nEND" % "\n".join(headers + lines),
        tags = tags,
    )
    _record_calibration(name + "_calibration", calibration, tags)
    c_binary(
        name = name,
        srcs = [name + "_table.c", name + "_calibration.c"],
        linkopts = ["-s"],
        tags = tags,
        deps = [":bundle_main"] + kernels,
    )
