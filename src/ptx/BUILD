load("//toolchain:c.bzl", "c_library")

c_library(
    name = "ptx",
    srcs = glob(["*.c"]) + [
        "description.h",
        "fields.h",
    ],
    hdrs = [
        "launch.h",
        "packing.h",
    ],
    visibility = [
        "//src/driver:__pkg__",
        "//src/pallas:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/base:json",
        "//src/emulator:tracing",
        "//src/ir",
        "//src/runtime",
    ],
)
