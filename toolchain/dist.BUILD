# The root of //:dist: the same public targets as in the sources, over prebuilt programs.
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//rules:defs.bzl", "tessera_toolchain")

package(default_visibility = ["//visibility:public"])

tessera_toolchain(
    name = "programs",
    data = glob(["lib/*"]),
    pan = "libexec/tessera/pan",
    tessera = "bin/tessera",
)

toolchain(
    name = "toolchain",
    exec_compatible_with = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    toolchain = ":programs",
    toolchain_type = "//rules:toolchain_type",
)

filegroup(
    name = "python",
    srcs = glob(["python/**/*.py"]),
)

cc_library(
    name = "runtime",
    srcs = glob(["runtime/*.c"]),
    hdrs = glob(["runtime/*.h"]),
    includes = ["runtime"],
    linkopts = ["-ldl"],
)

cc_library(
    name = "reference",
    srcs = glob(["reference/*.c"]),
    hdrs = glob(["reference/*.h"]),
    includes = ["reference"],
)
