load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

c_library(
    name = "base",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
)

c_test(
    name = "base_test",
    srcs = glob(["*_test.c"]),
    deps = [":base"],
)
