load("//tests/harness:py_test.bzl", "jax_test")

SOURCES = [
    "//examples:matmul.tes",
    "//examples/tpu:sources",
    "//tests/tpu/kernels:sources",
]

HELPERS = [
    "cases.py",
    "steps.py",
]

[
    jax_test(
        name = name,
        srcs = HELPERS + [name + ".py"],
        data = SOURCES + ["//src/runtime:tessera_jax.py"],
    )
    for name in [
        "chip_rules_test",
        "errors_test",
        "homes_test",
        "kernels_test",
        "pallas_test",
        "pipeline_test",
        "sequence_test",
        "subcores_test",
    ]
]

jax_test(
    name = "layouts_test",
    srcs = HELPERS + ["layouts_test.py"],
    data = SOURCES,
    python = "@tessera_jax_layouts//:python",
    tags = [
        "manual",
        "slow",
    ],
)

jax_test(
    name = "libtpu_test",
    srcs = HELPERS + [
        "libtpu_test.py",
        "real_compiler.py",
    ],
    data = SOURCES + ["//src/runtime:tessera_jax.py"],
    python = "@tessera_libtpu//:python",
    tags = [
        "block-network",
        "manual",
        "slow",
    ],
)

exports_files(
    [
        "real_compiler.py",
        "steps.py",
    ],
    visibility = ["//tests/lang:__pkg__"],
)
