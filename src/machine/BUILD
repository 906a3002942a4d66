load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

c_library(
    name = "machine",
    srcs = glob(
        [
            "**/*.c",
            "**/*.h",
        ],
        exclude = [
            "**/*_test.c",
            "machine.h",
        ],
    ),
    hdrs = ["machine.h"],
    # Lets the compiler vectorise the loops over tiles. No flag here changes a result.
    copts = [
        "-O3",
        "-fno-math-errno",
        "-fno-trapping-math",
    ],
    linkopts = ["-lm"],
    visibility = [
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/ir",
        "//src/target",
        "//src/trace",
        "//third_party:mlir",
        "//third_party:openblas",
    ],
)

c_test(
    name = "machine_test",
    srcs = glob(["*_test.c"]),
    deps = [
        ":machine",
        "//src/base",
        "//src/ir",
    ],
)
