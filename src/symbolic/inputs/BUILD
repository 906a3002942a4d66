load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

c_library(
    name = "inputs",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src/driver:__pkg__",
        "//src/symbolic:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/ir",
        "//src/symbolic/terms",
    ],
)
