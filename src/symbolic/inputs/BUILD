load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

c_library(
    name = "inputs",
    srcs = glob(
        ["*.c"],
        exclude = [
            "*_test.c",
            "test_*",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["test_*"],
    ),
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

c_test(
    name = "inputs_test",
    srcs = glob([
        "*_test.c",
        "test_*",
    ]),
    deps = [":inputs"],
)
