load("//toolchain:c.bzl", "c_library")

c_library(
    name = "lang",
    srcs = [
        "constants.c",
        "constants.h",
        "lang.c",
    ],
    hdrs = ["lang.h"],
    visibility = [
        "//src/driver:__pkg__",
        "//src/hopper:__subpackages__",
        "//src/tpu:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/ir",
        "//src/lang/builtins",
        "//src/lang/builtins:library",
        "//src/lang/emit",
        "//src/lang/syntax",
        "//src/target",
    ],
)
