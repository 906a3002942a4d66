load("//toolchain:c.bzl", "c_library")

c_library(
    name = "cost",
    srcs = glob(["*.c"]) + ["match.h"],
    hdrs = [
        "cost.h",
        "schedule.h",
    ],
    linkopts = ["-lm"],
    visibility = ["//src/cli:__pkg__"],
    deps = [
        "//src/base",
        "//src/base:json",
        "//src/machine:interface",
        "//third_party:jansson",
    ],
)
