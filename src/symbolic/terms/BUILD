load("//toolchain:c.bzl", "c_library")

c_library(
    name = "terms",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [
            "*_test.c",
            "solver.h",
            "sym.h",
        ],
    ),
    hdrs = [
        "solver.h",
        "sym.h",
    ],
    visibility = [
        "//src/driver:__pkg__",
        "//src/symbolic:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//third_party:cadical",
    ],
)
