load("//toolchain:c.bzl", "c_library")

c_library(
    name = "run",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["symbolic.h"],
    ),
    hdrs = ["symbolic.h"],
    visibility = ["//src/driver:__pkg__"],
    deps = [
        "//src/base",
        "//src/ir",
        "//src/machine",
        "//src/machine:core",
        "//src/machine:tpu",
        "//src/symbolic/inputs",
        "//src/symbolic/terms",
        "//src/target",
    ],
)
