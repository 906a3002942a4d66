load("@bazel_skylib//:bzl_library.bzl", "bzl_library")
load("//rules/private:hardware.bzl", "hardware_flag")

package(default_visibility = ["//visibility:public"])

exports_files(["defs.bzl"])

bzl_library(
    name = "defs",
    srcs = ["defs.bzl"],
    deps = [
        "//rules/private",
        "//toolchain",
    ],
)

toolchain_type(name = "toolchain_type")

# The accelerators of the machine that runs the tests: tpu_v5e, or tpu_v5e:4 to say how many.
hardware_flag(name = "hardware")

# The outside programs that the rules call. Each is one file, with what it needs as runfiles.
[
    label_flag(
        name = tool,
        build_setting_default = "//third_party:" + tool,
    )
    for tool in [
        "cc",
        "ptxas",
        "python",
        "spin",
    ]
]

# The Python that has the real TPU compiler, for `cost` and tessera_tune.
label_flag(
    name = "libtpu_python",
    build_setting_default = "@tessera_libtpu//:python",
    tags = ["manual"],  # so that no wildcard fetches it
)

# What //:dist holds of this folder.
filegroup(
    name = "files",
    srcs = glob(["**"]) + ["//rules/private:files"],
    visibility = ["//:__pkg__"],
)
