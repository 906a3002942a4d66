load("//toolchain:c.bzl", "c_library")

c_library(
    name = "syntax",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//src/lang:__subpackages__"],
    deps = ["//src/base"],
)
