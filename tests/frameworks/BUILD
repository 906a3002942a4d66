load("//tests/harness:py_test.bzl", "jax_test")
load("//toolchain:c.bzl", "c_library")

[
    jax_test(
        name = name + "_test",
        timeout = "moderate",
        srcs = [
            "release.py",
            name + "_test.py",
        ],
        data = [
            "//docs",
            "//examples:matmul.tes",
            "//examples/hopper:transpose.launch.json",
            "//examples/hopper:transpose_ptx",
            "//src/emulator:libcuda.so.1",
        ],
        python = python,
        tags = [
            "manual",
            "slow",
        ],
    )
    for name, python in [
        ("ffi", "@tessera_jax_newest//:python"),
        ("jax", "@tessera_jax_newest//:python"),
        ("torch", "@tessera_torch//:python"),
    ]
]

c_library(
    name = "ffi_source",
    srcs = [
        "ffi_source.c",
        "//src/runtime:tessera_ffi_function.h",
    ],
    tags = ["manual"],
    deps = [
        "//src/runtime",
        "@tessera_tvm_ffi//:headers",
    ],
)
