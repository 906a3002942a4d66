load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_binary", "c_embed", "c_library")

c_library(
    name = "archive",
    srcs = ["archive.c"],
    hdrs = ["archive.h"],
    implementation_deps = [
        "//third_party:libarchive",
        "//third_party:zlib",
    ],
    visibility = [
        "//src/cli:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = ["//src/base"],
)

c_library(
    name = "binding",
    srcs = ["binding.c"],
    hdrs = ["binding.h"],
    implementation_deps = [":archive"],
    visibility = ["//src:__subpackages__"],
    deps = [
        "//src/base",
        "//src/base:json",
    ],
)

c_embed(
    name = "runtime_files",
    srcs = ["//src/runtime:shipped"],
)

c_library(
    name = "package",
    srcs = [
        "build.c",
        "inspect.c",
    ],
    hdrs = ["package.h"],
    visibility = [
        "//src/cli:__pkg__",
        "//src/testing:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":archive",
        ":binding",
        ":runtime_files",
        "//src/base",
        "//src/base:json",
        "//src/target",
    ],
)

c_binary(
    name = "pack",
    srcs = ["pack.c"],
    visibility = ["//:__pkg__"],
    deps = [":archive"],
)

c_test(
    name = "archive_test",
    srcs = ["archive_test.c"],
    deps = [":package"],
)
