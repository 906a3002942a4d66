load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_package", "tessera_python", "tessera_tune")

# tests/consumer/rules_test.py puts this beside the kernels, and adds this script and its folder.
tessera_python(
    name = "mock_libtpu",
    data = glob(["site/**"]),
    interpreter = "python",
    visibility = ["//visibility:public"],
)

tessera_kernel(
    name = "scale",
    src = "scale.tes",
    cost = True,
    targets = ["tpu_v5e"],
)

tessera_package(
    name = "package",
    kernels = [":scale"],
)

tessera_tune(
    name = "blocks",
    kernel = ":scale",
    sweep = {
        "BUFFERS": [
            "1",
            "2",
        ],
        "BLOCK": [
            "100",
            "512",
        ],
    },
    target = "tpu_v5e",
)

tessera_kernel(
    name = "refused",
    src = "wide_stride.py",
    cost = True,
    targets = ["tpu_v5e"],
)

tessera_kernel(
    name = "even_rows",
    src = "wide_stride.py",
    targets = ["tpu_v5e"],
)

tessera_tune(
    name = "widths",
    kernel = ":even_rows",
    sweep = {"width": [
        "256",
        "128",
    ]},
    target = "tpu_v5e",
)

tessera_kernel(
    name = "double",
    src = "double.tes",
    targets = ["gpu_h100"],
)

tessera_tune(
    name = "on_gpu",
    kernel = ":double",
    sweep = {"BLOCKS": ["4"]},
    target = "gpu_h100",
)
