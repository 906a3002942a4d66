load("//toolchain:c.bzl", "c_library")

# The waist: whatever writes a trace gets the verifier. It depends on base alone.
c_library(
    name = "trace",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src/driver:__pkg__",
        "//src/machine:__subpackages__",
        "//src/verify:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//src/base"],
)
