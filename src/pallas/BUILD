load("//toolchain:c.bzl", "c_embed", "c_library")

# The `tessera` Python package: the exporter, the verifier's controls and the pytest API.
filegroup(
    name = "python",
    srcs = glob(["tessera/*.py"]) + ["tessera/py.typed"],
    visibility = ["//visibility:public"],
)

c_embed(
    name = "python_sources",
    srcs = glob(["tessera/*.py"]),
)

c_library(
    name = "pallas",
    srcs = glob(["*.c"]) + [
        "container.h",
        "mosaic.h",
        "reader.h",
    ],
    hdrs = [
        "pallas.h",
        "sources.h",
    ],
    visibility = [
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":python_sources",
        "//src/base",
        "//src/ir",
        "//src/target",
        "//third_party:jansson",
    ],
)
