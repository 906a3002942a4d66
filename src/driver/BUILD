load("//toolchain:c.bzl", "c_library")

# It takes arrays in memory and a host callback. It cannot see //src/base:npy, nor the command line,
# which finds the tools and runs Python.
c_library(
    name = "driver",
    srcs = [
        "compile.c",
        "identity.c",
        "inputs.c",
        "profile.c",
        "ptx_files.c",
        "ptx_files.h",
        "simulate.c",
        "unit.c",
        "valid_inputs.c",
    ] + glob([
        "analysis/*",
        "execution/*",
        "proof/*",
    ]),
    hdrs = [
        "driver.h",
        "host.h",
        "identity.h",
        "inputs.h",
        "profile.h",
        "prove.h",
        "simulate.h",
        "unit.h",
        "valid_inputs.h",
    ],
    visibility = [
        "//src/cli:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":gpu_run",
        "//src/base",
        "//src/base:json",
        "//src/hopper",
        "//src/hopper:launch",
        "//src/hopper:ptxas",
        "//src/ir",
        "//src/lang",
        "//src/machine",
        "//src/package:binding",
        "//src/pallas",
        "//src/ptx",
        "//src/symbolic/inputs",
        "//src/symbolic/run",
        "//src/symbolic/terms",
        "//src/target",
        "//src/tpu",
        "//src/verify",
        "//third_party:jansson",
    ],
)

c_library(
    name = "gpu_run",
    srcs = ["gpu_run.c"],
    hdrs = ["gpu_run.h"],
    deps = [
        "//src/base",
        "//src/emulator:driver",
        "//src/runtime",
    ],
)
