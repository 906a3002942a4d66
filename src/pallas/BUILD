load("//toolchain:c.bzl", "c_library")

# `src/pallas` may stand on Python's path in place of `src/python`: the packages here are links.
filegroup(
    name = "python",
    srcs = glob([
        "**/*.py",
        "*/py.typed",
    ]),
    visibility = ["//visibility:public"],
)

c_library(
    name = "pallas",
    srcs = glob(["*.c"]) + [
        "container.h",
        "mosaic.h",
        "names.h",
        "reader.h",
    ],
    hdrs = [
        "pallas.h",
        "sources.h",
    ],
    visibility = [
        "//src/cli:__pkg__",
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/ir",
        "//src/ptx",
        "//src/python:python_sources",
        "//src/target",
        "//third_party:jansson",
    ],
)
