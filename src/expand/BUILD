load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

c_library(
    name = "expand",
    srcs = [
        "function.c",
        "grid.c",
        "pipeline.c",
        "recipe.c",
        "scalar.c",
    ],
    hdrs = [
        "function.h",
        "grid.h",
        "pipeline.h",
        "recipe.h",
        "scalar.h",
    ],
    visibility = [
        "//src/hopper:__subpackages__",
        "//src/tpu:__pkg__",
    ],
    deps = [
        "//src/base",
        "//src/ir",
        "//third_party:mlir",
    ],
)

c_test(
    name = "expand_test",
    srcs = ["expand_test.c"],
    deps = [":expand"],
)
