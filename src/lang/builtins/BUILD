load("//toolchain:c.bzl", "c_embed", "c_library")

package(default_visibility = ["//src/lang:__subpackages__"])

c_library(
    name = "builtins",
    srcs = glob(["*.c"]),
    hdrs = ["builtins.h"],
    deps = [
        "//src/lang/emit",
        "//third_party:mlir",
    ],
)

c_embed(
    name = "library",
    srcs = ["library.tes"],
)
