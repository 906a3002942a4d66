package(default_visibility = ["//visibility:public"])

exports_files([
    "dist.BUILD",
    "embed.sh",
    "empty.BUILD",
    "fetch.sh",
    "packages.sh",
])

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
