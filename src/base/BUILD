load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

# status.h opens with what this folder is for, and its conventions.
c_library(
    name = "base",
    srcs = glob(
        ["*.c"],
        exclude = [
            "*_test.c",
            "json.c",
            "npy.c",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "json.h",
            "npy.h",
        ],
    ),
    visibility = ["//:__subpackages__"],
)

# Apart, so that what needs no JSON needs no shared library.
c_library(
    name = "json",
    srcs = ["json.c"],
    hdrs = ["json.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":base",
        "//third_party:jansson",
    ],
)

# Apart, so that the compiler and the driver cannot come to know of array files.
c_library(
    name = "npy",
    srcs = ["npy.c"],
    hdrs = ["npy.h"],
    visibility = [
        "//src/cli:__pkg__",
        "//src/testing:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [":base"],
)

c_test(
    name = "base_test",
    srcs = glob(["*_test.c"]),
    deps = [
        ":base",
        ":npy",
    ],
)
