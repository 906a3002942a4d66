load("//toolchain:c.bzl", "c_embed")

# The `tessera` Python package: the exporter, the verifier's controls and the pytest API.
filegroup(
    name = "python",
    srcs = glob(["tessera/**/*.py"]) + ["tessera/py.typed"],
    visibility = ["//visibility:public"],
)

# The copy that the command holds, each file under its path here.
c_embed(
    name = "python_sources",
    srcs = glob(["tessera/**/*.py"]),
    visibility = ["//src/pallas:__pkg__"],
)
