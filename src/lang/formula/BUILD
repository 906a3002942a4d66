load("//toolchain:c.bzl", "c_library")

c_library(
    name = "formula",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//src/lang:__subpackages__"],
    deps = [
        "//src/base",
        "//src/ir",
        "//src/lang/syntax",
        "//third_party:mlir",
    ],
)
