load("//toolchain:c.bzl", "c_embed")

# The `tessera` Python package, and the pytest plugin beside it.
filegroup(
    name = "python",
    srcs = glob([
        "**/*.py",
        "*/py.typed",
    ]),
    visibility = ["//visibility:public"],
)

# The copy that the command holds, each file under its path here.
c_embed(
    name = "python_sources",
    srcs = glob(["tessera/**/*.py"]),
    visibility = ["//src/pallas:__pkg__"],
)
