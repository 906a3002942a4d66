load("@bazel_skylib//:bzl_library.bzl", "bzl_library")

exports_files(glob([
    "*.py",
    "*.sh",
]))

bzl_library(
    name = "private",
    srcs = glob(["*.bzl"]) + ["//src/target:chips.bzl"],
    visibility = ["//rules:__pkg__"],
    deps = [
        "//toolchain:command",
        "@rules_cc//cc:core_rules",
        "@rules_cc//cc/common",
        "@tessera_compat//:globals",
    ],
)

# Every platform has :always, since it is the default and the only value; see test.bzl.
constraint_setting(
    name = "always_setting",
    default_constraint_value = ":always",
)

constraint_value(
    name = "always",
    constraint_setting = ":always_setting",
)

filegroup(
    name = "files",
    srcs = glob(["*"]),
    visibility = ["//rules:__pkg__"],
)
