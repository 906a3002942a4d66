load("//rules:defs.bzl", "tessera_kernel")
load("//tests/harness:c_test.bzl", "c_test")
load("//tests/harness:py_test.bzl", "pytest_test")
load("//toolchain:c.bzl", "c_binary", "c_embed", "c_library")
load(":bundle.bzl", "hopper_bundle")

c_library(
    name = "trial",
    srcs = [
        "references.c",
        "trial.c",
    ],
    hdrs = [
        "case.h",
        "trial.h",
    ],
    visibility = ["//tests/benchmarks:__pkg__"],
    deps = [
        "//src/base",
        "//src/emulator:driver",
        "//src/runtime",
        "//src/testing:arrays",
    ],
)

c_embed(
    name = "cudnn_script",
    srcs = ["cudnn_attention.py"],
    symbol = "cudnn_script",
)

c_library(
    name = "bundle_main",
    srcs = [
        "bundle.c",
        "cublas.h",
        "report.c",
        "report.h",
        "timing.c",
        "timing.h",
    ],
    tags = ["manual"],
    deps = [
        ":cudnn_script",
        ":trial",
        "@tessera_static_jansson//:jansson",
    ],
)

# The other tests only repeat these kernels.
_CALIBRATION = "not misreading and not strict_mode_accepts and not strict_mode_sees"

# Copy it to a machine with an H100, the NVIDIA driver, cuBLAS and PyTorch, and run it.
hopper_bundle(
    name = "hopper_bundle",
    attentions = [
        (64, 4096, 128),
        (16, 16384, 128),
    ],
    calibration = _CALIBRATION,
    # After the squares, layers of an 8-billion-parameter model: the two sides of its MLP for a long
    # prompt, a projection for a short one, and a step of decoding.
    gemms = [
        (4096, 4096, 4096),
        (8192, 8192, 8192),
        (4096, 14336, 4096),
        (4096, 4096, 14336),
        (256, 4096, 4096),
        (16, 14336, 4096),
    ],
    tags = ["manual"],
    tiles = (21, 20),  # over three for each of 132 blocks
)

# The same program with fewer and smaller kernels, for the emulator.
hopper_bundle(
    name = "small_bundle",
    attentions = [(1, 256, 64)],
    calibration = "(%s) and (edges or multicast or attention or atomics or maps or registers_64)" % _CALIBRATION,
    gemms = [(128, 512, 64)],
    tags = ["manual"],
    tiles = (3, 2),
    widths_per_form = 1,
)

pytest_test(
    name = "cudnn_attention_test",
    size = "small",
    srcs = [
        "cudnn_attention.py",
        "cudnn_attention_test.py",
    ],
    python = "@tessera_torch//:python",
    tags = [
        "manual",
        "slow",
    ],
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
    data = ["//examples/hopper:sources"],
    tags = [
        "manual",
        "slow",
    ],
    tools = {
        ":libcublas.so.13": "LIBCUBLAS",
        ":small_bundle": "BUNDLE",
        "//src/emulator:libcuda.so.1": "LIBCUDA",
        "//tests/hardware/mock_card:libcuda.so.1": "MOCK_CARD",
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
