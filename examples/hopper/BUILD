load("//rules:defs.bzl", "tessera_kernel", "tessera_test")
load("//third_party:nvcc.bzl", "nvcc_ptx")

package(default_visibility = ["//visibility:public"])

exports_files(glob([
    "*.cu",
    "*.launch.json",
    "*.tes",
]))

filegroup(
    name = "sources",
    srcs = glob(["*.tes"]) + ["references.py"],
)

tessera_kernel(
    name = "explicit_matmul",
    src = "explicit_matmul.tes",
    targets = ["gpu_h100"],
)

tessera_test(
    name = "explicit_matmul_test",
    kernel = ":explicit_matmul",
    params = {
        "K": "328",
        "M": "200",
        "N": "264",
    },
    reference = "references.py",
    reference_function = "matmul",
)

[
    (
        tessera_kernel(
            name = name,
            src = "flash_attention.tes",
            params = {
                "CAUSAL": causal,
                "HEADS": "8",
            },
            targets = ["gpu_h100"],
        ),
        tessera_test(
            name = name + "_test",
            kernel = name,
            param_sets = {
                "head128": {"D": "128"},
                "head64": {"D": "64"},
            },
            params = {
                "HEADS": "1",
                "LENGTH": "300",
            },
            reference = "references.py",
            reference_function = name,
        ),
    )
    for name, causal in [
        ("attention", "false"),
        ("causal_attention", "true"),
    ]
]

[
    (
        tessera_kernel(
            name = name,
            src = name + ".tes",
            targets = ["gpu_h100"],
        ),
        tessera_test(
            name = name + "_test",
            kernel = name,
            params = small,
            reference = "references.py",
            reference_function = name,
        ),
    )
    for name, small in {
        "fp8_matmul": {
            "K": "656",
            "M": "200",
            "N": "264",
        },
        "layer_norm": {"ROWS": "20"},
        "rms_norm": {"ROWS": "20"},
        "softmax": {"ROWS": "20"},
        "swiglu": {"N": "10000"},
    }.items()
]

nvcc_ptx(
    name = "transpose_ptx",
    src = "transpose.cu",
    out = "transpose.ptx",
)

tessera_kernel(
    name = "transpose",
    src = "transpose.ptx",
    launch = "transpose.launch.json",
    targets = ["gpu_h100"],
    deps = ["transpose.cu"],
)

tessera_test(
    name = "transpose_test",
    kernel = ":transpose",
    reference = "references.py",
    reference_function = "transpose",
)
