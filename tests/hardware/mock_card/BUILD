load("//toolchain:c.bzl", "c_binary")

c_binary(
    name = "libcuda.so.1",
    testonly = True,
    srcs = ["mock_card.c"],
    linkshared = True,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//src/emulator:driver",
        "//src/runtime",
    ],
)
