load("//rules:defs.bzl", "tessera_kernel")
load("//tests/harness:c_test.bzl", "c_test")
load("//tests/harness:py_test.bzl", "pytest_test")
load("//toolchain:c.bzl", "c_binary", "c_library")
load(":bundle.bzl", "hopper_bundle")

c_library(
    name = "product",
    srcs = ["product.c"],
    hdrs = ["product.h"],
    visibility = ["//tests/benchmarks:__pkg__"],
    deps = [
        "//src/base",
        "//src/runtime",
        "//src/testing:arrays",
    ],
)

c_library(
    name = "bundle_main",
    srcs = [
        "bundle.c",
        "cublas.h",
        "timing.c",
        "timing.h",
    ],
    deps = [
        ":product",
        "//src/emulator:driver",
    ],
)

# Copy it to a machine with an H100, the NVIDIA driver and cuBLAS, and run it.
hopper_bundle(
    name = "hopper_bundle",
    tags = ["manual"],
    timed_shapes = [
        [4096] * 3,
        [8192] * 3,
    ],
)

# The same program with fewer and smaller kernels, for the emulator.
hopper_bundle(
    name = "small_bundle",
    tags = ["manual"],
    timed_shapes = [[
        256,
        256,
        64,
    ]],
    widths_per_form = 1,
)

c_binary(
    name = "libcublas.so.13",
    testonly = True,
    srcs = [
        "cublas.h",
        "fake_cublas.c",
    ],
    linkshared = True,
    deps = [
        "//src/base",
        "//src/runtime",
    ],
)

pytest_test(
    name = "bundle_test",
    srcs = ["bundle_test.py"],
    tags = [
        "manual",
        "slow",
    ],
    tools = {
        ":libcublas.so.13": "LIBCUBLAS",
        ":small_bundle": "BUNDLE",
        "//src/emulator:libcuda.so.1": "LIBCUDA",
    },
)

tessera_kernel(
    name = "gemm",
    src = "//examples:matmul.tes",
    params = {
        "K": "192",
        "M": "136",
        "N": "264",
    },
    targets = ["gpu_h100"],
    verify = False,
)

# Finds the emulator as it would find a card's driver.
c_test(
    name = "threads_test",
    srcs = ["threads_test.c"],
    data = ["//src/emulator:libcuda.so.1"],
    env = {"LD_LIBRARY_PATH": "src/emulator"},
    linkopts = [
        "-pthread",
        "-rdynamic",  # under --config=asan, the library uses this program's sanitizers
    ],
    deps = [
        ":gemm",
        "//src/base",
    ],
)
