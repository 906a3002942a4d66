load("//toolchain:c.bzl", "c_library")

c_library(
    name = "events",
    srcs = ["events.c"],
    hdrs = ["events.h"],
    visibility = [
        "//src/driver:__pkg__",
        "//src/machine:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//src/base"],
)
