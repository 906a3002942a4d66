load("//toolchain:c.bzl", "c_library")

c_library(
    name = "driver",
    srcs = [
        "compile.c",
        "identity.c",
        "simulate.c",
        "tools.c",
        "unit.c",
        "worker.c",
        "worker.h",
    ] + glob(["*/*"]),
    hdrs = [
        "identity.h",
        "prove.h",
        "simulate.h",
        "tools.h",
        "unit.h",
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
        "//src/ir",
        "//src/lang",
        "//src/machine",
        "//src/package:binding",
        "//src/pallas",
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
