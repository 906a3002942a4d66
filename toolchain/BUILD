load("@bazel_skylib//:bzl_library.bzl", "bzl_library")

package(default_visibility = ["//visibility:public"])

exports_files([
    "dist.BUILD",
    "embed.sh",
    "dist_chips.BUILD",
    "extensions.bzl",
    "repositories.bzl",
    "fetch.sh",
    "packages.sh",
])

bzl_library(
    name = "extensions",
    srcs = ["extensions.bzl"],
    deps = [":repositories"],
)

bzl_library(
    name = "repositories",
    srcs = [
        "compat.bzl",
        "pinned.bzl",
        "repositories.bzl",
        "//third_party:groups.bzl",
    ],
)

[
    bzl_library(
        name = name,
        srcs = [name + ".bzl"],
        visibility = ["//rules:__subpackages__"],
    )
    for name in [
        "command",
        "toolchain",
    ]
]

LINUX_X86_64 = [
    "@platforms//cpu:x86_64",
    "@platforms//os:linux",
]

# Never registered, so that it does not replace the compiler of a repository that uses Tessera.
toolchain(
    name = "pinned_cc",
    exec_compatible_with = LINUX_X86_64,
    target_compatible_with = LINUX_X86_64,
    toolchain = "@tessera_cc//:toolchain",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

# What //:dist holds of this folder.
filegroup(
    name = "files",
    srcs = glob(["**"]),
    visibility = ["//:__pkg__"],
)
