load("//toolchain:c.bzl", "c_library")

c_library(
    name = "emit",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//src/lang:__subpackages__"],
    deps = [
        "//src/base",
        "//src/ir",
        "//src/lang/formula",
        "//src/lang/syntax",
        "//src/target",
        "//third_party:mlir",
    ],
)
