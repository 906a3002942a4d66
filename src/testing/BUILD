load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_embed", "c_library")

c_embed(
    name = "external_scripts",
    srcs = [
        "external.py",
        "//src/runtime:tessera_jax.py",
    ],
)

# Apart, so that the hardware bundle needs no shared library of ours.
c_library(
    name = "arrays",
    srcs = ["arrays.c"],
    hdrs = ["arrays.h"],
    visibility = ["//tests/hardware:__pkg__"],
    deps = ["//src/base"],
)

c_library(
    name = "testing",
    srcs = [
        "case.c",
        "external.c",
        "matrix.c",
        "results.c",
        "signature.c",
    ],
    hdrs = glob(
        ["*.h"],
        exclude = ["arrays.h"],
    ),
    visibility = [
        "//src/cli:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        ":arrays",
        ":external_scripts",
        "//src/base",
        "//src/base:json",
        "//src/base:npy",
        "//src/package",
        "//src/package:binding",
        "//src/target",
        "//third_party:jansson",
    ],
)

exports_files(
    ["external.py"],
    visibility = ["//tests/python:__pkg__"],
)

filegroup(
    name = "reference_files",
    srcs = [
        "reference_main.c",
        "tessera_reference.h",
    ],
    visibility = [
        "//:__pkg__",
        "//tests/docs:__pkg__",
    ],
)

# Compiled by the C toolchain of whoever writes a reference.
c_library(
    name = "reference",
    srcs = ["reference_main.c"],
    hdrs = ["tessera_reference.h"],
    includes = ["."],
    visibility = ["//:__pkg__"],
)

c_test(
    name = "testing_test",
    srcs = glob(["*_test.c"]),
    deps = [":testing"],
)
