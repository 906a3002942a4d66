load("//toolchain:c.bzl", "c_library")

c_library(
    name = "tpu",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [
            "*_test.c",
            "tpu.h",
        ],
    ),
    hdrs = ["tpu.h"],
    visibility = [
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/expand",
        "//src/ir",
        "//src/target",
        "//third_party:jansson",
        "//third_party:mlir",
    ],
)
