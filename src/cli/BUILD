load("//toolchain:c.bzl", "c_binary")

c_binary(
    name = "tessera",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    # Where //:dist puts the shared libraries.
    linkopts = ["-Wl,-rpath,$$ORIGIN/../lib"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//src/base",
        "//src/driver",
        "//src/package",
        "//src/package:archive",
        "//src/target",
        "//src/testing",
    ],
)
