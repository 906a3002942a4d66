load("//tests/harness:c_test.bzl", "c_test")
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

c_test(
    name = "terms_test",
    srcs = ["terms_test.c"],
    deps = [":terms"],
)
