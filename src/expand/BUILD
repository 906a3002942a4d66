load("//toolchain:c.bzl", "c_library")

c_library(
    name = "expand",
    srcs = [
        "grid.c",
        "pipeline.c",
        "recipe.c",
        "scalar.c",
    ],
    hdrs = [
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
