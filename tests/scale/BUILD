load("//tests/harness:py_test.bzl", "jax_test")

filegroup(
    name = "kernels",
    srcs = glob(["kernels/*"]),
    visibility = ["//tests/benchmarks:__pkg__"],
)

[
    jax_test(
        name = name,
        srcs = [name + ".py"],
        data = [
            ":kernels",
            "//examples:matmul.tes",
            "//examples/tpu:sources",
            "//tests/verify:kernels",
        ],
    )
    for name in [
        "blocks_test",
        "limits_test",
        "pods_test",
    ]
]
