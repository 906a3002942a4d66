load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_library")

# The waist: whatever writes a trace gets the verifier. It depends on base alone.
c_library(
    name = "trace",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src/driver:__pkg__",
        "//src/emulator:__pkg__",
        "//src/machine:__subpackages__",
        "//src/verify:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//src/base"],
)

c_test(
    name = "trace_test",
    srcs = ["trace_test.c"],
    deps = [":trace"],
)

# The example in the header's comment, for a test to compile and verify.
genrule(
    name = "example",
    testonly = True,
    srcs = ["trace.h"],
    outs = ["example.inc"],
    cmd = "sed -n '/^.. EXAMPLE/,/^$$/s|^//   ||p' $< >$@",
    visibility = ["//tests/verify:__pkg__"],
)
